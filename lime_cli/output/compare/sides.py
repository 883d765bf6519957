"""The two runs of a comparison, and what may fairly be compared between them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli.analyses.decisions import is_adverse
from lime_cli.analyses.portfolio.contributions import Contributions
from lime_cli.errors import DataError, listing
from lime_cli.output.folder import FinishedRun
from lime_cli.rows import Bools, Floats, Ints
from lime_cli.spec.analyses import Decision, Reasons
from lime_cli.tables import ESTIMATES, REASON_EFFECTS, REASON_GAPS, REASONS, TABLES, Table

_KEYS = ["QueryID", "Target"]
_NO_SETTINGS = {"data", "referenceData", "model", "output", "gates", "nThreads", "by"}


class Side:
    """One run, under the first run's names for the targets. Without a decision it takes the other's."""

    def __init__(self, run: FinishedRun, first: FinishedRun, other: FinishedRun) -> None:
        run.require_queries()
        self.run, self.record, self.spec = run, run.record, run.record["spec"]
        # Targets match by the model's own name for them, so that `1` is `P_BAD1`.
        labels = {output: label for label, output in first.record["targets"].items()}
        self.targets = {label: labels.get(output, label) for label, output in self.record["targets"].items()}
        stated = self.spec.get("decision") or other.record["spec"].get("decision")
        self.decision = Decision.model_validate(stated) if stated else None
        self.reason_options = Reasons.model_validate(self.spec.get("reasons") or {})
        self.cases = self.table(TABLES[run.scores_table], [*_KEYS, "ModelPrediction"])
        self.scores: Floats = self.cases["ModelPrediction"].to_numpy()
        if self.cases.empty:
            raise DataError(f"the run in {run.dir} explained no query, so there is nothing to compare")

    def table(self, table: Table, columns: list[str] | None = None) -> pd.DataFrame:
        """Some columns of a table, without the rows of single segments."""
        chunks = self.run.chunks(table.name) if self.run.has(table.name) else ()
        overall = (part[part["Segment"] == ""] if "Segment" in part else part for part in chunks)
        parts = [self._respelled(part[columns or list(part)]) for part in overall]
        return pd.concat(parts, ignore_index=True) if parts else table.frame()[columns or list(table.columns)]

    def _respelled(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(Target=rows["Target"].map({"": "", **self.targets}))

    def places(self, rows: pd.DataFrame) -> Ints:
        """The case of each row, or -1."""
        return np.asarray(self._index.get_indexer(pd.MultiIndex.from_frame(rows[_KEYS])))

    @cached_property
    def _index(self) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(self.cases[_KEYS])

    @cached_property
    def is_adverse(self) -> Bools:
        return is_adverse(self.decision, self.spec["scale"], self.scores)

    @cached_property
    def has_reasons(self) -> Bools:
        """The adverse cases for which reasons were sought."""
        is_sought = np.zeros(len(self.scores), bool)
        is_sought[self.places(self.table(REASON_GAPS, _KEYS))] = True
        return is_sought & self.is_adverse

    def reasons(self, most: int) -> pd.DataFrame:
        """Those of the adverse cases, each with its `Case`."""
        return self._reasons[self._reasons["Rank"] <= most]

    @cached_property
    def _reasons(self) -> pd.DataFrame:
        rows = self.table(REASONS, [*_KEYS, "Rank", "Variable"])
        rows = rows.assign(Case=self.places(rows))
        return rows[self.has_reasons[rows["Case"]]]

    def contributions(self) -> Iterator[tuple[Ints, Contributions]]:
        """A few at a time, with the case of each entry."""
        if not self.run.has(ESTIMATES.name):
            for effects in self.run.chunks(REASON_EFFECTS.name):
                cases = effects[_KEYS].drop_duplicates()
                found = Contributions.of_reasons(effects, cases)
                yield self.places(self._respelled(cases))[found.cases], found
            return
        start = 0
        for estimates in self.run.chunks(ESTIMATES.name):
            found = Contributions.of(estimates, self.record["kind"] != "table")
            yield start + found.cases, found
            start += found.count

    @property
    def method(self) -> str | None:
        """What an input's contribution is, if there are any for every query."""
        if not self.run.has(ESTIMATES.name):
            return (
                "effect among the reasons" if self.reason_method and not self.spec.get("decision") else None
            )
        # In format 1, `auto` chose a width for each query, and the contributions of words depended on it.
        had_own_width = self.record["formatVersion"] == 1 and self.spec.get("exponentialKernel") == "auto"
        if had_own_width and self.record["kind"] != "table":
            return f"{self.run.contributions} at its own width"
        return self.run.contributions

    @cached_property
    def reason_method(self) -> dict[str, object] | None:
        """All that decides the reasons, apart from the model and the data."""
        if not self.run.has(REASONS.name):
            return None
        options, own = self.reason_options, self.spec.get("decision")
        direction = options.direction or (self.decision.direction if own and self.decision else "up")
        return {
            "the release": self.record["formatVersion"] > 1,
            "reasons.baseline": (options.baseline, options.baseline not in ("reference", "best") and own),
            "reasons.groups": {name: set(members) for name, members in options.groups.items()},
            "reasons.direction": direction,
            "reasons.minShare": options.min_share,
        }


