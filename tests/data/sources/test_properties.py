import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from lime_cli.data.parsing.columns import Need
from lime_cli.data.reference import column_names
from lime_cli.data.sources import delimited
from lime_cli.errors import LimeError
from lime_cli.spec.sources import Source
from tests.data.reading import cells, query_file, reference

NUMBERS = ["1", "-20", "0", "2.5", "0.125", "1e3", "", "NA", ".", "007", " 4 ", '"5"', "inf", "9" * 30]
OTHERS = ["x", "X ", '"a,""b"', '5" x', '"\n"', "true", "31/01/2024", "01/02/03", "é", "9" * 350]
PIECES = [
    *NUMBERS,
    *OTHERS,
    "1.100",
    '"2,5"',
    *',;\t|"\n\n\r \0\ufeff',
    "Total",
    "sep=;",
    "2024-01-31T10:00Z",
]
NEEDS = [
    *map(Need, ["auto", "number", "level", "text", "date"]),
    Need("level", (1, 2)),
    Need("level", ("x",)),
]


def outcome(content, need, **options):
    """What both readers make of a file: their values, or their messages."""
    results = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        path.write_bytes(content)
        for read in (
            lambda needs: cells(reference(path, needs).frame),
            lambda needs: [
                (list(chunk.ids), list(chunk.problems), cells(chunk.frame))
                for chunk in query_file(path, needs, **options).chunks(3)
            ],
        ):
            try:
                results.append(read(dict.fromkeys(column_names(Source(path=path)), need)))
            except LimeError as error:
                results.append(str(error))
    return results


def tables(cell):
    rows = st.lists(st.lists(cell, min_size=3, max_size=3).map(",".join), max_size=6)
    return st.builds(
        lambda rows, end: end.join(["a,b,c", *rows]).encode(), rows, st.sampled_from(["\n", "\r\n"])
    )


SOUP = st.lists(st.sampled_from(PIECES), max_size=30).map(lambda pieces: "".join(pieces).encode())
SELECTIONS = [{}, {"id": "a"}, {"rows": [2]}, {"where": {"b": "1"}}, {"where": {"b": {"min": 0}}}]


@settings(max_examples=400)
@given(
    st.binary() | SOUP | tables(st.sampled_from(PIECES)), st.sampled_from(NEEDS), st.sampled_from(SELECTIONS)
)
def test_any_file_gives_a_result_or_a_message_that_says_where(content, need, options):
    for result in outcome(content, need, **options):
        assert not isinstance(result, str) or "data.csv" in result or "data.where" in result


@settings(max_examples=300)
@given(tables(st.sampled_from(NUMBERS)) | tables(st.sampled_from(NUMBERS + OTHERS)), st.sampled_from(NEEDS))
def test_the_fast_reader_agrees_with_the_careful_one(content, need):
    careful = outcome(content, need)
    with mock.patch.object(delimited, "FEW_LINES", 0):
        assert outcome(content, need) == careful
