"""A spec, opened: its model, its reference profile and its analyses."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pandas as pd
from threadpoolctl import ThreadpoolController

from lime_cli.analyses.background import typical_rows
from lime_cli.analyses.base import Analysis, ModelAnalysis, Survey
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.selection import model_analyses
from lime_cli.analyses.portfolio.gates import verdicts_entry
from lime_cli.analyses.portfolio.portfolio import Portfolio
from lime_cli.analyses.selection import query_analyses
from lime_cli.analyses.verdicts import Verdict
from lime_cli.data.profile import describe
from lime_cli.data.queries import Queries, QueryFile
from lime_cli.errors import NothingExplained
from lime_cli.explainer.chunks import explain_chunk
from lime_cli.explainer.images import confirm_white, image_reader, taking_rows
from lime_cli.explainer.names import Names
from lime_cli.explainer.result import Conclusion, Result
from lime_cli.explainer.rows_given import plan_without_data, read_rows, source_of
from lime_cli.explainer.trial import try_model
from lime_cli.models.fast import choose_scorer
from lime_cli.models.foreign import for_logs
from lime_cli.models.loading import read_model
from lime_cli.models.word_counts import choose_text_scorer
from lime_cli.spec.plan import RunPlan
from lime_cli.spec.reader import SpecLike
from lime_cli.spec.sources import QuerySource
from lime_cli.tables import INPUTS, REJECTED, TABLES, concatenated

# A service is taken to explain so many queries that every fast path repays setting it up.
_QUERIES_OF_A_SERVICE = 1_000_000
# Bounds on a chunk: its queries, the rows that it scores, and the rows that it adds to a table.
_FEWEST_QUERIES, _MOST_QUERIES = 8, 4096
_SCORED_ROWS, _TABLE_ROWS = 2_000_000, 50_000
# All that another process needs, which then loads the model again.
_PICKLED = "plan stored profile segments outputs targets trial images query_count notes"

Tables = dict[str, pd.DataFrame]


class Explainer:
    """A spec, given as a path or a mapping, that is opened once and then explains any rows.

    The spec needs no `data`. Of one that it has, only `id`, `prediction` and the reading options count.
    Several threads may share an Explainer: their calls take turns.
    """

    def __init__(self, spec: SpecLike, overrides: Sequence[str] = ()) -> None:
        self._lock = threading.RLock()
        self._open(plan_without_data(spec, overrides), None)
        self.prepare()

    @classmethod
    def for_run(cls, plan: RunPlan) -> tuple[Explainer, QueryFile | None]:
        """An Explainer that has been tried on the plan's own queries, and those."""
        explainer = cls.__new__(cls)
        explainer._lock = threading.RLock()
        return explainer, explainer._open(plan, plan.spec.data, is_run=True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PICKLED.split()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def explain(self, rows: pd.DataFrame | Mapping[str, Any]) -> Result:
        """What `lime_cli.run` gives for these rows: a DataFrame, or one row as a mapping."""
        source = source_of(rows, self.plan)
        with self._lock:
            if self.trial is None:  # it takes a query to try this model
                self._open(self.plan, source)
            self.prepare()
            queries = read_rows(source, self.profile)
            self.segments.check(queries.chunks(_TABLE_ROWS))
            with self.one_thread():
                chunks = [
                    (chunk, self.process(chunk)) for chunk in queries.chunks(self.chunk_size(queries.count))
                ]
        tables = {
            name: concatenated(name, [found[name] for _, found in chunks]) for name in self.query_tables
        }
        if 0 < len(rejected := tables[REJECTED.name]) == queries.count:
            raise NothingExplained("every row is rejected", for_logs(rejected["Cause"].iloc[0]))
        return Result(tables, partial(self._conclude, chunks, queries.notes))

    def _conclude(self, chunks: Sequence[tuple[Queries, Tables]], notes: list[str]) -> Conclusion:
        with self._lock, self.one_thread():
            summaries, rows, verdicts = self.judge(chunks)
            tables = {name: frame.copy() for name, frame in self._model_tables.items()} | self.settings()
        record = {"spec": self.plan.resolved(), "rows": rows, "gates": verdicts_entry(verdicts)}
        return Conclusion(
            tables | summaries, record | {"notes": list(dict.fromkeys([*self.notes, *notes]))}, verdicts
        )

    @cached_property
    def _surveys(self) -> list[Survey]:
        return [list(map(analysis.survey, range(analysis.survey_parts))) for analysis in self.model_analyses]

    @cached_property
    def _model_tables(self) -> Tables:
        parts = [
            analysis.analyse(part, survey)
            for analysis, survey in zip(self.model_analyses, self._surveys, strict=True)
            for part in range(analysis.parts)
        ]
        pieces = [found for by_target in zip(*parts, strict=True) for found in by_target]
        names = {name for found in pieces for name in found}
        return {
            name: TABLES[name].frame([found[name] for found in pieces if name in found]) for name in names
        }

    # What follows is for the rest of the program.

    def _open(self, plan: RunPlan, example: QuerySource | None, is_run: bool = False) -> QueryFile | None:
        stored = vars(self).get("stored") or read_model(plan.spec.model)
        with ThreadpoolController().limit(limits=1):
            model = stored.load()
        if plan.spec.scale == "logOdds" and model.is_classifier is False:
            raise plan.refuse("scale", "scale: logOdds is for a classifier's probabilities; remove it")
        images = image_reader(plan, model)
        with ThreadpoolController().limit(limits=1):  # the model has brought libraries of its own
            trial = try_model(Names(plan, taking_rows(model, plan, images), example))
            if images and trial.row:
                confirm_white(plan, model, images, trial.sources.profile.model_rows(trial.row))
        for name in vars(self).keys() - {"_lock"}:
            del vars(self)[name]
        queries, self.profile = trial.sources.queries, trial.sources.profile
        self.plan, self.images, self.stored = plan, images, replace(stored, dtypes=trial.model.dtypes)
        self.outputs, self.targets, self.trial = trial.model.outputs, trial.targets, trial.row
        self.query_count = (queries.count if queries else 0) if is_run else _QUERIES_OF_A_SERVICE
        self.notes, self.segments = trial.notes, trial.sources.segments
        self.context = Context(plan, self.profile, trial.model, self.targets, self.trial)
        with ThreadpoolController().limit(limits=1):
            self.analyses, self.model_analyses, self.portfolio  # noqa: B018 (they check the spec)
        self.notes += self.context.notes.values()
        if queries and self.rows_per_query > 1:  # else the run itself finds out about as soon
            self.segments.check(queries.chunks(_TABLE_ROWS))
        return queries

    @cached_property
    def context(self) -> Context:
        model = taking_rows(self.stored.load(), self.plan, self.images).respell(self.profile.arguments)
        return Context(
            self.plan, self.profile, replace(model, outputs=self.outputs), self.targets, self.trial
        )

    @cached_property
    def analyses(self) -> list[Analysis]:
        return list(query_analyses(self.context, self.images, self.query_count))

    @cached_property
    def model_analyses(self) -> list[ModelAnalysis]:
        return list(model_analyses(self.context))

    @cached_property
    def portfolio(self) -> Portfolio:
        return Portfolio(self.context, self.segments, self.query_tables)

    @property
    def query_tables(self) -> tuple[str, ...]:
        """The tables that `process` fills."""
        names = [name for analysis in self.analyses for name in analysis.tables]
        return (*names, REJECTED.name) if names else ()

    @property
    def rows_per_query(self) -> int:
        return sum(analysis.rows_per_query for analysis in self.analyses)

    @property
    def rows_to_score(self) -> int:
        once = sum(analysis.rows_to_score for analysis in self.model_analyses)
        return once + self.query_count * self.rows_per_query

    def prepare(self) -> dict[str, str]:
        """Choose how to score, and say how and why. Every process makes the same choice."""
        return self._scoring

    @cached_property
    def _scoring(self) -> dict[str, str]:
        context, spec = self.context, self.plan.spec
        with ThreadpoolController().limit(limits=1):
            if not spec.model.fast_path:
                reason = "model.fastPath is false."
            elif spec.kind == "text":
                context.scorer, reason = choose_text_scorer(context.model, context.outputs)
            elif self.trial is None or not context.inputs:
                reason = "There are no table rows to check a faster path on."
            else:
                check = self.profile.model_rows(self.profile.rules.enforce(typical_rows(context, self.trial)))
                context.scorer, reason = choose_scorer(
                    context.model, context.outputs, check, self.rows_to_score
                )
        return {"path": context.scorer.path, "reason": reason}

    @contextmanager
    def one_thread(self) -> Iterator[None]:
        """One thread for each library, because the digits of a sum depend on how threads share it."""
        with self._libraries.limit(limits=1):
            yield

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        self.prepare()
        return ThreadpoolController()

    def chunk_size(self, queries: int) -> int:
        """Queries to a chunk. Cores, clusters and checkpoints have no say, so they cannot change a digit."""
        self.prepare()
        context, checks, scored = self.context, self.plan.spec.diagnostics, max(self.rows_per_query, 1)
        written = (1 + len(context.inputs)) * (1 + len(checks.kernel_sweep)) + scored * checks.samples
        size = min(_MOST_QUERIES, _SCORED_ROWS // scored, _TABLE_ROWS // (written * len(context.targets)))
        # With a slow model even a short file may take long, so it too is shared out and resumed.
        if scored > 1 and not context.scorer.is_quick:
            size = min(size, max(_FEWEST_QUERIES, 2 * math.isqrt(queries)))
        return 1 << (max(size, 1).bit_length() - 1)  # analyses work in batches of such sizes

    def settings(self) -> Tables:
        """The tables that follow from the spec and the reference data alone."""
        pieces = {name: piece for analysis in self.analyses for name, piece in analysis.settings().items()}
        if inputs := {item.name: item for item in self.context.inputs}:
            pieces[INPUTS.name] = describe([inputs[name] for name in self.context.listed])
        return {name: TABLES[name].frame([piece]) for name, piece in pieces.items()}

    def process(self, queries: Queries) -> Tables:
        self.prepare()
        return explain_chunk(self.context, self.analyses, self.segments.without(queries))

    def judge(self, chunks: Sequence[tuple[Queries, Tables]]) -> tuple[Tables, dict[str, int], list[Verdict]]:
        """The summaries, counts of rows and verdicts of a batch that is held in memory."""
        total = sum(len(queries) for queries, _ in chunks)
        with self.one_thread():
            tally = self.portfolio.tally(total)
            failures = [tally.add(self.portfolio.digest(*chunk, total)) for chunk in chunks]
            summaries, verdicts = tally.finish()
            verdicts += self.model_verdicts(self._surveys)
        listed = {
            name: concatenated(name, [found[name] for found in failures]) for name in tally.chunk_tables
        }
        return listed | summaries, tally.rows, verdicts

    def model_verdicts(self, surveys: Sequence[Survey]) -> list[Verdict]:
        pairs = zip(self.model_analyses, surveys, strict=True)
        return [verdict for analysis, survey in pairs for verdict in analysis.verdicts(survey)]
