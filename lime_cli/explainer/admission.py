"""Making a chunk of queries ready for the model, and turning away the rows that break the spec's rules."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.analyses.base import Batch
from lime_cli.data.inputs import Interval
from lime_cli.data.profile import Profile
from lime_cli.data.queries import Queries
from lime_cli.rows import Bools, Floats, Objects, Rows
from lime_cli.spec.options import InputGroup


def admit(queries: Queries, profile: Profile) -> tuple[Batch, Objects]:
    """The queries as a batch without predictions, and for each one why it is rejected, or ""."""
    frame, causes = queries.frame.copy() if profile.dummies else queries.frame, queries.problems.copy()
    for is_bad, cause in _faults(frame, profile):
        causes[is_bad & (causes == "")] = cause
    given = (
        frame.drop(columns=[c.name for c in profile.rules.derived if c.name in frame])
        if profile.rules.derived
        else frame
    )
    batch = Batch.unscored(queries.ids, given.fillna(profile.fills) if profile.fills else given)
    broken = {
        c.text: rows[:, 0]
        for c, rows in zip(profile.rules.constraints, profile.rules.broken(batch.rows), strict=True)
    }
    unseen = {
        name: frame[name].isin(new).to_numpy()
        for name, new in profile.foreign_levels.items()
        if name in frame
    }
    imputed = {name: frame[name].isna().to_numpy() for name in profile.fills}
    for flag, holds in ((flags.UNSEEN, unseen), (flags.IMPUTED, imputed), (flags.BREAKS, broken)):
        for query, found in enumerate(flag.by_query(holds, len(batch)) if holds else ()):
            batch.flags[query] += found
    return batch, causes


def _faults(frame: pd.DataFrame, profile: Profile) -> Iterator[tuple[Bools, str]]:
    """Which rows break each rule. On the way, each set of dummy columns gets its one input in `frame`."""
    for dummies in profile.dummies:
        levels, is_illegal = dummies.collapse(frame)
        frame[dummies.name] = pd.Series(levels, dtype=object)
        yield is_illegal, dummies.rule
    for item in profile.inputs:
        group = profile.groups[item.name]
        if isinstance(item, Interval) and (group.integer or group.min is not None or group.max is not None):
            yield from _illegal_values(item.name, item.amounts(frame[item.name].to_numpy()), group)
    if stored := [column for column in profile.rules.derived if column.name in frame]:
        values = profile.rules.values(Rows.from_frame(frame[sorted(profile.rules.sources)]).columns)
        for column in stored:
            is_stale = column.contradicts(values, frame[[column.name]].to_numpy())[:, 0]
            yield (
                is_stale,
                f"the value of {column.name} is not {column.formula.text}; "
                f"check all these columns, or drop {column.name}",
            )
    if profile.prediction:
        yield frame[profile.prediction].isna().to_numpy(), f"the score in {profile.prediction} is missing"


def _illegal_values(name: str, values: Floats, group: InputGroup) -> Iterator[tuple[Bools, str]]:
    if isinstance(group.min, float):
        yield values < group.min, f"the value of {name} is below its min; correct it or lower min"
    if isinstance(group.max, float):
        yield values > group.max, f"the value of {name} is above its max; correct it or raise max"
    if group.integer:
        yield values > np.floor(values), f"the value of {name} is not whole; correct it or remove integer"
