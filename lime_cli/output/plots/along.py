"""The two axes of a curve: an input's values along one, and the model's score along the other."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from lime_cli.output.plots.canvas import GRID, INK, Canvas, capitalized
from lime_cli.output.plots.ticks import round_ticks
from lime_cli.rows import Floats
from lime_cli.tables import MISSING_LEVEL

_NUMBERS_ROOM = 220.0  # points, beside the widest score labels and the missing point


class Along:
    """Numbers run from left to right, with the missing point apart from them. Levels run down the side,
    where long names fit. `points` are all those that will be placed."""

    def __init__(self, canvas: Canvas, *points: pd.DataFrame, measure: str = "") -> None:
        grid = pd.concat([rows[["Variable", "Value", "Number"]] for rows in points if len(rows)])
        score = capitalized(measure + canvas.score)
        self.canvas, self.axes = canvas, canvas.axes
        self.is_interval = bool(grid["Number"].notna().any())
        self.levels = pd.Index(grid.loc[grid["Number"].isna(), "Value"].unique())
        self.score_axis = self.axes.yaxis if self.is_interval else self.axes.xaxis
        self.score_axis.grid(True)
        if self.is_interval:
            canvas.x_label, canvas.y_label = grid["Variable"].iloc[0], score
            self._number_axis(grid["Number"].dropna().to_numpy())
        else:
            canvas.x_label = score
            canvas.rows(self.levels.tolist())
            canvas.height = max(canvas.height, 70)

    def _number_axis(self, numbers: Floats) -> None:
        self.low, self.high = low, high = numbers.min(), numbers.max()
        span = high - low or abs(high) or 1
        slack = 0.03 * (high - low)
        labels = round_ticks(low - slack, high + slack, bool((numbers % 1 == 0).all()), _NUMBERS_ROOM)
        self._missing_at = high + 0.2 * span
        if len(self.levels):
            labels[self._missing_at] = MISSING_LEVEL
            self.axes.axvline(high + 0.1 * span, color=GRID, linewidth=1)
        self.axes.set_xticks(list(labels), list(labels.values()))
        self.axes.set_xlim(low - 0.04 * span, high + (0.29 if len(self.levels) else 0.04) * span)

    def places(self, rows: pd.DataFrame) -> Floats:
        """Where rows lie along the input's axis: NaN for a level that is not shown."""
        if self.is_interval:
            return np.asarray(rows["Number"].fillna(self._missing_at), dtype=float)
        found = self.levels.get_indexer(rows["Value"])
        return np.where(found < 0, np.nan, found)

    def points(self, rows: pd.DataFrame, column: str, **style: Any) -> Line2D:
        return self.axes.plot(*self._xy(self.places(rows), rows[column]), linestyle="", **style)[0]

    def curve(
        self, rows: pd.DataFrame, column: str, marker: str = "", marks: float | None = None, **style: Any
    ) -> Line2D:
        """A line through the numbers. Levels and the missing point have no order, so they stand alone.

        `marks` is the distance between markers, as a share of the chart. By default every point has one.
        """
        is_joined = rows["Number"].notna() & (rows["Number"].count() > 1)
        sample = self.points(rows[~is_joined], column, marker=marker or "s", markersize=5.5, **style)
        if is_joined.any():
            (sample,) = self.axes.plot(
                rows["Number"][is_joined], rows[column][is_joined], marker=marker, markevery=marks, **style
            )
        return sample

    def faint_curves(self, rows: pd.DataFrame, column: str, colour: str, alpha: float) -> Line2D:
        """The curves of several reference rows, which follow one another and share a grid."""
        count = rows["Row"].nunique()
        lines = np.stack(self._xy(self.places(rows), rows[column]), axis=-1).reshape(count, -1, 2)
        if self.is_interval and len(self.levels):
            self.axes.plot(
                *lines[:, -1].T, "_", color=colour, alpha=alpha, markersize=12, markeredgewidth=0.7
            )
            lines = lines[:, :-1]
        self.axes.add_collection(LineCollection(list(lines), colors=colour, alpha=alpha, linewidths=0.7))
        return Line2D([], [], color=colour, linewidth=0.7)

    def errors(self, rows: pd.DataFrame, low: pd.Series, high: pd.Series) -> Patch:
        style: dict[str, Any] = {"color": INK, "alpha": 0.16}
        self.axes.fill_between(rows["Number"], low, high, linewidth=0, **style)
        alone = rows["Number"].isna()
        bars = self.axes.vlines if self.is_interval else self.axes.hlines
        bars(self.places(rows[alone]), low[alone], high[alone], linewidth=7, **style)
        return Patch(linewidth=0, **style)

    def level_line(self, score: float, **style: Any) -> Line2D:
        return (self.axes.axhline if self.is_interval else self.axes.axvline)(score, **style)

    def show_scores(self, scores: ArrayLike) -> None:
        """Make room for these scores. Rounding noise on a flat curve must not fill the chart."""
        known = np.asarray(scores, dtype=float)
        low, high = known[np.isfinite(known)].min(), known[np.isfinite(known)].max()
        is_flat = high - low <= 1e-7 * abs(high)
        pad = 0.1 * abs(high) or 1 if is_flat else 0.08 * (high - low)
        (self.axes.set_ylim if self.is_interval else self.axes.set_xlim)(low - pad, high + pad)
        self.canvas.numbers(self.score_axis)

    def _xy(self, places: ArrayLike, scores: ArrayLike) -> tuple[Floats, Floats]:
        pair = np.asarray(places, dtype=float), np.asarray(scores, dtype=float)
        return pair if self.is_interval else (pair[1], pair[0])
