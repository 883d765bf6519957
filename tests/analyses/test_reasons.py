import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from lime_cli.analyses import context
from lime_cli.errors import LimeError, SpecError
from lime_cli.output.console.explanations import of_queries
from tests.analyses.support import normal, refusing_missing, run


def explain(model, reference, queries, keys=None, **options):
    return run(model, reference, queries, reasons=options, **keys or {})


def tangled(rows):
    return expit(rows.a * rows.b * rows.c + np.maximum(rows.d, rows.a) - rows.b**2)


def exact(model, reference, query, players):
    """The definition: each player's step, averaged over every ordering and every reference row."""
    effects = dict.fromkeys(players, 0.0)
    orderings = list(itertools.permutations(players))
    for ordering in orderings:
        rows = reference.copy()
        for player in ordering:
            before = model(rows).mean()
            rows = rows.assign(**{name: query[name] for name in player})
            effects[player] += (model(rows).mean() - before) / len(orderings)
    return np.array(list(effects.values()))


@pytest.mark.parametrize("groups", [{}, {"both": ["a", "b"]}])
def test_effects_match_exact_enumeration_and_add_up(groups):
    reference, queries = normal("abcd"), normal("abcd", 3, seed=1)
    result = explain(tangled, reference, queries, groups=groups, orderings=4000)
    players = ["ab", "c", "d"] if groups else list("abcd")
    expected = np.concatenate([exact(tangled, reference, query, players) for _, query in queries.iterrows()])
    effects, gaps = result["reason_effects"], result["reason_gaps"]
    assert (abs(effects.Effect - expected) < 4 * effects.StdErr).all()
    assert effects.StdErr.max() < 0.003
    np.testing.assert_allclose(gaps.Gap, tangled(queries) - tangled(reference).mean(), atol=1e-12)
    np.testing.assert_allclose(effects.groupby("QueryID").Effect.sum(), gaps.Gap, atol=1e-12)


@pytest.mark.filterwarnings("ignore")
def test_effects_match_shaps_exact_explainer():
    shap = pytest.importorskip("shap")
    reference, queries = normal("abcd", 100), normal("abcd", 3, seed=1)
    expected = shap.ExactExplainer(tangled, reference)(queries, silent=True).values.ravel()
    effects = explain(tangled, reference, queries, orderings=20_000)["reason_effects"]
    np.testing.assert_allclose(effects.Effect, expected, atol=0.002)


def test_standard_errors_are_the_size_of_the_errors():
    reference, queries = normal("abcd", 3000), normal("abcd", 4, seed=1)
    runs = [explain(tangled, reference, queries, {"seed": seed}, orderings=256) for seed in range(12)]
    effects, errors = (np.array([r["reason_effects"][name] for r in runs]) for name in ("Effect", "StdErr"))
    assert np.mean(effects.std(axis=0, ddof=1) / errors.mean(axis=0)) == pytest.approx(0.95, abs=0.2)


def test_among_many_inputs_further_draws_sharpen_the_leading_effects():
    names = [f"x{place}" for place in range(45)]
    triples = [names[start : start + 3] for start in range(0, 45, 3)]
    terms = [lambda rows, triple=triple: np.tanh(rows[triple].to_numpy()).prod(axis=1) for triple in triples]
    reference, queries = normal(names), normal(names, 3, seed=1)
    result = explain(lambda rows: sum(term(rows) for term in terms), reference, queries)
    expected = [
        exact(f, reference[triple], query, [(n,) for n in triple])
        for _, query in queries.iterrows()
        for f, triple in zip(terms, triples, strict=True)
    ]
    effects, gaps = result["reason_effects"], result["reason_gaps"].set_index("QueryID")
    misses = (effects.Effect - np.concatenate(expected)) / effects.StdErr
    assert misses.abs().max() < 4.5 and misses.std() < 1.2
    np.testing.assert_allclose(effects.groupby("QueryID").Effect.sum(), gaps.Gap, atol=1e-12)
    longer = gaps.index[gaps.Orderings > 256]
    reasons = result["reasons"][result["reasons"].QueryID.isin(longer)]
    assert len(longer) and reasons.StdErr.median() < 0.7 * effects.StdErr.median()


def test_default_wording_rounds_long_numbers():
    result = explain(lambda r: r.a + 400 * r.b, normal("ab"), {"a": [441.10941029359], "b": 0.123456789})
    assert list(result["reasons"].Text) == ["a is 441.11", "b is 0.12346"]
    assert list(result["reasons"].QueryValue) == ["441.10941029359", "0.123456789"]


