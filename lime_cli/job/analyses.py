"""The analyses that a spec asks for."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from lime_cli.data.sources.images import ImageReader
from lime_cli.effects.background import typical_rows
from lime_cli.effects.dependence import Dependence
from lime_cli.effects.reasons import ReasonFinder
from lime_cli.effects.selection import query_analyses
from lime_cli.effects.shapley import Shapley
from lime_cli.lime.explainer import Explainer
from lime_cli.lime.image import ImageSampler
from lime_cli.lime.neighborhood import Sampler
from lime_cli.lime.observed import ReferenceSampler
from lime_cli.lime.tabular import TabularSampler
from lime_cli.lime.text import TextSampler
from lime_cli.rows import Rows
from lime_cli.setting import ROWS_PER_CALL, Analysis, Batch, Setting
from lime_cli.tables import Piece


class Analyses:
    def __init__(self, setting: Setting, images: ImageReader | None, query_count: int) -> None:
        self._images = images
        self.setting, self.spec = setting, setting.plan.spec
        others = list(query_analyses(setting, query_count))
        self._shapley = self._contributions(others) if self.spec.kind == "table" else None
        self.explainer = Explainer(setting, self._sampler, self._shapley) if self.spec.data else None
        self.for_queries: list[Analysis] = [self.explainer, *others] if self.explainer else others
        options = self.spec.partial_dependence
        self._dependence = Dependence(setting, options) if options else None
        # How many of the queries' own rows go to the model at once.
        self.queries_per_score = 1 if images else ROWS_PER_CALL

    def _contributions(self, others: list[Analysis]) -> Shapley:
        """Where reasons ask the same question, their numbers serve."""
        for finder in (analysis for analysis in others if isinstance(analysis, ReasonFinder)):
            if finder.options.baseline == "reference" and not finder.options.groups:
                return finder.shapley
        return Shapley(self.setting, {item.name: [item.name] for item in self.setting.inputs}, None)

    @cached_property
    def _sampler(self) -> Sampler:
        if self._images:
            return ImageSampler(self.setting, self._images)
        if self.spec.kind == "text":
            return TextSampler(self.setting)
        return (ReferenceSampler if self.spec.sampling == "reference" else TabularSampler)(self.setting)

    def of_the_model(self) -> Mapping[str, Piece]:
        """Tables that describe the model apart from any query."""
        return self._dependence.tables() if self._dependence else {}

    def rows_to_score(self, queries: int) -> int:
        once = self._dependence.rows_to_score if self._dependence else 0
        return once + queries * sum(analysis.rows_per_query for analysis in self.for_queries)

    def typical_rows(self, batch: Batch) -> Rows | None:
        """Generated rows like those of the real work, on which to check a fast path."""
        return typical_rows(self.setting, batch.rows) if self.setting.inputs else None
