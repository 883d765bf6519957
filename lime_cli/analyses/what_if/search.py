"""The search for the smallest change that reaches a goal: over a grid, then closer around the best."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from lime_cli.analyses.background import mix
from lime_cli.analyses.context import Context
from lime_cli.analyses.what_if.moves import Moves
from lime_cli.rows import Bools, Floats, Ints, Rows

# Rows to spend on one query's pairs, and the fewest and most values of each input that this may give.
_ROWS_FOR_PAIRS = 8000
_PAIR_POINTS = (4, 24)
# The best pairs on the grid that get a closer look.
_PAIRS_TO_REFINE = 3
# A closer look tries these fractions of its radius, and the next one has a radius that much smaller.
_OFFSETS = np.linspace(-1, 1, 13)
_SHRINK = 4
_MOST_LOOKS = 12
# A forest's score can equal the goal but for its last bit.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Changes:
    """Changed rows. Each sets one input, or each sets two."""

    queries: Ints
    inputs: Ints  # (rows, 1 or 2)
    values: Floats  # likewise
    distances: Floats
    scores: Floats

    def take(self, rows: Ints | Bools) -> Changes:
        return Changes(*(getattr(self, field.name)[rows] for field in fields(self)))

    def ranked(self) -> tuple[Changes, Ints]:
        """By query and then by distance, with each row's place among its query's, from 0."""
        ordered = self.take(np.lexsort((self.distances.round(12), self.queries)))
        return ordered, np.arange(len(ordered.queries)) - np.searchsorted(ordered.queries, ordered.queries)


@dataclass(frozen=True)
class Threshold:
    value: float
    sign: int  # 1 if scores must be above it, -1 if below
    is_inclusive: bool  # whether the value itself will do, as a decision's cut-off does

    def is_met(self, scores: Floats) -> Bools:
        is_past = self.sign * (scores - self.value) > _ROUNDING * (abs(self.value) or 1e-3)
        return np.asarray(is_past | (scores == self.value)) if self.is_inclusive else is_past


def pair_points(inputs: int) -> int:
    pairs = max(1, inputs * (inputs - 1) // 2)
    return int(np.clip(np.sqrt(_ROWS_FOR_PAIRS / pairs), *_PAIR_POINTS))


class Search:
    def __init__(self, context: Context, moves: Sequence[Moves], goal: Threshold, rows: Rows) -> None:
        self.context, self.moves, self.goal, self.rows = context, moves, goal, rows
        self.own = np.column_stack([item.own(rows) for item in moves])

    def run(self, queries: Ints) -> tuple[Changes, Changes]:
        """The smallest change of each input that is enough alone, and for other queries the best pair."""
        inputs = np.repeat(np.arange(len(self.moves)), [len(item.candidates) for item in self.moves])
        values = np.concatenate([item.candidates for item in self.moves])
        owners = queries.repeat(len(inputs))
        inputs, values = (np.tile(cells, len(queries))[:, None] for cells in (inputs, values))
        tried = self._score(self._allowed(owners, inputs, values, below=np.inf))
        singles = self._nearest(tried)
        unhelped = tried.take(~np.isin(tried.queries, singles.queries))
        pairs, places = self._nearest(self._pairs(unhelped)).ranked()
        pairs, places = self._refine(pairs.take(places < _PAIRS_TO_REFINE)).ranked()
        return self._refine(singles), pairs.take(places == 0)

    def _allowed(self, queries: Ints, inputs: Ints, values: Floats, below: Floats | float) -> Changes:
        """The changes that may be made and whose distance is `below` a limit, still without scores."""
        sizes = np.empty(values.shape)
        own = self.own[queries[:, None], inputs]
        for place, item in enumerate(self.moves):
            is_its = inputs == place
            sizes[is_its] = item.distance(own[is_its], values[is_its])
        distances = np.sqrt(np.einsum("ij,ij->i", sizes, sizes))
        changes = Changes(queries, inputs, values, distances, np.empty(len(queries)))
        return changes.take((distances > 0) & (distances < below))

    def _score(self, changes: Changes) -> Changes:
        rows, varied = self.rows.take(changes.queries), {}
        for place, item in enumerate(self.moves):
            is_first = changes.inputs[:, 0] == place
            is_last = changes.inputs[:, -1] == place
            values = item.column(np.where(is_first, changes.values[:, 0], changes.values[:, -1] * is_last))
            varied[item.name] = mix(~(is_first | is_last)[:, None], rows.columns[item.name], values)
        changed = rows.vary(1, varied)
        scores = self.context.predict(changed)[:, 0, 0]
        # A change that breaks a constraint gets the worst score. It is kept, as a second one may mend that.
        is_impossible = self.context.profile.rules.is_impossible(changed)[:, 0]
        return replace(changes, scores=np.where(is_impossible, -self.goal.sign * np.inf, scores))

    def _groups(self, changes: Changes) -> Ints:
        """A number for each combination of query and inputs, which sorts like them."""
        shape = (len(self.own), *[len(self.moves)] * changes.inputs.shape[1])
        return np.asarray(np.ravel_multi_index((changes.queries, *changes.inputs.T), shape))

    def _nearest(self, changes: Changes) -> Changes:
        """For each query and choice of inputs, the smallest of the changes that reach the goal."""
        reaching = changes.take(self.goal.is_met(changes.scores))
        return reaching.take(_first_of_each(self._groups(reaching), reaching.distances))

    def _pairs(self, tried: Changes) -> Changes:
        """Every two inputs over a few values of each: evenly chosen ones, and the one that did best alone."""
        count, groups = pair_points(len(self.moves)), self._groups(tried)
        best = _first_of_each(groups, -self.goal.sign * tried.scores.round(12))
        starts, ends = (np.searchsorted(groups, groups[best], side) for side in ("left", "right"))
        even = np.linspace(starts, ends - 1, count - 1, axis=1).round().astype(int)
        picks = np.sort(np.column_stack([even, best]), axis=1)
        # By query and input, the rows of `tried` to combine; -1 where there are fewer.
        table = np.full((*self.own.shape, count), -1)
        table[tried.queries[best], tried.inputs[best, 0]] = np.where(np.diff(picks, prepend=-1), picks, -1)
        table = table[np.unique(tried.queries)]
        first, second = np.triu_indices(len(self.moves), 1)
        both = np.stack(np.broadcast_arrays(table[:, first, :, None], table[:, second, None]), axis=-1)
        both = both[(both[..., 0] >= 0) & (both[..., 1] >= 0)]
        distances = np.hypot(*tried.distances[both].T)
        queries = tried.queries[both[:, 0]]
        return self._score(
            Changes(queries, tried.inputs[both, 0], tried.values[both, 0], distances, np.empty(len(both)))
        )

    def _refine(self, best: Changes) -> Changes:
        """Look for a smaller change around each one, in ever finer steps."""
        best = self._nearest(best)  # in the order that it keeps from now on
        steps = np.array([item.step for item in self.moves])[best.inputs]
        radii = np.array([item.unit for item in self.moves])[best.inputs] * best.distances[:, None]
        for _ in range(_MOST_LOOKS):
            # The last look had steps of 2/3 of this radius, so stop once those were finer than matters.
            if not len(open_ := np.flatnonzero((radii * 2 > steps).any(axis=1))):
                break
            closer = self._score(self._around(best.take(open_), radii[open_]))
            merged = (np.concatenate([getattr(c, f.name) for c in (best, closer)]) for f in fields(best))
            best, radii = self._nearest(Changes(*merged)), radii / _SHRINK
        return best

    def _around(self, best: Changes, radii: Floats) -> Changes:
        """Distinct changes near the given ones that are smaller."""
        axes = best.values[:, :, None] + radii[:, :, None] * _OFFSETS
        for place, item in enumerate(self.moves):
            axes[best.inputs == place] = item.snap(axes[best.inputs == place])
        is_new = np.diff(axes, prepend=-np.inf) > 0
        ways = np.arange(axes.shape[1])
        corners = np.array(list(itertools.product(range(len(_OFFSETS)), repeat=len(ways))))
        rows, picks = np.nonzero(is_new[:, ways, corners].all(axis=2))
        values = axes[rows[:, None], ways, corners[picks]]
        return self._allowed(best.queries[rows], best.inputs[rows], values, below=best.distances[rows])


def _first_of_each(groups: Ints, keys: Floats) -> Ints:
    """In each group, the row with the smallest key; the earliest of equal ones."""
    order = np.lexsort((keys, groups))
    return order[np.diff(groups[order], prepend=-1) > 0]
