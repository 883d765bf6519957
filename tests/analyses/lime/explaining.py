"""Running the explainer on small frames, and reading its tables."""

import numpy as np
import pandas as pd

import lime_cli


def normal_frame(columns, rows=400, seed=0):
    """Columns with a mean of exactly 0 and a standard deviation of exactly 1."""
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, len(columns))), columns=list(columns))
    return (frame - frame.mean()) / frame.std()


def explain_by_default(model, reference, query, **options):
    """`query` is a frame, or one row as a dict."""
    data = pd.DataFrame([query]) if isinstance(query, dict) else query
    return lime_cli.run({"data": data, "referenceData": reference, "model": model, **options})


def explain(model, reference, query, **options):
    """Every column is an input, even one that the model never reads."""
    inputs = [name for name in query if name not in (options.get("freq"), options.get("weight"))]
    return explain_by_default(model, reference, query, **{"input": inputs, **options})


def estimates(result, column="Estimate"):
    """One query's column, by variable or by "variable level"."""
    table = result["parameter_estimates"]
    return table[column].set_axis((table["Variable"] + " " + table["Level"]).str.strip())


def fidelity(result):
    return result["explainer_fidelity"].iloc[0]


class Recorder:
    """A model that keeps the rows that it is given."""

    def __init__(self, function):
        self.function, self.frames = function, []

    def __call__(self, rows):
        self.frames.append(rows.copy())
        return self.function(rows)

    @property
    def seen(self):
        return pd.concat(self.frames, ignore_index=True)

    @property
    def sample(self):
        return max(self.frames, key=len)
