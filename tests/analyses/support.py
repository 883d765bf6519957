import numpy as np
import pandas as pd

import lime_cli


def normal(names, count=400, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, len(names))), columns=list(names))


def run(model, reference, queries=None, **keys):
    """A run in this process, with as little LIME as it takes."""
    spec = {"model": model, "referenceData": reference, "nThreads": 1, **keys}
    if callable(model) and not {"weight", "freq"} & set(keys):
        spec.setdefault("input", list(reference))
    if "reasons" in keys:
        spec["reasons"] = {"direction": "up"} | keys["reasons"]
    if queries is not None:
        spec |= {"data": pd.DataFrame(queries), "sampleSize": 50}
    return lime_cli.run(spec)


def dependence(model, reference, keys=None, **options):
    return run(model, reference, partialDependence=options, **keys or {})


def refusing_missing(function, *names):
    def model(rows):
        if rows[list(names)].isna().any(axis=None):
            raise ValueError("Input contains NaN")
        return function(rows)

    return model
