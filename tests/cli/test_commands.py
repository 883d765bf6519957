"""The command as a shell script sees it: streams, exit codes and files."""

import json
import os
import subprocess
import sys

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from lime_cli.output.text import number, table
from tests.invoking import invoke
from tests.pipelines import fit_pipeline

SPEC = """
data: queries.csv
referenceData: reference.csv
model: model.joblib
predictedTarget: bad
sampleSize: 500
input: [{variables: age, level: interval}, job]
"""
CODE = """
def raises(rows): raise RuntimeError("the service is down")
def nan(rows): return rows["age"] * float("nan")
def chatty(rows): print("scoring"); return rows["age"]
"""


def in_new_process(*arguments, **environment):
    return subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, capture_output=True, text=True
    )


@pytest.fixture
def project(tmp_path, monkeypatch):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"age": generator.uniform(20, 70, 200), "job": generator.choice(["010", "NO", "b"], 200)}
    )
    labels = np.where(rows["age"] + generator.normal(0, 9, 200) > 45, "good", "bad")
    monkeypatch.chdir(tmp_path)
    joblib.dump(fit_pipeline(LogisticRegression(), rows, labels), "model.joblib")
    rows.to_csv("reference.csv", index=False)
    rows[:2].to_csv("queries.csv", index=False)
    files = {
        "spec.yaml": SPEC,
        "code.py": CODE,
        "words.csv": "age,job\nforty,b\n",
        "corrupt.joblib": "\x80\x04no",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="latin-1")
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_the_three_tables_go_to_the_console_and_to_files(project):
    result = invoke("run", "spec.yaml", "--out", "results")
    assert result.exit_code == 0
    assert all(
        title in result.stdout
        for title in ("Explainer Information", "Parameter Estimates", "Explainer Fidelity")
    )
    assert " 010 " in result.stdout
    estimates = pd.read_csv("results/parameter_estimates.csv")
    rebuilt = (estimates["Estimate"] * estimates["QueryValue"]).groupby(estimates["QueryID"]).sum()
    fidelity = pd.read_csv("results/explainer_fidelity.csv")
    assert rebuilt.tolist() == pytest.approx(fidelity["ExplainerPrediction"].tolist(), abs=1e-9)
    own = joblib.load("model.joblib").predict_proba(pd.read_csv("queries.csv", dtype={"job": str}))[:, 0]
    assert fidelity["ModelPrediction"].tolist() == pytest.approx(own.tolist())


@pytest.mark.parametrize(
    ("override", "code", "message"),
    [
        ("data=absent.csv", 3, "absent.csv"),
        ("model=absent.pkl", 3, "absent.pkl"),
        ("input=[agee]", 3, "no column agee; did you mean age?"),
        ("predictedTarget=bda", 2, "bad, good"),
        ("data=words.csv", 3, "age"),
        ("referenceData=words.csv", 3, "forty"),
        ("model=corrupt.joblib", 3, "corrupt.joblib"),
        ("model={code: code.py, function: raises}", 3, "the service is down"),
        ("model={code: code.py, function: nan}", 3, "NaN"),
        ("samplsize=3", 2, "did you mean sampleSize?"),
    ],
)
def test_a_fault_gives_its_cause_and_leaves_earlier_results(project, override, code, message):
    invoke("run", "spec.yaml", "--out", "results")
    before = contents(project / "results")
    result = invoke("run", "spec.yaml", "--out", "results", "--set", override)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr
    assert len(result.stderr) < 400
    assert "Traceback" not in result.stderr
    assert contents(project / "results") == before


def test_debug_shows_the_traceback(project):
    assert "Traceback" in invoke("run", "spec.yaml", "--set", "data=absent.csv", "--debug").stderr
    assert "Traceback" in invoke("--debug", "validate", "absent.yaml").stderr


def test_a_fault_of_our_own_has_its_own_exit_code(project, monkeypatch):
    monkeypatch.setattr("lime_cli.spec.plan.make_plan", lambda *_: 1 / 0)
    result = invoke("validate", "spec.yaml")
    assert (result.exit_code, "--debug" in result.stderr) == (4, True)


