"""Making a chunk of queries ready for the model, and turning away the rows that break the spec's rules."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli import flags
from lime_cli.analyses.base import Batch
from lime_cli.data.inputs import Interval
from lime_cli.data.profile import Profile
from lime_cli.data.queries import Queries
from lime_cli.rows import Bools, Floats, Numbers, Objects, Rows
from lime_cli.spec.options import InputGroup


def admit(queries: Queries, profile: Profile) -> tuple[Batch, Objects]:
    """The queries as a batch without predictions, and for each one why it is rejected, or ""."""
    columns, causes, faults = dict(queries.columns), queries.problems.copy(), []
    for dummies in profile.dummies:
        columns[dummies.name], is_illegal = dummies.collapse(queries.frame)
        faults.append((is_illegal, dummies.rule))
    for is_bad, cause in (*faults, *_faults(columns, profile)):
        causes[is_bad & (causes == "")] = cause

    imputed = {name: np.isnan(columns[name]) for name in profile.fills}
    columns |= {name: np.where(imputed[name], fill, columns[name]) for name, fill in profile.fills.items()}
    for column in profile.rules.derived:  # it is computed anew for the model
        columns.pop(column.name, None)
    batch = Batch.unscored(queries.ids, Rows.of(columns, len(queries)))

    for flag, holds in _doubts(columns, batch.rows, imputed, profile).items():
        for query, found in enumerate(flag.by_query(holds, len(batch)) if holds else ()):
            batch.flags[query] += found
    return batch, causes


def _doubts(
    columns: Mapping[str, NDArray[Any]], rows: Rows, imputed: dict[str, Bools], profile: Profile
) -> dict[flags.Flag, dict[str, Bools]]:
    """For each flag that follows from a query itself, the queries that have it, by column or constraint."""
    outside, unseen, blank = {}, {}, {}
    for item in profile.inputs:
        values = columns[item.name]
        is_blank = pd.isna(values)
        if isinstance(item, Interval):
            outside[item.name] = item.is_outside(values)
        else:
            unseen[item.name] = (item.places(values) < 0) & ~is_blank
        if not item.missing_share:
            blank[item.name] = is_blank
    for name, foreign in profile.foreign_levels.items():
        if name in columns:
            is_foreign = np.array([level in foreign for level in columns[name]], bool)
            unseen[name] = unseen.get(name, False) | is_foreign
    constraints = zip(profile.rules.constraints, profile.rules.broken(rows), strict=True)
    return {
        flags.OUTSIDE: outside,
        flags.UNSEEN: unseen,
        flags.BLANK: blank,
        flags.IMPUTED: imputed,
        flags.BREAKS: {constraint.text: is_broken[:, 0] for constraint, is_broken in constraints},
    }


def _faults(columns: Mapping[str, NDArray[Any]], profile: Profile) -> Iterator[tuple[Bools, str]]:
    """Which rows break each rule."""
    for item in profile.inputs:
        if isinstance(item, Interval):
            yield from _illegal_values(item.name, item.amounts(columns[item.name]), profile.groups[item.name])
    if stored := [column for column in profile.rules.derived if column.name in columns]:
        values = profile.rules.values({name: Numbers(columns[name]) for name in profile.rules.sources})
        for column in stored:
            yield (
                column.contradicts(values, columns[column.name]),
                f"the value of {column.name} is not {column.formula.text}; "
                f"check all these columns, or drop {column.name}",
            )
    if name := profile.prediction:
        yield np.isnan(columns[name]), f"the score in {name} is missing"


def _illegal_values(name: str, values: Floats, group: InputGroup) -> Iterator[tuple[Bools, str]]:
    if isinstance(group.min, float):
        yield values < group.min, f"the value of {name} is below its min; correct it or lower min"
    if isinstance(group.max, float):
        yield values > group.max, f"the value of {name} is above its max; correct it or raise max"
    if group.integer:
        yield values > np.floor(values), f"the value of {name} is not whole; correct it or remove integer"
