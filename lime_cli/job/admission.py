"""Making a chunk of queries ready for the model, and turning away the rows that break the spec's rules."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lime_cli import flags
from lime_cli.data.queries import Queries
from lime_cli.job.sources import Profile
from lime_cli.rows import Bools, Floats, Objects
from lime_cli.setting import Batch
from lime_cli.spec.options import InputGroup


def admit(queries: Queries, profile: Profile) -> tuple[Batch, Objects]:
    """The queries as a batch without predictions, and for each one why it is rejected, or ""."""
    frame, causes = queries.frame.copy(), queries.problems.copy()
    for is_bad, cause in _faults(frame, profile):
        causes[is_bad & (causes == "")] = cause
    if not profile.fills:
        return Batch.unscored(queries.ids, frame), causes
    batch, names = Batch.unscored(queries.ids, frame.fillna(profile.fills)), np.array(list(profile.fills))
    for query, is_missing in enumerate(frame[names].isna().to_numpy()):
        batch.flags[query] = flags.IMPUTED.about(names[is_missing])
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
