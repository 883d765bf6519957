"""`python -m tests.benchmarks [NAME]...` runs the benchmarks and prints their tables as Markdown."""

import compileall
import os
import sys

from threadpoolctl import threadpool_limits

import lime_cli
from tests.benchmarks import effects, faithfulness, features, parts, quality, scale, sources, speed, trees

BENCHMARKS = {
    "speed": speed.portfolio,
    "other-cases": speed.other_cases,
    "warm": speed.warm,
    "one-query": scale.one_query,
    "growth": scale.growth,
    "standard-errors": quality.standard_errors,
    "faithfulness": faithfulness.main,
    "trees": trees.main,
    "effects": effects.main,
    "parts": parts.main,
    "sources": sources.main,
    "features": features.main,
}

if __name__ == "__main__":
    if "LIME_CLI_DATA" not in os.environ:
        sys.exit("Set LIME_CLI_DATA to a folder with the data sets that docs/benchmarks.md lists.")
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}")
    # As `pip install` does. Where Python keeps no bytecode, each start would compile the source.
    compileall.compile_dir(lime_cli.__path__[0], quiet=1)
    with threadpool_limits(1):
        for name in sys.argv[1:] or BENCHMARKS:
            BENCHMARKS[name]()
