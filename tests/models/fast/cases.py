"""Small training sets, and rows with all that makes scoring hard."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from lime_cli.models.adapters import estimators as adapters
from lime_cli.models.fast import choose_scorer
from lime_cli.models.scorer import ModelScorer, find_outputs
from lime_cli.rows import Codes, Numbers, Patch, PatchedCodes, PatchedNumbers, Rows
from lime_cli.spec.model import ModelSource

NUMERIC = ["income", "debt", "visits"]
NOMINAL = ["job", "grade"]
LONG_RUN = 10**9


def customers(count=400, seed=0, missing=True):
    """`visits` has few values and many zeros, `job` is text, and `grade` is levels written as numbers."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "income": random.lognormal(10, 1, count),
            "debt": random.normal(size=count),
            "visits": random.integers(-1, 4, count).astype(float),
            "job": pd.Series(random.choice(list("abcdefg"), count), dtype=object),
            "grade": random.choice([0, 1, 2, 5, 40], count),
        }
    )
    if missing:
        for name in ("debt", "job"):
            frame.loc[random.random(count) < 0.15, name] = np.nan
    return frame


def target(frame, task="binary"):
    signal = np.log(frame.income) - 10 + frame.debt.fillna(1) * frame.visits + frame.grade.isin([1, 40])
    signal += 2 * frame.job.isin(["b", "e"]) + np.random.default_rng(1).normal(0, 0.5, len(frame))
    if task == "regression":
        return signal.to_numpy() - signal.min() + 1
    return pd.qcut(signal, {"binary": 2, "multiclass": 3}[task], labels=False).to_numpy()


def usual_steps(sparse=False):
    scale = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    branches = [("numbers", scale, NUMERIC), ("levels", OneHotEncoder(handle_unknown="ignore"), NOMINAL)]
    return ColumnTransformer(branches, sparse_threshold=float(sparse))


def fit(estimator, frame, task="binary", columns=None, **options):
    with warnings.catch_warnings(action="ignore"):
        return estimator.fit(frame if columns is None else frame[columns], target(frame, task), **options)


def as_rows(frame, queries=4):
    """The frame's rows as a grid, with floats as Numbers and everything else as Codes."""
    columns = {}
    for name, values in frame.items():
        if values.dtype == np.float64:
            columns[name] = Numbers(values.to_numpy().reshape(queries, -1))
        else:
            codes, levels = pd.factorize(values.to_numpy(dtype=object), use_na_sentinel=False)
            columns[name] = Codes(codes.reshape(queries, -1), levels)
    return Rows((queries, len(frame) // queries), columns)


def strangers(count=400):
    """Unseen levels, and missing values where training had none."""
    frame = customers(count, seed=2)
    frame.loc[::7, "job"] = "unseen"
    frame.loc[::11, "grade"] = 3
    frame.loc[::13, "grade"] = -2
    frame.loc[::5, ["income", "visits"]] = np.nan
    return frame


def adapt(estimator):
    return adapters.adapt(estimator, ModelSource.model_construct())


def scorers(estimator, frame, outputs=None, expected_rows=LONG_RUN):
    """The chosen scorer, the plain one, and the reason for the choice."""
    check = as_rows(frame[:40])
    model = find_outputs(adapt(estimator), check)
    outputs = outputs or list(range(len(model.outputs)))[::-1]
    scorer, reason = choose_scorer(model, outputs, check, expected_rows)
    return scorer, ModelScorer(model, outputs), reason


def assert_agrees(estimator, path, *frames, outputs=None):
    """The path is taken, and gives the model's own answers without leaving any of the frames to the model."""
    scorer, plain, reason = scorers(estimator, frames[0], outputs)
    assert path in scorer.path, reason
    tolerance = 1e-5 if "xgb" in repr(estimator).lower() else 1e-11
    for rows in [*map(as_rows, frames), patched_rows(frames[-1])]:
        np.testing.assert_allclose(scorer.score_fast(rows), plain.score(rows), rtol=tolerance, atol=tolerance)


def patched_rows(frame, queries=5, samples=700, share=0.2):
    """Every form of column at once: patches with shared and with per-query values, dense and constant."""
    random = np.random.default_rng(3)
    columns = {}
    for name, column in Rows.from_frame(frame).columns.items():
        pool = (column.values if isinstance(column, Numbers) else column.codes)[:, 0]
        places = np.flatnonzero(random.random(samples) < share)
        values = random.choice(pool, (queries if name in ("income", "job") else 1, len(places)))
        own, patch = pool[:queries, None], Patch(samples, places, values)
        if isinstance(column, Codes):
            columns[name] = PatchedCodes(own, patch, column.levels)
        elif name == "visits":
            columns[name] = Numbers(own if share < 0.5 else random.choice(pool, (queries, samples)))
        else:
            columns[name] = PatchedNumbers(own, patch)
    return Rows((queries, samples), columns)
