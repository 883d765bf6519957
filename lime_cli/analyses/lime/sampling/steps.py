"""Steps of an interval input that land only on values that can occur."""

from __future__ import annotations

import numpy as np

from lime_cli.data.inputs import Interval
from lime_cli.rows import Floats

# With fewer distinct values, a common divisor may be chance.
_VALUES_FOR_A_DIVISOR = 12


class Stepper:
    """A discrete input steps between its possible values: whole numbers, or the few that were seen."""

    def __init__(self, item: Interval) -> None:
        self.input = item
        seen = np.unique(item.legal(item.values))
        self._low = item.min if np.isfinite(item.min) else seen[0]
        self._high = item.max if np.isfinite(item.max) else seen[-1]
        self._listed = seen if item.is_stepped and not item.is_continuous and len(seen) > 1 else None
        self._origin = np.round(seen[0])
        # The usual distance between neighbouring values, or 0 for a continuous input.
        self._gap = 0.0
        if self._listed is not None:
            self._gap = float(np.median(np.diff(seen)))
        elif item.is_whole and not item.is_continuous:
            self._gap = _common_divisor(np.round(seen))

    def steps(self, normals: Floats, scale: float, must_move: bool) -> Floats:
        """Steps of about `scale` times the input's spread; for a discrete input, as a count of values."""
        steps = normals * (scale * self.input.spread)
        if not (self._gap and self.input.spread):
            return steps
        return np.copysign(np.maximum(np.round(np.abs(steps) / self._gap), must_move), steps)

    def values(self, own: Floats, steps: Floats) -> Floats:
        """Where the steps take each query: (steps, queries). The range stretches to hold the query."""
        low, high = np.fmin(self._low, own), np.fmax(self._high, own)
        if not self._gap:
            return _reflected(own + steps[:, None], low, high)
        if self._listed is not None:
            last = len(self._listed) - 1
            start = np.interp(np.nan_to_num(own), self._listed, np.arange(last + 1)).round()
            values = self._listed[_reflected(start + steps[:, None], 0, last).astype(np.intp)]
        else:
            start, low, high = ((ends - self._origin) / self._gap for ends in (own, low, high))
            values = _reflected(start.round() + steps[:, None], np.ceil(low), np.floor(high))
            values = values * self._gap + self._origin
        values[steps == 0] = own
        if self.input.special:  # a code may lie among the amounts
            values = np.where(np.isnan(self.input.amounts(values)), own, values)
        return np.asarray(values)


def _common_divisor(values: Floats) -> float:
    """100 for amounts that are all whole hundreds."""
    if len(values) < _VALUES_FOR_A_DIVISOR or np.abs(values).max() > 2**53:
        return 1.0
    return float(np.gcd.reduce(np.diff(values).astype(np.int64)))


def _reflected(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """A step past a bound comes back from it, so that no rows pile up there."""
    np.maximum(values, 2 * low - values, out=values)
    np.minimum(values, 2 * high - values, out=values)
    return np.maximum(values, low, out=values)
