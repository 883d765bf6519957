"""A spec as plain data in its one canonical spelling, with the place of every value."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from lime_cli.errors import Problem
from lime_cli.spec.base import STANDARD_INPUT, InMemory, matches
from lime_cli.spec.connection import Connection, is_database_url
from lime_cli.spec.environment import expand
from lime_cli.spec.files import SpecFile, absolute_path
from lime_cli.spec.hints import unknown_key
from lime_cli.spec.nodes import Node, Pairs, Place
from lime_cli.spec.options import Spec
from lime_cli.spec.shapes import Shape

Key = tuple[str, ...]  # list positions are text too
_ANYTHING = Shape(())
_STREAMED = (("data", "path"), ("referenceData", "path"))


@dataclass
class Document:
    data: dict[str, Any] = field(default_factory=dict)
    places: dict[Key, Place] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    # Where an unknown key stands, and what it was probably meant to be: these are reported already.
    misspelt: set[Key] = field(default_factory=set)

    def add(self, root: Node) -> None:
        """Lay a spec over what is here: mappings merge, and any other value replaces the earlier one."""
        if not isinstance(root.value, Pairs):
            raise root.place.refuse("a spec is a mapping with keys such as data, referenceData and model")
        self.data = self._plain(root, Shape.of(SpecFile), (), self.data)

    def problem(self, key: Key, message: str) -> Problem:
        """A problem at the line of `key`, or of the nearest thing around it that was written."""
        while key not in self.places:
            key = key[:-1]
        return self.places[key].problem(message)

    def assign(self, dotted: str, node: Node) -> None:
        """Set one dotted key. A bare path replaces only the path of its section."""
        holder: Any = self.data
        place = node.place
        shape, key = Shape.of(Spec), tuple[str, ...]()
        *parents, last = dotted.split(".")
        for name in parents:
            if (step := self._step(holder, name, shape, key, place)) is None:
                return
            slot, shape = step
            key = (*key, str(slot))
            if isinstance(holder, dict) and not isinstance(holder.get(slot), dict | list):
                holder[slot], self.places[key] = {}, place
            holder = holder[slot]
        if (step := self._step(holder, last, shape, key, place)) is not None:
            self._put(holder, step[0], node, step[1], (*key, str(step[0])))
            if isinstance(holder, dict) and step[0] in holder:
                _displace(holder, str(step[0]), shape)

    def _put(self, holder: Any, slot: str | int, node: Node, shape: Shape, key: Key) -> None:
        earlier = holder.get(slot) if isinstance(holder, dict) and isinstance(node.value, str) else None
        holder[slot] = self._plain(node, shape, key, earlier)
        if isinstance(holder, dict) and holder[slot] is None:
            del holder[slot]

    def _step(
        self, holder: Any, name: str, shape: Shape, key: Key, place: Place
    ) -> tuple[str | int, Shape] | None:
        if isinstance(holder, dict) and (shape.section or shape.entry):
            written = matches(name, holder) or [name]
            return self._resolve(written[0], shape, key, place)
        if isinstance(holder, list) and shape.item and name in map(str, range(len(holder))):
            return int(name), shape.item
        remedy = "name an item by its position, from 0" if shape.item else "set it as a whole"
        self.problems.append(place.problem(f"{'.'.join(key)} has no part {name}; {remedy}"))
        return None

    def _resolve(self, name: str, shape: Shape, key: Key, place: Place) -> tuple[str, Shape] | None:
        if not shape.section:
            return name, shape.entry or _ANYTHING
        keys = shape.keys
        if found := matches(name.strip(), keys):
            return found[0], keys[found[0]]
        message, meant = unknown_key(name, key, list(keys))
        self.problems.append(place.problem(message))
        self.misspelt.update(meant)
        return None

    def _plain(self, node: Node, shape: Shape, key: Key, earlier: Any = None) -> Any:
        self.places[key] = node.place
        value = node.value
        if value is None:
            return None
        if shape.item and not _is_list(value) and not _stands_alone(value, shape):
            return [self._plain(node, shape.item, (*key, "0"))]
        if isinstance(value, Pairs):
            return self._mapping(value, shape, key, earlier)
        if shape.section and shape.section.shorthand and not shape.is_scalar and not shape.item:
            return self._mapping(Pairs([(_bare_key(value, shape), node)]), shape, key, earlier)
        if isinstance(value, list):
            items: list[Any] = value
            return [
                self._plain(item, shape.item or _ANYTHING, (*key, str(n))) for n, item in enumerate(items)
            ]
        return value if isinstance(value, InMemory) else _scalar(value, shape, key, node.place)

    def _mapping(self, pairs: Pairs, shape: Shape, key: Key, earlier: Any) -> dict[str, Any]:
        kept = dict(earlier) if isinstance(earlier, dict) else {}
        mapping: dict[str, Any] = {}
        removed = set()
        for written, node in pairs:
            if (resolved := self._resolve(written, shape, key, node.place)) is None:
                continue
            name, inner = resolved
            if name in mapping:
                first = self.places[(*key, name)].line
                where = f" (first on line {first})" if first else ""
                self.problems.append(node.place.problem(f"{name} is given twice{where}; keep one"))
                continue
            overridden = kept.pop(next(iter(matches(name, kept)), name), None)
            # A section whose lines are all commented out must not switch off the one that it extends.
            inherits = node.is_blank and overridden is not None
            mapping[name] = overridden if inherits else self._plain(node, inner, (*key, name), overridden)
            if mapping[name] is not None:
                _displace(kept, name, shape)
            elif shape.section or overridden is not None:  # an option left empty is an option not given
                removed.add(name)
        return kept | {name: value for name, value in mapping.items() if name not in removed}


def _displace(section: dict[str, Any], name: str, shape: Shape) -> None:
    for other in shape.section.displaces.get(name, ()) if shape.section else ():
        section.pop(other, None)


def _bare_key(value: object, shape: Shape) -> str:
    """The key that a section's bare value stands for. A URL is a connection, where there can be one."""
    assert shape.section and shape.section.shorthand
    with suppress(ValueError):  # it is reported once the value is read
        if isinstance(value, str) and "connection" in shape.keys and is_database_url(expand(value)):
            return "connection"
    return shape.section.shorthand


def _is_list(value: object) -> bool:
    return isinstance(value, list) and not isinstance(value, Pairs)


def _stands_alone(value: object, shape: Shape) -> bool:
    """Whether a value that is no list is one of the shape's other forms, not a list's only item."""
    if isinstance(value, Pairs):
        return bool(shape.section or shape.entry)
    return shape.is_scalar and not (shape.item and matches(str(value), shape.item.keywords))


def _scalar(text: str, shape: Shape, key: Key, place: Place) -> object:
    try:
        if shape.is_connection:
            return Connection.of(text, place.folder)
        if shape.is_path:
            return text if key in _STREAMED and text == str(STANDARD_INPUT) else absolute_path(text, place)
    except ValueError as error:
        return error  # validation raises it, unless a later file or --set has replaced the value by then
    return next(iter(matches(text.strip(), shape.keywords)), text)
