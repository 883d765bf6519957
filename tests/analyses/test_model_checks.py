"""Interactions and monotonicity, against formulas and against Friedman's H worked out in full."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

import lime_cli
from lime_cli.errors import LimeError
from tests.execution.support import Project, tables

ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 4)), columns=list("abcd"))


def run(model, rows=ROWS, **keys):
    return lime_cli.run({"referenceData": rows, "model": model, "input": list(rows), "nThreads": 1, **keys})


def strengths(result):
    return {row.Variable + row.Variable2: row.Strength for row in result.interactions.itertuples()}


def pair_curves(result):
    return [
        "".join(pair) for pair in result.dependence_summary[["Variable", "Variable2"]].to_numpy() if pair[1]
    ]


def products(rows):
    return 2 * rows.a * rows.b + rows.b * np.sign(rows.c) + 3 * rows.d**2


def friedman(model, names):
    """The root of the numerator of H, as a share of the score's standard deviation."""

    def dependence(columns):
        crossed = ROWS.iloc[np.tile(np.arange(len(ROWS)), len(ROWS))].reset_index(drop=True)
        scores = model(crossed.assign(**{name: ROWS[name].to_numpy().repeat(len(ROWS)) for name in columns}))
        return scores.to_numpy().reshape(len(ROWS), -1).mean(axis=1)

    return np.std(dependence(names) - dependence(names[0]) - dependence(names[1])) / np.std(model(ROWS))


def test_strength_agrees_with_friedmans_statistic():
    found = strengths(run(products, partialDependence={"interactions": True, "sampleSize": 8000, "nBins": 2}))
    assert list(found)[:2] == ["ab", "bc"] and list(found.values())[2:] == [0] * 4
    for pair in ("ab", "bc"):
        assert found[pair] == pytest.approx(friedman(products, pair), rel=0.07)


def test_the_standard_error_is_the_spread_over_seeds():
    options = {"variables": ["a", "b"], "interactions": True, "nBins": 2, "sampleSize": 300}
    found = pd.concat(run(products, partialDependence=options, seed=seed).interactions for seed in range(15))
    assert 0.5 < found["Strength"].std() / found["StdErr"].mean() < 1.5


def test_a_pair_that_needs_a_third_input_is_found():
    found = strengths(run(lambda rows: np.sign(rows.a * rows.b * rows.c), partialDependence={"nBins": 30}))
    assert [found[pair] for pair in ("ab", "ac", "bc", "ad")] == pytest.approx([1, 1, 1, 0], abs=0.15)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["ab", "bc"]),
        ({"pairs": 0}, []),
        ({"pairs": 5}, ["ab", "bc"]),
        ({"variables": [["b", "a"], "c"], "pairs": 1}, ["ba", "bc"]),
    ],
)
def test_the_strongest_pairs_get_curves(options, expected):
    assert pair_curves(run(products, partialDependence={"nBins": 4, **options})) == expected


@pytest.mark.parametrize("options", [{"variables": ["a", "b"]}, {"interactions": False}])
def test_pairs_can_be_left_alone(options):
    assert "interactions" not in run(products, partialDependence={"nBins": 3, **options})


def test_what_was_not_asked_for_adds_few_rows():
    def scored(**options):
        sizes = []
        run(lambda rows: sizes.append(len(rows)) or products(rows), rows, partialDependence=options)
        return sum(sizes)

    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 6)), columns=list("abcdef"))
    assert scored() < 1.25 * scored(interactions=False)


def test_among_many_inputs_the_pair_is_found():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 60))).add_prefix("x")
    result = run(
        lambda r: r.x57 * r.x59 + r.iloc[:, :50].sum(axis=1) / 10, rows, partialDependence={"nBins": 2}
    )
    assert pair_curves(result) == ["x57x59"]


def test_a_model_that_refuses_mixed_rows_fails_only_if_pairs_are_asked_for():
    rows = pd.DataFrame({"a": [0.0, 1, 0] * 9, "b": [0.0, 0, 1] * 9})
    options = {"grid": {"a": [0], "b": [0]}}

    def model(rows):
        return (rows.a + rows.b).where(rows.a + rows.b < 2)

    assert "interactions" not in run(model, rows, partialDependence=options)
    with pytest.raises(LimeError, match="pairs of inputs failed"):
        run(model, rows, partialDependence=options | {"interactions": True})


AGES = ROWS.assign(a=np.resize(np.arange(20.0, 70), len(ROWS)))


