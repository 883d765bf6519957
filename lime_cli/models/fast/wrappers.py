"""Estimators that hold others, each as a small function of its members' outputs.

A wrapper asks `Members` for the fast form of each fitted estimator, behind the same preprocessing.
Every result is an array (outputs, rows), and a classifier has an output for each class.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

from lime_cli.errors import ModelError
from lime_cli.models.fast import links
from lime_cli.models.fast.grids import Grids, Parts
from lime_cli.models.fast.preparation import Preparation, Prepared
from lime_cli.models.fast.steps import DOUBLE, Features, OwnStep, Unsupported, in_one_array, tolerance_of
from lime_cli.models.foreign import MODEL_FAILED, foreign_code
from lime_cli.models.pipelines import kind
from lime_cli.rows import Floats, Ints

# A batch of rows, as any of the model's preparations makes them.
Batch = Callable[[Preparation], Prepared]
Compiled = Callable[[Batch], Floats]


@dataclass(frozen=True)
class Members:
    """How a wrapper gets at what is inside it."""

    # From an estimator, the name of its method and the wanted outputs.
    build: Callable[[Any, str, list[int]], Compiled]
    # The same for an estimator that is given no rows of the batch, but features that the wrapper makes.
    build_final: Callable[[Any, str, list[int]], Callable[[Prepared], Floats]]
    # The wrapper's own features.
    preparation: Callable[[], Preparation]
    # The largest tolerance of what has been built so far.
    tolerance: Callable[[], float]


def _mean(members: Sequence[Compiled], weights: Any = None) -> Compiled:
    if weights is None:
        return lambda batch: np.divide(sum(member(batch) for member in members), len(members))
    shares = list(zip(members, np.divide(weights, np.sum(weights)), strict=True))
    return lambda batch: np.asarray(sum(share * member(batch) for member, share in shares))


def _all_outputs(estimator: Any) -> list[int]:
    """Of two classes, the second says it all."""
    count = len(getattr(estimator, "classes_", [0]))
    return [1] if count == 2 else list(range(count))


def _require_every_class(wrapper: Any, estimators: Sequence[Any]) -> None:
    if any(
        len(getattr(each, "classes_", ())) != len(getattr(wrapper, "classes_", ())) for each in estimators
    ):
        raise Unsupported(f"a member of {type(wrapper).__name__} has not seen every class")


def _require_double_precision(members: Members, curve: str) -> None:
    """For a curve that may be steep in places, which a check on some rows can miss."""
    if members.tolerance() > tolerance_of(DOUBLE):
        raise Unsupported(f"{curve} would magnify the rounding of single precision")


def _voting(voting: Any, method: str, outputs: list[int], members: Members) -> Compiled:
    return _mean(
        [members.build(each, method, outputs) for each in voting.estimators_], voting._weights_not_none
    )


@dataclass(frozen=True, eq=False)
class _Columns(OwnStep):
    positions: Ints

    def trace(self, features: Features) -> Features:
        whole = in_one_array(features)
        return [whole[at] for at in self.positions]

    def transform(self, data: Any) -> Any:
        return (data.to_numpy() if isinstance(data, pd.DataFrame) else data)[:, self.positions]


def _bagging(bagging: Any, method: str, outputs: list[int], members: Members) -> Compiled:
    _require_every_class(bagging, bagging.estimators_)
    every = list(range(bagging.n_features_in_))
    pipelines = (
        each if list(features) == every else make_pipeline(_Columns(features), each)
        for each, features in zip(bagging.estimators_, bagging.estimators_features_, strict=True)
    )
    return _mean([members.build(pipeline, method, outputs) for pipeline in pipelines])


def _calibration(calibration: Any, _: str, outputs: list[int], members: Members) -> Compiled:
    folds = calibration.calibrated_classifiers_
    _require_every_class(calibration, [fold.estimator for fold in folds])
    calibrated = [_calibrated(fold, outputs, members) for fold in folds]
    if calibration.method != "sigmoid":
        _require_double_precision(members, f"{calibration.method} calibration")
    return _mean(calibrated)


def _calibrated(fold: Any, outputs: list[int], members: Members) -> Compiled:
    method = "decision_function" if hasattr(fold.estimator, "decision_function") else "predict_proba"
    if fold.method == "temperature":
        every = members.build(fold.estimator, method, list(range(len(fold.classes))))
        logits = every if method == "decision_function" else lambda batch: np.log(every(batch) + 1e-12)
        return lambda batch: links.probabilities(float(fold.calibrators[0].beta_) * logits(batch), outputs)
    member = members.build(fold.estimator, method, _all_outputs(fold.estimator))
    curves = list(map(_curve, fold.calibrators))

    def calibrated(batch: Batch) -> Floats:
        shares = [curve(scores) for curve, scores in zip(curves, member(batch), strict=True)]
        if len(shares) == 1:
            return np.array([shares[0] if output else 1 - shares[0] for output in outputs])
        total = sum(shares)
        return np.where(total == 0, 1 / len(shares), np.array(shares)[outputs] / total)

    return calibrated


def _curve(calibrator: Any) -> Callable[[Floats], Floats]:
    if kind(calibrator) == "sklearn.IsotonicRegression":
        return lambda scores: np.interp(scores, calibrator.X_thresholds_, calibrator.y_thresholds_)
    return lambda scores: 1 / (1 + np.exp(calibrator.a_ * scores + calibrator.b_))


def _stacking(stack: Any, method: str, outputs: list[int], members: Members) -> Compiled:
    methods = zip(stack.estimators_, filter(None, stack.stack_method_), strict=True)
    first = [members.build(each, name, _all_outputs(each)) for each, name in methods]
    final = members.build_final(stack.final_estimator_, method, outputs)
    preparation = members.preparation() if stack.passthrough else None

    def stacked(batch: Batch) -> Floats:
        scores = [row for member in first for row in member(batch)]
        if preparation:
            return final(batch(preparation).after(scores))
        grids = Grids.pack((1, len(scores[0])), [Parts.dense(row[None]) for row in scores])
        return final(Prepared(len(scores), grids, tuple(range(len(scores))), ()))

    return stacked


def _transformed_target(wrapper: Any, method: str, outputs: list[int], members: Members) -> Compiled:
    if wrapper._training_dim != 1:
        raise Unsupported("the transformed target has several columns")
    member = members.build(wrapper.regressor_, method, [0])
    undo = wrapper.transformer_.inverse_transform
    if isinstance(wrapper.inverse_func, np.ufunc):  # the transformer's checks take longer than a batch
        undo = wrapper.inverse_func
    elif not kind(wrapper.transformer_).endswith(("Scaler", "PowerTransformer")):
        _require_double_precision(members, "the target's transformer")

    def restored(batch: Batch) -> Floats:
        scores = member(batch).T
        try:
            with foreign_code(MODEL_FAILED):
                return np.asarray(undo(scores), np.float64).reshape(1, -1)[outputs]
        except ModelError as error:
            raise Unsupported("the model refuses some rows") from error

    return restored


Wrapper = Callable[[Any, str, list[int], Members], Compiled]
_FAMILIES = {"Voting": _voting, "Bagging": _bagging, "Stacking": _stacking}
WRAPPERS: dict[str, Wrapper] = {
    "sklearn.CalibratedClassifierCV": _calibration,
    "sklearn.TransformedTargetRegressor": _transformed_target,
    **{
        f"sklearn.{family}{task}": rule
        for family, rule in _FAMILIES.items()
        for task in ("Classifier", "Regressor")
    },
}
