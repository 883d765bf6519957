"""Gates, the record, the summary and the Python API."""

import hashlib
import re
import signal
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import lime_cli
from lime_cli.analyses.portfolio import pick
from lime_cli.analyses.portfolio.gates import Judge
from lime_cli.spec.gates import Gates
from tests.execution.support import contents, invoke


def judged(measures, ids="abcd", **gates):
    judge = Judge(Gates(**gates))
    failures = judge.check(list(ids), ["t"] * len(ids), measures)["gate_failures"]
    return {verdict.gate: verdict for verdict in judge.verdicts(len(set(ids)), 0, [])}, failures


def test_a_missing_measure_fails_and_a_value_on_the_limit_holds():
    verdicts, failures = judged({"RSquare": [0.5, 0.2, np.nan, 0.4]}, minRSquare=0.5)
    assert not verdicts["minRSquare"].passed
    assert verdicts["minRSquare"].worst == ["c (missing)", "b (0.2)", "d (0.4)"]
    assert list(failures["QueryID"]) == ["b", "c", "d"]


@pytest.mark.parametrize(("share", "passed"), [(0.25, False), (0.5, True)])
def test_the_share_counts_queries_that_fail_any_limit(share, passed):
    measures = {"RSquare": [0, 1, 1, 1], "ExplainerRMSE": [1, 1, 0, 0]}
    verdicts, _ = judged(measures, minRSquare=0.5, maxRMSE=0.5, maxFailingShare=share)
    assert verdicts["minRSquare"].passed == verdicts["maxRMSE"].passed == passed


def test_a_query_with_several_targets_counts_once():
    verdicts, _ = judged({"ExplainerRMSE": [3, 2, 0, 0]}, "aabb", maxRMSE=1, maxFailingShare=0.5)
    assert verdicts["maxRMSE"].passed and verdicts["maxRMSE"].worst == ["a (3)"]


def test_a_failed_gate_writes_everything_and_names_the_worst(project):
    junit = project.folder / "reports" / "gates.xml"
    arguments = project.arguments(
        "exponentialKernel=1.3", "gates.maxPredictionError=0.1", "gates.maxRMSE=9", f"output.junit={junit}"
    )
    ran = invoke(*arguments, "--quiet")
    fidelity = pd.read_csv(project.out / "explainer_fidelity.csv", index_col="QueryID")
    gaps = (fidelity["ModelPrediction"] - fidelity["ExplainerPrediction"]).abs()
    (line,) = ran.output.splitlines()
    assert ran.exit_code == 1 and line.startswith("gate failed: maxPredictionError")
    assert f"{gaps.max():.4g}" in line and line.count("C00") == 5
    verdicts = {
        entry["gate"]: (entry["passed"], entry["failing"]) for entry in project.record["gates"]["verdicts"]
    }
    assert verdicts == {
        "maxRMSE": (True, 0),
        "maxPredictionError": (False, (gaps > 0.1).sum()),
        "maxRejectedShare": (True, 0),
        "minRows": (True, 0),
        "likeReference": (True, 0),
    }
    cases = ElementTree.parse(junit).findall("testsuite/testcase")
    assert [case.get("name") for case in cases if len(case)] == ["maxPredictionError"] and len(cases) == 5
    assert invoke(*arguments, "--quiet", "--set", "gates.maxFailingShare=1").output == ""


def test_one_rejected_row_fails_unless_a_share_is_allowed(project):
    project.poison([5])
    ran = project.run()
    assert ran.exit_code == 1 and "C0005: The model failed: ValueError" in ran.output
    assert "Secret" not in ran.output and "Secret5" in (project.out / "rejected_rows.csv").read_text()
    assert project.run("gates.maxRejectedShare=0.02").exit_code == 0


def test_the_record_has_hashes_and_neither_it_nor_the_log_has_values(project):
    project.poison([5])
    ran = invoke(*project.arguments("data.where.name=[Secret4, Secret5]", "gates.maxRMSE=0"), "--quiet")
    text = (project.out / "run.json").read_text()
    assert "Secret" not in text + ran.output and "C000" not in text
    hashes = {**project.record["hashes"], "table": project.record["files"]["summary.csv"]["sha256"]}
    files = {
        "code": "model.py",
        "data": "data.csv",
        "referenceData": "reference.csv",
        "table": "out/summary.csv",
    }
    assert hashes == {
        key: hashlib.sha256((project.folder / f).read_bytes()).hexdigest() for key, f in files.items()
    }
    assert project.record["spec"]["seed"] == 1 and project.record["versions"]["numpy"] == np.__version__


def test_the_summary_is_what_the_tables_give(project):
    result = lime_cli.run(project.spec)
    estimates = result.parameter_estimates.query("Variable != 'Intercept'")
    sums = estimates.pivot_table("CenteredContribution", "QueryID", "Variable", "sum")
    summary = result.summary.set_index("Variable")
    assert list(summary.index) == ["a", "b", "kind"]
    assert list(summary["MeanAbsCenteredContribution"]) == pytest.approx(list(sums.abs().mean()))
    assert list(summary["MeanCenteredContribution"]) == pytest.approx(list(sums.mean()))
    assert list(summary["LeadShare"]) == [
        (sums.abs().idxmax(axis=1) == name).mean() for name in summary.index
    ]
    spread = result.fidelity_summary.set_index("Measure").loc[
        "RSquare", ["Min", "P5", "Median", "P95", "Max"]
    ]
    assert list(spread) == pytest.approx(
        list(result.explainer_fidelity["RSquare"].quantile([0, 0.05, 0.5, 0.95, 1]))
    )


