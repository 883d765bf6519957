"""YAML or Python data as a tree in which every value remembers where it was written.

Scalars stay text, because YAML's own typing turns `NO` into false and `010` into 8.
"""

from __future__ import annotations

import datetime
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import yaml

from lime_cli.errors import Problem, SpecError
from lime_cli.spec import limits
from lime_cli.spec.base import InMemory
from lime_cli.spec.connection import hide_passwords

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = ("", "~", "null", "Null", "NULL")
# A spec copied from a web page or a chat brings these. Inside quotes or a name, a no-break space is meant.
_ODD_SPACE = "\u00a0\u2000-\u200a\u202f\u3000"
_GAP = f"[ {_ODD_SPACE}\u200b\u2060\ufeff]"
_LAYOUT = re.compile(
    rf""""[^"\n]*"|'[^'\n]*'|((?:^|(?<=[-:,\[{{])){_GAP}++|(?<!{_GAP}){_GAP}++(?=[#\]}}\r]|$))""",
    re.MULTILINE,
)
_FENCED = re.compile(r"(\s*)(?:```|~~~)[^\n]*(.*\n)(?:```|~~~)\s*", re.DOTALL)
_FENCE = re.compile("^(```|~~~)", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    source: str
    line: int | None
    folder: Path  # what a relative path written here is relative to

    def problem(self, message: str) -> Problem:
        # A message may quote a URL that was written in the wrong place.
        return Problem(hide_passwords(message), hide_passwords(self.source), self.line)

    def refuse(self, message: str) -> SpecError:
        return SpecError([self.problem(message)])


class Pairs(list[tuple[str, "Node"]]):
    """A mapping as it was written, repeated keys included."""


@dataclass(frozen=True)
class Node:
    value: str | InMemory | Pairs | list[Node] | None
    place: Place
    size: int = 1  # values in it once aliases are expanded
    is_blank: bool = False  # nothing was written, not even null


def from_yaml(text: str | bytes, place: Place) -> Node:
    """Parse one YAML document. Lines are counted if `place` has one."""
    try:
        if isinstance(text, bytes):
            text = _as_typed(text.decode(yaml.reader.Reader(text).encoding or "utf-8"), place)
        return _Parser(text, place).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, place) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise replace(place, line=None).refuse("this is not YAML text; save the spec as UTF-8") from error


def _as_typed(text: str, place: Place) -> str:
    """A pasted spec without its code fence, and with plain spaces. Every line keeps its number."""
    text = _LAYOUT.sub(lambda found: _plain_spaces(found[1]) if found[1] else found[0], text)
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1] + fenced[2]
    if fence := _FENCE.search(text):
        place = replace(place, line=1 + text.count("\n", 0, fence.start()))
        raise place.refuse("this is a Markdown code fence; keep only the YAML that stands between the fences")
    return text


def _plain_spaces(gap: str) -> str:
    return " " * len(re.findall(f"[ {_ODD_SPACE}]", gap))


def _syntax_error(error: yaml.MarkedYAMLError, place: Place) -> SpecError:
    mark, opened = error.problem_mark, error.context_mark
    if place.line and mark:
        place = replace(place, line=mark.line + 1)
    context = f" ({error.context} from line {opened.line + 1})" if place.line and opened else ""
    return place.refuse(
        f"not valid YAML: {error.problem}{context}. Indent with spaces, close each bracket, "
        "and put quotes around a value that holds ':' or starts with a symbol"
    )


class _Parser:
    def __init__(self, text: str, place: Place) -> None:
        self.events = yaml.parse(text, _LOADER)
        self.place = place
        self.anchors: dict[str, Node] = {}
        self.aliases = 0

    def document(self) -> Node:
        roots = [self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise roots[1].place.refuse("a second YAML document starts here; keep one spec in a file")
        return roots[0] if roots else Node(None, self.place)

    def node(self, event: Any, depth: int) -> Node:
        place = replace(self.place, line=event.start_mark.line + 1) if self.place.line else self.place
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), place)
        if event.tag and not event.tag.endswith(":str"):
            raise place.refuse(f"the YAML tag {event.tag} has no meaning in a spec; remove it or add quotes")
        if isinstance(event, yaml.ScalarEvent):
            node = Node(
                None if not event.style and event.value in _NULLS else event.value,
                place,
                is_blank=not (event.style or event.value),
            )
        else:
            node = self.collection(isinstance(event, yaml.MappingStartEvent), place, depth)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def alias(self, anchor: str, place: Place) -> Node:
        self.aliases += 1
        if self.aliases > limits.SPEC_ALIASES:
            raise place.refuse(f"a spec may use at most {limits.SPEC_ALIASES} aliases")
        if anchor not in self.anchors:
            raise place.refuse(f"*{anchor} refers to no earlier anchor; put quotes around it if it is text")
        return self.anchors[anchor]

    def collection(self, is_mapping: bool, place: Place, depth: int) -> Node:
        _check_depth(depth, place)
        items, size = [], 1
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            items.append(self.node(event, depth + 1))
            size += items[-1].size
            if size > limits.SPEC_VALUES:
                raise place.refuse(f"a spec may hold at most {limits.SPEC_VALUES:,} values")
        if not is_mapping:
            return Node(items, place, size)
        return Node(Pairs(map(_pair, items[::2], items[1::2])), place, size)


def _pair(key: Node, value: Node) -> tuple[str, Node]:
    if not isinstance(key.value, str):
        raise key.place.refuse("a key must be a plain name")
    # A problem with a block is reported at its key, not at its first entry.
    return key.value, replace(value, place=key.place)


def _check_depth(depth: int, place: Place) -> None:
    if depth >= limits.SPEC_DEPTH:
        raise place.refuse(f"a spec may be nested at most {limits.SPEC_DEPTH} deep")


def from_python(value: Any, place: Place, depth: int = 0) -> Node:
    """The tree that the same spec would give as YAML. DataFrames, models and functions stay as they are."""
    _check_depth(depth, place)
    if hasattr(value, "tolist"):  # a NumPy array or scalar, or a pandas index
        value = value.tolist()
    if value is None or isinstance(value, InMemory):
        return Node(value, place)
    if isinstance(value, Mapping):
        return Node(Pairs((str(k), from_python(v, place, depth + 1)) for k, v in value.items()), place)
    if isinstance(value, list | tuple | range):
        return Node([from_python(item, place, depth + 1) for item in value], place)
    is_scalar = isinstance(value, str | numbers.Number | PathLike | datetime.date)
    return Node(str(value) if is_scalar else InMemory(value), place)
