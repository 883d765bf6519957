"""Partial dependence against scikit-learn, and reasons against shap: `python -m tests.benchmarks.effects`.

Both sides get one core and are timed in CPU seconds. lime-cli's time is that of a whole run from Python: it
loads the model, sets up its fast path and builds every table. The peers get the model ready loaded.
"""

import math
import time
import warnings

import joblib
import numpy as np
import pandas as pd
from sklearn.inspection import partial_dependence
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import lime_cli
from lime_cli.analyses.background import across, mix
from lime_cli.rows import Rows
from tests.benchmarks.models import MODELS, load, model_path

BACKGROUND_ROWS = 100  # shap's default
QUERIES = 20
ORDERINGS = (256, 512, 1024, 2048, 4096, 8192, 16384)
CUTOFF = 0.5


def timed(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return result, time.process_time() - start


def spec(model, reference, **keys):
    path = model_path("hmeq", model)
    return {"model": path, "referenceData": reference, "predictedTarget": "1", "nThreads": 1, **keys}


def reasons(model, reference, queries, seed=1, **options):
    return lime_cli.run(spec(model, reference, data=queries, surrogate=False, seed=seed, reasons=options))


def dependence_row(model, inputs):
    rows = inputs.sample(1000, random_state=0).astype({"LOAN": float})
    grids = {
        name: np.linspace(rows[name].min(), rows[name].max(), 50) for name in rows.select_dtypes("number")
    }
    options = {"variables": list(grids), "grid": {name: grid.tolist() for name, grid in grids.items()}}
    lime_cli.run(spec(model, rows, partialDependence=options))  # loads libraries and compiled code
    ours, our_time = timed(lime_cli.run, spec(model, rows, partialDependence=options))
    theirs, their_time = timed(scikit_learn_curves, joblib.load(model_path("hmeq", model)), rows, grids)
    difference = np.abs(ours["ice_curves"]["Prediction"] - theirs).max()
    return model, their_time, our_time, their_time / our_time, difference


def scikit_learn_curves(pipeline, rows, grids):
    results = (
        partial_dependence(pipeline, rows, [name], custom_values={name: grid}, method="brute", kind="both")
        for name, grid in grids.items()
    )
    return np.concatenate([result["individual"].ravel() for result in results])


def reasons_row(model, inputs):
    """Both use the same background in full, so each one's error is its distance from the exact values."""
    pipeline, background = (
        joblib.load(model_path("hmeq", model)),
        inputs.sample(BACKGROUND_ROWS, random_state=0),
    )
    queries = inputs[pipeline.predict_proba(inputs)[:, 1] > CUTOFF].sample(QUERIES, random_state=0)
    exact = enumerated(model, background, queries)
    shap_values(pipeline, background, queries[:1])  # compiles its loops
    theirs, their_time = timed(shap_values, pipeline, background, queries)
    their_error = np.sqrt(np.mean((theirs - exact) ** 2))
    for orderings in ORDERINGS:
        result, our_time = timed(reasons, model, background, queries, orderings=orderings)
        ours = result["reason_effects"]["Effect"].to_numpy().reshape(exact.shape)
        if (our_error := np.sqrt(np.mean((ours - exact) ** 2))) <= their_error:
            break
    return model, their_error, our_error, orderings, their_time, our_time, their_time / our_time


def shap_values(pipeline, background, queries):
    """The permutation explainer at its defaults. It takes only numbers, so levels go to it as codes."""
    import shap

    both = pd.concat([background, queries])
    levels = {
        name: pd.factorize(both[name], use_na_sentinel=False) for name in both.select_dtypes(exclude="number")
    }
    coded = both.assign(**{name: codes for name, (codes, _) in levels.items()}).to_numpy(dtype=float)

    def predict(numbers):
        frame = pd.DataFrame(numbers, columns=both.columns)
        decoded = {
            name: np.asarray(known, object)[frame[name].astype(int)] for name, (_, known) in levels.items()
        }
        return pipeline.predict_proba(frame.assign(**decoded))[:, 1]

    explainer = shap.PermutationExplainer(predict, coded[: len(background)], seed=0)
    return explainer(coded[len(background) :], silent=True).values


def enumerated(model, background, queries):
    """Exact Shapley values, from the mean score of every subset of the inputs."""
    setting = lime_cli.Explainer(spec(model, background)).context
    names, count = list(queries), len(background)
    reference, own = (
        Rows.from_frame(setting.reference),
        Rows.from_frame(queries.astype(setting.reference.dtypes)),
    )
    subsets = np.arange(2 ** len(names))
    members = subsets[:, None] >> np.arange(len(names)) & 1 == 1
    others = {
        name: across(reference.columns[name], np.tile(np.arange(count), len(subsets))) for name in names
    }
    worth = []
    for query in (own.take(slice(at, at + 1)) for at in range(len(queries))):
        mixed = {
            n: mix(m.repeat(count)[None], query.columns[n], others[n])
            for n, m in zip(names, members.T, strict=True)
        }
        worth.append(setting.predict(query.vary(len(subsets) * count, mixed)).reshape(-1, count).mean(axis=1))
    shares = np.array(
        [1 / (len(names) * math.comb(len(names) - 1, size)) for size in range(len(names))] + [0]
    )
    sizes = members.sum(axis=1)[:, None]
    return np.array(worth) @ np.where(members, shares[sizes - 1], -shares[sizes])


def agreement_row(model, inputs):
    declined = inputs[joblib.load(model_path("hmeq", model)).predict_proba(inputs)[:, 1] > CUTOFF]
    runs = [timed(reasons, model, inputs, declined, seed) for seed in (1, 2)]
    ids = runs[0][0]["reason_gaps"]["QueryID"]
    one, other = (run["reasons"].query("Rank == 1").set_index("QueryID").reindex(ids) for run, _ in runs)
    differs = one["Variable"] != other["Variable"]
    flagged = [first["Flags"].fillna("") != "" for first in (one, other)]
    silent = differs & ~(flagged[0] & flagged[1])
    return model, len(ids), 1 - differs.mean(), silent.sum(), flagged[0].mean(), 1000 * runs[0][1] / len(ids)


def show(title, row, inputs, columns):
    rows = [row(model, inputs) for model in MODELS]
    print(
        f"### {title}\n\n{tabulate(rows, list(columns), 'github', floatfmt=list(columns.values()))}\n",
        flush=True,
    )


def main():
    inputs, _ = load("hmeq")
    show(
        "Partial dependence and ICE: 10 inputs x 50 points x 1000 rows of HMEQ",
        dependence_row,
        inputs,
        {
            "Model": "",
            "scikit-learn (s)": ".2f",
            "lime-cli (s)": ".2f",
            "Times faster": ".1f",
            "Largest difference": ".0e",
        },
    )
    show(
        f"Reasons within shap's error: {QUERIES} declined customers, {BACKGROUND_ROWS} reference rows",
        reasons_row,
        inputs,
        {
            "Model": "",
            "shap RMSE": ".4f",
            "lime-cli RMSE": ".4f",
            "Orderings": "",
            "shap (s)": ".2f",
            "lime-cli (s)": ".2f",
            "Times faster": ".1f",
        },
    )
    show(
        f"First reason under two seeds: every HMEQ customer who scores above {CUTOFF}, default settings",
        agreement_row,
        inputs,
        {
            "Model": "",
            "Customers": "",
            "Agree": ".1%",
            "Differ, not flagged in both runs": "",
            "Flagged": ".1%",
            "ms a query": ".1f",
        },
    )


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
