"""The page of a comparison between two runs."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from lime_cli.output.layout import heading
from lime_cli.output.measures import MEASURES
from lime_cli.output.plots import batch
from lime_cli.output.plots.canvas import Chart, capitalized
from lime_cli.output.report.grids import grid
from lime_cli.output.report.page import render, subject
from lime_cli.output.text import number

if TYPE_CHECKING:
    from lime_cli.output.compare import Comparison


def comparison_page(comparison: Comparison) -> str:
    runs, notes = comparison.runs, comparison.notes
    for folder in (run.dir for run in runs if run.dir.name):  # a page travels, so a folder goes by its name
        notes = [note.replace(str(folder), folder.name) for note in notes]
    sections = [(title, rows) for title, rows in comparison.sections() if len(rows)]
    shifts = comparison.tables["shifts"].groupby("Target") if "shifts" in comparison.tables else ()
    return render(
        "comparison.html",
        subjects=list(map(subject, runs)),
        counts={capitalized(heading(name)): count for name, count in comparison.counts.items()},
        measures={
            MEASURES[key].title: f"{value:.1%}" if MEASURES[key].is_share else number(value, 3)
            for key, value in comparison.values.items()
        },
        notes=notes,
        circumstances=comparison.circumstances,
        charts=[Chart(("shifts",), partial(batch.shifts, rows=rows), "the mean") for _, rows in shifts],
        grids=[grid(title, rows, first=10) for title, rows in sections],
        has_ids=any("QueryID" in rows for _, rows in sections),
    )
