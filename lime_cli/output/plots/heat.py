"""The heat map of a pair of inputs."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from lime_cli.output.plots.canvas import LINE, RAISES, WIDTH, Canvas
from lime_cli.output.plots.lettering import SIZE, fitted, plain_number, widest

_HEAT = LinearSegmentedColormap.from_list("heat", ["#FFF6EC", "#F6B071", RAISES, "#5C2300"])
_LABEL_ROOM, _SCALE_ROOM = 90, 62


@dataclass(frozen=True)
class _Side:
    name: str
    labels: list[str]
    is_interval: bool

    @classmethod
    def of(cls, rows: pd.DataFrame, suffix: str) -> _Side:
        points = rows[[f"Value{suffix}", f"Number{suffix}"]]
        labels = [
            fitted(text, _LABEL_ROOM) if math.isnan(x) else plain_number(x) for text, x in points.to_numpy()
        ]
        return cls(rows[f"Variable{suffix}"].iloc[0], labels, bool(rows[f"Number{suffix}"].count()))

    @property
    def letters(self) -> int:
        """Those that must be shown: numbers can be skipped, and levels cannot."""
        return 0 if self.is_interval else len("".join(self.labels))

    def ticks(self, most: float) -> tuple[range, list[str]]:
        """Evenly spaced labels that end with the last, which may be the missing point."""
        step = math.ceil(len(self.labels) / max(1, most))
        places = range((len(self.labels) - 1) % step, len(self.labels), step)
        return places, [self.labels[place] for place in places]


def heat_map(canvas: Canvas, pair: pd.DataFrame) -> None:
    """Every grid point gets a cell of one size, so that crowded values stay visible."""
    seconds = (pair["Value"] == pair["Value"].iloc[0]).cummin().sum()  # the second input varies fastest
    across, side = _Side.of(pair.iloc[::seconds], ""), _Side.of(pair.iloc[:seconds], "2")
    note = f"Darker is a higher average {canvas.score}. Each cell is one point of the grid."
    canvas.heading(f"Partial dependence on {across.name} and {side.name}", note)
    scores = pair["MeanPrediction"].to_numpy().reshape(len(across.labels), len(side.labels)).T
    if across.letters > side.letters:
        across, side, scores = side, across, scores.T
    axes = canvas.axes
    cells = axes.imshow(
        scores,
        cmap=_HEAT,
        origin="lower" if side.is_interval else "upper",
        aspect="auto",
        interpolation="none",
    )
    scale = canvas.figure.colorbar(cells, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    scale.outline.set_visible(False)
    canvas.numbers(scale.ax.yaxis)
    _label_sides(canvas, across, side)


def _label_sides(canvas: Canvas, across: _Side, side: _Side) -> None:
    canvas.x_label, canvas.y_label, canvas.right = across.name, side.name, _SCALE_ROOM
    canvas.height = LINE * float(np.clip(len(side.labels), 9, 21))
    canvas.axes.set_yticks(*side.ticks(canvas.height // LINE))
    room = WIDTH - canvas.left - canvas.right
    side_by_side = room // (widest(across.labels) + 4)
    if across.is_interval or len(across.labels) <= side_by_side:
        canvas.axes.set_xticks(*across.ticks(side_by_side))
    else:
        canvas.axes.set_xticks(*across.ticks(room // SIZE), rotation=90)
        canvas.below = widest(across.labels) + 4
