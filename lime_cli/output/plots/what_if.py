"""Charts of a query's own curve along one input: alone, among other rows, and against the surrogate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lime_cli.output.plots import dependence
from lime_cli.output.plots.along import Along
from lime_cli.output.plots.canvas import GOAL, INK, OWN_VALUE, QUERY, Canvas
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.curves import Dependence
from lime_cli.output.text import number
from lime_cli.tables import ESTIMATES, SUGGESTIONS, WHAT_IF


def own(canvas: Canvas, case: Case, variable: str, among: Dependence | None = None) -> None:
    curve = _curve(case, variable)
    change = _change(case, curve)
    if among:
        note = "The query's own curve among those of reference rows."
        canvas.heading(f"ICE curves of {variable}: {case.label}", note)
        along = Along(canvas, among.average, curve, change)
        scores = [*dependence.reference_curves(along, among), *curve["Prediction"]]
    else:
        note = "The model's score as this input changes and all others keep the query's values."
        canvas.heading(f"What if {variable} changed: {case.label}", note)
        # One scale for all of the query's curves, so that a weak input looks weak.
        along = Along(canvas, curve, change)
        scores = list(case.rows(WHAT_IF)["Prediction"])
    _own_curve(along, curve, "Query" if among else "Model")
    along.show_scores([*scores, *_goal(along, case, change)])


def local_fit(canvas: Canvas, case: Case, variable: str, reach: float) -> None:
    """The shade extends `reach` to each side of the query, and the surrogate's line twice as far."""
    term = case.rows(ESTIMATES).iloc[1:].query("Level == ''").set_index("Variable").loc[variable]
    value, slope = term["QueryValue"], term["Estimate"]
    note = f"The surrogate's slope is {number(slope, 3)}. All other inputs keep the query's values."
    canvas.heading(f"Local fit along {variable}: {case.label}", note)
    curve = _curve(case, variable).dropna(subset="Number")
    along, axes = Along(canvas, curve), canvas.axes
    _own_curve(along, curve, "Model")
    places = np.clip(value + reach * np.array([-2, 2]), along.low, along.high)
    line = case.scores["ExplainerPrediction"] + slope * (places - value)
    canvas.key("Surrogate", axes.plot(places, line, color=INK, dashes=(3, 1.5))[0])
    band = axes.axvspan(value - reach, value + reach, color=QUERY, alpha=0.08, linewidth=0, zorder=0)
    canvas.key("Kernel's reach", band)
    along.show_scores([*case.rows(WHAT_IF)["Prediction"], *line])


def _curve(case: Case, variable: str) -> pd.DataFrame:
    curves = case.rows(WHAT_IF)
    return curves[curves["Variable"] == variable]


def _own_curve(along: Along, curve: pd.DataFrame, label: str) -> None:
    along.canvas.key(label, along.curve(curve, "Prediction", "o", color=QUERY, zorder=3))
    own = curve[curve["IsQueryValue"]]
    diamond = along.points(own, "Prediction", marker="D", markersize=7, color=OWN_VALUE, mec=INK, zorder=5)
    along.canvas.key("Query's value", diamond)


def _change(case: Case, curve: pd.DataFrame) -> pd.DataFrame:
    """The point, if any, at which the curve's input alone reaches the goal. It may be off the grid."""
    rows = case.rows(SUGGESTIONS)
    rows = rows[(rows["Variable"] == curve["Variable"].iloc[0]) & (rows["Variable2"] == "")]
    return rows.assign(Number=pd.to_numeric(rows["Value"], "coerce") if curve["Number"].count() else np.nan)


def _goal(along: Along, case: Case, change: pd.DataFrame) -> Sequence[float]:
    """Draw the goal and the change that reaches it, and return the scores drawn."""
    if (suggestions := case.rows(SUGGESTIONS)).empty:
        return []
    side, goal = suggestions[["Side", "Goal"]].iloc[0]
    line = along.level_line(goal, color=GOAL, dashes=(3, 1.5), linewidth=1.3)
    along.canvas.key(f"Goal: {side} {goal:.9g}", line)
    if len(change):
        star = along.points(change, "NewPrediction", marker="*", ms=14, color=GOAL, mec="white", zorder=6)
        along.canvas.key("Reaches the goal", star)
    return [goal, *change["NewPrediction"]]
