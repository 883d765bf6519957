"""The report: the verdict and drivers for a manager, curves and checks for a validator, and the queries."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pandas as pd

from lime_cli import flags, tables
from lime_cli.analyses.portfolio.gates import headline
from lime_cli.output.console import readable
from lime_cli.output.layout import heading
from lime_cli.output.plots.batch import DIRECTIONS
from lime_cli.output.plots.choice import read
from lime_cli.output.plots.gallery import Gallery
from lime_cli.output.report.grids import Grid, grid
from lime_cli.output.report.page import render, subject
from lime_cli.output.report.queries import Queries
from lime_cli.output.report.roster import ADVERSE, WORST, Roster
from lime_cli.output.report.sentences import describe

_MOST_CURVES = 30
_POOR_LINE = "Do not act on the slopes of these queries. Set whatIf, and read the model's own curves instead."
_ADVICE = {
    **dict.fromkeys(("minRSquare", "maxRMSE", "maxProbeRMSE", "maxPredictionError"), _POOR_LINE),
    "maxRejectedShare": "Correct these rows in the data, and run again.",
    "minRows": "Check the export that made the file of queries.",
    "likeReference": "Check the export. If the column is meant to differ, list it in gates.mayDiffer.",
    "maxOutsideShare": "Check the units of these queries, or use more recent reference data.",
    "maxUnseenShare": "Check how the levels are spelled. A level that is really new needs a new model.",
    "maxPSI": "Check the export. If the population has really moved, validate the model on it.",
    "monotonic": "Refit the model with a monotonic constraint, or drop the rule if the turn is real.",
}
_FLAG_OF_GATE = {"maxOutsideShare": flags.OUTSIDE.name, "maxUnseenShare": flags.UNSEEN.name}


def report_page(gallery: Gallery, is_extract: bool = False) -> str:
    """An extract says nothing about any query but the gallery's own."""
    roster, run = Roster(gallery, is_extract), gallery.run
    has_batch = bool(run.record["spec"].get("data")) and not is_extract
    return render(
        "report.html",
        subject=subject(run),
        gallery=gallery,
        roster=roster,
        record=run.record,
        headline=headline(run.record),
        figures=_figures(roster),
        gates=[_gate(roster, gate) for gate in run.record["gates"]["verdicts"]],
        targets=[_Target(gallery, target) for target in run.record["targets"]],
        checks=list(_checks(roster)) if has_batch else None,
        queries=Queries(roster) if len(roster.held) else None,
        settings=readable(gallery.information) if gallery.information else {"Surrogate": "None"},
    )


def _figures(roster: Roster) -> dict[str, int]:
    counts, remarks = roster.run.record["rows"], roster.remarks
    adverse = {"Adverse": len(roster.groups.get(ADVERSE, ()))} if roster.cutoff else {}
    flagged = remarks.loc[remarks["Kind"] == "doubt", "QueryID"].nunique()
    return {"Explained": counts["explained"], **adverse, "Flagged": flagged, "Rejected": counts["rejected"]}


def _gate(roster: Roster, verdict: dict[str, Any]) -> dict[str, Any]:
    """The verdict, with what to do about it and who failed."""
    name = verdict["gate"]
    rows = roster.failures[roster.failures["Gate"] == name].drop(columns="Gate")
    if name == "maxRejectedShare":
        rows = roster.rejected
    elif name in _FLAG_OF_GATE:
        rows = roster.remarks.loc[
            roster.remarks["Name"] == _FLAG_OF_GATE[name], ["QueryID", "Target", "Text"]
        ]
    culprits = _of_queries(roster, "Who failed", rows, first=5)
    return {**verdict, "advice": _ADVICE.get(name, ""), "culprits": culprits}


def _of_queries(roster: Roster, title: str, rows: pd.DataFrame, **more: Any) -> Grid:
    rows = rows if len(roster.run.record["targets"]) > 1 else rows.drop(columns="Target", errors="ignore")
    return grid(title, rows if roster.gallery.shows_values else rows.head(0), **{"first": 10, **more})


def _checks(roster: Roster) -> Iterator[Grid]:
    counts = roster.remarks.groupby("Name")["QueryID"].nunique().sort_values(ascending=False, kind="stable")
    share = counts.to_numpy() / max(1, roster.run.record["rows"]["explained"])
    yield grid(
        "Flags and Failed Limits",
        pd.DataFrame({"Remark": counts.index, "Queries": counts.array, "Share": share}),
    )
    yield _of_queries(roster, "Worst Fitting", roster.worst_fitting, most=WORST)
    yield _of_queries(roster, tables.REJECTED.title, roster.rejected)
    yield _of_queries(roster, tables.REPRESENTATIVES.title, read(roster.run, tables.REPRESENTATIVES))


class _Target:
    """What the page says about one target."""

    def __init__(self, gallery: Gallery, name: str) -> None:
        self._gallery, self.name = gallery, name
        self._pairs = pd.DataFrame()

    def charts(self, kind: str) -> list[Any]:
        return [chart for chart in self._gallery.of_batch[self.name] if chart.name[0] == kind]

    def _overall(self, table: tables.Table) -> pd.DataFrame:
        return self._gallery.overall(table, self.name).rename(columns={"Variable": "Input"})

    def drivers(self) -> Grid:
        rows = self._overall(tables.SUMMARY)
        ways = [DIRECTIONS.get(way, [""])[0] for way in rows.get("Direction", [""] * len(rows))]
        rows = rows.assign(Direction=ways)[["Input", "Level", "Direction", "LeadShare"]]
        return grid(tables.SUMMARY.title, rows, first=15)

    def answers(self) -> list[Grid]:
        return [
            grid(t.title, self._overall(t), first=10) for t in (tables.REASON_SUMMARY, tables.GOAL_SUMMARY)
        ]

    def curves(self) -> Iterator[dict[str, Any]]:
        own = [(curve, charts) for curve, charts in self._gallery.of_model if curve.target == self.name]
        for place, (curve, charts) in enumerate(own):
            yield {
                "name": " and ".join(filter(None, curve.summary[["Variable", "Variable2"]])),
                "sentences": list(describe(curve, self._pairs)),
                "doubts": flags.sentences(curve.summary["Flags"]),
                "charts": charts if place < _MOST_CURVES or curve.is_pair else [],
            }

    def fidelity(self) -> Grid:
        rows = self._overall(tables.FIDELITY_SUMMARY)
        rows = rows.assign(Measure=rows["Measure"].map(heading))
        return grid(
            tables.FIDELITY_SUMMARY.title, rows.drop(columns=["Missing"] * (not rows["Missing"].any()))
        )
