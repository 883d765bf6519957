"""Any estimator's own predict, on features that were prepared the fast way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lime_cli.models.fast.preparation import Prepared
from lime_cli.models.fast.steps import Unsupported
from lime_cli.models.foreign import foreign_code
from lime_cli.rows import Floats


@dataclass(frozen=True, eq=False)
class OwnPredict:
    """Hands the remaining steps what the pipeline would have handed them."""

    steps: Sequence[Any]
    outputs: Sequence[int]
    example: Any  # what the earlier steps return: its container and type are kept
    path = "level tables, then the estimator's own predict"
    tolerance = 1e-10

    def __post_init__(self) -> None:
        dtypes = self.example.dtypes if isinstance(self.example, pd.DataFrame) else [self.example.dtype]
        if any(dtype != np.float64 for dtype in dtypes):
            raise Unsupported("the preprocessing does not end in double-precision numbers")

    def __call__(self, prepared: Prepared) -> Floats:
        data = self._like_example(prepared)
        *transformers, final = self.steps
        with foreign_code("The model failed"):
            for step in transformers:
                data = step.transform(data)
            result = final.predict_proba(data) if hasattr(final, "predict_proba") else final.predict(data)
        return np.asarray(result, dtype=np.float64).reshape(len(result), -1)[:, list(self.outputs)]

    def _like_example(self, prepared: Prepared) -> Any:
        if sparse.issparse(self.example):
            return type(self.example)(prepared.sparse())
        if isinstance(self.example, pd.DataFrame):
            return pd.DataFrame(prepared.dense(), columns=self.example.columns, copy=False)
        return prepared.dense()
