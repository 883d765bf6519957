"""A model's message loses the customer's values, and keeps its cause."""

import numpy as np
import pandas as pd
import pytest

from lime_cli.errors import ModelError
from lime_cli.models.foreign import for_logs, foreign_code
from lime_cli.models.masking import mask

ROW = [
    np.array([52300.5, 0.4137, 4.0, -1250.0]),
    np.array(["Okafor", "IN", "my card was stolen", pd.Timestamp("1984-07-09")], dtype=object),
]


@pytest.mark.parametrize(
    "written",
    [
        "52300.5",
        "52,300.50",
        "52300",
        "5.23e+04",
        "0.41",
        "41.4",
        "1250.00",
        "10.86476",
        "OKAFOR",
        "09/07/1984",
    ],
)
def test_a_value_is_found_however_it_is_written(written):
    assert mask(f"cannot score {written}.", ROW) == "cannot score <value>."


def test_a_quoted_part_of_a_text_is_found():
    assert mask("no vector for 'stolen'", ROW) == "no vector for '<value>'"


@pytest.mark.parametrize(
    "cause",
    [
        "X has 4 features, but 5 are expected",
        "'income' is not in float32",
        "age must be below 120 in column 4",
    ],
)
def test_the_cause_stays(cause):
    assert mask(cause, ROW) == cause


def test_a_log_gets_the_masked_cause_and_the_rejected_rows_the_whole():
    with pytest.raises(ModelError) as caught, foreign_code("Failed", mask=lambda text: mask(text, ROW)):
        raise ValueError("income of 52,300.50 is too high")
    assert for_logs(str(caught.value)) == "Failed: ValueError: income of <value> is too high."
    assert "income of 52,300.50 is too high" in str(caught.value)
