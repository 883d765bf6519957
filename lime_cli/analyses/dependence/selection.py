"""The analyses of the model alone that a spec asks for."""

from __future__ import annotations

from collections.abc import Iterator

from lime_cli.analyses.base import ModelAnalysis
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.averages import Dependence


def model_analyses(context: Context) -> Iterator[ModelAnalysis]:
    if options := context.spec.partial_dependence:
        yield Dependence(context, options)
