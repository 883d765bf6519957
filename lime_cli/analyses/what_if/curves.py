"""Each query's own ICE curves, through its actual value and score."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from lime_cli import flags
from lime_cli.analyses.background import INPUTS_PER_CALL, along_each
from lime_cli.analyses.base import Analysis, Batch, cases, spread
from lime_cli.analyses.context import Context
from lime_cli.analyses.grids import Grid, chart_grid, labels, numbers, spread_grid
from lime_cli.data.inputs import Input
from lime_cli.errors import ModelError
from lime_cli.rows import Bools, Floats, Rows
from lime_cli.tables import WHAT_IF, Piece


class WhatIfCurves(Analysis):
    """Curves that are only for the charts are `optional`: a query is never rejected for their sake."""

    tables = (WHAT_IF.name,)

    def __init__(
        self, context: Context, inputs: Sequence[Input], points: int, optional: bool = False
    ) -> None:
        self.context, self._inputs, self._optional = context, inputs, optional
        self._spread = [(chart_grid if optional else spread_grid)(item, points) for item in inputs]
        self.rows_per_query = sum(len(grid) + 1 for grid in self._spread)
        self.batch_size = max(1, context.rows_per_call // min(self.rows_per_query, points * INPUTS_PER_CALL))

    def analyse(self, batch: Batch) -> Mapping[str, Piece]:
        try:
            parts = [self._curve(batch, *found) for found in self._scores(batch.rows)]
        except ModelError as error:
            if self._optional and len(batch) == 1:
                return {}
            raise ModelError(f"A what-if curve failed. {error}") from error
        columns = {name: np.concatenate([part[name] for part in parts], axis=2) for name in parts[0]}
        keep = columns.pop("keep")
        return {WHAT_IF.name: spread({**cases(self.context, batch, 3), **columns}, keep)}

    @cached_property
    def _grids(self) -> list[Grid]:
        refused = self.context.acceptance.refused
        return [
            grid.with_missing() if item.missing_share and item.name not in refused else grid
            for item, grid in zip(self._inputs, self._spread, strict=True)
        ]

    def _scores(self, rows: Rows) -> Iterator[tuple[Grid, Floats, Bools]]:
        """Each grid, its scores, and the points at which a query would break a constraint."""
        grids = {grid.name: grid for grid in self._grids}
        columns = {name: grid.column(np.arange(len(grid))) for name, grid in grids.items()}
        for generated, spans in along_each(rows, columns):
            scores = self.context.predict(generated)
            is_impossible = self.context.profile.rules.is_impossible(generated)
            for name, span in spans.items():
                yield grids[name], scores[:, span], is_impossible[:, span]

    def _curve(self, batch: Batch, grid: Grid, scores: Floats, is_impossible: Bools) -> dict[str, Any]:
        """Columns of shape (queries, targets or 1, points + 1). The query's point replaces an equal one."""
        own, count = batch.rows.flat(grid.name), len(batch)
        places, is_on_grid = grid.locate(own)
        slots = np.arange(len(grid) + 1)[None]
        is_own, places = slots == places[:, None], places[:, None]
        points = np.clip(slots - (slots > places), 0, len(grid) - 1)
        along = scores[np.arange(count)[:, None], points].swapaxes(1, 2)
        columns = {
            "Variable": np.full(is_own.shape, grid.name, dtype=object),
            "Value": np.where(is_own, labels(own, grid.item)[:, None], grid.labels[points]),
            "IsQueryValue": is_own,
            "Number": np.where(is_own, numbers(own, grid.item)[:, None], grid.numbers[points]),
            "keep": is_own
            | ~(is_on_grid[:, None] & (slots == places + 1) | np.take_along_axis(is_impossible, points, 1)),
        }
        predictions = np.where(is_own[:, None], batch.predictions[:, :, None], along)
        clipped = np.array(["", flags.CLIPPED.name], object)[self.context.is_clipped(predictions).astype(int)]
        return {name: cells[:, None] for name, cells in columns.items()} | {
            "Prediction": predictions,
            "Flags": clipped,
        }
