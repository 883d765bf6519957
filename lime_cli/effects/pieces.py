"""Long tables from arrays of different shapes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from lime_cli.rows import Bools
from lime_cli.setting import Batch, Setting
from lime_cli.tables import Piece


def cases(setting: Setting, batch: Batch, axes: int) -> dict[str, Any]:
    """The queries along the first of some axes, and the targets along the second."""
    rest = (1,) * (axes - 2)
    targets = np.array(setting.targets, dtype=object)
    return {"QueryID": batch.ids.reshape(-1, 1, *rest), "Target": targets.reshape(-1, *rest)}


def spread(columns: Mapping[str, Any], keep: Bools | None = None) -> Piece:
    """A row for each cell of the shape that the columns broadcast to, or only where `keep` holds."""
    arrays = [np.asarray(cells, object if isinstance(cells, str) else None) for cells in columns.values()]
    *grids, wanted = np.broadcast_arrays(*arrays, np.asarray(True if keep is None else keep))
    cells = (grid.ravel() if keep is None else grid[wanted] for grid in grids)
    return dict(zip(columns, cells, strict=True))
