"""What every analysis works from: the spec, the reference profile, and the model's scores."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from scipy.special import logit

from lime_cli.analyses.acceptance import Acceptance
from lime_cli.data.inputs import Input, Nominal
from lime_cli.data.profile import Profile
from lime_cli.errors import ModelError, did_you_mean, listing
from lime_cli.models.base import Model, Scorer
from lime_cli.models.exact import exact_trees, may_be_exact
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Bools, Floats, Rows
from lime_cli.spec.base import matches
from lime_cli.spec.plan import RunPlan

# One call to the model is large enough to hide its cost, and small enough to bound memory.
_ROWS_PER_CALL, _CELLS_PER_CALL = 160_000, 16_000_000
# Probabilities of 0 and 1 have no log-odds, so these stop here.
_LOG_ODDS_LIMIT = 27.0
_LARGEST = 1e140  # past this, sums of squares overflow
_CHECKED_ROWS = 500  # of the reference, on which the trees that were read must agree with the model

# From queries to their Shapley shares (queries, targets, players), or to None if they must be sampled.
ExactShares = Callable[[Rows], Floats | None]


class Context:
    """`targets` has the label of each wanted output of the model, by its position.

    `example` is a query that the model accepts, if one is known.
    """

    def __init__(
        self,
        plan: RunPlan,
        profile: Profile,
        model: Model,
        targets: Mapping[int, str],
        example: Rows | None = None,
    ) -> None:
        self.plan, self.spec, self.profile, self.model = plan, plan.spec, profile, model
        self.outputs, self.targets = list(targets), tuple(targets.values())
        self.scorer: Scorer = ModelScorer(model, self.outputs)  # a fast path may take its place
        self.is_log_odds = plan.spec.scale == "logOdds"
        self.is_probability = bool(model.is_classifier) and not self.is_log_odds
        self.inputs = profile.inputs
        self.listed = tuple(profile.groups)
        self.reference = profile.reference
        self.frequencies, self.weights = profile.frequencies, profile.weights
        # A model may spread every level into a column of its own.
        levels = sum(len(item.levels) for item in profile.inputs if isinstance(item, Nominal))
        features = len(profile.arguments) + max(levels, sum(map(len, model.levels.values())))
        self.rows_per_call = max(1, min(_ROWS_PER_CALL, _CELLS_PER_CALL // max(features, 1)))
        self.acceptance = Acceptance(self.predict, profile, example)
        self.notes: dict[str, str] = {}  # what the analyses have to tell the user, by key of the spec

    @property
    def reference_scores(self) -> Floats | None:
        """(rows, targets), with NaN for a row that cannot be scored; None if none can."""
        return self.acceptance.scores

    @property
    def held(self) -> list[str]:
        """The columns that the model is known to read, but that are no inputs."""
        profile = self.profile
        if self.model.is_function:
            return []
        derived = (column.name for column in profile.rules.derived)
        varied = set(profile.arguments_of({*profile.groups, *derived}))
        return [name for name in profile.arguments if name not in varied and name not in self.model.unused]

    def predict(self, rows: Rows) -> Floats:
        """Finite scores (queries, samples, targets) on the spec's scale. Raises ModelError otherwise."""
        scores = self.outputs_of(rows)
        if not self.is_log_odds:
            return scores
        if scores.size and (scores.min() < 0 or scores.max() > 1 + 1e-6):
            raise ModelError(
                "scale: logOdds needs probabilities, and the model gives other numbers; remove scale"
            )
        return np.asarray(logit(np.minimum(scores, 1)).clip(-_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT))

    def outputs_of(self, rows: Rows) -> Floats:
        """As `predict`, but as the model gives them."""
        given = self.profile.model_rows(self.profile.rules.enforce(rows))
        step = max(1, self.rows_per_call // max(rows.shape[1], 1))
        if rows.shape[0] > 1 and all(column.is_shared for column in given.columns.values()):
            scores = self.scorer.score(given.take(slice(1))).repeat(rows.shape[0], axis=0)
        elif rows.shape[0] <= step:
            scores = self.scorer.score(given)
        else:
            parts = (given.take(slice(start, start + step)) for start in range(0, rows.shape[0], step))
            scores = np.concatenate([self.scorer.score(part) for part in parts])
        if not -_LARGEST < scores.min(initial=0) <= scores.max(initial=0) < _LARGEST:
            raise ModelError(
                "The model returned NaN or an infinite value. It must give every row a finite score"
            )
        return scores

    def is_clipped(self, scores: Floats) -> Bools:
        """Which scores are log-odds at their limit."""
        return np.asarray((np.abs(scores) >= _LOG_ODDS_LIMIT) & self.is_log_odds)

    @property
    def may_be_exact(self) -> bool:
        """Whether `exact_shares` is worth asking. Under rules, columns no longer vary one by one."""
        return not self.profile.rules.sources and may_be_exact(self.model, self.is_log_odds)

    def exact_shares(
        self, reference: Rows, weights: Floats, players: Sequence[Sequence[str]]
    ) -> ExactShares | None:
        """None unless the scores are a sum of trees that are small enough."""
        profile, rows = self.profile, self.profile.model_rows(reference)
        check = rows.take(slice(None, None, 1 + rows.shape[0] // _CHECKED_ROWS))
        if not (trees := exact_trees(self.model, self.outputs, check, self.is_log_odds)):
            return None
        if not (shares := trees.shapley(rows, weights, list(map(profile.arguments_of, players)))):
            return None

        def of_queries(queries: Rows) -> Floats | None:
            with suppress(Unsupported):
                return shares(profile.model_rows(queries))
            return None

        return of_queries

    def input(self, name: str, key: str) -> Input:
        """The input that the spec names at the dotted `key`, in any letter case."""
        inputs = {item.name: item for item in self.inputs}
        found = matches(name, inputs)
        if len(found) != 1:
            hint = did_you_mean(name, inputs) or f"; the inputs are {listing(self.listed)}"
            raise self.plan.refuse(key, f"{name} is not the name of one input{hint}")
        return inputs[found[0]]

    def generator(self, purpose: str) -> np.random.Generator:
        """A fresh generator that depends only on the seed and on what it is for."""
        return np.random.default_rng([self.spec.seed % 2**64, *purpose.encode()])
