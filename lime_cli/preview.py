"""What `plan` shows: the spec with its defaults, what the model and the data turn out to be, and the time."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from lime_cli.batch import worker_count
from lime_cli.batch.hopeless import hopeless
from lime_cli.data.queries import Queries
from lime_cli.job import Job, open_job
from lime_cli.job.opening import Opened
from lime_cli.output.text import duration, paragraph, table
from lime_cli.plan import RunPlan
from lime_cli.spec.writer import Entry, to_yaml
from lime_cli.tables import FIDELITY, INPUTS, REJECTED

_TRIAL_QUERIES = 3
_TIMED_QUERIES = 128
_TIMED_SECONDS = 1.0


def preview(plan: RunPlan) -> str:
    with threadpool_limits(1):
        opened = open_job(plan)
        return "\n\n".join(_parts(opened))


def _parts(opened: Opened) -> Iterator[str]:
    job = opened.job
    yield "Run Plan\n\n" + to_yaml(Entry(key, value) for key, value in _filled(job).items()).rstrip()
    if job.setting.inputs:
        yield table(INPUTS.title, INPUTS.frame([job.describe_inputs()]))
    trial, seconds_per_row = _trial(opened)
    yield from trial
    rows, cores = job.analyses.rows_to_score(job.blueprint.query_count), worker_count(job)
    facts = {
        "Model": job.model.description,
        "Targets": ", ".join(job.setting.targets),
        "Scoring": f"{job.scoring[0].path}. {job.scoring[1]}",
        "Work": f"{job.blueprint.query_count:,} queries, about {rows:,} rows to score",
        "Estimated time": f"{duration(rows * seconds_per_row / cores)} on {cores} core(s), after starting",
    }
    lines = [*facts.items(), *(("Note", note) for note in opened.notes)]
    yield "\n".join(paragraph(text, f"{name}:".ljust(16)) for name, text in lines)


def _filled(job: Job) -> dict[str, Any]:
    spec = job.plan.spec
    filled: dict[str, Any] = _without_empty(spec.model_dump(mode="json", by_alias=True))
    for group, given in zip(filled.get("input", ()), spec.input, strict=True):
        if given.level != "image":
            del group["image"]
    if (explainer := job.analyses.explainer) and explainer.sampler.width:
        filled["exponentialKernel"] = explainer.sampler.width
    return filled


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(inner) for key, inner in value.items() if inner not in (None, [], {})}
    return [_without_empty(item) for item in value] if isinstance(value, list) else value


def _trial(opened: Opened) -> tuple[list[str], float]:
    """Tables of the first queries, and the time that a scored row takes, all work included."""
    job = opened.job
    first = next(opened.queries.chunks(_TIMED_QUERIES), None) if opened.queries else None
    if first is None:
        return [], _seconds_to_score_a_row(job)
    tables, seconds = _timed(job, first, _TRIAL_QUERIES)
    if opened.queries and len(tables[REJECTED.name]) == len(first):
        raise hopeless("every row is rejected", tables[REJECTED.name]["Cause"].iloc[0])
    # The first call has paid for setting up, which a long run pays only once.
    count = min(len(first), max(1, int(_TIMED_SECONDS * _TRIAL_QUERIES / seconds), 8))
    rows = count * sum(analysis.rows_per_query for analysis in job.analyses.for_queries)
    shown = [table("Trial", tables[FIDELITY.name].iloc[:, :4])]
    shown += [table(REJECTED.title, tables[REJECTED.name])] if len(tables[REJECTED.name]) else []
    return shown, _timed(job, first, count)[1] / rows


def _timed(job: Job, queries: Queries, count: int) -> tuple[dict[str, pd.DataFrame], float]:
    job.scoring  # noqa: B018 (compiling is not part of the time)
    start = time.perf_counter()
    tables = job.process(queries.take(slice(count)))
    return tables, time.perf_counter() - start


def _seconds_to_score_a_row(job: Job) -> float:
    if job.blueprint.trial is None:
        return 0.0
    rows = job.blueprint.trial.rows.vary(1000, {})
    job.setting.predict(rows)
    start = time.perf_counter()
    job.setting.predict(rows)
    return (time.perf_counter() - start) / 1000
