"""Reading partial dependence for drawing, without holding every ICE curve at once."""

from __future__ import annotations

from dataclasses import dataclass, field

import pandas as pd

from lime_cli.output.folder import FinishedRun
from lime_cli.tables import DEPENDENCE, DEPENDENCE_SUMMARY, ICE, ICE_ROWS

_MOST_CURVES = 60  # as many as the eye can follow
_INPUT = ["Target", "Variable"]


@dataclass(frozen=True)
class Dependence:
    """One target, and one input or pair. A pair has only a summary and an average."""

    summary: pd.Series
    average: pd.DataFrame
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)  # behind the curves
    curves: pd.DataFrame = field(default_factory=pd.DataFrame)  # some of them
    clusters: pd.DataFrame = field(default_factory=pd.DataFrame)  # the `Mean` and `Weight` of each

    @property
    def variable(self) -> str:
        return str(self.summary["Variable"])

    @property
    def target(self) -> str:
        return str(self.summary["Target"])

    @property
    def is_pair(self) -> bool:
        return bool(self.summary["Variable2"])


def read_dependences(run: FinishedRun) -> list[Dependence]:
    """Single inputs, the strongest first, and then pairs."""
    if not run.has(DEPENDENCE.name):
        return []
    averages = dict(iter(run.table(DEPENDENCE.name).groupby([*_INPUT, "Variable2"])))
    by_input = [dict(iter(table.groupby(_INPUT))) for table in _thinned(run)] if run.has(ICE.name) else []
    found = []
    for _, summary in run.table(DEPENDENCE_SUMMARY.name).iterrows():
        key = tuple(summary[_INPUT])
        parts = [] if summary["Variable2"] else [groups[key] for groups in by_input]
        found.append(Dependence(summary, averages[*key, summary["Variable2"]], *parts))
    return sorted(found, key=lambda item: (item.is_pair, -item.summary["Range"]))


def _thinned(run: FinishedRun) -> tuple[pd.DataFrame, ...]:
    """The rows; some curves, spread evenly over the clusters and the scores; and each cluster's mean."""
    rows = run.table(ICE_ROWS.name)
    inputs = rows.sort_values(["Cluster", "Prediction"], kind="stable").groupby(_INPUT)["Row"]
    is_shown = inputs.cumcount() % -(-inputs.transform("size") // _MOST_CURVES) == 0
    about = rows[[*_INPUT, "Row", "Weight"]].assign(IsShown=is_shown)
    point = [*_INPUT, "Cluster", "Value"]
    sums = {"Number": "first", "Sum": "sum", "Weight": "sum"}
    shown, totals = [], []
    for chunk in run.chunks(ICE.name):
        chunk = chunk.merge(about, on=[*_INPUT, "Row"], how="left")
        shown.append(chunk[chunk["IsShown"]])
        # Past a constraint a curve has a gap, and counts as staying where it was.
        curves = chunk.groupby(["Target", "Variable", "Row"], sort=False)["CenteredPrediction"]
        chunk["Sum"] = curves.ffill().fillna(0) * chunk["Weight"]
        totals.append(chunk.groupby(point, sort=False).agg(sums))
    total = pd.concat(totals).groupby(point, sort=False).agg(sums).reset_index()
    return rows, pd.concat(shown), total.assign(Mean=total["Sum"] / total["Weight"])
