"""Reading a finished run. Folders written by any earlier release must keep opening here."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from os import PathLike
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from lime_cli.errors import OutputError, UsageError, listing
from lime_cli.output import cells
from lime_cli.tables import FIDELITY, scores_table

RECORD = "run.json"
WITHHELD = "withheld.json"  # the parts of the spec that may name customers
FORMAT = "lime-cli run"
FORMAT_VERSION = 2

Record = dict[str, Any]


class FinishedRun:
    """The tables of a run, exactly as they were written. Each file's hash is checked when it is first read.

    `record` stands in for run.json while a run is still being put together.
    """

    def __init__(self, folder: str | PathLike[str], record: Record | None = None) -> None:
        self.dir = Path(folder).parent if Path(folder).name == RECORD else Path(folder)
        self.record = record or read_record(self.dir / RECORD)
        self._checked: set[str] = set()

    @property
    def has_shares(self) -> bool:
        """Whether a table's `CenteredContribution` is the model's Shapley share, as from format version 2."""
        return bool(self.record["kind"] == "table" and self.record["formatVersion"] >= 2)

    @property
    def contributions(self) -> str:
        """What `CenteredContribution` is in this run."""
        if self.record["kind"] != "table":
            return "estimate for being present"
        return "Shapley share of the score" if self.has_shares else "estimate × (value − average)"

    def has(self, name: str) -> bool:
        return name in self.record["tables"]

    @property
    def scores_table(self) -> str:
        """The name of the table that has each query's `ModelPrediction` and `Flags`."""
        return scores_table(self.record["tables"])

    def require_queries(self) -> None:
        if not self.has(self.scores_table):
            raise UsageError(f"the run in {self.dir} has only partial dependence; name a run that has data")

    def no_such_query(self, ids: Collection[str]) -> UsageError:
        examples = next(self.chunks(self.scores_table), FIDELITY.frame())["QueryID"].unique()[:3]
        return UsageError(
            f"the run in {self.dir} has no query {listing(ids)}. "
            f"Give ids as they stand in the QueryID column, such as {listing(examples)}"
        )

    def table(self, name: str, ids: Collection[str] | None = None) -> pd.DataFrame:
        """A whole table, or the rows of some queries."""
        wanted = None if ids is None else list(ids)
        parts = [part if wanted is None else part[part["QueryID"].isin(wanted)] for part in self.chunks(name)]
        parts = [part for part in parts if len(part)] or [cells.empty_frame(self._entry(name)["columns"])]
        return pd.concat(parts, ignore_index=True)

    def chunks(self, name: str) -> Iterator[pd.DataFrame]:
        """A table in pieces of bounded size. No piece is empty, and no query is split between two."""
        held = None
        for block in self._blocks(name):
            if "QueryID" not in block:
                yield block
                continue
            block = block if held is None else pd.concat([held, block], ignore_index=True)
            others = (block["QueryID"].to_numpy() != block["QueryID"].iloc[-1]).nonzero()[0]
            cut = others[-1] + 1 if len(others) else 0
            held = block.iloc[cut:]
            if cut:
                yield block.iloc[:cut].reset_index(drop=True)
        if held is not None:
            yield held.reset_index(drop=True)

    def path(self, file: str) -> Path:
        """One of the run's files, once it is known to be unchanged."""
        path = self.dir / file
        if file not in self._checked:
            try:
                is_same = sha256(path) == self.record["files"][file]["sha256"]
            except OSError as error:
                raise OutputError(f"cannot read {path}: {error.strerror}; restore it or run again") from error
            if not is_same:
                raise OutputError(f"{path} has changed since the run wrote it; restore it or run again")
            self._checked.add(file)
        return path

    def _entry(self, name: str) -> dict[str, Any]:
        if not self.has(name):
            raise OutputError(f"the run in {self.dir} has no {name}; it has {listing(self.record['tables'])}")
        return dict(self.record["tables"][name])

    def _blocks(self, name: str) -> Iterator[pd.DataFrame]:
        entry = self._entry(name)
        files = [file for file in entry["files"] if (self.dir / file).exists()] or entry["files"]
        # Parquet is the quicker to read, where it can be read.
        path = self.path((max if find_spec("pyarrow") else min)(files, key=lambda f: f.endswith(".parquet")))
        read = cells.read_parquet if path.suffix == ".parquet" else cells.read_csv
        return (block for block in read(path, entry["columns"]) if len(block))


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        message = f"{path.parent} is not a finished run: it has no {RECORD}. Name the --out folder of a run"
        raise OutputError(message) from None
    except OSError as error:
        raise OutputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError:
        record = None
    version = record.get("formatVersion") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION and record.get("format") == FORMAT:
        raise OutputError(f"{path} has format version {version}, from a later release; upgrade lime-cli")
    if not (isinstance(version, int) and _is_sound(record)):
        raise OutputError(
            f"{path} is damaged, or lime-cli did not write it; restore it or use another folder"
        )
    return dict(record)


def _is_sound(record: Record) -> bool:
    parts = ("spec", "hashes", "rows", "tables", "files")
    if record.get("format") != FORMAT or not all(isinstance(record.get(part), dict) for part in parts):
        return False
    # The next run deletes these files, so none may lie outside the folder.
    paths = [PurePosixPath(name.replace("\\", "/")) for name in record["files"]]
    return all(path.parts and not path.is_absolute() and ".." not in path.parts for path in paths)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
