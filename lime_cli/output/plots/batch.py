"""Charts of a whole batch."""

from __future__ import annotations

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Patch

from lime_cli.output.plots.along import Along
from lime_cli.output.plots.bars import draw_bars
from lime_cli.output.plots.canvas import INK, LOWERS, MUTED, RAISES, Canvas, sign_colour
from lime_cli.output.plots.effects import MOST_BARS, term_label
from lime_cli.output.text import number

# For each `Direction` of the summary, its words and its colour.
_DIRECTIONS = {
    "up": ("Higher values raise the score", RAISES),
    "down": ("Higher values lower the score", LOWERS),
    "both": ("Higher values do both", "#CC79A7"),
}
_NO_DIRECTION = ("No direction", MUTED)
_FEWEST = 10  # queries behind an average, so that it shows no single customer
_MOST_GROUPS = 20


def importance(canvas: Canvas, summary: pd.DataFrame, form: str) -> None:
    """`summary` is one target's rows of that table."""
    shown = summary.iloc[:MOST_BARS]
    rest = f" These are the largest of {len(summary):,}." if len(shown) < len(summary) else ""
    canvas.heading("What matters across the batch", f"Each bar is the mean size of the {form}.{rest}")
    canvas.labels(f"Mean size, in {canvas.score}")
    ways = [_DIRECTIONS.get(way, _NO_DIRECTION) for way in shown.get("Direction", [""] * len(shown))]
    labels = list(map(term_label, shown["Variable"], shown["Level"]))
    draw_bars(canvas, labels, shown["MeanAbsCenteredContribution"].tolist(), [colour for _, colour in ways])
    for words, colour in ways if set(ways) != {_NO_DIRECTION} else ():
        canvas.key(words, Patch(color=colour))


def shifts(canvas: Canvas, rows: pd.DataFrame) -> None:
    """`rows` are one target's parts of the change in the mean score between two runs, the largest first."""
    shown, total = rows.iloc[:MOST_BARS], rows["Shift"].sum()
    note = f"Target {rows['Target'].iloc[0]}. All {len(rows):,} parts add up to {number(total, 3)}."
    canvas.heading("What moved the mean score", note)
    canvas.labels("Change from A to B")
    draw_bars(canvas, shown["Input"].tolist(), shown["Shift"].tolist(), map(sign_colour, shown["Shift"]), "+")
    canvas.sign_key()


def shares(canvas: Canvas, rows: pd.DataFrame, form: str, shows_values: bool) -> None:
    """One input's contributions against its values."""
    rows = rows.assign(Value=rows["Level"], Number=rows["QueryValue"].where(rows["Level"] == ""))
    rows = rows[rows["Value"].isin(rows["Value"].value_counts().index[:_MOST_GROUPS])]
    name, means = rows["Variable"].iloc[0], _group_means(rows)
    canvas.heading(f"Contribution of {name}", f"The {form}, for {len(rows):,} queries.")
    if not shows_values and means.empty:
        canvas.note += f" No {_FEWEST} of them are alike, so no average is drawn."
        return
    along = Along(canvas, rows if shows_values else means, measure="contribution to ")
    along.level_line(0, color=INK, linewidth=0.8)
    if shows_values:
        signs = np.sign(rows["Effect"]).astype(int)
        colours = to_rgba_array(list(map(sign_colour, (-1, 0, 1))))[signs + 1]  # names are slow to parse
        canvas.axes.scatter(*along.xy(rows, "Effect"), 9, colours, alpha=0.4, linewidths=0, rasterized=True)
    if len(means):
        canvas.key("Average of like queries", along.curve(means, "Effect", color=INK, linewidth=1.4))
    along.show_scores([0, *(rows if shows_values else means)["Effect"]])


def _group_means(rows: pd.DataFrame) -> pd.DataFrame:
    """By level, and by groups of neighbouring numbers. Equal numbers share a group."""
    size = max(1.5 * _FEWEST, rows["Number"].count() / _MOST_GROUPS)
    bands = (rows["Number"].rank() // size).fillna(0).rename("Band")
    groups = rows.groupby(["Variable", "Value", bands], sort=False)
    means = groups[["Number", "Effect"]].mean()[groups.size() >= _FEWEST]
    return means.reset_index().sort_values("Number", kind="stable")


def fidelity(canvas: Canvas, r_squares: pd.Series) -> None:
    note = f"The share of the variation in {canvas.score} that each query's surrogate explains."
    canvas.heading("How well the surrogates fit", note)
    canvas.labels("R-square", "Queries")
    canvas.axes.hist(r_squares.dropna().clip(0, 1), bins=20, range=(0, 1), rwidth=0.9, color=MUTED)
    canvas.axes.locator_params("y", integer=True)
    canvas.axes.yaxis.grid(True)
