"""A model of images gets the scale that it was trained on, or the run asks for it."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import SVC, SVR

import lime_cli
from lime_cli.errors import SpecError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
_digits = load_digits(n_class=3)
PIXELS, DIGITS = (_digits.data[:200] * 255 / 16).round(), _digits.target[:200]


@pytest.fixture
def scored(tmp_path):
    Image.fromarray(PIXELS[1].reshape(8, 8).astype(np.uint8)).save(file := tmp_path / "digit.png")

    def score(model, target=1, **image):
        group = {"variables": "file", "level": "image", "image": {"segments": 4, "channels": "grey", **image}}
        spec = {"model": model, "input": group, "sampleSize": 20}
        spec |= {} if target is None else {"predictedTarget": target}
        return lime_cli.Explainer(spec).explain({"file": str(file)}).explainer_fidelity["ModelPrediction"][0]

    return score


def trained(model, white):
    """The fitted model, and its own score for the digit."""
    rows = PIXELS / (255 / white)
    model.fit(rows, DIGITS)
    method = next(
        filter(None, (getattr(model, n, None) for n in ("predict_proba", "decision_function"))), None
    )
    return model, pytest.approx(method(rows)[1, 1] if method else model.predict(rows)[1], rel=1e-5)


def boosted(library):
    if library == "xgboost":
        return pytest.importorskip(library).XGBClassifier(n_estimators=5, n_jobs=1)
    return pytest.importorskip(library).LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_pipeline(StandardScaler(), LogisticRegression()),
        lambda: make_pipeline(PCA(5), LogisticRegression()),
        lambda: RandomForestClassifier(10, random_state=0),
        lambda: HistGradientBoostingClassifier(max_iter=3),
        lambda: boosted("xgboost"),
        lambda: boosted("lightgbm"),
        KNeighborsClassifier,
        GaussianNB,
        SVC,
    ],
)
def test_a_model_that_remembers_its_pixels_gets_them(scored, make):
    for white in (1, 255):
        model, expected = trained(make(), white)
        assert scored(model) == expected
    model, expected = trained(make(), 16)
    with pytest.raises(SpecError, match=r"remembers pixels from .* set image\.maxValue"):
        scored(model)
    assert scored(model, maxValue=16) == expected


@pytest.mark.parametrize("white", [1, 16])
@pytest.mark.parametrize(
    "model", [LogisticRegression(), MLPClassifier(16, random_state=0), RidgeClassifier(), Ridge()], ids=str
)
def test_a_model_that_remembers_nothing_is_never_given_too_much(scored, model, white):
    model, expected = trained(model, white)
    with pytest.raises(SpecError, match=r"set image\.maxValue"):
        scored(model)
    assert scored(model, maxValue=white) == expected


@pytest.mark.parametrize("model", [LogisticRegression(), make_pipeline(Normalizer(), LogisticRegression())])
def test_scores_can_bear_out_255(scored, model):
    model, expected = trained(model, 255)
    assert scored(model) == expected


@pytest.mark.parametrize("inner", [LogisticRegression(), RandomForestClassifier(10, random_state=0)], ids=str)
def test_a_function_that_forgets_to_scale_is_stopped(scored, inner):
    inner, expected = trained(inner, 1)
    assert scored(lambda images: inner.predict_proba(images.reshape(-1, 64) / 255)) == expected
    with pytest.raises(SpecError, match=r"set image\.maxValue"):
        scored(lambda images: inner.predict_proba(images.reshape(-1, 64)))


@pytest.mark.parametrize(
    "inner",
    [
        MLPRegressor(hidden_layer_sizes=(32, 16), random_state=0),
        MLPRegressor(hidden_layer_sizes=16, activation="tanh", random_state=0),
        RandomForestRegressor(10, random_state=0),
        SVR(),
    ],
    ids=["relu", "tanh", "forest", "svr"],
)
def test_so_is_one_whose_only_score_is_no_probability(scored, inner):
    inner, expected = trained(inner, 1)

    def years(images):
        return 40 + inner.predict(images.reshape(-1, 64))

    assert scored(lambda images: years(images / 255), target=None) - 40 == expected
    with pytest.raises(SpecError, match=r"set image\.maxValue"):
        scored(years, target=None)
    assert scored(years, target=None, maxValue=1) - 40 == expected


@pytest.mark.parametrize(
    "measure",
    [
        lambda images: 600 + images.mean(axis=(1, 2), dtype=np.float32) / 7,
        lambda images: images.std(axis=(1, 2)),
        lambda images: (images > 128).sum(axis=(1, 2)),
        lambda images: (images.astype(float) ** 2).mean(axis=(1, 2)),
    ],
    ids=["mean", "contrast", "count", "energy"],
)
def test_a_plain_measure_of_the_pixels_gets_bytes(scored, measure):
    assert scored(measure, target=None) == pytest.approx(measure(PIXELS[1].reshape(1, 8, 8))[0])


def test_a_function_that_takes_only_bytes_gets_them(scored):
    def strict(images):
        assert images.dtype == np.uint8
        return pd.DataFrame({"0": 0, "1": images.max(axis=(1, 2))})

    assert scored(strict) == 255