def test_what_a_model_prints_stays_out_of_the_results(project):
    result = invoke("run", "spec.yaml", "--set", "model={code: code.py, function: chatty}")
    assert result.exit_code == 0
    assert "scoring" not in result.stdout


def test_fresh_processes_write_the_same_bytes(project):
    for seed in "12":
        in_new_process(
            "-m", "lime_cli", "run", "spec.yaml", "--out", seed, PYTHONHASHSEED=seed
        ).check_returncode()
    first, second = (
        {n: b for n, b in contents(project / seed).items() if n.endswith(".csv")} for seed in "12"
    )
    assert len(first) >= 4
    assert first == second


@pytest.mark.parametrize("arguments", [["--help"], ["validate", "spec.yaml"], ["schema"]], ids=str)
def test_light_commands_load_no_heavy_library(project, arguments):
    result = in_new_process("-X", "importtime", "-m", "lime_cli", *arguments)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "click" in loaded
    assert not loaded & {"pandas", "sklearn", "numpy"}


def test_validate_runs_no_code_and_notes_absent_files(project):
    (project / "code.py").write_text("open('ran', 'w')")
    result = invoke(
        "validate", "spec.yaml", "--set", "model={code: code.py, function: f}", "--set", "data=later.csv"
    )
    assert (result.exit_code, "later.csv" in result.stderr) == (0, True)
    assert not (project / "ran").exists()


def test_plan_fills_in_defaults_tries_the_model_and_writes_nothing(project):
    result = invoke("plan", "spec.yaml", "--set", "output.dir=results")
    assert result.exit_code == 0
    for expected in (
        "seed: 1",
        "sampling: sobol",
        "exponentialKernel: auto",
        "nominal",
        "Trial",
        "Estimated time",
    ):
        assert expected in result.stdout
    assert not (project / "results").exists()
    assert invoke("plan", "spec.yaml", "--set", "model={code: code.py, function: raises}").exit_code == 3


def test_plan_says_in_which_order_a_model_without_names_gets_its_inputs(project):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    rows.to_csv("rows.csv", index=False)
    joblib.dump(LogisticRegression().fit(rows[["b", "a"]].to_numpy(), rows["a"] > 0), "model.joblib")
    (project / "spec.yaml").write_text(
        "data: rows.csv\nreferenceData: rows.csv\nmodel: model.joblib\ninput: [b, a]"
    )
    assert "in this order: b, a" in " ".join(
        invoke("plan", "spec.yaml", "--set", "predictedTarget=1").stdout.split()
    )


def test_a_file_without_rows_gives_empty_tables(project):
    (project / "queries.csv").write_text("age,job\n")
    assert invoke("run", "spec.yaml", "--out", "results", "--set", "gates.minRows=0").exit_code == 0
    estimates = pd.read_csv("results/parameter_estimates.csv")
    assert (len(estimates), estimates.columns[0]) == (0, "QueryID")


def test_schema_prints_json():
    assert "sampleSize" in json.loads(invoke("schema").stdout)["properties"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.23456e-8, "1.235e-08"),
        (0.00012, "0.0001200"),
        (-0.5, "-0.5000"),
        (38.2636, "38.26"),
        (1234567.8, "1234568"),
        (3.0, "3"),
        (np.nan, ""),
    ],
)
def test_numbers_have_sensible_digits(value, text):
    assert number(value) == text


def test_a_table_lines_numbers_up_and_leaves_text_alone():
    lines = table("T", pd.DataFrame({"Level": ["010", "\x1b[2J\n"], "Value": [1200.0, 0.25]})).splitlines()[
        -2:
    ]
    assert [line.split() for line in lines] == [["010", "1200"], [r"\x1b[2J\n", "0.2500"]]
    assert lines[0].index("1200") + 4 == lines[1].index(".2500")


