"""The `report` command."""

from __future__ import annotations

from pathlib import Path

import click

from lime_cli.cli.shell import PATH, tell


@click.command()
@click.argument("folder", metavar="DIR", type=PATH)
@click.option("--query", "queries", multiple=True, metavar="ID", help="Add this query. May be repeated.")
@click.option("--no-values", is_flag=True, help="Summaries only, with no query's id or values.")
@click.option(
    "--out", type=PATH, metavar="FILE", help="Write here, leaving DIR as it is; with --query, only those."
)
def report(folder: Path, queries: tuple[str, ...], no_values: bool, out: Path | None) -> None:
    """Write report.html for the finished run in DIR. Needs neither the model nor the data."""
    from lime_cli.output.report.afterwards import add_report, export_report

    if queries and no_values:
        raise click.UsageError("a page without values shows no query; leave out --query or --no-values")
    if out:
        written = export_report(folder, queries, not no_values, out)
    else:
        written = add_report(folder, queries, not no_values, lambda text: tell(f"note: {text}"))
    tell(f"Wrote {written}")
