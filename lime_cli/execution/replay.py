"""Explaining some queries of a finished run again, from its record alone."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import DataError, UsageError, listing
from lime_cli.execution.migration import changed_columns, current_spec
from lime_cli.explainer.explainer import Explainer
from lime_cli.models.loading.stored import read_model
from lime_cli.output import cells
from lime_cli.output.folder import WITHHELD, FinishedRun
from lime_cli.output.record import data_hashes
from lime_cli.spec.plan import RunPlan, make_plan
from lime_cli.tables import REJECTED
from lime_cli.version import loaded_versions

_KEYS = {
    "model": "model.path",
    "code": "model.code",
    "data": "data.path",
    "referenceData": "referenceData.path",
}
# A model's arithmetic may round one row differently alone and in a batch. This is a share of the largest
# value in a column, and the floor is a share of the prediction, for columns that hold only rounding.
_TOLERANCE, _FLOOR = 1e-6, 1e-9
_SEARCH_ROWS = 10_000


@dataclass(frozen=True)
class Replay:
    tables: dict[str, pd.DataFrame]
    differences: list[str]  # none if the stored numbers were reproduced
    notes: list[str]
    is_partial: bool  # some stored results are from a method that has changed


def replay(run: FinishedRun, query: str, overrides: Sequence[str], allows_changes: bool) -> Replay:
    run.require_queries()
    if not any(len(run.table(name, [query])) for name in (run.scores_table, REJECTED.name)):
        raise run.no_such_query([query])
    plan = _plan(run, overrides)
    notes = _check_hashes(run, plan, allows_changes)
    explainer, queries = Explainer.for_run(plan)
    chunks = queries.chunks(_SEARCH_ROWS) if queries else iter(())
    row = next(
        (chunk.take(np.flatnonzero(chunk.ids == query)) for chunk in chunks if query in chunk.ids), None
    )
    if row is None:
        raise DataError(f"the data no longer has the query {query}; name the original with --set data.path")
    tables = explainer.process(row)
    floor = _FLOOR * np.abs(tables[run.scores_table]["ModelPrediction"].to_numpy()).max(initial=0)
    left_out = changed_columns(run, query, explainer, tables)
    differences = [
        f"{name}: {difference}"
        for name, frame in tables.items()
        if run.has(name)
        for difference in _differences(
            run.table(name, [query]).drop(columns=left_out.get(name, [])), _as_stored(frame), floor
        )
    ]
    tables |= explainer.settings()
    if left_out:
        parts = (
            name if columns == [*run.record["tables"][name]["columns"]] else f"{listing(columns)} in {name}"
            for name, columns in left_out.items()
        )
        notes.append(
            f"The method has changed since this run, so these are left out: {'; '.join(parts)}. "
            "What is shown for them is today's result; `lime-cli report` shows the stored one."
        )
    if differences and plan.spec.model.code:
        notes.append(f"Check any file that {plan.spec.model.code.name} opens. Those have no hash on record.")
    return Replay(tables, differences, [*notes, *_other_versions(run)], bool(left_out))


def _plan(run: FinishedRun, overrides: Sequence[str]) -> RunPlan:
    spec: dict[str, Any] = {key: value for key, value in current_spec(run).items() if key != "output"}
    if WITHHELD in run.record["files"]:
        withheld = json.loads(run.path(WITHHELD).read_bytes())
        spec |= {section: spec[section] | keys for section, keys in withheld.items() if section in spec}
    plan = make_plan(spec, overrides)
    for key, source in (
        ("model", plan.spec.model),
        ("data", plan.spec.data),
        ("referenceData", plan.spec.reference_data),
    ):
        if source and str(source.path).endswith(" in memory>"):
            raise UsageError(f"the run had its {key} in memory; save it, and add --set {_KEYS[key]}=FILE")
    if absent := plan.absent_files():
        settings = " ".join(f"--set {key}=FILE" for key in absent)
        raise DataError(f"the run's {listing(absent.values())} cannot be found. If moved, add {settings}")
    return plan


def _check_hashes(run: FinishedRun, plan: RunPlan, allows_changes: bool) -> list[str]:
    """This comes before the model is loaded, which runs its code."""
    found = read_model(plan.spec.model).hashes | data_hashes(plan)
    changed = [_KEYS[name] for name in _KEYS if found.get(name) != run.record["hashes"].get(name)]
    sources = {"data.path": plan.spec.data, "referenceData.path": plan.spec.reference_data}
    if changed and not allows_changes and (source := sources.get(changed[0])) and source.connection:
        section = changed[0].removesuffix(".path")
        raise DataError(
            f"the query of {section} now gives other rows, or another order, than it gave the run. "
            f"Select the original rows with --set {section}.query=SQL, or add --allow-changes"
        )
    if changed and not allows_changes:
        raise DataError(
            f"the SHA-256 of {listing(changed)} is not the one in the record. Name the original with "
            f"--set {changed[0]}=FILE, or add --allow-changes"
        )
    return [f"The file of {key} is not the one that the run used." for key in changed]


def _as_stored(frame: pd.DataFrame) -> pd.DataFrame:
    columns = cells.columns_of(frame)
    written = io.BytesIO(cells.csv_header(columns) + cells.csv_rows(frame))
    return pd.concat([*cells.read_csv(written, columns)], ignore_index=True)


def _differences(stored: pd.DataFrame, fresh: pd.DataFrame, floor: float) -> Iterator[str]:
    if stored.columns.empty:
        return
    if len(stored) != len(fresh):
        yield f"{len(fresh)} rows where {len(stored)} were stored"
        return
    for name in stored.columns.intersection(fresh.columns) if len(stored) else ():
        then, now = stored[name].to_numpy(), fresh[name].to_numpy()
        if then.dtype != np.float64:
            if (then != now).any():
                yield f"{name} differs"
            continue
        allowed = floor + _TOLERANCE * np.abs(then[np.isfinite(then)]).max(initial=0)
        if not np.isclose(now, then, rtol=0, atol=allowed, equal_nan=True).all():
            yield f"{name} differs by up to {np.abs(np.nan_to_num(now) - np.nan_to_num(then)).max():.3g}"


def _other_versions(run: FinishedRun) -> Iterator[str]:
    then = run.record["versions"]
    for name, now in loaded_versions().items():
        if then.get(name, now) != now:
            yield f"The run used {name} {then[name]}, and this is {now}."
