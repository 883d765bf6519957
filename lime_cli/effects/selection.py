"""The analyses of each query that a spec asks for, beside LIME."""

from __future__ import annotations

from collections.abc import Iterator

from lime_cli.data.inputs import Input
from lime_cli.effects.goals import Suggestions
from lime_cli.effects.grids import find_input
from lime_cli.effects.reasons import ReasonFinder
from lime_cli.effects.what_if import WhatIfCurves
from lime_cli.setting import Analysis, Setting
from lime_cli.spec.effects import Cutoff, WhatIf

# The charts of a run with so few queries get what-if curves unasked, with about this many points a query.
_QUERIES_TO_CHART = 20
_POINTS_TO_CHART = 10_000
_FEWEST_POINTS = 5


def query_analyses(setting: Setting, query_count: int) -> Iterator[Analysis]:
    spec = setting.plan.spec
    if spec.data is None or spec.kind != "table":
        return
    if spec.reasons:
        if isinstance(spec.reasons.baseline, Cutoff):
            _check_score(setting, spec.reasons.baseline.cutoff, "reasons.baseline")
        yield ReasonFinder(setting, spec.reasons)
    if options := spec.what_if:
        inputs = _varied(setting, options)
        yield WhatIfCurves(setting, inputs, options.n_bins)
        if options.goal:
            _check_score(setting, options.goal.value, "whatIf.goal")
            yield Suggestions(setting, inputs, options, options.goal)
    elif (spec.output.plots or spec.output.report) and query_count <= _QUERIES_TO_CHART:
        points = min(WhatIf().n_bins, max(_FEWEST_POINTS, _POINTS_TO_CHART // len(setting.inputs)))
        yield WhatIfCurves(setting, _varied(setting, WhatIf()), points, optional=True)


def _check_score(setting: Setting, score: float, key: str) -> None:
    if setting.is_probability and not 0 < score < 1:
        raise setting.plan.refuse(key, f"{score:g} is not a probability between 0 and 1; write 20% as 0.2")


def _varied(setting: Setting, options: WhatIf) -> list[Input]:
    if not options.variables:
        return sorted(setting.inputs, key=lambda item: setting.listed.index(item.name))
    found = (find_input(setting, name, f"whatIf.variables.{at}") for at, name in enumerate(options.variables))
    return list({item.name: item for item in found}.values())
