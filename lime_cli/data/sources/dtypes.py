"""The dtypes in which a source stores its columns. A model trained on it got them so."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.data.sources.table import Table


def stored_dtypes(table: Table, names: Collection[str]) -> dict[str, np.dtype[Any]]:
    """Those of dates, and of numbers narrower than 64 bits. A file of text has none."""
    dtypes = {name: _plain(dtype) for name, dtype in table.dtypes().items() if name in names}
    return {
        name: dtype
        for name, dtype in dtypes.items()
        if dtype.kind == "M" or (dtype.kind in "fiu" and dtype.itemsize < 8)
    }


def common_dtype(dtypes: Iterable[Any]) -> np.dtype[Any]:
    """The dtype that holds the numbers, or the dates, of several files. A blank column has no say."""
    typed = [dtype for dtype in map(_plain, dtypes) if dtype.kind in "fiuM"]
    is_one_kind = len({dtype.kind == "M" for dtype in typed}) == 1
    return np.result_type(*set(typed)) if is_one_kind else np.dtype(object)


def _plain(dtype: Any) -> np.dtype[Any]:
    """NumPy's dtype behind one of pandas's own."""
    if isinstance(dtype, pd.DatetimeTZDtype):
        return np.dtype(f"datetime64[{dtype.unit}]")
    return dtype if isinstance(dtype, np.dtype) else getattr(dtype, "numpy_dtype", np.dtype(object))
