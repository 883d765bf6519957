"""Whole-process time from one query to 100,000, memory, and the gain from a second core."""

import sys

from tests.benchmarks.measure import Case, print_table, run_process
from tests.benchmarks.models import CACHE, MODELS
from tests.benchmarks.speed import function_case


def _lime_script(case, count):
    arguments = case.model, case.reference, "BAD", case.queries(count), CACHE / "lime.csv"
    return run_process(sys.executable, "-m", "tests.peer", *arguments)[0]


def one_query():
    rows = []
    for model in MODELS:
        case = Case.standard("hmeq", model)
        ours, theirs = map(
            min, zip(*((case.command(1)[0], _lime_script(case, 1)) for _ in range(7)), strict=True)
        )
        rows.append(
            {
                "Model": model,
                "lime-cli": f"{ours:.2f}",
                "lime script": f"{theirs:.2f}",
                "Ratio": f"{theirs / ours:.2f}",
            }
        )
    print_table("Whole process, one HMEQ query (s)", rows)


def growth():
    case, rows = Case.standard("hmeq", "xgboost"), []
    for count in (1000, 10_000, 100_000):
        (one, memory), (two, _) = case.command(count), case.command(count, nThreads=2)
        rows.append(
            {
                "Queries": f"{count:,}",
                "One core (s)": f"{one:.1f}",
                "Two cores (s)": f"{two:.1f}",
                "Gain": f"{one / two:.2f}",
                "Peak memory (MB)": f"{memory:.0f}",
                "lime script (s)": f"{_lime_script(case, count):.1f}" if count == 1000 else "",
            }
        )
    print_table("Whole process, HMEQ and xgboost", rows)
    case = function_case("row_by_row")
    one, two = (case.command(5000, nThreads=cores)[0] for cores in (1, 2))
    print(f"\nPlain Python, 5000 queries: {one:.1f} s on one core, {two:.1f} s on two ({one / two:.2f}).")
