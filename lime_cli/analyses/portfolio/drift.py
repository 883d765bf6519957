"""How far the queries have moved from the reference data: the population stability index, and some shares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri

from lime_cli.analyses.acceptance import Acceptance
from lime_cli.analyses.background import ReferenceRows
from lime_cli.analyses.base import spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.portfolio.columns import Columns, Counts
from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.analyses.portfolio.segments import Segments
from lime_cli.analyses.verdicts import Verdict
from lime_cli.data.census import FEWEST_ROWS, Census, census_of
from lime_cli.errors import ModelError, listing
from lime_cli.rows import Floats, Ints, Objects
from lime_cli.tables import DRIFT, DRIFT_BINS, SCORE, Piece

_SHARES = {"Missing": "missing", "Special": "special", "Unseen": "unseen", "OutOfRange": "outside"}
_CHANCE = 0.05
_SCORED_ROWS = 20_000  # of a larger reference, where nothing else needs its scores
_DIGITS = 9


def score_digits(scores: Floats) -> int:
    """A row's score may differ in its last digits from batch to batch, which must not change its bin."""
    return _DIGITS - int(np.ceil(np.log10(np.abs(scores).max() or 1)))


def psi_terms(expected: Floats, found: Floats, expected_rows: Any, found_rows: Any) -> Floats:
    """Each bin's part of the index. An empty bin counts as half a row, or as its other share if less."""
    with np.errstate(all="ignore"):
        first = np.where(expected == 0, np.minimum(0.5 / expected_rows, found), expected)
        second = np.where(found == 0, np.minimum(0.5 / found_rows, expected), found)
        return np.where(first == second, 0, (second - first) * np.log(second / first))


@dataclass(frozen=True, eq=False)
class _Reference:
    """Some reference rows in the cells of one census."""

    census: Census
    rows: Ints | slice
    cells: Ints
    frequencies: Floats
    weights: Floats

    def counts(self, segments: Ints, count: int) -> tuple[Floats, Floats, Any]:
        """For each segment: the weight in each cell, the effective rows, and whether those are its own."""

        def sums(places: Any, weights: Floats, width: int) -> Floats:
            keys = segments[self.rows] * width + places
            found = np.bincount(keys, weights, count * width).reshape(count, width).astype(float)
            found[0] = np.bincount(np.broadcast_to(places, keys.shape), weights, width)
            return found

        is_own = sums(0, self.frequencies, 1)[:, 0] >= FEWEST_ROWS
        is_own[0] = False
        used = np.arange(count) * is_own
        weights = sums(self.cells, self.weights, len(self.census))[used]
        squares = sums(0, self.weights**2 / self.frequencies, 1)[used, 0]
        return weights, weights.sum(axis=1) ** 2 / squares, is_own


class Drift:
    """Counts the columns and the scores as they come. A chunk's digest brings the cells of its columns."""

    def __init__(self, context: Context, columns: Columns, segments: Segments, total: int) -> None:
        self._context, self._columns, self._segments = context, columns, segments
        self.counts = {name: Counts(census) for name, census in columns.censuses.items()}
        self._scores = {
            target: (reference, digits, Counts(reference.census))
            for target, reference, digits in _score_references(context, total)
        }

    def add(self, digest: Digest, places: Ints) -> None:
        """`places` has the number of each of the digest's segments."""
        own, by_column = self._columns.unpacked(digest.cells)
        segments = places[own]
        for name, cells in by_column.items():
            self.counts[name].add(segments, cells)
        for target, (reference, digits, counts) in self._scores.items():
            if its := digest.explanations.get(target):
                counts.add(places[its["segments"]], reference.census.cells(np.round(its["scores"], digits)))

    def tables(self, segments: Mapping[str, int]) -> dict[str, pd.DataFrame]:
        """`segments` has the number of each, in the order of the tables."""
        context = self._context
        order = np.array(list(segments.values()))
        own = self._segments.reference
        names = np.array(list(segments), dtype=object)
        # The place of each reference row's segment among `names`, or 0 if no query is in it.
        places = (
            np.zeros(len(context.reference), int) if own is None else pd.Index(names).get_indexer(own).clip(0)
        )
        found = [
            _compare(SCORE, target, reference, scores.of(order), places, names)
            for target, (reference, _, scores) in self._scores.items()
        ]
        for name in context.listed:
            census = self._columns.censuses[name]
            cells = census.cells(context.reference[name].to_numpy())
            reference = _Reference(census, slice(None), cells, context.frequencies, context.weights)
            found.append(_compare(name, "", reference, self.counts[name].of(order), places, names))
        drift = DRIFT.frame([row for row, _ in found])
        bins = DRIFT_BINS.frame([rows for _, rows in found])
        position = pd.Index(names).get_indexer
        scores_then_highest = np.where(drift["Target"] == "", -drift["PSI"], -np.inf)
        drift = drift.take(np.lexsort((scores_then_highest, position(drift["Segment"]))))
        bins = bins.take(position(bins["Segment"]).argsort(kind="stable"))
        return {DRIFT.name: drift.reset_index(drop=True), DRIFT_BINS.name: bins.reset_index(drop=True)}


