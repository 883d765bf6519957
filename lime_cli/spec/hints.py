"""What to tell someone who wrote a key that does not exist."""

from __future__ import annotations

from collections.abc import Iterator

from lime_cli.errors import did_you_mean, listing
from lime_cli.spec.connection import hide_passwords
from lime_cli.spec.files import SpecFile
from lime_cli.spec.shapes import Shape

# SAS statements and options that have no key of the same name.
_FROM_SAS = {
    "distance": "put exponentialKernel, mixedDistanceWeight and impute at the top level, not under it",
    "explainer": "put minEffects and maxEffects at the top level, not under it",
    "astoremodel": "an analytic store cannot be loaded; give a Python or ONNX model as model",
    "code": "write model: {code: FILE.py, function: NAME}",
    "standardizeestimates": "remove it; StandardizedEstimate is always written",
    "loglevel": "remove it; --quiet silences the notes",
    "ods": "the tables are written to output.dir",
    "target": "did you mean predictedTarget?",
    "reference": "did you mean referenceData?",
}


def unknown_key(name: str, parent: tuple[str, ...], known: list[str]) -> tuple[str, list[tuple[str, ...]]]:
    """The message, and the keys that the writer probably meant."""
    section = ".".join(part for part in parent if not part.isdigit())
    opening = f"unknown key {hide_passwords(name)[:80]}" + (f" in {section}" if section else "")
    homes = [key for key in _all_keys(Shape.of(SpecFile), ()) if key[-1].casefold() == name.casefold()]
    if not parent and name.casefold() in _FROM_SAS:
        message = f"{opening}; {_FROM_SAS[name.casefold()]}"
    elif homes:
        places = (f"under {'.'.join(key[:-1])}" if key[:-1] else "at the top level" for key in homes)
        return f"{opening}; it goes {' or '.join(places)}", homes
    else:
        message = opening + (did_you_mean(name, known) or f"; the keys here are {listing(known, 30)}")
    return message, [(*parent, key) for key in known if message.endswith(f" {key}?")]


def _all_keys(shape: Shape, parent: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for name, inner in (shape.item or shape).keys.items():
        yield (*parent, name)
        yield from _all_keys(inner, (*parent, name))
