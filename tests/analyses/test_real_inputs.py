"""Special codes, derived columns, constraints and ordered levels, in every analysis."""

import numpy as np
import pandas as pd
import pytest

import lime_cli
from lime_cli.data.special import find_codes
from tests.analyses.lime.explaining import Recorder, estimates, fidelity
from tests.analyses.lime.explaining import explain_by_default as explain

_random = np.random.default_rng(3)
GRADES = ["poor", "fair", "good", "fine", "top"]
BOOK = pd.DataFrame(
    {
        "late": np.where(_random.random(600) < 0.15, _random.choice([-9, -8], 600), _random.poisson(1, 600)),
        "loan": _random.integers(50, 400, 600) * 100,
        "value": _random.uniform(45_000, 90_000, 600).round(),
        "limit": _random.integers(20, 100, 600) * 100,
        "grade": _random.choice(GRADES, 600),
    }
)
BOOK["balance"] = (BOOK["limit"] * _random.uniform(0.4, 1, 600)).round()
BOOK["ltv"] = (BOOK["loan"] / BOOK["value"]).round(3)
ORDINAL = {"variables": "grade", "level": "ordinal", "levels": GRADES}
RULES = {
    "input": [
        {"variables": "late", "special": {-9: "No file", -8: "Too old"}},
        ORDINAL,
        "loan",
        "value",
        "limit",
        "balance",
    ],
    "derived": {"ltv": "LOAN / value"},
    "constraints": ["balance <= limit"],
}


def risk(d):
    points = np.where(d["late"] < 0, 1, 0.6 * d["late"]) + 3 * d["ltv"] + 2 * d["balance"] / d["limit"]
    return 1 / (1 + np.exp(3 - points + 0.3 * d["grade"].map(GRADES.index)))


def with_loan(d):
    return risk(d) * (0.9 + d["loan"] / 1e6 + d["value"] / 1e7)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"exponentialKernel": 1},
        {"representation": "bins"},
        {"sampling": "reference"},
        {"reasons": {"baseline": "best"}},
    ],
    ids=str,
)
def test_no_analysis_sends_an_impossible_row(options):
    model, what_if = (
        Recorder(risk),
        {"variables": ["late", "loan", "limit", "balance", "grade"], "goal": {"below": 0.3}},
    )
    others = {"reasons": {"orderings": 64}, "whatIf": what_if, "partialDependence": {"sampleSize": 40}}
    result = explain(model, BOOK, BOOK[:12], sampleSize=600, **RULES | others | options)
    seen = model.seen
    assert not len(result["rejected_rows"]) and (seen["balance"] <= seen["limit"]).all()
    assert ((seen["late"] >= 0) | seen["late"].isin([-9, -8])).all()
    assert np.allclose(seen["ltv"], seen["loan"] / seen["value"], atol=5.001e-4, equal_nan=True)
    assert "ltv" not in set(result["parameter_estimates"]["Variable"])
    fit, shares = result["explainer_fidelity"], result["parameter_estimates"].groupby("QueryID", sort=False)
    assert (fit["Baseline"] + shares["CenteredContribution"].sum().to_numpy()).tolist() == pytest.approx(
        risk(BOOK[:12]).tolist()
    )


def test_every_suggestion_reaches_the_goal_when_rescored():
    what_if = {"variables": ["late", "loan", "limit", "balance", "grade"], "goal": {"below": 0.3}}
    what_if["direction"] = {"grade": "up"}
    found = explain(risk, BOOK, BOOK[:60], surrogate=False, whatIf=what_if, **RULES)["suggestions"].query(
        "Variable != ''"
    )
    assert set(found["Variable"]) == set(what_if["variables"])
    for change in found.itertuples():
        row = BOOK.iloc[[int(change.QueryID) - 1]].copy()
        for name, value in [(change.Variable, change.Value), (change.Variable2, change.Value2)]:
            if name == "grade":
                assert GRADES.index(value) > GRADES.index(row["grade"].item())
            row = row.assign(**{name: value if name == "grade" else float(value)}) if name else row
        row["ltv"] = (row["loan"] / row["value"]).round(3)
        assert risk(row).item() == pytest.approx(change.NewPrediction) and change.NewPrediction < 0.3
        assert row["balance"].item() <= row["limit"].item() and not change.Value.startswith("-")
    steps = found.query("Variable == 'grade' and Variable2 == ''")
    assert (
        steps["Distance"].tolist()
        == (steps["Value"].map(GRADES.index) - steps["QueryValue"].map(GRADES.index)).tolist()
    )


