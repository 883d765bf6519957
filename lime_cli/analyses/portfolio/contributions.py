"""Each input's centred contribution to each explanation, which is what every ranking goes by."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli.rows import Bools, Floats, Ints, Objects


@dataclass(frozen=True, eq=False)
class Contributions:
    """One entry for each case (a query and a target) and input. Cases count from 0, in table order."""

    count: int  # of cases
    cases: Ints
    inputs: Ints  # places in `names`
    values: Floats
    names: list[tuple[str, str]]  # Variable and Level
    is_partial: bool = False  # a case without entries was left out, and does not count as all zeros

    @classmethod
    def of(cls, estimates: pd.DataFrame, are_parts: bool) -> Contributions:
        """An input's levels add up, unless they `are_parts` of a text or an image. An empty cell adds 0."""
        variables, levels = estimates["Variable"].to_numpy(), estimates["Level"].to_numpy()
        is_intercept = _changes(estimates["QueryID"].to_numpy()) | _changes(estimates["Target"].to_numpy())
        starts = np.flatnonzero(is_intercept | np.roll(is_intercept, 1) | _changes(variables) | are_parts)
        sums = np.add.reduceat(np.nan_to_num(estimates["CenteredContribution"].to_numpy()), starts)
        is_input = ~is_intercept[starts]
        cases, starts = (~is_input).cumsum()[is_input] - 1, starts[is_input]
        inputs, distinct = pd.factorize((levels if are_parts else variables)[starts])
        names = [(variables[starts[0]], name) if are_parts else (name, "") for name in distinct]
        return cls(int(is_intercept.sum()), cases, inputs, sums[is_input], names)

    @classmethod
    def of_reasons(cls, effects: pd.DataFrame, cases: pd.DataFrame) -> Contributions:
        """Some of the queries in `cases` have effects, each for every target and every input or group."""
        inputs, names = pd.factorize(effects["Variable"].to_numpy())
        has_effects = cases["QueryID"].isin(effects["QueryID"].to_numpy()[:: max(len(names), 1)])
        places = np.flatnonzero(has_effects).repeat(len(names))
        values = effects["Effect"].to_numpy()
        return cls(len(cases), places, inputs, values, [(name, "") for name in names], is_partial=True)

    @classmethod
    def none(cls, count: int) -> Contributions:
        return cls(count, np.empty(0, int), np.empty(0, int), np.empty(0), [])

    @cached_property
    def ranks(self) -> Ints:
        """Each entry's place within its case, from 0 for the largest. Of equals, the first wins."""
        order = np.lexsort((-np.abs(self.values), self.cases))
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order)) - np.searchsorted(self.cases, self.cases)
        return ranks

    @property
    def is_attributed(self) -> Bools:
        """Which cases count in a mean."""
        return np.asarray((np.bincount(self.cases, minlength=self.count) > 0) | (not self.is_partial))

    @property
    def is_lead(self) -> Bools:
        """An explanation without any effect has no leading input."""
        return np.asarray((self.ranks == 0) & (self.values != 0))

    def reaches(self, share: float) -> Bools:
        """Whether an entry is at least this share of the largest in its case."""
        sizes = np.abs(self.values)
        largest = np.zeros(self.count)
        largest[self.cases[self.is_lead]] = sizes[self.is_lead]
        return np.asarray((sizes >= share * largest[self.cases]) & (sizes > 0))


def _changes(values: Objects) -> Bools:
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes
