"""The names and types that an MLflow signature gives a model's inputs."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError, UsageError, listing
from lime_cli.models.base import Model, mangled

_DTYPES = {
    "boolean": "bool",
    "integer": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "string": "str",
    "datetime": "datetime64[ns]",
}
_LEVELS = {"U": (), "b": (False, True)}  # by the kind of dtype, for the types that are nominal


@dataclass(frozen=True)
class _Input:
    name: str | None
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None  # of a tensor, after the axis of rows

    @classmethod
    def read(cls, entry: Mapping[str, Any]) -> _Input:
        name = entry.get("name") if isinstance(entry.get("name"), str) else None  # pandas numbers columns
        if tensor := entry.get("tensor-spec"):
            return cls(name, np.dtype(tensor["dtype"]), tuple(tensor["shape"][1:]))
        return cls(name, np.dtype(_DTYPES.get(entry["type"], "object")), None)


@dataclass(frozen=True)
class Signature:
    inputs: tuple[_Input, ...]  # none if the model has no signature

    @classmethod
    def read(cls, entry: Mapping[str, Any] | None) -> Signature:
        return cls(tuple(map(_Input.read, json.loads((entry or {}).get("inputs") or "[]"))))

    @property
    def _columns(self) -> list[_Input]:
        """One for each column of the table that the model takes. None if it takes images, say."""
        if all(item.shape in (None, (), (1,)) for item in self.inputs):
            return list(self.inputs)
        first, *others = self.inputs
        is_matrix = not others and first.shape and len(first.shape) == 1
        return [replace(first, name=None)] * first.shape[0] if is_matrix and first.shape else []

    def applied(self, model: Model, stated: list[str]) -> Model:
        """The model with what only the signature says of its columns. `stated` is model.columns."""
        if not (columns := self._columns):
            return model
        names = [item.name for item in columns if item.name]
        if len(names) < len(columns):
            model = model if model.width or model.estimator else _by_position(model, len(columns))
        elif stated and list(map(mangled, stated)) != list(map(mangled, model.columns or names)):
            raise UsageError(f"The signature names the columns, {listing(names)}; remove model.columns")
        elif model.columns is None and model.width in (None, len(names)):
            model = replace(model, columns=tuple(names))
        model = model.respell(names)
        keys: list[str | int] = [*(range(model.width) if model.width else model.columns or ())]
        types = dict(zip(keys if model.width else names, (item.dtype for item in columns), strict=False))
        # What an encoder or a booster knows of a column's levels says more than a type does.
        types = {key: types[key] for key in keys if key in types and not model.levels.get(key)}
        levels = {key: _LEVELS[dtype.kind] for key, dtype in types.items() if dtype.kind in _LEVELS}
        named = zip(keys, model.columns or stated, strict=False)
        return replace(
            model,
            predict=_checking_types(
                model.predict, {at: types[key] for at, key in enumerate(keys) if key in types}
            ),
            levels={**model.levels, **levels},
            declared={name: types[key] for key, name in named if key in types and types[key].kind in "fiu"},
        )

    def calling(self, pyfunc: Any) -> Callable[[Any], Any]:
        """A function that hands a frame, or an array of images, to a pyfunc in the form that it enforces."""

        def mlflow_pyfunc(data: Any) -> Any:
            result = pyfunc.predict(self._enforced(data))
            if not isinstance(result, Mapping):
                return result
            parts = [pd.DataFrame(np.asarray(part)) for part in result.values()]
            names = [
                name if part.shape[1] == 1 else f"{name}{at}"
                for name, part in zip(result, parts, strict=True)
                for at in part
            ]
            return pd.concat(parts, axis=1).set_axis(names, axis=1)

        return mlflow_pyfunc

    def _enforced(self, data: Any) -> Any:
        if not self.inputs:
            return data
        first = self.inputs[0]
        if first.shape is not None and len(self.inputs) == 1:
            return {first.name: _tensor(data, first)} if first.name else _tensor(data, first)
        keys = [item.name or at for at, item in enumerate(self.inputs)]
        frame = data if first.name else data.set_axis(keys, axis=1)
        columns = list(zip(keys, self.inputs, strict=True))
        if first.shape is None:
            return pd.DataFrame({key: _cast(frame[key], item.dtype) for key, item in columns})
        return {key: _tensor(frame[key], item) for key, item in columns}


def _by_position(function: Model, width: int) -> Model:
    if function.columns and len(function.columns) != width:
        raise UsageError(f"The model takes {width} columns, but model.columns lists {len(function.columns)}")
    return replace(function, columns=None, width=width)


def _tensor(data: Any, item: _Input) -> Any:
    values = _cast(np.asarray(data), item.dtype)
    return values.reshape(len(values), *item.shape or ()) if item.shape in ((), (1,)) else values


def _cast(values: Any, dtype: np.dtype[Any]) -> Any:
    """An integer input gets the nearest whole number. Whether it may be missing is for MLflow to say."""
    if dtype.kind not in "fiu" or values.dtype.kind not in "fiub":
        return values
    if dtype.kind == "f":
        return values.astype(dtype)
    whole = values.round() if values.dtype.kind == "f" else values
    with np.errstate(invalid="ignore"):
        cast = np.asarray(whole).astype(dtype)
    return cast if (cast == whole).all() else whole


def _checking_types(
    predict: Callable[[Any], Any], types: Mapping[int, np.dtype[Any]]
) -> Callable[[Any], Any]:
    """A file does not show whether 12 is a number or text, or whether a date is to stay text."""

    def checked(frame: pd.DataFrame) -> Any:
        for position, dtype in types.items():
            if dtype.kind == "U":
                frame.isetitem(position, _as_text(frame.iloc[:, position]))
            elif dtype.kind == "M" and pd.api.types.infer_dtype(frame.iloc[:, position]) == "string":
                raise ModelError(f"The signature takes {frame.columns[position]} as dates, but it holds text")
        return predict(frame)

    return checked


def _as_text(column: pd.Series) -> pd.Series:
    if pd.api.types.infer_dtype(column) in ("string", "empty", "categorical"):
        return column
    if column.dtype.kind not in "fiu" or (column % 1 > 0).any():  # 1.50 and TRUE have lost their spelling
        raise ModelError(
            f"The signature takes {column.name} as text, but it holds fractions, truth values or dates; "
            "spell them as the model does in a function (model.code and model.function)"
        )
    return column.map("{:.0f}".format if column.dtype.kind == "f" else str, "ignore").astype(object)
