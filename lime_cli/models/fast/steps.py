"""What is known exactly about scikit-learn's column-wise steps: where each feature comes from, and how."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.utils.fixes import parse_version

from lime_cli.models.frames import as_trained
from lime_cli.models.pipelines import Walker, kept_columns, kind
from lime_cli.rows import Floats

Operation = Callable[[Floats], Floats]

SINGLE, DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_SCALER_ROUNDS_FIRST = parse_version(sklearn.__version__).release >= (1, 8)
_ELEMENTWISE = (np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1, np.sqrt, np.cbrt, np.abs, np.arcsinh)


class Unsupported(Exception):
    """A fast path cannot vouch for this model or these rows. The message is a clause that says why."""


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """An operation that can be done for many features in one call."""

    function: np.ufunc
    operands: Floats

    def __call__(self, values: Floats) -> Floats:
        self.function(values, self.operands, out=values)
        return values


@dataclass(frozen=True)
class Feature:
    """A column somewhere along the pipeline. It depends on one of the model's inputs alone."""

    source: int
    # What turns a number, if it is not missing, into this feature. None where only the steps can tell.
    operations: tuple[Operation, ...] | None = ()
    sparse: bool = False
    # The type in which the pipeline holds it. Here it is always held as a double.
    dtype: np.dtype[Any] = DOUBLE

    def then(self, operation: Operation) -> Feature:
        if self.operations is None:
            return self
        typed = partial(_in_single_precision, operation) if self.dtype == SINGLE else operation
        return replace(self, operations=(*self.operations, typed))

    def compute(self, values: Floats) -> None:
        """In place."""
        for operation in self.operations or ():
            if (result := operation(values)) is not values:
                values[:] = result


Features = list[Feature]


def in_one_call(features: Sequence[Feature]) -> list[Arithmetic] | None:
    """Operations with an operand for each feature, if all the features go through the same arithmetic."""
    chains: list[Any] = [feature.operations for feature in features]
    if not all(isinstance(operation, Arithmetic) for chain in chains for operation in chain):
        return None
    if len({tuple(operation.function for operation in chain) for chain in chains}) > 1:
        return None
    stages = zip(*chains, strict=True)
    return [Arithmetic(stage[0].function, np.hstack([each.operands for each in stage])) for stage in stages]


def _in_single_precision(operation: Operation, values: Any) -> Any:
    return operation(values.astype(SINGLE)).astype(SINGLE, copy=False)


def model_input(source: int, is_categorical: bool, dtype: np.dtype[Any]) -> Feature:
    """A column as the model is handed it, in its training dtype."""
    rounding = (partial(as_trained, dtype=dtype),) if dtype.kind == "f" and dtype != DOUBLE else ()
    return Feature(
        source, None if is_categorical else rounding, dtype=dtype if dtype.kind in "fiub" else DOUBLE
    )


def in_one_array(features: Sequence[Feature]) -> Features:
    """Single precision lasts only while no column needs more."""
    if np.result_type(*{feature.dtype for feature in features}) != SINGLE:
        return [replace(feature, dtype=DOUBLE) for feature in features]
    checked = (f if f.dtype.kind == "f" else f.then(_apply(_still_narrow, f.dtype)) for f in features)
    return [replace(feature, dtype=SINGLE) for feature in checked]


def _still_narrow(values: Floats, dtype: np.dtype[Any]) -> Floats:
    if as_trained(values, dtype).dtype not in (dtype, SINGLE):
        raise Unsupported("some values do not fit their column's type, and change the model's precision")
    return values


class OwnStep(ABC):
    """Something that an estimator does to its features, written as a step before it."""

    @abstractmethod
    def trace(self, features: Features) -> Features: ...

    @abstractmethod
    def transform(self, data: Any) -> Any: ...


def tolerance_of(dtype: np.dtype[Any]) -> float:
    """How far from exact a model's outputs may be, if it adds in this type."""
    return 1e-5 if dtype == SINGLE else 1e-10


class _FeatureWalker(Walker[Feature]):
    exact = True

    def visit(self, step: Any, features: Sequence[Feature]) -> Features:
        if isinstance(step, OwnStep):
            return step.trace(list(features))
        sparse = any(feature.sparse for feature in features)
        rule = (_SPARSE_RULES if sparse else _RULES).get(kind(step))
        if rule is None:
            raise Unsupported(f"{type(step).__name__} is not a step that is known to work column by column")
        keeps_dtypes = rule in (_function_transformer, _selector)
        return rule(step, list(features) if keeps_dtypes else in_one_array(features))

    def join(self, transformer: Any, branch: str, features: Sequence[Feature]) -> Features:
        if (weight := (transformer.transformer_weights or {}).get(branch)) is not None:
            features = [feature.then(partial(operator.mul, weight)) for feature in features]
        return [replace(feature, sparse=transformer.sparse_output_) for feature in features]


def trace(step: Any, features: Features) -> Features:
    """The features that come out of a step."""
    return list(_FeatureWalker().follow(step, features))


def _apply(function: Callable[..., Floats], *arguments: Any) -> Operation:
    if isinstance(function, np.ufunc):
        return Arithmetic(function, np.atleast_1d(*arguments))  # older NumPy would round a lone double
    return lambda values: function(values, *arguments)


def _each(features: Features, function: Callable[..., Floats], arguments: Any) -> Features:
    """Apply a function with one argument for each feature, unless the step was fitted without them."""
    if arguments is None:
        return features
    return [f.then(_apply(function, a)) for f, a in zip(features, arguments, strict=True)]


def _within_domain(values: Floats, function: Callable[..., Floats], *arguments: Any) -> Floats:
    result = function(values, *arguments)
    if not np.array_equal(np.isfinite(result), np.isfinite(values)):
        raise Unsupported("some values lie outside the domain of a step")
    return result


