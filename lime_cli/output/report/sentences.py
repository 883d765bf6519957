"""A curve of partial dependence in words."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from lime_cli.output.plots.curves import Dependence
from lime_cli.output.plots.effects import plain_number
from lime_cli.output.text import number
from lime_cli.rows import Floats

_SLIGHT, _LEVEL = 0.1, 0.02  # of a curve's range: a turn that is not worth a word, and no change at all


def describe(curve: Dependence, pairs: pd.DataFrame) -> Iterator[str]:
    """`pairs` are the target's interactions, the strongest first."""
    points = curve.average.assign(Score=[number(score, 3) for score in curve.average["MeanPrediction"]])
    numbers, levels = points.dropna(subset="Number"), points[points["Number"].isna()]
    if curve.summary["Range"] <= 1e-9 * points["MeanPrediction"].abs().max():
        yield "The average score does not change."
    elif curve.is_pair or len(numbers) < 2:
        names = points["Value"] + (" and " + points["Value2"] if curve.is_pair else "")
        high, low = points["MeanPrediction"].idxmax(), points["MeanPrediction"].idxmin()
        yield f"The average score is highest at {names[high]} ({points['Score'][high]}),"
        yield f"and lowest at {names[low]} ({points['Score'][low]})."
    else:
        yield from _shape(curve.variable, numbers["Number"].to_numpy(), numbers["MeanPrediction"].to_numpy())
        yield from (f"For {row.Value} it is {row.Score}." for row in levels.itertuples())
    for row in () if curve.is_pair else pairs.itertuples():
        if curve.variable in (row.Variable, row.Variable2) and row.Strength > 0:
            other = row.Variable2 if row.Variable == curve.variable else row.Variable
            yield f"It interacts most with {other} (strength {number(row.Strength, 2)})."
            return


def _shape(name: str, values: Floats, scores: Floats) -> Iterator[str]:
    if not (span := np.ptp(scores)):
        yield f"Along the numbers the average score stays at {number(scores[0], 3)}."
        return
    ends = scores[[0, -1]]
    turns = [int(scores.argmax())] if scores.max() - ends.max() > _SLIGHT * span else []
    turns += [int(scores.argmin())] if ends.min() - scores.min() > _SLIGHT * span else []
    settled = np.flatnonzero(abs(scores - scores[-1]) > _LEVEL * span)[-1] + 1
    is_level = values[-1] - values[settled] > 0.2 * np.ptp(values)
    stops = [0, *sorted(turns), settled if is_level else len(scores) - 1]
    places = [f"{number(scores[stop], 3)} at {plain_number(values[stop])}" for stop in stops]
    ways = ["rises" if after > before else "falls" for before, after in pairwise(scores[stops])]
    legs = ", then ".join(f"{way} to {place}" for way, place in zip(ways, places[1:], strict=True))
    yield f"Along {name}, the average score starts from {places[0]} and {legs}."
    if is_level:
        yield "Beyond that it is level."
    # The narrowest stretch that holds half of all the movement is where the curve bends.
    moved = np.append(0, np.abs(np.diff(scores)).cumsum())
    starts = np.flatnonzero(moved <= moved[-1] / 2)
    lasts = np.searchsorted(moved, moved[starts] + moved[-1] / 2).clip(max=len(moved) - 1)
    first, last = min(zip(values[starts], values[lasts], strict=True), key=lambda pair: pair[1] - pair[0])
    if last - first < 0.35 * np.ptp(values):
        yield f"Half or more of the change comes between {plain_number(first)} and {plain_number(last)}."
