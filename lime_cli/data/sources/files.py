"""The bytes of a data file or of standard input, unpacked if they are compressed."""

from __future__ import annotations

import bz2
import gzip
import hashlib
import io
import lzma
import re
import sys
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from lime_cli.data.sources.spool import Spool
from lime_cli.errors import DataError

SIGNATURE_BYTES = 200
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\0": lzma.open,
}
_PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_STREAMS: WeakKeyDictionary[Any, Spool] = WeakKeyDictionary()


class File:
    """A file as it was when it was found. Its reader may keep parsed rows in `spool`."""

    def __init__(self, path: Path, name: str, spool: Spool) -> None:
        self.path, self.name, self.spool = path, name, spool
        self._stamp = self._current_stamp()

    @property
    def suffix(self) -> str:
        """The ending of its name, before that of any compression."""
        name = Path(self.name.lower())
        return Path(name.stem).suffix if name.suffix in _PACKED_SUFFIXES else name.suffix

    @property
    def has_changed(self) -> bool:
        return self._current_stamp() != self._stamp

    def start(self) -> bytes:
        with self.open() as file:
            return bytes(file.read(SIGNATURE_BYTES))

    def sha256(self) -> str:
        with self._stored() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    @contextmanager
    def open(self) -> Iterator[Any]:
        with self._stored() as stored:
            start = stored.peek(SIGNATURE_BYTES)
            unpack = next((unpack for mark, unpack in _UNPACKERS.items() if re.match(mark, start)), None)
            if self.name.lower().endswith(".zip"):
                unpack = partial(_only_member, self.name)
            with unpack(stored) if unpack else stored as file:
                yield file

    def _stored(self) -> Any:
        return self.path.open("rb")

    def _current_stamp(self) -> tuple[int, int] | None:
        status = self.path.stat()
        return status.st_size, status.st_mtime_ns


class StandardInput(File):
    """A stream can be read only once, so every source that names it reads one copy."""

    def __init__(self, path: Path, name: str) -> None:
        super().__init__(path, name, Spool())
        if sys.stdin is None or sys.stdin.isatty() or not hasattr(sys.stdin, "buffer"):
            raise DataError(
                "the path - means standard input, but nothing is piped in; pipe data, or name a file"
            )
        if sys.stdin not in _STREAMS:
            _STREAMS[sys.stdin] = Spool.copy_of(sys.stdin.buffer)
        self._copy = _STREAMS[sys.stdin]

    def _stored(self) -> io.BufferedReader[Any]:
        return self._copy.reader()

    def _current_stamp(self) -> None:
        return None


def _only_member(name: str, stored: Any) -> Any:
    with zipfile.ZipFile(stored) as archive:
        members = [member for member in archive.namelist() if not re.search("^__MACOSX/|/$", member)]
        if len(members) != 1:
            raise DataError(f"{name} holds {len(members)} files; unpack it and name the one to read")
        return archive.open(members[0])
