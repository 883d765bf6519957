"""The exponential kernel, which says how much a row counts given its distance from the query."""

from __future__ import annotations

import math

import numpy as np

from lime_cli.rows import Floats

# In the sparse neighbourhood, the standard deviation of a step, as a share of the input's spread.
STEP = 0.5


def exponential_weight(squared_distance: Floats | float, width: float) -> Floats:
    return np.asarray(np.exp(-0.5 * squared_distance / width**2))


def row_weights(squared_distances: Floats, width: float, prior: Floats | None) -> Floats:
    """Weights (queries, samples), relative to the nearest row so that a tiny kernel cannot zero them all."""
    if prior is not None:
        squared_distances = np.where(prior > 0, squared_distances, np.finfo(float).max ** 0.5)
    weights = exponential_weight(squared_distances - squared_distances.min(axis=1, keepdims=True), width)
    return weights if prior is None else weights * prior


def narrowed(width: float) -> float:
    """The standard deviation of a standard normal density multiplied by the kernel."""
    return 1 / math.sqrt(1 + 1 / width**2)