def dips(rows):
    """For rows with b over 1 it falls by 5 from a = 40 to 45."""
    return rows.a - 2 * (rows.b > 1) * (rows.a.clip(40, 45) - 40) - rows.c


def test_the_gate_names_the_input_the_range_and_the_share():
    result = run(dips, AGES, gates={"monotonic": {"A": "up", "c": "down", "d": "up"}})
    (verdict,), (first, *others) = result.verdicts, result.monotonicity.itertuples()
    share = (ROWS.b > 1).mean()
    assert (first.From, first.To, first.WorstFrom, first.WorstTo) == ("40", "45", "40", "45")
    assert (first.WrongShare, first.LargestReversal) == pytest.approx((share, 5))
    assert ROWS.b[int(first.WorstRow) - 1] > 1 and not any(row.WrongShare for row in others)
    assert not result.passed and f"a goes up, between 40 and 45, in {100 * share:.3g}%" in verdict.finding


def test_a_constrained_booster_passes_and_a_free_one_fails():
    noisy = ROWS.a + np.random.default_rng(1).normal(size=len(ROWS))
    for constraint, passes in (({"a": 1}, True), (None, False)):
        model = HistGradientBoostingRegressor(max_iter=20, monotonic_cst=constraint).fit(ROWS, noisy)
        assert run(model, gates={"monotonic": {"a": "up"}}).passed == passes


def test_rounding_is_no_reversal():
    def model(rows):
        return (rows.b.astype("float32") + rows.a.astype("float32")) - rows.a.astype("float32")

    assert run(model, gates={"monotonic": {"a": "up"}}).passed


def test_levels_without_an_order_are_refused():
    with pytest.raises(LimeError, match="no order"):
        run(products, ROWS.assign(job="x"), gates={"monotonic": {"job": "up"}})


def test_an_explainer_gives_the_same():
    keys = {"gates": {"monotonic": {"a": "up"}}, "partialDependence": {"nBins": 3}, "surrogate": False}
    whole = run(dips, AGES, data=AGES[:2], **keys)
    result = lime_cli.Explainer({"referenceData": AGES, "model": dips, "input": list(AGES), **keys}).explain(
        AGES[:2]
    )
    assert result.verdicts == whole.verdicts
    for name in ("monotonicity", "interactions", "partial_dependence"):
        pd.testing.assert_frame_equal(result[name], whole[name])


def test_a_resumed_run_keeps_its_verdict_and_its_tables(tmp_path):
    keys = {"gates": {"monotonic": {"a": "up", "b": "up"}}, "partialDependence": {"nBins": 3}}
    project = Project(tmp_path, nThreads=1, **keys)
    project.run(out=tmp_path / "whole")
    project.interrupt()
    assert any(path.name.startswith("survey") for path in project.checkpoints())
    ran = project.run()
    assert ran.exit_code == 1 and "falls as b goes up" in ran.output and "No pair of inputs" in ran.output
    assert tables(project.out) == tables(tmp_path / "whole")


def test_special_codes_are_no_amounts_and_ordered_levels_are():
    grades = ["poor", "fair", "good"]
    rows = AGES.assign(a=AGES.a.mask(AGES.b > 1, -9), grade=np.resize(grades, len(AGES)))
    inputs = [
        {"variables": ["a"], "special": [-9]},
        {"variables": ["grade"], "level": "ordinal", "levels": grades},
    ]

    def model(rows):
        return rows.a.replace(-9, 99) + rows.grade.map({"poor": 0, "fair": 5, "good": 3}).astype(float)

    keys = {"gates": {"monotonic": {"a": "up", "grade": "up"}}, "partialDependence": {"variables": ["a"]}}
    result = run(model, rows, input=inputs, **keys)
    assert result.monotonicity[["WrongShare", "From", "To"]].to_numpy().tolist() == [
        [0, "", ""],
        [1, "fair", "good"],
    ]
    assert result.ice_rows["Number"].isna().sum() == (rows.a == -9).sum()


def test_a_constraint_makes_no_reversal_and_no_interaction():
    rows = ROWS.assign(b=ROWS.a + ROWS.b.abs())
    keys = {"gates": {"monotonic": {"a": "up", "b": "up"}}, "partialDependence": {"nBins": 3}}
    result = run(lambda rows: rows.a + rows.b, rows, constraints=["a <= b"], **keys)
    assert result.passed and not result.interactions["Strength"].any()
