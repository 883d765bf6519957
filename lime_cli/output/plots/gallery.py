"""Which charts a finished run gets. The plot files and the report both show these."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import product

import pandas as pd

from lime_cli import tables
from lime_cli.analyses.lime.sampling.kernel import STEP, narrowed
from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots import bars, batch, dependence, effects, heat, parts, sweep, what_if
from lime_cli.output.plots.canvas import Canvas, Chart
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.choice import SMALL_RUN, chosen_queries, read, read_scores
from lime_cli.output.plots.curves import Dependence, read_dependences
from lime_cli.spec.outputs import Output

Sketch = tuple[tuple[str, ...], Callable[[Canvas], None]]  # the name of a chart, and how to draw it
_LEADING_INPUTS = 3  # of a query, whose curves are drawn unasked
_UNLISTED_INPUTS = 10  # if whatIf lists none
_MOST_SHARE_CHARTS, _MOST_POINTS = 24, 2000
_OF_QUERIES = (
    *(tables.ESTIMATES, tables.FIDELITY, tables.SWEEP, tables.TEXTS, tables.IMAGES, tables.WHAT_IF),
    *(tables.SUGGESTIONS, tables.REASONS, tables.REASON_EFFECTS, tables.REASON_GAPS, tables.PREDICTIONS),
)


class Gallery:
    """Without `shows_values`, no chart marks the value of a single query or reference row."""

    def __init__(self, run: FinishedRun, output: Output, shows_values: bool = True) -> None:
        self.run, self.shows_values, self._spec = run, shows_values, run.record["spec"]
        self.form = effects.Form.of_contributions(run, output.contributions == "sas")
        self._centered = effects.Form.of_contributions(run, is_sas=False)
        self.scores = read_scores(run)
        self.queries = chosen_queries(run, self.scores, output.queries)
        self.absent = [query for query in output.queries if query not in self.queries]
        self.dependences = read_dependences(run)

    def overall(self, table: tables.Table, target: str) -> pd.DataFrame:
        """One target's rows of a summary, for all queries together."""
        rows = read(self.run, table)
        rows = rows[(rows["Target"] == target) & (rows.get("Segment", "") == "")]
        return rows.drop(columns=["Target", "Segment"], errors="ignore")

    def score(self, target: str) -> str:
        """What to call a target's predictions, as a class label such as 1 says little alone."""
        if self._spec.get("scale") == "logOdds":
            return f"log-odds of {target}"
        if self.run.record["targets"][target] != target or target == "Prediction":  # a name such as P_BAD1
            return target
        return f"P({target})" if self.information.get("Scale") == "Probability" else f"predicted {target}"

    @cached_property
    def information(self) -> dict[str, str]:
        return dict(read(self.run, tables.INFORMATION).itertuples(index=False))

    def _charts(self, target: str, sketches: Iterable[Sketch]) -> list[Chart]:
        return [Chart(name, draw, self.score(target)) for name, draw in sketches]

    def every_chart(self) -> Iterator[tuple[str, str | None, Chart]]:
        """Each chart with its target and its query."""
        yield from ((target, None, chart) for target, charts in self.of_batch.items() for chart in charts)
        yield from ((item.target, None, chart) for item, charts in self.of_model for chart in charts)
        for case, (answers, curves) in self.of_cases:
            yield from ((case.target, case.query, chart) for chart in (*answers, *curves))

    @cached_property
    def of_batch(self) -> dict[str, list[Chart]]:
        """By target."""
        is_batch = self.run.record["rows"]["explained"] > 1
        return {t: self._charts(t, self._batch(t) if is_batch else ()) for t in self.run.record["targets"]}

    def _batch(self, target: str) -> Iterator[Sketch]:
        summary, form = self.overall(tables.SUMMARY, target), self.run.contributions
        scores = self.scores[self.scores["Target"] == target]
        is_table = self.run.record["kind"] == "table"
        if not (has_surrogate := self.run.has(tables.FIDELITY.name)):
            form = "effect on the score of a query whose reasons were sought"
        if len(summary) and (is_table or self.shows_values):  # words are the customers' own
            yield ("batch-importance",), partial(batch.importance, summary=summary, form=form)
        if has_surrogate:
            yield ("batch-fidelity",), partial(batch.fidelity, r_squares=scores["RSquare"])
        if has_surrogate and is_table and len(scores) > SMALL_RUN:
            rows = self._sample[self._sample["Target"] == target].dropna(subset="Effect")
            inputs = dict(iter(rows.groupby("Variable")))
            draw = partial(batch.shares, form=form, shows_values=self.shows_values)
            for name in filter(inputs.__contains__, summary["Variable"][:_MOST_SHARE_CHARTS]):
                yield ("batch-contributions", name), partial(draw, rows=inputs[name])

    @cached_property
    def _sample(self) -> pd.DataFrame:
        """The contributions of as many queries as a chart can show."""
        ids = self.scores["QueryID"].drop_duplicates()
        estimates = read(self.run, tables.ESTIMATES, ids.sample(min(len(ids), _MOST_POINTS), random_state=0))
        estimates["Place"] = estimates.groupby([*effects.CASE, "Variable"]).cumcount()  # of an ordered level
        return effects.contributions(estimates, self.run, self._centered.column).sort_values("Place")

    @cached_property
    def of_model(self) -> list[tuple[Dependence, list[Chart]]]:
        return [(item, self._charts(item.target, self._input(item))) for item in self.dependences]

    def _input(self, of: Dependence) -> Iterator[Sketch]:
        if of.is_pair:
            names = of.variable, of.summary["Variable2"]
            yield ("dependence", *names), partial(heat.heat_map, pair=of.average)
            return
        draw = partial(dependence.average, of=of, scores=self._averages[of.target], has_rug=self.shows_values)
        yield ("dependence", of.variable), draw
        yield ("ice", of.variable), partial(dependence.ice, of=of)
        if of.rows["Cluster"].max() > 1:
            yield ("clusters", of.variable), partial(dependence.clusters, of=of)

    @cached_property
    def _averages(self) -> dict[str, pd.Series]:
        singles = pd.concat(item.average for item in self.dependences if not item.is_pair)
        return dict(iter(singles.groupby("Target")["MeanPrediction"]))

    @cached_property
    def of_cases(self) -> list[tuple[Case, list[list[Chart]]]]:
        """Each case with the charts of its effects, and then its curves."""
        rows = {table: read(self.run, table, self.queries) for table in _OF_QUERIES if self.queries}
        cases = [Case(*key, self.run, rows) for key in product(self.queries, self.run.record["targets"])]
        kinds = self._answers, self._curves
        return [(case, [self._charts(case.target, kind(case)) for kind in kinds]) for case in cases]

    def _answers(self, case: Case) -> Iterator[Sketch]:
        if (kind := self.run.record["kind"]) != "table":
            yield (kind,), partial(parts.text if kind == "text" else parts.image, case=case)
        if len(case.rows(tables.FIDELITY)):
            yield ("contributions",), partial(bars.effects, case=case, form=self.form, title="Contributions")
        if len(case.rows(tables.REASON_GAPS)):
            yield ("reasons",), partial(bars.effects, case=case, form=self._centered, title="Why this score")

    def _curves(self, case: Case) -> Iterator[Sketch]:
        """What-if curves, the local fit along the inputs that contribute most, and the kernel sweep."""
        varied = case.rows(tables.WHAT_IF)["Variable"].unique().tolist()
        what = self._spec.get("whatIf")
        inputs = effects.contributions(case.rows(tables.ESTIMATES), self.run, self._centered.column)
        sizes = inputs.set_index("Variable")["Effect"].abs().fillna(0)
        ranked = sorted(varied, key=lambda name: -sizes.get(name, -1))  # the surrogate may lack some
        most = _LEADING_INPUTS if what is None else len(varied) if what.get("variables") else _UNLISTED_INPUTS
        to_goal = [name for name in case.rows(tables.SUGGESTIONS)["Variable"] if name in varied]
        reaches = self._reaches(case, ranked[:_LEADING_INPUTS])
        averages = {d.variable: d for d in self.dependences if d.target == case.target and not d.is_pair}
        for name in dict.fromkeys([*to_goal, *ranked[:most]]):
            if what is not None or name not in reaches:
                yield ("what-if", name), partial(what_if.own, case=case, variable=name)
            if name in reaches:
                fit = partial(what_if.local_fit, case=case, variable=name, reach=reaches[name])
                yield ("local-fit", name), fit
            if name in averages:
                yield ("ice", name), partial(what_if.own, case=case, variable=name, among=averages[name])
        if len(case.rows(tables.SWEEP)):
            yield ("sweep-estimates",), partial(sweep.estimates, case=case)
            yield ("sweep-errors",), partial(sweep.errors, case=case)

    def _reaches(self, case: Case, names: Sequence[str]) -> dict[str, float]:
        """For each input that has a slope, the standard deviation of the weights that fitted it."""
        if (terms := case.rows(tables.ESTIMATES).iloc[1:]).empty:
            return {}
        width = case.scores["KernelWidth"]
        if math.isnan(width):
            width = STEP
        elif self._spec.get("sampling") != "reference":  # generated rows thin out, which narrows it further
            width = narrowed(width)
        sloped = set(terms.loc[(terms["Level"] == "") & terms["Estimate"].notna(), "Variable"])
        return {
            name: width * self._spreads[name] for name in names if name in sloped and self._spreads[name] > 0
        }

    @cached_property
    def _spreads(self) -> pd.Series:
        return read(self.run, tables.INPUTS).set_index("Variable")["StdDev"]
