import subprocess
import sys

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from lime_cli.errors import SpecError
from lime_cli.spec.plan import make_plan
from lime_cli.spec.sas import import_program
from lime_cli.spec.writer import Entry, to_yaml

PROGRAM = """\
/* Why was this loan declined? proc lime data=commented; */
%LET lib = mycas;
%let Money = loan   value
             mortdue;
%let target = BAD;
* it's row 26; data &lib..query;
   set &lib..loans;
   if _N_ = 26;
run;
title "Seed; &target";
ODS OUTPUT ParameterEstimates=estimates;
Proc LIME Data = &lib..query referenceData=&lib..loans /* seed=1 */
          samplesize=1e3 SEED=12345 includeMissing nthreads=2 loglevel=2;
   input &money x08-x10 'debt ratio'n / level = INTERVAL;
   input reason NO/level=nom;
   input job;
   predictedTarget P_&target.1;
   distance exponentialKernel=.5 mixedDistanceWeight=2 impute=WEIGHTEDMEAN;
   explainer minEffects=2 maxEffects=5 standardizeEstimates=ALL;
   freq count; weight w;
   astoreModel rstore=&lib..store;
   code file="&unknown./score.sas";
run;
"""
STEP = "proc lime data=query referencedata=loans {options};\n{statements}\nrun;"


@pytest.fixture(scope="module")
def convert(tmp_path_factory):
    """Import a program, check that the spec is valid, and give its keys and the notes by line."""
    folder = tmp_path_factory.mktemp("sas")

    def convert(program):
        (folder / "p.sas").write_bytes(program if isinstance(program, bytes) else program.encode())
        imported = import_program(folder / "p.sas")
        (folder / "spec.yaml").write_text(imported.spec, encoding="utf-8")
        make_plan(folder / "spec.yaml")
        return yaml.safe_load(imported.spec), [(note.line, note.message) for note in imported.notes]

    return convert


def step(options="", statements=""):
    return STEP.format(options=options, statements=statements)


def test_every_statement_becomes_its_key(convert):
    assert convert(PROGRAM)[0] == {
        "data": {"path": "loans.csv", "rows": [26]},
        "referenceData": "loans.csv",
        "model": "model.joblib",
        "predictedTarget": "P_BAD1",
        "input": [
            {
                "variables": ["loan", "value", "mortdue", "x08", "x09", "x10", "debt ratio"],
                "level": "interval",
            },
            {"variables": ["reason", "NO"], "level": "nominal"},
            {"variables": ["job"]},
        ],
        **{"sampleSize": 1000, "seed": 12345, "includeMissing": True, "nThreads": 2},
        **{"exponentialKernel": 0.5, "mixedDistanceWeight": 2, "impute": "weightedMean"},
        **{"minEffects": 2, "maxEffects": 5, "freq": "count", "weight": "w", "output": {"dir": "results"}},
    }


def test_what_does_not_carry_over_is_reported_with_its_line(convert):
    expected = [(7, "export"), (11, "ODS"), (13, "LOGLEVEL"), (18, "another scale"), (19, "intercept")]
    expected += [(19, "STANDARDIZEESTIMATES"), (21, "analytic store"), (22, "score code")]
    for (line, message), (known_line, words) in zip(convert(PROGRAM)[1], expected, strict=True):
        assert (line, words in message) == (known_line, True)


@pytest.mark.parametrize(
    "saved",
    [
        PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"),
        PROGRAM.replace("Why", "Grüße").encode("cp1252"),
        PROGRAM.replace(" ", "\t ").replace("debt\t ", "debt ").encode(),
        PROGRAM.replace("title", "data n; input a $; datalines; it's /* raw ; run; title").encode(),
    ],
    ids=["Windows", "old encoding", "tabs", "in-stream data"],
)
def test_a_program_as_people_save_it_gives_the_same_result(convert, saved):
    assert convert(saved) == convert(PROGRAM)


@pytest.mark.parametrize(
    ("body", "rows"),
    [
        ("set loans(obs=1);", [1]),
        ("set loans (firstobs=5 obs=7 keep=a b);", [5, 6, 7]),
        ("set loans(firstobs=5 obs=7); if _n_ eq 2;", [6]),
        ("set work.loans; id = _N_; keep a id; if (_N_=3) then output;", [3]),
        ("set loans; if _n_ in (9, 2 4:5) or _n_ = 1;", [1, 2, 4, 5, 9]),
        ("set loans; if _n_ < 3;", [1, 2]),
        ("set loans; if 4 <= _n_ <= 5;", [4, 5]),
        ("set loans; if _n_ ne 8 then delete;", [8]),
        ("set loans; if _n_ = 8 then do; output; stop; end;", [8]),
    ],
)
def test_a_data_step_picks_the_query(convert, body, rows):
    data = convert(f"data query; {body} run; {step()}")[0]["data"]
    assert (data["path"], data["rows"]) == ("loans.csv", rows)


