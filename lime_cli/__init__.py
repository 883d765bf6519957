"""Explain a model's predictions from a spec that mirrors SAS's PROC LIME."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lime_cli.errors import LimeError
from lime_cli.version import __version__

if TYPE_CHECKING:
    from lime_cli.runner import Result, run

__all__ = ["LimeError", "Result", "__version__", "run"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` and `validate` start without pandas.
    if name in ("Result", "run"):
        from lime_cli import runner

        return getattr(runner, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
