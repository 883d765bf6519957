"""Faster ways to get a model's own numbers."""

from lime_cli.models.fast.choice import choose_scorer

__all__ = ["choose_scorer"]
