"""A small project whose model can be told, through files beside it, to stall, crash or fail."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from click.testing import CliRunner

from lime_cli.cli import main

MODEL = """
import os, time
from pathlib import Path

HERE = Path(__file__).parent
with open(HERE / "loads", "a") as log:
    print(os.getpid(), file=log)


def score(rows):
    if (rows["poison"] > 0).any():
        raise ValueError(f"cannot score {rows['name'].iloc[0]}")
    if 1 < len(rows) <= 32 and rows["serial"].is_unique:  # the queries of one chunk
        with open(HERE / "calls", "a") as log:
            print(os.getpid(), int(rows["serial"].iloc[0]), file=log)
        time.sleep(float(os.environ.get("PAUSE", 0)))
        if (HERE / "fail").exists() and rows["serial"].iloc[0] > 20:
            raise KeyboardInterrupt
    return 3 * rows["a"] - rows["b"] + 0.2 * rows["a"] ** 2 + (rows["kind"] == "NA")
"""


class Project:
    def __init__(self, folder, rows=64, **spec):
        self.folder, self.out, self.spec = folder, folder / "out", folder / "spec.yaml"
        folder.mkdir(exist_ok=True)
        random = np.random.default_rng(0)
        self.data = pd.DataFrame(
            {
                "id": [f"C{row:04}" for row in range(rows)],
                "name": [f"Secret{row}" for row in range(rows)],
                "serial": range(rows),
                "poison": 0,
                "a": random.normal(size=rows).round(3),
                "b": random.normal(size=rows).round(3),
                "kind": np.resize(["NA", "=x", "y"], rows),
            }
        )
        self.save()
        self.data.to_csv(folder / "reference.csv", index=False)
        (folder / "model.py").write_text(MODEL)
        basics = {
            "data": {"path": "data.csv", "id": "id"},
            "referenceData": "reference.csv",
            "model": {"code": "model.py", "function": "score"},
            "input": [{"variables": ["a", "b"]}, {"variables": ["kind"], "level": "nominal"}],
            "sampleSize": 64,
        }
        self.spec.write_text(yaml.safe_dump(basics | spec))

    def save(self):
        self.data.to_csv(self.folder / "data.csv", index=False)

    def poison(self, rows):
        self.data.loc[rows, "poison"] = 1
        self.save()

    def arguments(self, *settings, out=None):
        return ["run", str(self.spec), "--out", str(out or self.out), *(f"--set={text}" for text in settings)]

    def run(self, *settings, out=None):
        return invoke(*self.arguments(*settings, out=out))

    def interrupt(self):
        """Leave the checkpoints of a run that got past its first rows."""
        (self.folder / "fail").touch()
        assert self.run().exit_code == 130
        (self.folder / "fail").unlink()

    def start(self, *settings, pause=0, more=(), **options):
        return subprocess.Popen(
            [sys.executable, "-m", "lime_cli", *self.arguments(*settings), *more],
            env=os.environ | {"PAUSE": str(pause)},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    def calls(self):
        """The process and the first row of every chunk that was begun."""
        log = self.folder / "calls"
        return (
            [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []
        )

    def checkpoints(self):
        return list(self.out.glob(".lime-cli/checkpoints/*/*.zip"))

    @property
    def record(self):
        return json.loads((self.out / "run.json").read_text())


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def contents(folder):
    """Every visible file."""
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and ".lime-cli" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def tables(folder):
    return {name: content for name, content in contents(folder).items() if name != "run.json"}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.005)
    return found
