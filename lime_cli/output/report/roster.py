"""Every query of a run with its decision and remarks, and those of them that the page holds."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from lime_cli import flags, tables
from lime_cli.analyses.decisions import cutoff_on, is_adverse
from lime_cli.analyses.portfolio.digest import FLAGGED, without_reason
from lime_cli.output.plots.choice import read
from lime_cli.output.plots.effects import CASE
from lime_cli.output.plots.gallery import Gallery
from lime_cli.output.text import number
from lime_cli.spec.analyses import Decision

ADVERSE, REJECTED, REPRESENTATIVE = "adverse", "rejected", "representative"
NO_REASON = "fails notices"
MOST_QUERIES = {"table": 20_000, "text": 20_000, "image": 200}
_WORST = 100  # how many of the worst fitting are listed


class Roster:
    """An extract knows of no query but the gallery's own."""

    def __init__(self, gallery: Gallery, is_extract: bool) -> None:
        self.gallery, self.run, self.is_extract = gallery, gallery.run, is_extract
        self.rejected = read(self.run, tables.REJECTED)
        failures = read(self.run, tables.GATE_FAILURES)
        failures["MissedBy"] = (failures["Value"] - failures["Limit"]).abs()
        self.failures = failures.sort_values("MissedBy", ascending=False, na_position="first", kind="stable")
        self.worst_fitting = gallery.scores.dropna(subset="RSquare").nsmallest(_WORST, "RSquare")
        self.cases, self.cutoff, self.rule = gallery.scores.assign(Decision=""), None, ""
        if stated := self.run.record["spec"].get("decision"):
            decision = Decision.model_validate(stated)
            scale = self.run.record["spec"]["scale"]
            side = "above" if decision.direction == "up" else "below"
            self.cutoff = cutoff_on(decision, scale)
            self.rule = f"{side} {'a probability of ' * (scale == 'logOdds')}{decision.cutoff:.10g}"
            declined = is_adverse(decision, scale, self.cases["ModelPrediction"].to_numpy())
            self.cases["Decision"] = np.where(declined, ADVERSE, "favourable")

    @cached_property
    def remarks(self) -> pd.DataFrame:
        """Each failed limit and each flag of any table: its `Name`, and its `Text` for people."""
        return pd.DataFrame(dict.fromkeys(self._remarks()).keys(), columns=[*CASE, "Kind", "Name", "Text"])

    def _remarks(self) -> Iterator[tuple[str, ...]]:
        for row in self.failures.itertuples():
            text = f"Fails {row.Gate}: {number(row.Value) or 'missing'}, with a limit of {row.Limit:g}."
            yield row.QueryID, row.Target, "failed", f"fails {row.Gate}", text
        target = next(iter(self.run.record["targets"]))
        for query in without_reason(read(self.run, tables.NOTICES)):
            yield query, target, "failed", NO_REASON, "The decision is adverse, but its notice has no reason."
        for table in FLAGGED:
            for chunk in self.run.chunks(table.name) if self.run.has(table.name) else ():
                for query, target, cell in chunk.loc[chunk["Flags"] != "", [*CASE, "Flags"]].to_numpy():
                    for name, text in zip(flags.names(cell), flags.sentences(cell), strict=False):
                        yield query, target, "doubt", name, text

    @cached_property
    def groups(self) -> dict[str, pd.Index]:
        """The ids that a reader may want to list, by the name that marks them."""
        groups = {
            REPRESENTATIVE: read(self.run, tables.REPRESENTATIVES)["QueryID"],
            ADVERSE: self.cases.loc[self.cases["Decision"] == ADVERSE, "QueryID"],
            REJECTED: self.rejected["QueryID"],
            **dict(iter(self.remarks.groupby("Name", sort=False)["QueryID"])),
        }
        return {name: pd.Index(ids).unique() for name, ids in groups.items() if len(ids)}

    @cached_property
    def everyone(self) -> pd.Index:
        return pd.Index([*self.cases["QueryID"], *self.rejected["QueryID"]], dtype=object).unique()

    @cached_property
    def held(self) -> pd.Index:
        """In the order of the run. Where not all fit, those that a reader is likeliest to look for."""
        most, charted = MOST_QUERIES[self.run.record["kind"]], self.gallery.queries
        if self.is_extract or not self.gallery.shows_values:
            return pd.Index(charted if self.is_extract else [], dtype=object)
        if len(self.everyone) <= most:
            return self.everyone
        worst = self.failures.groupby("Gate").head(most // 100), self.worst_fitting.head(most // 100)
        wanted = [
            *(charted, self.groups.get(REPRESENTATIVE, ()), *(rows["QueryID"] for rows in worst)),
            *(self.groups.get(ADVERSE, ()), self.failures["QueryID"], self.rejected["QueryID"]),
        ]
        kept = list(dict.fromkeys(query for ids in wanted for query in ids))[: max(most, len(charted))]
        return self.everyone[self.everyone.isin(kept)]
