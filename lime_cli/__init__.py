"""Explain a model's predictions from a spec that mirrors SAS's PROC LIME."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lime_cli.errors import LimeError
from lime_cli.version import __version__

if TYPE_CHECKING:
    from lime_cli.execution.run import run
    from lime_cli.explainer.explainer import Explainer
    from lime_cli.explainer.result import Result

__all__ = ["Explainer", "LimeError", "Result", "__version__", "run"]
_MODULES = {"Explainer": "explainer.explainer", "Result": "explainer.result", "run": "execution.run"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and `validate` start without pandas.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
