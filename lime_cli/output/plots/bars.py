"""Charts of horizontal bars: a query's contributions, and its reasons."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.canvas import EDGE, INK, MUTED, Canvas, capitalized, sign_colour
from lime_cli.output.plots.case import Case, largest_first
from lime_cli.output.plots.lettering import widest
from lime_cli.output.text import number
from lime_cli.tables import REASON_EFFECTS, REASON_GAPS, REASONS

MOST_BARS = 15


def contributions(canvas: Canvas, case: Case, is_sas: bool, run: FinishedRun) -> None:
    parts = case.contributions("Contribution" if is_sas else "CenteredContribution")
    total, model = case.fidelity["ExplainerPrediction"], number(case.fidelity["ModelPrediction"])
    origin = "the intercept" if is_sas or case.kind != "table" else "at the reference averages"
    start = number(total - parts["Effect"].sum())
    way = f"{start} ({origin}) to the surrogate's {number(total)}. The model gives"
    if is_sas and case.kind == "table":  # for parts the two forms are the same
        canvas.x_label = "SAS form: estimate × value"
    else:
        canvas.x_label = capitalized(run.contributions)
        way = f"the baseline, {number(case.fidelity['Baseline'])}, to the model's" if run.has_shares else way
    canvas.heading(f"Contributions: {case.label}", f"The bars lead from {way} {model}.")
    _signed_bars(canvas, parts["Label"].tolist(), parts["Effect"].tolist())


def reasons(canvas: Canvas, case: Case) -> None:
    gap, ranks = case.rows(REASON_GAPS).iloc[0], case.rows(REASONS).set_index("Variable")["Rank"]
    canvas.heading(
        f"Why this score: {case.label}",
        f"The bars lead from the baseline, {number(gap['Baseline'])}, to the model's "
        f"{number(gap['ModelPrediction'])}. Numbers mark the reasons.",
    )
    effects = largest_first(case.rows(REASON_EFFECTS))
    labels = [f"{ranks[name]}. {name}" if name in ranks else name for name in effects["Variable"]]
    canvas.x_label = "Shapley effect, from the model itself"
    _signed_bars(canvas, labels, effects["Effect"].tolist())


def _signed_bars(canvas: Canvas, labels: list[str], values: list[float]) -> None:
    """The largest come first. Zeros and those past the limit share the last bar, so all add up."""
    kept = min(MOST_BARS - 1, sum(value != 0 for value in values))
    if len(labels) > kept + 1:
        labels = [*labels[:kept], f"{len(labels) - kept:,} others" if kept else f"All {len(labels):,}"]
        values = [*values[:kept], float(np.nansum(values[kept:]))]
    draw_bars(canvas, labels, values, is_signed=True)
    canvas.sign_key()


def draw_bars(canvas: Canvas, labels: Sequence[str], values: Sequence[float], is_signed: bool) -> None:
    axes, lengths = canvas.axes, np.nan_to_num(np.array(values, dtype=float))
    axes.barh(
        range(len(labels)), lengths, height=0.68, color=list(map(sign_colour, values)) if is_signed else MUTED
    )
    axes.axvline(0, color=INK, linewidth=0.8)
    # The figures stand in a column of their own, where no bar can run into them.
    figures = _figures(values, np.abs(lengths).max(initial=0), "+" if is_signed else "")
    canvas.right = widest(figures) + 2 * EDGE
    for row, text in enumerate(figures):
        axes.annotate(
            text,
            (1, row),
            (canvas.right - EDGE, 0),
            ("axes fraction", "data"),
            "offset points",
            ha="right",
            va="center_baseline",
        )
    low, high = lengths.min(initial=0), lengths.max(initial=0)
    pad = 0.04 * (high - low) or 1
    axes.set_xlim(low - pad * is_signed, high + pad)
    canvas.rows(labels)
    canvas.numbers(axes.xaxis)
    axes.xaxis.grid(True)


def _figures(values: Sequence[float], largest: float, sign: str) -> list[str]:
    """All to the decimal place that gives the largest three digits."""
    style = f".{max(0, 2 - math.floor(math.log10(largest)))}f" if 1e-5 < largest < 1e9 else ".2e"
    texts = ("no estimate" if math.isnan(v) else format(v, sign + style) if v else "0" for v in values)
    return [text.replace("-", "−") for text in texts]
