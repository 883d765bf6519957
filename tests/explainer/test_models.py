"""People's own models, from the saved file to the tables."""

import pickle
import re
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import StackingRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from lime_cli.errors import DataError, ModelError
from tests.explainer.support import assert_scores
from tests.models.support import AMOUNT, NATIVE, NUMERIC, PLAIN, prepared

ONLY_B = PLAIN.index[PLAIN.grade == "B"][:4]
SCALED = """
class Scaled:
    def predict(self, frame):
        return 3 * frame["ratio"]
"""


def booster(library, frame=NATIVE):
    if library == "xgboost":
        model = pytest.importorskip("xgboost", "3.1").XGBRegressor(n_estimators=8, enable_categorical=True)
    elif library == "lightgbm":
        model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=8, verbose=-1)
    else:
        options = {"cat_features": ["grade", "branch"], "verbose": 0, "allow_writing_files": False}
        model = pytest.importorskip("catboost").CatBoostRegressor(8, **options)
    return model.fit(frame, AMOUNT)


def test_columns_are_found_by_name_among_others(folder):
    model = prepared(LinearRegression()).fit(PLAIN, AMOUNT)
    path, names = folder.model(model), list(PLAIN)
    plain = folder.run(path, PLAIN[:3], PLAIN, input=names)
    shuffled = PLAIN[names[::-1]].assign(id=range(300), target=AMOUNT)
    other = folder.run(path, shuffled[:3], shuffled, input=names[::-1])
    assert_scores(other, model.predict(PLAIN[:3]))
    estimates = [r.parameter_estimates.set_index(["QueryID", "Variable", "Level"]) for r in (plain, other)]
    pd.testing.assert_frame_equal(*(table.sort_index() for table in estimates))
    with pytest.raises(DataError, match=r"queries\.csv has no column grade"):
        folder.run(path, PLAIN[:3].drop(columns="grade"), PLAIN)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_native_categories_keep_their_training_order_and_type(folder, library):
    model = booster(library)
    path, queries = folder.model(model), PLAIN.loc[ONLY_B].astype({"branch": float})
    slow, fast = (
        folder.run({"path": path, "fastPath": allowed}, queries, PLAIN, sampleSize=40_000)
        for allowed in (False, True)
    )
    assert_scores(slow, model.predict(NATIVE.loc[ONLY_B]))
    assert_scores(fast, model.predict(NATIVE.loc[ONLY_B]))
    np.testing.assert_allclose(*(r.parameter_estimates["Estimate"] for r in (slow, fast)), atol=1e-5)
    if library != "catboost" and find_spec("numba"):
        assert fast.record["scoring"] != slow.record["scoring"]


def test_a_class_from_the_training_script_loads_in_workers(folder, in_workers):
    path = folder.path / "model.pkl"
    path.write_bytes(b"\x80\x02c__main__\nScaled\n)\x81.")
    with pytest.raises(ModelError, match=r"needs Scaled.*model\.code"):
        folder.run(str(path), NUMERIC, NUMERIC)
    model = {"path": str(path), "code": folder.text("classes.py", SCALED)}
    result = folder.run(model, NUMERIC, NUMERIC, nThreads=2, sampleSize=5000)
    assert_scores(result, 3 * NUMERIC["ratio"])
    assert result.record["processes"] == 2 and len(in_workers) > 1


def test_columns_that_lightgbm_renamed_are_found_in_workers(folder, in_workers):
    model = booster("lightgbm")
    model.booster_.save_model(folder.path / "model.txt")
    source = {"path": str(folder.path / "model.txt"), "fastPath": False}
    result = folder.run(source, PLAIN, PLAIN, nThreads=2, sampleSize=2000)
    assert_scores(result, model.predict(NATIVE))
    assert "loan size" in set(result.parameter_estimates["Variable"])
    assert result.record["processes"] == 2 and len(in_workers) > 1


def test_another_release_is_named_in_a_note_or_in_the_failure(folder, monkeypatch):
    def saved(model):
        with monkeypatch.context() as patch:
            patch.setattr(sklearn.base, "__version__", "0.24.2")
            return folder.model(model)

    model = LinearRegression().fit(NUMERIC, AMOUNT)
    both = f"scikit-learn 0.24.2 and this is scikit-learn {sklearn.__version__}"
    assert both in " ".join(folder.run(saved(model), NUMERIC[:2], NUMERIC).notes)
    del model.coef_
    with pytest.raises(ModelError, match=f"trial prediction failed.*{re.escape(both)}"):
        folder.run(saved(model), NUMERIC[:2], NUMERIC)