def test_a_saturated_input_comes_first_although_its_slope_is_zero():
    reference = normal("x").assign(delinq=np.random.default_rng(0).poisson(0.5, 400))
    result = explain(
        lambda r: 0.2 * np.minimum(r.delinq, 3) + 0.1 * r.x, reference, {"x": [1.0], "delinq": 9}
    )
    assert list(result["reasons"].Text) == ["delinq is 9", "x is 1"]


def test_a_shallow_input_far_out_beats_a_steep_one_at_its_average():
    reference = normal(["steep", "shallow"])
    queries = {"steep": [reference.steep.mean()], "shallow": 3.0}
    reasons = explain(lambda r: 10 * r.steep + 0.1 * r.shallow, reference, queries)["reasons"]
    assert list(reasons.Variable) == ["shallow"]
    assert reasons.Effect.item() == pytest.approx(0.1 * (3 - reference.shallow.mean()))


def test_age_as_birth_year_gives_the_same_reasons():
    def by_year(rows):
        return rows.assign(a=2020 - rows.a)

    reference, queries = normal("abcd"), normal("abcd", 5, seed=1)
    ages = explain(tangled, reference, queries)["reasons"]
    years = explain(lambda r: tangled(by_year(r)), by_year(reference), by_year(queries))["reasons"]
    columns = ["QueryID", "Rank", "Variable", "Effect", "StdErr"]
    pd.testing.assert_frame_equal(ages[columns], years[columns])


def test_two_drivers_give_two_reasons_unless_slight_ones_are_asked_for():
    def names(**options):
        model, queries = lambda r: expit(2 * r.a + r.b + 0.001 * r.c), dict.fromkeys("abcdef", (2.0,))
        return "".join(explain(model, normal("abcdef"), queries, **options)["reasons"].Variable)

    assert (names(), names(minShare=0), names(count=1), names(direction="down")) == ("ab", "abc", "a", "")


def test_a_near_tie_for_the_last_place_is_flagged():
    reference = normal("abc") - normal("abc").mean()
    queries = {"a": 3.0, "b": 1.0, "c": [0.99, 0.5]}
    result = explain(lambda r: r.a + r.b + r.c, reference, queries, count=2)
    assert list(result["reasons"].Flags) == ["", "near tie: b, c", "", ""]
    assert list(result["reason_gaps"].Flags) == ["near tie: b, c", ""]
    assert "* Too close to rank: b, c." in of_queries(result)


def test_an_answer_depends_on_no_other_query_and_on_no_block_size(monkeypatch):
    reference, queries = normal("abcd"), normal("abcd", 25, seed=1)
    together = explain(tangled, reference, queries)
    counts = together["reason_gaps"].Orderings
    assert counts.nunique() > 1
    monkeypatch.setattr(context, "_ROWS_PER_CALL", 1500)
    for query in (counts.argmin(), counts.argmax()):
        alone = explain(tangled, reference, queries[query : query + 1])["reason_effects"]
        among = together["reason_effects"][4 * query : 4 * query + 4]
        np.testing.assert_allclose(alone[["Effect", "StdErr"]], among[["Effect", "StdErr"]], atol=1e-12)


def test_groups_and_wording():
    reference = normal("abcd")
    queries = {"a": [2.0, np.nan], "b": [2.0, np.nan], "c": [3.0, np.nan], "d": [1.0, np.nan]}
    text = {"history": {"text": "Poor history", "missing": "No history"}, "C": "Too much debt"}

    def model(rows):
        return rows.fillna({"a": 2, "b": 2, "c": 3, "d": 1}).sum(axis=1)

    reasons = explain(model, reference, queries, groups={"History": ["A", "b"]}, text=text)["reasons"]
    assert list(reasons.Variable[:3]) == ["History", "c", "d"]
    assert list(reasons.QueryValue[:3]) == ["a=2, b=2", "3", "1"]
    assert list(reasons.Text) == [
        *("Poor history", "Too much debt", "d is 1"),
        *("No history", "c is missing", "d is missing"),
    ]


def test_levels_weights_and_several_targets():
    def model(rows):
        risk = rows.job.map({"u": 0, "v": 1, "new": 5}).fillna(2) + rows.a
        return pd.DataFrame({"bad": risk, "good": -risk})

    reference = pd.DataFrame({"job": ["u", "v", None], "a": [0.0, 1, 2], "w": [2, 1, 1]})
    keys = {"weight": "w", "predictedTarget": ["bad", "good"]}
    result = explain(model, reference, {"job": ["new"], "a": 0.0}, keys)
    np.testing.assert_allclose(result["reason_effects"].Effect, [4.25, -0.75, -4.25, 0.75])
    assert result["reasons"][["Target", "Text"]].to_numpy().tolist() == [
        ["bad", "job is new"],
        ["good", "a is 0"],
    ]


