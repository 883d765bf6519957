"""The summary of a batch, gathered chunk by chunk."""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from lime_cli import flags, gates
from lime_cli.output.contributions import Contributions
from lime_cli.output.pick import Pick
from lime_cli.rows import Bools, Floats
from lime_cli.tables import ESTIMATES, FIDELITY, FIDELITY_SUMMARY, FLAG_SUMMARY, REPRESENTATIVES, SUMMARY

SUMMARY_TABLES = (SUMMARY.name, FIDELITY_SUMMARY.name, FLAG_SUMMARY.name, REPRESENTATIVES.name)
# An explanation shows its largest few inputs, of those that reach a share of the leading one.
_SHOWN, _SHOWN_SHARE = 5, 0.25


@dataclass(frozen=True)
class Digest:
    """What the summary and the gates need from a chunk, as plain lists that JSON holds exactly."""

    # For each row of Explainer Fidelity:
    ids: list[str]
    targets: list[str]
    flags: list[str]
    measures: dict[str, list[float]]
    shown: list[list[int]]  # twice the place in `inputs`, plus 1 if it lowers the prediction
    # Variable and Level; and for each target and input, the sum of rises, that of falls, and the leads.
    inputs: list[tuple[str, str]]
    totals: dict[str, list[list[float]]]

    @classmethod
    def of(cls, tables: Mapping[str, pd.DataFrame], are_parts: bool) -> Digest:
        fidelity, found = tables[FIDELITY.name], Contributions.of(tables[ESTIMATES.name], are_parts)
        codes, targets = pd.factorize(fidelity["Target"].to_numpy())
        totals = {target: _totals(found, codes[found.cases] == code) for code, target in enumerate(targets)}
        ids, labels, cells = (fidelity[name].tolist() for name in ("QueryID", "Target", "Flags"))
        measures = {name: values.tolist() for name, values in gates.measures(fidelity).items()}
        return cls(ids, labels, cells, measures, _shown(found), found.names, totals)


def _totals(found: Contributions, is_counted: Bools) -> list[list[float]]:
    weights = (found.values.clip(min=0), (-found.values).clip(min=0), found.is_lead)
    sums = [np.bincount(found.inputs, weight * is_counted, len(found.names)) for weight in weights]
    return list(np.transpose(sums).tolist())


def _shown(found: Contributions) -> list[list[int]]:
    is_shown = (found.ranks < _SHOWN) & found.reaches(_SHOWN_SHARE)
    effects = (2 * found.inputs + (found.values < 0))[is_shown].tolist()
    bounds = np.searchsorted(found.cases[is_shown], np.arange(found.count + 1)).tolist()
    return [effects[start:end] for start, end in pairwise(bounds)]


class _TargetSummary:
    """Grows by four numbers a query, which exact percentiles need."""

    def __init__(self) -> None:
        self._count = 0
        self._places: dict[tuple[str, str], int] = {}
        self._totals = np.zeros((0, 3))
        self._measures: dict[str, array[float]] = defaultdict(lambda: array("d"))
        self._flags: Counter[str] = Counter()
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
        effects = [2 * place + falls for place in places for falls in (0, 1)]
        for case in cases:
            shown = frozenset([effects[effect] for effect in digest.shown[case]])
            self._pick.offer(digest.ids[case], shown, digest.measures["RSquare"][case])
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

    def representatives(self) -> Iterator[tuple[object, ...]]:
        names = [f"{level or name} {way}" for name, level in self._places for way in ("raises", "lowers")]
        for rank, (query, coverage, effects) in enumerate(self._pick.choose(self._importance()), 1):
            yield rank, query, coverage, "; ".join(names[effect] for effect in effects)


class Summary:
    def __init__(self) -> None:
        self._targets: dict[str, _TargetSummary] = defaultdict(_TargetSummary)

    def add(self, digest: Digest) -> None:
        for target in digest.totals:
            self._targets[target].add(digest, target)

    def tables(self) -> dict[str, pd.DataFrame]:
        makers = {
            SUMMARY: _TargetSummary.inputs,
            FIDELITY_SUMMARY: _TargetSummary.fidelity,
            FLAG_SUMMARY: _TargetSummary.flags,
            REPRESENTATIVES: _TargetSummary.representatives,
        }
        return {
            table.name: table.of((target, *row) for target, its in self._targets.items() for row in rows(its))
            for table, rows in makers.items()
        }
