"""The work of a run as keyed tasks, and what is done for one in whichever process it lands."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import pandas as pd

from lime_cli.analyses.base import Survey
from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.data.queries import Queries, QueryFile
from lime_cli.explainer.explainer import Explainer
from lime_cli.models.settings import one_thread
from lime_cli.output.files import Encoded
from lime_cli.tables import TABLES


@dataclass(frozen=True)
class Task:
    """A chunk of queries, or one part of an analysis of the model, such as a curve."""

    key: str  # names its checkpoint
    queries: Queries | None = None
    part: tuple[int, int] = (0, 0)  # the analysis, and which of its parts
    survey: Survey | None = None  # what the analysis found beforehand; None in a part of that survey


@dataclass(frozen=True)
class Outcome:
    """A finished task. Its tables come in sections: one for a chunk, and else one for each target."""

    digest: Digest | None
    encoded: list[dict[str, Encoded]]
    frames: list[dict[str, pd.DataFrame]]  # only those that the caller keeps; no checkpoint holds them
    found: Any = None  # by a part of a survey


def survey_tasks(explainer: Explainer) -> Iterator[Task]:
    for place, analysis in enumerate(explainer.model_analyses):
        for part in range(analysis.survey_parts):
            yield Task(f"survey-{place}-{part}", part=(place, part))


def surveys_of(explainer: Explainer, outcomes: Iterable[tuple[Outcome, bool]]) -> list[Survey]:
    """One for each analysis of the model, from the outcomes of `survey_tasks`."""
    found = iter([outcome.found for outcome, _ in outcomes])
    return [list(islice(found, analysis.survey_parts)) for analysis in explainer.model_analyses]


def tasks_of(explainer: Explainer, queries: QueryFile | None, surveys: Sequence[Survey]) -> Iterator[Task]:
    for place, analysis in enumerate(explainer.model_analyses):
        for part in range(analysis.parts):
            yield Task(f"model-{place}-{part}", part=(place, part), survey=surveys[place])
    if queries:
        chunks = queries.chunks(explainer.chunk_size(queries.count))
        yield from (Task(str(number), chunk) for number, chunk in enumerate(chunks))


def task_count(explainer: Explainer) -> int:
    chunks = math.ceil(explainer.query_count / explainer.chunk_size(explainer.query_count))
    return chunks + sum(analysis.survey_parts + analysis.parts for analysis in explainer.model_analyses)


@dataclass(frozen=True)
class Worker:
    """Does tasks, and encodes their rows in each of `formats`. It can be sent to another process."""

    explainer: Explainer
    formats: tuple[str, ...]
    keeps_queries: bool  # whether the caller wants the queries' tables as frames too

    def __call__(self, task: Task) -> Outcome:
        explainer, digest = self.explainer, None
        with one_thread():
            if task.queries is None:
                analysis, part = explainer.model_analyses[task.part[0]], task.part[1]
                if task.survey is None:
                    return Outcome(None, [], [], analysis.survey(part))
                found = analysis.analyse(part, task.survey)
                sections = [
                    {name: TABLES[name].frame([piece]) for name, piece in one.items()} for one in found
                ]
            else:
                sections = [explainer.process(task.queries)]
                digest = explainer.portfolio.digest(task.queries, sections[0], explainer.query_count)
        encoded = [self.encode(tables) for tables in sections]
        return Outcome(digest, encoded, sections if self.keeps_queries or not digest else [])

    def encode(self, tables: dict[str, pd.DataFrame]) -> dict[str, Encoded]:
        return {name: Encoded.of(frame, self.formats) for name, frame in tables.items() if self.formats}
