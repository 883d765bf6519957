"""Time and memory to read each kind of source through the chunk reader, against one Parquet file."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from tests import postgres
from tests.databases import Scratch

SIZES = (10_000, 1_000_000)


def loans(count):
    """Twelve columns: an id, six amounts with gaps, two counts and three levels."""
    random = np.random.default_rng(0)
    amounts = np.where(random.random((6, count)) < 0.05, np.nan, random.lognormal(8, 1, (6, count)).round(2))
    return pd.DataFrame(
        {
            "id": np.arange(count),
            **{f"amount{n}": values for n, values in enumerate(amounts)},
            **{f"count{n}": random.poisson(3, count) for n in range(2)},
            "job": random.choice(["Sales", "Office", "Self", "Other"], count),
            "region": random.choice([f"R{n}" for n in range(10)], count),
            "month": random.choice([f"M{n}" for n in range(10)], count),
        }
    )


def write_sources(frame, folder, server):
    """By name, the spec of each source."""
    frame.to_parquet(folder / "one.parquet")
    frame.to_parquet(folder / "lake", partition_cols=["region", "month"], min_rows_per_group=10_000)
    frame.to_feather(folder / "a.feather")
    frame.to_json(folder / "a.jsonl", orient="records", lines=True)
    frame.to_csv(folder / "a.csv", index=False)
    (sqlite := Scratch(f"sqlite:///{folder}/a.db")).save("loans", frame)
    databases = {"SQLite": sqlite}
    if server:
        databases["PostgreSQL"] = Scratch(server.format(password=postgres.PASSWORD))
        databases["PostgreSQL"].save("loans", frame[:0])
        statement = "COPY loans FROM STDIN (FORMAT csv, HEADER)"
        with (
            databases["PostgreSQL"].engine.begin() as opened,
            opened.connection.cursor().copy(statement) as copy,
        ):
            copy.write((folder / "a.csv").read_bytes())
    paths = {
        "One Parquet file": "one.parquet",
        "Folder of 100 Parquet files": "lake",
        "Feather": "a.feather",
        "JSON Lines": "a.jsonl",
        "CSV": "a.csv",
    }
    return {
        **{name: {"path": str(folder / path)} for name, path in paths.items()},
        "CSV on standard input": {"path": "-"},
        **{name: {"connection": db.url, "query": "SELECT * FROM loans"} for name, db in databases.items()},
    }


def read(data):
    """What a run does with its queries: hash them, check them, and stream them in chunks."""
    from lime_cli.data.parsing.columns import Need
    from lime_cli.data.queries import open_queries
    from lime_cli.data.reference import column_names
    from lime_cli.data.sources.readers import fingerprint
    from lime_cli.spec.reader import read_spec

    source = read_spec({"data": data | {"id": "id"}, "referenceData": "-", "model": "m"}, (), None)[0].data
    start = time.process_time()
    fingerprint(source)
    needs = {name: Need() for name in column_names(source) if name != "id"}
    rows = sum(map(len, open_queries(source, needs).chunks(2000)))
    # Unlike getrusage, this does not start from the parent's peak.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return rows, time.process_time() - start, int(peak) / 1024


def main():
    from tests.benchmarks.measure import print_table

    table = {}
    with ExitStack() as stack:
        server = postgres.programs() and stack.enter_context(postgres.server())
        for count in SIZES:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            for name, data in write_sources(loans(count), folder, server).items():
                with (folder / "a.csv").open("rb") as stdin:
                    command = [sys.executable, "-m", __spec__.name, json.dumps(data)]
                    rows, seconds, peak = json.loads(subprocess.check_output(command, stdin=stdin))
                assert rows == count
                figures = {f"CPU s, {count:,} rows": f"{seconds:.2f}", f"MB, {count:,} rows": f"{peak:.0f}"}
                table.setdefault(name, {"Source": name}).update(figures)
    print_table("Reading each kind of source", list(table.values()))


if __name__ == "__main__":
    print(json.dumps(read(json.loads(sys.argv[1])))) if sys.argv[1:] else main()
