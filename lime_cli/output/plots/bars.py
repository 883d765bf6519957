"""Charts of horizontal bars."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from lime_cli.output.plots.canvas import INK, Canvas, capitalized, sign_colour
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.effects import Form, waterfalls
from lime_cli.output.text import number


def effects(canvas: Canvas, case: Case, form: Form, title: str) -> None:
    steps = waterfalls(case.rows, case.run, form)
    form = Form.of_reasons(case.run) if steps["AreReasons"].any() else form
    sizes = steps["Effect"].tolist()
    end, model = case.scores[form.end], case.scores["ModelPrediction"]
    note = f"The bars lead from {number(end - np.nansum(sizes))} ({form.start}) to {number(end)}."
    if form.end != "ModelPrediction":
        note += f" The model gives {number(model)}."
    if steps["AreReasons"].any():
        note += " Numbers mark reasons."
    canvas.heading(f"{title}: {case.label}", note)
    canvas.labels(capitalized(form.name))
    draw_bars(canvas, steps["Label"].tolist(), sizes, map(sign_colour, sizes), "+")
    canvas.sign_key()


def draw_bars(
    canvas: Canvas, labels: Sequence[str], values: Sequence[float], colours: Iterable[str], sign: str = ""
) -> None:
    axes, lengths = canvas.axes, np.nan_to_num(np.array(values, dtype=float))
    axes.barh(range(len(labels)), lengths, height=0.68, color=list(colours))
    axes.axvline(0, color=INK, linewidth=0.8)
    # The figures stand in a column of their own, where no bar can run into them.
    for row, text in enumerate(_figures(values, np.abs(lengths).max(initial=0), sign)):
        axes.annotate(text, (1.03, row), xycoords=("axes fraction", "data"), va="center_baseline")
    canvas.rows(labels or [""])
    axes.locator_params("x", nbins=4)
    axes.xaxis.grid(True)


def _figures(values: Sequence[float], largest: float, sign: str) -> list[str]:
    """All to the decimal place that gives the largest three digits."""
    style = f".{max(0, 2 - math.floor(math.log10(largest)))}f" if 1e-5 < largest < 1e9 else ".2e"
    texts = ("no estimate" if math.isnan(v) else format(v, sign + style) if v else "0" for v in values)
    return [text.replace("-", "−") for text in texts]
