"""What a model is handed, and what is made of its answer."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC

from lime_cli.errors import ModelError, UsageError
from lime_cli.models.base import Model
from lime_cli.models.frames import build_frame
from lime_cli.models.scorer import ModelScorer, find_outputs
from lime_cli.models.targets import choose_targets
from lime_cli.rows import Codes, Numbers, Rows
from tests.models.support import AMOUNT, NUMERIC, PLAIN, STATUS, load, prepared, score

DAY = pd.Timestamp("2024-03-01")


def codes(used, *levels):
    return Codes(np.array([used]), np.array(levels, dtype=object))


@pytest.mark.parametrize(
    ("column", "kind", "values"),
    [
        (codes([1, 0], 2, 5, np.nan, "other"), "i", [5, 2]),
        (codes([0, 1], 2, np.nan), "f", [2, np.nan]),
        (codes([1, 0], False, True, np.nan), "b", [True, False]),
        (codes([0, 1], "2", np.nan), "O", ["2", np.nan]),
        (codes([1, 1], "a", np.nan), "O", [np.nan, np.nan]),
        (codes([0, 1], DAY, np.nan), "M", [DAY, pd.NaT]),
        (codes([1, 1], DAY, np.nan), "M", [pd.NaT, pd.NaT]),
        (Numbers(np.array([[3.0]]), whole=True), "i", [3, 3]),
        (Numbers(np.array([[3.0, np.nan]]), whole=True), "f", [3, np.nan]),
        (Numbers(np.array([[3.0, np.inf]]), whole=True), "f", [3, np.inf]),
    ],
)
def test_a_column_has_the_type_of_the_values_in_use(column, kind, values):
    built = build_frame(Model("", len), Rows((2, 2), {"x": column}))["x"]
    assert built.dtype.kind == kind
    pd.testing.assert_series_equal(built, pd.Series(values * 2, name="x", dtype=built.dtype))


def test_categories_keep_their_order_and_match_by_value_or_spelling():
    bins = pd.IntervalIndex.from_breaks([0, 1, 2])
    model = Model("", len, categorical={"code": pd.Index([9, 2]), "bin": bins})
    rows = Rows(
        (1, 3),
        {"code": Numbers(np.array([[2.0, 7, 9]])), "bin": codes([1, 0, 2], "(0, 1]", "(1, 2]", np.nan)},
    )
    frame = build_frame(model, rows)
    assert (frame["code"].cat.codes.tolist(), frame["bin"].cat.codes.tolist()) == ([1, -1, 0], [1, 0, -1])


def test_columns_go_by_name_and_dropped_ones_are_known():
    training = PLAIN.assign(id=range(len(PLAIN)), target=AMOUNT)
    branches = [("n", "passthrough", ["loan size"]), ("c", OneHotEncoder(), ["grade"]), ("x", "drop", ["id"])]
    pipeline = make_pipeline(ColumnTransformer(branches), LinearRegression()).fit(training, AMOUNT)
    model = load(pipeline)
    assert model.unused == {"ratio", "branch", "owner", "id", "target"}
    blank = training.assign(**dict.fromkeys(model.unused, np.nan)).iloc[:, ::-1]
    np.testing.assert_allclose(score(model, blank)[:, 0], pipeline.predict(training))


def test_an_encoder_that_learnt_none_as_a_level_gets_none():
    training = PLAIN.assign(grade=pd.Series([None if g == "B" else g for g in PLAIN.grade], dtype=object))
    pipeline = prepared(LinearRegression()).fit(training, AMOUNT)
    from_file = PLAIN.assign(grade=PLAIN.grade.mask(PLAIN.grade == "B"))
    np.testing.assert_allclose(score(load(pipeline), from_file)[:, 0], pipeline.predict(training))


def test_levels_are_not_claimed_past_a_step_that_may_change_them():
    banded = FunctionTransformer(lambda frame: frame.assign(ratio=np.where(frame.ratio > 0.5, "high", "low")))
    pipeline = make_pipeline(banded, OneHotEncoder(), LinearRegression()).fit(NUMERIC[["ratio"]], AMOUNT)
    assert (load(pipeline).columns, load(pipeline).levels) == (("ratio",), {})


class AddSquare(TransformerMixin, BaseEstimator):
    def fit(self, frame, target=None):
        return self

    def transform(self, frame):
        return frame.assign(square=frame.ratio**2)


def test_a_first_step_that_records_no_columns_copes_with_extra_and_reordered_ones():
    pipeline = make_pipeline(AddSquare(), LinearRegression()).fit(NUMERIC, AMOUNT)
    exported = NUMERIC.assign(id="A-9").iloc[:, ::-1]
    np.testing.assert_allclose(score(load(pipeline), exported)[:, 0], pipeline.predict(NUMERIC))


def test_a_text_pipeline_gets_a_list_of_texts():
    texts = ["paid on time", "late again", "paid early", "very late"]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, [0, 1, 0, 1])
    assert load(pipeline).width == 1
    np.testing.assert_allclose(
        score(load(pipeline), pd.DataFrame({"t": texts})), pipeline.predict_proba(texts)
    )


def test_a_classifier_without_probabilities_says_what_is_explained():
    machine = LinearSVC(dual=False).fit(NUMERIC, STATUS)
    voting = VotingClassifier([("svc", machine)]).fit(NUMERIC, STATUS)
    answers = [(machine, -machine.decision_function(NUMERIC)), (voting, voting.predict(NUMERIC) == "bad")]
    for estimator, expected in answers:
        model = load(estimator)
        assert (choose_targets(model, ["bad"]), model.is_classifier) == ([(0, "bad")], False)
        assert (model.is_decision_function, len(model.notes)) == (estimator is machine, estimator is voting)
        np.testing.assert_allclose(score(model, NUMERIC)[:, 0], expected)


@pytest.mark.parametrize(
    ("function", "outputs"),
    [
        (lambda frame: frame.ratio, ("Prediction",)),
        (lambda frame: frame.to_numpy(), ("0", "1")),
        (lambda frame: frame, ("loan size", "ratio")),
    ],
)
def test_a_trial_names_a_functions_outputs(function, outputs):
    assert find_outputs(load(function), Rows.from_frame(NUMERIC)).outputs == outputs


def test_a_function_may_sort_write_print_and_warn(capsys):
    def unruly(frame):
        print("scoring")  # noqa: T201
        warnings.warn("careful", stacklevel=1)
        frame.loc[:, "ratio"] *= 2
        return frame.sort_values("ratio").ratio

    with warnings.catch_warnings(action="error"):
        np.testing.assert_allclose(score(load(unruly), NUMERIC)[:, 0], NUMERIC.ratio * 2)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda frame: frame["income"], "KeyError: 'income'"),
        (lambda frame: None, "returned nothing"),
        (lambda frame: [1.0], "one score for each row"),
        (lambda frame: ["bad"] * len(frame), "other than numbers"),
    ],
)
def test_a_wrong_answer_is_a_model_error(function, words):
    with pytest.raises(ModelError, match=words):
        score(load(function), NUMERIC)


def test_scores_never_pass_for_probabilities():
    model = Model("", lambda frame: frame.to_numpy(), outputs=("0", "1"), is_classifier=True)
    with pytest.raises(ModelError, match="outside 0 to 1"):
        ModelScorer(model, [1]).score(Rows.from_frame(NUMERIC))


def test_a_function_gets_the_categoricals_that_the_spec_states():
    model = load(lambda frame: frame.grade.cat.codes, categories={"grade": list("CAB")})
    np.testing.assert_array_equal(score(model, PLAIN)[:, 0], PLAIN.grade.map({"C": 0, "A": 1, "B": 2}))
    with pytest.raises(ModelError, match="did you mean GRADE"):
        score(model, PLAIN.rename(columns=str.upper))


def chosen(classes, *wanted):
    outputs = tuple(classes.split("|"))
    found = choose_targets(Model("", len, outputs=outputs, is_classifier=True), wanted)
    assert [label for _, label in found] == list(wanted)
    return outputs[found[0][0]]


@pytest.mark.parametrize(
    ("classes", "wanted", "expected"),
    [
        ("bad|good", "BAD", "bad"),
        ("bad|Bad", "Bad", "Bad"),
        ("0.0|1.0", "1", "1.0"),
        ("False|True", "P_BAD1", "True"),
        ("0|1", "true", "1"),
        ("0.0|1.0", "p_bad1", "1.0"),
        ("0.0|1.0", "P_BAD0", "0.0"),
        ("<=50K|>50K", "P_target_50K", ">50K"),
        ("<=50K|>50K", "P_target__50K", "<=50K"),
        (" <=50K| >50K", "p_TARGET_50k", " >50K"),
        ("High|Very High", "P_riskVery_High", "Very High"),
        ("Female|Male", "P_sexFemale", "Female"),
        ("Female|Male", "P_sexMale", "Male"),
        ("1|11", "P_x1", "1"),
    ],
)
def test_a_class_is_found_by_label_or_sas_name(classes, wanted, expected):
    assert chosen(classes, wanted) == expected


@pytest.mark.parametrize(
    ("classes", "wanted", "words"),
    [
        ("bad|good", [], "bad, good"),
        ("bad|good", ["god"], "did you mean good"),
        ("bad|Bad", ["BAD"], "could mean"),
        ("1|11", ["P_x11"], "could mean"),
        ("-1|1", ["P_y_1"], "could mean"),
        ("Active|Inactive", ["P_stateInActive"], "could mean"),
        ("0|1|2", ["P_grade12"], "0, 1, 2"),
        ("0|1", ["1", "P_BAD1"], "same target"),
    ],
)
def test_a_doubtful_class_is_refused(classes, wanted, words):
    with pytest.raises(UsageError, match=words):
        chosen(classes, *wanted)


def test_a_single_output_takes_any_label():
    model = Model("", len, outputs=("Prediction",), is_classifier=False)
    assert (choose_targets(model, []), choose_targets(model, ["P_price"])) == (
        [(0, "Prediction")],
        [(0, "P_price")],
    )