def _score_references(context: Context, total: int) -> Iterator[tuple[str, _Reference, int]]:
    """For each target, with the digits that its scores are rounded to. None if they cannot be had."""
    sample = ReferenceRows(context.reference, context.frequencies, context.weights)
    acceptance, spec, most = context.acceptance, context.spec, max(_SCORED_ROWS, total)
    if len(sample) > most and not (spec.surrogate or spec.reasons or spec.decision):
        sample = ReferenceRows.of(context, np.arange(len(sample)), most)
    if len(sample) < len(context.reference) or context.profile.fills:  # imputed as the queries are
        rows = sample.frame.fillna(context.profile.fills)
        acceptance = Acceptance(context.predict, replace(context.profile, reference=rows), None)
    try:
        if (scores := acceptance.scores) is None:
            return
    except ModelError:
        return
    kept = np.flatnonzero(~np.isnan(scores[:, 0]))
    rows = context.reference.index.get_indexer(sample.frame.index[kept])
    counts = sample.frequencies[kept], sample.weights[kept]
    for target, values in zip(context.targets, scores[kept].T, strict=True):
        digits = score_digits(values)
        census = census_of(rounded := values.round(digits), *counts, {})
        yield target, _Reference(census, rows, census.cells(rounded), *counts), digits


def _compare(
    name: str, target: str, reference: _Reference, counts: Floats, places: Ints, segments: Objects
) -> tuple[Piece, Piece]:
    census, rows = reference.census, counts.sum(axis=1, keepdims=True)
    weights, size, is_own = reference.counts(places, len(segments))
    with np.errstate(all="ignore"):  # a segment may have no score
        found, expected = counts / rows, weights / weights.sum(axis=1, keepdims=True)
        noise = np.where(rows[:, 0], 1 / rows[:, 0] + 1 / size, np.nan)
    found_bins, expected_bins = census.by_bin(found), census.by_bin(expected)
    terms = psi_terms(expected_bins, found_bins, size[:, None], rows)
    kinds, usual = census.by_kind(found), census.by_kind(expected)
    subject = {"Variable": name, "Target": target}
    row = {
        "PSI": terms.sum(axis=1),
        **{f"{title}Share": kinds.get(kind, 0.0) for title, kind in _SHARES.items()},
        "ReferenceMissingShare": usual["missing"],
        "ReferenceSpecialShare": usual.get("special", 0.0),
        "ChancePSI": noise * chdtri(((expected_bins > 0).sum(axis=1) - 1).clip(1), _CHANCE),
        "Queries": rows[:, 0],
        "ComparedWith": np.where(is_own, "segment", "all"),
    }
    by_bin = {"ReferenceShare": expected_bins, "QueryShare": found_bins, "PSI": terms}
    is_used = (found_bins > 0) | (expected_bins > 0)
    return (
        spread({**subject, "Segment": segments, **row}),
        spread(
            {**subject, "Segment": segments[:, None], "Bin": np.array(census.names, object), **by_bin},
            is_used,
        ),
    )


def psi_verdict(limit: float, drift: pd.DataFrame | None, may_differ: set[str]) -> Verdict:
    if drift is None:
        return Verdict("maxPSI", limit, True, 0, 0, f"Fewer than {FEWEST_ROWS} rows are too few to judge.")
    rows = drift[(drift["Segment"] == "") & ~drift["Variable"].isin(may_differ)]
    above = rows[~(rows["PSI"] <= limit)].sort_values("PSI", ascending=False, kind="stable")
    names = [
        f"{f'the score of {row.Target}' if row.Target else row.Variable} ({row.PSI:.3g})"
        for row in above.itertuples()
    ]
    finding = f"PSI is above {limit:g} for {listing(names, 5)}." if names else f"No PSI is above {limit:g}."
    if len(above) and (above["PSI"] <= above["ChancePSI"]).all():
        finding += f" With only {above['Queries'].max():,} rows, that may be chance."
    lacks_score = SCORE not in {*may_differ, *rows["Variable"]}
    if lacks_score:
        finding += (
            " The score has none, because the model cannot score the reference data; add the columns that "
            f"it needs, or list {SCORE} in gates.mayDiffer."
        )
    failing = len(above) + lacks_score
    return Verdict("maxPSI", limit, not failing, failing, len(rows) + lacks_score, finding)
