"""The `lime` package at its fastest setting, with the glue that a pipeline on a DataFrame needs.

As a script, it is the plain `lime` program that the whole command is timed against:
    python -m tests.peer MODEL REFERENCE TARGET_COLUMN QUERIES OUT
"""

import sys

import joblib
import numpy as np
import pandas as pd
from lime.lime_tabular import LimeTabularExplainer


class Peer:
    def __init__(self, predict, reference, seed=0, classes=(1,), **settings):
        self.model_predict, self.classes = predict, classes
        self.columns = list(reference)
        self.levels = {
            name: np.sort(reference[name].dropna().unique().astype(object))
            for name in reference.select_dtypes(exclude="number")
        }
        # lime takes no missing values, so they are filled in.
        self.fill = reference.median(numeric_only=True).to_dict()
        self.fill |= {name: reference[name].mode()[0] for name in self.levels}
        self.explainer = LimeTabularExplainer(
            self.encode(reference),
            mode="classification" if classes else "regression",
            categorical_features=[self.columns.index(name) for name in self.levels],
            random_state=seed,
            **{"discretize_continuous": False, "feature_selection": "none", "sample_around_instance": True}
            | settings,
        )

    def encode(self, frame):
        filled = frame[self.columns].fillna(self.fill)
        codes = {
            name: np.searchsorted(levels, filled[name].to_numpy(object))
            for name, levels in self.levels.items()
        }
        return filled.assign(**codes).to_numpy(float)

    def decode(self, array):
        columns = dict(zip(self.columns, array.T, strict=True))
        return pd.DataFrame(
            columns | {name: levels[columns[name].astype(int)] for name, levels in self.levels.items()}
        )

    def explain(self, row, samples=5000):
        return self.explainer.explain_instance(
            row,
            lambda array: self.model_predict(self.decode(array)),
            labels=self.classes or (1,),
            num_features=len(self.columns),
            num_samples=samples,
        )

    def weights(self, row, samples=5000):
        """By input; for an interval input, per reference standard deviation."""
        found = dict(self.explain(row, samples).local_exp[1])
        return pd.Series([found[place] for place in range(len(self.columns))], self.columns)


def main(model, reference, target, queries, out):
    peer = Peer(joblib.load(model).predict_proba, pd.read_csv(reference).drop(columns=target))
    pd.DataFrame([peer.weights(row) for row in peer.encode(pd.read_csv(queries))]).to_csv(out)


if __name__ == "__main__":
    main(*sys.argv[1:])
