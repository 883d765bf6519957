"""What the formats that are lines of text share."""

from __future__ import annotations

import io
import re
from collections.abc import Generator
from contextlib import suppress

from lime_cli.data.sources.table import FileTable
from lime_cli.errors import DataError

_SET_ENCODING = "set `encoding` (often cp1252 or utf-16 for files from Windows)"


class TextTable(FileTable):
    unit = "line"

    def text_lines(self) -> Generator[str, None, None]:
        encoding = self.source.encoding or "utf-8"
        count = 0
        with self.file.open() as file, io.TextIOWrapper(file, encoding, newline="") as text:
            try:
                for count, line in enumerate(text, 1):
                    yield line.removeprefix("\ufeff") if count == 1 else line
            except UnicodeError as error:
                decoded = getattr(error, "object", b"")[: getattr(error, "start", 0)]
                place = self.place(count + 1 + decoded.count(b"\n"))
                raise DataError(f"{place}: the text is not {encoding}; {_SET_ENCODING}") from error

    def check_text(self, text: str, first: int) -> None:
        if (zero := text.find("\0")) >= 0:
            place = self.place(first + text.count("\n", 0, zero))
            raise DataError(
                f"{place} holds a zero byte: the file is damaged or not text, or else {_SET_ENCODING}"
            )
        if (encoding := self.source.encoding) and _is_misread_utf8(text, encoding):
            line = first + re.split(r"[^\0-\x7f]", text, maxsplit=1)[0].count("\n")
            raise DataError(f"{self.place(line)}: the text is utf-8, not {encoding}; set `encoding` to utf-8")


def _is_misread_utf8(text: str, encoding: str) -> bool:
    """An encoding with one byte for each character reads UTF-8 without complaint, and garbles it."""
    with suppress(UnicodeError):
        stored = text.encode(encoding)
        return len(stored) == len(text) > len(stored.decode())
    return False
