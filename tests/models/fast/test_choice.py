"""When a fast path is taken, and that it never changes an answer or hides a refusal."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from lime_cli.errors import ModelError
from lime_cli.models.fast import choice, choose_scorer
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Codes, Numbers, PatchedNumbers, Rows
from tests.models.fast.cases import (
    LONG_RUN,
    NUMERIC,
    adapt,
    as_rows,
    customers,
    fit,
    patched_rows,
    scorers,
    strangers,
    usual_steps,
)

pytest.importorskip("numba")

TRAINING = customers(200, missing=False)
FINALS = {
    "linear": LogisticRegression(),
    "network": MLPClassifier(5, max_iter=5),
    "trees": ExtraTreesClassifier(5),
    "small trees": RandomForestClassifier(5, max_depth=5),
    "other": SVC(kernel="poly"),
}


@pytest.fixture(scope="module", params=FINALS)
def strict(request):
    """A pipeline that refuses unseen levels, and takes the logarithm of income."""
    branches = [
        ("income", FunctionTransformer(np.log), ["income"]),
        ("debt", StandardScaler(), ["debt"]),
        ("job", OneHotEncoder(), ["job"]),
    ]
    scorer, plain, _ = scorers(
        fit(make_pipeline(ColumnTransformer(branches), FINALS[request.param]), TRAINING), TRAINING
    )
    assert scorer.path != plain.path
    return scorer, plain


@pytest.fixture(scope="module")
def forest():
    return fit(make_pipeline(usual_steps(), RandomForestClassifier(5)), TRAINING)


def outcome(scorer, rows):
    try:
        return scorer.score(rows).round(9).tolist()
    except ModelError as error:
        return str(error)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("debt", np.nan),
        ("debt", np.inf),
        ("debt", -1e39),
        ("income", -1.0),
        ("income", 0.0),
        ("job", "unseen"),
        ("job", np.nan),
        ("visits", np.inf),
    ],
)
def test_awkward_values_get_the_models_own_answer_or_refusal(strict, name, value):
    frame = TRAINING.copy()
    frame.loc[77, name] = value
    scorer, plain = strict
    assert outcome(scorer, as_rows(frame)) == outcome(plain, as_rows(frame))


def test_a_refused_level_that_no_row_has_does_no_harm(strict):
    scorer, plain = strict
    levels = np.array(["unseen", "c", "a"], dtype=object)
    rows = as_rows(TRAINING).vary(50, {"job": Codes(np.resize(np.int8([1, 2]), (1, 50)), levels)})
    np.testing.assert_allclose(scorer.score_fast(rows), plain.score(rows), atol=1e-12)


@pytest.mark.parametrize("samples", [0, 1, 30])
def test_columns_that_repeat_along_either_axis(strict, samples):
    scorer, plain = strict
    rows = Rows.from_frame(TRAINING).vary(samples, {"debt": Numbers(np.linspace(-2, 2, samples)[None])})
    np.testing.assert_allclose(scorer.score(rows), plain.score(rows), atol=1e-12)


@pytest.mark.parametrize(
    ("samples", "share"), [(1, 0.6), (30, 0.1), (256, 0), (700, 0.1), (2100, 0.6), (90, 1)]
)
def test_patches_are_not_written_out_and_a_query_has_the_same_digits_alone(strict, samples, share):
    scorer, plain = strict
    rows = patched_rows(TRAINING, 9, samples, share)
    found = scorer.score_fast(rows)
    if scorer.is_quick:
        assert not any({"values", "codes"} & vars(rows.columns[name]).keys() for name in ("debt", "job"))
        for query in range(9):
            np.testing.assert_array_equal(scorer.score(rows.take(slice(query, query + 1)))[0], found[query])
    np.testing.assert_allclose(found, plain.score(rows), atol=1e-12)


def test_a_huge_value_leaves_no_trace_in_the_samples_that_replace_it(strict):
    scorer, plain = strict
    rows = patched_rows(TRAINING)
    usual, debt = scorer.score_fast(rows), rows.columns["debt"]
    own = np.where(np.arange(5)[:, None] == 2, 1e20, debt.own)
    rows = rows.vary(rows.shape[1], {"debt": PatchedNumbers(own, debt.patch)})
    found = scorer.score_fast(rows)
    np.testing.assert_allclose(found, plain.score(rows), atol=1e-12)
    np.testing.assert_array_equal(found[:2], usual[:2])


def test_a_large_batch_is_scored_in_parts(forest, monkeypatch):
    scorer, _, _ = scorers(forest, TRAINING)
    rows = patched_rows(TRAINING, 9)
    whole = scorer.score_fast(rows)
    monkeypatch.setattr(choice, "_VALUES_AT_ONCE", 600)
    monkeypatch.setattr(choice, "_VALUES_OF_A_COLUMN", 1)
    np.testing.assert_array_equal(scorer.score_fast(rows), whole)


def test_threads_may_share_a_scorer(forest):
    scorer, plain, _ = scorers(forest, TRAINING)
    batches = [as_rows(strangers().sample(40, random_state=seed)) for seed in range(12)]
    with ThreadPoolExecutor(4) as threads:
        for rows, found in zip(batches, threads.map(scorer.score, batches), strict=True):
            np.testing.assert_allclose(found, plain.score(rows), atol=1e-12)


class OwnScaler(StandardScaler):
    """Like its parent, but for values that no check is likely to try."""

    def transform(self, inputs):
        return super().transform(inputs).clip(-50, 50)


class OwnForest(RandomForestClassifier):
    pass


@pytest.mark.parametrize(
    "step", [OwnScaler(), FunctionTransformer(lambda inputs: inputs)], ids=["subclass", "function"]
)
def test_unknown_steps_are_left_to_the_model(step):
    pipeline = fit(make_pipeline(step, RandomForestClassifier(2)), TRAINING, columns=NUMERIC)
    scorer, _, reason = scorers(pipeline, TRAINING[NUMERIC])
    assert isinstance(scorer, ModelScorer)
    assert type(step).__name__ in reason


def test_a_subclass_of_an_estimator_runs_its_own_predict():
    scorer, _, reason = scorers(fit(make_pipeline(usual_steps(), OwnForest(2)), TRAINING), TRAINING)
    assert "own predict" in scorer.path
    assert "OwnForest" in reason


def test_a_function_has_no_fast_path():
    assert isinstance(scorers(lambda frame: frame.debt, TRAINING)[0], ModelScorer)


def test_a_path_that_disagrees_is_not_used(forest):
    model = replace(adapt(forest), predict=lambda frame: forest.predict_proba(frame) * (1 - 1e-8))
    scorer, reason = choose_scorer(model, [1], as_rows(TRAINING), LONG_RUN)
    assert isinstance(scorer, ModelScorer)
    assert "other predictions" in reason


def test_check_rows_that_the_model_refuses_raise_nothing(forest):
    scorer, _ = choose_scorer(adapt(forest), [1], as_rows(TRAINING.assign(debt=np.inf)), LONG_RUN)
    assert isinstance(scorer, ModelScorer)


def test_without_the_extra_the_preprocessing_is_still_fast(forest, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    scorer, _, reason = scorers(forest, TRAINING)
    assert "level tables" in scorer.path
    assert "'fast' extra" in reason


def test_short_runs_do_not_import_numba_and_it_loads_without_a_cache_folder():
    script = """
import sys
from sklearn.ensemble import RandomForestClassifier
from tests.models.fast.cases import *
pipeline = fit(make_pipeline(usual_steps(), RandomForestClassifier(2)), customers())
for rows in (5000, 50_000):
    print(scorers(pipeline, customers(), expected_rows=rows)[2], "numba" in sys.modules)
from numba.core import caching
caching.CacheImpl._locator_classes = []
from lime_cli.models.fast import network
"""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr
    assert [("too short" in line, line.split()[-1]) for line in done.stdout.splitlines()] == [
        (True, "False")
    ] * 2


def test_features_that_differ_in_the_last_bit_are_not_used(forest, monkeypatch):
    exact = StandardScaler.transform
    monkeypatch.setattr(StandardScaler, "transform", lambda *args: np.nextafter(exact(*args), np.inf))
    scorer, _, reason = scorers(forest, TRAINING)
    assert isinstance(scorer, ModelScorer)
    assert "other features" in reason
