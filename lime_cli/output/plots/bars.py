"""Charts of horizontal bars: a query's contributions, and its reasons."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from lime_cli.output.plots import effects
from lime_cli.output.plots.canvas import INK, Canvas, capitalized, sign_colour
from lime_cli.output.plots.case import Case
from lime_cli.output.plots.effects import Form
from lime_cli.output.text import number
from lime_cli.tables import REASON_EFFECTS, REASON_GAPS, REASONS

MOST_BARS = 15


def contributions(canvas: Canvas, case: Case, form: Form) -> None:
    canvas.title = f"Contributions: {case.label}"
    _signed_bars(canvas, case.contributions(form.column), form, case.fidelity)


def reasons(canvas: Canvas, case: Case) -> None:
    canvas.title = f"Why this score: {case.label}"
    rows = effects.reason_effects(case.rows(REASON_EFFECTS), case.rows(REASONS), case.contributions())
    _signed_bars(canvas, rows, Form.of_reasons(case.run), case.rows(REASON_GAPS).iloc[0])
    canvas.note += " Numbers mark the reasons."


def _signed_bars(canvas: Canvas, rows: pd.DataFrame, form: Form, scores: pd.Series) -> None:
    steps, end, model = effects.steps(rows, MOST_BARS), scores[form.end], number(scores["ModelPrediction"])
    whose = (
        "the model's" if form.end == "ModelPrediction" else f"the surrogate's {number(end)}. The model gives"
    )
    canvas.note = (
        f"The bars lead from {number(end - steps['Effect'].sum())} ({form.start}) to {whose} {model}."
    )
    canvas.labels(capitalized(form.name))
    draw_bars(
        canvas, steps["Label"].tolist(), steps["Effect"].tolist(), map(sign_colour, steps["Effect"]), "+"
    )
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
