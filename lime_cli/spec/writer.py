"""Writing a spec as YAML with comments, for the commands that propose one."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

_WIDTH = 100


@dataclass(frozen=True)
class Entry:
    """A top-level key. Its value is plain data: text, numbers, booleans, lists and dicts."""

    key: str
    value: Any
    comment: str = ""  # stands above the key; each line of it starts a new line
    active: bool = True  # otherwise the key is written as a comment, ready to be switched on


def to_yaml(entries: Iterable[Entry], heading: str = "") -> str:
    """The text of a spec. A commented key has a blank line before it."""
    lines = _comment(heading)
    for position, entry in enumerate(entries):
        if lines and (entry.comment or position == 0):
            lines.append("")
        text = _pair(entry.key, entry.value, "")
        lines += _comment(entry.comment)
        lines += [text] if entry.active else [f"# {line}" for line in text.splitlines()]
    return "\n".join(lines) + "\n"


def flow(value: Any) -> str:
    """A value as it stands after a key, quoted only where YAML would misread it."""
    text = yaml.dump(
        [value],
        Dumper=_Dumper,
        default_flow_style=True,
        allow_unicode=True,
        sort_keys=False,
        width=_WIDTH - 20,
    )
    return text.strip()[1:-1]


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes can escape a line break or a terminal's control code.
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if data.isprintable() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def _pair(key: str, value: Any, indent: str) -> str:
    inner, start = indent + "  ", f"{indent}{flow(key)}:"
    if isinstance(value, list) and value and all(isinstance(item, Mapping) and item for item in value):
        items = (f"{inner}- {_block(item, inner + '  ').lstrip()}" for item in value)
        return "\n".join([start, *items])
    text = flow(value)
    if isinstance(value, Mapping) and "\n" in text:
        return f"{start}\n{_block(value, inner)}"
    return f"{start} " + text.replace("\n", f"\n{indent}")


def _block(mapping: Mapping[str, Any], indent: str) -> str:
    return "\n".join(_pair(key, value, indent) for key, value in mapping.items())


def _comment(text: str) -> list[str]:
    """Comments may quote users' text, which must not break out of them."""
    paragraphs = ("".join(c if c.isprintable() else " " for c in line) for line in text.splitlines())
    wrapper = textwrap.TextWrapper(_WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [f"# {line}" for paragraph in paragraphs for line in wrapper.wrap(paragraph)]
