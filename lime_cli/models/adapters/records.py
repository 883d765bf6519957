"""Pipelines with a DictVectorizer, which takes each row as a dictionary and names a level `job=Sales`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from lime_cli.models.base import Model


def is_dict_vectorizer(step: Any) -> bool:
    return any(kind.__name__ == "DictVectorizer" for kind in type(step).__mro__)


def taking_records(model: Model, vectorizer: Any) -> Model:
    """The model whose first step is the vectoriser."""
    columns = tuple(_levels(vectorizer))
    return replace(model, columns=columns, predict=lambda frame: model.predict(frame.to_dict("records")))


def record_levels(vectorizer: Any) -> dict[str | int, tuple[Any, ...]]:
    """The levels are text even if they look like numbers. It would silently drop the number 2 for "2"."""
    return {name: tuple(levels) for name, levels in _levels(vectorizer).items() if levels}


def _levels(vectorizer: Any) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for feature in vectorizer.feature_names_:
        name, is_level, level = str(feature).partition(vectorizer.separator)
        columns.setdefault(name, []).extend([level] if is_level else [])
    return columns
