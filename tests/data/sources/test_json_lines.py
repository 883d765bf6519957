import gzip
import json

import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError
from tests.data.reading import cells, queries, reference

LINES = (
    '{"id": 9007199254740993, "zip": "00123", "ok": true, "x": 0.1}\n{"x": 2, "zip": "80331", "id": null}\n'
)
READ = {"id": ["9007199254740993", ""], "zip": ["00123", "80331"], "ok": [True, None], "x": [0.1, 2]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", LINES),
        ("a.json", LINES.rstrip()),
        ("a.ndjson", "\ufeff\r\n" + LINES.replace("\n", "\r\n\r\n")),
        pytest.param("a.jsonl.gz", gzip.compress(LINES.encode()), id="gzip"),
    ],
)
def test_values_keep_their_types_and_digits(save, name, content):
    needs = {"id": Need("text"), "zip": Need(), "ok": Need(), "x": Need()}
    assert cells(queries(save(content, name), needs).frame) == READ


@pytest.mark.usefixtures("small_blocks")
def test_a_key_may_first_appear_late_and_unused_records_do_no_harm(save):
    rows = [{"x": n, "tags": [{"a": n}]} for n in range(600)] + [{"x": 600, "late": "yes"}]
    path = save("\n".join(map(json.dumps, rows)), "a.jsonl")
    read = reference(path, {"x": Need(), "late": Need()})
    assert cells(read.frame) == {"x": list(range(601)), "late": [None] * 600 + ["yes"]}
    assert read.whole == {"x"}
    with pytest.raises(DataError, match="column tags holds lists or records"):
        reference(path)


def test_a_broken_line_costs_only_its_own_row(save):
    path = save('{"x": 1}\n\n{"x": 2\n[3]\n{"x": 4}\n', "a.jsonl")
    problems = queries(path).problems
    assert [problem[:14] for problem in problems] == ["", "line 3: it is ", "line 4: it is ", ""]
    with pytest.raises(DataError, match=r"a\.jsonl, line 3: it is not one whole JSON object"):
        reference(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "it is empty"),
        ('[{"x": 1}]', "a JSON document"),
        ('{\n  "x": 1\n}\n', "a JSON document"),
        ("x,y\n1,2\n", "line 1: it is not one whole JSON object"),
        ('{"x": "a"}\n{"x": "é"}\n'.encode("cp1252"), "line 2: the text is not utf-8"),
    ],
)
def test_what_is_not_json_lines_is_named(save, content, message):
    with pytest.raises(DataError, match=message):
        reference(save(content, "a.jsonl"))
