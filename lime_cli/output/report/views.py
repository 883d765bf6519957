"""The report: the verdict and drivers for a manager, curves and checks for a validator, and the queries."""

from __future__ import annotations

from functools import partial
from typing import Any

from lime_cli import flags, tables
from lime_cli.analyses.portfolio.gates import headline
from lime_cli.output.console.explanations import readable
from lime_cli.output.plots.gallery import Gallery
from lime_cli.output.report.checks import checks, remedy
from lime_cli.output.report.grids import grid
from lime_cli.output.report.page import render, subject
from lime_cli.output.report.queries import Queries
from lime_cli.output.report.roster import ADVERSE, Roster
from lime_cli.output.report.sentences import describe

_MOST_CURVES = 30  # inputs with charts. Every input has its sentence


def report_page(gallery: Gallery, is_extract: bool = False) -> str:
    """An extract says nothing about any query but the gallery's own."""
    roster, run = Roster(gallery, is_extract), gallery.run
    return render(
        "report.html",
        subject=subject(run),
        gallery=gallery,
        roster=roster,
        record=run.record,
        has_verdict=bool(run.record["gates"]["verdicts"]) and not is_extract,
        headline=headline(run.record),
        figures=_figures(roster) if run.has(run.scores_table) else {},
        remedy=partial(remedy, roster),
        checks=partial(checks, roster),
        targets=[_target(gallery, target) for target in run.record["targets"]],
        queries=Queries(roster) if len(roster.held) else None,
        settings=readable(gallery.information) if gallery.information else {"Surrogate": "None"},
    )


def _figures(roster: Roster) -> dict[str, int]:
    counts, remarks = roster.run.record["rows"], roster.remarks
    adverse = {f"Adverse: {roster.rule}": len(roster.groups.get(ADVERSE, ()))} if roster.rule else {}
    flagged = remarks.loc[remarks["Kind"] == "doubt", "QueryID"].nunique()
    return {"Explained": counts["explained"], **adverse, "Flagged": flagged, "Rejected": counts["rejected"]}


def _target(gallery: Gallery, target: str) -> dict[str, Any]:
    """What the page says about one target."""
    rows = partial(gallery.overall, target=target)
    pairs = gallery.overall(tables.INTERACTIONS, target)
    drivers = rows(tables.SUMMARY).rename(columns={"Direction": "Higher Values Move the Score"})
    drivers = drivers.filter(["Variable", "Level", "Higher Values Move the Score", "LeadShare"])
    own = [(curve, charts) for curve, charts in gallery.of_model if curve.target == target]
    return {
        "name": target,
        "charts": lambda kind: [chart for chart in gallery.of_batch[target] if chart.name[0] == kind],
        "drivers": grid(tables.SUMMARY.title, drivers, first=15),
        "answers": [grid(t.title, rows(t), first=10) for t in (tables.REASON_SUMMARY, tables.GOAL_SUMMARY)],
        "pairs": grid(tables.INTERACTIONS.title, pairs, first=5),
        "curves": [
            {
                "name": " and ".join(filter(None, curve.summary[["Variable", "Variable2"]])),
                "sentences": list(describe(curve, pairs)),
                "doubts": flags.sentences(curve.summary["Flags"]),
                "charts": charts if place < _MOST_CURVES or curve.is_pair else [],
            }
            for place, (curve, charts) in enumerate(own)
        ],
    }
