"""The things that can be a reason, and how each is put in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from lime_cli.analyses.context import Context
from lime_cli.data.inputs import Interval, label, spoken
from lime_cli.errors import did_you_mean, listing
from lime_cli.spec.base import matches
from lime_cli.spec.effects import Reasons, Wording


@dataclass(frozen=True)
class Player:
    """An input, or a declared group of inputs."""

    name: str
    inputs: tuple[str, ...]
    wording: Wording
    intervals: frozenset[str]

    def value(self, values: Sequence[object]) -> str:
        if self.inputs == (self.name,):
            return label(values[0])
        return ", ".join(f"{name}={label(value)}" for name, value in zip(self.inputs, values, strict=True))

    def text(self, values: Sequence[object]) -> str:
        """Wording about a value ("too high") is never used for one that is missing."""
        plain = (
            f"{name} is {spoken(value, name in self.intervals)}"
            for name, value in zip(self.inputs, values, strict=True)
        )
        return (self.wording.missing if all(map(pd.isna, values)) else self.wording.text) or ", ".join(plain)


def find_players(context: Context, options: Reasons) -> list[Player]:
    """In the order of `context.inputs`, so that the order of the spec does not change the draws."""
    owners = dict(_group_members(context, options))
    members: dict[str, list[str]] = {}
    for item in context.inputs:
        members.setdefault(owners.get(item.name, item.name), []).append(item.name)
    for name in options.groups:
        if name in context.listed and name not in owners:
            message = f"{name} is the name of an input outside the group; choose another"
            raise context.plan.refuse(f"reasons.groups.{name}", message)
    texts = {_player(context, name, list(members), owners): text for name, text in options.text.items()}
    intervals = frozenset(item.name for item in context.inputs if isinstance(item, Interval))
    return [
        Player(name, tuple(inputs), texts.get(name, Wording()), intervals) for name, inputs in members.items()
    ]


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


def _player(context: Context, name: str, known: list[str], owners: dict[str, str]) -> str:
    if len(found := matches(name, known)) == 1:
        return found[0]
    if grouped := matches(name, owners):
        message = f"{name} is part of the group {owners[grouped[0]]}; give the text to the group"
    else:
        hint = did_you_mean(name, known) or f"; they are {listing(known)}"
        message = f"{name} is not the name of one input or group{hint}"
    raise context.plan.refuse(f"reasons.text.{name}", message)
