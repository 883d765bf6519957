"""The analyses of the model alone that a spec asks for."""

from __future__ import annotations

from collections.abc import Iterator

from lime_cli.analyses.base import ModelAnalysis
from lime_cli.analyses.context import Context
from lime_cli.analyses.dependence.averages import Dependence
from lime_cli.analyses.dependence.interactions import Interactions
from lime_cli.analyses.dependence.monotonicity import Monotonicity


def model_analyses(context: Context) -> Iterator[ModelAnalysis]:
    if options := context.spec.partial_dependence:
        yield (curves := Dependence(context, options))
        is_wanted = (
            options.pairs or not options.variables if options.interactions is None else options.interactions
        )
        if is_wanted and len(curves.inputs) > 1:
            yield Interactions(context, curves)
    if context.spec.gates.monotonic:
        yield Monotonicity(context)
