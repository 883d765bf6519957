"""What a model is sent, and what follows when it does not answer."""

import pickle
import urllib.error
from types import SimpleNamespace

import cloudpickle
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import lime_cli
from lime_cli.errors import LimeError, ModelError
from lime_cli.models import outages
from lime_cli.models.base import Model
from lime_cli.models.loading.stored import read_model
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Codes, Numbers, Patch, PatchedCodes, PatchedNumbers, Rows
from lime_cli.spec.base import InMemory
from lime_cli.spec.model import ModelSource
from tests.invoking import invoke
from tests.models.support import NUMERIC, PLAIN, load, prepared, score

LEVELS = np.array(["a", "b", np.nan], dtype=object)


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    slept = []
    monkeypatch.setattr(outages, "time", SimpleNamespace(sleep=slept.append))
    return slept


class Service:
    """Scores rows, unless `down` holds the number of the call."""

    def __init__(self, down=(), fault=RuntimeError("no")):  # noqa: B008
        self.down, self.fault, self.frames = down, fault, []

    def __call__(self, frame):
        self.frames.append(frame.copy())
        scores = frame["loan size"] + 2 * frame["ratio"]
        frame["ratio"] = -1.0  # a later try must not see this
        if len(self.frames) not in self.down:
            return scores
        if isinstance(self.fault, Exception):
            raise self.fault
        return scores * self.fault


def random_column(random, queries, samples):
    is_number, is_patched = random.random(2) < 0.5
    pool = np.array([0.0, 1.0, np.nan]) if is_number else np.arange(3)
    height = random.choice([1, queries])
    if not is_patched:
        cells = random.choice(pool, (height, random.choice([1, samples])))
        return Numbers(cells) if is_number else Codes(cells, LEVELS)
    places = np.flatnonzero(random.random(samples) < 0.5)
    own, patch = (
        random.choice(pool, (queries, 1)),
        Patch(samples, places, random.choice(pool, (height, len(places)))),
    )
    return PatchedNumbers(own, patch) if is_number else PatchedCodes(own, patch, LEVELS)


@given(st.integers(0, 10**6), st.integers(1, 5), st.integers(1, 30), st.sampled_from([None, 1, 7]))
def test_each_distinct_row_is_scored_once_and_its_score_goes_to_every_copy(seed, queries, samples, size):
    random, sent = np.random.default_rng(seed), []
    rows = Rows((queries, samples), {name: random_column(random, queries, samples) for name in "wxyz"})

    def spelled(columns):
        return [tuple(map(str, row)) for row in zip(*columns, strict=True)]

    def position_sent(frame):
        assert len(frame) <= (size or np.inf)
        sent.extend(spelled(frame[name] for name in frame))
        return np.arange(len(sent) - len(frame), len(sent))

    found = ModelScorer(Model("", position_sent, batch_size=size), [0]).score(rows)
    written_out = spelled(map(rows.flat, rows.columns))
    assert sent == list(dict.fromkeys(written_out))
    assert [sent[int(place)] for place in found.ravel()] == written_out


def spec(function, **options):
    model = {"path": function, **options}
    return {"data": NUMERIC[:40], "referenceData": NUMERIC, "model": model, "sampleSize": 200, "nThreads": 1}


@pytest.fixture(scope="module")
def undisturbed():
    service = Service()
    return lime_cli.run(spec(service)), len(service.frames)


def test_the_batch_size_bounds_every_call_and_changes_no_number(undisturbed):
    service = Service()
    result = lime_cli.run(spec(service, batchSize=150))
    assert max(map(len, service.frames)) == 150
    pd.testing.assert_frame_equal(result.parameter_estimates, undisturbed[0].parameter_estimates)


@pytest.mark.parametrize("fault", [RuntimeError("no"), ConnectionResetError(), np.nan])
@pytest.mark.parametrize("length", [1, 2, 3, 6])
def test_an_outage_is_waited_out_or_stops_the_run_and_never_rejects_a_row(undisturbed, fault, length):
    expected, calls = undisturbed
    down = range(calls - 1, calls - 1 + length)
    result = lime_cli.run(spec(Service(down, fault), retries=6))
    pd.testing.assert_frame_equal(result.parameter_estimates, expected.parameter_estimates)
    if length < 3 and not isinstance(fault, OSError):
        assert lime_cli.run(spec(Service(down, fault))).rejected_rows.empty
        return
    with pytest.raises(LimeError, match="run the same command") as caught:
        lime_cli.run(spec(Service(down, fault)))
    assert not isinstance(pickle.loads(pickle.dumps(caught.value)), ModelError)


