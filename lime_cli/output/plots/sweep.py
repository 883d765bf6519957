"""Charts of the kernel sweep: how estimates and errors depend on the kernel's width."""

from __future__ import annotations

from collections.abc import Mapping

import pandas as pd

from lime_cli.output.plots.canvas import INK, MARKERS, SERIES, Canvas
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.effects import term_label
from lime_cli.tables import SWEEP

_MOST_LINES = 6
_ERRORS = {"PredictionError": "At the query", "ProbeRMSE": "Probe RMSE", "ExplainerRMSE": "Explainer RMSE"}


def estimates(canvas: Canvas, case: Case) -> None:
    canvas.heading(f"Kernel sweep: {case.label}", "The largest standardized estimates, at each width.")
    rows = case.rows(SWEEP)
    rows = rows[rows.groupby("KernelWidth").cumcount() > 0]  # each width starts with the intercept
    lines = {
        term_label(*term): part.set_index("KernelWidth")["StandardizedEstimate"]
        for term, part in rows.groupby(["Variable", "Level"], sort=False)
    }
    largest = pd.Series({label: line.abs().max() for label, line in lines.items()}, dtype=float)
    _by_width(canvas, case, {label: lines[label] for label in largest.nlargest(_MOST_LINES).index})
    canvas.labels("Kernel width", "Change for one standard deviation")


def errors(canvas: Canvas, case: Case) -> None:
    canvas.heading(f"Fidelity by kernel width: {case.label}", "How far the surrogate lies from the model.")
    rows = case.rows(SWEEP).drop_duplicates("KernelWidth").set_index("KernelWidth")
    _by_width(canvas, case, {label: rows[column] for column, label in _ERRORS.items()})
    canvas.labels("Kernel width", f"Error in {canvas.score}")


def _by_width(canvas: Canvas, case: Case, lines: Mapping[str, pd.Series]) -> None:
    axes, widths = canvas.axes, sorted(set(case.rows(SWEEP)["KernelWidth"]))
    for (label, line), colour, marker in zip(lines.items(), SERIES, MARKERS, strict=False):
        line = line.sort_index()
        canvas.key(
            label, axes.plot(line.index, line.to_numpy(), color=colour, marker=marker, markersize=4.5)[0]
        )
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_xscale("log")
    axes.minorticks_off()
    ticks = widths[:: 1 + len(widths) // 9]
    axes.set_xticks(ticks, [f"{width:.3g}" for width in ticks])
    axes.yaxis.grid(True)
