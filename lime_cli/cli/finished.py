"""Commands that check finished runs: against each other, and against the model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from lime_cli.analyses.verdicts import Verdict, verdicts_entry
from lime_cli.cli.shell import PATH, ending, finish, json_option, set_option, show, tell
from lime_cli.errors import GATE_FAILED, DataError
from lime_cli.output.measures import MEASURES

if TYPE_CHECKING:
    from lime_cli.output.compare import Comparison


def _limit_options(command: Callable[..., None]) -> Callable[..., None]:
    for key, measure in reversed(MEASURES.items()):
        kind = click.FloatRange(0, 1 if measure.is_share else None)
        command = click.option(measure.option, key, type=kind, metavar="X", help=f"Limit: {measure.title}.")(
            command
        )
    return command


@click.command()
@click.argument("dir_a", type=PATH)
@click.argument("dir_b", type=PATH)
@_limit_options
@click.option("--out", type=PATH, metavar="FILE", help="Write it as .csv, .parquet, .json or .html.")
@json_option
def compare(dir_a: Path, dir_b: Path, out: Path | None, as_json: bool, **limits: float | None) -> None:
    """Say how the scores, decisions and reasons of two runs differ. Past a limit, exit with code 1."""
    from lime_cli.output.compare import Comparison, saving
    from lime_cli.output.folder import FinishedRun
    from lime_cli.output.scripts import to_json

    if out:
        saving.check_destination(out)
    comparison = Comparison(FinishedRun(dir_a), FinishedRun(dir_b))
    verdicts = list(_verdicts(comparison, limits))
    if out:
        saving.save(comparison, out)
    for note in comparison.notes:
        tell(f"note: {note}")
    if as_json:
        gates = verdicts_entry(verdicts)
        show(to_json(ending(gates["passed"]) | comparison.document() | {"gates": gates}))
    else:
        show(comparison.describe())
    finish(verdicts)


def _verdicts(comparison: Comparison, limits: dict[str, float | None]) -> Iterator[Verdict]:
    """A limit that cannot be checked is an error, unless a change of method is the cause."""
    for key, (option, title, *_) in MEASURES.items():
        if (limit := limits[key]) is None:
            continue
        if (value := comparison.values.get(key)) is not None:
            passed = value <= limit
            yield Verdict(
                option, limit, passed, int(not passed), 1, f"{title} is {value:.4g}, and may be {limit:g}."
            )
        elif why := comparison.why_not(key):
            raise DataError(f"{option} cannot be checked, because {why}")
        else:
            comparison.notes.append(f"{option} was not applied, because the method differs.")


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--query", required=True, metavar="ID", help="The query to explain again.")
@set_option
@click.option("--allow-changes", is_flag=True, help="Go on although a file's hash is not the recorded one.")
def replay(folder: Path, query: str, overrides: tuple[str, ...], allow_changes: bool) -> None:
    """Explain one query of a finished run again, and check the stored numbers."""
    from lime_cli.execution.replay import replay
    from lime_cli.output.console.overview import few_queries
    from lime_cli.output.folder import FinishedRun

    replayed = replay(FinishedRun(folder), query, overrides, allow_changes)
    for note in replayed.notes:
        tell(f"note: {note}")
    show(few_queries(replayed.tables))
    if replayed.differences:
        tell("\n".join(["Not reproduced. The stored results differ:", *replayed.differences]))
        raise click.exceptions.Exit(GATE_FAILED)
    results = "results that were checked" if replayed.is_partial else "results"
    show(f"\nReproduced: the stored {results} are the same.")
