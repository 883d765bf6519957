"""Partial dependence, reasons and goals on the console."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.output.layout import bullets, headed, more
from lime_cli.output.text import number, paragraph, printable
from lime_cli.tables import (
    DEPENDENCE,
    DEPENDENCE_SUMMARY,
    MISSING_LEVEL,
    REASON_GAPS,
    REASONS,
    SUGGESTIONS,
    scores_table,
)

_MOST_INPUTS = 20
_MOST_CURVES = 3
_MOST_POINTS = 12


def dependence(tables: Mapping[str, pd.DataFrame]) -> str:
    """For each target the inputs whose curves move most, and the first few of those curves."""
    if DEPENDENCE_SUMMARY.name not in tables:
        return ""
    by_target = tables[DEPENDENCE_SUMMARY.name].groupby("Target", sort=False)
    points = tables[DEPENDENCE.name]
    return "\n\n".join(
        part
        for target, summary in by_target
        for part in _dependence(str(target), summary, points[points["Target"] == target])
    )


def _dependence(target: str, summary: pd.DataFrame, points: pd.DataFrame) -> Iterator[str]:
    shown = summary.sort_values("Range", ascending=False, kind="stable").head(_MOST_INPUTS)
    names = [" x ".join(filter(None, pair)) for pair in shown[["Variable", "Variable2"]].to_numpy()]
    frame = shown.assign(Variable=names)[
        ["Variable", "Range", "Disagreement", "CorrelatedWith", "Correlation"]
    ]
    yield headed(f"{DEPENDENCE_SUMMARY.title}: target {target}", frame)
    if len(summary) > len(shown):
        yield more(len(summary) - len(shown), DEPENDENCE_SUMMARY.name)
    doubts = [
        f"{name}: {sentence}"
        for name, cell in zip(names, shown["Flags"], strict=True)
        for sentence in flags.sentences(cell)
    ]
    if doubts:
        yield bullets(doubts)
    curves = points[points["Variable2"] == ""]
    for name in shown.loc[shown["Variable2"] == "", "Variable"].head(_MOST_CURVES):
        yield _curve(f"{DEPENDENCE.title}: {name}, target {target}", curves[curves["Variable"] == name])


def _curve(title: str, points: pd.DataFrame) -> str:
    """Both ends of the curve are always shown, and so is the missing point that may follow it."""
    last = len(points) - 1
    end = max(last - int(points["Value"].iloc[last] == MISSING_LEVEL), 0)
    places = np.linspace(0, end, _MOST_POINTS - (end < last)).round().astype(int)
    shown = points.iloc[np.union1d(places, [last])]
    values = [
        text if np.isnan(value) else number(value) for text, value in shown[["Value", "Number"]].to_numpy()
    ]
    frame = shown.assign(Value=values)[["Value", "MeanPrediction", "StdErr"]]
    thinned = f" ({len(shown)} of {len(points)} points)" if len(shown) < len(points) else ""
    return headed(title + thinned, frame)


def for_query(
    tables: Mapping[str, pd.DataFrame], rows: Callable[[str], pd.DataFrame], case: str
) -> Iterator[str]:
    """The reasons and the goal of one query and target, whose part of each table `rows` gives."""
    if REASON_GAPS.name in tables and len(rows(REASON_GAPS.name)):
        gap = rows(REASON_GAPS.name).iloc[0]
        yield from _reasons(f"{REASONS.title}: {case}", rows(REASONS.name), gap)
        scores = rows(scores_table(tables))
        said = flags.sentences(scores["Flags"].iloc[0])
        yield bullets(doubt for doubt in flags.sentences(gap["Flags"]) if doubt not in said)
    if SUGGESTIONS.name in tables:
        yield _goal(f"{SUGGESTIONS.title}: {case}", rows(SUGGESTIONS.name))


def _reasons(title: str, reasons: pd.DataFrame, gap: pd.Series) -> Iterator[str]:
    side = "above" if gap["Gap"] >= 0 else "below"
    score, size, baseline = map(number, (gap["ModelPrediction"], abs(gap["Gap"]), gap["Baseline"]))
    summary = f"The score of {score} is {size} {side} the baseline of {baseline}."
    if len(reasons):
        yield headed(title, reasons[["Rank", "Variable", "Effect", "StdErr", "Text"]])
        yield paragraph(f"{summary} {gap['Note']}")
    else:
        yield f"{printable(title)}\n\n{summary} {gap['Note']}"


def _goal(title: str, suggestions: pd.DataFrame) -> str:
    first = suggestions.iloc[0]
    score, goal = _apart(first["ModelPrediction"], first["Goal"]), first["Goal"]
    summary = f"The score is {score}, and the goal is {first['Side']} {goal:.12g}."
    if first["Outcome"] in ("met", "none"):
        return "\n\n".join([printable(title), paragraph(f"{summary} {first['Text']}")])
    changes = suggestions[["Text", "NewPrediction"]].to_numpy()
    ways = [f"{text} The score is then {_apart(new, goal)}." for text, new in changes]
    lead = " Each of these reaches it; the first is the smallest." if len(ways) > 1 else ""
    return "\n\n".join([printable(title), paragraph(summary + lead), bullets(ways)])


def _apart(score: float, goal: float) -> str:
    """With enough digits to show on which side of the goal the score lies."""
    texts = (number(score, digits) for digits in range(4, 11))
    return next((text for text in texts if float(text) != goal), number(score))
