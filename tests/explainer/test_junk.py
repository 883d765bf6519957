"""Columns that a model ignores stop no run and reject no row."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from tests.explainer.support import assert_scores

CLEAN = pd.DataFrame({"x": np.arange(300) / 8, "branch": np.arange(300) % 3})
JUNK = {
    "free text": ['said "no", then\nyes', "NA", "Call", "call", ""],
    "mostly numbers": ["12", "15.5", "see file", "17", "#REF!"],
    "commas": ["1,5", "2,5", "3,25", "4", "5"],
    "ids": ["00123", "7", "A-9", "8", "9"],
    "target": ["0", "1", "?", "1", "unknown"],
    "infinite": ["1", "inf", "2", "3", "4"],
    "dates": ["01/02/24", "03/04/24", "05/06/24", "07/08/24", "09/10/24"],
}


def double(frame):
    return 2 * frame["x"]


@pytest.mark.parametrize("dirty", ["queries", "reference", "both"])
@pytest.mark.parametrize("kind", ["function", "pipeline"])
def test_junk_beside_the_inputs_is_ignored(folder, kind, dirty):
    tidy = CLEAN.assign(**dict.fromkeys(JUNK, 1))
    junk = CLEAN.assign(**{name: cells * 60 for name, cells in JUNK.items()})
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["x"])), LinearRegression())
    model = double if kind == "function" else folder.model(pipeline.fit(tidy, double(tidy)))
    queries, reference = (tidy if dirty == other else junk for other in ("reference", "queries"))
    keys = {"input": ["x"], "partialDependence": {"variables": ["x"]}, "sampleSize": 8000}
    result = folder.run(model, queries[:5], reference, **keys)
    assert_scores(result, double(CLEAN[:5]))


def test_a_word_in_a_column_that_a_function_reads_rejects_only_its_row(folder):
    def by_branch(frame):
        return frame["x"] + (frame["branch"] + 0).map(repr).map({"0": 10, "1": 20, "2": 30})

    result = folder.run(by_branch, CLEAN[:3].assign(branch=["0", "north", "2"]), CLEAN, input=["x"])
    assert result.rejected_rows["QueryID"].tolist() == ["2"]
    assert result.explainer_fidelity["ModelPrediction"].tolist() == [10, 30.25]
