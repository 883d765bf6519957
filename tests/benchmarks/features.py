"""Every feature by every route, at two sizes, on data that no other benchmark uses."""

import os
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import joblib
import pandas as pd

import lime_cli
from tests.benchmarks.measure import COMMAND, ONE_THREAD, Case, print_table
from tests.benchmarks.models import CACHE, data_path
from tests.pipelines import fit_pipeline

SIZES = (500, 5000)
BUSY = {"decision": {"adverseAbove": 250}}  # three hours in ten
REASONS = BUSY | {"reasons": {}}
GOAL = BUSY | {"whatIf": {"variables": ["temp", "humidity", "windspeed", "weather"], "goal": "decision"}}
# What each feature adds to the default spec.
OF_QUERIES = {
    "Defaults": {},
    "Reasons and notices": REASONS,
    "Reasons, `surrogate: false`": REASONS | {"surrogate": False},
    "What-if curves": {"whatIf": {}},
    "Reasons, curves and a goal": GOAL,
    "Drift and segments": {"by": ["season", "weather"], "gates": {"maxPSI": 10}},
    "A kernel sweep of two widths": {"diagnostics": {"kernelSweep": [0.5, 2]}},
}
# These are not for `Explainer.explain`, which works on rows and writes no files.
OF_RUNS = {
    "Partial dependence, with clusters and pairs": {"partialDependence": {"clusters": 3}},
    "Parquet and SQLite as output": {
        "output": {"format": "parquet", "connection": f"sqlite:///{CACHE}/bikes.db"}
    },
    "Plots": {"output": {"plots": True}},
    "Report": {"output": {"report": True}},
    "Report, with a goal and partial dependence": GOAL
    | {"partialDependence": {}, "output": {"report": True}},
}


def bikes(name, **derived):
    """LightGBM on the hourly count of hired bicycles."""
    from lightgbm import LGBMRegressor

    hours = pd.read_csv(data_path("bike_sharing.csv")).drop(columns=["date", "casual", "registered"])
    hours["season"] = hours["season"].map({1: "winter", 2: "spring", 3: "summer", 4: "autumn"})
    hours["weather"] = hours["weather"].map({1: "clear", 2: "mist", 3: "rain", 4: "rain"})
    hired = hours.pop("count")
    columns = hours.assign(**{column: hours.eval(formula) for column, formula in derived.items()})
    model = fit_pipeline(LGBMRegressor(n_estimators=200, n_jobs=1, verbose=-1), columns, hired)
    CACHE.mkdir(parents=True, exist_ok=True)
    hours.to_csv(reference := CACHE / "bikes.csv", index=False)
    joblib.dump(model, path := CACHE / f"{name}.joblib")
    return Case(name, hours, reference, str(path), model.predict, ("Prediction",), ())


def features(case):
    """Each feature's name, case and options."""
    derived = {"chill": "temp - atemp"}
    yield from ((name, case, options) for name, options in OF_QUERIES.items())
    rules = {
        "input": [{"variables": "windspeed", "special": {0: "Calm"}}, *case.inputs.drop(columns="windspeed")],
        "derived": derived,
        "constraints": ["holiday + workingday <= 1"],
    }
    yield "A code, a derived column and a constraint", bikes("bikes-derived", **derived), rules
    yield from ((name, case, options) for name, options in OF_RUNS.items())


def cpu_seconds(function, *arguments, **options):
    """Of this process and those that it waits for."""
    before = sum(os.times()[:4])
    function(*arguments, **options)
    return sum(os.times()[:4]) - before


def by_each_route(name, case, count, options):
    spec = case.spec(count, **options)
    yield "Command", cpu_seconds(case.command, count, **options)
    with tempfile.TemporaryDirectory() as out:
        yield "`run`", cpu_seconds(lime_cli.run, spec, out=out)
    if name not in OF_RUNS:
        explainer, rows = lime_cli.Explainer(spec), pd.read_csv(spec["data"])
        # A result works out its summaries only when asked, as it is for its verdict.
        yield "`explain`", cpu_seconds(lambda: explainer.explain(rows).passed)


def on_finished_runs(case, count):
    """The commands that read a run's folder."""
    quietly = {"capture_output": True, "env": os.environ | ONE_THREAD, "check": True}
    with tempfile.TemporaryDirectory() as folder:
        first, second = Path(folder, "first"), Path(folder, "second")
        for seed, out in enumerate((first, second)):
            lime_cli.run(case.spec(count, seed=seed, **REASONS), out=out)
        for name, *arguments in (["compare", second], ["replay", "--query", "1"], ["report"]):
            yield f"`{name}`", cpu_seconds(subprocess.run, [COMMAND, name, first, *arguments], **quietly)


def main():
    case, table = bikes("bikes"), defaultdict(dict)
    list(by_each_route("Report", case, SIZES[0], REASONS | OF_RUNS["Report"]))  # compiles and imports
    for name, its_case, options in features(case):
        for count in SIZES:
            for route, seconds in by_each_route(name, its_case, count, options):
                table[name][f"{route}, {count:,}"] = f"{seconds:.2f}"
    for count in SIZES:
        for name, seconds in on_finished_runs(case, count):
            table[name][f"Command, {count:,}"] = f"{seconds:.2f}"
    rows = [{"Feature": name, **cells} for name, cells in table.items()]
    print_table("Each feature, by route and number of queries (CPU s)", rows)
