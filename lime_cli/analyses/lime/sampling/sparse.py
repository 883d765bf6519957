"""The default neighbourhood of a table's row: in each generated row, only a few inputs leave the query.

Which inputs move in which row, and by what step, is drawn once and shared by all queries. So rows that repeat
are merged beforehand, and the design is a list of *entries*, one for each input that moves in a row.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from lime_cli.analyses.lime.fit.design import replicate_size
from lime_cli.analyses.lime.fit.surrogate import Sample
from lime_cli.analyses.lime.sampling.draws import Draws
from lime_cli.analyses.lime.sampling.intervals import IntervalVariable
from lime_cli.analyses.lime.sampling.kernel import STEP
from lime_cli.analyses.lime.sampling.nominals import NominalVariable
from lime_cli.rows import Column, Floats, Ints, Objects, Patch, PatchedCodes, PatchedNumbers, Rows
from lime_cli.spec.options import Spec

# Each input moves in this share of the rows. Among many, fewer do, so that about so many move in a row.
_CHANCE, _MOVES_IN_A_ROW = 0.04, 1.2
# Of one input, as far as a small sample allows.
_FEWEST_MOVES, _MOST_OFTEN = 50, 0.5
_GOLDEN = 0.618033988749895  # its multiples spread evenly from 0 to 1


def move_chance(inputs: int, samples: int) -> float:
    return min(max(min(_CHANCE, _MOVES_IN_A_ROW / inputs), _FEWEST_MOVES / samples), _MOST_OFTEN)


@dataclass(frozen=True)
class _Moves:
    """The rows in which one input moves, and what is drawn for each: a row of `draws`."""

    rows: Ints
    draws: Floats


class Pattern:
    """Interval inputs come first, and then the nominal ones, as among the terms."""

    def __init__(
        self,
        intervals: Sequence[IntervalVariable],
        nominals: Sequence[NominalVariable],
        draws: Mapping[str, Draws],
        spec: Spec,
    ) -> None:
        self.intervals = intervals
        self.nominals = nominals
        self.is_balanced = spec.sampling == "sobol"
        chance = move_chance(len(draws), spec.sample_size)
        of_levels = min(chance / (spec.mixed_distance_weight or 1e-9), _MOST_OFTEN)
        drawn = [_interval_moves(v, *draws[v.input.name].part(chance)) for v in intervals]
        drawn += [_nominal_moves(v, *draws[v.input.name].part(of_levels)) for v in nominals]
        # For each generated row, the distinct row that stands for it.
        self.merged, moves = _merge(drawn, spec.sample_size)
        self.weights = np.bincount(self.merged).astype(np.float64)
        self.size = size = len(self.weights)
        self._moves = moves[: len(intervals)]
        self._patches = [
            Patch(size, m.rows, m.draws[:, :1].T.astype(np.intp)) for m in moves[len(intervals) :]
        ]
        self._reaches = [m.draws[:, 1] for m in moves[len(intervals) :]]

        widths = [1] * (1 + len(intervals)) + [len(v.drawn_levels) for v in nominals]
        self.inputs = np.repeat(np.arange(len(widths)), widths)
        starts = np.cumsum([0, *widths])
        # The first entries are the intercept's, one for each row.
        terms = [np.zeros(size, np.intp), *(np.full(len(m.rows), 1 + at) for at, m in enumerate(self._moves))]
        for nominal, patch, start in zip(nominals, self._patches, starts[1 + len(intervals) :], strict=False):
            terms.append(start + nominal.drawn_terms[patch.values[0]])
        self.terms = np.concatenate(terms)
        self.rows = np.concatenate([np.arange(size), *(m.rows for m in moves)])
        self._link_entries()

    def _link_entries(self) -> None:
        """Sparse matrices that add up entries: by row, by replicate and term, and in pairs by two terms."""
        count, width = len(self.rows), len(self.inputs)
        self.by_row = _matrix(np.ones(count), self.rows, np.arange(count), (self.size, count))
        replicates = np.arange(len(self.merged)) // replicate_size(len(self.merged))
        repeats = _matrix(np.ones(len(replicates)), replicates, self.merged, (replicates[-1] + 1, self.size))
        cells = (repeats @ self.by_row).tocoo()
        places = cells.row * width + self.terms[cells.col]
        self.by_replicate = _matrix(cells.data, places, cells.col, (repeats.shape[0] * width, count))
        self.by_term = _matrix(self.weights[self.rows], self.terms, np.arange(count), (width, count))
        moved = self.by_row[:, self.size :]
        pairs = sparse.triu(moved.T @ moved, 1).tocoo()
        self.first, self.second = pairs.row + self.size, pairs.col + self.size
        self.cells, cell = np.unique(
            self.terms[self.first] * width + self.terms[self.second], return_inverse=True
        )
        shape = len(self.cells), len(cell)
        self.by_cell = _matrix(self.weights[self.rows[self.first]], cell, np.arange(len(cell)), shape)

    def columns(
        self, numbers: Sequence[Floats], levels: Sequence[Objects], codes: Sequence[Ints]
    ) -> dict[str, Column]:
        """The distinct rows around some queries."""
        columns: dict[str, Column] = {}
        for interval, moves, own in zip(self.intervals, self._moves, numbers, strict=True):
            values = interval.stepper.values(own, moves.draws[:, 0])
            if (lacks := interval.lacks_amount(own)).any():
                values[:, lacks] = moves.draws[:, 1:]
            columns[interval.input.name] = PatchedNumbers(
                own[:, None], Patch(self.size, moves.rows, values.T)
            )
        for nominal, patch, reach, names, mine in zip(
            self.nominals, self._patches, self._reaches, levels, codes, strict=True
        ):
            kept = nominal.column(mine[:, None].copy(), names, mine)
            if nominal.input.is_ordered:
                is_near = np.array(
                    [nominal.distances(own)[patch.values[0]] <= reach for own in mine.tolist()]
                )
                patch = replace(patch, values=np.where(is_near, patch.values, kept.codes))
            columns[nominal.input.name] = PatchedCodes(kept.codes, patch, kept.levels)
        return columns

    def entries(self, rows: Rows, numbers: Sequence[Floats]) -> Floats:
        """The value of every entry: (entries, queries)."""
        entries = np.empty((len(self.rows), rows.shape[0]))
        entries[: self.size], end = 1, self.size
        for interval, moves, own in zip(self.intervals, self._moves, numbers, strict=True):
            column = rows.columns[interval.input.name]
            values = (
                column.patch.values if isinstance(column, PatchedNumbers) else column.cells[:, moves.rows]
            )
            entries[end : end + len(moves.rows)], end = interval.term(values, own).T, end + len(moves.rows)  # type: ignore[arg-type]
        for nominal in self.nominals:
            codes = rows.columns[nominal.input.name]
            assert isinstance(codes, PatchedCodes)
            count = len(codes.patch.places)
            entries[end : end + count] = codes.patch.values.T != codes.own.T
            end = end + count
        return entries

    def places(self, codes: Sequence[Ints], queries: int) -> Ints:
        """Where each term of the design stands among each query's own terms."""
        start = 1 + len(self.intervals)
        parts = [np.broadcast_to(np.arange(start), (queries, start))]
        for nominal, mine in zip(self.nominals, codes, strict=True):
            parts.append(start + np.array([nominal.layout(own).drawn_slots for own in mine.tolist()]))
            start += nominal.width
        return np.concatenate(parts, axis=1)


