"""Support vector machines with a radial kernel, as matrix products instead of libsvm's loop over rows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit

from lime_cli.models.fast.preparation import Prepared
from lime_cli.models.fast.steps import Unsupported
from lime_cli.rows import Floats

SUPPORT_VECTOR_MACHINES = {f"sklearn.{name}" for name in ("SVC", "NuSVC", "SVR", "NuSVR")}
_CELLS_AT_ONCE = 65_536  # kernel values that stay in the cache
# Squared lengths cancel in the distance, so beyond this their rounding would show in a prediction.
_LONGEST = 1e4


class SupportVectors:
    path = "the support vectors"
    tolerance = 1e-10

    def __init__(self, machine: Any, method: str, outputs: Sequence[int]) -> None:
        self._classes = len(getattr(machine, "classes_", ()))
        if machine.kernel != "rbf" or self._classes > 2:
            raise Unsupported("only a radial kernel with one score or two classes is known")
        vectors, self._gamma = _dense(machine.support_vectors_), machine._gamma
        self._centre = vectors.mean(axis=0)
        vectors = vectors - self._centre
        lengths = self._scaled_lengths(vectors)
        # Times a row, its scaled length and a 1, this gives -gamma x the squared distance.
        self._factors = np.column_stack(
            [2 * self._gamma * vectors, -np.ones(len(vectors)), -lengths]
        ).T.copy()
        self._weights = _dense(machine.dual_coef_)[0]
        self._intercept = machine.intercept_[0]
        self._sigmoid = (machine._probA[0], machine._probB[0]) if method == "predict_proba" else None
        self._outputs = list(outputs)

    def _scaled_lengths(self, rows: Floats) -> Floats:
        lengths: Floats = self._gamma * np.einsum("rf,rf->r", rows, rows)
        if not (lengths <= _LONGEST).all():  # a missing value too, which the model refuses
            raise Unsupported("some rows lie very far from the support vectors")
        return lengths

    def __call__(self, prepared: Prepared) -> Floats:
        features, scores = prepared.dense(), np.empty(prepared.count)
        size = max(16, _CELLS_AT_ONCE // len(self._weights))
        for start in range(0, len(scores), size):
            rows = features[start : start + size] - self._centre
            exponents = (
                np.column_stack([rows, self._scaled_lengths(rows), np.ones(len(rows))]) @ self._factors
            )
            scores[start : start + size] = np.exp(exponents, out=exponents) @ self._weights
        scores += self._intercept
        if self._sigmoid:
            slope, shift = self._sigmoid
            return _coupled(expit(slope * scores - shift).clip(1e-7, 1 - 1e-7))[self._outputs]
        return np.array([-scores, scores] if self._classes else [scores])[self._outputs]


def _dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _coupled(first: Floats) -> Floats:
    """Both classes' probabilities. libsvm iterates towards `first` and stops short, so this must too.

    It minimises (p0 (1 - first) - p1 first)^2 one coordinate at a time (Wu, Lin and Weng, 2004).
    """
    factors, shares = np.array([1 - first, -first]), np.full((2, len(first)), 0.5)
    going = np.arange(len(first))
    for _ in range(100):
        own, found = factors[:, going], shares[:, going]
        residual = (own * found).sum(axis=0)
        is_off = np.abs(own * residual - residual**2).max(axis=0) >= 0.005 / 2
        going, own, found = going[is_off], own[:, is_off], found[:, is_off]
        if not len(going):
            break
        for side in (0, 1):
            residual = (own * found).sum(axis=0)
            step = (residual**2 - own[side] * residual) / own[side] ** 2
            found[side] += step
            found /= 1 + step
        shares[:, going] = found
    return shares
