"""The `run` command."""

from __future__ import annotations

from pathlib import Path

import click

from lime_cli.cli.shell import PATH, set_option, show, spec_argument


@click.command()
@spec_argument
@click.option("--out", type=PATH, metavar="DIR", help="Write the tables to this folder.")
@set_option
@click.option("--quiet", "-q", is_flag=True, help="Print only errors and failed gates.")
def run(spec: Path, out: Path | None, overrides: tuple[str, ...], quiet: bool) -> None:
    """Explain the rows that SPEC names."""
    from lime_cli import runner
    from lime_cli.output.console import explanations
    from lime_cli.plan import make_plan

    show(explanations(runner.execute(make_plan(spec, overrides, out))))
