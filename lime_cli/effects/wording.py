"""The things that can be a reason, and how each is put in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from lime_cli.data.inputs import Interval, label
from lime_cli.errors import did_you_mean, listing
from lime_cli.setting import Setting
from lime_cli.spec.base import matches
from lime_cli.spec.effects import Reasons, Wording


def spoken(value: object, is_interval: bool) -> str:
    """A value within a sentence. Levels and the whole part of a number are never rounded."""
    if pd.isna(value):
        return "missing"
    if is_interval and isinstance(value, float):
        value = round(value, 2) if abs(value) >= 100 else float(f"{value:.5g}")
    return label(value)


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


def find_players(setting: Setting, options: Reasons) -> list[Player]:
    """In the order of `setting.inputs`, so that the order of the spec does not change the draws."""
    owners = dict(_group_members(setting, options))
    members: dict[str, list[str]] = {}
    for item in setting.inputs:
        members.setdefault(owners.get(item.name, item.name), []).append(item.name)
    for name in options.groups:
        if name in setting.listed and name not in owners:
            message = f"{name} is the name of an input outside the group; choose another"
            raise setting.plan.refuse(f"reasons.groups.{name}", message)
    texts = {_player(setting, name, list(members), owners): text for name, text in options.text.items()}
    intervals = frozenset(item.name for item in setting.inputs if isinstance(item, Interval))
    return [
        Player(name, tuple(inputs), texts.get(name, Wording()), intervals) for name, inputs in members.items()
    ]


def _group_members(setting: Setting, options: Reasons) -> Iterator[tuple[str, str]]:
    seen = set()
    for group, names in options.groups.items():
        for place, name in enumerate(names):
            key = f"reasons.groups.{group}.{place}"
            item = setting.input(name, key)
            if item.name in seen:
                raise setting.plan.refuse(key, f"{name} is listed twice in groups; keep one")
            seen.add(item.name)
            yield item.name, group


def _player(setting: Setting, name: str, known: list[str], owners: dict[str, str]) -> str:
    if len(found := matches(name, known)) == 1:
        return found[0]
    if grouped := matches(name, owners):
        message = f"{name} is part of the group {owners[grouped[0]]}; give the text to the group"
    else:
        hint = did_you_mean(name, known) or f"; they are {listing(known)}"
        message = f"{name} is not the name of one input or group{hint}"
    raise setting.plan.refuse(f"reasons.text.{name}", message)
