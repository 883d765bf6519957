"""Codes that a file spells in one way, and a model knows in another."""

import numpy as np
import pytest

from lime_cli.errors import DataError, ModelError
from lime_cli.models.foreign import cause
from lime_cli.models.scorer import refuse_foreign_columns
from lime_cli.rows import Rows
from tests.models.support import AMOUNT, PLAIN, load, score


def coded(codes):
    return PLAIN[["loan size"]].assign(branch=PLAIN.branch.map(dict(zip([2, 5, 9], codes, strict=True))))


def catboost_on(codes):
    options = {"iterations": 20, "depth": 3, "thread_count": 1, "allow_writing_files": False, "verbose": 0}
    estimator = pytest.importorskip("catboost").CatBoostRegressor(cat_features=["branch"], **options)
    return estimator.fit(coded(codes), AMOUNT)


@pytest.mark.parametrize(
    ("trained", "read"),
    [
        ([1, 7, 10], ["01", "07", "10"]),
        (["001", "007", "010"], [1, 7, 10]),
        (["1.10", "1.20", "2.00"], [1.1, 1.2, 2.0]),
        (["1.1", "1.2", "2.0"], ["1.10", "1.20", "2.00"]),
    ],
)
def test_catboost_gets_the_spelling_that_it_knows(trained, read):
    estimator = catboost_on(trained)
    assert np.allclose(score(load(estimator), coded(read))[:, 0], estimator.predict(coded(trained)))


def test_a_column_of_which_catboost_knows_no_level_is_refused():
    model = load(catboost_on("abc"))
    refuse_foreign_columns(model, Rows.from_frame(coded("ayz")))
    with pytest.raises(DataError, match="No reference value of branch"):
        refuse_foreign_columns(model, Rows.from_frame(coded("xyz")))


def test_a_booster_gets_padded_digits_as_numbers():
    trained = coded([1, 7, 10])
    estimator = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=5, verbose=-1).fit(trained, AMOUNT)
    assert np.allclose(score(load(estimator), coded(["01", "07", "10"]))[:, 0], estimator.predict(trained))
    with pytest.raises(ModelError, match="takes column branch as numbers"):
        score(load(estimator), coded("abc"))


def test_a_cause_keeps_its_first_three_lines():
    assert (
        cause(ValueError("Bad types.\nFields: job\nmore\nnoise")) == "ValueError: Bad types. Fields: job more"
    )


def test_data_given_as_the_model_is_named(tmp_path):
    PLAIN.to_csv(tmp_path / "train.csv")
    with pytest.raises(ModelError, match="is a data file"):
        load(tmp_path / "train.csv")
