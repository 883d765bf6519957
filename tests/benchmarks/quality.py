"""How accurate, stable and faithful the explanations are, beside `lime`'s."""

from itertools import combinations

import joblib
import numpy as np
import pandas as pd

import lime_cli
from tests.benchmarks.measure import Case, geometric_mean, print_table
from tests.benchmarks.models import DATA_SETS, MODELS
from tests.peer import Peer

VERY_LARGE = {"sampleSize": 2**19, "seed": 10**6}
SMALLER_SIZES = (500, 750, 1000, 1500, 2000, 3000, 5000)


def _explainer(case, reference, queries):
    spec = {
        "data": queries,
        "referenceData": reference,
        "model": joblib.load(case.model),
        "predictedTarget": 1,
    }
    return lambda **options: lime_cli.run(spec | {"nThreads": 1} | options)


def _slopes(result, intervals):
    table = result["parameter_estimates"]
    table = table[table["Variable"].isin(intervals)]
    return table["StandardizedEstimate"].to_numpy().reshape(-1, len(intervals))


def _relative_error(runs, truth):
    return float(
        np.mean([np.linalg.norm(run - truth, axis=1) / np.linalg.norm(truth, axis=1) for run in runs])
    )


def _same_leaders(runs):
    """How often two seeds agree on the three steepest inputs, in order."""
    leaders = [np.argsort(-np.abs(run), axis=1)[:, :3] for run in runs]
    return np.mean([(a == b).all(axis=1) for a, b in combinations(leaders, 2)])


def accuracy():
    """Complete rows with common levels, and no selection, so that both tools estimate the same slopes."""
    rows, ratios = [], []
    for model in ("mlp", "forest", "histogram"):
        case = Case.standard("hmeq", model)
        reference = case.inputs.dropna()
        queries = reference[~reference["JOB"].isin(["Sales", "Self"])].sample(12, random_state=0)
        intervals, explain = list(reference.select_dtypes("number")), _explainer(case, reference, queries)
        truth = _slopes(explain(**VERY_LARGE, selection="none"), intervals)
        peers = [Peer(case.predict, reference, seed) for seed in range(10)]
        theirs = [np.array([peer.weights(row)[intervals] for row in peer.encode(queries)]) for peer in peers]
        ours = {
            n: [_slopes(explain(seed=s, sampleSize=n, selection="none"), intervals) for s in range(10)]
            for n in SMALLER_SIZES
        }
        selected = [_slopes(explain(seed=seed), intervals) for seed in range(10)]
        our_error, their_error = _relative_error(ours[5000], truth), _relative_error(theirs, truth)
        enough = next((n for n in SMALLER_SIZES if _relative_error(ours[n], truth) <= their_error), 5000)
        ratios.append(our_error / their_error)
        our_time, their_time, _ = case.side_by_side(8000, sampleSize=enough, selection="none")
        rows.append(
            {
                "Model": model,
                "Error": f"{our_error:.1%}",
                "lime's": f"{their_error:.1%}",
                "Ratio": f"{ratios[-1]:.2f}",
                "Error with `selection: lasso`": f"{_relative_error(selected, truth):.1%}",
                "Same top three": f"{_same_leaders(ours[5000]):.0%}",
                "lime's ": f"{_same_leaders(theirs):.0%}",
                "Samples for lime's error": enough,
                "Speed at that error": f"{their_time / our_time:.0f}x",
            }
        )
    rows.append({"Model": "**geometric mean**", "Ratio": f"**{geometric_mean(ratios):.2f}**"})
    print_table("Slope error at 5000 samples, HMEQ", rows)


def standard_errors():
    rows = []
    for data_set, model in (
        ("hmeq", "mlp"),
        ("hmeq", "forest"),
        ("hmeq", "xgboost"),
        ("adult", "mlp"),
        ("adult", "lightgbm"),
    ):
        case = Case.standard(data_set, model)
        explain = _explainer(case, case.inputs, case.inputs.sample(4, random_state=0))
        truth = explain(**VERY_LARGE)["parameter_estimates"]["Estimate"]
        runs = [explain(seed=seed)["parameter_estimates"] for seed in range(200)]
        errors = pd.DataFrame([(run["Estimate"] - truth).abs().to_numpy() for run in runs])
        margins = pd.DataFrame([1.96 * run["StdErr"].to_numpy() for run in runs])
        moves = errors.quantile(0.95) > 0  # baselines, for one, are 0 under every seed
        coverage = ((errors <= margins).sum() / errors.count())[moves]
        is_selected = (pd.DataFrame([run["Estimate"].abs().to_numpy() for run in runs]).median() > 0)[moves]
        width = (margins.mean() / errors.quantile(0.95))[moves]
        rows.append(
            {
                "Case": f"{data_set}, {model}",
                "Estimates": moves.sum(),
                "Coverage": f"{coverage.mean():.1%}",
                "Estimates covered 90% of the time": f"{(coverage >= 0.9).mean():.0%}",
                "Median width / needed, selected": f"{width[is_selected].median():.2f}",
                "Left out": f"{width[~is_selected].median():.2f}",
                "Estimates within 3 times": f"{(width <= 3).mean():.0%}",
            }
        )
    print_table("95% intervals over 200 seeds", rows)


def fidelity():
    rows = []
    for data_set in DATA_SETS:
        for model in MODELS:
            case = Case.standard(data_set, model)
            queries = case.inputs.sample(500, random_state=1)
            explain = _explainer(case, case.inputs, queries)
            wide, auto = explain(), explain(exponentialKernel="auto")
            effects = (
                auto["parameter_estimates"].query("Variable != 'Intercept'").groupby("QueryID")["Estimate"]
            )
            peer = Peer(case.predict, case.inputs)
            theirs = [peer.explain(row) for row in peer.encode(queries[:100])]
            costs = [case.one_more_query(300, 3000, exponentialKernel=width) for width in (None, "auto")]
            rows.append(
                {
                    "Case": f"{data_set}, {model}",
                    "lime": f"{np.mean([abs(e.local_pred[0] - e.predict_proba[1]) for e in theirs]):.3f}",
                    "Default width": f"{_gap(wide):.3f}",
                    "`auto`": f"{_gap(auto):.3f}",
                    "Fall": f"{_gap(wide) / _gap(auto):.1f}x",
                    "Keep an effect": f"{effects.apply(lambda e: e.abs().max() > 0).mean():.1%}",
                    "Time of `auto`": f"{costs[1] / costs[0]:.1f}x",
                }
            )
    print_table("Mean gap between surrogate and model at the query", rows)


def _gap(result):
    table = result["explainer_fidelity"]
    return (table["ModelPrediction"] - table["ExplainerPrediction"]).abs().mean()
