import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pytest
from pydantic import ValidationError

from lime_cli.data.parsing.columns import Need
from lime_cli.errors import DataError
from tests.data.reading import cells, queries, reference

CLEAN = "loan,rate,job\n1100,2.5,Sales\n25000,,Office\n-300,0.125,\n"
EXPECTED = {"loan": [1100, 25000, -300], "rate": [2.5, None, 0.125], "job": ["Sales", "Office", None]}
GERMAN = "loan;rate;job\n1.100;2,5;Sales\n25.000;;Office\n-300;0,125;\n"
SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": GERMAN,
    "quoted decimal commas": 'loan,rate,job\n1.100,"2,5",Sales\n25.000,,Office\n-300,"0,125",\n',
    "thousands": CLEAN.replace("1100", '"1,100"').replace("25000", "25\u00a0000"),
    "accounts": CLEAN.replace("1100", '"$1,100"').replace("-300", "($300)"),
    "declared delimiter": "sep=;\n" + GERMAN,
    "byte order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "title": "Loans, by month\nDraft\n\n" + CLEAN,
    "padded title": "Loans;;\n;;\n" + GERMAN,
    "padded cells": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "sas missing": CLEAN.replace(",,", ",.,"),
    "r missing": CLEAN.replace(",,", ",NA,"),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(save, text):
    read = reference(save(text))
    assert cells(read.frame) == cells(queries(save(text)).frame) == EXPECTED
    assert read.whole == {"loan"}


@pytest.mark.parametrize(("suffix", "library"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files(save, suffix, library):
    packed = library.compress(CLEAN.encode())
    assert cells(reference(save(packed, f"a.csv.{suffix}")).frame) == EXPECTED
    with pytest.raises(DataError, match="cannot read"):
        reference(save(packed[:-12], f"cut.csv.{suffix}"))


def test_a_zip_must_hold_one_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
    assert cells(reference(tmp_path / "a.zip").frame) == EXPECTED
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(DataError, match="holds 2 files"):
        reference(tmp_path / "a.zip")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("income\n10\n20\n", {"income": [10, 20]}),
        ("income\n1,5\n2,25\n", {"income": [1.5, 2.25]}),
        ('income\n1\n""\n\n3\n', {"income": [1, None, 3]}),
        ('review\n"good, cheap"\nbad\n', {"review": ["good, cheap", "bad"]}),
        ("review\ngood, cheap\nslow\nlate\n", {"review": ["good, cheap", "slow", "late"]}),
        (",x\n0,1.5\n1,2.5\n", {"Unnamed: 0": [0, 1], "x": [1.5, 2.5]}),
        ("a,b\nx;y;z,1\nu;v;w,2\n", {"a": ["x;y;z", "u;v;w"], "b": [1, 2]}),
        ("0,1\n5,6\n", {"0": [5], "1": [6]}),
        ("x,y\n1.234,2\n", {"x": [1.234], "y": [2]}),
    ],
)
def test_narrow_files(save, text, expected):
    assert cells(reference(save(text)).frame) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a;b\n1;2\n1.100;3\n", r"line 3, column a: '1.100'.*`decimal`"),
        ('a,b\n"1,100",2\n', r"line 2, column a: '1,100'.*`decimal`"),
        ("a,b\n1,2\n\nten,3\n4,5\n", r"data.csv, line 4, column a: 'ten' is not a number.*`missing`"),
        ('a,b\n1,"x\ny"\n5%,z\n2,z\n', r"line 4, column a: '5%'"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3: it has 3 cells and the header has 2"),
        ("a,b,c\n1,2,3\n4,5", "line 3: it has 2 cells and the header has 3"),
        ("a,b\n1,2,3\n4,5,6\n", "line 2: it has 3 cells and the header has 2"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "line 4: this looks like a row of totals"),
        ('a,b\n1,"open\n2,x\n', "line 2: a quoted cell"),
        (b"a,b\n" + b"1,x\n" * 5000 + b"2,Z\xfcrich\n", "line 5002: the text is not utf-8; set `encoding`"),
        ("a,b\n1,2\n".encode("utf-16"), "`encoding`"),
        ("a,b\n1,2\n".encode("utf-16-le"), "`encoding`"),
        ("a;b\n1.5;2,5\n", "decimal points in column a and decimal commas in column b"),
        ("a,a\n1,2\n", "more than one column named a"),
        ("a,b\n", "no rows"),
        ("", "it is empty"),
    ],
    ids=lambda value: repr(value[:25]),
)
def test_a_doubtful_file_is_refused_with_the_place_and_the_remedy(save, content, message):
    with pytest.raises(DataError, match=message):
        reference(save(content))


