"""What a validator reads: who failed each gate, the worst cases, drift and segments."""

from __future__ import annotations

from typing import Any

import pandas as pd

from lime_cli import flags, tables
from lime_cli.output.layout import heading
from lime_cli.output.plots.choice import read
from lime_cli.output.report.grids import Grid, grid
from lime_cli.output.report.roster import NO_REASON, Roster

_POOR_LINE = "Do not act on the slopes of these queries. Set whatIf, and read the model's own curves instead."
_ADVICE = {
    **dict.fromkeys(("minRSquare", "maxRMSE", "maxProbeRMSE", "maxPredictionError"), _POOR_LINE),
    "maxRejectedShare": "Correct these rows in the data, and run again.",
    "minRows": "Check the export that made the file of queries.",
    "likeReference": "Check the export. If the column is meant to differ, list it in gates.mayDiffer.",
    "maxOutsideShare": "Check the units of these queries, or use more recent reference data.",
    "maxUnseenShare": "Check how the levels are spelled. A level that is really new needs a new model.",
    "notices": "Hold back these notices until they have a reason.",
    "maxPSI": "See Drift under Checks. If the export is sound, validate the model on the new population.",
    "monotonic": "Refit the model with a monotonic constraint, or drop the rule if the turn is real.",
}
_REMARKS = {"maxOutsideShare": flags.OUTSIDE.name, "maxUnseenShare": flags.UNSEEN.name, "notices": NO_REASON}
_PSI = "The stability index against the reference. Chance alone exceeds the Chance PSI one time in twenty."
_BY_SEGMENT = (tables.SUMMARY, tables.REASON_SUMMARY, tables.FIDELITY_SUMMARY, tables.DRIFT)


def remedy(roster: Roster, verdict: dict[str, Any]) -> tuple[str, Grid]:
    """What to do about a failed gate, and who or what failed it."""
    name, remarks = verdict["gate"], roster.remarks
    if name == "maxRejectedShare":
        rows = roster.rejected
    elif name in _REMARKS:
        rows = remarks[remarks["Name"] == _REMARKS[name]].drop(columns=["Kind", "Name"])
    else:
        rows = roster.failures[roster.failures["Gate"] == name].drop(columns="Gate")
    return _ADVICE.get(name, ""), _grid(roster, "The Failures", rows, first=5)


def checks(roster: Roster) -> dict[str, list[Grid]]:
    """By heading."""

    def part(table: tables.Table, in_segments: bool = False, **more: Any) -> Grid:
        rows = read(roster.run, table)
        segments = rows.pop("Segment") if "Segment" in rows else pd.Series("", rows.index)
        rows = pd.concat([segments.rename("Segment"), rows], axis=1)[(segments != "") == in_segments]
        rows = rows.assign(Measure=rows["Measure"].map(heading)) if "Measure" in rows else rows
        rows = rows if roster.gallery.shows_values or "Level" not in rows else rows[rows["Level"] == ""]
        if in_segments:  # side by side
            rows = rows.iloc[
                pd.factorize(rows["Measure" if "Measure" in rows else "Variable"])[0].argsort(kind="stable")
            ]
        choices = [name for name in rows["Segment"].unique() if name]
        title = table.title + ", in Each Segment" * in_segments
        idle = [name for name in rows.filter(regex="Missing|Special|Unseen|OutOf") if not rows[name].any()]
        return _grid(roster, title, rows.drop(columns=idle), choices=choices, **more)

    counts = roster.remarks.groupby("Name")["QueryID"].nunique().sort_values(ascending=False, kind="stable")
    remarks = counts.rename_axis("Remark").reset_index(name="Queries")
    remarks["Share"] = remarks["Queries"] / max(1, roster.run.record["rows"]["explained"])
    sections = {
        "Worst cases": [
            grid("Flags and Failed Limits", remarks),
            _grid(roster, "Worst Fitting", roster.worst_fitting),
            *map(part, (tables.REJECTED, tables.REPRESENTATIVES)),
        ],
        "The model and the data": [part(tables.DRIFT, note=_PSI, first=15), part(tables.MONOTONICITY)],
        "Segments": [part(table, in_segments=True) for table in _BY_SEGMENT],
        "Fidelity": [part(tables.FIDELITY_SUMMARY)],
    }
    return {title: grids for title, grids in sections.items() if any(item["total"] for item in grids)}


def _grid(roster: Roster, title: str, rows: pd.DataFrame, **more: Any) -> Grid:
    rows = rows if len(roster.run.record["targets"]) > 1 else rows.drop(columns="Target", errors="ignore")
    is_withheld = "QueryID" in rows and not roster.gallery.shows_values
    return grid(title, rows.head(0) if is_withheld else rows, **{"first": 10, **more})