def test_the_waits_double_up_to_a_limit(waits):
    with pytest.raises(LimeError, match="does not answer, after 9 tries"):
        score(load(Service(range(100), TimeoutError()), retries=8), NUMERIC)
    assert waits == [0.5, 1, 2, 4, 8, 16, 30, 30]


def caused_by(cause):
    error = ValueError("wrapped")
    error.__cause__ = cause
    return error


def with_status(status):
    error = RuntimeError("from a client library")
    error.response = SimpleNamespace(status_code=status)
    return error


@pytest.mark.parametrize(
    ("fault", "is_outage"),
    [
        (caused_by(ConnectionRefusedError()), True),
        (type("ReadTimeout", (Exception,), {})(), True),
        (urllib.error.HTTPError("", 503, "", {}, None), True),
        (with_status(429), True),
        (urllib.error.HTTPError("", 422, "", {}, None), False),
        (with_status(400), False),
        (FileNotFoundError(), False),
    ],
)
def test_a_network_error_is_an_outage_even_in_the_first_call(fault, is_outage):
    try:
        raise TimeoutError("the caller's own")
    except TimeoutError:
        with pytest.raises(LimeError) as caught:
            score(Model("", Service(range(100), fault)), NUMERIC)
    assert isinstance(caught.value, ModelError) != is_outage


def test_a_row_that_the_model_refuses_is_rejected_without_a_wait(waits):
    def picky(frame):
        if (frame["ratio"] > 50).any():
            raise ValueError("too large")
        return frame["ratio"]

    data = NUMERIC[:40].assign(ratio=NUMERIC["ratio"][:40].mask(NUMERIC.index[:40] == 6, 99.0))
    result = lime_cli.run(spec(picky, retries=3) | {"data": data})
    assert (list(map(str, result.rejected_rows["QueryID"])), waits) == (["7"], [])


def test_a_step_of_the_users_own_gets_a_second_chance():
    service = Service(down=[2])
    step = FunctionTransformer(lambda frame: service(frame).to_frame())
    pipeline = make_pipeline(step, LinearRegression()).fit(NUMERIC.copy(), NUMERIC["ratio"])
    assert np.isfinite(score(load(pipeline), NUMERIC)).all()
    assert not load(prepared(LinearRegression()).fit(PLAIN, PLAIN["branch"])).runs_own_code


def test_a_worker_that_starts_during_an_outage_knows_it_for_one():
    stored = read_model(ModelSource(path=InMemory(Service(range(3, 100)))))
    score(stored.load(), NUMERIC)
    with pytest.raises(outages.OutageError, match="scored before"):
        score(cloudpickle.loads(cloudpickle.dumps(stored)).load(), NUMERIC)


FAILS_LATE = """
from pathlib import Path

state = {"is_down": False}

def score(frame):
    state["is_down"] |= Path(__file__).with_name("outage").exists() and frame["ratio"].max() > 50
    if state["is_down"]:
        raise RuntimeError("internal server error")
    return frame["loan size"] + frame["ratio"]
"""


def test_a_run_that_an_outage_stopped_resumes_to_the_same_bytes(tmp_path):
    queries = pd.concat([NUMERIC] * 4, ignore_index=True)
    queries.loc[1199, "ratio"] = 99
    queries.to_csv(tmp_path / "queries.csv", index=False)
    NUMERIC.to_csv(tmp_path / "reference.csv", index=False)
    (tmp_path / "score.py").write_text(FAILS_LATE)
    (path := tmp_path / "spec.yaml").write_text(
        "data: queries.csv\nreferenceData: reference.csv\nmodel: {code: score.py, function: score}\n"
        "nThreads: 1"
    )
    whole = lime_cli.run(path, out=tmp_path / "whole")
    (tmp_path / "outage").touch()
    stopped = invoke("run", path, "--out", tmp_path / "out")
    assert (stopped.exit_code, "scored before" in stopped.stderr) == (3, True)
    (tmp_path / "outage").unlink()
    rows = lime_cli.run(path, out=tmp_path / "out").record["rows"]
    assert rows["resumed"] > 0 and rows["explained"] == len(whole.explainer_fidelity) == 1200
    written = [(tmp_path / name / "parameter_estimates.csv").read_bytes() for name in ("whole", "out")]
    assert written[0] == written[1]
