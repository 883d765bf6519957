"""A real Dask scheduler and workers on loopback."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

import lime_cli
from tests.execution.support import MODEL, Project, invoke, tables, until

distributed = pytest.importorskip("distributed")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path):
    project = Project(tmp_path / "project", 1000)
    project.run("nThreads=1", out=tmp_path / "local")
    for log in ("calls", "loads"):
        (project.folder / log).unlink()
    contact = tmp_path / "scheduler.json"
    with ExitStack() as stack:

        def start(*arguments):
            common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *common, "--scheduler-file", contact]
            process = subprocess.Popen(command, env=os.environ | {"PAUSE": "0.1"}, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0")
        address = json.loads(until(lambda: contact.exists() and contact.read_text()))["address"]
        options = ["--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
        workers = [start("worker", *options) for _ in range(2)]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        thread = stack.enter_context(ThreadPoolExecutor(1))
        running = thread.submit(lime_cli.run, project.spec, out=project.out, scheduler=address)
        until(lambda: (project.folder / "loads").exists() or running.done())
        (project.folder / "model.py").unlink()  # no worker needs it
        until(lambda: len({pid for pid, _ in project.calls()}) == 2 or running.done())
        workers[0].kill()
        assert running.result().record["processes"] == 2
        assert tables(project.out) == tables(tmp_path / "local")
        assert {pid for pid, _ in project.calls()} == {worker.pid for worker in workers}
        assert len((project.folder / "loads").read_text().split()) == 3  # here, and once on each worker

        (project.folder / "model.py").write_text(MODEL)
        running = thread.submit(lime_cli.run, project.spec, out=project.out, scheduler=address)
        until(lambda: project.checkpoints() or running.done())
        scheduler.kill()
        with pytest.raises(lime_cli.LimeError, match="lost the Dask scheduler"):
            running.result()
    assert project.run("nThreads=1").exit_code == 0
    assert project.record["rows"]["resumed"] and tables(project.out) == tables(tmp_path / "local")


def test_a_malformed_address_is_refused(project):
    ran = invoke(*project.arguments(), "--scheduler", "tcp://127.0.0.1:port")
    assert ran.exit_code == 3 and "check the address" in ran.output and not project.out.exists()
