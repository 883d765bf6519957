"""The output folder: locked during a run, and changed only once the new run is complete.

A run is put together in a hidden folder inside it. When run.json has been written there, the rest is
renaming, which the next run finishes if this one is killed.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count, takewhile
from pathlib import Path

from filelock import FileLock, Timeout

from lime_cli.errors import OutputError, listing
from lime_cli.output.folder import RECORD, Record, read_record, sha256

WORKSPACE = ".lime-cli"


@contextmanager
def writing(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(
            f"cannot write to {place}: {error.strerror or error}. Put that right, and run the same command"
        ) from error


class OutputFolder:
    def __init__(self, path: Path, note: Callable[[str], None]) -> None:
        self.path, self._note = path, note
        self._workspace = path / WORKSPACE
        self.staging = self._workspace / "staging"
        self.checkpoints = self._workspace / "checkpoints"
        self._retired = self._workspace / "retired"
        self._lock = FileLock(self._workspace / "lock", timeout=0)

    def __enter__(self) -> OutputFolder:
        self._made = list(takewhile(lambda folder: not folder.exists(), [self.path, *self.path.parents]))
        self._workspace.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            raise OutputError(f"another run is writing to {self.path}; wait, or use another folder") from None
        try:
            self._install()
            self._clear()
            self.staging.mkdir()
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        """Leave nothing behind but work that the same command can go on from."""
        try:
            if not (self.staging / RECORD).exists():
                self._clear()
            if not any(self.checkpoints.glob("*/*.zip")):
                self.forget_checkpoints()
            with suppress(OSError):
                Path(self._lock.lock_file).unlink()
        finally:
            self._lock.release()
        with suppress(OSError):
            for folder in (self._workspace, *self._made):
                folder.rmdir()

    def forget_checkpoints(self) -> None:
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def check_room(self, names: Iterable[str], inputs: Collection[Path]) -> None:
        """Refuse to write these files if that would cost the user a file of their own."""
        earlier = set(self._earlier_files())
        if taken := [name for name in names if name not in earlier and self._is_taken(name)]:
            raise OutputError(
                f"{self.path} holds {listing(taken)}, which no finished run of lime-cli lists as its own. "
                "Move what is in the way, or use another folder"
            )
        read = {path.resolve() for path in inputs}
        if doomed := sorted(name for name in earlier if (self.path / name).resolve() in read):
            raise OutputError(
                f"this run reads {listing(doomed)} from {self.path}, and would replace it; use another folder"
            )

    def publish(self, record: Record) -> None:
        """Replace the earlier run by the staged one."""
        unfinished = self._workspace / "record"
        unfinished.write_text(json.dumps(record, indent=2, allow_nan=False) + "\n")
        for path in [*(self.staging / name for name in record["files"]), unfinished]:
            with path.open("r+b") as file:  # a power cut must not cost both runs
                os.fsync(file.fileno())
        try:
            unfinished.replace(self.staging / RECORD)
            self._install()
        except KeyboardInterrupt:
            self._install()
            raise
        self.forget_checkpoints()

    @property
    def holds_a_run(self) -> bool:
        return (self.path / RECORD).exists()

    def _earlier_files(self) -> list[str]:
        return list(read_record(self.path / RECORD)["files"]) if self.holds_a_run else []

    def _is_taken(self, name: str) -> bool:
        folders = [self.path / parent for parent in Path(name).parents]
        return os.path.lexists(self.path / name) or any(folder.is_file() for folder in folders)

    def _install(self) -> None:
        """Move a complete staged run into place. This may be cut short anywhere, and called again."""
        if not (self.staging / RECORD).exists():
            return
        self._retire()
        for name in read_record(self.staging / RECORD)["files"]:
            if (self.staging / name).exists():
                if os.path.lexists(self.path / name):
                    self._set_aside(self.path / name)
                _move(self.staging / name, self.path / name)
        _move(self.staging / RECORD, self.path / RECORD)

    def _retire(self) -> None:
        """The earlier record goes first, so that no reader takes a mixture for a finished run."""
        record = self._retired / RECORD
        if (self.path / RECORD).exists():
            _move(self.path / RECORD, record)
        if not record.exists():
            return
        for name, entry in read_record(record)["files"].items():
            path = self.path / name
            if path.is_file() and _was_edited(path, entry, record):
                self._set_aside(path)
            elif path.is_file():
                _move(path, self._retired / name)
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()
        record.unlink()

    def _set_aside(self, path: Path) -> None:
        spares = (path.with_stem(f"{path.stem}.edited{number if number > 1 else ''}") for number in count(1))
        spare = path.rename(next(spare for spare in spares if not os.path.lexists(spare)))
        self._note(f"{path.name} was not as lime-cli had written it, so it is kept as {spare.name}.")

    def _clear(self) -> None:
        for folder in (self.staging, self._retired):
            shutil.rmtree(folder, ignore_errors=True)
        (self._workspace / "record").unlink(missing_ok=True)


def _was_edited(path: Path, entry: Record, record: Path) -> bool:
    status = path.stat()
    if status.st_size != entry["bytes"]:
        return True
    return status.st_mtime_ns > record.stat().st_mtime_ns and sha256(path) != entry["sha256"]


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    source.replace(destination)
