"""Commands that check, describe or write a spec."""

from __future__ import annotations

import json
from pathlib import Path

import click

from lime_cli.cli.shell import PATH, ending, finish, json_option, set_option, show, spec_argument, tell


@click.command()
@spec_argument
@set_option
def validate(spec: Path, overrides: tuple[str, ...]) -> None:
    """Report every problem in SPEC. Loads no model and runs no code."""
    from lime_cli.spec.plan import make_plan

    planned = make_plan(spec, overrides)
    for key, path in planned.absent_files().items():  # they may well be there by the time it runs
        tell(f"note: {planned.problem(key, f'there is no file {path} yet')}")
    show(f"{spec} is valid.")


@click.command()
@spec_argument
@set_option
@json_option
def plan(spec: Path, overrides: tuple[str, ...], as_json: bool) -> None:
    """Show what SPEC will do, try the model and the gates on the first rows, and estimate the time."""
    from lime_cli.spec.plan import make_plan

    planned = make_plan(spec, overrides)

    from lime_cli.execution.preview import preview
    from lime_cli.output.scripts import to_json

    found = preview(planned)
    show(to_json(ending(found.passed) | found.for_scripts()) if as_json else found.for_people())
    finish(found.verdicts)


@click.command()
@click.option("--model", type=PATH, metavar="FILE", help="The saved model.")
@click.option("--reference", type=PATH, required=True, metavar="FILE", help="Data like its training data.")
@click.option("--data", type=PATH, metavar="FILE", help="The rows to explain.")
@click.option("--code", type=PATH, metavar="FILE", help="Python with --function or a pickle's classes.")
@click.option("--function", metavar="NAME", help="A function in --code to explain, in place of --model.")
@set_option
def init(
    model: Path | None,
    reference: Path,
    data: Path | None,
    code: Path | None,
    function: str | None,
    overrides: tuple[str, ...],
) -> None:
    """Print a commented spec for a model and its data."""
    if bool(model) == bool(function) or (function and not code):
        raise click.UsageError("Give either --model, or --code and --function.")

    from lime_cli.scaffold import propose_spec

    files = {
        "model": {"path": model, "code": code, "function": function},
        "referenceData": reference,
        "data": data,
    }
    show(propose_spec(files, overrides).rstrip("\n"))


@click.command()
def schema() -> None:
    """Print the JSON Schema of a spec, for editors."""
    from lime_cli.spec.schema import json_schema

    show(json.dumps(json_schema(), indent=2))


@click.command("import-sas")
@click.argument("program", type=PATH)
def import_sas(program: Path) -> None:
    """Print the spec for the PROC LIME step of a SAS program."""
    from lime_cli.spec.sas import import_program

    imported = import_program(program)
    for note in imported.notes:
        tell(f"note: {note}")
    show(imported.spec.rstrip("\n"))
