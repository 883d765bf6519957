"""The command, run in this process."""

import inspect

from click.testing import CliRunner

from lime_cli.cli import main

# Before click 8.2, the two streams are kept apart only on request.
_APART = {"mix_stderr": False} if "mix_stderr" in inspect.signature(CliRunner).parameters else {}


def invoke(*arguments, **options):
    return CliRunner(**_APART).invoke(main, list(map(str, arguments)), **options)
