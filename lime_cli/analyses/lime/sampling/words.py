"""Dividing a text into words and emoji, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

# Alphabets that put no space between words, by the start of their characters' Unicode names.
_UNSPACED = ("HIRAGANA", "THAI", "LAO", "KHMER", "MYANMAR")
# Thai and Lao vowels that are written before, or after, the consonant that they belong to.
_VOWELS_BEFORE, _VOWELS_AFTER = "เแโใไເແໂໃໄ", "ะาำະາຳ"
_EMOJI_STYLE = "\ufe0f"  # makes an emoji of a sign such as an arrow
_KINDS = {
    **dict.fromkeys("'’·׳״", "'"),
    **dict.fromkeys("\u200c\u200d\xad\u2060\u180e", "j"),
    **dict.fromkeys("\t\u200b", " "),
    **dict.fromkeys(_VOWELS_BEFORE, "p"),
    **dict.fromkeys(_VOWELS_AFTER, "m"),
    **dict.fromkeys(map(chr, [*range(0x1F3FB, 0x1F400), *range(0xE0020, 0xE0080)]), "m"),  # skin tones, tags
    **dict.fromkeys(map(chr, range(0x1F1E6, 0x1F200)), "f"),
}
# The patterns read a text in which each character is replaced by its `_kind`.
_EMOJI = r"ff?|em*(?:jem*)*"
_RUNS = re.compile(rf"{_EMOJI}|[ahpuk][ahpukm]*(?:['j]+[ahpuk][ahpukm]*)*")
_CHARACTERS = re.compile(rf"{_EMOJI}|a[am]*(?:['j]+a[am]*)*|k[km]*|p?[hu]m*|pm*")
_SEPARATED = re.compile(r"[hukm] +[ahpukef]|[aef] +[hpuk]")
# A longer run of such letters is a sentence, whatever spaces stand around it. An ideograph counts twice.
_LONGEST_WORD = 16


def split_words(text: str) -> list[str]:
    """The text in pieces: words at the odd positions, and whatever lies around them at the even ones."""
    kinds = "".join(map(_kind, text))
    if _EMOJI_STYLE in text:
        styled = zip(kinds, text[1:] + " ", strict=True)
        kinds = "".join("e" if (kind, after) == (".", _EMOJI_STYLE) else kind for kind, after in styled)
    edges = [edge for word in _words(kinds) for edge in word.span()]
    return [text[start:stop] for start, stop in zip([0, *edges], [*edges, len(text)], strict=True)]


def is_emoji(word: str) -> bool:
    return _kind(word[0]) in "ef."


def _words(kinds: str) -> Iterator[re.Match[str]]:
    if not (re.search("[huk]", kinds) and _SEPARATED.search(kinds)):
        yield from _CHARACTERS.finditer(kinds)
        return
    for run in _RUNS.finditer(kinds):
        is_word = run[0].count("u") + 2 * run[0].count("h") <= _LONGEST_WORD
        yield from [run] if is_word else _CHARACTERS.finditer(kinds, *run.span())


@lru_cache(maxsize=2**16)
def _kind(character: str) -> str:
    """One of: a letter, h ideograph, k katakana, u another unspaced letter, p its vowel, m mark, j joiner,
    e emoji, f half of a flag, ', space or `.`."""
    category = unicodedata.category(character)
    if character in _KINDS or category[0] == "M" or category == "Zs":
        return _KINDS.get(character, " " if category == "Zs" else "m")
    if not (character.isalnum() or character == "_"):
        # The newest emoji are not yet in Python's tables.
        return "e" if category == "So" or "\U0001f000" <= character <= "\U0001faff" else "."
    name = unicodedata.name(character, "") if character.isalpha() else ""
    if name.startswith(("CJK", "IDEOGRAPHIC")):
        return "h"
    return "k" if "KATAKANA" in name else "u" if name.startswith(_UNSPACED) else "a"
