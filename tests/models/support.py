"""A small table with every kind of column, and ways to put a model through loading and scoring."""

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from lime_cli.models.loading.stored import read_model
from lime_cli.models.scorer import ModelScorer, find_outputs
from lime_cli.rows import Rows
from lime_cli.spec.base import InMemory
from lime_cli.spec.model import ModelSource

_random = np.random.default_rng(0)
PLAIN = pd.DataFrame(
    {
        "loan size": _random.normal(size=300),
        "grade": _random.choice(list("ABC"), 300).astype(object),
        "ratio": np.where(_random.random(300) < 0.1, np.nan, _random.random(300)),
        "branch": _random.choice([2, 5, 9], 300),
        "owner": _random.random(300) < 0.5,
    }
)
# Neither order is the sorted one, which is what a careless reader of a query file would get.
NATIVE = PLAIN.astype({"grade": pd.CategoricalDtype(list("CAB")), "branch": pd.CategoricalDtype([9, 2, 5])})
NUMERIC = PLAIN[["loan size", "ratio"]].fillna(0.5)
AMOUNT = (
    PLAIN["loan size"]
    + 2 * (PLAIN.grade == "B")
    - 1.5 * (PLAIN.branch == 2)
    + PLAIN.owner
    + _random.normal(size=300)
)
BAD = (AMOUNT > 0.5).astype(int)
STATUS = BAD.map({0: "good", 1: "bad"})
TIER = pd.Series(np.digitize(AMOUNT, [0, 1.5]))


def prepared(final_step):
    encode = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    branches = [("numbers", SimpleImputer(), ["loan size", "ratio"]), ("levels", encode, ["grade", "branch"])]
    return make_pipeline(ColumnTransformer(branches, remainder="passthrough"), final_step)


def load(path=None, **options):
    """Load a file, or an object, as a worker would: from the stored model alone."""
    if path is not None:
        options["path"] = path if hasattr(path, "read_bytes") else InMemory(path)
    stored = read_model(ModelSource(**options))
    return cloudpickle.loads(cloudpickle.dumps(stored)).load()


def score(model, frame):
    """Every output for each row, given as a file would hold it: no categoricals, no training dtypes."""
    model = model.respell(frame.columns)
    rows = Rows.from_frame(frame[list(model.columns or frame.columns)])
    model = find_outputs(model, rows)
    return ModelScorer(model, range(len(model.outputs))).score(rows)[:, 0]
