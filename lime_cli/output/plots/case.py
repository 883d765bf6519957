"""One query and target: its rows of every table, and what is worked out from them for drawing."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import pandas as pd

from lime_cli.output.plots.lettering import fitted, plain_number
from lime_cli.tables import ESTIMATES, FIDELITY, Table


@dataclass(frozen=True)
class Case:
    query: str
    target: str
    kind: str  # table, text or image
    tables: Mapping[str, pd.DataFrame]  # with the rows of every chosen query
    _own: dict[Table, pd.DataFrame] = field(default_factory=dict, compare=False)

    def rows(self, table: Table) -> pd.DataFrame:
        """No rows, if the run lacks the table."""
        if table not in self._own:
            self._own[table] = self._select(table)
        return self._own[table]

    def _select(self, table: Table) -> pd.DataFrame:
        if (frame := self.tables.get(table.name)) is None:
            return table.frame()
        is_own = frame["QueryID"] == self.query
        return frame[is_own & (frame["Target"] == self.target) if "Target" in frame else is_own]

    @property
    def label(self) -> str:
        return f"query {fitted(self.query, 100)}"

    @property
    def fidelity(self) -> pd.Series:
        return self.rows(FIDELITY).iloc[0]

    @property
    def terms(self) -> pd.DataFrame:
        """The estimates without the intercept."""
        return self.rows(ESTIMATES).iloc[1:]

    def contributions(self, column: str) -> pd.DataFrame:
        """The `Label` and `Effect` of each input, word or region, the largest first.

        A nominal input's levels are added up: only their sum is free of the choice of baseline level.
        """
        terms = self.terms
        if self.kind != "table":
            parts = pd.DataFrame({"Label": terms["Level"], "Effect": terms[column]})
        else:
            own = terms[(terms["Level"] == "") | (terms["QueryValue"] != 0)].drop_duplicates("Variable")
            own = own.set_index("Variable")
            labels = [
                term_label(name, level or plain_number(value))
                for name, level, value in own[["Level", "QueryValue"]].itertuples()
            ]
            sums = terms.groupby("Variable")[column].sum()
            parts = pd.DataFrame({"Label": labels, "Effect": sums[own.index].where(own[column].notna())})
        return largest_first(parts)


def largest_first(rows: pd.DataFrame) -> pd.DataFrame:
    """An unknown effect comes before one that is known to be zero."""
    return rows.sort_values("Effect", key=lambda effects: -effects.abs().fillna(math.ulp(0)), kind="stable")


def term_label(variable: str, level: str) -> str:
    is_condition = f"{variable} <= " in level or level.startswith(f"{variable} > ")
    return level if is_condition else f"{variable} = {level}" if level else variable
