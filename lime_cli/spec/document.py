"""A spec as plain data in its one canonical spelling, with the place of every value."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lime_cli.errors import Problem
from lime_cli.spec.base import InMemory, matches
from lime_cli.spec.hints import unknown_key
from lime_cli.spec.nodes import Node, Pairs, Place, from_yaml
from lime_cli.spec.options import Spec
from lime_cli.spec.shapes import Shape

Key = tuple[str, ...]  # list positions are text too
_ANYTHING = Shape(())


@dataclass
class Document:
    data: dict[str, Any] = field(default_factory=dict)
    places: dict[Key, Place] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    # Where an unknown key stands, and what it was probably meant to be: these are reported already.
    misspelt: set[Key] = field(default_factory=set)

    @classmethod
    def of(cls, root: Node) -> Document:
        if not isinstance(root.value, Pairs):
            raise root.place.refuse("a spec is a mapping with keys such as data, referenceData and model")
        document = cls()
        document.data = document._plain(root, Shape.of(Spec), ())
        return document

    def problem(self, key: Key, message: str) -> Problem:
        """A problem at the line of `key`, or of the nearest thing around it that was written."""
        while key not in self.places:
            key = key[:-1]
        return self.places[key].problem(message)

    def override(self, dotted: str, text: str, place: Place) -> None:
        """Set one dotted key. A bare path replaces only the path of its section."""
        holder: Any = self.data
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
            self._assign(holder, step[0], _typed_by_hand(text, place), step[1], (*key, str(step[0])))

    def _assign(self, holder: Any, slot: str | int, node: Node, shape: Shape, key: Key) -> None:
        value = self._plain(node, shape, key)
        if isinstance(holder, dict) and value is None:
            holder.pop(slot, None)
        elif isinstance(holder, dict) and isinstance(node.value, str) and isinstance(value, dict):
            holder[slot] = {**earlier, **value} if isinstance(earlier := holder.get(slot), dict) else value
        else:
            holder[slot] = value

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

    def _plain(self, node: Node, shape: Shape, key: Key) -> Any:
        self.places[key] = node.place
        value = node.value
        if value is None:
            return None
        if shape.item and not _is_list(value) and not _stands_alone(value, shape):
            return [self._plain(node, shape.item, (*key, "0"))]
        if isinstance(value, Pairs):
            return self._mapping(value, shape, key)
        if shape.section and shape.section.shorthand and not shape.is_scalar and not shape.item:
            return self._mapping(Pairs([(shape.section.shorthand, node)]), shape, key)
        if isinstance(value, list):
            items: list[Any] = value
            return [
                self._plain(item, shape.item or _ANYTHING, (*key, str(n))) for n, item in enumerate(items)
            ]
        return value if isinstance(value, InMemory) else _scalar(value, shape, node.place)

    def _mapping(self, pairs: Pairs, shape: Shape, key: Key) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for written, node in pairs:
            if (resolved := self._resolve(written, shape, key, node.place)) is None:
                continue
            name, inner = resolved
            if name in mapping:
                first = self.places[(*key, name)].line
                where = f" (first on line {first})" if first else ""
                self.problems.append(node.place.problem(f"{name} is given twice{where}; keep one"))
            else:
                mapping[name] = self._plain(node, inner, (*key, name))
        # An option left empty is an option not given.
        return {name: value for name, value in mapping.items() if value is not None or not shape.section}


def _is_list(value: object) -> bool:
    return isinstance(value, list) and not isinstance(value, Pairs)


def _stands_alone(value: object, shape: Shape) -> bool:
    """Whether a value that is no list is one of the shape's other forms, not a list's only item."""
    if isinstance(value, Pairs):
        return bool(shape.section or shape.entry)
    return shape.is_scalar and not (shape.item and matches(str(value), shape.item.keywords))


def _scalar(text: str, shape: Shape, place: Place) -> str:
    if shape.is_path and text.strip() and "\0" not in text:
        path = place.folder / os.path.expanduser(text)  # noqa: PTH111 (Path's raises for an unknown user)
        # A link to a file keeps its own name, whose ending says what format it has.
        return str(Path(os.path.realpath(path.parent), path.name))
    return next(iter(matches(text.strip(), shape.keywords)), text)


def _typed_by_hand(text: str, place: Place) -> Node:
    """A value from the command line. The shell has taken the quotes off, so `>50K` is text, not YAML."""
    is_yaml = text.lstrip().startswith(("[", "{", '"', "'")) or text.strip() in ("", "null")
    return from_yaml(text, place) if is_yaml else Node(text, place)
