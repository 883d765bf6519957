"""Faster ways to get a model's own numbers."""

from lime_cli.models.fast.building import NEEDS_FAST_EXTRA
from lime_cli.models.fast.choice import choose_scorer

__all__ = ["NEEDS_FAST_EXTRA", "choose_scorer"]