def test_a_code_gives_the_same_shares_and_reasons_as_a_blank():
    blank = BOOK[["late", "loan", "value"]].where(BOOK["late"].ge(0), axis=0).assign(loan=BOOK["loan"])

    def model(d):
        d = d.replace(-999, np.nan)
        return 1 / (1 + np.exp(-d["late"].fillna(2) * d["loan"] / d["value"].fillna(5e4)))

    with_blanks, with_codes = (
        explain(model, book, book[:30], reasons={}) for book in (blank, blank.fillna(-999))
    )
    assert with_codes["inputs"]["Special"].tolist() == ["-999", "", "-999"]
    for name, labels in {"parameter_estimates": ["Level"], "reasons": ["QueryValue", "Text"]}.items():
        pd.testing.assert_frame_equal(
            with_blanks[name].drop(columns=labels), with_codes[name].drop(columns=labels)
        )
    assert set(with_codes["parameter_estimates"]["Level"]) == {"", "(code -999)"}


def test_a_code_appears_by_its_label_and_levels_in_their_order():
    query = BOOK.query("late == -9 and grade == 'fair'")[:1]
    result = explain(
        risk, BOOK, query, reasons={}, whatIf={}, partialDependence={"variables": ["late", "grade"]}, **RULES
    )
    assert estimates(result)["late No file"] > 0 and "late: No file" in result["reasons"]["Text"].tolist()
    for name in ("partial_dependence", "what_if"):
        curves = result[name].groupby("Variable")
        assert curves.get_group("grade")["Value"].tolist() == GRADES
        late = curves.get_group("late")
        assert late["Value"].tolist()[-2:] == ["No file", "Too old"] and late["Number"].min() == 0


@pytest.mark.parametrize("width", ["auto", 1])
def test_neighbouring_levels_are_drawn_more_often(width):
    query = BOOK.query("grade == 'poor'")[:1]
    result = explain(risk, BOOK, query, exponentialKernel=width, diagnostics={"samples": True}, **RULES)
    counts = result["samples"]["grade"].value_counts()
    assert counts["fair"] > 2 * counts["top"] > 0


def test_rows_do_not_pile_on_a_constraint_and_a_query_that_breaks_it_is_flagged():
    near = BOOK[:1].assign(balance=BOOK["limit"][0] - 30)
    rows = explain(risk, BOOK, near, diagnostics={"samples": True}, **RULES)["samples"]
    assert (rows["balance"] == rows["limit"]).sum() <= 2 and rows["balance"].nunique() > 50
    over = explain(risk, BOOK, near.assign(balance=near["limit"] + 1), **RULES)
    assert "breaks a constraint: balance <= limit" in fidelity(over)["Flags"]


def test_a_derived_column_is_checked_and_need_not_be_stored():
    stale = BOOK[:2].assign(ltv=[BOOK["ltv"][0], 0.01])
    assert "ltv is not LOAN / value" in explain(risk, BOOK, stale, **RULES)["rejected_rows"]["Cause"].item()
    without = explain(risk, BOOK, BOOK[:1].drop(columns="ltv"), derived=RULES["derived"])
    assert fidelity(without)["ModelPrediction"] == pytest.approx(risk(BOOK[:1]).item())
    assert estimates(without)["loan"] > 0 > estimates(without)["value"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"derived": {"ltv": "loan * value"}},
            r"contradict loan \* value\. In row 1, loan is \d+, value is \d+",
        ),
        ({"derived": {"ltv": "__import__('os').getpid()"}}, "must be made of columns"),
        ({"derived": {"ltv": "loan.real"}}, "must be made of columns"),
        ({"derived": {"ltv": "loan / worth"}}, "no column worth"),
        ({"derived": {"ltv": "ltv + 0"}}, "before it is derived"),
        ({"derived": {"ltv": "loan / value"}, "input": "ltv"}, "goes to its sources"),
        ({"constraints": "balance == limit"}, "an equation goes in derived"),
        ({"constraints": "balance > limit"}, "of the reference rows break"),
        ({"input": {"variables": "grade", "level": "ordinal"}}, "list its levels in order"),
        ({"input": ORDINAL | {"levels": GRADES[1:]}}, r"does not list \(poor\)"),
        (
            {"whatIf": {"variables": "loan", "goal": {"below": 0.1}}},
            "stale; add derived: {ltv: loan / value}",
        ),
    ],
)
def test_wrong_rules_are_refused(keys, message):
    with pytest.raises(lime_cli.LimeError, match=message):
        explain(with_loan, BOOK, BOOK[:1], **keys)


def test_no_suggestion_leaves_an_undeclared_column_stale():
    result = explain(
        with_loan,
        BOOK,
        BOOK[:20],
        surrogate=False,
        whatIf={"variables": ["loan", "late"], "goal": {"below": 0.3}},
    )
    assert set(result["suggestions"]["Variable"]) == {"", "late"} and "add derived" in result.notes[-1]


