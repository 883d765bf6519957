"""The heat map of a pair of inputs."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from lime_cli.output.plots.canvas import LINE, RAISES, Canvas, fitted
from lime_cli.output.plots.effects import plain_number

_HEAT = LinearSegmentedColormap.from_list("heat", ["#FFF6EC", "#F6B071", RAISES, "#5C2300"])
_MOST_LABELS = 21


def heat_map(canvas: Canvas, pair: pd.DataFrame) -> None:
    """Every grid point gets a cell of one size, so that crowded values stay visible."""
    seconds = (pair["Value"] == pair["Value"].iloc[0]).cummin().sum()  # the second input varies fastest
    across, side = pair["Variable"].iloc[0], pair["Variable2"].iloc[0]
    note = f"Darker is a higher average {canvas.score}. Each cell is one point of the grid."
    canvas.heading(f"Partial dependence on {across} and {side}", note)
    canvas.labels(across, side)
    axes, scores = canvas.axes, pair["MeanPrediction"].to_numpy().reshape(-1, seconds).T
    cells = axes.imshow(scores, cmap=_HEAT, origin="lower", aspect="auto", interpolation="none")
    canvas.figure.colorbar(cells, cax=axes.inset_axes((1.03, 0, 0.035, 1))).outline.set_visible(False)
    axes.set_xticks(*_ticks(pair[["Value", "Number"]].iloc[::seconds]), rotation=90)
    axes.set_yticks(*_ticks(pair[["Value2", "Number2"]].iloc[:seconds]))
    canvas.height = LINE * float(3 + np.clip(seconds, 12, _MOST_LABELS))


def _ticks(points: pd.DataFrame) -> tuple[range, list[str]]:
    """Evenly spaced labels that end with the last, which may be the missing point."""
    labels = [fitted(text, 16) if math.isnan(x) else plain_number(x) for text, x in points.to_numpy()]
    step = math.ceil(len(labels) / _MOST_LABELS)
    places = range((len(labels) - 1) % step, len(labels), step)
    return places, [labels[place] for place in places]
