import pickle
import tracemalloc

import pandas as pd
import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError, UsageError
from tests.data.reading import cells, queries, query_file

X = {"x": Need("number")}
PEOPLE = "id;x;job;day\n00123;1,5;Sales;31.01.2024 09:30\n7;2;Office;01.02.2024\n\nA-9;;sales;\n"


def test_ids_are_as_given_or_the_row_number(save):
    assert list(queries(save(PEOPLE), X, id="ID").ids) == ["00123", "7", "A-9"]
    assert list(queries(save(PEOPLE), X, rows=[3, 1]).ids) == ["1", "3"]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ({"JOB": "SALES"}, "13"),
        ({"job": ["sales", "office"], "x": {"min": 2}}, "2"),
        ({"x": "1.50"}, "1"),
        ({"x": {"min": 1.5, "max": 2}}, "12"),
        ({"x": ""}, "3"),
        ({"id": "00123"}, "1"),
        ({"day": "2024-02-01"}, "2"),
        ({"day": {"max": "2024-01-31"}}, "1"),
    ],
)
def test_where(save, where, ids):
    assert "".join(queries(save(PEOPLE), {"job": Need("text")}, where=where).ids) == ids


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("id,x\na,1\nb,2\na,3\n", {"id": "id"}, "line 4: the id in column id repeats that of line 2"),
        ("id,x\na,1\n ,2\n", {"id": "id"}, "line 3: the id in column id is blank"),
        (PEOPLE, {"id": "ident"}, "no column ident"),
        (PEOPLE, {"rows": [2, 4]}, "has 3 rows, so `rows` cannot name 4"),
        (PEOPLE, {"where": {"jobs": "x"}}, "did you mean job"),
        (PEOPLE, {"where": {"job": "x > 1 or True"}}, "no row of data.csv meets `where`"),
        (PEOPLE, {"where": {"job": {"min": 1}}}, "line 2, column job: 'Sales' cannot be compared"),
        (PEOPLE, {"where": {"x": {"min": "low"}}}, "must be a number"),
        (PEOPLE, {"where": {"day": "01/02/2024"}}, "ambiguous"),
    ],
)
def test_a_selection_that_cannot_be_met_is_refused(save, text, options, message):
    with pytest.raises((DataError, UsageError), match=message):
        query_file(save(text), X, **options)


def test_ids_need_be_distinct_only_among_the_selected_rows(save):
    assert list(queries(save("id,x\na,1\na,2\nb,2\n"), X, id="id", where={"x": 2}).ids) == ["a", "b"]


def test_a_bad_row_is_rejected_alone_and_its_value_is_not_repeated(save):
    read = queries(save("id,x\na,1\nb,secret\nc,-inf\nd,4,5\ne,NA\n"), X, id="id")
    assert list(read.ids) == list("abcde")
    assert read.problems[0] == read.problems[4] == ""
    assert read.problems[1].startswith("line 3: the value of x is not a number")
    assert read.problems[2].startswith("line 4: the value of x is infinite")
    assert read.problems[3].startswith("line 5: it has 3 cells")
    assert "secret" not in "".join(read.problems)


@pytest.mark.parametrize("options", [{}, {"id": "id"}, {"where": {"x": 1}}])
def test_a_header_alone_gives_no_queries(save, options):
    file = query_file(save("id,x\n"), X, **options)
    assert (file.count, list(file.chunks(10))) == (0, [])


@pytest.mark.usefixtures("small_blocks")
def test_chunks_have_the_size_asked_for_across_blocks(save):
    path = save("x,odd\n" + "".join(f"{i},{i % 2}\n" for i in range(1, 1501)))
    file = query_file(path, X, where={"odd": 1})
    chunks = pickle.loads(pickle.dumps(list(file.chunks(200))))
    assert (file.count, [len(chunk) for chunk in chunks]) == (750, [200, 200, 200, 150])
    assert [x for chunk in chunks for x in cells(chunk.frame)["x"]] == list(range(1, 1501, 2))
    assert [int(i) for chunk in chunks for i in chunk.ids] == list(range(1, 1501, 2))
    assert chunks[1].frame.index.equals(pd.RangeIndex(200))


@pytest.mark.usefixtures("small_blocks")
def test_a_file_that_changes_between_passes_is_refused(save):
    file = query_file(save("x,y\n" + "1,2\n" * 600), X)
    save("x,y\n" + "1,2\n" * 300)
    with pytest.raises(DataError, match="changed while"):
        list(file.chunks(100))


@pytest.mark.usefixtures("small_blocks")
def test_ten_times_the_rows_take_about_the_same_memory(save):
    def peak(count):
        path = save("id,text\n" + "".join(f"{i},{i:0>1000}\n" for i in range(count)))
        tracemalloc.start()
        assert sum(map(len, query_file(path, {"text": Need("text")}, id="id").chunks(100))) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(10_000) < 1.3 * peak(1000)