class Sides:
    """`shared` has the places in both runs of the cases that they share, in the order of the first."""

    def __init__(self, first: FinishedRun, second: FinishedRun) -> None:
        self.both = self.a, self.b = a, b = Side(first, first, second), Side(second, first, first)
        _check_alike(a, b)
        self.targets = [target for target in a.targets.values() if target in b.targets.values()]
        self.why_unmatched = _why_ids_differ(a, b)
        places = np.full(len(a.cases), -1) if self.why_unmatched else b.places(a.cases)
        self.shared = np.flatnonzero(places >= 0), places[places >= 0]
        if not len(self.shared[0]):
            self.why_unmatched = self.why_unmatched or "the runs have no query in common"
        self.has_one_reasoning = a.reason_method is not None and a.reason_method == b.reason_method
        self.has_one_method = a.method is not None and a.method == b.method
        self.has_one_method &= first.has(ESTIMATES.name) or self.has_one_reasoning
        self.most_reasons = min(side.reason_options.count for side in self.both)

    def circumstances(self) -> Iterator[str]:
        """What differs between the runs, and so may account for a change."""
        a, b = self.both
        hashes = a.record["hashes"], b.record["hashes"]
        if changed := [name for name in hashes[0] | hashes[1] if hashes[0].get(name) != hashes[1].get(name)]:
            yield f"These files differ between the runs: {listing(changed)}."
        keys = (a.spec | b.spec).keys() - _NO_SETTINGS
        specs = [{"exponentialKernel": "auto", "surrogate": True} | side.spec for side in self.both]
        if settings := sorted(key for key in keys if specs[0].get(key) != specs[1].get(key)):
            yield f"These settings differ between the runs: {listing(settings)}."
        if len(stating := [side for side in self.both if side.spec.get("decision")]) == 1:
            yield f"Both runs are judged by the decision of run {'A' if stating[0] is a else 'B'}."
        if self.why_unmatched:
            yield f"The runs are compared only as wholes, because {self.why_unmatched}."

    def notes(self) -> Iterator[str]:
        """What stands in the way of a fair comparison."""
        a, b = self.both
        if a.method and b.method and a.method != b.method:
            yield (
                f"The method differs: a contribution is the {a.method} in {a.run.dir}, and the {b.method} in "
                f"{b.run.dir}. Contributions are not compared. To compare them, run the earlier spec again."
            )
        elif bool(a.method) != bool(b.method):
            lacking = b.run.dir if a.method else a.run.dir
            yield f"Contributions are not compared, because of surrogate: false in {lacking}."
        if a.reason_method and b.reason_method and not self.has_one_reasoning:
            causes = [key for key, value in a.reason_method.items() if value != b.reason_method[key]]
            yield f"The method of the reasons differs by {listing(causes)}, so they are not compared."
        for side in self.both:
            if failed := [v["gate"] for v in side.record["gates"]["verdicts"] if not v["passed"]]:
                yield f"The run in {side.run.dir} failed {listing(failed)}. Check it before you rely on this."


def _check_alike(a: Side, b: Side) -> None:
    first, second = (f"{side.record['kind']} inputs with scale: {side.spec['scale']}" for side in (a, b))
    if first != second:
        raise DataError(f"{a.run.dir} explains {first}, and {b.run.dir} {second}; run both alike")
    if set(a.targets.values()).isdisjoint(b.targets.values()):
        raise DataError(
            f"the runs explain different targets ({listing(a.targets)} and {listing(b.targets)}); "
            "compare runs of the same class, or of the same score"
        )


def _why_ids_differ(a: Side, b: Side) -> str:
    """A row's number means the same customer only in the very same table."""
    named = [bool(side.spec["data"].get("id")) for side in (a, b)]
    if any(named):
        return "" if all(named) else "only one of them has a data.id; give both the same"
    first, second = (
        (side.record["hashes"].get("data"), side.spec["data"].get("sheet"), side.spec["data"].get("header"))
        for side in (a, b)
    )
    return "" if first == second else "their files differ and have no data.id, by which to match customers"
