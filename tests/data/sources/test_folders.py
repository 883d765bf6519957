import gzip

import numpy as np
import pandas as pd
import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.data.sources.readers import fingerprint
from lime_cli.errors import DataError
from lime_cli.spec.sources import Source
from tests.data.reading import cells, queries, query_file, reference

pytest.importorskip("pyarrow")
LOANS = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "rate": np.float32([0.1, 0.2, 0.3, 0.4]),
        "year": [2023, 2024, 2024, 2024],
        "region": ["North/East", "North/East", "South West", None],
    }
)


@pytest.fixture
def lake(tmp_path):
    LOANS.to_parquet(tmp_path / "lake", partition_cols=["year", "region"])
    for name in ("_SUCCESS", ".part-0.parquet.crc"):
        (tmp_path / "lake" / name).write_text("not data")
    return tmp_path / "lake"


def files(folder, contents):
    for name, content in contents.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, pd.DataFrame):
            content.to_parquet(path)
        else:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def test_a_partitioned_folder_reads_as_the_frame_that_was_written(lake):
    read = reference(lake)
    assert cells(read.frame) == cells(LOANS)
    assert (read.whole, read.dtypes) == ({"id", "year"}, {"rate": np.float32})
    assert list(queries(lake, id="id", where={"year": "2024", "region": "north/east"}).ids) == ["2"]


@pytest.mark.parametrize("part", ["year=2024", "year=2024/*/*.parquet", "*4", "**/year=202[4]/**/*"])
def test_part_of_a_folder_keeps_its_partition_columns(lake, part):
    assert cells(reference(lake / part).frame) == cells(LOANS[1:])


def test_files_are_in_the_order_that_pandas_gives(tmp_path):
    files(tmp_path, {f"part-{n}.parquet": pd.DataFrame({"x": [n, n]}) for n in (2, 11, 0, 10, 1)})
    chunks = list(query_file(tmp_path).chunks(3))
    assert [x for chunk in chunks for x in chunk.frame["x"]] == pd.read_parquet(tmp_path)["x"].tolist()
    assert [id_ for chunk in chunks for id_ in chunk.ids] == [str(n) for n in range(1, 11)]


def test_files_may_differ_in_width_order_and_ending(tmp_path):
    narrow = pd.DataFrame({"a": np.float32([0.5]), "b": np.int8([1]), "c": [None]})
    wide = pd.DataFrame({"c": np.float32([2]), "B": np.int16([300]), "a": [0.1]})
    read = reference(files(tmp_path, {"0": narrow, "1.pq": wide}), dict.fromkeys("abc", Need()))
    assert cells(read.frame) == {"a": [0.5, 0.1], "b": [1, 300], "c": [None, 2]}
    assert read.dtypes == {"b": np.int16, "c": np.float32}


def test_a_column_that_one_file_lacks_is_refused_only_if_it_is_used(tmp_path):
    files(tmp_path, {"new.parquet": LOANS, "old.parquet": LOANS[["id"]]})
    assert len(reference(tmp_path, {"id": Need()}).frame) == 8
    with pytest.raises(DataError, match=r"old\.parquet has no column rate"):
        reference(tmp_path)


def test_faults_name_the_file_and_its_line(tmp_path):
    files(
        tmp_path, {"m=01/a.csv": "id,x\n1,5\n2,6\n", "m=02/a.csv.gz": gzip.compress(b"id;x\n3;7\n2;oops\n")}
    )
    (tmp_path / "m=02/empty.csv").touch()
    asked = queries(tmp_path)
    assert cells(asked.frame)["m"] == ["01", "01", "02", "02"]
    assert asked.problems[3].startswith("m=02/a.csv.gz, line 3: the value of x")
    with pytest.raises(DataError, match=r"m=02/a.csv.gz, line 3: .* repeats that of m=01/a.csv, line 3"):
        queries(tmp_path, id="id")


def test_a_key_that_one_json_file_never_has_is_blank(tmp_path):
    files(tmp_path, {"part-0.json": '{"x": 1}\n', "part-1.json": "", "part-2.json": '{"x": 2, "y": 0.5}\n'})
    assert cells(reference(tmp_path).frame) == {"x": [1, 2], "y": [None, 0.5]}


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("_delta_log/0.json", "is a Delta table"),
        ("metadata/v1.metadata.json", "is an Iceberg table"),
        ("year=2024/_temporary/0", "has not finished"),
        ("notes.txt", r"holds Parquet \(year=2023.*\) and delimited text \(notes.txt\)"),
        ("year=2024/cut.parquet", "cannot read year=2024/cut.parquet"),
    ],
)
def test_a_folder_that_is_not_the_table_is_refused(lake, other, message):
    with pytest.raises(DataError, match=message):
        reference(files(lake, {other: "x"}))


def test_one_partition_of_a_delta_table_is_refused_too(lake):
    with pytest.raises(DataError, match="is a Delta table"):
        reference(files(lake, {"_delta_log/0.json": "{}"}) / "year=2024")


def test_brackets_in_a_name_that_exists_are_no_wildcard(tmp_path):
    files(tmp_path, {"q[1]/a[2].csv": "x\n1\n", "q1/a2.csv": "x\n2\n"})
    for path in ("q[1]/a[2].csv", "q[1]/*.csv"):
        assert cells(reference(tmp_path / path).frame) == {"x": [1]}
    with pytest.raises(DataError, match=r"\*\.parquet holds no data file"):
        reference(tmp_path / "q1/*.parquet")


def test_the_fingerprint_follows_rows_and_partitions_but_not_file_names(lake):
    before = fingerprint(Source(path=lake))
    [file] = lake.glob("year=2023/*/*.parquet")
    file.rename(file.with_name("other.parquet"))
    assert fingerprint(Source(path=lake)) == before
    (lake / "year=2023").rename(lake / "year=2022")
    assert fingerprint(Source(path=lake)) != before


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    opened = query_file(files(tmp_path, {"a.csv": "x\n1\n", "b.csv": "x\n2\n"}))
    files(tmp_path, {"b.csv": "x\n"})
    with pytest.raises(DataError, match=r"b\.csv changed while"):
        list(opened.chunks(10))
