"""Finding the columns that a model which is handed all of them does not read."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.data.profile import Profile
from lime_cli.errors import DataError, ModelError
from lime_cli.rows import Rows
from lime_cli.spec.base import matches

_ROWS = 60


def without_unread_inputs(context: Context, sample: Rows) -> Profile:
    """The profile, less the inputs whose values change no score and which the model does not miss.

    The model still gets those columns, so a mistake here cannot change a score.
    """
    rows = sample.take(np.linspace(0, sample.shape[0] - 1, min(_ROWS, sample.shape[0]), dtype=int))
    profile, scores = context.profile, context.outputs_of(rows)

    def is_idle(name: str) -> bool:
        column = rows.columns[name]
        shifted = column if column.is_shared else column.take(np.roll(np.arange(rows.shape[0]), 1))
        try:
            return np.array_equal(context.outputs_of(rows.vary(1, {name: shifted})), scores)
        except (ModelError, DataError):
            return False

    def is_not_missed(names: list[str]) -> bool:
        absent, given = profile.arguments_of(names), profile.model_rows(rows)
        fewer = Rows(
            given.shape, {name: column for name, column in given.columns.items() if name not in absent}
        )
        try:
            return np.array_equal(context.scorer.score(fewer), scores)
        except (ModelError, DataError):
            return False

    named = _named(context.spec.model_dump(include={"reasons", "what_if", "partial_dependence", "gates"}))
    kept = {*profile.rules.sources, *(name for text in named for name in matches(text, profile.groups))}
    varying = [item.name for item in profile.inputs if len(item.shares) > 1 and item.name not in kept]
    unread = list(filter(is_idle, varying))
    if unread and not is_not_missed(unread):
        unread = [name for name in unread if len(unread) > 1 and is_not_missed([name])]
    if len(unread) in (0, len(profile.inputs)):
        return profile
    return replace(
        profile,
        needs=profile.needs | {name: replace(profile.needs[name], lenient=True) for name in unread},
        optional=profile.optional.union(unread),
        groups={name: group for name, group in profile.groups.items() if name not in unread},
        inputs=tuple(item for item in profile.inputs if item.name not in unread),
        fills={name: fill for name, fill in profile.fills.items() if name not in unread},
    )


def _named(options: object) -> Iterator[str]:
    """Every key and text in some options. An input that they name stays one."""
    if isinstance(options, str):
        yield options
    elif isinstance(options, dict | list | tuple):
        for part in options.items() if isinstance(options, dict) else options:
            yield from _named(part)
