"""The census of each of the model's columns, and the counts of a batch in them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.analyses.portfolio.segments import MOST_SEGMENTS
from lime_cli.data.census import Census, census_of
from lime_cli.data.inputs import Interval
from lime_cli.data.profile import Profile
from lime_cli.data.queries import Queries
from lime_cli.errors import did_you_mean, listing
from lime_cli.rows import Floats, Ints
from lime_cli.spec.base import matches
from lime_cli.tables import SCORE

_PACKED = "<u2"


class Columns:
    def __init__(self, context: Context) -> None:
        self._profile = profile = context.profile
        known = list(profile.reference) if context.spec.kind == "table" else []
        self.may_differ = {
            name for asked in context.spec.gates.may_differ for name in _find(context, asked, known)
        }
        scored = _scored(context)
        self.scored = [name for name in known if name in scored]
        self._names = [name for name in known if name in profile.groups or name in scored]

    @cached_property
    def censuses(self) -> dict[str, Census]:
        profile = self._profile
        amounts = (item for item in profile.inputs if isinstance(item, Interval))
        special = {item.name: {code: item.label(code) for code in item.special} for item in amounts}
        return {
            name: census_of(
                profile.reference[name].to_numpy(),
                profile.frequencies,
                profile.weights,
                special.get(name, {}),
            )
            for name in self._names
        }

    def cells(self, values: Mapping[str, Any], rows: Ints, segments: Ints) -> str:
        """The segment and then each column's cell of some rows, as text that a checkpoint can hold."""
        found = [
            segments[rows],
            *(census.cells(values[name][rows]) for name, census in self.censuses.items()),
        ]
        return np.array(found, _PACKED).tobytes().hex()

    def unpacked(self, cells: str) -> tuple[Ints, dict[str, Ints]]:
        segments, *found = np.frombuffer(bytes.fromhex(cells), _PACKED).reshape(1 + len(self._names), -1)
        return segments, dict(zip(self._names, found, strict=True))


class Counts:
    """How many rows of each segment lie in each cell of a census."""

    def __init__(self, census: Census) -> None:
        self._counts = np.zeros((1 + MOST_SEGMENTS, len(census)))

    def add(self, segments: Ints, cells: Ints) -> None:
        np.add.at(self._counts.ravel(), segments * self._counts.shape[1] + cells, 1.0)

    @property
    def overall(self) -> Floats:
        return np.asarray(self._counts.sum(axis=0))

    def of(self, segments: Ints) -> Floats:
        """(segments, cells). Segment 0 stands for all."""
        return np.where(segments[:, None], self._counts[segments], self.overall)


def values_of(queries: Queries, profile: Profile) -> dict[str, Any]:
    """A chunk's columns as the reference data has them, before any is imputed."""
    return {**queries.columns, **{group.name: group.collapse(queries.frame)[0] for group in profile.dummies}}


def _scored(context: Context) -> set[str | None]:
    """The columns that can move the score. A function is handed every column, so there only inputs count."""
    profile, model = context.profile, context.model
    if model.is_function:
        return {*profile.groups}
    taken = {ours for theirs, ours in profile.arguments.items() if theirs not in model.unused}
    return taken | {group.name for group in profile.dummies}


def _find(context: Context, name: str, columns: list[str]) -> list[str]:
    if not (found := matches(name, [*columns, SCORE])):
        hint = did_you_mean(name, columns) or f"; they are {listing(columns)}"
        raise context.plan.refuse("gates.mayDiffer", f"{name} is not one of the model's columns{hint}")
    return found
