"""Which reference rows the model accepts, and how it scores them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from lime_cli.data.inputs import Interval
from lime_cli.data.profile import Profile
from lime_cli.errors import DataError, ModelError, listing
from lime_cli.rows import Bools, Codes, Column, Floats, Ints, Numbers, Rows

# Reference rows to try before concluding that the model accepts none.
_TRIAL_ROWS = 25
# Rows that fail together are split this many ways, until so many calls have failed.
_WAYS, _MOST_FAILURES = 8, 100


class Acceptance:
    """`example` is a query that the model accepts. It lends the columns that the reference data lacks."""

    def __init__(self, predict: Callable[[Rows], Floats], profile: Profile, example: Rows | None) -> None:
        self._predict, self._profile, self._example = predict, profile, example
        self._frame = profile.reference

    @cached_property
    def rows(self) -> Rows:
        return Rows.from_frame(self._frame)

    @cached_property
    def refused(self) -> frozenset[str]:
        """The columns with gaps in the reference data that the model will not take as missing."""
        is_missing = self._frame.isna()
        gapped = [str(name) for name in is_missing.columns[is_missing.any().to_numpy()]]
        if not gapped:
            return frozenset()
        row = self._accepted_row(is_missing.to_numpy().sum(axis=1) + len(gapped) * ~self.is_legal)
        if self._takes_missing(row, gapped):
            return frozenset()
        return frozenset(name for name in gapped if not self._takes_missing(row, [name]))

    @cached_property
    def is_legal(self) -> Bools:
        """Whether each row keeps to the stated bounds and the constraints."""
        is_legal = ~self._profile.rules.is_impossible(self.rows)[:, 0]
        for item in self._profile.inputs:
            if isinstance(item, Interval) and (item.integer or np.isfinite([item.min, item.max]).any()):
                values = self.rows.flat(item.name)
                is_legal &= np.isnan(values) | (item.legal(values) == values)
        return is_legal

    @cached_property
    def is_usable(self) -> Bools:
        """Whether each row is legal, and lacks nothing that the model needs."""
        return np.asarray(self.is_legal & self._frame[sorted(self.refused)].notna().all(axis=1).to_numpy())

    @property
    def usable(self) -> Ints:
        """The places of the usable rows, of which there must be some."""
        if len(usable := np.flatnonzero(self.is_usable)):
            return usable
        fault = "breaks a bound or a constraint"
        if self.refused:
            fault = f"lacks one of {listing(sorted(self.refused))}, which the model needs, or {fault}"
        raise DataError(f"Every reference row {fault}; correct the reference data")

    @cached_property
    def scores(self) -> Floats | None:
        """(rows, targets), with NaN for a row that is not usable or that the model refuses.

        None if no row is usable, or if the model needs a column that only the queries have.
        """
        if not self.is_usable.any():
            return None
        pending, found = [self.usable], []
        failures: list[ModelError] = []
        while pending and len(failures) <= _MOST_FAILURES:
            places = pending.pop()
            try:
                found.append((places, self._predict(self.rows.take(places))[:, 0]))
            except ModelError as error:
                failures.append(error)
                if self._lacks_columns and len(failures) > _WAYS and not found:
                    return None
                pending += np.array_split(places, min(_WAYS, len(places))) if len(places) > 1 else []
        if failures and (pending or not found) and not self._lacks_columns:
            raise failures[0]
        if pending or not found:
            return None
        scores = np.full((len(self._frame), found[0][1].shape[1]), np.nan)
        for places, part in found:
            scores[places] = part
        return scores

    @property
    def _lacks_columns(self) -> bool:
        lacking = self._example.columns.keys() - self._frame.columns if self._example else set()
        return any(name in self._profile.arguments.values() for name in lacking)

    def _accepted_row(self, faults: np.ndarray) -> Rows:
        failures = []
        for place in np.argsort(faults, kind="stable")[:_TRIAL_ROWS]:
            lent = self._example.columns if self._example else {}
            row = Rows((1, 1), {**lent, **Rows.from_frame(self._frame.iloc[[place]]).columns})
            try:
                self._predict(row)
                return row
            except ModelError as error:
                failures.append(error)
        raise ModelError(f"The model cannot score the reference rows. {failures[0]}") from failures[0]

    def _takes_missing(self, row: Rows, names: list[str]) -> bool:
        """Whether the model scores copies of the row that each lack one of the named values."""
        gaps: dict[str, Column] = {}
        for is_gap, name in zip(np.eye(len(names), dtype=bool)[:, None], names, strict=True):
            own = row.columns[name]
            if isinstance(own, Numbers):
                gaps[name] = Numbers(np.where(is_gap, np.nan, own.values))
            else:
                gaps[name] = Codes(
                    np.where(is_gap, len(own.levels), own.codes), np.append(own.levels, np.nan)
                )
        try:
            self._predict(row.vary(len(names), gaps))
        except ModelError:
            return False
        return True
