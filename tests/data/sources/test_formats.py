import hashlib
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from lime_cli.data.parsing.columns import Need
from lime_cli.data.sources.readers import fingerprint
from lime_cli.errors import DataError
from lime_cli.spec.base import InMemory
from lime_cli.spec.sources import Source
from tests.data.reading import cells, queries, reference

FRAME = pd.DataFrame(
    {
        "id": [101, 102, 103],
        "rate": [0.1, np.nan, 1 / 8],
        "job": ["Sales", None, "Office"],
        "opened": pd.to_datetime(["2024-01-31", None, "1999-12-01"]),
    }
)


def write(frame, path):
    if path.suffix == ".xpt":
        pytest.importorskip("pyreadstat").write_xport(frame, str(path))
    elif path.suffix == ".feather":
        pytest.importorskip("pyarrow")
        frame.to_feather(path)
    else:
        pytest.importorskip("pyarrow" if path.suffix == ".parquet" else "python_calamine")
        (frame.to_parquet if path.suffix == ".parquet" else frame.to_excel)(path, index=False)
    return path


@pytest.mark.parametrize("suffix", [None, "parquet", "feather", "xlsx", "xpt"])
def test_every_format_gives_the_same_typed_frame(tmp_path, suffix):
    data = write(FRAME, tmp_path / f"data.{suffix}") if suffix else FRAME
    read, asked = reference(data), queries(data, id="id", rows=[1, 3])
    assert cells(read.frame) == cells(FRAME)
    assert [str(dtype) for dtype in read.frame.dtypes] == ["float64", "float64", "object", "object"]
    assert (read.whole, read.needs["opened"].kind) == ({"id"}, "date")
    assert (list(asked.ids), cells(asked.frame)) == (["101", "103"], cells(FRAME.iloc[[0, 2]]))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("suffix", ["parquet", "feather", "xpt"])
@pytest.mark.parametrize("count", [2000, 2100])
def test_long_files_are_streamed_whole(tmp_path, suffix, count):
    path = write(pd.DataFrame({"x": np.arange(count) / 4}), tmp_path / f"data.{suffix}")
    assert queries(path).frame["x"].tolist() == [i / 4 for i in range(count)]


@pytest.mark.parametrize("suffix", ["parquet", "feather", "xlsx", "xpt", "sas7bdat"])
def test_a_damaged_file_is_named(save, suffix):
    pytest.importorskip("pyreadstat")
    with pytest.raises(DataError, match=f"cannot read broken.{suffix}"):
        reference(save("a,b\n1,2\n", f"broken.{suffix}"))


def test_a_workbook_with_a_title_and_several_sheets(tmp_path):
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Loans in 2024": []}).to_excel(book, sheet_name="Loans", index=False)
        FRAME.to_excel(book, sheet_name="Loans", index=False, startrow=2)
        FRAME.to_excel(book, sheet_name="Older")
        pd.DataFrame({"Ask the risk team": ["first"]}).to_excel(book, sheet_name="Read me", index=False)
    assert cells(reference(path, sheet="loans").frame) == cells(FRAME)
    with pytest.raises(DataError, match="data in Loans, Older; set `sheet`"):
        reference(path)
    with pytest.raises(DataError, match="row 4, column job: 'Sales'"):
        reference(path, {"job": Need("number")}, sheet="Loans")


def test_the_types_of_a_dataframe_are_respected_and_it_is_left_alone():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "flag": [True, False],
            "grade": pd.Categorical(["B", None]),
            "postcode": ["10115", "80331"],
            "price": [Decimal("1.5"), None],
            "day": [date(2024, 1, 31), None],
            7: [-999.0, 2.0],
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    before = frame.copy(deep=True)
    assert cells(reference(frame, missing="-999").frame) == {
        "key": ["a", "b"],
        "count": [1, None],
        "flag": [True, False],
        "grade": ["B", None],
        "postcode": ["10115", "80331"],
        "price": [1.5, None],
        "day": [pd.Timestamp("2024-01-31"), None],
        "7": [None, 2],
    }
    pd.testing.assert_frame_equal(frame, before)