def test_reading_options_settle_the_doubt(save):
    assert cells(reference(save("a;b\n1.100;3\n"), decimal=",").frame)["a"] == [1100]
    assert cells(reference(save("a;b\n1.100;3\n"), decimal=".").frame)["a"] == [1.1]
    assert cells(reference(save("a\nZürich\n".encode("cp1252")), encoding="cp1252").frame) == {
        "a": ["Zürich"]
    }
    assert cells(reference(save("x,y\na,b\n1,2\n"), header=2).frame) == {"a": [1], "b": [2]}
    assert cells(reference(save("text\ngood, cheap\n"), header=1).frame) == {"text": ["good, cheap"]}
    assert cells(reference(save("a:b\n1:2\n"), delimiter=":").frame) == {"a": [1], "b": [2]}
    read = reference(save("a,b,c\n-999.0,unknown,-\n1,x,2\n"), missing=["-999", "Unknown", "-"])
    assert cells(read.frame) == {"a": [None, 1], "b": [None, "x"], "c": [None, 2]}


@pytest.mark.parametrize("option", [{"encoding": "klingon"}, {"encoding": "hex"}, {"delimiter": ";;"}])
def test_impossible_options_are_refused_in_the_spec(save, option):
    with pytest.raises(ValidationError):
        reference(save(CLEAN), **option)


def test_a_missing_file_and_a_missing_column_are_named(save, tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv does not exist"):
        reference(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="no column lone; did you mean loan"):
        reference(save(CLEAN), {"lone": Need()})


@pytest.mark.parametrize("count", [50, 5000])
@pytest.mark.parametrize("mark", ".,")
def test_floats_round_trip_exactly(save, count, mark):
    random = np.random.default_rng(1)
    numbers = (random.normal(size=count) * 10.0 ** random.integers(-30, 30, count)).tolist()
    text = "x;y\n" + "".join(f"{number!r};1\n" for number in numbers)
    assert reference(save(text.replace(".", mark))).frame["x"].tolist() == numbers


@pytest.mark.parametrize(("saved", "line"), [("utf-8", 3), ("utf-8-sig", 1)])
def test_utf8_is_not_garbled_by_a_stated_encoding(save, saved, line):
    with pytest.raises(DataError, match=f"line {line}: the text is utf-8, not cp1252; set `encoding`"):
        reference(save("a,b\n1,Ost\n2,Süd\n".encode(saved)), encoding="cp1252")


def test_a_pickle_is_not_taken_for_text(save):
    with pytest.raises(DataError, match="is a pickle"):
        reference(save(b"\x80\x04", "train.pkl"))


def test_decomposed_accents_are_kept_and_noted(save):
    read = reference(save("a,b\n1,Su\u0308d\n"))
    assert (read.frame["b"][0], "NFD" in read.notes[0]) == ("Su\u0308d", True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"SQLite format 3\0Ada", "SQLite database; set `connection`"),
        ('[\n  {\n    "name": "Ada",\n    "x": 1\n  }\n]', "JSON"),
        ('<?xml version="1.0"?><row name="Ada"/>', "XML"),
        ("```csv\nname,x\nAda,1\n```\n", "code fence"),
        (b"ARROW1\0\0Ada", "Feather"),
        (b"PK\x03\x04Ada", "ends in .xlsx or .zip"),
        ("Ada,1990-01-31,52000\nBo,1985-03-01,41000\n", "header looks like a row of values"),
    ],
)
def test_another_kind_of_file_is_named_and_not_quoted(save, content, cause):
    with pytest.raises(DataError, match=cause) as refused:
        reference(save(content), {"x": Need()})
    assert "Ada" not in str(refused.value)
