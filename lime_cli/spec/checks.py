"""Faults that lie between keys: what is missing, what conflicts, and what would have no effect."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from lime_cli.spec import limits
from lime_cli.spec.analyses import Reasons
from lime_cli.spec.gates import Gates
from lime_cli.spec.options import InputGroup, Spec

Faults = Iterator[tuple[str, str]]  # a dotted key, and what is wrong there
Check = Callable[[Spec], Faults]
_CHECKS: list[tuple[Check, tuple[str, ...]]] = []
_DEFAULTS = {name: field.default for name, field in Spec.model_fields.items()}
_OF_THE_SURROGATE = (
    "exponential_kernel mixed_distance_weight sampling selection min_effects max_effects include_missing "
    "representation diagnostics"
)


def conflicts(spec: Spec, unsure: set[str]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Every fault, leaving out those that could follow from a top-level key that is `unsure`."""
    for check, keys in _CHECKS:
        if unsure.isdisjoint(keys):
            yield from ((tuple(key.split(".")), message) for key, message in check(spec))


def _reads(*keys: str) -> Callable[[Check], Check]:
    """Register a check that a wrong value of these keys would mislead."""

    def register(check: Check) -> Check:
        _CHECKS.append((check, keys))
        return check

    return register


def _idle(spec: Spec, fields: str, why: str) -> Faults:
    """Refuse those of the fields that are not at their default."""
    for name in fields.split():
        if getattr(spec, name) not in (None, _DEFAULTS[name], [], {}):
            key = str(Spec.model_fields[name].alias)
            yield key, f"{key} has no effect {why}; remove it"


@_reads("data", "partialDependence", "gates")
def _something_to_explain(spec: Spec) -> Faults:
    if spec.data is None and not spec.examines_model:
        yield "data", "data is required: the file that holds the rows to explain"
    elif spec.data is None:
        yield from _idle(
            spec, f"{_OF_THE_SURROGATE} surrogate impute decision what_if reasons", "without data"
        )
        if spec.by:
            yield "by", "by has no effect without data; remove it"
        if spec.gates.model_copy(update={"monotonic": {}}).model_dump() != Gates().model_dump():
            yield "gates", "gates has no effect without data, apart from monotonic; remove it"


@_reads("surrogate", "gates")
def _without_surrogate(spec: Spec) -> Faults:
    if spec.surrogate or spec.data is None:
        return
    if spec.kind != "table":
        yield "surrogate", f"only the surrogate explains {spec.kind}; remove surrogate"
    yield from _idle(spec, _OF_THE_SURROGATE, "with surrogate: false")
    given = spec.gates.model_dump(by_alias=True)
    for gate in ("minRSquare", "maxRMSE", "maxProbeRMSE", "maxPredictionError"):
        if given[gate] is not None:
            yield f"gates.{gate}", f"{gate} has no effect with surrogate: false; remove it"


@_reads("referenceData", "input")
def _reference(spec: Spec) -> Faults:
    if spec.kind == "table" and spec.reference_data is None:
        yield "referenceData", "referenceData is required: a sample of the data that the model was made for"


@_reads("input")
def _text_and_images(spec: Spec) -> Faults:
    if spec.kind == "table":
        return
    if sum(len(group.variables) for group in spec.input) > 1:
        yield "input", f"a {spec.kind} input must be the only input; other columns keep the query's values"
    fields = "reference_data mixed_distance_weight include_missing impute freq weight representation"
    yield from _idle(
        spec, f"{fields} partial_dependence what_if reasons decision derived constraints", f"on {spec.kind}"
    )
    for gate, is_set in {"maxPSI": spec.gates.max_psi is not None, "monotonic": spec.gates.monotonic}.items():
        if is_set:
            yield f"gates.{gate}", f"{gate} has no effect on {spec.kind}; remove it"
    if "sampling" in spec.model_fields_set:
        yield "sampling", f"sampling has no effect on {spec.kind}, whose parts are drawn at random; remove it"


@_reads()
def _selection(spec: Spec) -> Faults:
    if spec.selection == "none":
        yield from _idle(spec, "min_effects max_effects", "with selection: none")
    if spec.max_effects and (spec.min_effects or 0) > spec.max_effects:
        yield "minEffects", f"minEffects is above maxEffects ({spec.max_effects}); lower it"


