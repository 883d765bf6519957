"""The summary of a batch, gathered chunk by chunk."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.analyses.portfolio.digest import FLAGGED, Digest
from lime_cli.analyses.portfolio.pick import Pick
from lime_cli.analyses.portfolio.sums import Sums
from lime_cli.analyses.portfolio.trends import BANDS, directions
from lime_cli.rows import Bools, Floats, Ints
from lime_cli.tables import (
    ESTIMATES,
    FIDELITY,
    FIDELITY_SUMMARY,
    FLAG_SUMMARY,
    GOAL_SUMMARY,
    REASON_EFFECTS,
    REASON_GAPS,
    REASON_SUMMARY,
    REASONS,
    REPRESENTATIVES,
    SUGGESTIONS,
    SUMMARY,
    Table,
)

_Rows = Iterator[tuple[object, ...]]


class _TargetSummary:
    """Grows by five numbers a query, which exact percentiles need. Segments go by number, with 0 for all."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, str], int] = {}
        self._totals = Sums(5)
        self._segments = array("H")
        self._measures: dict[str, array[float]] = defaultdict(lambda: array("d"))
        # By table and segment, how often each answer occurs.
        self._answers: dict[tuple[str, int], Counter[tuple[Any, ...]]] = defaultdict(Counter)
        self._pick = Pick()

    def add(self, digest: Digest, target: str, segments: Ints) -> None:
        """`segments` has the number of each of the digest's own."""
        its, numbers = digest.explanations[target], segments.tolist()
        cases = slice(digest.targets.index(target), None, len(digest.explanations))
        places = [self._places.setdefault((name, level), len(self._places)) for name, level in digest.inputs]
        own, keys, *sums = its["totals"]
        inputs, bands = np.divmod(np.array(keys, int), BANDS)
        self._totals.add(segments[own], np.array(places, int)[inputs] * BANDS + bands, sums)
        self._segments.frombytes(segments[its["segments"]].astype(np.uint16).tobytes())
        for name, values in digest.measures.items():
            self._measures[name].extend(values[cases])
        for name, columns in its["answers"].items():
            for (place, *answer), count in Counter(zip(*columns, strict=True)).items():
                for segment in {0, numbers[place]}:
                    self._answers[name, segment][tuple(answer)] += count
        fits = digest.measures["RSquare"][cases] if digest.measures else repeat(0.0)
        effects = [2 * place + falls for place in places for falls in (0, 1)]
        for query, fit, *shown in zip(digest.ids[cases], fits, *its["shown"], strict=False):
            self._pick.offer(query, frozenset([effects[effect] for effect in shown if effect >= 0]), fit)
        self._pick.prune(self._importance)

    def _sums(self, segment: int) -> tuple[Ints, Floats]:
        """The inputs that occur in a segment, and their (sums, inputs, bands)."""
        keys, found = self._totals.of(segment)
        inputs, places = np.unique(keys // BANDS, return_inverse=True)
        sums = np.zeros((len(found), len(inputs), BANDS))
        sums[:, places, keys % BANDS] = found
        return inputs, sums

    def _importance(self) -> Floats:
        importance, (inputs, sums) = np.zeros((len(self._places), 2)), self._sums(0)
        importance[inputs] = np.sqrt(sums[1:3].sum(axis=2).T)
        return importance.ravel()

    def _is_in(self, segment: int) -> Bools:
        return np.asarray((np.array(self._segments) == segment) | (segment == 0))

    def inputs(self, segment: int, name: str) -> _Rows:
        names, (inputs, sums) = list(self._places), self._sums(segment)
        _, rise, fall, _, leads = sums.sum(axis=2) / max(self._answers[SUMMARY.name, segment].total(), 1)
        ways = np.full(len(inputs), "", object)
        has_order = sums[0, :, 1:].any(axis=1)
        ways[has_order] = directions(*sums[:4, has_order])
        for at in np.argsort(-(rise + fall), kind="stable").tolist():
            yield *names[inputs[at]], rise[at] + fall[at], rise[at] - fall[at], leads[at], name, ways[at]

    def fidelity(self, segment: int, name: str) -> _Rows:
        is_own = self._is_in(segment)
        for measure, stored in self._measures.items() if is_own.any() else ():
            values = np.array(stored)[is_own]
            known = values[np.isfinite(values)]
            spread = (
                [known.mean(), *np.percentile(known, [0, 5, 50, 95, 100])] if len(known) else [np.nan] * 6
            )
            yield measure, len(values) - len(known), *spread, name

    def flags(self, segment: int, name: str) -> _Rows:
        counts = self._answers[FLAG_SUMMARY.name, segment]
        queries = np.count_nonzero(self._is_in(segment))
        for flag, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
            yield *flag, count, count / queries, name

    def reasons(self, segment: int, name: str) -> _Rows:
        """As shares of the queries for which reasons were sought."""
        counts = self._answers[REASONS.name, segment]
        queries = self._answers[REASON_GAPS.name, segment].total()
        listed: Counter[str] = Counter()
        for (reason, _), count in counts.items():
            listed[reason] += count
        for reason in sorted(listed, key=lambda reason: (-counts[reason, 1], -listed[reason], reason)):
            yield reason, counts[reason, 1] / queries, listed[reason] / queries, name

    def goals(self, segment: int, name: str) -> _Rows:
        counts = self._answers[SUGGESTIONS.name, segment]
        return ((*way, count, count / counts.total(), name) for way, count in counts.most_common())

    def representatives(self, segment: int, _: str) -> _Rows:
        if segment:
            return
        names = [f"{level or name} {way}" for name, level in self._places for way in ("raises", "lowers")]
        for rank, (query, coverage, effects) in enumerate(self._pick.choose(self._importance()), 1):
            yield rank, query, coverage, "; ".join(names[effect] for effect in effects)


# Each summary: the tables of which a run must have one to get it, and what gives its rows.
SUMMARY_TABLES: dict[Table, tuple[tuple[Table, ...], Callable[[_TargetSummary, int, str], _Rows]]] = {
    SUMMARY: ((ESTIMATES, REASON_EFFECTS), _TargetSummary.inputs),
    FIDELITY_SUMMARY: ((FIDELITY,), _TargetSummary.fidelity),
    FLAG_SUMMARY: (FLAGGED, _TargetSummary.flags),
    REASON_SUMMARY: ((REASONS,), _TargetSummary.reasons),
    GOAL_SUMMARY: ((SUGGESTIONS,), _TargetSummary.goals),
    REPRESENTATIVES: ((ESTIMATES, REASON_EFFECTS), _TargetSummary.representatives),
}


class Summary:
    def __init__(self, query_tables: Collection[str]) -> None:
        self._tables = {
            table: rows_of
            for table, (sources, rows_of) in SUMMARY_TABLES.items()
            if any(source.name in query_tables for source in sources)
        }
        self.names = tuple(table.name for table in self._tables)
        self._targets: dict[str, _TargetSummary] = defaultdict(_TargetSummary)

    def add(self, digest: Digest, segments: Ints) -> None:
        for target in digest.explanations:
            self._targets[target].add(digest, target, segments)

    def tables(self, segments: Mapping[str, int]) -> dict[str, pd.DataFrame]:
        """`segments` has the number of each, in the order of the tables."""
        return {
            table.name: table.of(
                (target, *row)
                for name, segment in segments.items()
                for target, its in self._targets.items()
                for row in rows_of(its, segment, name)
            )
            for table, rows_of in self._tables.items()
        }
