"""Whole runs on files, as a user would make them."""

import joblib
import numpy as np

import lime_cli


class Folder:
    def __init__(self, path):
        self.path = path

    def table(self, frame, name="reference.csv"):
        frame.to_csv(self.path / name, index=False)
        return str(self.path / name)

    def model(self, model):
        joblib.dump(model, self.path / "model.joblib")
        return str(self.path / "model.joblib")

    def text(self, name, text):
        (self.path / name).write_text(text, encoding="utf-8")
        return str(self.path / name)

    def run(self, model, queries, reference, **keys):
        files = {"data": self.table(queries, "queries.csv"), "referenceData": self.table(reference)}
        return lime_cli.run({**files, "model": model, "sampleSize": 128, "nThreads": 1, **keys})


def explain(model, queries, reference, **keys):
    """A run on objects as they are, since a CSV file would lose their dtypes."""
    spec = {"model": model, "data": queries, "referenceData": reference, "sampleSize": 64, "nThreads": 1}
    return lime_cli.run({**spec, **keys})


def assert_scores(result, expected):
    """No row was rejected, and each has the score that the model gives it."""
    assert result.rejected_rows["Cause"].tolist() == []
    np.testing.assert_allclose(result.explainer_fidelity["ModelPrediction"], expected, rtol=1e-6, atol=1e-9)
