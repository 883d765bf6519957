"""A spec, opened: its model, its reference profile and its analyses."""

from __future__ import annotations

import math
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import pandas as pd

from lime_cli.analyses.background import typical_rows
from lime_cli.analyses.base import Survey
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.selection import model_analyses
from lime_cli.analyses.lime.diagnostics import check_samples
from lime_cli.analyses.portfolio.portfolio import Portfolio
from lime_cli.analyses.selection import query_analyses
from lime_cli.analyses.verdicts import Verdict, verdicts_entry
from lime_cli.data.profile import describe
from lime_cli.data.queries import Queries, QueryFile
from lime_cli.explainer.chunks import explain_chunk, refuse_if_all_rejected
from lime_cli.explainer.images import confirm_white, image_reader, taking_rows
from lime_cli.explainer.names import Names
from lime_cli.explainer.result import Conclusion, Result
from lime_cli.explainer.rows_given import plan_without_data, read_rows, source_of
from lime_cli.explainer.trial import Trial, try_model
from lime_cli.models.base import Model, Scorer
from lime_cli.models.fast import NEEDS_FAST_EXTRA, choose_scorer
from lime_cli.models.fast.word_counts import choose_text_scorer
from lime_cli.models.loading.stored import StoredModel, read_model
from lime_cli.models.settings import keep_freed_memory, one_thread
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
_PICKLED = "plan stored images profile segments outputs targets example query_count notes"

Tables = dict[str, pd.DataFrame]


class Explainer:
    """A spec, given as a path or a mapping, that is opened once and then explains any rows.

    The spec needs no `data`. Of one that it has, only `id`, `prediction` and the reading options count.
    Several threads may share an Explainer: their calls take turns.
    """

    def __init__(self, spec: SpecLike, overrides: Sequence[str] = ()) -> None:
        plan = plan_without_data(spec, overrides)
        self._lock, self.query_count = threading.RLock(), _QUERIES_OF_A_SERVICE
        self._start(self._try(plan, read_model(plan.spec.model), None))

    def explain(self, rows: pd.DataFrame | Mapping[str, Any]) -> Result:
        """What `lime_cli.run` gives for these rows: a DataFrame, or one row as a mapping."""
        source = source_of(rows, self.plan)
        with self._lock:
            if not self._is_tried:  # it takes a query to try this model
                self._start(self._try(self.plan, self.stored, source))
            queries = read_rows(source, self.profile)
            self.segments.check(queries.chunks(_TABLE_ROWS))
            chunks = [(part, self.process(part)) for part in queries.chunks(self.chunk_size(queries.count))]
        tables = {
            name: concatenated(name, [found[name] for _, found in chunks]) for name in self.query_tables
        }
        refuse_if_all_rejected(tables[REJECTED.name], queries.count)
        return Result(tables, partial(self._conclude, chunks, queries.notes))

    # What follows is for the rest of the program.

    @classmethod
    def for_run(cls, plan: RunPlan) -> tuple[Explainer, QueryFile | None]:
        """An Explainer that has been tried on the plan's own queries, and those."""
        explainer = cls.__new__(cls)
        trial = explainer._try(plan, read_model(plan.spec.model), plan.spec.data)
        queries = trial.sources.queries
        explainer._lock = threading.RLock()
        explainer.query_count = queries.count if queries else 0
        check_samples(plan, explainer.query_count * len(trial.targets), len(explainer.profile.reference))
        explainer._start(trial)
        if queries and explainer.rows_per_query > 1:  # else the run itself finds out about as soon
            explainer.segments.check(queries.chunks(_TABLE_ROWS))
        return explainer, queries

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _PICKLED.split()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
        model = taking_rows(self.stored.load(), self.plan, self.images).respell(self.profile.arguments)
        self._set_up(replace(model, outputs=self.outputs))

    def _try(self, plan: RunPlan, stored: StoredModel, source: QuerySource | None) -> Trial:
        """Load the model, read the reference data, and check that they agree with each other and the spec."""
        model = stored.load()
        if plan.spec.scale == "logOdds" and model.is_classifier is False:
            raise plan.refuse("scale", "scale: logOdds is for a classifier's probabilities; remove it")
        images = image_reader(plan, model)
        with one_thread():
            trial = try_model(Names(plan, taking_rows(model, plan, images), source))
            if images and trial.row:
                confirm_white(plan, model, images, trial.sources.profile.model_rows(trial.row))
        self.plan = plan
        self.images = images
        self.stored = replace(stored, dtypes=trial.model.dtypes)
        self.profile, self.segments = trial.sources.profile, trial.sources.segments
        self.outputs, self.targets = trial.model.outputs, trial.targets
        self.example = trial.row  # a row that the model accepts
        return trial

    def _start(self, trial: Trial) -> None:
        self._set_up(trial.model)
        self.notes = [*trial.notes, *self.context.notes.values()]
        if NEEDS_FAST_EXTRA in self.scoring["reason"]:
            self.notes.append(self.scoring["reason"])

    def _set_up(self, model: Model) -> None:
        """The analyses, which check their parts of the spec, and the scorer. Every process makes the same."""
        keep_freed_memory()
        self.context = context = Context(self.plan, self.profile, model, self.targets, self.example)
        with one_thread():
            self.analyses = list(query_analyses(context, self.images, self.query_count))
            self.model_analyses = list(model_analyses(context))
            self.portfolio = Portfolio(context, self.segments, self.query_tables)
            context.scorer, reason = self._fastest_scorer()
        self.scoring = {"path": context.scorer.path, "reason": reason}
        self._is_tried = self.example is not None

    def _fastest_scorer(self) -> tuple[Scorer, str]:
        context, spec = self.context, self.plan.spec
        if not spec.model.fast_path:
            return context.scorer, "model.fastPath is false."
        if spec.kind == "text":
            return choose_text_scorer(context.model, context.outputs)
        if self.example is None or not context.inputs:
            return context.scorer, "There are no table rows to check a faster path on."
        check = self.profile.model_rows(self.profile.rules.enforce(typical_rows(context, self.example)))
        return choose_scorer(context.model, context.outputs, check, self.rows_to_score)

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

    def chunk_size(self, queries: int) -> int:
        """Queries to a chunk. Cores, clusters and checkpoints have no say, so they cannot change a digit."""
        context, checks = self.context, self.plan.spec.diagnostics
        scored = max(self.rows_per_query, 1)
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
        with one_thread():
            return explain_chunk(self.context, self.analyses, queries.without(self.segments.apart))

    def judge(self, chunks: Sequence[tuple[Queries, Tables]]) -> tuple[Tables, dict[str, int], list[Verdict]]:
        """The summaries, counts of rows and verdicts of a batch that is held in memory."""
        total = sum(len(queries) for queries, _ in chunks)
        with one_thread():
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

    def _conclude(self, chunks: Sequence[tuple[Queries, Tables]], notes: list[str]) -> Conclusion:
        with self._lock, one_thread():
            summaries, rows, verdicts = self.judge(chunks)
            tables = {name: frame.copy() for name, frame in self._model_tables.items()} | self.settings()
        record = {
            "spec": self.plan.resolved(),
            "rows": rows,
            "gates": verdicts_entry(verdicts),
            "notes": list(dict.fromkeys([*self.notes, *notes])),
        }
        return Conclusion(tables | summaries, record, verdicts)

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
