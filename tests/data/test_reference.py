import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError, UsageError
from tests.data.reading import cells, reference

X = {"x": Need()}


@pytest.mark.usefixtures("small_blocks")
def test_where_chooses_rows_which_keep_their_places_in_the_file(save):
    path = save("x,region\n" + "".join(f"{n},{'NS'[n % 2]}\n" for n in range(1000)))
    read = reference(path, X, where={"REGION": "s", "x": {"min": "248", "max": "253"}})
    assert (cells(read.frame), list(read.places)) == ({"x": [249, 251, 253]}, [249, 251, 253])


def test_types_come_from_every_row_but_only_chosen_rows_must_be_right(save):
    path = save("x;region\n1.234;N\n2,5;S\noops;S\n")
    assert cells(reference(path, X, where={"region": "N"}).frame) == {"x": [1234]}
    with pytest.raises(DataError, match="line 4, column x"):
        reference(path, X, where={"region": "S"})


def test_a_where_that_cannot_be_met_is_refused(save):
    path = save("x,region\n1,N\n")
    with pytest.raises(DataError, match=r"no row of data\.csv meets `where`"):
        reference(path, X, where={"region": "W"})
    with pytest.raises(UsageError, match=r"referenceData\.where\.x: the limit"):
        reference(path, X, where={"x": {"min": "low"}})