@pytest.mark.parametrize(
    "body",
    [
        "set loans; if _n_ = 3; income = income * 2;",
        "set loans; where bad = 1; if _n_ = 3;",
        "set loans(where=(bad=1) obs=1);",
        "set loans others; if _n_ = 3;",
        "set loans; if _n_ = 3 and bad;",
        "set loans; if _n_ = 3 then delete;",
        "set loans; if _n_ = &unknown;",
        "set loans(obs=3); run; proc sort data=query; by a;",
    ],
)
def test_a_query_that_is_more_than_numbered_rows_must_be_exported(convert, body):
    spec, notes = convert(f"data query; {body} run; {step()}")
    assert spec["data"] == "query.csv"
    assert any("export query" in message for _, message in notes)


def test_files_that_the_program_reads_are_used(convert):
    program = """libname bank "/data/bank"; proc import datafile="&root./new.csv" out=new dbms=csv; run;
        data loans; set bank.Loans; run; proc lime data=new(obs=2) referencedata=loans; code table=t;"""
    spec, notes = convert(program)
    assert spec["data"] == {"path": "new.csv", "rows": [1, 2]}
    assert spec["referenceData"] == "/data/bank/loans.sas7bdat"
    assert spec["model"] == {"code": "score.py", "function": "score"}
    assert len(notes) == 1


def test_different_tables_never_share_a_file(convert):
    for options in ("data=new.loans referencedata=old.loans", "data=loans referencedata=loans(obs=9)"):
        spec = convert(f"proc lime {options};")[0]
        assert spec["data"] == "loans.csv" != spec["referenceData"]


def test_options_without_effect_are_dropped_with_a_note(convert):
    spec, notes = convert(step("includemissing", "input a / level=interval;\ndistance impute=weightedmean;"))
    assert "includeMissing" not in spec
    assert spec["impute"] == "mean"
    assert {line for line, message in notes if "left out" in message or "WEIGHT" in message} == {1, 3}


def test_misspellings_and_later_steps_are_noted(convert):
    spec, notes = convert(step("seed=1 samplsize=50", "explaner maxeffects=3;") + "\n" + step("seed=2"))
    assert spec["seed"] == 1
    text = "\n".join(f"{line}: {message}" for line, message in notes)
    assert all(words in text for words in ("mean SAMPLESIZE?", "mean EXPLAINER?", "4: only the first"))


