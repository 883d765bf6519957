"""Dividing a text into words, in any script."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache

# Scripts that put no space between words, by the start of their characters' Unicode names.
_UNSPACED = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "THAI", "LAO", "KHMER", "MYANMAR")
# Thai and Lao vowels that are written before, or after, the consonant that they belong to.
_VOWELS_BEFORE, _VOWELS_AFTER = "เแโใไເແໂໃໄ", "ะาำະາຳ"
# The patterns read a text in which each character is replaced by its `_kind`.
_SPACED_WORD = r"a[am]*(?:['j]+a[am]*)*"
_RUNS = re.compile(rf"{_SPACED_WORD}|[puk][pukm]*")
_CHARACTERS = re.compile(rf"{_SPACED_WORD}|k[km]*|p?um*|pm*")
# Where such a script has spaces after so few characters on average, its words have been separated already.
_LONGEST_MEAN_WORD = 4


def split_words(text: str) -> list[str]:
    """The text in pieces: words at the odd positions, and whatever lies around them at the even ones."""
    kinds = "".join(map(_kind, text))
    words = (_RUNS if _is_separated(kinds) else _CHARACTERS).finditer(kinds)
    edges = [edge for word in words for edge in word.span()]
    return [text[start:stop] for start, stop in zip([0, *edges], [*edges, len(text)], strict=True)]


def _is_separated(kinds: str) -> bool:
    runs = re.findall("[uk]+", letters := re.sub("[pm]", "", kinds))
    return bool(re.search("[uk] +[uk]", letters)) and sum(map(len, runs)) <= _LONGEST_MEAN_WORD * len(runs)


@lru_cache(maxsize=2**16)
def _kind(character: str) -> str:
    """One of: a letter, m mark, j joiner, u unspaced letter, p its vowel, k katakana, ', space or `.`."""
    if unicodedata.category(character).startswith("M") or character in _VOWELS_AFTER:
        return "m"
    if not (character.isalnum() or character == "_"):
        return {"'": "'", "’": "'", "\u200c": "j", "\u200d": "j", "\xad": "j", " ": " "}.get(character, ".")
    if character in _VOWELS_BEFORE:
        return "p"
    name = unicodedata.name(character, "")
    return "k" if "KATAKANA" in name else "u" if name.startswith(_UNSPACED) and character.isalpha() else "a"
