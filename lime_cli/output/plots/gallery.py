"""Which charts a finished run gets. The plot files and the report both show these."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import pandas as pd

from lime_cli import tables
from lime_cli.analyses.lime.sampling.kernel import STEP, narrowed
from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots import bars, batch, dependence, heat, parts, sweep, what_if
from lime_cli.output.plots.canvas import Canvas, Chart
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.choice import chosen_queries
from lime_cli.output.plots.curves import Dependence, read_dependences
from lime_cli.spec.outputs import Output

Sketch = tuple[tuple[str, ...], Callable[[Canvas], None]]  # the name of a chart, and how to draw it
_LEADING_INPUTS = 3  # of a query, whose curves are drawn unasked
_UNLISTED_INPUTS = 10  # if whatIf lists none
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
        self.absent = [query for query in output.queries if query not in self.queries]
        self.dependences = read_dependences(run)
        self._spec = run.record["spec"]

    def table(self, table: tables.Table) -> pd.DataFrame:
        """A small table of the run, with no rows if the run lacks it."""
        return self.run.table(table.name) if self.run.has(table.name) else table.frame()

    def score(self, target: str) -> str:
        """What to call a target's predictions, as a class label such as 1 says little alone."""
        if self._spec.get("scale") == "logOdds":
            return f"log-odds of {target}"
        if self.run.record["targets"][target] != target:  # a name such as P_BAD1
            return target
        return f"P({target})" if self.information.get("Scale") == "Probability" else f"predicted {target}"

    @cached_property
    def information(self) -> dict[str, str]:
        return dict(self.table(tables.INFORMATION).itertuples(index=False))

    def _charts(self, target: str, sketches: Iterable[Sketch]) -> list[Chart]:
        return [Chart(name, draw, self.score(target)) for name, draw in sketches]

    @cached_property
    def of_batch(self) -> dict[str, list[Chart]]:
        """By target."""
        targets = self.run.record["targets"] if self.run.record["rows"]["explained"] > 1 else ()
        return {target: self._charts(target, self._batch(target)) for target in targets}

    def _batch(self, target: str) -> Iterator[Sketch]:
        summary = self.table(tables.SUMMARY)
        if len(summary := summary[summary["Target"] == target]):
            yield ("batch-importance",), partial(batch.importance, summary=summary)
        yield ("batch-fidelity",), partial(batch.fidelity, run=self.run, target=target)

    @cached_property
    def of_model(self) -> list[tuple[Dependence, list[Chart]]]:
        return [(item, self._charts(item.target, self._input(item))) for item in self.dependences]

    def _input(self, of: Dependence) -> Iterator[Sketch]:
        if of.is_pair:
            yield (
                ("dependence", of.variable, of.summary["Variable2"]),
                partial(heat.heat_map, pair=of.average),
            )
            return
        yield (
            ("dependence", of.variable),
            partial(dependence.average, of=of, scores=self._averages[of.target]),
        )
        yield ("ice", of.variable), partial(dependence.ice, of=of)
        if of.rows["Cluster"].max() > 1:
            yield ("clusters", of.variable), partial(dependence.clusters, of=of)

    @cached_property
    def _averages(self) -> dict[str, pd.Series]:
        singles = pd.concat(item.average for item in self.dependences if not item.is_pair)
        return dict(iter(singles.groupby("Target")["MeanPrediction"]))

    @cached_property
    def of_cases(self) -> list[Shown]:
        if not self.queries:
            return []
        rows = {t.name: self.run.table(t.name, self.queries) for t in _OF_QUERIES if self.run.has(t.name)}
        cases = [
            Case(query, target, self.run.record["kind"], rows)
            for query in self.queries
            for target in self.run.record["targets"]
        ]
        return [
            Shown(case, *(self._charts(case.target, f(case)) for f in (self._answers, self._curves, _checks)))
            for case in cases
        ]

    def _answers(self, case: Case) -> Iterator[Sketch]:
        if case.kind == "text":
            yield ("text",), partial(parts.text, case=case)
        if case.kind == "image":
            yield ("image",), partial(parts.image, case=case)
        yield ("contributions",), partial(bars.contributions, case=case, is_sas=self._is_sas, run=self.run)
        if len(case.rows(tables.REASON_GAPS)):
            yield ("reasons",), partial(bars.reasons, case=case)

    def _curves(self, case: Case) -> Iterator[Sketch]:
        """What-if curves, and the local fit along the inputs that contribute most."""
        varied, what = case.rows(tables.WHAT_IF)["Variable"].unique().tolist(), self._spec.get("whatIf")
        ranks = {name: rank for rank, name in enumerate(case.contributions("CenteredContribution").index)}
        ranked = sorted(varied, key=lambda name: ranks.get(name, len(ranks)))  # the surrogate may lack some
        most = _LEADING_INPUTS if what is None else len(varied) if what.get("variables") else _UNLISTED_INPUTS
        to_goal = [name for name in case.rows(tables.SUGGESTIONS)["Variable"] if name in varied]
        reaches = self._reaches(case, ranked[:_LEADING_INPUTS])
        contexts = {d.variable: d for d in self.dependences if d.target == case.target and not d.is_pair}
        for name in dict.fromkeys([*to_goal, *ranked[:most]]):
            if what is not None or name not in reaches:
                yield ("what-if", name), partial(what_if.alone, case=case, variable=name)
            if name in reaches:
                fit = partial(what_if.local_fit, case=case, variable=name, reach=reaches[name])
                yield ("local-fit", name), fit
            if name in contexts:
                yield ("ice", name), partial(what_if.in_context, case=case, of=contexts[name])

    def _reaches(self, case: Case, names: Sequence[str]) -> dict[str, float]:
        """For each input that has a slope, the standard deviation of the weights that fitted it."""
        width = case.fidelity["KernelWidth"]
        if math.isnan(width):
            width = STEP
        elif self._spec.get("sampling") != "reference":  # generated rows thin out, which narrows it further
            width = narrowed(width)
        sloped = set(case.terms.loc[(case.terms["Level"] == "") & case.terms["Estimate"].notna(), "Variable"])
        return {
            name: width * self._spreads[name] for name in names if name in sloped and self._spreads[name] > 0
        }

    @cached_property
    def _spreads(self) -> pd.Series:
        return self.table(tables.INPUTS).set_index("Variable")["StdDev"]


def _checks(case: Case) -> Iterator[Sketch]:
    if len(case.rows(tables.SWEEP)):
        yield ("sweep-estimates",), partial(sweep.estimates, case=case)
        yield ("sweep-errors",), partial(sweep.errors, case=case)
