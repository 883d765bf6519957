"""`compare` and `replay`."""

import pandas as pd
import pytest

import lime_cli
from tests.execution.support import contents, invoke

REFERENCE = pd.DataFrame({"a": [-1.0, 0, 1], "b": [-1.0, 0, 1]})
QUERIES = pd.DataFrame({"id": ["00123", "=b", "c"], "a": [1, 1, 0], "b": [1, 0, 2]})


def linear_run(out, a, b, queries=QUERIES, **more):
    spec = {"data": {"path": queries, "id": "id"}, "referenceData": REFERENCE, "input": ["a", "b"], **more}
    lime_cli.run({**spec, "model": lambda rows: a * rows["a"] + b * rows["b"], "sampleSize": 32}, out=out)
    return out


def test_compare_gives_changes_worked_by_hand(tmp_path):
    before = linear_run(tmp_path / "before", 3, 1)
    extra = pd.concat([QUERIES[::-1], QUERIES[:1].assign(id="new")])
    after = linear_run(tmp_path / "after", 1, -2, extra, output={"format": "parquet"})
    ran = invoke("compare", before, after, "--out", tmp_path / "moves.csv")
    moves = pd.read_csv(tmp_path / "moves.csv", dtype={"QueryID": str})
    assert ran.exit_code == 0 and list(moves["QueryID"]) == ["00123", "'=b", "c"]
    assert list(moves["PredictionChange"]) == pytest.approx([-5, -2, -6])
    assert list(moves["LeadA"] + moves["LeadB"]) == ["ab", "aa", "bb"]
    assert list(moves["SignChanges"]) == [1, 0, 1]
    assert list(moves["ExplanationChange"]) == pytest.approx([5 / 7, 2 / 4, 1])
    assert [line.split()[0] for line in ran.output.splitlines()[-3:]] == ["c", "00123", "=b"]
    for option, holds, fails in [
        ("--threshold", 0.74, 0.73),
        ("--max-prediction-change", 4.4, 4.3),
        ("--max-lead-changes", 0.34, 0.33),
        ("--max-sign-changes", 0.67, 0.66),
    ]:
        assert [invoke("compare", before, after, option, x).exit_code for x in (holds, fails)] == [0, 1]
    assert invoke("compare", before, after, "--out", before / "summary.csv").exit_code == 3


def test_runs_that_cannot_be_compared_are_refused(tmp_path):
    first = linear_run(tmp_path / "first", 1, 1)
    others = {
        "no query in common": linear_run(tmp_path / "ids", 1, 1, QUERIES.assign(id=["x", "y", "z"])),
        "not a finished run": tmp_path,
    }
    for message, other in others.items():
        ran = invoke("compare", first, other, "--threshold", 1)
        assert ran.exit_code == 3 and message in ran.output


def test_flat_explanations_compare_as_the_same(tmp_path):
    flat = linear_run(tmp_path / "flat", 0, 0)
    ran = invoke("compare", flat, flat, "--threshold", 0)
    assert ran.exit_code == 0 and "are the same" in ran.output


def test_replay_reproduces_one_query_of_a_selection(project):
    project.data["id"] = [f"C{row // 3}" for row in range(64)]  # each id only once within a kind
    project.poison([5])
    project.run("data.where.kind=y", "diagnostics.samples=true", "whatIf.variables=a")
    before = contents(project.out)
    ran = invoke("replay", project.out, "--query", "C7")
    assert ran.exit_code == 0 and "Reproduced" in ran.output and ran.output.count("Parameter Estimates") == 1
    assert "Rejected Rows" in invoke("replay", project.out, "--query", "C1").output
    assert invoke("replay", project.out, "--query", "C99").exit_code == 2
    assert contents(project.out) == before


def test_replay_follows_a_moved_file_and_notices_a_changed_one(project):
    project.run()
    moved = (project.folder / "model.py").rename(project.folder / "moved.py")
    replay = ["replay", project.out, "--query", "C0020", "--set", f"model.code={moved}"]
    assert invoke(*replay[:4]).exit_code == 3 and invoke(*replay).exit_code == 0
    moved.write_text(moved.read_text().replace("3 *", "3.001 *"))
    (project.folder / "loads").unlink()
    refused = invoke(*replay)
    assert (
        refused.exit_code == 3 and "model.code" in refused.output and not (project.folder / "loads").exists()
    )
    allowed = invoke(*replay, "--allow-changes")
    assert allowed.exit_code == 1 and "Estimate differs by up to" in allowed.output


def test_replay_works_on_text(project):
    (project.folder / "model.py").write_text("def score(rows): return rows['name'].str.count('bad')")
    project.data = pd.DataFrame({"name": ["a bad day", "bad, bad luck"]})
    project.save()
    spec = {"data": project.folder / "data.csv", "input": {"variables": "name", "level": "text"}}
    result = lime_cli.run(
        {**spec, "model": {"code": project.folder / "model.py", "function": "score"}}, out=project.out
    )
    assert (result.summary["Level"][0], result.summary["LeadShare"][0]) == ("bad", 1)
    assert invoke("replay", project.out, "--query", 2).exit_code == 0


def test_replay_asks_for_what_was_in_memory(tmp_path):
    ran = invoke("replay", linear_run(tmp_path, 1, 1), "--query", "c")
    assert ran.exit_code == 2 and "in memory" in ran.output
