import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, lars_path_gram

import lime_cli
from lime_cli.analyses.lime.fit.lasso import entry_order
from tests.analyses.lime.explaining import estimates, explain, fidelity, normal_frame
from tests.peer import Peer

SAMPLINGS = pytest.mark.parametrize("sampling", ["sobol", "random"])


def wave(rows):
    return 2.2 + 0.55 * rows["x"] + 0.55 * np.sin(1.1 * rows["x"])


@SAMPLINGS
@pytest.mark.parametrize("slopes", [[300, -2, 0.004, 5e-6], [3, -2, 1, 0.5]])
def test_a_linear_model_is_recovered(sampling, slopes):
    reference = normal_frame("abcdef") * [0.01, 1, 1e3, 1e6, 1, 1e4] + [0.05, 3, 0, 2e6, 0, 0]
    reference["kind"] = list("uvwx") * 100
    result = explain(lambda d: 7 + d[list("abcd")] @ slopes, reference, reference[:1], sampling=sampling)
    found = estimates(result)
    assert found[["Intercept", *"abcd"]].tolist() == pytest.approx([7, *slopes], rel=1e-6)
    assert (found.drop(["Intercept", *"abcd"]) == 0).all()
    assert fidelity(result)["ExplainerRMSE"] < 1e-8
    assert fidelity(result)["RSquare"] == pytest.approx(1)


def test_levels_are_contrasts_with_the_last_in_sorted_order():
    reference = normal_frame("x").assign(job=["mgr", "self", "clerk", "clerk"] * 100)
    effect = {"clerk": 1.0, "mgr": 4.0, "self": 2.5}
    result = explain(lambda d: 2 * d["x"] + d["job"].map(effect), reference, {"x": 1.5, "job": "mgr"})
    assert estimates(result).to_dict() == pytest.approx(
        {"Intercept": 2.5, "x": 2, "job clerk": -1.5, "job mgr": 1.5, "job self": 0}
    )
    assert estimates(result, "QueryValue").tolist() == [1, 1.5, 0, 1, 0]
    # The input's centred contribution is its effect at the query less its average effect.
    assert estimates(result, "CenteredContribution").filter(like="job").sum() == pytest.approx(4 - 8.5 / 4)


def test_log_odds_give_the_coefficients_of_a_logistic_regression():
    reference = normal_frame("ab")
    model = LogisticRegression().fit(reference, reference["a"] + np.sin(9 * reference["b"]) > reference["b"])
    result = explain(model, reference, reference[:1], predictedTarget=True, scale="logOdds")
    assert estimates(result).tolist() == pytest.approx([*model.intercept_, *model.coef_[0]], rel=1e-6)


@SAMPLINGS
def test_the_unit_of_an_input_changes_only_its_estimate(sampling):
    hours = normal_frame("xz") * 3 + 5
    minutes = hours.assign(x=hours["x"] * 60)
    slow = explain(lambda d: wave(d) * d["z"], hours, hours[:1], sampling=sampling)
    fast = explain(lambda d: wave(d / 60) * d["z"], minutes, minutes[:1], sampling=sampling)
    assert estimates(slow).tolist() == pytest.approx((estimates(fast) * [1, 60, 1]).tolist())
    for column in ("StandardizedEstimate", "Contribution", "CenteredContribution"):
        assert estimates(slow, column).tolist() == pytest.approx(estimates(fast, column).tolist())
    pd.testing.assert_frame_equal(slow["explainer_fidelity"], fast["explainer_fidelity"])


@pytest.mark.parametrize(
    ("sampling", "size", "tolerance"), [("sobol", 5000, 0.003), ("random", 200_000, 0.005)]
)
@pytest.mark.parametrize(("query", "width"), [(5.3, 0.75), (2.8, 0.2), (8.0, 0.4)])
def test_the_slope_of_a_wave_has_its_closed_form(sampling, size, tolerance, query, width):
    options = {"sampling": sampling, "sampleSize": size, "exponentialKernel": width, "selection": "none"}
    result = explain(wave, normal_frame("x") * 3 + 5, {"x": query}, **options)
    spread = 3 / np.sqrt(1 + 1 / width**2)
    expected = 0.55 + 0.605 * np.cos(1.1 * query) * np.exp(-0.605 * spread**2)
    assert estimates(result)["x"] == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("query", "hours", "slope"), [(5.3, 1, 0.8470), (2.8, 0.35, -0.0112), (2.8, 2.5, 0.4875)]
)
def test_reference_sampling_gives_the_published_fits(query, hours, slope):
    reference = pd.DataFrame({"x": [*np.arange(0, 10.5, 0.5), query]})
    width = hours / reference["x"].std()
    result = explain(
        wave, reference, {"x": query}, sampling="reference", selection="none", exponentialKernel=width
    )
    assert estimates(result)["x"] == pytest.approx(slope, abs=5e-5)


