"""`${NAME}` and `${NAME:-default}` in paths and connections."""

from __future__ import annotations

import os
import re

# `$${` is a literal `${`. The last alternative catches what is malformed.
_VARIABLE = re.compile(r"\$\$\{|\$\{(?:(?P<name>[A-Za-z_]\w*)(?::-(?P<default>(?:(?!\$\{)[^}])*))?\})?")


def expand(text: str) -> str:
    return _VARIABLE.sub(_value, text)


def without_defaults(text: str) -> str:
    """The text with each default either put in or left out, whichever the environment calls for."""

    def settled(found: re.Match[str]) -> str:
        if found["default"] is None:
            return found[0]
        return f"${{{found['name']}}}" if os.environ.get(found["name"]) else found["default"]

    return _VARIABLE.sub(settled, text)


def has_variable(text: str) -> bool:
    return any(found["name"] for found in _VARIABLE.finditer(text))


def _value(found: re.Match[str]) -> str:
    if found[0] == "$${":
        return "${"
    if not (name := found["name"]):
        raise ValueError("a variable is written ${NAME} or ${NAME:-default}; for a plain ${ write $${")
    # An empty variable counts as unset, or ${OUT}/run would quietly become /run.
    if (value := os.environ.get(name) or found["default"]) is None:
        raise ValueError(
            f"the environment variable {name} is not set, or is empty; set it, or write ${{{name}:-default}}"
        )
    return value