def test_the_console_shows_a_few_queries_and_summarises_many(project):
    few, many = project.run("data.rows=[1,2]").output, project.run().output
    assert few.count("Parameter Estimates") == 2 and "Inputs by Importance" not in few
    assert "Parameter Estimates" not in many and "Inputs by Importance" in many and "\r" not in many


def test_the_pick_finds_the_one_query_of_a_rare_kind():
    reference = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "b", "c"])
    reference -= reference.mean()
    data = pd.DataFrame(
        [[2, 0, 0]] * 20 + [[2, 2, 0], [0, 0, -1]] + [[0, 2, 0]] * 20, columns=["a", "b", "c"]
    )
    spec = {"data": data, "referenceData": reference, "model": lambda x: x["a"] + x["b"] + x["c"]}
    picked = lime_cli.run({**spec, "input": ["a", "b", "c"], "sampleSize": 64}).representative_queries
    assert list(picked["QueryID"]) == ["21", "22"] and picked["Adds"][1] == "c lowers"
    assert list(picked["Coverage"]) == pytest.approx([2 * 42**0.5 / (2 * 42**0.5 + 1), 1])


def test_the_pick_stays_small_and_keeps_rare_effects(monkeypatch):
    monkeypatch.setattr(pick, "_CANDIDATES", 20)
    random, picker, importance = np.random.default_rng(0), pick.Pick(), np.array([1.0] * 12 + [0.01])
    picker.offer("rare", frozenset([12]), 0.5)
    for query in range(1000):
        picker.offer(str(query), frozenset(random.choice(12, 4).tolist()), 0.5)
        picker.prune(lambda: importance)
        assert len(picker._best) <= 40
    assert list(picker.choose(importance))[-1] == ("rare", 1, [12])


def test_the_api_is_silent_and_leaves_the_process_as_it_was(project, capfd, monkeypatch):
    monkeypatch.chdir(project.folder)
    lime_cli.run(project.spec, ["data.rows=1"])
    before = threadpool_info(), signal.getsignal(signal.SIGTERM), sorted(project.folder.iterdir())
    result = lime_cli.run(project.spec, ["data.rows=1", "gates.maxRMSE=0"])
    assert (threadpool_info(), signal.getsignal(signal.SIGTERM), sorted(project.folder.iterdir())) == before
    assert capfd.readouterr() == ("", "")
    assert result.summary is result["summary"] and not result.passed
    assert result.notes == result.record["notes"]
    assert not hasattr(result, "what_if")


def test_a_run_that_dies_leaves_no_passing_junit_file(project):
    junit = project.folder / "gates.xml"
    assert project.run(f"output.junit={junit}").exit_code == 0
    assert ElementTree.parse(junit).getroot().get("failures") == "0"
    assert project.run(f"output.junit={junit}", "data=absent.csv").exit_code == 3
    assert ElementTree.parse(junit).getroot().get("failures") == "1"
    assert "absent.csv" in ElementTree.parse(junit).find("testsuite/testcase/failure").get("message")


@pytest.mark.parametrize(
    ("spoil", "gate"),
    [
        (lambda rows: rows[:0], "minRows"),
        (lambda rows: rows.assign(a=rows["a"] * 100), "maxOutsideShare"),
        (lambda rows: rows.assign(kind=rows["kind"] + "2"), "maxUnseenShare"),
    ],
)
def test_a_broken_export_fails_its_gate(project, spoil, gate):
    gates = "gates={minRows: 1, maxOutsideShare: 0.1, maxUnseenShare: 0}"
    assert project.run(gates).exit_code == 0
    project.data = spoil(project.data)
    project.save()
    ran = project.run(gates)
    assert ran.exit_code == 1 and f"gate failed: {gate}" in ran.output
    assert "still holds the earlier run" in ran.output and project.record["gates"]["passed"]


def test_a_page_for_one_customer_names_no_other_and_leaves_the_folder(project):
    project.poison([5])
    project.run()
    before, page = contents(project.out), project.folder / "complaint.html"
    assert invoke("report", project.out / "run.json", "--query", "C0007", "--out", page).exit_code == 0
    assert set(re.findall(r"\bC0\d{3}\b", re.sub('src="[^"]*"', "", page.read_text()))) == {"C0007"}
    assert project.record["hashes"]["code"][:12] in page.read_text()
    assert contents(project.out) == before
    assert invoke("report", project.out, "--out", page).exit_code == 3


def test_replay_names_every_file_that_has_moved(project):
    project.run()
    for name in ("data.csv", "model.py"):
        (project.folder / name).unlink()
    output = invoke("replay", project.out, "--query", "C0007").output
    assert "--set data.path=FILE --set model.code=FILE" in output
