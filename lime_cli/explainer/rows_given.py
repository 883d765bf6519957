"""Rows that a caller hands to an Explainer, in place of the spec's `data`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from lime_cli.data.profile import Profile
from lime_cli.data.queries import QueryFile, open_queries
from lime_cli.errors import DataError, listing
from lime_cli.explainer.names import Header
from lime_cli.spec.base import InMemory, matches
from lime_cli.spec.plan import RunPlan, make_plan
from lime_cli.spec.reader import SpecLike
from lime_cli.spec.sources import QuerySource


def plan_without_data(spec: SpecLike, overrides: Sequence[str]) -> RunPlan:
    """The spec's plan, whose `data` holds no rows and selects none."""
    plan = make_plan(spec, [*overrides, "data.path=rows"])
    assert plan.spec.data
    # A few rows cannot show their decimal mark, and one row must not change how another is read.
    fixed: dict[str, Any] = {
        "path": InMemory(pd.DataFrame()),
        "rows": None,
        "where": {},
        "decimal": plan.spec.data.decimal or ".",
    }
    data = plan.spec.data.model_copy(update=fixed)
    return replace(plan, spec=plan.spec.model_copy(update={"data": data}))


def source_of(rows: pd.DataFrame | Mapping[str, Any], plan: RunPlan) -> QuerySource:
    if isinstance(rows, pd.DataFrame):
        names = [*rows.columns.tolist(), *rows.index.names]
    elif isinstance(rows, Mapping | pd.Series):
        names = list(rows := dict(rows))
    else:
        raise DataError(f"explain takes a DataFrame, or one row as a mapping, not a {type(rows).__name__}")
    assert plan.spec.data
    # Rows without the id column are numbered, as they are where the spec names none.
    id_ = plan.spec.data.id
    id_ = id_ if id_ and matches(id_, list(map(str, names))) else None
    return plan.spec.data.model_copy(update={"path": InMemory(rows), "id": id_})


def read_rows(source: QuerySource, profile: Profile) -> QueryFile:
    """The rows, typed as the reference data is. A column that only a function might read may be absent."""
    header = Header(source, twins=profile.twins)
    found = {name: header.find(name) for name in profile.needs}
    if absent := [name for name, spelling in found.items() if not spelling and name not in profile.optional]:
        raise DataError(listing(map(header.lacks, absent), 8, "\n"))
    spellings = {name: spelling for name, spelling in found.items() if spelling}
    return open_queries(source, {spellings[name]: profile.needs[name] for name in spellings}, list(spellings))
