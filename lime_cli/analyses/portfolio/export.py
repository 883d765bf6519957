"""Noticing an export that has gone wrong, although its rows can be explained."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import pandas as pd
from scipy.special import bdtrc

from lime_cli.analyses.context import Context
from lime_cli.analyses.verdicts import LIKE_REFERENCE, Verdict
from lime_cli.data.census import FEWEST_ROWS, Census, Counts, census_of
from lime_cli.data.queries import Queries
from lime_cli.errors import did_you_mean, listing
from lime_cli.spec.base import matches

_CHANCE = 1e-6  # that rows like the reference rows fail one test
_MOST_NAMED = 5
# Each kind of row: the kinds that cannot be it, and what is said of the column.
_SYMPTOMS = {
    "missing": ((), "is blank in {} rows"),
    "zero": (("missing",), "is zero in {} rows that have a value"),
    "unseen": (("missing",), "has a level that the reference data lacks in {} rows that have one"),
    "off_scale": (
        ("missing", "zero"),
        "is off the reference data's scale, as if in another unit, in {} amounts",
    ),
}


class ExportCheck:
    """Counts each chunk against the reference data, and judges the sum."""

    def __init__(self, context: Context) -> None:
        self._profile, spec, self._names = context.profile, context.spec, _watched(context)
        # Rows that were picked out are expected to differ.
        is_whole_file = spec.data is not None and not spec.data.where and spec.data.rows is None
        if not (
            spec.gates.like_reference and is_whole_file and self._profile.frequencies.sum() >= FEWEST_ROWS
        ):
            self._names = []

    @cached_property
    def _columns(self) -> dict[str, Census]:
        return {
            name: census_of(self._profile.reference[name], self._profile.frequencies) for name in self._names
        }

    def count(self, queries: Queries) -> Counts:
        if not self._names:
            return {}
        frame, dummies = queries.frame[queries.problems == ""], self._profile.dummies
        stored = {group.name: pd.Series(group.collapse(frame)[0], dtype=object) for group in dummies}
        return {
            name: census.count(stored[name] if name in stored else frame[name])
            for name, census in self._columns.items()
        }

    def verdicts(self, counts: Counts, read: int) -> Iterator[Verdict]:
        if not self._names or read < FEWEST_ROWS:
            return
        first = (next(_symptoms(name, counts[name], census), "") for name, census in self._columns.items())
        findings, total = list(filter(None, first)), len(self._columns)
        finding = "No column is blank, recoded or in another unit in most rows."
        if findings:
            others = len(findings) - _MOST_NAMED
            finding = "; ".join(
                findings[:_MOST_NAMED] + [f"and {others:,} more columns differ"] * (others > 0)
            )
            finding += ". Mend the export or, if the rows are right, list the column in gates.mayDiffer."
        yield Verdict(LIKE_REFERENCE, 0, not findings, len(findings), total, finding)


def _watched(context: Context) -> list[str]:
    """The columns that can move the score. A function is handed every column, so there only inputs count."""
    profile, model = context.profile, context.model
    taken = {ours for theirs, ours in profile.arguments.items() if theirs not in model.unused}
    taken |= {group.name for group in profile.dummies}
    watched = set(profile.groups) if model.is_function else taken
    columns = list(profile.reference) if context.spec.kind == "table" else []
    for name in context.spec.gates.may_differ:
        if not (found := matches(name, columns)):
            hint = did_you_mean(name, columns) or f"; they are {listing(columns)}"
            raise context.plan.refuse("gates.mayDiffer", f"{name} is not one of the model's columns{hint}")
        watched -= set(found)
    return [name for name in columns if name in watched]


def _symptoms(name: str, counts: dict[str, int], census: Census) -> Iterator[str]:
    for kind, (others, sentence) in _SYMPTOMS.items():
        if kind in census.usual:
            count, total = counts[kind], counts["rows"] - sum(counts[other] for other in others)
            if _is_broken(count, total, census.usual[kind], kind):
                share = f", against {census.usual[kind]:.0%} in the reference data" * (
                    kind in ("missing", "zero")
                )
                yield f"{name} {sentence.format(f'{count:,} of {total:,}')}{share}"


def _is_broken(count: int, total: int, usual: float, kind: str) -> bool:
    """Whether most rows are of a kind that should be rare, or nearly all of one that is common.

    A file of declined applicants may well have three times the usual share of blanks.
    """
    excess = 0.5 if usual < 0.01 or kind == "off_scale" else 0.9
    if total < FEWEST_ROWS or count / total <= usual + excess * (1 - usual):
        return False
    return bool(bdtrc(count - 1, total, usual) < _CHANCE)
