"""Which charts a finished run gets. The plot files and the report both show these."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from lime_cli import tables
from lime_cli.lime.kernel import narrowed
from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots import bars, batch, dependence, parts, sweep, what_if
from lime_cli.output.plots.canvas import Chart
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.choice import chosen_queries
from lime_cli.output.plots.curves import Dependence, read_dependences
from lime_cli.spec.outputs import Output

_LEADING_INPUTS = 3  # of a query, whose curves are drawn unasked
_OF_QUERIES = (
    *(tables.ESTIMATES, tables.FIDELITY, tables.SWEEP, tables.TEXTS, tables.IMAGES, tables.WHAT_IF),
    *(tables.SUGGESTIONS, tables.REASONS, tables.REASON_EFFECTS, tables.REASON_GAPS, tables.GATE_FAILURES),
)


@dataclass(frozen=True)
class Shown:
    """A case and its charts."""

    case: Case
    answers: list[Chart]
    curves: list[Chart]
    checks: list[Chart]


class Gallery:
    def __init__(self, run: FinishedRun, output: Output) -> None:
        self.run, self._is_sas = run, output.contributions == "sas"
        self.queries = chosen_queries(run, output.queries)
        self.dependences = read_dependences(run)
        self._spec = run.record["spec"]

    def table(self, table: tables.Table) -> pd.DataFrame:
        """A small table of the run, with no rows if the run lacks it."""
        return self.run.table(table.name) if self.run.has(table.name) else table.frame()

    @cached_property
    def of_batch(self) -> dict[str, list[Chart]]:
        """By target."""
        if self.run.record["rows"]["explained"] < 2:
            return {}
        return {
            target: [
                Chart(("batch-importance",), partial(batch.importance, summary=rows)),
                Chart(("batch-fidelity",), partial(batch.fidelity, run=self.run, target=target)),
            ]
            for target, rows in self.table(tables.SUMMARY).groupby("Target", sort=False)
        }

    @cached_property
    def of_model(self) -> list[tuple[Dependence, list[Chart]]]:
        return [(item, list(self._of_input(item))) for item in self.dependences]

    def _of_input(self, of: Dependence) -> Iterator[Chart]:
        if of.is_pair:
            name = ("dependence", of.variable, of.summary["Variable2"])
            yield Chart(name, partial(dependence.heat_map, pair=of.average))
            return
        peers = [item.average for item in self.dependences if item.target == of.target and not item.is_pair]
        scores = pd.concat(peers)["MeanPrediction"]
        yield Chart(("dependence", of.variable), partial(dependence.average, of=of, scores=scores))
        yield Chart(("ice", of.variable), partial(dependence.ice, of=of))
        if of.rows["Cluster"].max() > 1:
            yield Chart(("clusters", of.variable), partial(dependence.clusters, of=of))

    @cached_property
    def of_cases(self) -> list[Shown]:
        if not self.queries:
            return []
        rows = {t.name: self.run.table(t.name, self.queries) for t in _OF_QUERIES if self.run.has(t.name)}
        targets = rows[tables.FIDELITY.name]["Target"].unique()
        cases = [Case(query, target, rows) for query in self.queries for target in targets]
        return [Shown(c, list(self._answers(c)), list(self._curves(c)), _checks(c)) for c in cases]

    def _answers(self, case: Case) -> Iterator[Chart]:
        if len(case.rows(tables.TEXTS)):
            yield Chart(("text",), partial(parts.text, case=case))
        if len(case.rows(tables.IMAGES)):
            yield Chart(("image",), partial(parts.image, case=case))
        yield Chart(("contributions",), partial(bars.contributions, case=case, is_sas=self._is_sas))
        if len(case.rows(tables.REASON_GAPS)):
            yield Chart(("reasons",), partial(bars.reasons, case=case))

    def _curves(self, case: Case) -> Iterator[Chart]:
        varied = case.rows(tables.WHAT_IF)["Variable"].unique().tolist()
        ranked = [name for name in case.contributions("CenteredContribution").index if name in varied]
        contexts = {d.variable: d for d in self.dependences if d.target == case.target and not d.is_pair}
        reaches = self._reaches(case, ranked)
        for name in varied if self._spec.get("whatIf") else ranked[:_LEADING_INPUTS]:
            if self._spec.get("whatIf") or name not in reaches:
                yield Chart(("what-if", name), partial(what_if.alone, case=case, variable=name))
            if name in contexts:
                yield Chart(("ice", name), partial(what_if.in_context, case=case, of=contexts[name]))
        for name, reach in list(reaches.items())[:_LEADING_INPUTS]:
            yield Chart(("local-fit", name), partial(what_if.local_fit, case=case, variable=name, reach=reach))

    def _reaches(self, case: Case, names: Sequence[str]) -> dict[str, float]:
        """For each input that has a slope, the standard deviation of the weights that fitted it."""
        width = case.fidelity["KernelWidth"]
        # Generated rows thin out away from the query, which narrows the kernel further.
        width = width if self._spec.get("sampling") == "reference" else narrowed(width)
        sloped = set(case.terms.loc[(case.terms["Level"] == "") & case.terms["Estimate"].notna(), "Variable"])
        return {name: width * self._spreads[name] for name in names if name in sloped and self._spreads[name] > 0}

    @cached_property
    def _spreads(self) -> pd.Series:
        return self.table(tables.INPUTS).set_index("Variable")["StdDev"]


def _checks(case: Case) -> list[Chart]:
    if case.rows(tables.SWEEP).empty:
        return []
    return [
        Chart(("sweep-estimates",), partial(sweep.estimates, case=case)),
        Chart(("sweep-errors",), partial(sweep.errors, case=case)),
    ]
