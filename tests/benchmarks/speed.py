"""Time for one more query, against `lime`: the five pipelines, and other models and settings."""

from itertools import product

import joblib
import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier, StackingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVR

import lime_cli
from tests.benchmarks import functions
from tests.benchmarks.measure import Case, geometric_mean, median_round, print_table, timed
from tests.benchmarks.models import CACHE, DATA_SETS, MODELS, data_path, estimator_of, fit_pipeline, load


def portfolio():
    rows = []
    for data_set in DATA_SETS:
        ratios = []
        for model in MODELS:
            case = Case.standard(data_set, model)
            ours, theirs = case.side_by_side(6000)
            stated = case.side_by_side(3000, exponentialKernel=0.75 * case.inputs.shape[1] ** 0.5)
            ratios.append((theirs / ours, stated[1] / stated[0]))
            rows.append(_row(f"{data_set}, {model}", ours, theirs) | {"Stated width": f"{ratios[-1][1]:.0f}"})
        default, stated = (f"**{geometric_mean(column):.0f}**" for column in zip(*ratios, strict=True))
        rows.append({"Case": f"**{data_set}, geometric mean**", "Ratio": default, "Stated width": stated})
    print_table("One more query (ms)", rows)


def _row(name, ours, theirs):
    return {
        "Case": name,
        "lime-cli": f"{ours * 1e3:.2f}",
        "lime": f"{theirs * 1e3:.1f}",
        "Ratio": f"{theirs / ours:.1f}",
    }


def other_cases():
    rows = [_row(name, *case.side_by_side(many, **options)) for name, case, many, options in _other_cases()]
    print_table("Other models and settings, one more query (ms)", rows)


def warm():
    rows = []
    for data_set, model in product(DATA_SETS, ("histogram", "xgboost", "lightgbm")):
        case = Case.standard(data_set, model)
        explainer = lime_cli.Explainer(case.spec(1))
        customers = case.inputs.sample(50, random_state=0).to_dict("records")

        def ours():
            return timed(lambda: list(map(explainer.explain, customers))) / len(customers)  # noqa: B023

        ours()
        rows.append(_row(f"{data_set}, {model}", *median_round(lambda: (ours(), case.lime_query(10)), 5)))  # noqa: B023
    print_table("One call of Explainer.explain, or of explain_instance (ms)", rows)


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
    yield "HMEQ, SVM", _fitted("svm", SVR(), loans[::4], bad[::4], hmeq), 1000, {}
    for name, estimator in {
        "CatBoost": CatBoostClassifier(200, verbose=0, thread_count=1, allow_writing_files=False),
        "stack of XGBoost and a regression": StackingClassifier(
            [("trees", estimator_of("xgboost")), ("line", LogisticRegression())]
        ),
        "two tanh layers": MLPClassifier((64, 32), activation="tanh", random_state=0),
        "calibrated LightGBM": CalibratedClassifierCV(estimator_of("lightgbm")),
    }.items():
        yield f"HMEQ, {name}", _fitted(name.replace(" ", "-"), estimator, loans, bad, hmeq), 4000, {}

    wide = pd.read_csv(path := data_path("communities_wide.csv"), index_col=0)
    crime = wide.pop("ViolentCrimesPerPop")
    yield "Communities, ridge", _fitted("wide-ridge", Ridge(), wide, crime, path), 2000, {}
    yield (
        "Communities, histogram",
        _fitted("wide-trees", HistGradientBoostingRegressor(), wide, crime, path),
        2000,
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
    yield (
        "HMEQ, xgboost, bounds and a constraint",
        case,
        4000,
        {"input": bounds, "constraints": ["LOAN <= VALUE"]},
    )
    yield "HMEQ, xgboost, `representation: bins`", case, 2000, {"representation": "bins"}
    yield "HMEQ, xgboost, no fast path", case, 600, {"model": {"path": case.model, "fastPath": False}}
