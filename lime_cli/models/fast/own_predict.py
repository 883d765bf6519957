"""Any estimator's own predict, on features that were prepared the fast way."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline

from lime_cli.errors import ModelError
from lime_cli.models.adapters.estimators import adapt_estimator
from lime_cli.models.fast import links
from lime_cli.models.fast.preparation import Prepared
from lime_cli.models.fast.steps import DOUBLE, SINGLE, Unsupported, tolerance_of
from lime_cli.models.foreign import MODEL_FAILED, foreign_code
from lime_cli.rows import Floats


class OwnPredict:
    """Hands the remaining steps what the earlier ones would have: an array, a sparse matrix or a frame."""

    path = "the estimator's own predict"

    def __init__(self, steps: Sequence[Any], method: str, outputs: Sequence[int], example: Any) -> None:
        dtypes = example.dtypes if isinstance(example, pd.DataFrame) else [example.dtype]
        if any(dtype not in (SINGLE, DOUBLE) for dtype in dtypes):
            raise Unsupported("the preprocessing does not end in floating-point numbers")
        self.tolerance = tolerance_of(SINGLE if SINGLE in list(dtypes) else DOUBLE)
        rest = make_pipeline(*steps)
        self._predict = getattr(rest, method) if method else adapt_estimator(rest).predict
        self._link = links.margins if method == "decision_function" else links.identity
        self._outputs, self._example = list(outputs), example[:1].copy()
        names = getattr(example, "columns", ())
        self._single_columns = {name: SINGLE for name in names if example[name].dtype == SINGLE}

    def __call__(self, prepared: Prepared) -> Floats:
        data = self._like_example(prepared)
        try:
            with foreign_code(MODEL_FAILED):
                result = np.asarray(self._predict(data), dtype=np.float64)
        except ModelError as error:
            raise Unsupported("the model refuses some rows") from error
        return self._link(result.reshape(prepared.count, -1).T, self._outputs)

    def _like_example(self, prepared: Prepared) -> Any:
        if sparse.issparse(self._example):
            return type(self._example)(prepared.sparse(), dtype=self._example.dtype)
        if isinstance(self._example, pd.DataFrame):
            frame = pd.DataFrame(prepared.dense(), columns=self._example.columns, copy=False)
            return frame.astype(self._single_columns) if self._single_columns else frame
        return prepared.dense().astype(self._example.dtype, copy=False)
