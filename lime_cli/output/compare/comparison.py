"""The measures and tables of a comparison, for people and for scripts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.census import FEWEST_ROWS
from lime_cli.output.compare import queries, wholes
from lime_cli.output.compare.sides import Sides
from lime_cli.output.folder import FinishedRun
from lime_cli.output.layout import bullets, headed
from lime_cli.output.measures import MEASURES
from lime_cli.output.scripts import records
from lime_cli.output.text import number
from lime_cli.tables import COMPARISON

FORMAT = "lime-cli comparison"
_SHOWN, _ROUNDING = 10, 1e-12
_TITLES = {
    "scores": "Scores",
    "shifts": "What Moved the Mean Score",
    "drift": "Drift of the Inputs from A to B",
    "importance": "Inputs",
    "reasons": "Reasons Given",
}
_COUNTS = {
    "shared": "Explanations in both runs",
    "onlyInA": "Only in A",
    "onlyInB": "Only in B",
    "newlyAdverse": "Decisions that became adverse",
    "noLongerAdverse": "Decisions that are no longer adverse",
    "withReasonsInBoth": "Queries with reasons in both runs",
    "otherFirstReason": "Of those, with another first reason",
    "otherReasons": "Of those, with another set of reasons",
}


class Comparison:
    """`queries` has a row for each shared query and target, in the order of the first run."""

    def __init__(self, first: FinishedRun, second: FinishedRun) -> None:
        self.runs = first, second
        self._sides = sides = Sides(first, second)
        self.notes, self.circumstances = list(sides.notes()), list(sides.circumstances())
        self._changes = queries.ContributionChanges(sides) if sides.has_one_method else None
        self.queries = pd.DataFrame(
            queries.scores(sides)
            | (self._changes.columns() if self._changes else {})
            | (queries.decisions(sides) if sides.a.decision else {})
            | (queries.reasons(sides) if sides.has_one_reasoning else {})
        )
        self._scores = pd.DataFrame([wholes.scores(sides, target) for target in sides.targets])
        # Each image has regions of its own.
        has_inputs = sides.has_one_method and first.record["kind"] != "image"
        self._inputs = {target: wholes.inputs(sides, target) for target in sides.targets if has_inputs}

    @cached_property
    def counts(self) -> dict[str, int]:
        rows, (a, b) = self.queries, self._sides.both
        found = {
            "shared": len(rows),
            "onlyInA": len(a.cases) - len(rows),
            "onlyInB": len(b.cases) - len(rows),
        }
        if "DecisionA" in rows and len(rows):
            was, now = (rows[name] == queries.ADVERSE for name in ("DecisionA", "DecisionB"))
            found |= {"newlyAdverse": (now & ~was).sum(), "noLongerAdverse": (was & ~now).sum()}
        if "ReasonChange" in rows and len(rows):
            changes = rows["ReasonChange"]
            found |= {
                "withReasonsInBoth": (changes != "").sum(),
                "otherFirstReason": changes.isin([queries.FIRST, queries.BOTH]).sum(),
                "otherReasons": changes.isin([queries.SET, queries.BOTH]).sum(),
            }
        return {name: int(count) for name, count in found.items()}

    @cached_property
    def values(self) -> dict[str, float]:
        """Of `MEASURES`, those that the two runs allow. Each is 0 between a run and itself."""
        rows, counts, found = self.queries, self.counts, {}
        if len(rows):
            found["predictionChange"] = rows["PredictionChange"].abs().mean()
        if len(rows) and self._changes:
            found["explanationChange"] = rows["ExplanationChange"].mean()
            found["leadChanges"] = (rows["LeadA"] != rows["LeadB"]).mean()
            found["signChanges"] = (rows["SignChanges"] > 0).mean()
        if "newlyAdverse" in counts:
            found["flips"] = (counts["newlyAdverse"] + counts["noLongerAdverse"]) / len(rows)
        if "otherReasons" in counts:
            found["firstReasonChanges"] = counts["otherFirstReason"] / max(counts["withReasonsInBoth"], 1)
            found["reasonChanges"] = counts["otherReasons"] / max(counts["withReasonsInBoth"], 1)
        if self._inputs:
            found["importanceChange"] = max(map(wholes.importance_change, self._inputs.values()))
        if self._scores["PSI"].notna().all():
            found["scorePSI"] = self._scores["PSI"].max()
        return {key: float(found[key]) for key in MEASURES if key in found}

    @property
    def measures(self) -> dict[str, float]:
        """`values`, under their titles."""
        return {MEASURES[key].title: value for key, value in self.values.items()}

    def why_not(self, key: str) -> str:
        """Why a measure has no value, or "" if that is because the method differs."""
        sides, needs = self._sides, MEASURES[key].needs
        if "queries" in needs and sides.why_unmatched:
            return sides.why_unmatched
        lacking = {
            "contributions": not all(side.method for side in sides.both) and "a run has surrogate: false",
            "inputs": sides.a.record["kind"] == "image" and "images share no regions",
            "reasons": not all(side.reason_method for side in sides.both) and "a run has no reasons",
            "decision": "neither run has a decision",
            "rows": f"a run has fewer than {FEWEST_ROWS} queries",
        }
        return next((why for need in needs if (why := lacking.get(need))), "")

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Those that compare the runs as wholes, and so name no query."""
        by_name: dict[str, list[pd.DataFrame]] = {"scores": [self._scores]}
        for target, before, after in self._scores[["Target", "MeanA", "MeanB"]].to_numpy():
            for name, rows in self._of_target(target, after - before):
                rows = rows.reset_index()
                by_name.setdefault(name, []).append(rows.assign(Target=target)[["Target", *rows]])
        if (
            len({side.record["hashes"].get("data") for side in self._sides.both}) > 1
            or len(self.queries) == 0
        ):
            by_name["drift"] = [wholes.input_psi(self._sides).reset_index()]
        joined = {name: pd.concat(by_name[name], ignore_index=True) for name in _TITLES if name in by_name}
        return {name: rows for name, rows in joined.items() if len(rows)}

    def _of_target(self, target: str, change: float) -> Iterator[tuple[str, pd.DataFrame]]:
        if self._changes and (inputs := self._inputs.get(target)) is not None:
            is_counted = (self.queries["Target"] == target).to_numpy()
            flips = self._changes.sign_changes(is_counted).reindex(inputs.index, fill_value=0)
            before, after = inputs["ImportanceA"], inputs["ImportanceB"]
            order = np.argsort(-((after - before).abs() + flips * (before + after)).to_numpy(), kind="stable")
            rows = inputs.loc[:, :"LeadShareB"].assign(
                **({"SignChangeShare": flips} if is_counted.any() else {})
            )
            yield "importance", rows.iloc[order]
            if self._sides.a.record["formatVersion"] > 1:  # earlier contributions do not add up to the score
                yield "shifts", wholes.shifts(inputs, change)
        if self._sides.has_one_reasoning:
            yield "reasons", wholes.reasons(self._sides, target)

    def sections(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """Every table for people under its title, with the rows that changed most at the top."""
        for name, rows in self.tables.items():
            if "Target" not in rows or name == "scores":
                yield _TITLES[name], rows
                continue
            for target, its in rows.groupby("Target", sort=False):
                yield f"{_TITLES[name]}: target {target}", its.drop(columns="Target")
        rows, scores = self.queries, ["QueryID", "Target", "PredictionA", "PredictionB"]
        if "DecisionA" in rows:
            flipped = rows[rows["DecisionA"] != rows["DecisionB"]]
            yield "Decisions That Flipped", _by_size(flipped, ["PredictionChange"])[[*scores, "DecisionB"]]
        if "ReasonChange" in rows:
            changed = [
                rows[rows["ReasonChange"] == kind] for kind in (queries.BOTH, queries.FIRST, queries.SET)
            ]
            yield (
                "Queries With Other Reasons",
                pd.concat(changed)[["QueryID", "Target", "ReasonsA", "ReasonsB"]],
            )
        is_rounding = rows["PredictionChange"].abs() <= _ROUNDING * rows["PredictionA"].abs().max()
        rows = rows.assign(PredictionChange=rows["PredictionChange"].mask(is_rounding, 0))
        moved = _by_size(rows, ["ExplanationChange", "PredictionChange"])
        yield "Queries That Moved Most", moved.filter(list(COMPARISON.columns))

    def describe(self) -> str:
        facts: dict[str, float] = {_COUNTS[name]: count for name, count in self.counts.items()}
        facts |= self.measures
        if len(self.queries):
            facts["Largest absolute prediction change"] = self.queries["PredictionChange"].abs().max()
        rows = pd.DataFrame({"Measure": list(facts), "Value": [number(value) for value in facts.values()]})
        parts = ["\n\n".join(filter(None, [headed(COMPARISON.title, rows), bullets(self.circumstances)]))]
        if not (any(self.values.values()) or self.counts["onlyInA"] or self.counts["onlyInB"]):
            same = "predictions and the contributions" if self._changes else "predictions"
            return f"{parts[0]}\n\nThe {same} are the same."
        for title, rows in self.sections():
            shown = rows.drop(columns="PredictionChange") if "LeadA" in rows else rows  # it would be too wide
            if len(shown):
                parts.append(headed(title, shown.head(_SHOWN)))
        return "\n\n".join(parts)

    def document(self) -> dict[str, Any]:
        """For scripts. It names no query."""
        tables = {name: records(rows) for name, rows in self.tables.items()}
        return {
            "format": FORMAT,
            "notes": self.notes,
            "circumstances": self.circumstances,
            "counts": self.counts,
            "measures": self.values,
            **tables,
        }


def _by_size(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    sizes = rows.filter(columns).abs()
    return rows.loc[sizes[sizes.any(axis=1)].sort_values(list(sizes), ascending=False, kind="stable").index]
