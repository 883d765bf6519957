"""What a set of ICE curves says beyond its average."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lime_cli.rows import Floats, Ints

# Variation below this share of the largest prediction is rounding.
_ROUNDING = 1e-7
# Curves that disagree less than this are one cluster.
_PARALLEL = 1e-6
# An average hides opposite effects if it moves less than this share of what a typical curve does ...
_MOST_LEFT = 1 / 3
# ... and the curves move enough to matter, as a share of the standard deviation of all predictions.
_LEAST_MOVEMENT = 0.1


@dataclass(frozen=True, eq=False)
class Shapes:
    curves: Floats  # (rows, points)
    shares: Floats  # of each row; they add up to 1

    @property
    def _rounding(self) -> float:
        return _ROUNDING * float(np.abs(self.curves).max())

    def _movements(self) -> tuple[Floats, float]:
        """The standard deviation along each curve, and along their average."""
        return self.curves.std(axis=1), float((self.shares @ self.curves).std())

    def disagreement(self) -> float:
        """The share of the variance along the curves that their average misses."""
        each, average = self._movements()
        variance = float(self.shares @ each**2)
        return round(max(0.0, 1 - average**2 / variance), 12) if variance > self._rounding**2 else 0.0

    def hides_opposite_effects(self) -> bool:
        """Curves of one shape never count, however much they differ in size."""
        each, average = self._movements()
        typical = float(self.shares @ each)
        heights = self.curves.mean(axis=1)
        spread = float(self.shares @ (each**2 + (heights - self.shares @ heights) ** 2)) ** 0.5
        matters: bool = typical > max(_LEAST_MOVEMENT * spread, self._rounding)
        return matters and average < _MOST_LEFT * typical

    def clusters(self, most: int, generator: np.random.Generator) -> Ints:
        """Each curve's group by k-means, whatever its height. The largest group is 1."""
        if most == 1 or self.disagreement() < _PARALLEL:
            return np.ones(len(self.curves), dtype=int)
        from sklearn.cluster import KMeans

        # Parallel curves must not be told apart by their last digits.
        shapes = np.round((self.curves - self.curves.mean(axis=1, keepdims=True)) / self._rounding)
        count = min(most, len(np.unique(shapes, axis=0)))
        means = KMeans(count, n_init=4, random_state=generator.integers(2**31))
        found = means.fit_predict(shapes, sample_weight=self.shares)
        return np.asarray(np.argsort(np.argsort(-np.bincount(found, self.shares), kind="stable"))[found] + 1)
