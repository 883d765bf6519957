"""`CenteredContribution` against Shapley values that are known independently."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestRegressor

from lime_cli.analyses.shapley import rounds
from tests.analyses.lime.explaining import Recorder, explain, fidelity, normal_frame

PEOPLE = normal_frame("abcd", 120).assign(job=["clerk", "clerk", "mgr", "self"] * 30)
QUERY = {"a": 1.3, "b": -0.5, "c": 1.0, "d": 0.2, "job": "mgr"}


def tangled(d):
    return np.tanh(d["a"] * d["b"] + d["c"] * (d["job"] == "mgr")) + np.maximum(d["a"], d["c"])


def shares(result, column="CenteredContribution"):
    return result["parameter_estimates"].groupby("Variable", sort=False)[column].sum().drop("Intercept")


def by_enumeration(model, reference, query):
    def worth(own):
        return np.mean(model(reference.assign(**{name: query[name] for name in own})))

    def share(name, others):
        subsets = (some for size in range(len(others) + 1) for some in combinations(others, size))
        return sum((worth((*s, name)) - worth(s)) / comb(len(others), len(s)) for s in subsets) / len(query)

    return pd.Series({name: share(name, [other for other in query if other != name]) for name in query})


@pytest.mark.parametrize("options", [{}, {"exponentialKernel": 0.3}, {"maxEffects": 1}], ids=str)
def test_shares_are_the_models_own_whatever_the_surrogate(options):
    result, right = explain(tangled, PEOPLE, QUERY, **options), by_enumeration(tangled, PEOPLE, QUERY)
    assert ((shares(result) - right).abs() <= 3 * shares(result, "ContributionStdErr") + 1e-12).all()
    assert shares(result, "ContributionStdErr").max() < 0.03 and shares(result)["d"] == 0
    assert fidelity(result)["Baseline"] == pytest.approx(tangled(PEOPLE).mean())
    assert fidelity(result)["Baseline"] + shares(result).sum() == pytest.approx(
        fidelity(result)["ModelPrediction"]
    )
    levels = result["parameter_estimates"].query("Variable == 'job' and CenteredContribution != 0")
    assert levels["Level"].tolist() == ["mgr"]


def test_an_additive_model_with_a_long_tail_gets_each_term_less_its_mean():
    generator = np.random.default_rng(2)
    reference = pd.DataFrame({"late": generator.poisson(0.3, 3000), "loan": generator.lognormal(0, 2, 3000)})
    reference["z"] = generator.normal(size=3000)
    terms = {"late": lambda v: np.minimum(v, 3), "loan": lambda v: 0.1 * v, "z": np.square}
    query = {"late": 8, "loan": 2.0, "z": 0.5}
    found = shares(explain(lambda d: sum(term(d[name]) for name, term in terms.items()), reference, query))
    right = [term(query[name]) - term(reference[name]).mean() for name, term in terms.items()]
    assert found.tolist() == pytest.approx(right, abs=1e-3)


def test_standard_errors_cover_an_interaction_with_rare_reference_rows():
    reference = normal_frame("xyz", 3000).assign(flag=np.arange(3000) % 400 == 0)
    query = {"x": 5.0, "y": 0.0, "z": 0.0, "flag": False}

    def model(d):
        return 60 * d["flag"].astype(float) * (d["x"] > 4) + d["y"]

    right = by_enumeration(model, reference, query)
    for seed in range(10):
        result = explain(model, reference, query, seed=seed)
        assert ((shares(result) - right).abs() <= 3 * shares(result, "ContributionStdErr") + 1e-9).all()
        assert shares(result)["flag"] == pytest.approx(right["flag"], rel=0.3)


def test_reasons_are_the_same_numbers():
    result = explain(tangled, PEOPLE, QUERY, reasons={"direction": "up"})
    effects = result["reason_effects"].set_index("Variable")
    assert effects["Effect"].to_dict() == shares(result).to_dict()
    assert effects["StdErr"].to_dict() == shares(result, "ContributionStdErr").to_dict()


@pytest.mark.parametrize("is_classifier", [False, True])
def test_trees_on_their_own_scale_get_exact_shares(is_classifier):
    reference, query = PEOPLE[list("abcd")], {name: QUERY[name] for name in "abcd"}
    if is_classifier:
        model = HistGradientBoostingClassifier(max_iter=20, min_samples_leaf=5).fit(
            reference, tangled(PEOPLE) > 0.5
        )
        predict, options = model.decision_function, {"predictedTarget": 1, "scale": "logOdds"}
    else:
        model = RandomForestRegressor(10, max_depth=5, random_state=0).fit(reference, tangled(PEOPLE))
        predict, options = model.predict, {}
    result = explain(model, reference, query, reasons={"direction": "up"}, **options)
    assert shares(result).tolist() == pytest.approx(
        by_enumeration(predict, reference, query).tolist(), abs=1e-9
    )
    assert not shares(result, "ContributionStdErr").any() and result["reason_gaps"]["Orderings"].item() == 0


@pytest.mark.parametrize(("inputs", "most"), [(3, 5000), (14, 5000), (120, 7500)])
def test_a_query_costs_about_the_sample_size(inputs, most):
    reference, costs = normal_frame([f"x{n}" for n in range(inputs)], 50), []
    for queries in (30, 31):
        sizes = []
        explain(
            lambda d, sizes=sizes: sizes.append(len(d)) or d["x0"] * d["x1"], reference, reference[:queries]
        )
        costs.append(sum(sizes))
    assert 1000 < costs[1] - costs[0] <= most


def test_hours_and_minutes_give_the_same_explanation():
    hours = normal_frame("xz").assign(time=np.random.default_rng(0).integers(0, 80, 400))
    found = []
    for unit in (1, 60):
        model = Recorder(lambda d, unit=unit: np.tanh(d["time"] / unit / 20 + d["x"]) * d["z"])
        reference = hours.assign(time=hours["time"] * unit)
        found.append(explain(model, reference, reference[:1])["parameter_estimates"].set_index("Variable"))
    assert found[0].loc["time", "Estimate"] == pytest.approx(60 * found[1].loc["time", "Estimate"])
    same = ["StandardizedEstimate", "Contribution", "CenteredContribution", "ContributionStdErr"]
    pd.testing.assert_frame_equal(found[0][same], found[1][same])


def test_among_many_inputs_close_leaders_get_more_draws(monkeypatch):
    reference = normal_frame([f"x{number:03}" for number in range(120)])
    weights = np.array([4, 4, 4, *[0.3] * 117])
    queries = reference[:12]

    def model(rows):
        return (rows[list(reference)].to_numpy() @ weights) ** 2

    def shares(rows, seeds):
        results = [explain(model, reference, rows, seed=seed) for seed in seeds]
        estimates = pd.concat(result["parameter_estimates"] for result in results)
        found = estimates["CenteredContribution"][estimates["Variable"] != "Intercept"]
        flags = pd.concat(result["explainer_fidelity"]["Flags"] for result in results)
        return found.to_numpy().reshape(-1, 120), flags.str.contains("too close").to_numpy()

    # Of a squared sum, an input's share is its part of the difference, times the sum of both sums.
    own, others = queries.to_numpy() * weights, reference.to_numpy() * weights
    truth = ((own[:, None] - others) * (own.sum(1)[:, None] + others.sum(1))[..., None]).mean(axis=1)
    seeds = [1, 2, 3, 4]  # queries share their draws, so one seed shows little
    refined, is_close = shares(queries, seeds)
    with monkeypatch.context() as patch:
        patch.setattr(rounds, "_SHARE_FOR_LEADERS", 0)
        rough, was_close = shares(queries, seeds)
    before, after = (
        np.abs(found - np.tile(truth, (4, 1)))[was_close, :3].mean() for found in (rough, refined)
    )
    assert is_close.sum() < was_close.sum() / 2 and after < 0.75 * before
    np.testing.assert_array_equal(refined[~was_close], rough[~was_close])
    one = was_close.argmax()
    np.testing.assert_allclose(shares(queries[one : one + 1], [1])[0][0], refined[one], atol=1e-9)