def test_the_shipped_one_input_example():
    result = lime_cli.run("specs/one-input.yaml")
    assert fidelity(result)[["ModelPrediction", "ExplainerPrediction"]].tolist() == pytest.approx(
        [4.8742, 4.9653], abs=5e-5
    )
    grid = pd.DataFrame({"x": np.linspace(4.8, 5.8, 1001)})
    line = estimates(result)["Intercept"] + estimates(result)["hours"] * grid["x"]
    assert np.sqrt(((line - wave(grid)) ** 2).mean()) == pytest.approx(0.104, abs=1e-3)
    assert result["kernel_sweep"]["KernelWidth"].nunique() == 3


def test_standardized_estimates_are_the_weights_of_the_lime_package():
    reference = normal_frame("abc") * [1, 20, 0.1] + [0, 50, 1]
    reference["kind"] = list("uuvw") * 100

    def risk(d):
        return 1 / (1 + np.exp(-d["a"] + np.sin(d["b"] / 20) - 5 * (d["c"] - 1) * (d["kind"] == "u")))

    peer = Peer(lambda d: np.c_[1 - risk(d), risk(d)], reference)
    theirs = peer.weights(peer.encode(reference[:1])[0], 150_000)
    ours = estimates(
        explain(risk, reference, reference[:1], selection="none", exponentialKernel=1.5),
        "StandardizedEstimate",
    )
    assert ours[list("abc")].tolist() == pytest.approx(theirs[list("abc")].tolist(), abs=0.0015)
    assert ours[list("abc")].abs().min() > 0.02


def test_sobol_and_random_estimate_the_same_surrogate():
    generator = np.random.default_rng(0)
    reference = normal_frame("xm").assign(
        count=generator.poisson(1, 400), job=generator.choice(list("aaabc"), 400)
    )
    reference["x"] = reference["x"].abs()

    def model(d):
        return np.sin(2 * d["x"]) * (1 + (d["job"] == "a")) + np.sqrt(d["count"]) + d["m"].isna() * d["x"]

    inputs = [{"variables": "x", "min": 0}, {"variables": "count", "min": 0, "integer": True}, "m", "job"]
    query = {"x": 0.3, "m": np.nan, "count": 1, "job": "b"}
    options = {"input": inputs, "exponentialKernel": 0.7, "selection": "none"}
    tilted = explain(model, reference, query, sampleSize=50_000, **options)
    literal = explain(model, reference, query, sampleSize=400_000, sampling="random", **options)
    assert estimates(tilted).tolist() == pytest.approx(estimates(literal).tolist(), abs=0.008)
    assert fidelity(tilted)["ExplainerRMSE"] == pytest.approx(fidelity(literal)["ExplainerRMSE"], rel=0.02)


def test_the_path_enters_terms_as_scikit_learns_lasso_does():
    generator, grams, moments, expected, drops = np.random.default_rng(1), [], [], [], 0
    for _ in range(60):
        terms = generator.normal(size=(30, 8)) @ (np.eye(8) + 0.7 * generator.normal(size=(8, 8)))
        terms /= np.linalg.norm(terms, axis=0)
        grams.append(terms.T @ terms)
        moments.append(terms.T @ generator.normal(size=30))
        path = lars_path_gram(moments[-1], grams[-1], n_samples=30, method="lasso")[2]
        if path.shape[1] <= 16:
            expected.append((np.abs(path) > 1e-12).argmax(axis=1).argsort())
            drops += path.shape[1] > 9
        else:
            del grams[-1], moments[-1]
    found = entry_order(np.array(grams), np.array(moments), np.ones((len(grams), 8), bool))
    assert drops > 10
    np.testing.assert_array_equal(found, expected)


def test_the_chosen_inputs_are_refitted_without_penalty():
    reference = normal_frame("abcd")
    options = {"maxEffects": 2, "sampling": "random", "diagnostics": {"samples": True}}
    result = explain(lambda d: 3 * d["a"] - 2 * d["c"] + np.tanh(d["b"]), reference, reference[:1], **options)
    rows = result["samples"]
    refit = LinearRegression().fit(rows[["a", "c"]], rows["Prediction"], sample_weight=rows["Weight"])
    assert estimates(result).tolist() == pytest.approx(
        [refit.intercept_, refit.coef_[0], 0, refit.coef_[1], 0]
    )
