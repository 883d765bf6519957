"""Whether the standard errors of the estimates hold."""

import joblib
import pandas as pd

import lime_cli
from tests.benchmarks.measure import Case, print_table

VERY_LARGE = {"sampleSize": 2**19, "seed": 10**6}


def _explainer(case, reference, queries):
    spec = {
        "data": queries,
        "referenceData": reference,
        "model": joblib.load(case.model),
        "predictedTarget": 1,
    }
    return lambda **options: lime_cli.run(spec | {"nThreads": 1} | options)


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
        runs = [explain(seed=seed)["parameter_estimates"] for seed in range(100)]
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
    print_table("95% intervals over 100 seeds", rows)
