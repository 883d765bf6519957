"""`woodelf-explainer`, the fastest peer for trees on their own scale. It takes only numeric inputs.

As a script, it writes exact Shapley values against the whole reference, one column for each input:
    python -m tests.benchmarks.woodelf_peer MODEL REFERENCE TARGET_COLUMN QUERIES OUT
"""

import sys

import joblib
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from woodelf import WoodelfExplainer
from woodelf.pdp import woodelf_pdp


def shapley_values(model, reference, queries):
    explainer = WoodelfExplainer(model, reference, feature_perturbation="interventional")
    return explainer.shap_values(queries[list(reference)], as_df=True, verbose=False)


def partial_dependence(model, reference, points=50):
    """Each input's curve, less the mean score, and a frame of the grids. There are no ICE curves."""
    return woodelf_pdp(model, reference, k=points, verbose=False)


def main(model_path, reference_path, target, queries_path, out):
    # Arrow reads and writes several times faster than pandas does.
    reference, queries = (pd.read_csv(path, engine="pyarrow") for path in (reference_path, queries_path))
    shares = shapley_values(joblib.load(model_path), reference.drop(columns=target), queries)
    csv.write_csv(pa.Table.from_pandas(shares, preserve_index=False), out)


if __name__ == "__main__":
    main(*sys.argv[1:])
