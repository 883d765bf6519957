"""The commands: the only place that knows click, prints, or exits.

Each command imports what it needs when it runs, so that `--help` and `validate` start quickly.
"""

from __future__ import annotations

import click

from lime_cli.cli import finished, report, run, specs
from lime_cli.cli.shell import Commands
from lime_cli.version import __version__


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="lime-cli")
def main() -> None:
    """Explain a model's predictions from a YAML spec that mirrors SAS's PROC LIME.

    \b
    To start:
      lime-cli init --model model.pkl --reference train.csv > spec.yaml
      lime-cli run spec.yaml --out results

    \b
    Exit codes:
      0  done, and no gate failed
      1  done, and a gate failed
      2  the spec or the command line is wrong
      3  the data, the model or the output folder cannot be used
      4  a fault in this program
    """


for command in (run.run, specs.validate, specs.plan, specs.init, specs.schema, specs.import_sas):
    main.add_command(command)
main.add_command(report.report)
main.add_command(finished.compare)
main.add_command(finished.replay)