def _imputer(step: Any, features: Features) -> Features:
    if not pd.isna(step.missing_values):
        raise Unsupported("SimpleImputer looks for a value that stands for missing")
    return _selector(step, features) + (_indicator(step.indicator_, features) if step.add_indicator else [])


def _indicator(step: Any, features: Features) -> Features:
    if not pd.isna(step.missing_values) or step.sparse is True:
        raise Unsupported("MissingIndicator has unusual settings")
    return [features[position].then(np.zeros_like) for position in step.features_]


def _scale(features: Features, scales: Floats | None) -> Features:
    if scales is not None and features[0].sparse:  # the last bit differs, and a tree may notice
        return _each(features, np.multiply, 1 / scales)
    return _each(features, np.divide, scales)


def _standard_scaler(step: Any, features: Features) -> Features:
    means = step.mean_ if step.with_mean else None
    scales = step.scale_
    if _SCALER_ROUNDS_FIRST and not features[0].sparse:
        means, scales = (each if each is None else each.astype(features[0].dtype) for each in (means, scales))
    return _scale(_each(features, np.subtract, means), scales)


def _robust_scaler(step: Any, features: Features) -> Features:
    return _scale(_each(features, np.subtract, step.center_), step.scale_)


def _max_abs_scaler(step: Any, features: Features) -> Features:
    return _clip(step, _scale(features, step.scale_), -1, 1)


def _min_max_scaler(step: Any, features: Features) -> Features:
    scaled = _each(_each(features, np.multiply, step.scale_), np.add, step.min_)
    return _clip(step, scaled, *step.feature_range)


def _clip(step: Any, features: Features, low: float, high: float) -> Features:
    return [f.then(_apply(np.clip, low, high)) for f in features] if getattr(step, "clip", 0) else features


def _power_transformer(step: Any, features: Features) -> Features:
    from scipy import special, stats

    def box_cox(values: Floats, power: float) -> Any:
        return special.boxcox(np.where(values > 0, values, np.nan), power)

    # Older releases have a formula of their own, which differs from SciPy's in the last bit.
    yeo_johnson = getattr(step, "_yeo_johnson_transform", stats.yeojohnson)
    function = box_cox if step.method == "box-cox" else yeo_johnson
    raised = _each(features, lambda values, power: _within_domain(values, function, power), step.lambdas_)
    return _standard_scaler(step._scaler, raised) if step.standardize else raised


def _quantile_transformer(step: Any, features: Features) -> Features:
    def rank(values: Floats, quantiles: Floats) -> Any:
        return step._transform_col(values.flatten(), quantiles, False).reshape(values.shape)

    return _each(features, rank, step.quantiles_.T)


def _discretizer(step: Any, features: Features) -> Features:
    def find_bin(values: Floats, edges: Floats) -> Floats:
        return np.searchsorted(edges[1:-1], values, side="right").astype(np.float64)

    def is_bin(values: Floats, number: int) -> Floats:
        return np.where(values == number, 1.0, 0.0)

    if step.dtype not in (None, np.float64):
        raise Unsupported("KBinsDiscretizer works in single precision")
    binned = _each(features, find_bin, step.bin_edges_)
    if step.encode == "ordinal":
        return binned
    return [
        replace(feature.then(_apply(is_bin, number)), sparse=step.encode == "onehot")
        for feature, count in zip(binned, step.n_bins_, strict=True)
        for number in range(count)
    ]


def _function_transformer(step: Any, features: Features) -> Features:
    from sklearn.utils import check_array

    # Histogram boosting passes its numeric columns through check_array.
    if isinstance(step.func, partial) and step.func.func is check_array:
        return features
    if step.func not in _ELEMENTWISE or step.kw_args or features[0].sparse:
        raise Unsupported("FunctionTransformer runs a function that may do anything")
    return [feature.then(_apply(_within_domain, step.func)) for feature in features]


def _encoded(step: Any, features: Features, widths: Any = 1, sparse: bool = False) -> Features:
    dtype = np.dtype(getattr(step, "dtype", DOUBLE))
    return [
        Feature(features[at].source, None, sparse, dtype) for at in np.repeat(range(len(features)), widths)
    ]


def _one_hot_encoder(step: Any, features: Features) -> Features:
    return _encoded(step, features, step._n_features_outs, step.sparse_output)


def _target_encoder(step: Any, features: Features) -> Features:
    return _encoded(step, features, len(step.encodings_) // len(features))


def _selector(step: Any, features: Features) -> Features:
    return [features[position] for position in np.asarray(kept_columns(step))]


Rule = Callable[[Any, Features], Features]

_SELECTORS = ("VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFromModel", "RFE", "RFECV")
# The steps that leave the zeros of a sparse matrix absent.
_SPARSE_RULES: dict[str, Rule] = {
    "sklearn.FunctionTransformer": _function_transformer,
    "sklearn.MaxAbsScaler": _max_abs_scaler,
    "sklearn.RobustScaler": _robust_scaler,
    "sklearn.StandardScaler": _standard_scaler,
    **{f"sklearn.{name}": _selector for name in _SELECTORS},
}
_RULES: dict[str, Rule] = {
    **_SPARSE_RULES,
    "sklearn.KBinsDiscretizer": _discretizer,
    "sklearn.MinMaxScaler": _min_max_scaler,
    "sklearn.MissingIndicator": _indicator,
    "sklearn.OneHotEncoder": _one_hot_encoder,
    "sklearn.OrdinalEncoder": _encoded,
    "sklearn.PowerTransformer": _power_transformer,
    "sklearn.QuantileTransformer": _quantile_transformer,
    "sklearn.SimpleImputer": _imputer,
    "sklearn.TargetEncoder": _target_encoder,
}
