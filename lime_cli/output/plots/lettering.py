"""Users' text on a chart: fonts that can show it, and its fit to the room there is."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache, lru_cache

from matplotlib.font_manager import FontProperties, fontManager, get_font
from matplotlib.textpath import text_to_path

from lime_cli.output.text import number, printable

SIZE = 9.0  # points, like every length here
# These share their letter widths, so an SVG keeps its layout on another system.
_PREFERRED = ("Arial", "Liberation Sans")
_ALWAYS_THERE = "DejaVu Sans"
_LONGEST = 300
_NOT_IN_XML = re.compile(r"[\ud800-\udfff\ufffe\uffff]")


@cache
def _font_files() -> dict[str, str]:
    """A file for each installed family, plain sans-serif families first."""
    fonts = [
        font for font in fontManager.ttflist if font.style == "normal" and "Last Resort" not in font.name
    ]
    fonts.sort(key=lambda f: (f.name != _ALWAYS_THERE, "Sans" not in f.name, len(f.name), f.name, f.fname))
    files: dict[str, str] = {}
    for font in fonts:
        files.setdefault(font.name, font.fname)
    return files


@cache
def main_family() -> str:
    return next((name for name in _PREFERRED if name in _font_files()), _ALWAYS_THERE)


@cache
def _letters(family: str) -> frozenset[int]:
    try:
        return frozenset(get_font(_font_files()[family]).get_charmap())
    except (OSError, RuntimeError):  # removed since matplotlib listed it
        return frozenset()


@cache
def _family_with(letter: str) -> str:
    candidates = (main_family(), *_font_files())
    return next((family for family in candidates if ord(letter) in _letters(family)), main_family())


def families(text: str) -> list[str]:
    """The fonts to try for a text, in order. The last is for a browser that has none of the others."""
    needed = (_family_with(letter) for letter in text if not letter.isascii())
    return [*dict.fromkeys([main_family(), *needed]), "sans-serif"]


@lru_cache(4096)
def width(text: str, size: float = SIZE, is_bold: bool = False) -> float:
    font = FontProperties(family=families(text), size=size, weight="bold" if is_bold else "normal")
    return float(text_to_path.get_text_width_height_descent(text, font, ismath=False)[0])


def widest(texts: Iterable[str]) -> float:
    return max(map(width, texts), default=0.0)


def fitted(text: str, room: float, size: float = SIZE, is_bold: bool = False) -> str:
    """One safe line. Long names often differ only at their ends, so the middle gives way."""
    shown = text = _NOT_IN_XML.sub("\ufffd", printable(text))
    kept = min(len(text), _LONGEST)
    while kept > 1 and (needed := width(shown := _ends(text, kept), size, is_bold)) > room:
        kept = max(1, min(kept - 1, int(kept * room / needed)))
    return shown


def _ends(text: str, kept: int) -> str:
    return text if kept >= len(text) else f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"


def plain_number(value: float) -> str:
    """An input's value, without the zeros that only state a precision."""
    return re.sub(r"(?<=\.\d)(\d*?)0+$", r"\1", number(value))


def wrapped(text: str, room: float, size: float) -> list[str]:
    lines: list[str] = []
    for word in (fitted(word, room, size) for word in text.split(" ") if word):
        if lines and width(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return lines
