"""The two axes of a curve: an input's values along one, and the model's score along the other."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from lime_cli.output.plots.canvas import GRID, INK, Canvas, capitalized, fitted
from lime_cli.rows import Floats


class Along:
    """Numbers run from left to right, with a missing value and special codes apart from them. Other levels
    run down the side, where long names fit. `points` are all those that will be placed."""

    def __init__(self, canvas: Canvas, *points: pd.DataFrame, measure: str = "") -> None:
        grid = pd.concat([rows[["Variable", "Value", "Number"]] for rows in points if len(rows)])
        score = capitalized(measure + canvas.score)
        self.canvas, self.axes = canvas, canvas.axes
        self.is_interval = bool(grid["Number"].notna().any())
        self.levels = pd.Index(grid.loc[grid["Number"].isna(), "Value"].unique())
        self._places = np.arange(len(self.levels), dtype=float)
        self.axes.grid(axis="y" if self.is_interval else "x")
        if self.is_interval:
            canvas.labels(grid["Variable"].iloc[0], score)
            self._number_axis(grid["Number"].dropna().to_numpy())
        else:
            canvas.labels(score)
            canvas.rows(self.levels.tolist())
            canvas.height = max(canvas.height, 70)

    def _number_axis(self, numbers: Floats) -> None:
        self.low, self.high = low, high = numbers.min(), numbers.max()
        span = high - low or abs(high) or 1
        locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=bool((numbers % 1 == 0).all()))
        ticks = np.array(locator.tick_values(low, high) if low < high else [low])
        self.axes.set_xticks(ticks[abs(ticks - (low + high) / 2) <= 0.53 * span])
        self._places = high + span * (0.22 + 0.15 * self._places)
        if len(self.levels):
            labels = [fitted(level, 20) for level in self.levels]
            slant = (
                {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
                if len("".join(labels)) > 10
                else {}
            )
            self.axes.set_xticks(self._places, labels, minor=True, **slant)
            self.axes.axvline(high + 0.1 * span, color=GRID, linewidth=1)
        self.axes.set_xlim(low - 0.04 * span, (self._places + 0.06 * span).max(initial=high) + 0.04 * span)

    def xy(self, rows: pd.DataFrame, column: str) -> tuple[Floats, Floats]:
        pair = self._place(rows), rows[column].to_numpy(float)
        return pair if self.is_interval else (pair[1], pair[0])

    def _place(self, rows: pd.DataFrame) -> Floats:
        """Where rows lie along the input's axis: NaN for a level that is not shown."""
        of_level = np.append(self._places, np.nan)[self.levels.get_indexer(rows["Value"])]
        return np.asarray(np.where(rows["Number"].isna(), of_level, rows["Number"]), dtype=float)

    def points(self, rows: pd.DataFrame, column: str, **style: Any) -> Line2D:
        return self.axes.plot(*self.xy(rows, column), linestyle="", **style)[0]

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
        if self.is_interval:
            self.points(rows[rows["Number"].isna()], column, marker="_", color=colour, alpha=alpha, ms=12)
        joined = rows.dropna(subset="Number") if self.is_interval else rows
        lines = np.stack(self.xy(joined, column), axis=-1).reshape(rows["Row"].nunique(), -1, 2)
        self.axes.add_collection(LineCollection(list(lines), colors=colour, alpha=alpha, linewidths=0.7))
        return Line2D([], [], color=colour, linewidth=0.7)

    def errors(self, rows: pd.DataFrame, low: pd.Series, high: pd.Series) -> Patch:
        style: dict[str, Any] = {"color": INK, "alpha": 0.16}
        self.axes.fill_between(rows["Number"], low, high, linewidth=0, **style)
        alone = rows["Number"].isna()
        bars = self.axes.vlines if self.is_interval else self.axes.hlines
        bars(self._place(rows[alone]), low[alone], high[alone], linewidth=7, **style)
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