@pytest.mark.parametrize(
    ("library", "stamp", "older", "named"),
    [
        ("lightgbm", rb"version=v\d", b"version=v3", "lightgbm 3.*"),
        ("catboost", rb"tags/v\d", b"tags/v0", "catboost 0."),
    ],
)
def test_another_release_of_a_boosting_library_is_named(folder, library, stamp, older, named):
    content, path = pickle.dumps(booster(library)), folder.path / "model.pkl"
    path.write_bytes(content)
    assert "saved with" not in " ".join(folder.run(str(path), PLAIN[:1], PLAIN).notes)
    path.write_bytes(re.sub(stamp, older, content))
    assert f"saved with {named}" in " ".join(folder.run(str(path), PLAIN[:1], PLAIN).notes)


def test_a_column_that_only_the_top_of_a_stack_reads_is_an_input(folder):
    below = make_pipeline(make_column_transformer(("passthrough", ["ratio"])), LinearRegression())
    stack = StackingRegressor([("below", below)], LinearRegression(), passthrough=True)
    result = folder.run(folder.model(stack.fit(NUMERIC, 2 * NUMERIC["loan size"])), NUMERIC[:1], NUMERIC)
    estimates = result.parameter_estimates.set_index("Variable")["Estimate"]
    assert estimates["loan size"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("kind", ["own first step", "catboost"])
def test_levels_keep_the_padding_that_they_had_in_training(folder, kind):
    frame = PLAIN.assign(grade=" " + PLAIN["grade"])
    if kind == "catboost":
        model = booster(kind, frame)
    else:
        model = make_pipeline(FunctionTransformer(pd.DataFrame), prepared(LinearRegression())).fit(
            frame, AMOUNT
        )
    assert_scores(folder.run(folder.model(model), frame[:9], frame), model.predict(frame[:9]))


def as_records(frame):
    return frame.to_dict("records")


@pytest.mark.parametrize("takes_a_frame", [False, True])
def test_a_dict_vectorizer_gets_its_levels_as_text_and_ignores_a_new_one(folder, takes_a_frame):
    frame = PLAIN[["loan size", "grade", "branch"]].astype({"branch": str})
    prepare = (lambda rows: rows) if takes_a_frame else as_records
    first = [FunctionTransformer(as_records)] * takes_a_frame
    model = make_pipeline(*first, DictVectorizer(), LinearRegression()).fit(prepare(frame), AMOUNT)
    queries = frame[:3].assign(grade=["A", "Z", "B"], branch=["2", "5", "7"])
    result = folder.run(folder.model(model), queries, frame, sampleSize=12_000)
    assert_scores(result, model.predict(prepare(queries)))
    assert ["unseen" in flags for flags in result.explainer_fidelity["Flags"]] == [False, True, True]


def cap(values):
    return np.minimum(values, 0.6)


def test_a_formula_may_call_numpy_and_functions_from_code(folder):
    frame = NUMERIC.assign(y=AMOUNT)
    ols = pytest.importorskip("statsmodels.formula.api").ols
    results = ols("y ~ np.log(ratio + 5) + cap(Q('loan size'))", frame).fit()
    with pytest.raises(ModelError, match=r"function of your own.*model\.code"):
        folder.run(folder.model(results), frame[:3], frame)
    code = folder.text("terms.py", "import numpy\ndef cap(values):\n    return numpy.minimum(values, 0.6)")
    result = folder.run({"path": folder.model(results), "code": code}, frame[:3], frame)
    assert_scores(result, results.predict(frame[:3]))


def test_a_level_spelled_like_a_missing_value_is_a_level_if_the_model_knows_it(folder):
    frame = pd.DataFrame({"region": ["NA", "None", "EU"] * 10, "x": np.arange(30.0)})
    encode = make_column_transformer((OneHotEncoder(), ["region"]), (FunctionTransformer(pd.isna), ["x"]))
    frame.loc[:8, "x"] = np.nan
    target = frame["region"].map({"NA": 1, "None": 2, "EU": 4}) + 10 * frame["x"].isna()
    model = folder.model(make_pipeline(encode, LinearRegression()).fit(frame, target))
    queries = pd.DataFrame({"region": ["NA", "None", "eu ", "NA"], "x": ["NA", ".", "", "3"]})
    assert_scores(folder.run(model, queries, frame), [11, 12, 14, 1])


def test_codes_are_nominal_behind_a_step_of_ones_own(folder):
    model = make_pipeline(FunctionTransformer(pd.DataFrame), prepared(LinearRegression())).fit(PLAIN, AMOUNT)
    result = folder.run(folder.model(model), PLAIN[:3], PLAIN)
    assert_scores(result, model.predict(PLAIN[:3]))
    assert result.parameter_estimates.query("Variable == 'branch'")["Level"].ne("").all()
    assert result.explainer_fidelity["RSquare"].min() > 0.99
