"""Faults on real processes."""

import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
from joblib import cpu_count

import lime_cli
from lime_cli.cli import main, progress
from lime_cli.execution import cores
from lime_cli.execution.checkpoints import Checkpoints
from lime_cli.output import database
from tests.execution.support import MODEL, Project, contents, tables, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")
needs_two_cores = pytest.mark.skipif(cpu_count() < 2, reason="a worker needs a second core")
ROWS, CHUNK = 1000, 32


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("unbroken"), ROWS)
    assert project.run("nThreads=1").exit_code == 0
    return tables(project.out)


@pytest.fixture
def project(tmp_path):
    """A project with an earlier run in its folder."""
    project = Project(tmp_path, ROWS)
    project.run("data.rows=1")
    project.earlier = contents(project.out)
    return project


def forked(project, *settings, prepare=lambda: None):
    """The command in a process that need not import everything again."""

    def command():
        prepare()
        main([*project.arguments(*settings), "--quiet"])

    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    return process


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def worker_of(project, parent):
    return until(lambda: next((pid for pid, _ in project.calls() if pid != parent), None))


def test_twenty_kills_at_random_moments_lose_and_duplicate_nothing(project, unbroken):
    moments, kills = random.Random(0), 0
    while kills < 20:
        begun, saved = len(project.calls()), {int(path.stem) * CHUNK for path in project.checkpoints()}
        process = forked(project, "nThreads=1")
        until(lambda: len(project.calls()) > begun or not process.is_alive())  # noqa: B023
        time.sleep(moments.uniform(0, 0.04))
        process.kill()
        process.join()
        kills += process.exitcode == -signal.SIGKILL
        assert saved.isdisjoint(row for _, row in project.calls()[begun:])
        if (project.out / "run.json").exists():
            assert contents(project.out) == project.earlier or tables(project.out) == unbroken
    assert project.run("nThreads=1").exit_code == 0
    assert tables(project.out) == unbroken and not (project.out / ".lime-cli").exists()


def test_a_second_run_is_refused_and_sigterm_resumes(project, unbroken):
    first = forked(project, "nThreads=1", prepare=lambda: os.environ.update(PAUSE="0.1"))
    until(project.checkpoints)
    second = project.run()
    assert second.exit_code == 3 and "another run" in second.output
    first.terminate()
    first.join()
    assert first.exitcode == 143 and contents(project.out) == project.earlier
    assert "Resuming" in project.run("nThreads=1").output
    assert tables(project.out) == unbroken and project.record["rows"]["resumed"] >= CHUNK


def test_a_full_disk_resumes(project, unbroken):
    import resource

    full = forked(
        project, "nThreads=1", prepare=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2)
    )
    full.join()
    assert full.exitcode == 3 and contents(project.out) == project.earlier
    project.run("nThreads=1")
    assert tables(project.out) == unbroken and project.record["rows"]["resumed"] > 0


def test_every_output_is_the_same_after_a_kill_at_each_stage_and_on_two_cores(tmp_path, sqlite, in_workers):
    pytest.importorskip("pyarrow")
    project = Project(
        tmp_path,
        decision={"adverseAbove": 1},
        reasons={},
        by="kind",
        whatIf={"variables": "a", "goal": "decision", "nBins": 4},
        partialDependence={"sampleSize": 20, "nBins": 4},
        gates={"monotonic": {"b": "down"}},
        output={"format": "both", "connection": sqlite.url},
        nThreads=1,
    )

    def rows_in_database():
        return {name: sqlite.read(name).to_csv() for name in sqlite.tables() - {"runs"}}

    def die_after(owner, name, is_the_moment):
        original = getattr(owner, name)

        def dying(*arguments):
            original(*arguments)
            if is_the_moment(arguments[1]):
                os.kill(os.getpid(), signal.SIGKILL)

        process = forked(project, prepare=lambda: setattr(owner, name, dying))
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert rows_in_database() == stored and not tables(project.out)

    assert project.run(out=tmp_path / "whole").exit_code == 0
    whole, stored = tables(tmp_path / "whole"), rows_in_database()
    assert {"notices", "drift", "interactions", "monotonicity", "suggestions"} <= stored.keys()
    for stage in ("survey-", "model-", "1"):
        die_after(Checkpoints, "save", lambda key: key.startswith(stage))  # noqa: B023
    die_after(database, "_insert", lambda table: table.name == "notices")
    assert project.run().exit_code == 0 and project.record["rows"]["resumed"] == 64
    assert tables(project.out) == whole and rows_in_database() == stored
    assert project.run("nThreads=2").exit_code == 0 and len(in_workers) > 1
    assert tables(project.out) == whole and rows_in_database() == stored


