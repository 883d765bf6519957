"""Judging a run against the spec's gates."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.analyses.verdicts import LIKE_REFERENCE, MIN_ROWS, Verdict
from lime_cli.rows import Floats
from lime_cli.spec.gates import Gates
from lime_cli.tables import GATE_FAILURES, NOTICES

_WORST = 5
# The key of each limit on single queries, and the measure that it bounds.
_MEASURES = {
    "minRSquare": "RSquare",
    "maxRMSE": "ExplainerRMSE",
    "maxProbeRMSE": "ProbeRMSE",
    "maxPredictionError": "PredictionError",
}


def measures(fidelity: pd.DataFrame) -> dict[str, Floats]:
    """What gates and summaries look at in rows of Explainer Fidelity."""
    if "ExplainerPrediction" not in fidelity:
        return {}
    gap = fidelity["ExplainerPrediction"].to_numpy() - fidelity["ModelPrediction"].to_numpy()
    return {
        name: np.abs(gap) if name == "PredictionError" else fidelity[name].to_numpy()
        for name in _MEASURES.values()
    }


def headline(record: Mapping[str, Any]) -> str:
    """The verdict on a run in a few words. The gates that every run has say nothing of its quality."""
    if not record["gates"]["passed"]:
        return "A gate failed"
    given = record["spec"].get("gates") or {}
    limits = [*_MEASURES, "maxRejectedShare", "maxOutsideShare", "maxUnseenShare", "maxPSI"]
    is_set = (
        any(given.get(gate) is not None for gate in limits)
        or given.get(MIN_ROWS)
        or given.get(LIKE_REFERENCE)
        or given.get("monotonic")
    )
    return "Every gate held" if is_set else "No gate was set beyond the default ones"


class _Limit:
    def __init__(self, gate: str, limit: float) -> None:
        self.gate, self.limit, self.measure = gate, limit, _MEASURES[gate]
        self._sign = -1 if gate.startswith("min") else 1
        self._failing = 0
        self._worst: list[tuple[str, float]] = []

    def check(self, ids: Sequence[str], values: Floats) -> list[int]:
        """The places of the values that fail. A missing one does."""
        places: list[int] = np.flatnonzero(~(self._sign * values <= self._sign * self.limit)).tolist()
        failures = sorted(((ids[place], float(values[place])) for place in places), key=self._badness)
        by_query = dict(failures)  # of several targets, the worst comes last and stays
        self._failing += len(by_query)
        self._worst = heapq.nlargest(_WORST, [*self._worst, *by_query.items()], key=self._badness)
        return places

    def _badness(self, failure: tuple[str, float]) -> float:
        return math.inf if math.isnan(failure[1]) else self._sign * failure[1]

    def verdict(self, explained: int, is_tolerated: bool, overall: str) -> Verdict:
        side = "below" if self._sign < 0 else "above"
        finding = f"{self.measure} is {side} {self.limit:g}, or missing, in {_part(self._failing, explained)}"
        worst = [f"{id_} ({'missing' if math.isnan(v) else format(v, '.4g')})" for id_, v in self._worst]
        finding += f" queries; {overall}." if self._failing else " queries."
        passed = is_tolerated or not self._failing
        return Verdict(self.gate, self.limit, passed, self._failing, explained, finding, worst, "The worst")


class Judge:
    """Sees a run chunk by chunk, and keeps only counts and the worst queries."""

    def __init__(self, gates: Gates) -> None:
        given = gates.model_dump(by_alias=True)
        self._gates = gates
        self._limits = [_Limit(gate, given[gate]) for gate in _MEASURES if given[gate] is not None]
        self._failing = 0

    @property
    def tables(self) -> tuple[str, ...]:
        return (GATE_FAILURES.name,) if self._limits else ()

    def check(
        self, ids: Sequence[str], targets: Sequence[str], values: Mapping[str, Sequence[float]]
    ) -> dict[str, pd.DataFrame]:
        """The rows of `tables` for some rows of Explainer Fidelity."""
        if not self._limits:
            return {}
        failures = sorted(
            (place, limit.gate, values[limit.measure][place], limit.limit)
            for limit in self._limits
            for place in limit.check(ids, np.array(values[limit.measure], dtype=float))
        )
        self._failing += len({ids[place] for place, *_ in failures})
        return {GATE_FAILURES.name: GATE_FAILURES.of((ids[at], targets[at], *rest) for at, *rest in failures)}

    def verdicts(self, read: int, rejected: int, first_rejected: Sequence[str]) -> list[Verdict]:
        explained = read - rejected
        may_fail = self._gates.max_failing_share
        most = self._gates.max_rejected_share
        is_tolerated = self._failing / max(explained, 1) <= may_fail
        overall = f"{_percent(self._failing / max(explained, 1))} fail some limit, "
        overall += f"and maxFailingShare allows {_percent(may_fail)}"
        finding = f"{_part(rejected, read)} rows were rejected, and {_percent(most)} may be."
        passed = rejected / max(read, 1) <= most
        return [
            *(limit.verdict(explained, is_tolerated, overall) for limit in self._limits),
            Verdict("maxRejectedShare", most, passed, rejected, read, finding, first_rejected[:_WORST]),
        ]

    def of_the_feed(self, read: int, rejected: int, flag_summary: pd.DataFrame) -> Iterator[Verdict]:
        """Gates that notice an export gone wrong, whose rows can still be explained."""
        gates, explained = self._gates, read - rejected
        if fewest := gates.min_rows:
            finding = f"{read:,} rows were read, and at least {fewest:,} must be."
            yield Verdict(MIN_ROWS, fewest, read >= fewest, max(fewest - read, 0), read, finding)
        for gate, most, flag in (
            ("maxOutsideShare", gates.max_outside_share, flags.OUTSIDE.name),
            ("maxUnseenShare", gates.max_unseen_share, flags.UNSEEN.name),
        ):
            if most is not None:
                count = int(flag_summary["Queries"][flag_summary["Flag"] == flag].to_numpy().max(initial=0))
                finding = (
                    f"{_part(count, explained)} queries are flagged '{flag}', and {_percent(most)} may be."
                )
                yield Verdict(gate, most, count / max(explained, 1) <= most, count, explained, finding)


def notices_verdict(failing: int, explained: int, first: Sequence[str]) -> Verdict:
    finding = "Every adverse decision has a reason."
    if failing:
        finding = (
            f"{_part(failing, explained)} queries have an adverse decision but no reason; see Note in "
            "notices. With reasons.baseline: best, every input short of its best value can be one."
        )
    return Verdict(NOTICES.name, 0, not failing, failing, explained, finding, first[:_WORST])


def _part(count: int, total: int) -> str:
    return f"{count:,} of {total:,}"


def _percent(share: float) -> str:
    return f"{100 * share:.4g}%"