def test_columns_that_a_function_does_not_read_are_no_inputs():
    book = BOOK.assign(
        sex=_random.choice(["f", "m"], 600), bad=_random.integers(0, 2, 600), rare=np.arange(600) == 5
    )
    spec = {"referenceData": book, "model": lambda d: d["loan"] / 1e5 + d["rare"] * (d["loan"] > 1e9)}
    for result in (
        lime_cli.run(spec | {"data": book[:1]}),
        lime_cli.Explainer(spec).explain(book[["loan", "rare"]][:1]),
    ):
        assert result["inputs"]["Variable"].tolist() == ["loan", "rare"]


@pytest.mark.parametrize(
    ("amounts", "extra", "codes"),
    [
        (_random.poisson(0.5, 900), [-999] * 9, [-999]),
        (_random.poisson(0.5, 900), [-1] * 90, [-1]),
        (_random.poisson(0.5, 900), [96] * 3 + [98] * 30, [96, 98]),
        (_random.integers(0, 84, 900), [-7, -8, -9] * 50 + [9999] * 9, [-9, -8, -7, 9999]),
        (_random.normal(0, 20, 900), [-999] * 9, [-999]),
        (_random.normal(5e4, 900, 900), [0] * 90, []),
        (_random.lognormal(9, 1, 900).clip(max=5e4), [], []),
        (_random.uniform(0, 41_000, 900), [99_999] * 9, []),
        (_random.normal(size=900), [5e4], []),
        (_random.integers(-1, 9, 900), [], []),
        (_random.integers(-3, 9, 900), [], []),
        (_random.binomial(8, 0.4, 900) - 1, [], []),
        (_random.choice([-1, 0, 1], 900), [], []),
        (_random.choice([-10, 0, 10, 20], 900), [], []),
        (_random.choice([12, 24, 36, 360], 900), [], []),
    ],
)
def test_codes_are_told_from_zeros_caps_and_ordinary_values(amounts, extra, codes):
    assert find_codes(*np.unique(np.r_[amounts, extra].astype(float), return_counts=True)) == codes


def test_an_optbinning_scorecard_gives_its_own_points():
    optbinning = pytest.importorskip("optbinning")
    from sklearn.linear_model import LogisticRegression

    book = BOOK.assign(
        sex=_random.choice(["f", "m"], 600), bad=(_random.random(600) < risk(BOOK)).astype(int)
    )
    names = ["late", "ltv", "grade"]
    process = optbinning.BinningProcess(names, categorical_variables=["grade"], special_codes=[-9, -8])
    card = optbinning.Scorecard(process, LogisticRegression(), "min_max", {"min": 300, "max": 850})
    card.fit(book[names], book["bad"], metric_special="empirical")
    assert explain(card, book, book[:1], predictedTarget=1)["inputs"]["Variable"].tolist() == [
        "late",
        "grade",
        "ltv",
    ]

    options = {"decision": {"adverseBelow": 900}, "reasons": {"baseline": "best"}, "surrogate": False}
    result = explain(lambda d: card.score(d), book, book[:25], **options)
    effects = result["reason_effects"].pivot_table("Effect", "QueryID", "Variable", sort=False)
    table, bins = (
        card.table(),
        card.binning_process_.transform(book[:25], "indices", metric_special="empirical"),
    )
    for name in names:
        points = table.query("Variable == @name and Bin != 'Missing'")["Points"].to_numpy()
        assert effects[name].tolist() == pytest.approx((points[bins[name]] - points.max()).tolist(), abs=1e-9)


def test_an_ice_curve_has_a_gap_where_its_row_would_break_a_constraint():
    spec = {"referenceData": BOOK, "model": with_loan, "partialDependence": {"variables": ["balance"]}}
    curves = lime_cli.run(spec | RULES).ice_curves
    is_over = curves["Number"].to_numpy() > BOOK["limit"].to_numpy()[curves["Row"] - 1]
    assert is_over.any() and (curves["Prediction"].isna() == is_over).all()
    assert (curves["CenteredPrediction"].isna() == is_over).all()


def test_a_constraint_does_not_bend_the_average_of_a_rising_model():
    spec = {"referenceData": BOOK, "model": with_loan, "partialDependence": {"variables": ["balance"]}}
    assert (np.diff(lime_cli.run(spec | RULES).partial_dependence["MeanPrediction"]) > 0).all()


def test_the_lenders_wording_comes_before_the_label_of_a_code():
    spec = {"data": BOOK[BOOK["late"] == -9][:5], "referenceData": BOOK, "model": with_loan} | RULES
    reasons = lime_cli.run(
        spec | {"reasons": {"text": {"late": {"text": "Late", "missing": "No history"}}}}
    ).reasons
    assert set(reasons.query("Variable == 'late'")["Text"]) == {"No history"}
