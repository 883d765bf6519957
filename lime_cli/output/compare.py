"""How the explanations of two runs differ, over the queries that they share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli.analyses.portfolio.effects import Contributions
from lime_cli.errors import DataError, listing
from lime_cli.output.folder import FinishedRun
from lime_cli.output.layout import headed
from lime_cli.output.text import number
from lime_cli.rows import Bools, Floats, Ints, Objects
from lime_cli.tables import COMPARISON, ESTIMATES

# A sign counts where, in both runs, the input has this share of the leading one. Below it lies noise.
_CLEAR_SHARE = 0.1
_SHOWN = 10
EXPLANATION_CHANGE, PREDICTION_CHANGE = "Mean explanation change", "Mean absolute prediction change"
LEAD_CHANGES, SIGN_CHANGES = "Share with another leading input", "Share with a changed sign"


class Comparison:
    """`queries` has a row for each shared query and target, in the order of the first run."""

    def __init__(self, first: FinishedRun, second: FinishedRun) -> None:
        first.require_queries()
        second.require_queries()
        _check_alike(first, second)
        fidelities = [run.table(run.scores_table) for run in (first, second)]
        places = _keys(second, fidelities[1], first).get_indexer(_keys(first, fidelities[0], first))
        shared = np.flatnonzero(places >= 0), places[places >= 0]
        if not len(shared[0]):
            raise DataError(_why_nothing_is_shared(first, second))
        self.notes = list(_notes(first, second))
        self.has_one_method = _method(first) == _method(second) and first.has(ESTIMATES.name)
        self._unshared = [len(fidelity) - len(shared[0]) for fidelity in fidelities]
        self._cases = [fidelity.iloc[rows] for fidelity, rows in zip(fidelities, shared, strict=True)]
        self._shares_inputs = first.record["kind"] != "image"  # each image has regions of its own
        self._names: dict[str, int] = {}
        self._a = self._read(first, shared[0], len(fidelities[0]))
        self._b = self._read(second, shared[1], len(fidelities[1]))
        _, self._in_a, self._in_b = np.intersect1d(self._a.keys, self._b.keys, True, True)

    def _read(self, run: FinishedRun, shared: Ints, count: int) -> _Effects:
        numbers, start, parts = np.full(count, -1), 0, []
        numbers[shared] = np.arange(len(shared))
        for estimates in run.chunks(ESTIMATES.name) if run.has(ESTIMATES.name) else [ESTIMATES.frame()]:
            found = Contributions.of(estimates, run.record["kind"] != "table")
            codes = [self._names.setdefault(level or name, len(self._names)) for name, level in found.names]
            cases, inputs = numbers[start + found.cases], np.array(codes, int)[found.inputs]
            columns = cases, inputs, found.values, found.is_lead, found.reaches(_CLEAR_SHARE)
            parts.append([column[(cases >= 0) & (found.values != 0)] for column in columns])
            start += found.count
        return _Effects(*map(np.concatenate, zip(*parts, strict=True)))

    @cached_property
    def _flips(self) -> Ints:
        """The entries of the first run whose sign the second reverses."""
        a, b, in_a, in_b = self._a, self._b, self._in_a, self._in_b
        is_reversed = (a.values[in_a] > 0) != (b.values[in_b] > 0)
        return np.asarray(in_a[is_reversed & a.is_clear[in_a] & b.is_clear[in_b]])

    @cached_property
    def queries(self) -> pd.DataFrame:
        before, after = (cases["ModelPrediction"].to_numpy() for cases in self._cases)
        names = np.array(list(self._names), dtype=object)
        columns = {
            **{name: self._cases[0][name].to_numpy() for name in ("QueryID", "Target")},
            "PredictionA": before,
            "PredictionB": after,
            "PredictionChange": after - before,
            "LeadA": self._a.leads(names, len(before)),
            "LeadB": self._b.leads(names, len(before)),
            "SignChanges": np.bincount(self._a.cases[self._flips], minlength=len(before)),
            "ExplanationChange": self._explanation_changes(len(before)),
        }
        frame = COMPARISON.frame([columns])
        return frame if self.has_one_method else frame.loc[:, :"PredictionChange"]

    def _explanation_changes(self, count: int) -> Floats:
        """The sum of |a - b| over that of |a| + |b|: 0 if they are the same, 1 if they share nothing."""
        a, b = self._a, self._b
        moves = np.concatenate([a.values, b.values])
        moves[self._in_a] -= b.values[self._in_b]
        moves[len(a.values) + self._in_b] = 0
        cases = np.concatenate([a.cases, b.cases])
        sizes = np.bincount(cases, np.abs(np.concatenate([a.values, b.values])), count)
        return np.asarray(np.bincount(cases, np.abs(moves), count) / np.where(sizes > 0, sizes, 1)).clip(
            max=1
        )

    @cached_property
    def measures(self) -> dict[str, float]:
        """What a threshold can be set on. Between two methods, only the predictions say anything."""
        queries = self.queries
        predictions = {PREDICTION_CHANGE: queries["PredictionChange"].abs().mean()}
        if not self.has_one_method:
            return predictions
        return {
            EXPLANATION_CHANGE: queries["ExplanationChange"].mean(),
            **predictions,
            LEAD_CHANGES: (queries["LeadA"] != queries["LeadB"]).mean(),
            SIGN_CHANGES: (queries["SignChanges"] > 0).mean(),
        }

    def describe(self) -> str:
        queries = self.queries
        facts = {
            "Explanations in both runs": len(queries),
            "Only in A": self._unshared[0],
            "Only in B": self._unshared[1],
            **self.measures,
            "Largest absolute prediction change": queries["PredictionChange"].abs().max(),
        }
        rows = pd.DataFrame({"Measure": list(facts), "Value": [number(value) for value in facts.values()]})
        parts = [headed(COMPARISON.title, rows)]
        if not self.has_one_method:
            return parts[0]
        moves = queries[["ExplanationChange", "PredictionChange"]].abs()
        most = queries.loc[moves[moves.any(axis=1)].nlargest(_SHOWN, list(moves)).index]
        if most.empty:
            return f"{parts[0]}\n\nThe predictions and the contributions are the same."
        shown = most.drop(columns="PredictionChange")
        if self._shares_inputs:
            parts.append(headed("Inputs", self._inputs()))
        return "\n\n".join([*parts, headed("Queries That Moved Most", shown)])

    def _inputs(self) -> pd.DataFrame:
        """The inputs whose importance changed most."""
        a, b, count = self._a, self._b, len(self.queries)

        def mean(inputs: Ints, weights: Floats | Bools | None = None) -> Floats:
            return np.bincount(inputs, weights, len(self._names)) / count

        before, after = mean(a.inputs, np.abs(a.values)), mean(b.inputs, np.abs(b.values))
        columns = {
            "Input": list(self._names),
            "Mean Absolute Contribution A": before,
            "Mean Absolute Contribution B": after,
            "Share It Leads in A": mean(a.inputs, a.is_lead),
            "Share It Leads in B": mean(b.inputs, b.is_lead),
            "Share With a Changed Sign": (flips := mean(a.inputs[self._flips])),
        }
        moved = np.abs(after - before) + flips * (before + after)
        return pd.DataFrame(columns).iloc[np.argsort(-moved, kind="stable")[:_SHOWN]]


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


def _keys(run: FinishedRun, fidelity: pd.DataFrame, first: FinishedRun) -> pd.MultiIndex:
    """Targets match by the model's own name for them, so that `1` is `P_BAD1`."""
    labels = {output: label for label, output in first.record["targets"].items()}
    respelled = {label: labels.get(output, label) for label, output in run.record["targets"].items()}
    return pd.MultiIndex.from_arrays([fidelity["QueryID"], fidelity["Target"].map(respelled)])


