"""Neighbourhoods of a text: the same text without some of its words."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import zip_longest
from typing import Any

import numpy as np

from lime_cli.analyses.lime.sampling.parts import Parts, PartsSampler
from lime_cli.analyses.lime.sampling.words import is_emoji, split_words
from lime_cli.errors import DataError
from lime_cli.rows import Bools, Codes, Excerpts, Objects
from lime_cli.spec import limits
from lime_cli.tables import TEXTS

_CHARACTERS_PER_CALL = 20_000_000


class TextSampler(PartsSampler):
    tables = (TEXTS.name,)
    chance = None

    def divide(self, value: str) -> Parts:
        if len(value) > limits.TEXT_CHARACTERS:
            raise DataError(f"the text has more than {limits.TEXT_CHARACTERS:,} characters; shorten it")
        return Words(self.variable, value)

    def information(self) -> dict[str, str]:
        return {"Data Generation Method": "Words Removed", **super().information()}


class Words(Parts):
    """A word is on or off wherever it occurs."""

    def __init__(self, variable: str, text: str) -> None:
        self.variable, self.text = variable, text
        pieces = split_words(text)
        numbers: dict[str, int] = {}
        self._pieces, owners = pieces[:1], []
        for word, gap, following in zip_longest(pieces[1::2], pieces[2::2], pieces[3::2]):
            owners.append(numbers.setdefault(word, len(numbers)))
            # An emoji that is all that parts two words leaves a space, or removing it would join them.
            if following and not gap and not self._pieces[-1] and len(owners) > 1 and is_emoji(word):
                owners.append(owners[-1])
                self._pieces += [word, "", " ", gap]
            else:
                self._pieces += [word, gap]
        self._owners = np.array(owners, np.intp)
        self._is_space = np.array([word == " " for word in self._pieces[1::2]], bool)
        self.levels = list(numbers)
        self.rows_per_call = _CHARACTERS_PER_CALL // (len(text) + 1)

    def variants(self, on: Bools) -> Codes:
        return Excerpts(self._pieces, on.take(self._owners, axis=1) ^ self._is_space)

    def readable(self, on: Bools) -> Mapping[str, Objects]:
        return {self.variable: self.variants(on).levels}

    def pieces(self) -> Mapping[str, Mapping[str, Any]]:
        return {TEXTS.name: {"Variable": self.variable, "Text": self.text}}