@pytest.mark.parametrize(
    ("program", "line", "words"),
    [
        ("proc print; run; * proc lime;", None, "no PROC LIME step"),
        (step().encode("utf-16"), None, "UTF-8"),
        (step(statements="input 'größe'n;").encode("cp1252"), 2, "UTF-8"),
        ("proc lime data=a;", 1, "REFERENCEDATA="),
        ("\n/* open\n" + step(), 2, "never ends"),
        (step("seed=abc"), 1, "must be a number"),
        (step("\nsamplesize=1"), 2, "SAMPLESIZE should be greater"),
        (step("\ninput a"), 2, "semicolon is missing"),
        (step(statements="input a--z;"), 2, "write the names out"),
        (step(statements="input x1-x999999999;"), 2, "at most"),
        (step(statements="input a / level=ordinal;"), 2, "INTERVAL or NOMINAL"),
        (step(statements="input a;\ninput a;"), 3, "twice"),
        (step(statements="%if &a %then %do; freq f; %end;"), 2, "macro processor"),
        (step(statements="input &vars;"), 2, "&VARS has no known value"),
        ("%let s=1; %if &a %then %do; %let s=2; %end;" + step("seed=&s"), 1, "no known value"),
        ("%let s=1; data _null_; call symputx('s', 2);" + step("seed=&s"), 1, "no known value"),
        ("%let s=1; %macro explain(s);" + step("seed=&s") + "%mend;", None, "is called"),
        ("%macro m; %m %mend; %m" + " " + step(), 1, "too deeply"),
        ("%let s=1; %macro m; %let s=2; %mend; %if &a %then %m;" + step("seed=&s"), 1, "no known value"),
        ("%let a=x;" + "%let a=&a &a;" * 99, 1, "longer than"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_fault_is_named_with_its_line(convert, program, line, words):
    with pytest.raises(SpecError, match=words) as caught:
        convert(program)
    assert caught.value.problems[0].line == line


@pytest.mark.parametrize(
    ("parameters", "call", "row"),
    [
        ("", "%let row=250; %explain;", 250),
        ("(n=9, row=4)", "%explain()", 4),
        ("(n=9, row=4)", "%Explain(ROW = 25);", 25),
        ("(title, row, n=9)", "%explain(%str(a, b), &row.7, n=3) run;", 17),
        ("", "%macro other(row); %put &row; %mend; %other(5) %explain", 1),
        ("", "%macro other; %local row; %let row=5; %mend; %other; %explain", 1),
    ],
)
def test_a_macro_runs_where_it_is_called(convert, parameters, call, row):
    body = f"data query; set loans; if _n_ = &row; run; {step()}"
    unused = "%macro unused; data loans; set others; run; %mend;"
    spec, _ = convert(f"%let row=1; {unused} %macro explain{parameters}; {body} %mend explain; {call}")
    assert spec["data"] == {"path": "loans.csv", "rows": [row]}


@pytest.mark.parametrize(
    ("change", "path", "words"),
    [
        ("run; %macro m(d); data &d; set &d; a=a/9; run; %mend; %m(loans)", "prepared_loans.csv", "export"),
        ("run; proc sql; delete from loans where a<0; quit;", "prepared_loans.csv", "PROC SQL"),
        ("run; proc datasets lib=work; modify loans; rename a=b; quit;", "prepared_loans.csv", "DATASETS"),
        ("run; proc sort data=loans; by a; run;", "prepared_loans.csv", "PROC SORT"),
        ("datarow=5; run;", "prepared_loans.csv", "DATAROW="),
        ("run; %include 'prepare.sas';", "loans.csv", "%INCLUDE is not followed"),
        ("run; %prepare(loans)", "loans.csv", "%PREPARE is not followed"),
    ],
)
def test_a_step_that_may_change_the_data_is_noted(convert, change, path, words):
    spec, notes = convert(f"proc import datafile='loans.csv' out=loans; {change} {step()}")
    assert spec["referenceData"] == path
    assert any(words in message for _, message in notes)


def test_reading_options_carry_over(convert):
    spec, _ = convert(
        "proc import datafile='a.xlsx' out=loans; sheet='Train'; run;"
        f"proc import datafile='b.txt' out=query; delimiter='09'x; datarow=2; run; {step()}"
    )
    assert spec["referenceData"] == {"path": "a.xlsx", "sheet": "Train"}
    assert spec["data"] == {"path": "b.txt", "delimiter": "\t"}


PIECES = st.sampled_from([*PROGRAM.split(), *";'\"/*%&=()-:\n", "/*", "%macro m;", "%end;", "1e999", "''n"])
EDITS = st.lists(
    st.tuples(st.integers(0, len(PROGRAM)), st.integers(0, 12), PIECES | st.text(max_size=3)), max_size=4
)


def edited(edits):
    program = PROGRAM
    for start, length, text in edits:
        program = program[:start] + text + program[start + length :]
    return program


@settings(max_examples=300)
@given(st.binary() | EDITS.map(edited) | st.lists(PIECES).map(lambda words: step(statements=" ".join(words))))
def test_any_input_gives_a_valid_spec_or_a_clear_error(convert, program):
    try:
        assert "model" in convert(program)[0]
    except SpecError as error:
        assert [problem.source[-5:] for problem in error.problems] == ["p.sas"]


@given(st.lists(st.text() | st.sampled_from(["NO", "010", "a: b", "x " * 80]), min_size=1), st.text())
def test_written_yaml_reads_back_unchanged(names, comment):
    values = {"one": names[0], "groups": [{"variables": names, "min": 1e-7}], "data": {"path": names}}
    entries = [Entry(key, value, comment) for key, value in values.items()]
    assert yaml.safe_load(to_yaml([*entries, Entry("off", names, active=False)], comment)) == values


def test_importing_needs_no_pandas():
    check = "import sys, lime_cli.spec.sas; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


@pytest.mark.parametrize(
    ("before", "data"),
    [
        ("proc sort; by a; run;", "query.csv"),
        ("data _null_; run; proc freq; table a; run; proc sort data=_last_; by a; run;", "query.csv"),
        ("data other; x = 1; run; proc sort; by x; run;", {"path": "book.csv", "rows": [3]}),
        ("data other; x = 1; run; options _last_=book; proc sort; by a; run;", "query.csv"),
        ("options firstobs=11;", "query.csv"),
        ("options nodate obs=2;", "query.csv"),
        ("options firstobs=11 obs=50;", {"path": "book.csv", "rows": [13]}),
        ("options obs=2; options obs=max;", {"path": "book.csv", "rows": [3]}),
    ],
)
def test_a_row_number_is_never_guessed(convert, before, data):
    pick = "data query; set book; if _n_ = 3; run; options firstobs=1 obs=MAX;"
    assert (
        convert(f"proc import datafile='book.csv' out=book; run; {before} {pick} {step()}")[0]["data"] == data
    )


def test_limits_on_rows_hold_for_the_step_itself(convert):
    spec, notes = convert(f"proc import datafile='loans.csv' out=loans; run; options firstobs=5; {step()}")
    assert spec["referenceData"] == "loans_as_read.csv"
    assert any("OPTIONS FIRSTOBS=" in message for _, message in notes)


def test_rows_are_not_picked_from_a_table_that_is_sorted_afterwards(convert):
    program = f"data query; set loans; if _n_ = 3; run; proc sort data=loans; by a; run; {step()}"
    assert convert(program)[0]["data"] == "query.csv"


def test_rows_of_a_table_that_cannot_be_read_keep_the_cause(convert):
    reading = "proc import datafile='new.csv' out=new; datarow=3; run;"
    _, notes = convert(f"{reading} data query; set new; if _N_ = 7; run; {step()}")
    assert any("DATAROW= does not carry over, so export query" in message for _, message in notes)