@needs_two_cores
def test_a_dead_worker_is_replaced_and_none_outlives_its_parent(project, unbroken):
    parent = project.start("nThreads=2", pause=1)
    first = worker_of(project, parent.pid)
    os.kill(first, signal.SIGKILL)
    second = until(lambda: next((pid for pid, _ in project.calls() if pid not in (parent.pid, first)), None))
    parent.kill()
    assert "A worker process died" in parent.communicate()[1]
    until(lambda: has_ended(second), 5)
    assert contents(project.out) == project.earlier
    project.run("nThreads=1")
    assert tables(project.out) == unbroken


def test_a_worker_that_dies_as_it_starts_is_replaced(project, unbroken, in_workers):
    dying = f"""
if os.getpid() != {os.getpid()} and not (HERE / "died").exists():
    (HERE / "died").touch()
    os._exit(1)
"""
    (project.folder / "model.py").write_text(MODEL + dying)
    assert "A worker process died" in project.run("nThreads=2").output
    assert project.record["processes"] == 2 and len({pid for pid, _ in project.calls()}) == 2
    assert tables(project.out) == unbroken


@needs_two_cores
def test_a_script_without_a_main_guard_gets_the_same_bytes_from_two_cores(project, unbroken):
    # Chunks are slow until a worker has joined in.
    joined = 'len({line.split()[0] for line in open(HERE / "calls")}) > 1'
    (project.folder / "model.py").write_text(MODEL.replace("time.sleep(", f"{joined} or time.sleep("))
    script = project.folder / "script.py"
    script.write_text(
        "import lime_cli\nprint(len(lime_cli.run('spec.yaml', ['nThreads=2'], 'out').explainer_fidelity))"
    )
    options = {"cwd": project.folder, "env": os.environ | {"PAUSE": "1"}, "text": True}
    ran = subprocess.run([sys.executable, script], capture_output=True, check=True, **options)
    assert (ran.stdout, ran.stderr) == (f"{ROWS}\n", "")
    assert len({pid for pid, _ in project.calls()}) == 2 and len(project.calls()) == 32
    assert tables(project.out) == unbroken and all(has_ended(pid) for pid, _ in project.calls())


@needs_two_cores
def test_a_model_that_cannot_be_pickled_runs_here_with_a_note(project, monkeypatch):
    monkeypatch.setattr(cores, "_LONG_SECONDS", 0)
    lock = threading.Lock()
    data = project.data[:30]
    result = lime_cli.run(
        {"data": data, "referenceData": data, "model": lambda x: lock and x["a"], "input": "a"}
    )
    assert len(result.explainer_fidelity) == 30 and "cannot be pickled" in result.notes[-1]


def test_a_log_gets_plain_lines_with_the_time_left(project, monkeypatch):
    monkeypatch.setattr(progress, "_FIRST_LINE_SECONDS", 0)
    lines = [line for line in project.run("nThreads=1").output.split("\n") if line.startswith("progress")]
    assert lines[0].startswith("progress: 32 of 1,000 rows (3%), ") and lines[0].endswith(" left")
    assert len(lines) < 16


def test_a_terminal_gets_a_bar_and_a_closed_pipe_is_no_error(project):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    process = project.start("nThreads=1", pause=0.01, stderr=terminal)
    process.stdout.close()
    assert process.wait() == 0
    drawn = os.read(screen, 100_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "/1000 [" in drawn and " rows/s" in drawn and "error" not in drawn.lower()
