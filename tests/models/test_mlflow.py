"""Folders that MLflow itself wrote. The right scores are the estimator's, or those of MLflow's own loader."""

import importlib
import os
import shutil
import subprocess
import sys

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import lime_cli
from lime_cli.errors import LimeError, ModelError, UsageError
from lime_cli.models.loading.stored import read_model
from lime_cli.spec.model import ModelSource
from tests.invoking import invoke
from tests.models.support import AMOUNT, BAD, NATIVE, NUMERIC, PLAIN, STATUS, load, prepared, score

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
mlflow = pytest.importorskip("mlflow")
pytestmark = pytest.mark.filterwarnings("ignore:.*(Add type hints|Inferred schema|An input example)")
PIPELINE = prepared(LogisticRegression()).fit(PLAIN, STATUS)


def save(flavour, model, folder, example=None, **options):
    """Stated requirements spare MLflow a process that would find them out."""
    options |= {"pip_requirements": [], "path": str(folder / "model")}
    if example is not None:
        options["signature"] = mlflow.models.infer_signature(example)
    if flavour == "pyfunc":
        mlflow.pyfunc.save_model(python_model=model, **options)
    else:
        getattr(mlflow, flavour).save_model(model, **options)
    return folder / "model"


def pyfunc(function):
    class Scorer(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return function(model_input)

    return Scorer()


def explain(folder, frame, **options):
    """From CSV files, which keep no types, with the columns in another order and one more."""
    table = frame[frame.columns[::-1]].assign(unused=1)
    table.to_csv(reference := folder.with_name("reference.csv"), index=False)
    spec = {"model": str(folder), "referenceData": str(reference), "sampleSize": 300, "nThreads": 1}
    return lime_cli.run(spec | {"data": {"path": str(reference), "rows": [1, 2, 3]}} | options)


def assert_scores(result, expected):
    np.testing.assert_allclose(result.explainer_fidelity["ModelPrediction"], expected[:3], rtol=1e-9)


@pytest.mark.parametrize("kind", ["cloudpickle", "skops"])
def test_a_native_flavour_gives_probabilities_and_a_fast_path(tmp_path, kind):
    trusted = {
        "skops_trusted_types": ["numpy.dtype", "sklearn.compose._column_transformer._RemainderColsList"]
    }
    options = trusted if kind == "skops" else {}
    folder = save("sklearn", PIPELINE, tmp_path, PLAIN, serialization_format=kind, **options)
    result = explain(folder, PLAIN, predictedTarget="bad", sampleSize=20000)
    assert_scores(result, PIPELINE.predict_proba(PLAIN)[:, 0])
    assert "level tables" in str(result.record)


def xgboost_classifier():
    from xgboost import XGBClassifier

    model = XGBClassifier(n_estimators=5, enable_categorical=True).fit(NATIVE, BAD)
    return "xgboost", model, PLAIN, model.predict_proba(NATIVE)


def lightgbm_classifier():
    from lightgbm import LGBMClassifier

    model = LGBMClassifier(n_estimators=5, verbose=-1).fit(NATIVE, BAD)
    return "lightgbm", model, PLAIN, model.predict_proba(NATIVE)


def lightgbm_booster():
    import lightgbm

    model = lightgbm.train({"verbose": -1}, lightgbm.Dataset(NATIVE, AMOUNT), 5)
    return "lightgbm", model, PLAIN, model.predict(NATIVE)


def catboost_classifier():
    from catboost import CatBoostClassifier

    model = CatBoostClassifier(5, cat_features=["grade", "branch"], verbose=0, allow_writing_files=False)
    return "catboost", model.fit(PLAIN, BAD), PLAIN, model.predict_proba(PLAIN)


def statsmodels_formula():
    from statsmodels.formula.api import ols

    model = ols("y ~ grade + branch", PLAIN.assign(y=AMOUNT)).fit()
    return "statsmodels", model, PLAIN, model.predict(PLAIN)


def onnx_regressor():
    from skl2onnx import to_onnx

    single = NUMERIC.astype("float32")
    model = LinearRegression().fit(single.to_numpy(), AMOUNT)
    return "onnx", to_onnx(model, single.to_numpy()), single, model.predict(single.to_numpy())


@pytest.mark.parametrize(
    "case",
    [
        xgboost_classifier,
        lightgbm_classifier,
        lightgbm_booster,
        catboost_classifier,
        statsmodels_formula,
        onnx_regressor,
    ],
)
def test_each_native_flavour_scores_as_its_library_does(tmp_path, case):
    flavour, model, frame, expected = case()
    options = {"serialization_format": "cloudpickle"} if case is lightgbm_classifier else {}
    found = score(load(save(flavour, model, tmp_path, frame, **options)), frame[frame.columns[::-1]])
    np.testing.assert_allclose(found, np.reshape(expected, found.shape), atol=1e-6)


def test_the_signature_names_the_columns_of_a_model_trained_on_an_array(tmp_path):
    levels = PLAIN[["grade", "branch"]]
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit(levels.to_numpy(), AMOUNT)
    folder = save("sklearn", model, tmp_path, levels, serialization_format="pickle")
    result = explain(folder, levels)
    assert_scores(result, model.predict(levels.to_numpy()))
    assert result.notes == []
    with pytest.raises(UsageError, match="signature names the columns, grade, branch"):
        load(folder, columns=["branch", "grade"])
    proposed = invoke("init", "--model", folder, "--reference", tmp_path / "reference.csv").stdout
    assert_scores(lime_cli.run(yaml.safe_load(proposed)), model.predict(levels.to_numpy()))
    assert "CHECK THE ORDER" not in proposed


TYPED = pd.DataFrame(
    {
        "single": NUMERIC["ratio"].astype("float32"),
        "count": np.arange(300, dtype="int32") % 40,
        "whole amount": np.arange(300.0),
        "code": PLAIN["branch"].astype(str).astype(object).mask(PLAIN.index == 1, None),
        "owner": PLAIN["owner"],
        "opened": pd.date_range("2020-01-01", periods=300),
    }
)


def typed_score(rows):
    risk = rows["single"] + rows["count"] + rows["whole amount"] + 7 * (rows["code"] == "5") + rows["owner"]
    return pd.DataFrame({"risk": risk + rows["opened"].dt.day, "other": 0.0})


@pytest.mark.parametrize("options", [{}, {"exponentialKernel": 1}])
def test_a_pyfunc_gets_the_types_that_its_signature_enforces(tmp_path, options):
    folder = save("pyfunc", pyfunc(typed_score), tmp_path, TYPED)
    result = explain(folder, TYPED, predictedTarget="risk", input=list(TYPED)[:-1], **options)
    assert_scores(result, mlflow.pyfunc.load_model(str(folder)).predict(TYPED)["risk"])
    slopes = result.parameter_estimates.query("Variable == 'whole amount'")["Estimate"]
    np.testing.assert_allclose(slopes, [1, 1, 1], rtol=1e-2)


@pytest.mark.parametrize(
    ("example", "function"),
    [
        (NUMERIC.to_numpy("float32"), lambda rows: rows @ [1, 2]),
        (NUMERIC.set_axis([0, 1], axis=1), lambda rows: rows[0] + 2 * rows[1]),
        (
            {n: NUMERIC[n].to_numpy() for n in NUMERIC},
            lambda rows: {"y": rows["loan size"] + 2 * rows["ratio"]},
        ),
        (None, lambda rows: list(rows["loan size"] + 2 * rows["ratio"])),
    ],
    ids=["matrix", "numbered columns", "named tensors", "no signature"],
)
def test_a_pyfunc_takes_other_forms_of_input(tmp_path, example, function):
    result = explain(save("pyfunc", pyfunc(function), tmp_path, example), NUMERIC, input=list(NUMERIC))
    slopes = result.parameter_estimates.groupby("Variable")["Estimate"].mean()
    np.testing.assert_allclose(slopes[list(NUMERIC)], [1, 2], rtol=1e-4)


def test_a_pyfunc_of_texts_is_explained(tmp_path):
    class Texts(mlflow.pyfunc.PythonModel):
        def predict(self, model_input: list[str]) -> list[float]:
            return [float("late" in text) for text in model_input]

    spec = {
        "model": str(save("pyfunc", Texts(), tmp_path)),
        "input": [{"variables": "note", "level": "text"}],
    }
    found = lime_cli.run(spec | {"data": pd.DataFrame({"note": ["paid late again"]})}).parameter_estimates
    assert sorted(found["Estimate"].abs().round(6))[-2:] == [0, 1]


FROM_CODE = """
import mlflow

class Scorer(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input, params=None):
        from scorecard.points import FACTOR

        with open(context.artifacts["offset"]) as file:
            return FACTOR * model_input["ratio"] + float(file.read())

mlflow.models.set_model(Scorer())
"""


def with_code(folder, factor):
    (package := folder / "source" / "scorecard").mkdir(parents=True)
    (package / "points.py").write_text(f"FACTOR = {factor}")
    (script := package.with_name("scorer.py")).write_text(FROM_CODE)
    (offset := package.with_name("offset.txt")).write_text("10")
    options = {"code_paths": [str(package)], "artifacts": {"offset": str(offset)}}
    saved = save("pyfunc", str(script), folder, NUMERIC, **options)
    shutil.rmtree(package.parent)
    return saved


def test_two_versions_in_one_process_each_run_their_own_code(tmp_path):
    for factor, folder in [(factor, with_code(tmp_path / str(factor), factor)) for factor in (2, 3)]:
        np.testing.assert_allclose(score(load(folder), NUMERIC)[:, 0], factor * NUMERIC["ratio"] + 10)


def test_a_native_model_finds_its_classes_in_the_code_that_was_saved_with_it(tmp_path, monkeypatch):
    (file := tmp_path / "own_steps.py").write_text("def doubled(rows):\n    return 2 * rows")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        step = FunctionTransformer(importlib.import_module("own_steps").doubled)
        model = make_pipeline(step, LinearRegression()).fit(NUMERIC, AMOUNT)
        folder = save(
            "sklearn", model, tmp_path, NUMERIC, serialization_format="pickle", code_paths=[str(file)]
        )
    file.unlink()
    del sys.modules["own_steps"]
    assert_scores(explain(folder, NUMERIC), model.predict(NUMERIC))


def test_a_worker_needs_no_file_and_leaves_none(tmp_path):
    stored = read_model(ModelSource(path=(folder := with_code(tmp_path, 4))))
    stored.load()
    for place in (folder, stored.saved.copy):
        shutil.rmtree(place)
    (empty := tmp_path / "empty").mkdir()
    program = "import pickle, sys; model, rows = pickle.load(sys.stdin.buffer)\n"
    program += "print(*model.load().predict(rows))"
    worker = subprocess.run(
        [sys.executable, "-c", program],
        input=cloudpickle.dumps((stored, NUMERIC[:1].assign(ratio=0.5))),
        capture_output=True,
        cwd=empty,
        env=os.environ | {"TMPDIR": str(empty)},
    )
    assert (worker.stdout.strip(), list(empty.iterdir())) == (b"12.0", [])


def test_the_hash_covers_every_file_and_is_checked_before_loading(tmp_path):
    folder = with_code(tmp_path, 5)
    command = "find . -type f ! -path '*/__pycache__/*' | LC_ALL=C sort | xargs sha256sum | sha256sum"
    digest = subprocess.check_output(command, shell=True, cwd=folder, text=True).split()[0]
    (folder / "code" / "__pycache__").mkdir(exist_ok=True)
    (folder / "code" / "__pycache__" / "left.pyc").touch()
    assert (
        explain(folder, NUMERIC, model={"path": str(folder), "sha256": digest}).record["hashes"]["model"]
        == digest
    )
    assert read_model(ModelSource(path=folder / "MLmodel")).hashes == {"model": digest}
    (folder / "artifacts" / "offset.txt").write_text("11")
    with pytest.raises(ModelError, match="so it was not loaded"):
        read_model(ModelSource(path=folder, sha256=digest))


def test_a_folder_that_is_not_a_whole_model_is_refused_with_the_cause(tmp_path, monkeypatch):
    folder = save("sklearn", PIPELINE, tmp_path, serialization_format="pickle")

    def refusal(path, **options):
        with pytest.raises(LimeError) as caught:
            load(path, **options)
        return str(caught.value)

    assert f"name one that has: {folder}" in refusal(tmp_path)
    assert "mlflow artifacts download" in refusal(tmp_path / "models:/credit/3")
    assert "would protect nothing" in refusal(folder, trusted=["numpy.dtype"])
    (folder / "model.pkl").unlink()
    assert "lacks model.pkl" in refusal(folder)
    (folder / "MLmodel").write_text("flavors: {spark: {}}")
    assert "no python_function flavour" in refusal(folder)
    (folder / "MLmodel").write_text("flavors: {python_function: {}}")
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "pip install mlflow-skinny" in refusal(folder)
    (folder / "MLmodel").write_text("flavors: [")
    assert "Save the model again" in refusal(folder)
