"""One query and target: its rows of every table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.canvas import fitted
from lime_cli.tables import TABLES, Table


@dataclass(frozen=True)
class Case:
    query: str
    target: str
    run: FinishedRun
    tables: Mapping[Table, pd.DataFrame]  # with the rows of every chosen query

    def rows(self, table: Table) -> pd.DataFrame:
        frame = self.tables[table]
        is_own = frame["QueryID"] == self.query
        return frame[is_own & (frame["Target"] == self.target) if "Target" in frame else is_own]

    @property
    def label(self) -> str:
        return f"query {fitted(self.query, 20)}"

    @property
    def scores(self) -> pd.Series:
        return self.rows(TABLES[self.run.scores_table]).iloc[0]
