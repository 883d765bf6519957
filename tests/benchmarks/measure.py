"""Timing the installed command and the `lime` package on the same pickle."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import yaml
from tabulate import tabulate

from tests.benchmarks.models import CACHE, DATA_SETS, data_path, load, model_path
from tests.peer import Peer

COMMAND = Path(sys.executable).with_name("lime-cli")
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def print_table(title, rows):
    print(f"\n### {title}\n\n{tabulate(rows, 'keys', 'github', disable_numparse=True)}", flush=True)


def geometric_mean(values):
    return float(np.exp(np.log(values).mean()))


def timed(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def median_round(both, rounds=3):
    """Our time and the peer's, from the round with the median ratio. Taking turns, they drift alike."""
    return sorted((both() for _ in range(rounds)), key=lambda times: times[1] / times[0])[rounds // 2]


def run_process(*arguments):
    """Seconds, and the peak megabytes of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, arguments)), env=os.environ | ONE_THREAD)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1024


@dataclass
class Case:
    """A model and its data, as both tools get them."""

    name: str
    inputs: pd.DataFrame
    reference: Path
    model: object  # as a spec names it
    predict: object
    targets: tuple = ("1",)
    classes: tuple = (1,)

    @classmethod
    def standard(cls, data_set, model):
        path, reference = model_path(data_set, model), data_path(DATA_SETS[data_set][0])
        return cls(
            f"{data_set}-{model}", load(data_set)[0], reference, str(path), joblib.load(path).predict_proba
        )

    def queries(self, count):
        """A file of rows drawn at random. Copies are jittered, so that no row is an exact repeat."""
        path = CACHE / f"{self.name}-{count}.csv"
        rows = self.inputs.sample(count, replace=count > len(self.inputs), random_state=count)
        if count > len(self.inputs):
            wide = [name for name in rows.select_dtypes("number") if rows[name].nunique() > 200]
            rows[wide] *= np.random.default_rng(0).uniform(0.99, 1.01, (count, len(wide)))
        rows.to_csv(path, index=False)
        return path

    def spec(self, count, **options):
        spec = {"data": str(self.queries(count)), "referenceData": str(self.reference), "model": self.model}
        return (
            spec
            | {"predictedTarget": list(self.targets), "input": list(self.inputs), "nThreads": 1}
            | options
        )

    def command(self, count, **options):
        with tempfile.TemporaryDirectory() as folder:
            (spec := Path(folder, "spec.yaml")).write_text(yaml.safe_dump(self.spec(count, **options)))
            return run_process(COMMAND, "run", spec, "--out", Path(folder, "out"), "--quiet")

    def one_more_query(self, few, many, **options):
        """Seconds that one more query adds to the command, writing included."""
        small, large = (self.command(count, **options)[0] for count in (few, many))
        return (large - small) / (many - few)

    def lime_query(self, count):
        """Seconds that one more query takes `lime`."""
        peer = Peer(self.predict, self.inputs, classes=self.classes)
        first, *rows = peer.encode(self.inputs.sample(count + 1, random_state=0))
        peer.explain(first)
        return timed(lambda: list(map(peer.explain, rows))) / count

    def side_by_side(self, many, **options):
        """Our seconds for a query, and lime's."""
        self.command(many // 10, **options)  # compiles, if that has not been done
        return median_round(lambda: (self.one_more_query(many // 10, many, **options), self.lime_query(15)))
