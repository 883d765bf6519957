"""Whether the standard errors of the estimates and of the contributions hold."""

import joblib
import numpy as np

import lime_cli
from tests.benchmarks.measure import Case, print_table

VERY_LARGE, SEEDS = {"sampleSize": 2**18, "seed": 10**6}, 40
CASES = (("hmeq", "mlp"), ("hmeq", "forest"), ("hmeq", "xgboost"), ("adult", "mlp"), ("adult", "lightgbm"))
ERRORS = {"Estimate": "StdErr", "CenteredContribution": "ContributionStdErr"}


def _row(truth, runs, column):
    errors = np.abs([run[column] - truth[column] for run in runs])
    margins = 1.96 * np.array([run[ERRORS[column]] for run in runs])
    needed = np.quantile(errors, 0.95, axis=0)
    moves = needed > 0  # baseline levels, for one, are 0 under every seed
    coverage = (errors <= margins).mean(axis=0)[moves]
    return {
        "Column": column,
        "Terms": moves.sum(),
        "Coverage": f"{coverage.mean():.1%}",
        "Terms covered 85% of the time": f"{(coverage >= 0.85).mean():.0%}",
        "Median width / needed": f"{np.median(margins.mean(axis=0)[moves] / needed[moves]):.2f}",
    }


def standard_errors():
    rows = []
    for data_set, model in CASES:
        case = Case.standard(data_set, model)
        spec = {"data": case.inputs.sample(4, random_state=0), "referenceData": case.inputs}
        spec |= {"model": joblib.load(case.model), "predictedTarget": 1, "nThreads": 1}
        settings = [VERY_LARGE, *({"seed": seed} for seed in range(SEEDS))]
        truth, *runs = (lime_cli.run(spec | options)["parameter_estimates"] for options in settings)
        rows += [{"Case": f"{data_set}, {model}", **_row(truth, runs, column)} for column in ERRORS]
    print_table(f"95% intervals over {SEEDS} seeds", rows)