def test_a_cutoff_compares_with_the_rows_that_score_nearest_to_it():
    reference = normal("ab")
    near = reference.loc[(reference.a + reference.b - 1).abs().nsmallest(40).index]
    result = explain(
        lambda r: r.a + r.b, reference, {"a": [2.0], "b": 0.0}, baseline={"cutoff": 1, "share": 0.1}
    )
    np.testing.assert_allclose(result["reason_effects"].Effect, [2, 0] - near.mean())


def test_columns_that_are_not_inputs_keep_the_querys_values():
    reference = normal("a")
    result = explain(lambda r: r.a * r.b, reference, {"a": [1.0, 1.0], "b": [2.0, 5.0]}, {"input": "a"})
    np.testing.assert_allclose(result["reason_gaps"].Baseline, reference.a.mean() * np.array([2, 5]))
    np.testing.assert_allclose(result["reasons"].Effect, result["reason_gaps"].Gap)


def test_an_effect_that_rests_on_one_rare_row_is_found():
    reference = normal("ab", 20_000).assign(rare=np.arange(20_000) == 7)
    queries = {"a": [1.0], "b": 1.0, "rare": False}
    result = explain(lambda r: r.a + 1e5 * r.rare.astype(float), reference, queries, orderings=64)
    effects = result["reason_effects"]
    assert effects.Effect.sum() == pytest.approx(result["reason_gaps"].Gap.item())
    assert effects.Effect.tolist() == pytest.approx([1 - reference.a.mean(), 0, -5])


def test_refused_reference_rows_and_imputed_values_are_flagged():
    reference = normal("ab")
    reference.loc[:99, "a"] = np.nan
    model = refusing_missing(lambda r: r.a + r.b, "a")
    gap = explain(model, reference, {"a": [np.nan], "b": 2.0}, {"impute": "mean"})["reason_gaps"].iloc[0]
    assert gap.Baseline == pytest.approx(model(reference[100:]).mean())
    assert gap.Flags == "imputed value: a; reference rows left out: a"


def test_a_few_reference_rows_that_cannot_be_scored_are_left_out_and_many_stop_the_run():
    reference = pd.concat([normal("a"), pd.DataFrame({"a": [-50.0]})])
    gaps = explain(lambda r: r.a.where(r.a > -40), reference, {"a": [1.0]})["reason_gaps"]
    assert gaps.Baseline.item() == pytest.approx(reference.a[:-1].mean())
    with pytest.raises(LimeError, match="need the scores of the reference rows"):
        explain(lambda r: r.a.where(r.a > 0), reference, {"a": [9.0]}, {"exponentialKernel": 0.1})


def test_a_constant_model_gives_no_reason():
    result = explain(lambda r: np.full(len(r), 0.1), normal("ab"), {"a": [1.0], "b": 1.0})
    assert result["reasons"].empty
    assert "No input pushes the score up." in of_queries(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"g": ["a", "x"]}}, "x is not the name of one input"),
        ({"groups": {"g": "a", "h": "A"}}, "listed twice"),
        ({"groups": {"b": "a"}}, "name of an input outside the group"),
        ({"text": {"x": "High"}}, "x is not the name of one input or group"),
        ({"baseline": {"cutoff": 600}}, "choose a cutoff in that range"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(SpecError, match=message):
        explain(lambda r: r.a, normal("ab"), normal("ab", 1), **options)


def test_first_reasons_on_hmeq_agree_across_seeds_or_are_flagged(real_data):
    from sklearn.ensemble import HistGradientBoostingClassifier

    loans = pd.read_csv(real_data / "hmeq.csv").select_dtypes("number")
    inputs = loans.drop(columns="BAD")
    model = HistGradientBoostingClassifier(max_iter=15, random_state=0).fit(inputs, loans.BAD)
    declined = inputs[model.predict(inputs) == 1][::12]
    runs = (explain(model, inputs, declined, {"seed": seed, "predictedTarget": 1}) for seed in (1, 2))
    one, other = (run["reasons"].query("Rank == 1").set_index("QueryID") for run in runs)
    differs = one.Variable != other.Variable
    assert len(one) == len(declined) > 40
    assert differs.mean() <= 0.05
    assert (one.Flags[differs] != "").all()
