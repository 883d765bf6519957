"""What a validator reads: who failed each gate, the worst cases, drift and segments."""

from __future__ import annotations

from typing import Any

import pandas as pd

from lime_cli import flags, tables
from lime_cli.output.layout import WITHOUT_SURROGATE, heading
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
    counts = roster.remarks.groupby("Name")["QueryID"].nunique().sort_values(ascending=False, kind="stable")
    remarks = counts.rename_axis("Remark").reset_index(name="Queries")
    remarks["Share"] = remarks["Queries"] / max(1, roster.run.record["rows"]["explained"])
    sections = {
        "Worst cases": [
            grid("Flags and Failed Limits", remarks),
            _grid(roster, "Worst Fitting", roster.worst_fitting),
            _overall(roster, tables.REJECTED),
            _overall(roster, tables.REPRESENTATIVES),
        ],
        "The model and the data": [
            _overall(roster, tables.DRIFT, note=_PSI, first=15),
            _overall(roster, tables.MONOTONICITY),
        ],
        "Segments": [_by_segment(roster, table) for table in _BY_SEGMENT],
        "Fidelity": [_overall(roster, tables.FIDELITY_SUMMARY)],
    }
    return {title: grids for title, grids in sections.items() if any(item["total"] for item in grids)}


def _overall(roster: Roster, table: tables.Table, **more: Any) -> Grid:
    rows = _readable(roster, table)
    return _grid(roster, table.title, rows[rows.index == ""], **more)


def _by_segment(roster: Roster, table: tables.Table) -> Grid:
    """The segments of one input, or of one measure, stand side by side."""
    rows = _readable(roster, table).drop("", errors="ignore").reset_index()
    subjects, _ = pd.factorize(rows["Measure" if "Measure" in rows else "Variable"])
    rows = rows.iloc[subjects.argsort(kind="stable")]
    return _grid(roster, f"{table.title}, in Each Segment", rows, choices=rows["Segment"].unique())


def _readable(roster: Roster, table: tables.Table) -> pd.DataFrame:
    """Indexed by segment. That of all queries is empty, and some tables have no other."""
    rows = read(roster.run, table)
    rows = rows.assign(Segment=rows.get("Segment", "")).set_index("Segment")
    if not roster.run.has(tables.ESTIMATES.name):
        rows = rows.rename(columns=WITHOUT_SURROGATE)
    if "Measure" in rows:
        rows["Measure"] = rows["Measure"].map(heading)
    # A level here is a word of a customer's text.
    return rows[rows["Level"] == ""] if "Level" in rows and not roster.gallery.shows_values else rows


def _grid(roster: Roster, title: str, rows: pd.DataFrame, **more: Any) -> Grid:
    rows = rows if len(roster.run.record["targets"]) > 1 else rows.drop(columns="Target", errors="ignore")
    zeros = [name for name in rows.filter(regex="Missing|Special|Unseen|OutOf") if not rows[name].any()]
    rows = rows.drop(columns=zeros)
    is_withheld = "QueryID" in rows and not roster.gallery.shows_values
    return grid(title, rows.head(0) if is_withheld else rows, **{"first": 10, **more})