def test_fingerprints_follow_the_content(save):
    assert fingerprint(Source(path=save("a\n1\n"))) == hashlib.sha256(b"a\n1\n").hexdigest()
    frames = [FRAME, FRAME.copy(), FRAME.iloc[::-1], FRAME.rename(columns={"id": "key"})]
    same, copy, *others = (fingerprint(Source(path=InMemory(frame))) for frame in frames)
    assert same == copy and same not in others


def test_hmeq_is_the_same_from_sas_and_from_csv(real_data):
    pytest.importorskip("pyreadstat")
    text = reference(real_data / "hmeq.csv").frame
    sas = reference(real_data / "hmeq.sas7bdat", dict.fromkeys(text, Need())).frame
    pd.testing.assert_frame_equal(sas, text, rtol=1e-9)
    assert text["DEBTINC"].isna().sum() == 1267


@pytest.mark.parametrize("name", ["sample.sas7bdat", "sample.xpt", "sample_bincompressed.sas7bdat"])
def test_sas_dates_and_text(real_data, name):
    pytest.importorskip("pyreadstat")
    first = reference(real_data / "sas" / name).frame.iloc[0].tolist()
    assert first[:4] == ["a", 1.1, pd.Timestamp("2018-05-06"), pd.Timestamp("2018-05-06 10:10:10")]


@pytest.mark.usefixtures("small_blocks")
def test_an_id_that_parquet_stores_as_a_range(tmp_path):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"x": np.arange(600) / 2}, index=pd.RangeIndex(1000, 2200, 2, name="id"))
    frame.to_parquet(path := tmp_path / "data.parquet")
    asked = queries(path, {"x": Need()}, id="id", rows=[1, 600])
    assert (list(asked.ids), list(asked.frame["x"])) == (["1000", "2198"], [0, 299.5])
    assert reference(path, {"id": Need()}).frame["id"].tolist() == list(frame.index)


def test_sas_formats_of_dates(tmp_path):
    days = ["MONYY7.", "YYQ6.", "WORDDATE18.", "WEEKDATX.", "YYMMN6.", "YEAR4.", "NLDATE20.", "DATE9."]
    seconds = ["DTMONYY7.", "E8601DZ25.", "NLDATM30.", "DTDATE9.", "DATETIME22.3"]
    stored = dict.fromkeys([*days, "COMMA9.", "TIME8."], 23406.0) | dict.fromkeys(seconds, 23406.0 * 86400)
    formats = {f"c{place}": name for place, name in enumerate(stored)}
    frame = pd.DataFrame([list(stored.values())], columns=list(formats))
    pytest.importorskip("pyreadstat").write_xport(frame, str(tmp_path / "a.xpt"), variable_format=formats)
    read = reference(tmp_path / "a.xpt").frame.rename(columns=formats).iloc[0].to_dict()
    assert read == dict.fromkeys(days + seconds, pd.Timestamp("2024-01-31")) | {
        "COMMA9.": 23406,
        "TIME8.": "06:30:06",
    }


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_narrow_types_and_a_named_index_are_kept(tmp_path, suffix):
    pytest.importorskip("pyarrow")
    frame = FRAME.astype({"id": np.int16, "rate": np.float32, "job": "category", "opened": "datetime64[ms]"})
    write = (
        pytest.importorskip("pyarrow.feather").write_feather
        if suffix == "feather"
        else pd.DataFrame.to_parquet
    )
    write(frame.set_axis(pd.RangeIndex(5, 8, name="key")), path := tmp_path / "export")
    read = reference(path)
    assert read.dtypes == {"id": np.int16, "rate": np.float32, "opened": np.dtype("datetime64[ms]")}
    assert cells(read.frame) == {"key": [5, 6, 7], **cells(frame)}
