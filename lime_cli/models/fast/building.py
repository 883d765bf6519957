"""From a fitted estimator to its fast form: preprocessing, then a predictor or a wrapper around members."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

from lime_cli.models.base import Model
from lime_cli.models.fast import links
from lime_cli.models.fast.linear import LINEAR_CLASSIFIERS, LINEAR_LINKS, Linear
from lime_cli.models.fast.own_predict import OwnPredict
from lime_cli.models.fast.preparation import Preparation, Prepared
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.fast.support_vectors import SUPPORT_VECTOR_MACHINES, SupportVectors
from lime_cli.models.fast.tree_readers import TREE_READERS, inner_steps
from lime_cli.models.fast.wrappers import WRAPPERS, Compiled, Members
from lime_cli.models.pipelines import flatten, kind
from lime_cli.rows import Floats, Rows

# The rows that a run must score before loading compiled code pays.
_ROWS_FOR_TREES = 60_000
_ROWS_FOR_NETWORK = 500_000
_USUAL_FEATURES = 100  # with more, the library is slower by the row, and compiled trees pay sooner
NEEDS_FAST_EXTRA = "compiled scoring needs the 'fast' extra (pip install '.[fast]')"
_NETWORKS = ("sklearn.MLPClassifier", "sklearn.MLPRegressor")


class Predictor(Protocol):
    """The part of a model that follows its column-wise steps."""

    @property
    def path(self) -> str: ...

    @property
    def tolerance(self) -> float:
        """The largest difference from the model, as a share of its largest output, that is only rounding."""

    def __call__(self, prepared: Prepared) -> Floats:
        """An array (outputs, rows)."""


@dataclass(eq=False)
class Builder:
    """Builds one model, and keeps a list of its parts. Members behind the same steps share a preparation."""

    model: Model
    check: Rows
    expected_rows: int
    preparations: set[Preparation] = field(default_factory=set)
    predictors: list[Predictor] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)  # why some members run their own predict
    _traced: dict[tuple[int, ...], tuple[Preparation, list[Any]]] = field(default_factory=dict)

    def tolerance(self) -> float:
        return max(predictor.tolerance for predictor in self.predictors)

    def whole_model(self, outputs: list[int]) -> Compiled:
        estimator = self.model.estimator
        method = next(filter(partial(hasattr, estimator), ("predict_proba", "decision_function")), "predict")
        return self._compile(flatten(estimator), method, outputs)

    def first_steps(self, steps: Sequence[Any], method: str, outputs: list[int]) -> Compiled:
        """Without a method, the estimator's most informative one is used."""
        if self.model.batch_size:
            raise Unsupported("model.batchSize limits what the estimator is sent")
        preparation = self._prepare(steps[:-1])
        if not preparation.steps and not method:
            raise Unsupported("no step is known")
        rest = steps[len(preparation.steps) :]
        return self._behind(preparation, OwnPredict(rest, method, outputs, preparation.transform(self.check)))

    def _compile(self, steps: Sequence[Any], method: str, outputs: list[int]) -> Compiled:
        *before, final = steps
        if method == "predict" and len(getattr(final, "classes_", ())):
            raise Unsupported(f"{type(final).__name__} gives only a class")
        if kind(final) in WRAPPERS:
            members = Members(
                partial(self._member, before),
                self._final,
                lambda: self._keep(self._prepare_all(before)),
                self.tolerance,
            )
            return WRAPPERS[kind(final)](final, method, outputs, members)
        preparation = self._prepare_all(before)
        if kind(final) in TREE_READERS:
            self._require_compiler(_ROWS_FOR_TREES / max(1, len(preparation.features) / _USUAL_FEATURES))
            preparation = self._prepare_all([*before, *inner_steps(final)])
            return self._behind(preparation, self._trees(final, method, outputs, preparation))
        return self._behind(preparation, self._smooth(final, method, outputs))

    def _member(self, before: Sequence[Any], estimator: Any, method: str, outputs: list[int]) -> Compiled:
        steps, built = [*before, *flatten(estimator)], len(self.predictors)
        try:
            return self._compile(steps, method, outputs)
        except Unsupported as obstacle:
            del self.predictors[built:]
            self.obstacles.append(str(obstacle))
            try:
                return self.first_steps(steps, method, outputs)
            except Unsupported:
                raise obstacle from None

    def _final(self, estimator: Any, method: str, outputs: list[int]) -> Predictor:
        """No trees: at a split, they would turn the rounding of the members' scores into a jump."""
        *steps, final = flatten(estimator)
        if steps or kind(final) in TREE_READERS:
            raise Unsupported(f"the stack ends in {type(estimator).__name__}")
        self.predictors.append(self._smooth(final, method, outputs))
        return self.predictors[-1]

    def _prepare(self, steps: Sequence[Any]) -> Preparation:
        key = tuple(map(id, steps))
        if key not in self._traced:  # the steps are kept too, so that no other takes one's id
            self._traced[key] = Preparation(self.model, steps, list(self.check.columns)), list(steps)
        return self._traced[key][0]

    def _prepare_all(self, steps: Sequence[Any]) -> Preparation:
        preparation = self._prepare(steps)
        if preparation.obstacle:
            raise Unsupported(preparation.obstacle)
        return preparation

    def _keep(self, preparation: Preparation) -> Preparation:
        self.preparations.add(preparation)
        return preparation

    def _behind(self, preparation: Preparation, predictor: Predictor) -> Compiled:
        self._keep(preparation)
        self.predictors.append(predictor)
        return lambda batch: predictor(batch(preparation))

    def _trees(self, final: Any, method: str, outputs: list[int], preparation: Preparation) -> Predictor:
        ensemble = TREE_READERS[kind(final)](final, preparation.features[0].sparse)
        from lime_cli.models.fast.trees import CompiledTrees

        is_raw = method == "decision_function"
        return CompiledTrees(replace(ensemble, link=links.margins) if is_raw else ensemble, outputs)

    def _smooth(self, final: Any, method: str, outputs: list[int]) -> Predictor:
        if method == "decision_function" and kind(final) in {*LINEAR_LINKS, *LINEAR_CLASSIFIERS}:
            return Linear(final, links.margins, outputs)
        if kind(final) in LINEAR_LINKS:
            return Linear(final, LINEAR_LINKS[kind(final)], outputs)
        if kind(final) in SUPPORT_VECTOR_MACHINES:
            return SupportVectors(final, method, outputs)
        if kind(final) not in _NETWORKS:
            raise Unsupported(f"{type(final).__name__} is not an estimator whose arithmetic is known")
        self._require_compiler(_ROWS_FOR_NETWORK)
        from lime_cli.models.fast.network import CompiledNetwork

        return CompiledNetwork(final, outputs)

    def _require_compiler(self, fewest_rows: float) -> None:
        if self.expected_rows < fewest_rows:
            raise Unsupported("the run is too short to repay loading compiled code")
        try:
            import numba  # noqa: F401
        except ImportError as error:
            raise Unsupported(NEEDS_FAST_EXTRA) from error
