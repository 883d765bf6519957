"""The results of fitting a statsmodels model, from a formula or from a design matrix."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.errors import ModelError
from lime_cli.models.base import Model

# In a formula: a quoted column, other text in quotes, or a name that is no function, attribute or keyword.
_TERM = re.compile(
    r"""(?P<factor>\bC\(\s*)?(?:Q\(\s*(["'])(?P<quoted>.*?)\2\s*\)|`(?P<ticked>.*?)`|(["']).*?\5"""
    r"|(?<![\w.])(?P<name>\w+)\b(?!\s*(?:\(|=[^=])))"
)
_WITHOUT_OFFSET = (
    "The model is scored with an offset of 0 and an exposure of 1. "
    "To use each row's own, pass them to predict in a function (model.code and model.function)."
)


def adapt_statsmodels(results: Any) -> Model:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise ModelError("The statsmodels model has not been fitted; save the results that fit() returns")
    fitted = results.model
    if type(fitted).__module__.startswith("statsmodels.tsa"):
        raise ModelError(
            "A time-series model predicts dates, not rows. Wrap it in a function (model.function)"
        )
    model = Model(f"statsmodels {type(fitted).__name__}", results.predict, results, is_classifier=False)
    model = _from_formula(model, fitted) if hasattr(fitted, "formula") else _from_matrix(model, fitted)
    if any(getattr(fitted, name, None) is not None for name in ("offset", "exposure")):
        model = replace(model, notes=(_WITHOUT_OFFSET,))
    return _with_classes(model, fitted)


def _from_formula(model: Model, fitted: Any) -> Model:
    frame = fitted.data.frame
    factors: dict[str, bool] = {}
    for term in _TERM.finditer(str(fitted.formula).partition("~")[2]):
        name = term["quoted"] or term["ticked"] or term["name"]
        if name in frame:
            is_factor = bool(term["factor"]) or frame[name].dtype.kind in "Ob"
            factors[name] = factors.get(name, False) or is_factor
    levels: dict[str | int, tuple[Any, ...]] = {
        name: tuple(frame[name].dropna().unique().tolist()) for name in factors if factors[name]
    }
    return replace(model, columns=tuple(factors), levels=levels)


def _from_matrix(model: Model, fitted: Any) -> Model:
    """The columns of the design matrix, less the constant, which no data file holds."""
    design = fitted.data.orig_exog
    if fitted.data.xnames is None:
        raise ModelError(
            "The statsmodels results have lost their column names; save them without remove_data"
        )
    names = [
        str(name) for name in (design.columns if isinstance(design, pd.DataFrame) else fitted.data.xnames)
    ]
    constant = [at for at, name in enumerate(names) if name.lower() in ("const", "constant", "intercept")][:1]
    columns = tuple(name for at, name in enumerate(names) if at not in constant)

    def predict(frame: pd.DataFrame) -> Any:
        return model.predict(np.insert(frame.to_numpy(float), constant, 1.0, axis=1))

    if isinstance(design, np.ndarray):
        return replace(model, predict=predict, width=design[:1].size - len(constant))
    return replace(model, predict=predict, columns=columns)


def _with_classes(model: Model, fitted: Any) -> Model:
    kinds = {kind.__name__ for kind in type(fitted).__mro__}
    if "MultinomialModel" in kinds or "OrderedModel" in kinds:
        labels = fitted.labels if "OrderedModel" in kinds else fitted._ynames_map.values()
        return replace(model, outputs=tuple(_level(label) for label in labels), is_classifier=True)
    if "BinaryModel" not in kinds and type(getattr(fitted, "family", None)).__name__ != "Binomial":
        return model
    sides = fitted.endog_names
    if isinstance(sides, list) and all(side.endswith("]") for side in sides):
        # A formula turns a text target into two columns, and the first of them counts as success.
        return model.as_two_classes((_level(sides[1]), _level(sides[0])))
    return model.as_two_classes()


def _level(name: object) -> str:
    """`good` from a formula's `status[good]`."""
    return re.sub(r"^[^\[]+\[(.*)\]$", r"\1", str(name))
