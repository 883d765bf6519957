"""Making a chunk of queries ready for the model, and turning away the rows that break the spec's rules."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.analyses.base import Batch
from lime_cli.data.profile import Profile
from lime_cli.data.queries import Queries
from lime_cli.rows import Bools, Floats, Objects
from lime_cli.spec.options import InputGroup


def admit(queries: Queries, profile: Profile) -> tuple[Batch, Objects]:
    """The queries as a batch without predictions, and for each one why it is rejected, or ""."""
    frame, causes = queries.frame.copy() if profile.dummies else queries.frame, queries.problems.copy()
    for is_bad, cause in _faults(frame, profile):
        causes[is_bad & (causes == "")] = cause
    batch = Batch.unscored(queries.ids, frame.fillna(profile.fills) if profile.fills else frame)
    unseen = {
        name: frame[name].isin(new).to_numpy()
        for name, new in profile.foreign_levels.items()
        if name in frame
    }
    imputed = {name: frame[name].isna().to_numpy() for name in profile.fills}
    found = flags.UNSEEN.by_query(unseen, len(batch)), flags.IMPUTED.by_query(imputed, len(batch))
    for query, (first, second) in enumerate(zip(*found, strict=True)):
        batch.flags[query] = first + second
    return batch, causes


def _faults(frame: pd.DataFrame, profile: Profile) -> Iterator[tuple[Bools, str]]:
    """Which rows break each rule. On the way, each set of dummy columns gets its one input in `frame`."""
    for dummies in profile.dummies:
        levels, is_illegal = dummies.collapse(frame)
        frame[dummies.name] = pd.Series(levels, dtype=object)
        yield is_illegal, dummies.rule
    for name, group in profile.groups.items():
        if group.integer or group.min is not None or group.max is not None:
            yield from _illegal_values(name, frame[name].to_numpy(), group)
    if profile.prediction:
        yield frame[profile.prediction].isna().to_numpy(), f"the score in {profile.prediction} is missing"


def _illegal_values(name: str, values: Floats, group: InputGroup) -> Iterator[tuple[Bools, str]]:
    if isinstance(group.min, float):
        yield values < group.min, f"the value of {name} is below its min; correct it or lower min"
    if isinstance(group.max, float):
        yield values > group.max, f"the value of {name} is above its max; correct it or raise max"
    if group.integer:
        yield values > np.floor(values), f"the value of {name} is not whole; correct it or remove integer"
