"""Time for one more query, against `lime`: the five pipelines, and the cases with no compiled path."""

import joblib
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

import lime_cli
from tests.benchmarks import functions
from tests.benchmarks.measure import Case, geometric_mean, print_table, timed
from tests.benchmarks.models import CACHE, DATA_SETS, MODELS, data_path, fit_pipeline, load


def portfolio():
    rows = []
    for data_set in DATA_SETS:
        ratios = []
        for model in MODELS:
            case = Case.standard(data_set, model)
            ours, theirs, own = case.side_by_side(3000)
            ratios.append(theirs / ours)
            rows.append(
                _row(f"{data_set}, {model}", ours, theirs, own) | {"Queries a second": f"{1 / ours:.0f}"}
            )
        rows.append({"Case": f"**{data_set}, geometric mean**", "Ratio": f"**{geometric_mean(ratios):.1f}**"})
    print_table("One more query (ms)", rows)


def _row(name, ours, theirs, own):
    times = {
        "lime-cli": f"{ours * 1e3:.2f}",
        "lime": f"{theirs * 1e3:.1f}",
        "Model's own predict": f"{own * 1e3:.1f}",
    }
    return {"Case": name, **times, "Ratio": f"{theirs / ours:.1f}"}


def other_cases():
    rows = []
    for name, case, many, options in _other_cases():
        ours, theirs, own = case.side_by_side(many, **options)
        small, large = (case.spec(count, **options) for count in (many // 10, many))
        lime_cli.run(small)
        in_python = (timed(lambda: lime_cli.run(large)) - timed(lambda: lime_cli.run(small))) / (0.9 * many)  # noqa: B023
        rows.append(_row(name, ours, theirs, own) | {"Ratio in Python": f"{theirs / in_python:.1f}"})
    print_table("Other models and settings, one more query (ms)", rows)


def _fitted(name, estimator, inputs, target, reference, **targets):
    path = CACHE / f"{name}.joblib"
    if not path.exists():
        joblib.dump(fit_pipeline(estimator, inputs, target), path)
    model = joblib.load(path)
    if hasattr(model, "predict_proba"):
        return Case(name, inputs, reference, str(path), model.predict_proba, **targets)
    return Case(name, inputs, reference, str(path), model.predict, ("Prediction",), ())


def function_case(name):
    model = {"code": functions.__file__, "function": name}
    return Case(name, load("hmeq")[0], data_path("hmeq.csv"), model, getattr(functions, name), ("risk",), ())


def _other_cases():
    from catboost import CatBoostClassifier

    (loans, bad), hmeq = load("hmeq"), data_path("hmeq.csv")
    yield "HMEQ, opaque function", function_case("vectorised"), 3000, {}
    yield "HMEQ, SVM", _fitted("svm", SVR(), loans[::4], bad[::4], hmeq), 200, {}
    yield (
        "HMEQ, SVM, polynomial kernel",
        _fitted("svm-poly", SVR(kernel="poly"), loans[::4], bad[::4], hmeq),
        100,
        {},
    )
    boosted = CatBoostClassifier(200, verbose=0, thread_count=1, allow_writing_files=False)
    yield "HMEQ, CatBoost", _fitted("catboost", boosted, loans, bad, hmeq), 1000, {}

    wide = pd.read_csv(path := data_path("communities_wide.csv"), index_col=0)
    crime = wide.pop("ViolentCrimesPerPop")
    yield "Communities, ridge", _fitted("wide-ridge", Ridge(), wide, crime, path), 500, {}
    yield (
        "Communities, histogram",
        _fitted("wide-trees", HistGradientBoostingRegressor(), wide, crime, path),
        500,
        {},
    )

    birds = pd.read_csv(path := data_path("penguins.csv"))
    species, forest = birds.pop("species"), RandomForestClassifier(random_state=0)
    classes = {"targets": tuple(sorted(set(species))), "classes": (0, 1, 2)}
    yield (
        "Penguins, forest, 3 classes",
        _fitted("penguins", forest, birds, species, path, **classes),
        2000,
        {},
    )

    case = Case.standard("hmeq", "xgboost")
    counts = ["DEROG", "DELINQ", "NINQ", "CLNO"]
    amounts = [name for name in loans.select_dtypes("number") if name not in counts]
    bounds = [
        {"variables": amounts, "min": 0},
        {"variables": counts, "min": 0, "integer": True},
        "REASON",
        "JOB",
    ]
    yield "HMEQ, xgboost, bounds", case, 2000, {"input": bounds}
    yield "HMEQ, xgboost, bounds and `auto`", case, 2000, {"input": bounds, "exponentialKernel": "auto"}
    yield "HMEQ, xgboost, `sampling: random`", case, 2000, {"sampling": "random"}
    yield "HMEQ, xgboost, `representation: bins`", case, 2000, {"representation": "bins"}
    yield "HMEQ, xgboost, no fast path", case, 300, {"model": {"path": case.model, "fastPath": False}}
