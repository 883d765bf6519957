"""How the score, the decision, the contributions and the reasons of each shared query changed."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.output.compare.sides import Side, Sides
from lime_cli.rows import Bools, Floats, Ints, Objects
from lime_cli.tables import FLAG_SEPARATOR

# A sign counts where, in both runs, the input has this share of the leading one. Below it lies noise.
_CLEAR_SHARE = 0.1
ADVERSE, FAVOURABLE = "adverse", "favourable"
# What happened to a query's reasons. The cell is empty unless they were sought in both runs.
BOTH, SET, FIRST, SAME = "first and set", "set", "first", "none"

Columns = dict[str, Any]


def scores(sides: Sides) -> Columns:
    before, after = (side.scores[rows] for side, rows in zip(sides.both, sides.shared, strict=True))
    names = {name: sides.a.cases[name].to_numpy()[sides.shared[0]] for name in ("QueryID", "Target")}
    return names | {"PredictionA": before, "PredictionB": after, "PredictionChange": after - before}


def decisions(sides: Sides) -> Columns:
    return {
        f"Decision{letter}": np.where(side.is_adverse[rows], ADVERSE, FAVOURABLE).astype(object)
        for letter, side, rows in zip("AB", sides.both, sides.shared, strict=True)
    }


def reasons(sides: Sides) -> Columns:
    before, after = (
        _reason_lists(side, sides.most_reasons)[rows]
        for side, rows in zip(sides.both, sides.shared, strict=True)
    )
    changes = np.array(list(map(_reason_change, before, after)), dtype=object)
    changes[~(sides.a.has_reasons[sides.shared[0]] & sides.b.has_reasons[sides.shared[1]])] = ""
    texts = [np.array(list(map(FLAG_SEPARATOR.join, lists)), dtype=object) for lists in (before, after)]
    return {"ReasonsA": texts[0], "ReasonsB": texts[1], "ReasonChange": changes}


def _reason_lists(side: Side, most: int) -> Objects:
    lists = np.empty(len(side.cases), dtype=object)
    lists.fill(())
    for case, name in side.reasons(most)[["Case", "Variable"]].to_numpy():
        lists[case] += (name,)
    return lists


def _reason_change(before: tuple[str, ...], after: tuple[str, ...]) -> str:
    if before[:1] != after[:1]:
        return FIRST if set(before) == set(after) else BOTH
    return SAME if set(before) == set(after) else SET


class ContributionChanges:
    def __init__(self, sides: Sides) -> None:
        self._names: dict[str, int] = {}
        self._count = len(sides.shared[0])
        self._a, self._b = map(self._read, sides.both, sides.shared)
        _, self._in_a, self._in_b = np.intersect1d(self._a.keys, self._b.keys, True, True)

    def _read(self, side: Side, shared: Ints) -> _Effects:
        numbers = np.full(len(side.cases), -1)
        numbers[shared] = np.arange(len(shared))
        parts = [[np.empty(0, kind) for kind in (int, int, float, bool, bool)]]
        for own, found in side.contributions() if len(shared) else ():
            codes = [self._names.setdefault(level or name, len(self._names)) for name, level in found.names]
            cases, inputs = numbers[own], np.array(codes, int)[found.inputs]
            columns = cases, inputs, found.values, found.is_lead, found.reaches(_CLEAR_SHARE)
            parts.append([column[(cases >= 0) & (found.values != 0)] for column in columns])
        return _Effects(*map(np.concatenate, zip(*parts, strict=True)))

    def columns(self) -> Columns:
        names = np.array(list(self._names), dtype=object)
        return {
            "LeadA": self._a.leads(names, self._count),
            "LeadB": self._b.leads(names, self._count),
            "SignChanges": np.bincount(self._a.cases[self._flips], minlength=self._count),
            "ExplanationChange": self._explanation_changes(),
        }

    def sign_changes(self, is_counted: Bools) -> pd.Series:
        """By input, the share of some shared cases in which its sign changes."""
        flips = self._flips[is_counted[self._a.cases[self._flips]]]
        counts = np.bincount(self._a.inputs[flips], minlength=len(self._names))
        return pd.Series(counts / max(is_counted.sum(), 1), index=pd.Index(self._names, dtype=object))

    @cached_property
    def _flips(self) -> Ints:
        """The entries of the first run whose sign the second reverses."""
        a, b, in_a, in_b = self._a, self._b, self._in_a, self._in_b
        is_reversed = (a.values[in_a] > 0) != (b.values[in_b] > 0)
        return np.asarray(in_a[is_reversed & a.is_clear[in_a] & b.is_clear[in_b]])

    def _explanation_changes(self) -> Floats:
        """The sum of |a - b| over that of |a| + |b|: 0 if they are the same, 1 if they share nothing."""
        a, b, count = self._a, self._b, self._count
        moves = np.concatenate([a.values, b.values])
        moves[self._in_a] -= b.values[self._in_b]
        moves[len(a.values) + self._in_b] = 0
        cases = np.concatenate([a.cases, b.cases])
        sizes = np.bincount(cases, np.abs(np.concatenate([a.values, b.values])), count)
        return np.asarray(np.bincount(cases, np.abs(moves), count) / np.where(sizes > 0, sizes, 1)).clip(
            max=1
        )


@dataclass(frozen=True, eq=False)
class _Effects:
    """A run's contributions that are not 0, with cases and inputs numbered as in the other run."""

    cases: Ints
    inputs: Ints
    values: Floats
    is_lead: Bools
    is_clear: Bools

    @property
    def keys(self) -> Ints:
        return self.cases.astype(np.int64) << 32 | self.inputs

    def leads(self, names: Objects, count: int) -> Objects:
        leads = np.full(count, "", dtype=object)
        leads[self.cases[self.is_lead]] = names[self.inputs[self.is_lead]]
        return leads
