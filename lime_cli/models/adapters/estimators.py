"""Making a Model of whatever was loaded: a function, or an estimator in scikit-learn's manner or another."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import OutlierMixin
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.multiclass import _ovr_decision_function
from sklearn.utils.validation import check_is_fitted

from lime_cli.errors import ModelError, UsageError, listing
from lime_cli.models.adapters import boosters
from lime_cli.models.adapters.catboost_models import adapt_catboost, with_catboost_columns
from lime_cli.models.adapters.encoders import boosting_machine_levels
from lime_cli.models.adapters.onnx_models import adapt_onnx
from lime_cli.models.adapters.records import is_dict_vectorizer, taking_records
from lime_cli.models.adapters.statsmodels_results import adapt_statsmodels
from lime_cli.models.adapters.tracing import traced
from lime_cli.models.base import VOTES_ONLY, Model, mangled
from lime_cli.models.pipelines import flatten, leaves
from lime_cli.models.settings import libraries
from lime_cli.spec.model import ModelSource

_USE_A_FUNCTION = "Write a function that returns the scores, and name it in model.code and model.function"


def adapt(loaded: Any, source: ModelSource | None = None) -> Model:
    """`source` holds what the spec says about the model."""
    source = source or ModelSource.model_construct()
    model = _with_stated_columns(_adapt(boosters.with_missing(loaded, source.missing)), tuple(source.columns))
    is_traceable = model.estimator is not None and "statsmodels" not in libraries(loaded)
    return traced(model, source.categories) if is_traceable else model


def _with_stated_columns(model: Model, stated: tuple[str, ...]) -> Model:
    """A model that takes an array keeps its width, and the stated columns are matched with the data later."""
    if not stated:
        return model
    if model.is_function:
        return replace(model, columns=stated)
    if model.width and model.width != len(stated):
        raise UsageError(f"The model takes {model.width} columns, but model.columns lists {len(stated)}")
    if model.columns and list(map(mangled, stated)) != list(map(mangled, model.columns)):
        raise UsageError(f"The model names its own columns, {listing(model.columns)}; remove model.columns")
    return model


def _adapt(loaded: Any) -> Model:
    owners = libraries(loaded)
    if type(loaded).__name__ == "ModelProto":
        return adapt_onnx(loaded)
    if "statsmodels" in owners:
        return adapt_statsmodels(loaded)
    if "catboost" in owners:
        return adapt_catboost(loaded)
    if type(loaded).__name__ == "Booster":
        return boosters.adapt_xgboost(loaded) if "xgboost" in owners else boosters.adapt_lightgbm(loaded)
    if any(hasattr(loaded, method) for method in ("predict", "predict_proba")):
        return _with_columns(adapt_estimator(loaded))
    if callable(loaded) and not isinstance(loaded, type):
        return Model(f"function {getattr(loaded, '__name__', type(loaded).__name__)}", loaded)
    raise ModelError(f"The model is a {type(loaded).__name__}, which cannot predict. {_USE_A_FUNCTION}")


def adapt_estimator(estimator: Any) -> Model:
    """The most informative of its predictions: probabilities, else decision scores, else the prediction."""
    _check_usable(estimator)
    labels = tuple(map(str, getattr(estimator, "classes_", ())))
    model = Model(_describe(estimator), getattr(estimator, "predict", np.asarray), estimator, outputs=labels)
    last = _last_step(estimator)
    if labels and getattr(last, "objective", None) == "binary:logitraw":  # its predict_proba gives none
        margins = replace(model, predict=partial(estimator.predict, output_margin=True))
        return margins.with_both_signs(labels).as_decision_function()
    if hasattr(estimator, "predict_proba"):
        return replace(model, predict=estimator.predict_proba, is_classifier=True if labels else None)
    if hasattr(estimator, "decision_function"):
        return _on_decision_function(replace(model, predict=estimator.decision_function))
    if labels:
        return replace(model, predict=_votes(estimator), is_classifier=False, notes=(VOTES_ONLY,))
    return replace(model, is_classifier=False)


def _check_usable(estimator: Any) -> None:
    last = _last_step(estimator)
    name = type(last).__name__
    if type(last).__module__.startswith("sklearn.cluster"):
        raise ModelError(f"{name} numbers its clusters, and the numbers are not scores. {_USE_A_FUNCTION}")
    if _is_unfitted(last) and not _is_threshold_on_fitted(last):
        raise ModelError(f"The {name} has not been fitted; save it after calling fit")
    if any(np.ndim(label) for label in getattr(estimator, "classes_", ())):
        raise ModelError(f"The {name} classifies several targets at once. {_USE_A_FUNCTION}")


def _is_unfitted(estimator: Any) -> bool:
    """Only a library's estimator is sure to show that it was fitted; a user's own may need no fitting."""
    try:
        check_is_fitted(estimator)
    except (NotFittedError, TypeError):
        return type(estimator).__module__.startswith(("sklearn.", "xgboost.", "lightgbm."))
    return False


def _is_threshold_on_fitted(estimator: Any) -> bool:
    """A fixed threshold needs no fitting of its own."""
    name = type(estimator).__name__
    return name == "FixedThresholdClassifier" and not _is_unfitted(_last_step(estimator.estimator))


def _on_decision_function(model: Model) -> Model:
    deciding, classes = _deciding(model.estimator), len(model.outputs)
    if isinstance(deciding, OutlierMixin):
        return model.as_outlier_detector()
    if classes == 2:
        return model.with_both_signs(model.outputs).as_decision_function()
    if not classes or getattr(deciding, "decision_function_shape", None) != "ovo":
        return model.as_decision_function()

    def predict(inputs: Any) -> Any:
        """From a score for each pair of classes to one for each class, as the machine itself would go."""
        pairs = model.predict(inputs)
        return _ovr_decision_function(pairs < 0, -pairs, classes)

    return replace(model, predict=predict).as_decision_function()


def _deciding(estimator: Any) -> Any:
    """The estimator whose decision function is passed on as the model's."""
    last = flatten(estimator, exact=False)[-1]
    for name in ("best_estimator_", "final_estimator_", "estimator_"):
        if hasattr(last, name) and not isinstance(last, OutlierMixin):
            return _deciding(getattr(last, name))
    return last


