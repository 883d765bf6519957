"""The page of a comparison between two runs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lime_cli.output.report.grids import grid
from lime_cli.output.report.page import render

if TYPE_CHECKING:
    from lime_cli.output.compare import Comparison


def comparison_page(comparison: Comparison) -> str:
    rows = comparison.queries
    moves = rows.filter(["ExplanationChange", "PredictionChange"]).abs()
    moved = rows.loc[moves[moves.any(axis=1)].sort_values(list(moves), ascending=False, kind="stable").index]
    return render("comparison.html", comparison=comparison, grids=[grid("Queries That Moved Most", moved)])
