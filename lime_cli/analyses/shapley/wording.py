"""The things that can be a reason, and how each is put in words."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Input, Interval, spoken
from lime_cli.errors import did_you_mean, listing
from lime_cli.spec.analyses import Reasons, Wording
from lime_cli.spec.base import matches


@dataclass(frozen=True)
class Player:
    """An input, or a declared group of inputs. Its methods take the query's value of each."""

    name: str
    members: tuple[Input, ...]
    wordings: Mapping[str, Wording]  # of every input and group that has any

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(item.name for item in self.members)

    @cached_property
    def _is_alone(self) -> bool:
        return self.inputs == (self.name,)

    @cached_property
    def _stated(self) -> list[list[Wording]]:
        """For each member, its own wording and then the group's, as far as the spec gives them."""
        return [
            [self.wordings[name] for name in (item.name, self.name) if name in self.wordings]
            for item in self.members
        ]

    def describe(self, values: Sequence[Any], driver: int) -> tuple[str, str, str]:
        """The cells `QueryValue`, `Code` and `Text`. `driver` is the member that pushes the score most."""
        if self._is_alone:
            return self.members[0].label(values[0]), *self._wording(values, driver)
        pairs = zip(self.members, values, strict=True)
        value = ", ".join(f"{item.name}={item.label(own)}" for item, own in pairs)
        return value, *self._wording(values, driver)

    def needs_driver(self, values: Sequence[Any]) -> bool:
        """Whether the wording depends on which member pushes the score most."""
        if len(self.members) == 1 or not any(self._stated):
            return False
        return len({self._wording(values, driver) for driver in range(len(self.members))}) > 1

    def _wording(self, values: Sequence[Any], driver: int) -> tuple[str, str]:
        """Words about an amount ("too high") are never used where there is none."""
        item, value, stated = self.members[driver], values[driver], self._stated[driver]
        is_code = value in item.special
        if not stated and not is_code:
            return self.name, ", ".join(map(_plain, self.members, values))
        code = next((wording.code for wording in stated if wording.code), self.name)
        if item.special.get(value) and not any(wording.missing for wording in stated):
            return code, f"{item.name}: {item.label(value)}"
        if stated and (is_code or pd.isna(value)):
            return code, next((wording.missing for wording in stated if wording.missing), _plain(item, value))
        text = next((wording.text for wording in stated if wording.text), None)
        return code, text or ", ".join(map(_plain, self.members, values))


def _plain(item: Input, value: Any) -> str:
    if value in item.special:
        return f"{item.name} is {item.label(value).strip('()')}"
    return f"{item.name} is {spoken(value, isinstance(item, Interval))}"


def find_players(context: Context, options: Reasons) -> list[Player]:
    """In the order of `context.inputs`, so that the order of the spec does not change the draws."""
    owners = dict(_group_members(context, options))
    members: dict[str, list[Input]] = {}
    for item in context.inputs:
        members.setdefault(owners.get(item.name, item.name), []).append(item)
    for name in options.groups:
        if name in context.listed and name not in owners:
            message = f"{name} is the name of an input outside the group; choose another"
            raise context.plan.refuse(f"reasons.groups.{name}", message)
    known = list(dict.fromkeys([*members, *owners]))
    wordings = {_worded(context, name, known): text for name, text in options.text.items()}
    return [Player(name, tuple(inputs), wordings) for name, inputs in members.items()]


def _group_members(context: Context, options: Reasons) -> Iterator[tuple[str, str]]:
    seen = set()
    for group, names in options.groups.items():
        for place, name in enumerate(names):
            key = f"reasons.groups.{group}.{place}"
            item = context.input(name, key)
            if item.name in seen:
                raise context.plan.refuse(key, f"{name} is listed twice in groups; keep one")
            seen.add(item.name)
            yield item.name, group


def _worded(context: Context, name: str, known: list[str]) -> str:
    if len(found := matches(name, known)) == 1:
        return found[0]
    for column in context.profile.rules.derived:
        if matches(name, [column.name]):
            sources = listing(column.formula.names)
            message = f"{name} is derived, so its effect goes to {sources}; word those, or make them a group"
            raise context.plan.refuse(f"reasons.text.{name}", message)
    hint = did_you_mean(name, known) or f"; they are {listing(known)}"
    raise context.plan.refuse(f"reasons.text.{name}", f"{name} is not the name of one input or group{hint}")
