import pandas as pd
import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError
from tests.data.reading import queries, reference


@pytest.mark.parametrize("label", ["Gesamtergebnis", "合計", ""])
@pytest.mark.parametrize("count", [5, 500, 600])
def test_a_row_of_totals_is_known_by_its_sums(save, small_blocks, label, count):
    rows = "".join(f"K{n};{n},25;1.500;0,5\n" for n in range(count))
    total = f"{label};{round(count * (count - 0.5) / 2)};{1500 * count};0,5\n"
    path = save("key;a;b;rate\n" + rows + total.replace(";11;", ";11,25;"))
    with pytest.raises(DataError, match=f"line {count + 2}: this looks like a row of totals"):
        reference(path)
    assert [bool(problem) for problem in queries(path, id="key").problems] == [False] * count + [True]


@pytest.mark.parametrize(
    "rows",
    ["1,10000\n2,20000\n3,30000\n", "1,1\n1,5\n1,2\n3,4\n", "1,2\n" * 50 + "900,9000\n", "0,0\n" * 50],
    ids=["steps", "chance", "outlier", "zeros"],
)
def test_an_ordinary_last_row_is_kept(save, rows):
    assert len(reference(save("a,b\n" + rows)).frame) == rows.count("\n")


CLAIMS = [1, 0, 0] * 12 + [12]
AMOUNTS = [n * n + 7 for n in range(30)]


@pytest.mark.parametrize(
    "columns",
    [
        {"plan": ["basic", "plus"] * 18 + ["plus"], "claims": CLAIMS},
        {"name": [*(f"{a}{b}" for a in "BCDFGH" for b in "aeiouy"), "Smith"], "claims": CLAIMS},
        {"claims": CLAIMS, "paid": [100 * count for count in CLAIMS]},
        {"claims": CLAIMS},
        {"id": [f"C{n}" for n in range(31)], "amount": [*AMOUNTS, sum(AMOUNTS)]},
    ],
    ids=lambda columns: "-".join(columns),
)
def test_a_customer_who_equals_the_sum_of_the_others_is_kept(columns):
    assert not any(queries(pd.DataFrame(columns)).problems)


@pytest.mark.parametrize(("label", "values"), [("Summe", AMOUNTS), (None, CLAIMS[:-1])])
def test_a_label_gives_a_total_away_even_if_its_column_is_not_used(label, values):
    frame = pd.DataFrame({"id": [*(f"C{n}" for n in range(len(values))), label], "x": [*values, sum(values)]})
    assert "totals" in queries(frame, {"x": Need()}).problems[-1]
