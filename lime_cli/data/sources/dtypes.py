"""The dtypes in which a source stores its columns. A model trained on it got them so."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.formats import Frame, Parquet
from lime_cli.data.sources.table import Table


def stored_dtypes(table: Table, names: Collection[str]) -> dict[str, np.dtype[Any]]:
    """Those of dates, and of numbers narrower than 64 bits. A file of text has none."""
    dtypes = {name: _plain(dtype) for name, dtype in _schema(table).items() if name in names}
    return {
        name: dtype
        for name, dtype in dtypes.items()
        if dtype.kind == "M" or (dtype.kind in "fiu" and dtype.itemsize < 8)
    }


def _schema(table: Table) -> dict[str, Any]:
    if isinstance(table, Parquet):
        from pyarrow.parquet import read_schema

        return dict(read_schema(table.path).empty_table().to_pandas(ignore_metadata=True).dtypes.items())
    return dict(table.frame.dtypes.items()) if isinstance(table, Frame) else {}


def _plain(dtype: Any) -> np.dtype[Any]:
    """NumPy's dtype behind one of pandas's own."""
    if isinstance(dtype, pd.DatetimeTZDtype):
        return np.dtype(f"datetime64[{dtype.unit}]")
    return dtype if isinstance(dtype, np.dtype) else getattr(dtype, "numpy_dtype", np.dtype(object))