def _method(run: FinishedRun) -> str:
    if not run.has(ESTIMATES.name):
        return "reasons' effect"
    is_narrowed = run.record["formatVersion"] == 1 and run.record["spec"].get("exponentialKernel") == "auto"
    return (
        f"{run.contributions} at its own width"
        if is_narrowed and run.record["kind"] != "table"
        else run.contributions
    )


def _check_alike(first: FinishedRun, second: FinishedRun) -> None:
    a, b = (
        f"{run.record['kind']} inputs with scale: {run.record['spec']['scale']}" for run in (first, second)
    )
    if a != b:
        raise DataError(f"{first.dir} explains {a}, and {second.dir} {b}; run both alike")


def _why_nothing_is_shared(first: FinishedRun, second: FinishedRun) -> str:
    a, b = (run.record["targets"] for run in (first, second))
    if {*a, *a.values()}.isdisjoint({*b, *b.values()}):
        return f"the runs explain different targets ({listing(a)} and {listing(b)}); give both the same"
    return "the runs have no query in common; explain the same rows, with the same data.id"


def _notes(first: FinishedRun, second: FinishedRun) -> Iterator[str]:
    a, b = first.record, second.record
    if _method(first) != _method(second):
        yield (
            f"The method differs: a contribution is the {_method(first)} in {first.dir}, and the "
            f"{_method(second)} in {second.dir}. Only the predictions are compared. To compare explanations, "
            "run the earlier spec again."
        )
    if changed := [
        name for name in a["hashes"] | b["hashes"] if a["hashes"].get(name) != b["hashes"].get(name)
    ]:
        yield f"These files differ between the runs: {listing(changed)}."
    if "data" in changed and not (a["spec"]["data"].get("id") and b["spec"]["data"].get("id")):
        yield "Queries are matched by row number in two different files. Set data.id to match customers."
    keys = (a["spec"] | b["spec"]).keys() - {"data", "referenceData", "model", "output", "gates", "nThreads"}
    first_spec, second_spec = ({"exponentialKernel": "auto"} | record["spec"] for record in (a, b))
    if settings := sorted(key for key in keys if first_spec.get(key) != second_spec.get(key)):
        yield f"These settings differ between the runs: {listing(settings)}."