def _interval_moves(variable: IntervalVariable, rows: Ints, draws: Draws) -> _Moves:
    """A step, and the reference value that a query without a value takes instead."""
    steps = variable.stepper.steps(draws.normals, STEP, must_move=True)
    return _Moves(rows, np.column_stack([steps, variable.input.quantiles(draws.uniforms)]))


def _nominal_moves(variable: NominalVariable, rows: Ints, draws: Draws) -> _Moves:
    """Half by the reference frequencies and half evenly over the terms, so that rare levels get estimates."""
    shares, terms = variable.shares(own=0), variable.drawn_terms
    evenly = shares / np.bincount(terms, shares)[terms].clip(min=1e-300)
    levels = draws.pick(shares + evenly / evenly.sum())
    # An ordered level is taken only within a reach, which is n steps or more in one row of n.
    chances = (
        (np.arange(len(rows)) * _GOLDEN % 1).clip(min=1 / len(shares)) if variable.input.is_ordered else 1
    )
    return _Moves(rows, np.column_stack(np.broadcast_arrays(levels, np.floor(1 / chances))))


def _merge(drawn: Sequence[_Moves], samples: int) -> tuple[Ints, list[_Moves]]:
    """A number for each row that equal rows share, and the moves of one row of each number."""
    kinds = np.zeros(samples, np.int64)
    for moves in drawn:
        keys = np.column_stack([kinds[moves.rows], moves.draws])
        kinds[moves.rows] = kinds.max() + 1 + np.unique(keys, axis=0, return_inverse=True)[1].ravel()
    _, firsts, merged = np.unique(kinds, return_index=True, return_inverse=True)
    distinct = []
    for moves in drawn:
        kept = np.flatnonzero(firsts[merged[moves.rows]] == moves.rows)
        kept = kept[merged[moves.rows[kept]].argsort()]
        distinct.append(_Moves(merged[moves.rows[kept]], moves.draws[kept]))
    return merged, distinct


def _matrix(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    return sparse.csr_matrix((values, (rows, columns)), shape)


class SparseSample(Sample):
    """Cases run along the last axis of the entries, so that one sparse product serves them all."""

    is_orthogonal = True

    def __init__(self, pattern: Pattern, entries: Floats, predictions: Floats) -> None:
        self._pattern, self._entries, self.predictions = pattern, entries, predictions
        self.weights, self.inputs, self.is_balanced = pattern.weights, pattern.inputs, pattern.is_balanced
        self.size = np.full(len(predictions), float(len(pattern.merged)))
        self._totals = (pattern.by_term @ entries).T
        self.counts = np.where(pattern.inputs > len(pattern.intervals), self._totals, np.inf)

    def gram(self) -> Floats:
        pattern, entries, width = self._pattern, self._entries, len(self.inputs)
        gram = np.zeros((entries.shape[1], width * width))
        pairs = (pattern.by_cell @ (entries.take(pattern.first, 0) * entries.take(pattern.second, 0))).T
        gram[:, pattern.cells] = gram[:, pattern.cells % width * width + pattern.cells // width] = pairs
        gram[:, :width] = gram[:, ::width] = self._totals
        gram[:, :: width + 1] = (pattern.by_term @ entries**2).T
        return gram.reshape(-1, width, width)

    def sums(self, values: Floats) -> Floats:
        products = np.ascontiguousarray(values.T).take(self._pattern.rows, 0)
        products *= self._entries
        sums = np.ascontiguousarray((self._pattern.by_replicate @ products).T)
        return sums.reshape(len(values), -1, len(self.inputs))

    def combine(self, coefficients: Floats) -> Floats:
        products = np.ascontiguousarray(coefficients.T).take(self._pattern.terms, 0)
        products *= self._entries
        return np.ascontiguousarray((self._pattern.by_row @ products).T)
