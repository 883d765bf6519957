"""Numbers as people and programs write them."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from lime_cli.rows import Floats

# Spellings of a missing value, in lower case. A dash is not one: in accounts it means zero.
MISSING_WORDS = frozenset(
    {"", ".", "?", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
)
_SAS_SPECIAL_MISSING = frozenset("." + letter for letter in "_abcdefghijklmnopqrstuvwxyz")
_GROUPING = " '\u2019\u00a0\u202f\u2009"
_CURRENCY = r"\s*[$€£¥₹]\s*"
_MONEY = re.compile(rf"^([+(-]?){_CURRENCY}|{_CURRENCY}(\)?)$")
_LOOK_ALIKES = str.maketrans("０１２３４５６７８９．－\u2212\u2013", "0123456789.---")
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)


def _pattern(mark: str, other: str) -> re.Pattern[str]:
    group = f"[{other}{_GROUPING}]"
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+{group}\d{{3}}"  # or in lakhs
    body = rf"(?:{grouped})(?:[{mark}]\d*)?|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    return re.compile(rf"[+-]?(?:{body})", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {".": str.maketrans("", "", "," + _GROUPING), ",": str.maketrans(",", ".", "." + _GROUPING)}


def is_missing(text: str) -> bool:
    """Whether a cell of a numeric column says that there is no value."""
    word = text.strip().lower()
    return word in MISSING_WORDS or word in _SAS_SPECIAL_MISSING


def readings(text: str) -> dict[str, float]:
    """The number that a text means under each decimal mark that can read it: 1.234 has two."""
    text = text.strip() if len(text) < 1000 else ""
    if not text.isascii() or "$" in text:
        text = _MONEY.sub(r"\1\2", text.translate(_LOOK_ALIKES))
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + (negative[1] or negative[2])
    if _INFINITE.fullmatch(text):
        return dict.fromkeys(".,", float(text))
    fitting = (mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text))
    return {mark: float(text.translate(_TO_PLAIN[mark])) for mark in fitting}


def marks_shown(texts: Sequence[str]) -> set[str] | None:
    """The decimal marks that some text can only be read with, or None if any is a word."""
    marks: set[str] = set()
    for text in set(texts):
        if not text.isdecimal() and not is_missing(text):
            if not (numbers := readings(text)):
                return None
            marks.update(numbers if len(numbers) == 1 else ())
    return marks


def plain_numbers(texts: Sequence[str], mark: str) -> Floats | None:
    """All the texts as numbers at once, if they have only digits, signs and the mark. Blank is NaN."""
    joined = "\0".join(texts)
    if not joined.isascii() or joined.encode().translate(None, b"\0 0123456789+-eE" + mark.encode()):
        return None
    try:
        return np.array([float(text.replace(mark, ".") or "nan") for text in texts])
    except ValueError:
        return None
