"""Finding the outputs that `predictedTarget` names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from lime_cli.errors import UsageError, did_you_mean, listing
from lime_cli.models.base import Model

_TRUTH_VALUES = {"true": "1", "false": "0"}


def choose_targets(model: Model, wanted: Sequence[str]) -> list[tuple[int, str]]:
    """The position of each wanted output, with its label for the Target column."""
    noun = "classes" if model.is_classifier else "outputs"
    if len(model.outputs) == 1 and not model.is_classifier:
        if len(wanted) > 1:
            raise UsageError("The model has one output, so predictedTarget takes one label")
        return [(0, wanted[0] if wanted else model.outputs[0])]
    if model.usual_output is not None and len(wanted) < 2:
        label = wanted[0] if wanted else "Prediction"
        if not any(_readings(label, model.outputs)):
            return [(model.usual_output, label)]
    if model.is_outlier_detector and not (wanted and set(map(_plain, wanted)).issubset(model.outputs)):
        raise UsageError(
            "The model detects outliers. Set predictedTarget to -1 for how unusual a row is, "
            "or 1 for how usual"
        )
    if not wanted:
        raise UsageError(
            f"Set predictedTarget to one or more of the model's {noun}: {listing(model.outputs)}"
        )
    chosen: dict[int, str] = {}
    for label in wanted:
        position = _find(label, model.outputs, noun)
        if position in chosen:
            raise UsageError(f"{chosen[position]} and {label} are the same target; keep one of them")
        chosen[position] = label
    return list(chosen.items())


def _find(label: str, outputs: Sequence[str], noun: str) -> int:
    found = next(filter(None, _readings(label, outputs)), [])
    if len(found) == 1:
        return found[0]
    if found:
        options = listing(outputs[position] for position in found)
        raise UsageError(
            f"{label} could mean any of the {noun} {options}; write the one you mean as it stands"
        )
    raise UsageError(
        f"{label} is not one of the model's {noun} ({listing(outputs)}){did_you_mean(label, outputs)}"
    )


def _readings(label: str, outputs: Sequence[str]) -> Iterator[list[int]]:
    """The outputs that the label may mean, from the strictest reading to the loosest."""
    numbered = list(enumerate(outputs))
    yield [i for i, name in numbered if name == label]
    yield [i for i, name in numbered if name.strip().casefold() == label.strip().casefold()]
    yield [i for i, name in numbered if _plain(name) == _plain(label)]
    if label[:2].upper() == "P_":
        yield _sas_matches(label[2:], outputs)


def _plain(label: str) -> str:
    """One spelling for 1, 1.0 and True."""
    text = _TRUTH_VALUES.get(label.strip().casefold(), label.strip())
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text)


def _sas_matches(name: str, outputs: Sequence[str]) -> list[int]:
    """SAS appends the class, with _ for each sign, to the target's name, which the model does not know."""
    endings = {position: _sas_ending(name, output) for position, output in enumerate(outputs)}
    found = {position: ending for position, ending in endings.items() if ending}
    longest = max(map(len, found.values()), default=0)
    # The tail of a longer class (High in Very_High, _50K in __50K) is no reading of its own.
    whole = [p for p, ending in found.items() if len(ending) == longest or not _is_tail(name, ending)]
    exact = [p for p in whole if name.endswith(found[p])]
    if len(exact) == 1 and len(found[exact[0]]) == longest:  # Female, though it ends like Male
        whole = exact
    if len(whole) == 1 and re.search(rf"\d(?=\d).{{{len(found[whole[0]])}}}$", name):
        return []  # P_grade12 may mean a class 12, and must not pass for class 2
    return whole


def _sas_ending(name: str, output: str) -> str:
    spellings = (re.sub(r"\W", "_", text) for text in (output.strip(), _plain(output)))
    return next((ending for ending in spellings if name.casefold().endswith(ending.casefold())), "")


def _is_tail(name: str, ending: str) -> bool:
    return name[: -len(ending)].endswith("_") and not ending.isdigit()
