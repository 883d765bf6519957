"""From a model's raw scores, (scores, rows), to its wanted outputs, (outputs, rows)."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lime_cli.rows import Floats

Link = Callable[[Floats, list[int]], Floats]


def identity(scores: Floats, outputs: list[int]) -> Floats:
    return scores[outputs]


def exponential(scores: Floats, outputs: list[int]) -> Floats:
    return np.exp(scores[outputs])


def margins(scores: Floats, outputs: list[int]) -> Floats:
    """Each class's decision score. One score stands for two classes."""
    return np.array([[-1.0], [1.0]])[outputs] * scores if len(scores) == 1 else scores[outputs]


def probabilities(scores: Floats, outputs: list[int]) -> Floats:
    """The logistic function of one score, which stands for two classes, or the softmax of several."""
    if len(scores) == 1:
        shares: Floats = np.array([[1.0], [-1.0]])[outputs] * scores
        np.exp(shares, out=shares)
        shares += 1
        np.reciprocal(shares, out=shares)
    else:
        odds = np.exp(scores - scores.max(axis=0))
        shares = odds[outputs] / sum(odds)  # in one order, however many rows there are
    return shares
