"""From a file or a mapping to a Spec, or to a list of everything that is wrong with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lime_cli.errors import Problem, SpecError, did_you_mean
from lime_cli.spec.checks import conflicts
from lime_cli.spec.connection import hide_passwords
from lime_cli.spec.document import Document, Key
from lime_cli.spec.files import SpecLike, layers
from lime_cli.spec.nodes import Node, Place, from_yaml
from lime_cli.spec.options import Spec

__all__ = ["SpecLike", "read_spec"]

# Pydantic's wording for the commonest faults, in a spec writer's terms.
_EXPECTED = {
    "int_parsing": "a whole number in plain digits",
    "int_type": "a whole number",
    "float_parsing": "a number such as 0.5",
    "float_type": "a number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_type": "one name or value",
    "string_too_short": "a name",
    "list_type": "a list",
    "model_type": "a mapping of keys to values",
    "dict_type": "a mapping of names to values",
}


def read_spec(spec: SpecLike, overrides: Sequence[str], out: str | Path | None) -> tuple[Spec, Document]:
    """`out` is a folder, or as text a database's URL."""
    document = Document()
    for root in layers(spec):
        document.add(root)
    document.data.pop("extends", None)
    for override in overrides:
        _apply(document, override)
    if out is not None:
        document.assign("output", Node(str(out), Place("--out", None, Path.cwd())))
    checked, faults = _validate(document)
    problems = document.problems + [document.problem(key, message) for key, message in faults.items()]
    unsure = {key[0] for key in (*faults, *document.misspelt) if key}
    problems += [document.problem(key, message) for key, message in conflicts(checked, unsure)]
    if problems:
        raise SpecError(sorted(problems, key=_reading_order))
    return checked, document


def _reading_order(problem: Problem) -> tuple[bool, str, int]:
    return (True, "", 0) if problem.line is None else (False, problem.source, problem.line)


def _apply(document: Document, override: str) -> None:
    key, equals, text = override.partition("=")
    place = Place(f"--set {key}", None, Path.cwd())
    if key.strip().casefold() == "extends":
        document.problems.append(place.problem("extends can be written only in a spec"))
    elif equals:
        document.assign(key, _typed_by_hand(text, place))
    else:
        document.problems.append(place.problem("write KEY=VALUE, as in --set sampleSize=1000"))


def _typed_by_hand(text: str, place: Place) -> Node:
    """A value from the command line. The shell has taken the quotes off, so `>50K` is text, not YAML."""
    is_yaml = text.lstrip().startswith(("[", "{", '"', "'")) or text.strip() in ("", "null")
    return from_yaml(text, place) if is_yaml else Node(text, place)


def _validate(document: Document) -> tuple[Spec, dict[Key, str]]:
    """The spec without its faulty keys, so that the rest can still be checked, and the faults."""
    try:
        return Spec.model_validate(document.data), {}
    except ValidationError as error:
        by_key: dict[Key, list[ErrorDetails]] = {}
        for detail in error.errors():
            by_key.setdefault(_key(detail, document), []).append(detail)
    # A union reports each of its forms; the one that got furthest is the one that was meant.
    parents = {key[:depth] for key in by_key for depth in range(len(key))}
    faults = {
        key: _message(key, details)
        for key, details in by_key.items()
        if key not in parents and key not in document.misspelt
    }
    broken = {key[0] for key in by_key}
    sound = {name: value for name, value in document.data.items() if name not in broken}
    return Spec.model_validate({"model": {"path": "unknown"}, **sound}), faults


def _key(detail: ErrorDetails, document: Document) -> Key:
    """Pydantic's location without the names that it gives to the forms of a union."""
    key: Key = ()
    for part in map(str, detail["loc"]):
        if (*key, part) in document.places:
            key = (*key, part)
    last = str(detail["loc"][-1])
    return (*key, last) if detail["type"] == "missing" and key[-1:] != (last,) else key


def _message(key: Key, details: list[ErrorDetails]) -> str:
    name = ".".join(part for part in key if not part.isdigit())
    for detail in details:
        if detail["type"] == "missing":
            return f"{name} is required; add it"
        if detail["type"] == "value_error":
            reason = detail["msg"].removeprefix("Value error, ")
            return f"{name} {reason}" if reason.startswith("must") else f"{name}: {reason}"
        if detail["type"] in ("too_short", "too_long"):
            return f"{name} {detail['msg'].partition(' ')[2].replace(' after validation', '')}"
    expected = " or ".join(dict.fromkeys(map(_expected, details)))
    given = details[0]["input"]
    if not isinstance(given, str):
        return f"{name} must be {expected}"
    return f"{name} must be {expected}, not {hide_passwords(given)[:80]!r}" + did_you_mean(
        given, re.findall("'(.+?)'", expected)
    )


def _expected(detail: ErrorDetails) -> str:
    if detail["type"] == "string_pattern_mismatch":
        return f"text of the form {detail['ctx']['pattern']}"
    return _EXPECTED.get(detail["type"], detail["msg"].removeprefix("Input should be "))
