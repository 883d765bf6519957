"""One nominal input that is stored as dummy columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lime_cli.rows import Bools, Codes, Objects

NO_DUMMY = "(none)"  # the level that was dropped when the dummies were made


@dataclass(frozen=True)
class Dummies:
    """Its levels are the names of its columns."""

    name: str
    columns: tuple[str, ...]
    kind: type = int  # of the columns' values: int, float or bool

    @property
    def rule(self) -> str:
        return f"the dummy columns of {self.name} must be 0 or 1, with at most one 1"

    def collapse(self, frame: pd.DataFrame) -> tuple[Objects, Bools]:
        """Each row's level, and which rows are no legal combination. A row that lacks them all is missing."""
        cells = frame[list(self.columns)]
        on = (cells == 1).to_numpy()
        off = (cells == 0).to_numpy()
        is_missing = cells.isna().all(axis=1).to_numpy()
        levels = np.array([*self.columns, NO_DUMMY, np.nan], dtype=object)
        places = np.where(is_missing, -1, np.where(on.any(axis=1), on.argmax(axis=1), -2))
        return levels[places], ~is_missing & (~(on | off).all(axis=1) | (on.sum(axis=1) > 1))

    def expand(self, column: Codes) -> dict[str, Codes]:
        def dummy(name: str) -> Objects:
            values = [level if pd.isna(level) else self.kind(level == name) for level in column.levels]
            return np.array(values, dtype=object)

        return {name: column.with_levels(dummy(name)) for name in self.columns}
