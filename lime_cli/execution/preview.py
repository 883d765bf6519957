"""What `plan` shows: the spec with its defaults, what the model and the data turn out to be, and the time."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

import pandas as pd

from lime_cli.analyses.background import typical_rows
from lime_cli.data.queries import Queries, QueryFile
from lime_cli.errors import NothingExplained
from lime_cli.execution.cores import core_count
from lime_cli.execution.run import open_run
from lime_cli.explainer.explainer import Explainer
from lime_cli.models.foreign import for_logs
from lime_cli.output.text import duration, paragraph, table
from lime_cli.spec.plan import RunPlan
from lime_cli.spec.writer import Entry, to_yaml
from lime_cli.tables import INFORMATION, INPUTS, REJECTED

_TRIAL_QUERIES = 3
_TIMED_QUERIES = 128
_TIMED_SECONDS = 1.0


def preview(plan: RunPlan) -> str:
    explainer, queries = open_run(plan)
    with explainer.one_thread():
        return "\n\n".join(_parts(explainer, queries))


def _parts(explainer: Explainer, queries: QueryFile | None) -> Iterator[str]:
    settings = explainer.settings()
    entries = (Entry(key, value) for key, value in _filled(explainer.plan, settings).items())
    yield "Run Plan\n\n" + to_yaml(entries).rstrip()
    if INPUTS.name in settings:
        yield table(INPUTS.title, settings[INPUTS.name])
    trial, seconds_per_row = _trial(explainer, queries)
    yield from trial
    rows, cores = explainer.rows_to_score, core_count(explainer)
    facts = {
        "Model": explainer.context.model.description,
        "Targets": ", ".join(explainer.context.targets),
        "Scoring": "{path}. {reason}".format(**explainer.prepare()),
        "Work": f"{explainer.query_count:,} queries, about {rows:,} rows to score",
        "Estimated time": f"{duration(rows * seconds_per_row / cores)} on {cores} core(s), after starting",
    }
    lines = [*facts.items(), *(("Note", note) for note in explainer.notes)]
    yield "\n".join(paragraph(text, f"{name}:".ljust(16)) for name, text in lines)


def _filled(plan: RunPlan, settings: dict[str, pd.DataFrame]) -> dict[str, Any]:
    filled: dict[str, Any] = _without_empty(plan.spec.model_dump(mode="json", by_alias=True))
    for group, given in zip(filled.get("input", ()), plan.spec.input, strict=True):
        if given.level != "image":
            del group["image"]
    information = dict(settings.get(INFORMATION.name, INFORMATION.frame()).itertuples(index=False))
    if (width := information.get("Kernel Width", "Auto")) != "Auto":
        filled["exponentialKernel"] = float(width)
    return filled


def _without_empty(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_empty(inner) for key, inner in value.items() if inner not in (None, [], {})}
    return [_without_empty(item) for item in value] if isinstance(value, list) else value


def _trial(explainer: Explainer, queries: QueryFile | None) -> tuple[list[str], float]:
    """Tables of the first queries, and the time that a scored row takes, all work included."""
    first = next(queries.chunks(_TIMED_QUERIES), None) if queries else None
    if first is None:
        return [], _seconds_to_score_a_row(explainer)
    tables, seconds = _timed(explainer, first, _TRIAL_QUERIES)
    if len(rejected := tables[REJECTED.name]) == len(first):
        raise NothingExplained("every row is rejected", for_logs(rejected["Cause"].iloc[0]))
    # The first call has paid for setting up, which a long run pays only once.
    count = min(len(first), max(1, int(_TIMED_SECONDS * _TRIAL_QUERIES / seconds), 8))
    scores = next(frame for frame in tables.values() if "ModelPrediction" in frame)
    shown = [table("Trial", scores.iloc[:, :4])] + [table(REJECTED.title, rejected)] * bool(len(rejected))
    return shown, _timed(explainer, first, count)[1] / (count * explainer.rows_per_query)


def _timed(explainer: Explainer, queries: Queries, count: int) -> tuple[dict[str, pd.DataFrame], float]:
    start = time.perf_counter()
    tables = explainer.process(queries.take(slice(count)))
    return tables, time.perf_counter() - start


def _seconds_to_score_a_row(explainer: Explainer) -> float:
    if explainer.trial is None:
        return 0.0
    rows = typical_rows(explainer.context, explainer.trial)
    explainer.context.predict(rows)
    start = time.perf_counter()
    explainer.context.predict(rows)
    return (time.perf_counter() - start) / rows.shape[1]
