"""Loans whose score is known in closed form."""

import numpy as np
import pandas as pd

import lime_cli

INPUTS = ["debt", "age", "late", "job"]


def loans(count, seed, shift=0.0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(count)],
            "debt": np.where(rng.random(count) < 0.1, np.nan, rng.normal(30 + shift, 8, count)),
            "age": rng.uniform(20, 70, count),
            "late": rng.choice(4, count, p=[0.8, 0.1, 0.06, 0.04]),
            "job": rng.choice(["office", "sales", "self"], count),
            "region": rng.choice(["North", "South"], count),
        }
    )


REFERENCE = loans(2000, 0)


def score(rows):
    return rows["debt"].fillna(40) / 10 - rows["age"] / 25 + rows["late"] + 0.5 * (rows["job"] == "self")


def spec(data=None, **keys):
    basics = {"referenceData": REFERENCE, "model": score, "input": INPUTS, "predictedTarget": "risk"}
    queries = {} if data is None else {"data": {"path": data, "id": "id"}}
    return basics | queries | {"sampleSize": 100, "nThreads": 1} | keys


def run(data, out=None, **keys):
    return lime_cli.run(spec(data, **keys), out=out)


def verdict(result, gate):
    return next(found for found in result.verdicts if found.gate == gate)


def psi(then, now):
    then, now = (pd.Series(values).fillna("blank").value_counts(normalize=True) for values in (then, now))
    return ((now - then) * np.log(now / then)).sum(skipna=False)


def decile_psi(then, now, reference=None):
    known = (then if reference is None else reference).dropna()
    edges = [-np.inf, *np.quantile(known, np.arange(1, 10) / 10, method="inverted_cdf"), np.inf]
    return psi(*(pd.cut(values, edges).astype(str) for values in (then, now)))
