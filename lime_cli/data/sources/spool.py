"""Scratch space for data that can be read only once, or is slow to parse again."""

from __future__ import annotations

import io
import pickle
import tempfile
import weakref
from functools import cached_property
from typing import IO, Any

from lime_cli.errors import DataError


class Spool:
    """A temporary file without a name, so that not even a killed run leaves customers' rows behind."""

    @classmethod
    def copy_of(cls, stream: IO[bytes]) -> Spool:
        spool = cls()
        while content := stream.read(2**20):
            spool._append(content)
        return spool

    def put(self, value: object) -> int:
        """Store a value, and return the key to it."""
        return self._append(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))

    def get(self, key: int) -> Any:
        self._file.seek(key)
        return pickle.load(self._file)

    def reader(self) -> io.BufferedReader[Any]:
        """All the bytes, as a file with a position of its own."""
        return io.BufferedReader(_View(self._file), 2**16)

    @cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.raw.close)  # not `file`, which would try again to write to a full disk
        return file

    def _append(self, content: bytes) -> int:
        try:
            start: int = self._file.seek(0, io.SEEK_END)
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise DataError(
                f"cannot keep a copy of the data: {error.strerror}; set TMPDIR to a folder with room"
            ) from error
        return start


class _View(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = int(self._file.seek(offset, whence))
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        count: int = self._file.readinto(buffer)
        self._position += count
        return count
