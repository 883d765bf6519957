"""The analyses of queries that a spec asks for."""

from __future__ import annotations

from collections.abc import Iterator

from lime_cli.analyses.base import Analysis
from lime_cli.analyses.context import Context
from lime_cli.analyses.decisions import check_decision
from lime_cli.analyses.grids import find_input
from lime_cli.analyses.lime.analysis import Lime
from lime_cli.analyses.lime.sampling.image import ImageSampler
from lime_cli.analyses.lime.sampling.reference_rows import ReferenceSampler
from lime_cli.analyses.lime.sampling.tabular import TabularSampler
from lime_cli.analyses.lime.sampling.text import TextSampler
from lime_cli.analyses.predictions import Predictions
from lime_cli.analyses.shapley.reasons import ReasonFinder
from lime_cli.analyses.shapley.shares import Shapley
from lime_cli.analyses.what_if.curves import WhatIfCurves
from lime_cli.analyses.what_if.goals import Suggestions
from lime_cli.data.inputs import Input
from lime_cli.data.sources.images import ImageReader
from lime_cli.spec.analyses import Goal, Reasons, WhatIf

# The charts of a run with so few queries get what-if curves unasked, with about this many points a query.
_QUERIES_TO_CHART = 20
_POINTS_TO_CHART = 10_000
_FEWEST_POINTS = 5


def query_analyses(context: Context, images: ImageReader | None, query_count: int) -> Iterator[Analysis]:
    spec = context.spec
    if spec.data is None:
        return
    if spec.kind != "table":
        yield Lime(context, ImageSampler(context, images) if images else TextSampler(context), None)
        return
    check_decision(context)
    reasons = ReasonFinder(context, spec.reasons or Reasons()) if spec.reasons or spec.decision else None
    if spec.surrogate:
        sampler = (ReferenceSampler if spec.sampling == "reference" else TabularSampler)(context)
        yield Lime(context, sampler, _contributions(context, reasons))
    else:
        yield Predictions(context)
    if reasons:
        yield reasons
    if options := spec.what_if:
        inputs = _varied(context, options)
        yield WhatIfCurves(context, inputs, options.n_bins)
        if options.goal:
            yield Suggestions(
                context, inputs, options, Goal() if options.goal == "decision" else options.goal
            )
    elif (spec.output.plots or spec.output.report) and query_count <= _QUERIES_TO_CHART:
        points = min(WhatIf().n_bins, max(_FEWEST_POINTS, _POINTS_TO_CHART // len(context.inputs)))
        yield WhatIfCurves(context, _varied(context, WhatIf()), points, optional=True)


def _contributions(context: Context, reasons: ReasonFinder | None) -> Shapley:
    """Where reasons ask the same question, their numbers serve."""
    if reasons and reasons.options.baseline == "reference" and not reasons.options.groups:
        return reasons.shapley
    return Shapley(context, {item.name: [item.name] for item in context.inputs}, None)


def _varied(context: Context, options: WhatIf) -> list[Input]:
    if not options.variables:
        return sorted(context.inputs, key=lambda item: context.listed.index(item.name))
    found = (find_input(context, name, f"whatIf.variables.{at}") for at, name in enumerate(options.variables))
    return list({item.name: item for item in found}.values())
