"""Charts of the model as a whole: partial dependence, and the ICE curves behind it."""

from __future__ import annotations

import pandas as pd

from lime_cli.output.plots.along import Along
from lime_cli.output.plots.canvas import FAINT, INK, MARKERS, MUTED, SERIES, Canvas
from lime_cli.output.plots.curves import Dependence


def average(canvas: Canvas, of: Dependence, scores: pd.Series, has_rug: bool) -> None:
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
    if along.is_interval and has_rug:
        _rug(canvas, of.rows["Number"].dropna().sort_values())


def _rug(canvas: Canvas, numbers: pd.Series) -> None:
    shown = numbers.iloc[:: 1 + len(numbers) // 200]
    place = canvas.axes.get_xaxis_transform()
    (rug,) = canvas.axes.plot(shown, 0 * shown, "|", transform=place, color=MUTED, markersize=10, mew=0.5)
    canvas.key("Reference values", rug)


def ice(canvas: Canvas, of: Dependence) -> None:
    canvas.heading(
        f"ICE curves of {of.variable}", "Each line is one reference row, with only this input changed."
    )
    along = Along(canvas, of.average)
    along.show_scores(reference_curves(along, of))


def reference_curves(along: Along, of: Dependence) -> list[float]:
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
        colour = SERIES[place % len(SERIES)]
        marker = MARKERS[(place + place // len(SERIES)) % len(MARKERS)]
        if len(own := of.curves[of.curves["Cluster"] == cluster]):
            along.faint_curves(own, "CenteredPrediction", colour, 0.2)
        line = along.curve(mean, "Mean", marker, marks=0.15, color=colour, linewidth=2.2, zorder=3)
        line.set_markersize(5)
        canvas.key(f"Group {cluster}: {mean['Weight'].iloc[0]:.0%} of rows", line)
    along.show_scores([*of.curves["CenteredPrediction"], *of.clusters["Mean"]])
