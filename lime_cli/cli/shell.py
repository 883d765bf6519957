"""What all commands share: the two output streams, common options, and how errors end the process."""

from __future__ import annotations

import atexit
import gc
import json
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from lime_cli.analyses.verdicts import Verdict
from lime_cli.errors import GATE_FAILED, INTERNAL_FAULT, LimeError

PATH = click.Path(path_type=Path, readable=False)
INTERRUPTED = 130
# Control characters in a user's text must not reach the terminal, which would obey them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

spec_argument = click.argument("spec", type=PATH)
set_option = click.option(
    "--set", "overrides", multiple=True, metavar="KEY=VALUE", help="Override a key, as in data.path=new.csv."
)


def _remember(context: click.Context, option: click.Parameter, is_given: bool) -> bool:
    """Keep a flag where the handler of errors finds it."""
    if is_given:
        context.meta[option.opts[0]] = True
    return is_given


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember, help="Print one JSON object, for scripts."
)


def show(text: str, err: bool = False) -> None:
    """Print a result. A reader that has gone away, such as `head`, is no error."""
    stream = sys.stderr if err else sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding), err=err)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def tell(text: str) -> None:
    """Print a note or an error."""
    show(_CONTROL.sub(lambda match: repr(match[0])[1:-1], text), err=True)


def ending(passed: bool) -> dict[str, Any]:
    """How every JSON object starts."""
    return {"passed": passed, "exitCode": 0 if passed else GATE_FAILED}


def finish(verdicts: Sequence[Verdict]) -> None:
    """Name each failed gate, and exit with the code for that."""
    for verdict in (failed := [verdict for verdict in verdicts if not verdict.passed]):
        tell(f"gate failed: {verdict}")
    if failed:
        raise click.exceptions.Exit(GATE_FAILED)


@contextmanager
def loading_libraries() -> Iterator[None]:
    """Searching for garbage while libraries load, and again as they unload, is much of a short run."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)


def _debug_option() -> click.Option:
    text = "Show the traceback of an error."
    return click.Option(["--debug"], is_flag=True, expose_value=False, callback=_remember, help=text)


class Commands(click.Group):
    """Turns an error into a short message and its exit code, and takes `--debug` anywhere."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.params.append(_debug_option())

    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        cmd.params.append(_debug_option())
        super().add_command(cmd, name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if ctx.meta.get("--debug"):
                traceback.print_exc()
            message, code = _failure(error)
            tell(message)
            if ctx.meta.get("--json"):
                show(
                    json.dumps(
                        {"passed": False, "exitCode": code, "error": re.sub("(?m)^error: ", "", message)}
                    )
                )
            ctx.exit(code)


def _failure(error: BaseException) -> tuple[str, int]:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted.", INTERRUPTED
    if isinstance(error, LimeError):
        return "\n".join(f"error: {line}" for line in str(error).splitlines()), error.exit_code
    if isinstance(error, MemoryError):
        return "error: out of memory; lower sampleSize or nThreads", LimeError.exit_code
    cause = f"{type(error).__name__}: {error}"
    return f"error: a fault in lime-cli ({cause}). Run again with --debug, and report it.", INTERNAL_FAULT
