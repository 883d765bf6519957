"""The `run` command."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

import click

from lime_cli.cli.shell import (
    ending,
    finish,
    json_option,
    loading_libraries,
    set_option,
    show,
    spec_argument,
    tell,
)


@click.command()
@spec_argument
@click.option("--out", metavar="DIR|URL", help="Write the tables to this folder or database.")
@set_option
@click.option("--quiet", "-q", is_flag=True, help="Print only errors and failed gates.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, as in tcp://host:8786.")
@json_option
def run(
    spec: Path, out: str | None, overrides: tuple[str, ...], quiet: bool, scheduler: str | None, as_json: bool
) -> None:
    """Explain the rows that SPEC names. After an interruption, the same command resumes."""
    with loading_libraries():
        from lime_cli.spec.plan import make_plan

        plan = make_plan(spec, overrides, out)

        from lime_cli.cli.progress import Progress
        from lime_cli.execution.run import Listener, execute
        from lime_cli.output.console.explanations import FEW_QUERIES
        from lime_cli.output.console.overview import overview
        from lime_cli.output.scripts import to_json

    progress, output = Progress(), plan.spec.output
    folder = output.dir if output.connection else out or output.dir  # a URL in `out` may hold a password
    with _stopping_on_sigterm():
        try:
            result = execute(plan, Listener() if quiet else progress, scheduler, FEW_QUERIES)
        finally:
            progress.clear()
    if as_json:
        is_saved = output.dir and not result.held_back
        outcome = ending(result.passed) | {"folder": str(output.dir) if is_saved else None}
        show(to_json(outcome | result.record | {"tables": dict(result)}))
    elif not quiet:
        show(overview(result, result.record))
        if "runId" in result.record:
            tell(f"Results are in {output.connection}, with the RunID {result.record['runId']}.")
        if output.dir and not result.held_back:
            tell(f"Results are in {folder}.")
        elif not output.formats and result.record["rows"]["read"] > FEW_QUERIES:
            progress.note("Nothing was saved. To keep each query's tables, add --out DIR.")
    if result.held_back:
        tell(f"Nothing was saved: {folder} still holds the earlier run.")
    finish(result.verdicts)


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
