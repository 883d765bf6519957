"""What `plan` shows: the spec with its defaults, what the model and the data turn out to be, and the time."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

import pandas as pd

from lime_cli.analyses.background import typical_rows
from lime_cli.analyses.verdicts import MIN_ROWS, Verdict, verdicts_entry
from lime_cli.data.queries import Queries
from lime_cli.execution.cores import core_count
from lime_cli.explainer.chunks import refuse_if_all_rejected
from lime_cli.explainer.explainer import Explainer
from lime_cli.models.settings import one_thread
from lime_cli.output.text import duration, paragraph, table
from lime_cli.spec.plan import RunPlan
from lime_cli.spec.writer import Entry, to_yaml
from lime_cli.tables import INFORMATION, INPUTS, REJECTED, scores_table

_TRIAL_QUERIES, _TIMED_QUERIES = 8, 128
_TIMED_SECONDS = 1.0


@dataclass(frozen=True)
class Preview:
    spec: dict[str, Any]
    tables: dict[str, pd.DataFrame]  # by title
    verdicts: list[Verdict]  # on the rows that were tried
    facts: dict[str, Any]

    @property
    def passed(self) -> bool:
        return all(verdict.passed for verdict in self.verdicts)

    def for_scripts(self) -> dict[str, Any]:
        tables = {title.lower().replace(" ", "_"): frame for title, frame in self.tables.items()}
        return {"spec": self.spec, **self.facts, "gates": verdicts_entry(self.verdicts), "tables": tables}

    def for_people(self) -> str:
        facts = self.facts
        queries = "1 query" if facts["queries"] == 1 else f"{facts['queries']:,} queries"
        cores = "1 core" if facts["cores"] == 1 else f"{facts['cores']} cores"
        lines = [
            ("Model", facts["model"]),
            ("Targets", ", ".join(facts["targets"])),
            ("Scoring", "{path}. {reason}".format(**facts["scoring"])),
            ("Work", f"{queries}, about {facts['rowsToScore']:,} rows to score"),
            ("Estimated time", f"{duration(facts['seconds'])} on {cores}, after starting"),
            *(("Note", note) for note in facts["notes"]),
        ]
        parts = [
            "Run Plan",
            to_yaml(Entry(key, value) for key, value in self.spec.items()).rstrip(),
            *(table(title, frame) for title, frame in self.tables.items() if len(frame)),
            "\n".join(paragraph(text, f"{name}:".ljust(16)) for name, text in lines),
        ]
        return "\n\n".join(parts)


def preview(plan: RunPlan) -> Preview:
    explainer, queries = Explainer.for_run(plan)
    settings, cores = explainer.settings(), core_count(explainer)
    tables = {INPUTS.title: settings[INPUTS.name]} if INPUTS.name in settings else {}
    chunks = []
    with one_thread():
        if first := next(queries.chunks(_TIMED_QUERIES), None) if queries else None:
            tried, seconds_per_row = _trial(explainer, first)
            scores = tried[scores_table(tried)]
            tables |= {"Trial": scores.iloc[:, :4], REJECTED.title: tried[REJECTED.name]}
            chunks = [(first.take(slice(_TRIAL_QUERIES)), tried)]
        else:
            seconds_per_row = _seconds_to_score_a_row(explainer)
    facts = {
        "model": explainer.context.model.description,
        "targets": list(explainer.context.targets),
        "scoring": explainer.scoring,
        "queries": explainer.query_count,
        "rowsToScore": explainer.rows_to_score,
        "cores": cores,
        "seconds": explainer.rows_to_score * seconds_per_row / cores,
        "notes": explainer.notes,
    }
    verdicts = [verdict for verdict in explainer.judge(chunks)[2] if _holds_for_all(verdict, explainer)]
    return Preview(_filled(plan, settings), tables, verdicts, facts)


def _holds_for_all(verdict: Verdict, explainer: Explainer) -> bool:
    """False if the gate fails only because so few rows were tried."""
    if verdict.gate == MIN_ROWS:
        return explainer.query_count < verdict.limit
    return verdict.gate != "maxPSI" or explainer.query_count <= _TRIAL_QUERIES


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


def _trial(explainer: Explainer, first: Queries) -> tuple[dict[str, pd.DataFrame], float]:
    """Tables of the first queries, and the time that a scored row takes, all work included."""
    tables, seconds = _timed(explainer, first, _TRIAL_QUERIES)
    refuse_if_all_rejected(tables[REJECTED.name], explainer.query_count)
    # The first call has paid for setting up, which a long run pays only once.
    count = min(len(first), max(1, int(_TIMED_SECONDS * _TRIAL_QUERIES / seconds)))
    return tables, _timed(explainer, first, count)[1] / (count * max(explainer.rows_per_query, 1))


def _timed(explainer: Explainer, queries: Queries, count: int) -> tuple[dict[str, pd.DataFrame], float]:
    start = time.perf_counter()
    tables = explainer.process(queries.take(slice(count)))
    return tables, time.perf_counter() - start


def _seconds_to_score_a_row(explainer: Explainer) -> float:
    if explainer.example is None:
        return 0.0
    rows = typical_rows(explainer.context, explainer.example)
    explainer.context.predict(rows)
    start = time.perf_counter()
    explainer.context.predict(rows)
    return (time.perf_counter() - start) / rows.shape[1]
