"""The `run` command."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click

from lime_cli.cli.shell import loading_libraries, set_option, show, spec_argument, tell
from lime_cli.errors import GATE_FAILED


@click.command()
@spec_argument
@click.option("--out", metavar="DIR|URL", help="Write the tables to this folder or database.")
@set_option
@click.option("--quiet", "-q", is_flag=True, help="Print only errors and failed gates.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://host:8786.")
def run(spec: Path, out: str | None, overrides: tuple[str, ...], quiet: bool, scheduler: str | None) -> None:
    """Explain the rows that SPEC names. After an interruption, the same command resumes."""
    with loading_libraries():
        from lime_cli.spec.plan import make_plan

        plan = make_plan(spec, overrides, out)

        from lime_cli.cli.progress import Progress
        from lime_cli.execution.run import Listener, execute
        from lime_cli.output.console import FEW_QUERIES
        from lime_cli.output.overview import overview

    progress, output = Progress(), plan.spec.output
    folder = output.dir if output.connection else out or output.dir  # a URL in `out` may hold a password
    with _stopping_on_sigterm():
        try:
            result = execute(plan, Listener() if quiet else progress, scheduler, FEW_QUERIES)
        finally:
            progress.clear()
    if not quiet:
        show(overview(result, result.record))
        if "runId" in result.record:
            tell(f"Results are in {output.connection}, with the RunID {result.record['runId']}.")
        if output.dir and not result.held_back:
            tell(f"Results are in {folder}.")
        elif not output.formats and result.record["rows"]["read"] > FEW_QUERIES:
            progress.note("Nothing was saved. To keep each query's tables, add --out DIR.")
    for verdict in result.verdicts:
        if not verdict.passed:
            tell(f"gate failed: {verdict}")
    if result.held_back:
        tell(f"Nothing was saved: {folder} still holds the earlier run.")
    if not result.passed:
        raise click.exceptions.Exit(GATE_FAILED)


class _Terminated(KeyboardInterrupt):
    """Unwinds a run just as Ctrl-C does."""


@contextmanager
def _stopping_on_sigterm() -> Iterator[None]:
    def stop(*_: object) -> NoReturn:
        raise _Terminated

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        yield
    except _Terminated:
        tell("Terminated.")
        raise click.exceptions.Exit(128 + signal.SIGTERM) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
