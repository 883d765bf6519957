"""The summary of a batch, gathered chunk by chunk."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.analyses.portfolio import counts
from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.analyses.portfolio.pick import Pick
from lime_cli.rows import Floats
from lime_cli.tables import (
    ESTIMATES,
    FIDELITY,
    FIDELITY_SUMMARY,
    FLAG_SUMMARY,
    GOAL_SUMMARY,
    PREDICTIONS,
    REASON_EFFECTS,
    REASON_SUMMARY,
    REASONS,
    REPRESENTATIVES,
    SUGGESTIONS,
    SUMMARY,
    Table,
)


class _TargetSummary:
    """Grows by four numbers a query, which exact percentiles need."""

    def __init__(self) -> None:
        self._count = 0
        self._places: dict[tuple[str, str], int] = {}
        self._totals = np.zeros((0, 3))
        self._measures: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._flags: Counter[str] = Counter()
        self._answers: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
        self._pick = Pick()

    def add(self, digest: Digest, target: str) -> None:
        cases = [case for case, its in enumerate(digest.targets) if its == target]
        places = [self._places.setdefault((name, level), len(self._places)) for name, level in digest.inputs]
        self._count += len(cases)
        self._totals = np.concatenate([self._totals, np.zeros((len(self._places) - len(self._totals), 3))])
        self._totals[places] += np.reshape(digest.totals[target], (-1, 3))
        for name, values in digest.measures.items():
            self._measures[name].extend([values[case] for case in cases])
        for cell, count in Counter(digest.flags[case] for case in cases).items():
            self._flags.update(dict.fromkeys(flags.names(cell), count))
        for name, rows in digest.answers[target].items():
            self._answers[name].update(map(tuple, rows))
        fits = digest.measures.get("RSquare") or [0.0] * len(digest.ids)
        effects = [2 * place + falls for place in places for falls in (0, 1)]
        for case in cases:
            shown = frozenset([effects[effect] for effect in digest.shown[case]])
            self._pick.offer(digest.ids[case], shown, fits[case])
        self._pick.prune(self._importance())

    def _importance(self) -> Floats:
        return np.sqrt(self._totals[:, :2].ravel())

    def inputs(self) -> list[tuple[object, ...]]:
        means = zip(self._places, (self._totals / self._count).tolist(), strict=True)
        rows = [(*name, rise + fall, rise - fall, leads) for name, (rise, fall, leads) in means]
        return [*sorted(rows, key=lambda row: -row[2])]

    def fidelity(self) -> Iterator[tuple[object, ...]]:
        for name, stored in self._measures.items():
            values = np.array(stored)
            known = values[np.isfinite(values)]
            spread = (
                [known.mean(), *np.percentile(known, [0, 5, 50, 95, 100])] if len(known) else [np.nan] * 6
            )
            yield name, len(values) - len(known), *spread

    def flags(self) -> list[tuple[object, ...]]:
        return [(name, count, count / self._count) for name, count in self._flags.most_common()]

    def reasons(self) -> Iterable[tuple[object, ...]]:
        return counts.reason_rows(self._answers[REASONS.name], self._count)

    def goals(self) -> Iterable[tuple[object, ...]]:
        return counts.goal_rows(self._answers[SUGGESTIONS.name], self._count)

    def representatives(self) -> Iterator[tuple[object, ...]]:
        names = [f"{level or name} {way}" for name, level in self._places for way in ("raises", "lowers")]
        for rank, (query, coverage, effects) in enumerate(self._pick.choose(self._importance()), 1):
            yield rank, query, coverage, "; ".join(names[effect] for effect in effects)


SUMMARY_TABLES: dict[Table, Callable[[_TargetSummary], Iterable[tuple[object, ...]]]] = {
    SUMMARY: _TargetSummary.inputs,
    FIDELITY_SUMMARY: _TargetSummary.fidelity,
    FLAG_SUMMARY: _TargetSummary.flags,
    REASON_SUMMARY: _TargetSummary.reasons,
    GOAL_SUMMARY: _TargetSummary.goals,
    REPRESENTATIVES: _TargetSummary.representatives,
}
# A summary is made if the run has any of its sources.
_SOURCES = {
    SUMMARY: (ESTIMATES, REASON_EFFECTS),
    FIDELITY_SUMMARY: (FIDELITY,),
    FLAG_SUMMARY: (FIDELITY, PREDICTIONS),
    REASON_SUMMARY: (REASONS,),
    GOAL_SUMMARY: (SUGGESTIONS,),
    REPRESENTATIVES: (ESTIMATES, REASON_EFFECTS),
}


class Summary:
    def __init__(self, query_tables: Collection[str]) -> None:
        self._tables = [
            t for t in SUMMARY_TABLES if any(source.name in query_tables for source in _SOURCES[t])
        ]
        self.names = tuple(table.name for table in self._tables)
        self._targets: dict[str, _TargetSummary] = defaultdict(_TargetSummary)

    def add(self, digest: Digest) -> None:
        for target in digest.totals:
            self._targets[target].add(digest, target)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {table.name: table.of(self._rows(table)) for table in self._tables}

    def _rows(self, table: Table) -> Iterator[tuple[object, ...]]:
        rest = ("",) * (2 if table is SUMMARY else table is not REPRESENTATIVES)
        return (
            (target, *row, *rest)
            for target, its in self._targets.items()
            for row in SUMMARY_TABLES[table](its)
        )
