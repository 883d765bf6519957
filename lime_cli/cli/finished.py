"""Commands that check finished runs: against each other, and against the model."""

from __future__ import annotations

from pathlib import Path

import click

from lime_cli.cli.shell import PATH, set_option, show, tell
from lime_cli.errors import GATE_FAILED

_SHARE = click.FloatRange(0, 1)
# In the order of the comparison's measures.
_LIMITS = ("--threshold", "--max-prediction-change", "--max-lead-changes", "--max-sign-changes")


@click.command()
@click.argument("dir_a", type=PATH)
@click.argument("dir_b", type=PATH)
@click.option(_LIMITS[0], type=_SHARE, metavar="X", help="Limit on the mean explanation change, from 0 to 1.")
@click.option(
    _LIMITS[1], type=click.FloatRange(0), metavar="X", help="Limit on the mean change in prediction."
)
@click.option(_LIMITS[2], type=_SHARE, metavar="X", help="Limit on the share with another leading input.")
@click.option(_LIMITS[3], type=_SHARE, metavar="X", help="Limit on the share with a changed sign.")
@click.option("--out", type=PATH, metavar="FILE", help="Write a row for each shared query to this CSV file.")
def compare(dir_a: Path, dir_b: Path, out: Path | None, **limits: float | None) -> None:
    """Say how the explanations of two runs differ. Past a limit, exit with code 1."""
    from lime_cli.output import compare as comparing
    from lime_cli.output.files import write_csv
    from lime_cli.output.folder import FinishedRun

    comparison = comparing.Comparison(FinishedRun(dir_a), FinishedRun(dir_b))
    if out:
        write_csv(comparison.queries, out)
    for note in comparison.notes:
        tell(f"note: {note}")
    show(comparison.describe())
    measures = (
        comparing.EXPLANATION_CHANGE,
        comparing.PREDICTION_CHANGE,
        comparing.LEAD_CHANGES,
        comparing.SIGN_CHANGES,
    )
    failures = []
    for option, measure in zip(_LIMITS, measures, strict=True):
        if (limit := limits[option[2:].replace("-", "_")]) is None:
            continue
        if (value := comparison.measures.get(measure)) is None:
            tell(f"note: {option} was not applied, because the method differs.")
        elif not value <= limit:
            failures.append(f"gate failed: {measure} is {value:.4g}, and {option} is {limit:g}.")
    if failures:
        tell("\n".join(failures))
        raise click.exceptions.Exit(GATE_FAILED)


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--query", required=True, metavar="ID", help="The query to explain again.")
@set_option
@click.option("--allow-changes", is_flag=True, help="Go on although a file's hash is not the recorded one.")
def replay(folder: Path, query: str, overrides: tuple[str, ...], allow_changes: bool) -> None:
    """Explain one query of a finished run again, and check the stored numbers."""
    from lime_cli.execution.replay import replay
    from lime_cli.output.folder import FinishedRun
    from lime_cli.output.overview import few_queries

    replayed = replay(FinishedRun(folder), query, overrides, allow_changes)
    for note in replayed.notes:
        tell(f"note: {note}")
    show(few_queries(replayed.tables))
    if replayed.differences:
        tell("\n".join(["Not reproduced. The stored results differ:", *replayed.differences]))
        raise click.exceptions.Exit(GATE_FAILED)
    show(f"\nReproduced: the stored results {'that were checked ' * replayed.is_partial}are the same.")