@_reads("input")
def _options_for_levels(spec: Spec) -> Faults:
    levels = {"nominal" if group.one_hot else group.level for group in spec.input}
    if levels == {"interval"}:
        yield from _idle(spec, "include_missing", "without a nominal input")
    if levels and levels <= {"nominal", "ordinal"}:
        yield from _idle(spec, "impute representation", "without an interval input")


@_reads("weight")
def _weighted_mean(spec: Spec) -> Faults:
    if spec.impute == "weightedMean" and spec.weight is None:
        yield "impute", "impute: weightedMean needs a weight column; add weight, or use impute: mean"


@_reads()
def _groups(spec: Spec) -> Faults:
    seen: set[str] = set()
    for position, group in enumerate(spec.input):
        yield from ((f"input.{position}.{key}", message) for key, message in _group(group))
        for name in group.variables:
            if name in seen:
                yield f"input.{position}.variables", f"{name} is listed twice in input; keep one"
            seen.add(name)


def _group(group: InputGroup) -> Faults:
    if group.one_hot and group.level not in (None, "nominal"):
        yield "oneHot", "oneHot makes a nominal input; set level: nominal"
    if group.level not in (None, "interval") or group.one_hot:
        for key in ("min", "max", "integer", "special"):
            if getattr(group, key) is not InputGroup.model_fields[key].default:
                yield key, f"{key} has an effect only on interval inputs; remove it"
    if group.levels and group.level != "ordinal":
        yield "levels", "levels has an effect only with level: ordinal; set that"
    if len(set(group.levels)) < len(group.levels):
        yield "levels", "levels lists a level twice; give each once, in order"
    if "image" in group.model_fields_set and group.level != "image":
        yield "image", "image has an effect only with level: image; remove it"
    if isinstance(group.min, float) and isinstance(group.max, float) and group.min > group.max:
        yield "min", f"min is above max ({group.max:g}); swap them"


@_reads("input")
def _input_count(spec: Spec) -> Faults:
    if spec.input and spec.kind == "table":
        yield from size_faults(
            spec, sum(1 if group.one_hot else len(group.variables) for group in spec.input)
        )


def size_faults(spec: Spec, inputs: int) -> Faults:
    """Checks that need the number of inputs, which may be known only once the model is open."""
    if inputs > limits.TERMS:
        yield "input", f"there are {inputs:,} inputs and the limit is {limits.TERMS:,}; list fewer"
    elif inputs * spec.sample_size > limits.SAMPLE_CELLS:
        most = limits.SAMPLE_CELLS // inputs
        yield "sampleSize", f"with {inputs:,} inputs, sampleSize may be at most {most:,}; lower it"
    elif spec.sample_size <= inputs + 1 and spec.sampling != "reference":
        yield (
            "sampleSize",
            f"a sample of {spec.sample_size} cannot tell {inputs} inputs apart; raise sampleSize",
        )
    if (spec.min_effects or 0) > inputs:
        yield "minEffects", f"minEffects is above the number of inputs ({inputs}); lower it"


@_reads("gates")
def _gates(spec: Spec) -> Faults:
    gates = spec.gates
    bounds = gates.min_r_square, gates.max_rmse, gates.max_probe_rmse, gates.max_prediction_error
    if gates.max_failing_share and all(bound is None for bound in bounds):
        yield (
            "gates.maxFailingShare",
            "maxFailingShare has no effect without a limit such as minRSquare; add one",
        )


@_reads("predictedTarget")
def _one_score(spec: Spec) -> Faults:
    if len(spec.predicted_target) > 1:
        if spec.what_if and spec.what_if.goal:
            yield "whatIf.goal", "a goal is for one score; name one predictedTarget"
        if spec.reasons and spec.reasons.baseline != "reference":
            yield "reasons.baseline", "this baseline is for one score; name one predictedTarget"
        if spec.decision:
            yield "decision", "a decision is about one score; name one predictedTarget"


@_reads("decision", "reasons", "whatIf")
def _decision(spec: Spec) -> Faults:
    reasons, goal = spec.reasons or Reasons(), spec.what_if and spec.what_if.goal
    if spec.decision:
        if reasons.direction not in (None, spec.decision.direction):
            yield "reasons.direction", "direction contradicts decision, which says it already; remove it"
        return
    if goal and (goal == "decision" or goal.side is None):
        yield "whatIf.goal", "give either below or above, as in {below: 0.2}, or add decision"
    if reasons.baseline == "cutoff" or getattr(reasons.baseline, "cutoff", 0) is None:
        yield "reasons.baseline", "give the cutoff, as in {cutoff: 0.2}, or add decision"