def _votes(estimator: Any) -> Callable[[Any], Any]:
    return lambda inputs: np.reshape(estimator.predict(inputs), (-1, 1)) == np.asarray(estimator.classes_)


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator.steps[-1][1]) if isinstance(estimator, Pipeline) else estimator


def _describe(estimator: Any) -> str:
    name = type(_last_step(estimator)).__name__
    return f"{name} in a pipeline" if isinstance(estimator, Pipeline) else name


def _with_columns(model: Model) -> Model:
    """The model with its columns, taking them as a frame, an array or a list of texts, as in training."""
    entry, predict = leaves(model.estimator)[0], model.predict
    if hasattr(entry, "build_analyzer"):
        return replace(model, width=1, predict=lambda frame: predict(frame.iloc[:, 0].tolist()))
    if is_dict_vectorizer(entry):
        return taking_records(model, entry)
    if "catboost" in libraries(entry):
        return with_catboost_columns(model, entry)
    if "lightgbm" in libraries(entry):
        return boosters.with_lightgbm_columns(model, entry.booster_)
    if "interpret" in libraries(model.estimator) and (names := _own_names(entry)):
        nominal = frozenset(names[at] for at in boosting_machine_levels(entry))
        return replace(model, columns=names, quicker_as_categorical=nominal)
    for holder in (model.estimator, entry):
        if names := _own_names(holder):
            return replace(model, columns=names)
    if width := getattr(entry, "n_features_in_", None):
        return replace(model, width=int(width), predict=lambda frame: predict(_array(frame)))
    return _with_unknown_columns(model)


def _own_names(estimator: Any) -> tuple[str, ...]:
    """Empty if it was trained on an array, for which category_encoders and interpret make up names."""
    names = list(getattr(estimator, "feature_names_in_", ()))
    made_up = (list(range(len(names))), [f"feature_{at:04}" for at in range(len(names))])
    return () if names in made_up else tuple(map(str, names))


def _with_unknown_columns(model: Model) -> Model:
    """Like a function, it gets every column. The first step that names its own is handed just those."""
    steps = model.estimator.steps if isinstance(model.estimator, Pipeline) else []
    for at, (_, step) in enumerate(steps):
        if (names := getattr(step, "feature_names_in_", None)) is not None:
            select = FunctionTransformer(_select, kw_args={"names": names})
            return adapt_estimator(Pipeline([*steps[:at], ("named columns", select), *steps[at:]]))
    return model


def _select(frame: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    return frame[[name for name in names if name in frame]]


def _array(frame: pd.DataFrame) -> Any:
    if not all(dtype.kind in "fiub" for dtype in frame.dtypes):
        return frame.to_numpy(dtype=object, copy=True)
    common = np.result_type(*set(frame.dtypes))
    return frame.to_numpy(dtype=common if common.kind == "f" else np.float64, copy=True)
