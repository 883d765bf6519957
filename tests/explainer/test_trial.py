"""What the trial finds out about a model before any work."""

import warnings

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC

from lime_cli.errors import DataError, ModelError
from tests.explainer.support import assert_scores, explain
from tests.models.support import NUMERIC, PLAIN


@pytest.mark.parametrize(
    "score",
    [
        lambda f: f.ratio - f.ratio.mean(),
        lambda f: f.ratio.rank(),
        lambda f: f.ratio / f.ratio.max(),
        lambda f: f.ratio.cumsum(),
        lambda f: np.sort(f.ratio),
    ],
)
def test_a_score_that_depends_on_other_rows_is_refused_even_for_one_query(score):
    with pytest.raises(ModelError, match="depends on the other rows"):
        explain(score, NUMERIC[:1], NUMERIC)


def test_blanks_filled_from_the_batch_are_found():
    frame = PLAIN[["ratio"]]
    with pytest.raises(ModelError, match="depends on the other rows"):
        explain(lambda f: f.ratio.fillna(f.ratio.median()), frame[:25], frame)


def test_a_random_score_is_refused_but_rounding_is_not():
    random = np.random.default_rng(1)
    with pytest.raises(ModelError, match="from call to call"):
        explain(lambda f: f.ratio * (random.random(len(f)) > 0.1), NUMERIC[:1], NUMERIC)
    result = explain(lambda f: f.ratio * random.normal(1, 1e-7, len(f)), NUMERIC[:3], NUMERIC)
    assert_scores(result, NUMERIC.ratio[:3])


def test_a_function_that_returns_classes_is_pointed_out():
    assert "only 0 and 1" in " ".join(explain(lambda f: f.ratio > 0.5, NUMERIC[:1], NUMERIC).notes)
    assert "only 0 and 1" not in " ".join(explain(lambda f: f.ratio, NUMERIC[:1], NUMERIC).notes)


def test_each_warning_of_the_model_is_one_note_without_values():
    def score(frame):
        for ratio in frame.ratio[:3]:
            warnings.warn(f"ratio {ratio:.3f} is stale", stacklevel=1)
        warnings.warn("for developers", DeprecationWarning, stacklevel=1)
        return frame.ratio

    notes = explain(score, NUMERIC[:1], NUMERIC).notes
    assert [note for note in notes if "warns" in note] == [
        "The model warns: UserWarning: ratio <value> is stale"
    ]


def test_a_decision_function_is_named_in_the_information_and_needs_no_note():
    machine = LinearSVC(dual=False).fit(NUMERIC, NUMERIC["ratio"] > 0.5)
    result = explain(machine, NUMERIC[:1], NUMERIC, predictedTarget="True")
    assert dict(result["explainer_information"].to_numpy())["Scale"] == "Decision Function"
    assert result.notes == []


def test_columns_that_the_model_reads_but_input_leaves_out_are_named():
    model = LinearRegression().fit(NUMERIC, NUMERIC["ratio"])
    listed, *others = NUMERIC
    settings = dict(explain(model, NUMERIC[:1], NUMERIC, input=listed)["explainer_information"].to_numpy())
    assert settings["Held at the Query's Values"] == ", ".join(others)
    assert "Held" not in str(explain(model, NUMERIC[:1], NUMERIC)["explainer_information"].to_numpy())


def test_a_title_and_the_level_none_need_no_note_but_an_absent_column_names_the_header(folder):
    table = folder.text("titled.csv", "Loans of May\n\nrate,plan\n" + "1,none\n2,bank\n3,none\n" * 5)

    def score(rows):
        return rows["rate"] + (rows["plan"] == "none")

    assert explain(score, {"path": table, "rows": 1}, table).notes == []
    with pytest.raises(DataError, match="line 3 is taken as the header"):
        explain(score, table, table, input="income")