def test_the_sas_example_on_real_loans(real_data, tmp_path):
    loans = pd.read_csv(real_data / "hmeq.csv")
    network = fit_pipeline(
        MLPClassifier((50,), max_iter=30, random_state=0), loans.drop(columns=["BAD", "JOB"]), loans["BAD"]
    )
    joblib.dump(network, tmp_path / "nnet.joblib")
    (spec := tmp_path / "spec.yaml").write_text(
        f"data: {{path: {real_data}/hmeq.csv, rows: [26]}}\nreferenceData: {real_data}/hmeq.csv\n"
        "model: nnet.joblib\npredictedTarget: P_BAD1\nseed: 12345\ninput:\n"
        "- variables: [clno, debtinc, delinq, derog, loan, mortdue, ninq, value, yoj, clage]\n"
        "  level: interval\n"
        "- {variables: [reason], level: nominal}\n"
    )
    assert invoke("run", spec, "--out", tmp_path / "one").exit_code == 0
    assert invoke("run", spec, "--out", tmp_path / "all", "--set", "data.rows=").exit_code == 0
    fidelity = pd.read_csv(tmp_path / "all/explainer_fidelity.csv")
    assert fidelity["ModelPrediction"].tolist() == pytest.approx(network.predict_proba(loans)[:, 1].tolist())
    alone, among_all = (pd.read_csv(tmp_path / name / "parameter_estimates.csv") for name in ("one", "all"))
    pd.testing.assert_frame_equal(alone, among_all.query("QueryID == 26").reset_index(drop=True), rtol=1e-9)


def test_plan_keeps_a_rejected_rows_values_out_of_its_error(project):
    (project / "queries.csv").write_text("age,job\n41.25,b\n")
    (project / "code.py").write_text(
        "def f(rows):\n    if (rows.age == 41.25).any(): raise ValueError('bad 41.25')\n    return rows.age"
    )
    result = invoke("plan", "spec.yaml", "--set", "model={code: code.py, function: f}")
    assert (result.exit_code, "bad <value>" in result.stderr, "41.25" in result.stderr) == (3, True, False)


def test_run_prints_one_json_object_with_the_tables_of_the_files(project):
    result = invoke("run", "spec.yaml", "--json", "--out", "results", "--set", "gates.minRSquare=1")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["exitCode"], found["passed"]) == (1, 1, False)
    assert "gate failed: minRSquare" in result.stderr and found["folder"].endswith("results")
    saved = pd.read_csv("results/parameter_estimates.csv")
    printed = [row["Estimate"] for row in found["tables"]["parameter_estimates"]]
    assert printed == pytest.approx(list(saved["Estimate"]), rel=1e-14)
    assert found["tables"]["explainer_fidelity"][0]["KernelWidth"] is None


@pytest.mark.parametrize("command", ["run", "plan"])
def test_an_error_is_json_too(project, command):
    result = invoke(command, "spec.yaml", "--json", "--set", "sampleSise=3")
    assert json.loads(result.stdout)["exitCode"] == result.exit_code == 2
    assert "sampleSize" in json.loads(result.stdout)["error"]


@pytest.mark.parametrize(
    ("age", "setting", "code"),
    [
        ("30", "gates.minRows=100", 0),
        ("30", "gates.maxPSI=0.25", 0),
        ("30", "gates.minRows=100000", 1),
        ("30", "gates.minRSquare=1", 1),
        ("old", "seed=1", 1),
        ("old", "gates.maxRejectedShare=0.5", 0),
    ],
)
def test_plan_exits_as_the_run_does(project, age, setting, code):
    rows = pd.read_csv("reference.csv", dtype=str)
    rows.loc[1, "age"] = age
    rows.to_csv("queries.csv", index=False)
    planned = invoke("plan", "spec.yaml", "--json", "--set", setting)
    assert json.loads(planned.stdout)["queries"] == len(rows)
    assert planned.exit_code == invoke("run", "spec.yaml", "--set", setting).exit_code == code
