import numpy as np
import pandas as pd
import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError
from tests.data.reading import cells, queries, reference

DAY = pd.Timestamp("2024-01-31")


@pytest.fixture
def column(save):
    def read(texts, need, **options):
        path = save("x,y\n" + "".join(f'"{text}",1\n' for text in texts))
        return reference(path, {"x": need}, **options)

    return read


@pytest.mark.parametrize(
    ("texts", "known", "expected"),
    [
        (["sales", " Sales ", "SALES", "new "], ("Sales",), ["Sales", "Sales", "Sales", "new"]),
        (["a", "A", " A"], ("a", "A"), ["a", "A", "A"]),
        (["Private"], (" Private",), [" Private"]),
        (["2", "2.0", "02", "9", "."], (1, 2), [2, 2, 2, 9, None]),
        (["2", "9"], (1.0, 2.0, np.nan), [2.0, 9.0]),
        (["2", "123"], ("2", "00123"), ["2", "00123"]),
        (["TRUE", "0"], (False, True), [True, False]),
        (["NA", "None", "null", ""], ("NA", "None", "EU"), ["NA", "None", None, None]),
        ([""], ("", "a"), [""]),
        (["9007199254740993"], (2**53, 2**53 + 1), [2**53 + 1]),
        (["31JAN2024", "1 Feb 2024"], ("2024-01-31",), ["2024-01-31", "2024-02-01"]),
        (["31/01/2024"], (DAY,), [DAY]),
        (["1", "2.0", "NA"], (), [1, 2, None]),
        (["0.5", "2"], (), [0.5, 2.0]),
        (["00123", "7"], (), ["00123", "7"]),
        (["true", "FALSE", ""], (), [True, False, None]),
        (["NA", "EU"], (), ["NA", "EU"]),
    ],
)
def test_levels_take_the_spelling_and_type_that_the_model_knows(column, texts, known, expected):
    read = cells(column(texts, Need("level", known)).frame)["x"]
    assert [(value, type(value)) for value in read] == [(value, type(value)) for value in expected]


@pytest.mark.parametrize(
    ("texts", "hint"), [(["NA", "EU"], "`missing`"), (["00123"], "interval"), (["a", "A"], "letter case")]
)
def test_a_guess_about_levels_is_noted(column, texts, hint):
    [note] = column(texts, Need()).notes
    assert hint in note


def test_queries_are_typed_like_the_reference(column, save):
    needs = column(["1", "2", "A", "B"], Need("level")).needs
    assert cells(queries(save("x,y\n1,0\nb,0\n3,0\n"), needs).frame) == {"x": ["1", "B", "3"]}


def test_text_is_untouched(column):
    texts = [" Two\nlines ", "NA", "", "007"]
    assert column(texts, Need("text")).frame["x"].tolist() == texts


def test_only_integers_without_gaps_are_whole(save):
    assert reference(save("a,b,c,d\n1,1.0,1,$1.234\n2,2.0,,$2\n")).whole == {"a"}


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/24", "31.01.2024", "31JAN2024"),
        *("31-Jan-24", "January 31, 2024", "31JAN2024:00:00:00", "2024-01-31T00:00", "1/31/2024 12:00 AM"),
    ],
)
def test_date_spellings(column, text):
    assert cells(column([text, "."], Need("date")).frame) == {"x": [DAY, None]}


def test_day_and_month_are_never_guessed(column):
    with pytest.raises(DataError, match=r"line 2, column x.*01/02/2024.*`dateOrder`"):
        column(["01/02/2024"], Need("date"))
    with pytest.raises(DataError, match="`dateOrder`"):
        column(["31/01/2024", "01/31/2024"], Need("date"))
    assert column(["01/02/2024", "31/01/2024"], Need("date")).frame["x"][0] == pd.Timestamp("2024-02-01")
    assert column(["01/02/2024"], Need("date"), dateOrder="mdy").frame["x"][0] == pd.Timestamp("2024-01-02")


def test_dates_stay_text_until_they_are_asked_for(column):
    read = column(["01/02/2024"], Need())
    assert (read.frame["x"][0], read.dates) == ("01/02/2024", {"x"})
    with pytest.raises(DataError, match="'2024-02-30' is not a date"):
        column(["2024-02-30"], Need("date"))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("later", ["word", "007"])
def test_a_column_that_only_starts_with_numbers_keeps_its_spelling(save, later):
    texts = ["+5"] * 300 + [later] * 700
    path = save("x,y\n" + "".join(f"{text},0.5\n" for text in texts))
    assert reference(path).frame["x"].tolist() == queries(path).frame["x"].tolist() == texts


@pytest.mark.usefixtures("small_blocks")
def test_the_decimal_mark_is_taken_from_the_whole_file(save):
    path = save("x;y\n" + "1.100;1\n" * 600 + "1.100;2,5\n")
    assert set(reference(path).frame["x"]) == set(queries(path, rows=[1]).frame["x"]) == {1100}
