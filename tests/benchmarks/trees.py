"""Exact Shapley values and partial dependence of boosted trees, against `woodelf-explainer`."""

import sys

import joblib
import numpy as np
import pandas as pd

import lime_cli
from tests.benchmarks.measure import Case, median_round, print_table, run_process, timed
from tests.benchmarks.models import CACHE, estimator_of, load

MODELS = ("xgboost", "lightgbm")


def numeric_case(model):
    """The peer takes neither pipelines nor levels."""
    inputs, bad = load("hmeq")
    inputs = inputs.select_dtypes("number").astype(float)
    reference, path = CACHE / "hmeq-numbers.csv", CACHE / f"hmeq-bare-{model}.joblib"
    inputs.assign(BAD=bad).to_csv(reference, index=False)
    joblib.dump(fitted := estimator_of(model).fit(inputs, bad), path)
    return Case(f"bare-{model}", inputs, reference, str(path), fitted.predict_proba)


def shapley_row(case, count):
    options = {"surrogate": False, "scale": "logOdds", "reasons": {}}
    arguments = case.model, case.reference, "BAD", case.queries(count), CACHE / "woodelf.csv"
    peer = sys.executable, "-m", "tests.benchmarks.woodelf_peer", *arguments
    ours, theirs = median_round(lambda: (case.command(count, **options)[0], run_process(*peer)[0]))
    effects = lime_cli.run(case.spec(count, **options))["reason_effects"]
    shares = effects["Effect"].to_numpy().reshape(count, -1)
    expected = pd.read_csv(arguments[-1])[effects["Variable"][: shares.shape[1]]].to_numpy()
    difference = f"{np.abs(shares - expected).max():.0e}"
    return _row(f"Shapley values, {count:,} rows", case, ours, theirs) | {"Largest difference": difference}


def dependence_row(case):
    from tests.benchmarks.woodelf_peer import partial_dependence

    options = {"variables": list(case.inputs), "sampleSize": len(case.inputs)}
    spec = {"model": case.model, "referenceData": case.inputs, "predictedTarget": 1, "nThreads": 1}
    spec |= {"scale": "logOdds", "partialDependence": options}
    model = joblib.load(case.model)
    times = median_round(
        lambda: (timed(lambda: lime_cli.run(spec)), timed(lambda: partial_dependence(model, case.inputs)))
    )
    return _row("Partial dependence, all rows", case, *times)


def _row(job, case, ours, theirs):
    times = {"lime-cli": f"{ours:.2f}", "woodelf": f"{theirs:.2f}", "Ratio": f"{theirs / ours:.1f}"}
    return {"Job": job, "Model": case.name.removeprefix("bare-"), **times}


def main():
    rows = []
    for case in map(numeric_case, MODELS):
        rows += [shapley_row(case, 1000), shapley_row(case, 50_000), dependence_row(case)]
    print_table("Boosted trees on HMEQ's ten numeric inputs (s)", rows)
