"""Charts of a whole batch."""

from __future__ import annotations

import numpy as np
import pandas as pd

from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.bars import MOST_BARS, draw_bars
from lime_cli.output.plots.canvas import MUTED, Canvas
from lime_cli.output.plots.case import term_label
from lime_cli.tables import FIDELITY

_EDGES = np.linspace(0, 1, 21)


def importance(canvas: Canvas, summary: pd.DataFrame) -> None:
    """`summary` is one target's rows of that table."""
    shown = summary.iloc[:MOST_BARS]
    rest = f" These are the largest of {len(summary):,}." if len(shown) < len(summary) else ""
    canvas.heading(
        "What matters across the batch", f"The average size of each contribution to {canvas.score}.{rest}"
    )
    canvas.x_label = "Mean absolute centered contribution"
    labels = list(map(term_label, shown["Variable"], shown["Level"]))
    draw_bars(canvas, labels, shown["MeanAbsCenteredContribution"].tolist(), is_signed=False)


def fidelity(canvas: Canvas, run: FinishedRun, target: str) -> None:
    counts = np.zeros(len(_EDGES) - 1)
    for chunk in run.chunks(FIDELITY.name):
        counts += np.histogram(chunk.loc[chunk["Target"] == target, "RSquare"].dropna().clip(0, 1), _EDGES)[0]
    note = f"The share of the variation in {canvas.score} that each query's surrogate explains."
    canvas.heading("How well the surrogates fit", note)
    axes, canvas.x_label, canvas.y_label = canvas.axes, "R-square", "Queries"
    axes.bar(_EDGES[:-1] + 0.025, counts, width=0.045, color=MUTED)
    axes.set(xlim=(-0.01, 1.01), ylim=(0, 1.05 * max(1, counts.max())))
    axes.yaxis.grid(True)
    canvas.numbers(axes.yaxis, is_whole=True)
    canvas.numbers(axes.xaxis)
