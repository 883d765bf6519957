"""Charts of the model as a whole: partial dependence, and the ICE curves behind it."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap

from lime_cli.output.plots.along import Along
from lime_cli.output.plots.canvas import FAINT, INK, MARKERS, MUTED, RAISES, SERIES, WIDTH, Canvas
from lime_cli.output.plots.curves import Dependence
from lime_cli.output.plots.lettering import fitted, plain_number, widest

_HEAT = LinearSegmentedColormap.from_list("heat", ["#FFF6EC", "#F6B071", RAISES, "#5C2300"])


def average(canvas: Canvas, of: Dependence, scores: pd.Series) -> None:
    """`scores` are those of all inputs. On their common scale a weak input looks weak."""
    left_out = of.summary["LeftOutShare"]
    note = f"The average score of {of.summary['Rows']:,} reference rows, with this input set to each value."
    note += f" Levels with {left_out:.1%} of the rows are left out." if left_out > 0 else ""
    canvas.heading(f"Partial dependence on {of.variable}", note)
    along = Along(canvas, of.average, measure="average ")
    mean, margin = of.average["MeanPrediction"], 2 * of.average["StdErr"].fillna(0)
    canvas.key("Average", along.curve(of.average, "MeanPrediction", color=INK))
    canvas.key("± 2 standard errors", along.errors(of.average, mean - margin, mean + margin))
    along.show_scores([*scores, *(mean - margin), *(mean + margin)])
    if along.is_interval:
        _rug(canvas, of.rows["Number"].dropna().sort_values())


def _rug(canvas: Canvas, numbers: pd.Series) -> None:
    shown = numbers.iloc[:: 1 + len(numbers) // 200]
    place = canvas.axes.get_xaxis_transform()
    strokes = (
        np.repeat(shown.to_numpy(), 3),
        np.tile([0, 0.04, np.nan], len(shown)),
    )  # one path is far smaller
    canvas.axes.plot(*strokes, transform=place, scaley=False, color=MUTED, alpha=0.6, linewidth=0.6)
    canvas.key("Reference values", canvas.axes.plot([], [], "|", color=MUTED, markersize=7)[0])


def ice(canvas: Canvas, of: Dependence) -> None:
    canvas.heading(
        f"ICE curves of {of.variable}", "Each line is one reference row, with only this input changed."
    )
    along = Along(canvas, of.average)
    along.show_scores(context(along, of))


def context(along: Along, of: Dependence) -> list[float]:
    """Draw the reference rows faint and their average bold, and return the scores drawn."""
    curves = of.curves
    label = f"{curves['Row'].nunique()} reference rows"
    along.canvas.key(label, along.faint_curves(curves, "Prediction", FAINT, 0.45))
    along.canvas.key("Average", along.curve(of.average, "MeanPrediction", color=INK, linewidth=2.4))
    return [*curves["Prediction"], *of.average["MeanPrediction"]]


def clusters(canvas: Canvas, of: Dependence) -> None:
    note = "Rows grouped by shape, each from its first point. Group averages are bold."
    canvas.heading(f"Clustered ICE curves of {of.variable}", note)
    along = Along(canvas, of.average, measure="change in ")
    for place, (cluster, mean) in enumerate(of.clusters.groupby("Cluster")):
        colour, marker = SERIES[place % len(SERIES)], MARKERS[(place + place // len(SERIES)) % len(MARKERS)]
        if len(own := of.curves[of.curves["Cluster"] == cluster]):
            along.faint_curves(own, "CenteredPrediction", colour, 0.2)
        line = along.curve(mean, "Mean", marker, marks=0.15, color=colour, linewidth=2.2, zorder=3)
        line.set_markersize(5)
        canvas.key(f"Group {cluster}: {mean['Weight'].iloc[0]:.0%} of rows", line)
    along.show_scores([*of.curves["CenteredPrediction"], *of.clusters["Mean"]])


def heat_map(canvas: Canvas, pair: pd.DataFrame) -> None:
    """Every grid point gets a cell of one size, so that crowded values stay visible."""
    first, second = pair[["Variable", "Variable2"]].iloc[0]
    note = f"Darker is a higher average {canvas.score}. Each cell is one point of the grid."
    canvas.heading(f"Partial dependence on {first} and {second}", note)
    across, up = _cell_labels(pair, "Value", "Number"), _cell_labels(pair, "Value2", "Number2")
    scores = pair["MeanPrediction"].to_numpy().reshape(len(across), len(up))
    if pair["Number"].isna().all() and (
        pair["Number2"].notna().any() or len("".join(across)) > len("".join(up))
    ):
        first, second, across, up, scores = second, first, up, across, scores.T  # long names fit at the side
    axes, canvas.x_label, canvas.y_label, canvas.right = canvas.axes, first, second, 62
    canvas.height = float(np.clip(12 * len(up), 110, 252))
    are_levels = pair[["Number", "Number2"]].isna().all().any()  # which read downwards
    cells = axes.imshow(
        scores.T, cmap=_HEAT, origin="upper" if are_levels else "lower", aspect="auto", interpolation="none"
    )
    axes.set_yticks(*_some_ticks([fitted(label, 90) for label in up], canvas.height // 12))
    _cross_ticks(
        canvas,
        across,
        WIDTH - canvas.right - min(90, widest(up)) - 14,
        is_interval=pair[["Number", "Number2"]].notna().any(axis=None),
    )
    scale = canvas.figure.colorbar(cells, cax=axes.inset_axes((1.03, 0, 0.035, 1)))
    scale.outline.set_visible(False)
    canvas.numbers(scale.ax.yaxis)


def _cell_labels(pair: pd.DataFrame, value: str, as_number: str) -> list[str]:
    points = pair[[value, as_number]].drop_duplicates(value).itertuples(index=False)
    return [text if math.isnan(x) else plain_number(x) for text, x in points]


def _cross_ticks(canvas: Canvas, labels: list[str], room: float, is_interval: bool) -> None:
    """Some of the numbers, or all levels, upright if they do not fit side by side."""
    fitting = max(1, room // (widest(labels) + 4))
    if is_interval or len(labels) <= fitting:
        canvas.axes.set_xticks(*_some_ticks(labels, fitting))
        return
    places, shown = _some_ticks([fitted(label, 90) for label in labels], room // 9)
    canvas.axes.set_xticks(places, shown, rotation=90)
    canvas.below = widest(shown) + 4


def _some_ticks(labels: list[str], most: float) -> tuple[range, list[str]]:
    """Evenly spaced labels that end with the last, which may be the missing point."""
    step = math.ceil(len(labels) / most)
    places = range((len(labels) - 1) % step, len(labels), step)
    return places, [labels[place] for place in places]
