"""A folder or a glob as one table, with a column for each level of folders named like month=2024-01."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NoReturn
from urllib.parse import unquote

import numpy as np

from lime_cli.data.sources.dtypes import common_dtype
from lime_cli.data.sources.files import File
from lime_cli.data.sources.formats import format_of
from lime_cli.data.sources.spool import Spool
from lime_cli.data.sources.table import Block, Cells, FileTable, Table, objects
from lime_cli.data.sources.text import TextTable
from lime_cli.errors import DataError
from lime_cli.spec.base import matches
from lime_cli.spec.sources import Source

_LINES_PER_FILE = 2**40  # a line's number here also says which file it is in
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_OLD_ROWS = "whose files also hold deleted rows; export it to Parquet, or read it through `connection`"
# Folders beside the data which show that its files, taken together, are not the table.
_WARNING_SIGNS = {
    "_delta_log": f"is a Delta table, {_OLD_ROWS}",
    ".hoodie": f"is a Hudi table, {_OLD_ROWS}",
    "metadata/*.metadata.json": f"is an Iceberg table, {_OLD_ROWS}",
    "_temporary": "holds _temporary, so a job has not finished writing it; wait, or write it again",
}


class Folder(Table):
    """Files of one format, in the order of their paths."""

    def __init__(self, source: Source, pattern: Path) -> None:
        super().__init__(source, source.title)
        root = next(folder for folder in (pattern, *pattern.parents) if folder.is_dir())
        paths, spool = _data_files(root, pattern), Spool()
        self._parts = _open_parts(source, [File(p, p.relative_to(root).as_posix(), spool) for p in paths])
        if not self._parts:
            raise DataError(f"{pattern} holds no data file; correct the path")
        self._partitions = _partition_values(root, [part.file.path for part in self._parts])
        self.names = []
        for names in dict.fromkeys(map(tuple, chain((part.names for part in self._parts), self._partitions))):
            self.names += [name for name in names if not matches(name, self.names)]
        self.has_types = self._parts[0].has_types
        self.usual_decimal = "." if all(part.usual_decimal for part in self._parts) else None
        self.header_guess = self._parts[0].header_guess
        for part in self._parts:
            part.converted = self.converted

    def blocks(self, names: Sequence[str], numeric: Collection[str] = ()) -> Iterator[Block]:
        for index, (part, partition) in enumerate(zip(self._parts, self._partitions, strict=True)):
            constants = _respelled(partition, [name for name in names if not matches(name, part.names)])
            spelled = {name: _spelling(part, name) for name in names if name not in constants}
            offset = index * _LINES_PER_FILE
            for block in part.verified_blocks(list(spelled.values()), numeric):
                columns = {name: block.columns[theirs] for name, theirs in spelled.items()}
                for name, value in constants.items():
                    columns[name] = Cells(objects([value]), np.zeros(len(block), dtype=np.int32))
                faults = {offset + line: fault for line, fault in block.faults.items()}
                yield Block(offset + block.lines, columns, faults)

    def position(self, line: int) -> str:
        index, line = divmod(int(line), _LINES_PER_FILE)
        return self._parts[index].place(line)

    def dtypes(self) -> dict[str, Any]:
        stored = [_respelled(part.dtypes(), self.names) for part in self._parts]
        return {name: common_dtype([own[name] for own in stored if name in own]) for name in self.names}

    def fingerprint(self) -> str:
        """Files' names do not count, since a job that writes the same rows again may choose new ones."""
        parts = [
            (values, part.fingerprint()) for values, part in zip(self._partitions, self._parts, strict=True)
        ]
        return hashlib.sha256(repr(parts).encode()).hexdigest()


def _respelled(by_name: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """The entries for these names, which another file may write in another letter case."""
    return {name: by_name[found[0]] for name in names if (found := matches(name, by_name))}


def _spelling(part: FileTable, name: str) -> str:
    # Writers of JSON leave out a key that has no value, so there a whole file may lack it.
    return name if part.omits_blanks and not matches(name, part.names) else part.find(name)


def _data_files(root: Path, pattern: Path) -> list[Path]:
    found = [root] if root == pattern else root.glob(pattern.relative_to(root).as_posix())
    # A name that the pattern spells out is meant, even if it looks hidden.
    shown = [
        p for p in found if not any(map(_is_hidden, set(p.relative_to(root).parts) - set(pattern.parts)))
    ]
    files = {file for path in shown for file in (_walk(path) if path.is_dir() else [path])}
    for folder in {parent for file in files for parent in file.parents}:
        for sign, fault in _WARNING_SIGNS.items():
            # Above the data, only a table's own log says something about it.
            if (folder.is_relative_to(root) or _OLD_ROWS in fault) and any(folder.glob(sign)):
                raise DataError(f"{folder} {fault}")
    return sorted(files, key=Path.as_posix)


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> NoReturn:
        raise error

    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        yield from (Path(folder, name) for name in names if not _is_hidden(name))


def _is_hidden(name: str) -> bool:
    """Such as _SUCCESS, a checksum, or Excel's lock file."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _open_parts(source: Source, files: list[File]) -> list[FileTable]:
    formats = {file: format_of(file) for file in files}
    # Spark writes an empty file for a task without rows.
    formats = {
        file: kind for file, kind in formats.items() if not issubclass(kind, TextTable) or file.start()
    }
    examples = {kind.format: file.name for file, kind in reversed(formats.items())}
    if len(examples) > 1:
        kinds = " and ".join(f"{kind} ({name})" for kind, name in sorted(examples.items()))
        raise DataError(f"{source.title} holds {kinds}; choose one kind with a glob such as **/*.parquet")
    return [kind(source, file) for file, kind in formats.items()]


def _partition_values(root: Path, paths: list[Path]) -> list[dict[str, object]]:
    """Each file's values. They are integers if all are written so, and otherwise text."""
    above = list(takewhile(lambda name: "=" in name, reversed(root.parts)))[::-1]
    folders = ([*above, *path.parent.relative_to(root).parts] for path in paths)
    pairs = ([name.split("=", 1) for name in names if "=" in name[1:]] for names in folders)
    texts = [{unquote(key): unquote(text) for key, text in own} for own in pairs]
    not_integers = {
        k for own in texts for k, text in own.items() if text != _NO_VALUE and not _INTEGER.fullmatch(text)
    }
    return [
        {
            key: np.nan if text == _NO_VALUE else text if key in not_integers else int(text)
            for key, text in own.items()
        }
        for own in texts
    ]
