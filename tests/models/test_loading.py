"""Files, code and objects on their way to a Model."""

import hashlib
import io
import json
import pickle
import re
import subprocess
import sys

import cloudpickle
import joblib
import numpy as np
import pytest
import sklearn
from pydantic import ValidationError
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression

from lime_cli.errors import ModelError, UsageError
from lime_cli.models.loading.stored import read_model
from lime_cli.spec.base import InMemory
from lime_cli.spec.model import ModelSource
from tests.models.support import AMOUNT, BAD, NATIVE, NUMERIC, PLAIN, load, score

CLASSES = """
from helpers.scale import FACTOR

class Scaled:
    def predict(self, frame):
        from helpers import shift
        return frame["ratio"] * FACTOR + shift.BY
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "helpers").mkdir()
    (tmp_path / "helpers/scale.py").write_text("from .deep import FACTOR")
    (tmp_path / "helpers/deep.py").write_text("FACTOR = 3")
    (tmp_path / "helpers/shift.py").write_text("BY = 1")
    (tmp_path / "code.py").write_text(CLASSES + "def score(frame):\n    return Scaled().predict(frame)\n")
    return tmp_path


def pickle_of_scaled(folder, module):
    """What pickle writes for an instance of the class Scaled, defined in that module."""
    (folder / "m.pkl").write_bytes(b"\x80\x02c%s\nScaled\n)\x81." % module.encode())
    return folder / "m.pkl"


@pytest.mark.parametrize("module", ["__main__", "features", "bank.models.features"])
def test_a_pickle_gets_its_own_classes_from_code(project, module):
    path, before = pickle_of_scaled(project, module), sys.modules["__main__"]
    with pytest.raises(ModelError, match=r"needs Scaled.*model\.code"):
        load(path)
    np.testing.assert_allclose(
        score(load(path, code=project / "code.py"), NUMERIC)[:, 0], NUMERIC.ratio * 3 + 1
    )
    assert sys.modules["__main__"] is before
    assert not {"features", "bank"} & sys.modules.keys()


def test_a_worker_needs_no_files(project):
    source = ModelSource(path=pickle_of_scaled(project, "__main__"), code=project / "code.py")
    stored = cloudpickle.dumps(read_model(source))
    for path in list(project.rglob("*.p*")):
        path.unlink()
    work = "import pickle, sys; print(pickle.load(sys.stdin.buffer).load().predict({'ratio': 2}))"
    assert (
        subprocess.run([sys.executable, "-c", work], input=stored, capture_output=True, check=True).stdout
        == b"7\n"
    )


def test_a_change_in_an_imported_file_changes_the_hash_and_the_scores(project):
    source = ModelSource(code=project / "code.py", function="score")
    first = read_model(source)
    assert score(first.load(), NUMERIC[:1].assign(ratio=1.0)) == 4
    (project / "unrelated.py").write_text("x = 1")
    assert read_model(source).hashes == first.hashes
    (project / "helpers/deep.py").write_text("FACTOR = 5")
    assert read_model(source).hashes != first.hashes
    assert score(read_model(source).load(), NUMERIC[:1].assign(ratio=1.0)) == 6


def test_the_hash_is_checked_before_anything_runs(project):
    path = pickle_of_scaled(project, "__main__")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    assert read_model(ModelSource(path=path, sha256=digest.upper())).hashes == {"model": digest}
    with pytest.raises(ModelError, match=digest):
        read_model(ModelSource(path=path, sha256="0" * 64))


def test_an_object_in_memory_is_left_alone_and_has_no_hash():
    forest = RandomForestClassifier(2, n_jobs=2).fit(NUMERIC, BAD)
    stored = read_model(ModelSource(path=InMemory(forest)))
    assert (stored.load().estimator.n_jobs, forest.n_jobs, stored.hashes) == (1, 2, {})


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"a,b\n1,2\n", "must be a complete pickle"),
        (pickle.dumps(LinearRegression().fit(NUMERIC, AMOUNT))[:-40], "must be a complete pickle"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"tree\nversion=v4\n", "cut short"),
        (b'{"learner": 1', "Cannot load|needs xgboost"),
        (b"\x80\x04junk", "Cannot load"),
        (pickle.dumps({"model": 1}), "is a dict"),
        (pickle.dumps(LinearRegression()), "not been fitted"),
        (pickle.dumps(KMeans(2, n_init=1).fit(NUMERIC)), "not scores"),
        (pickle.dumps(RandomForestClassifier(1).fit(NUMERIC, np.c_[BAD, BAD])), "several targets"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_gives_one_short_line(tmp_path, content, words):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ModelError, match=words) as caught:
        load(tmp_path / "m")
    assert len(str(caught.value).splitlines()) == 1


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("def score(:", "line 1"),
        ("x = 1\n1 / 0", r"ZeroDivisionError.*\(s.py, line 2\)"),
        ("raise SystemExit(0)", "SystemExit"),
        ("def scores(frame): ...", "did you mean scores"),
    ],
)
def test_faults_in_code_are_named(tmp_path, code, words):
    (tmp_path / "s.py").write_text(code)
    with pytest.raises(ModelError, match=words):
        load(code=tmp_path / "s.py", function="score")


@pytest.mark.parametrize("keys", [{}, {"code": "a.py"}, {"path": "m", "code": "a.py", "function": "f"}])
def test_a_source_is_a_file_or_a_function(keys):
    with pytest.raises(ValidationError, match="function"):
        ModelSource(**keys)


@pytest.mark.parametrize("compress", [0, 3, ("xz", 1), ("bz2", 1)])
def test_another_release_is_named_when_it_loads_fails_to_load_or_fails_to_score(
    tmp_path, monkeypatch, compress
):
    model = LinearRegression().fit(NUMERIC, AMOUNT)
    del model.coef_
    with monkeypatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "0.24.2")
        joblib.dump(model, tmp_path / "m", compress=compress)
    both = rf"scikit-learn 0\.24\.2 and this is scikit-learn {sklearn.__version__}"
    assert "0.24.2" in load(tmp_path / "m").notes[0]
    with pytest.raises(ModelError, match=both):
        score(load(tmp_path / "m"), NUMERIC)
    monkeypatch.delattr("sklearn.linear_model._base.LinearRegression")
    with pytest.raises(ModelError, match=both):
        load(tmp_path / "m")


def test_another_xgboost_release_is_named(tmp_path):
    xgboost = pytest.importorskip("xgboost")
    content = pickle.dumps(xgboost.XGBRegressor(n_estimators=1, n_jobs=1).fit(NUMERIC, AMOUNT))
    major, minor, patch = map(int, re.findall(r"\d+", xgboost.__version__)[:3])
    (tmp_path / "m").write_bytes(content.replace(b"i%ci%ci%c" % (major, minor, patch), b"i\x01i\x07i\x06"))
    assert f"xgboost 1.7.6 and this is xgboost {xgboost.__version__}" in load(tmp_path / "m").notes[0]


def test_only_the_spec_decides_what_a_skops_file_may_hold(tmp_path):
    pytest.importorskip("skops.io").dump([io.StringIO], tmp_path / "m")
    with pytest.raises(ModelError, match=r"model\.trusted: \[_io.StringIO\]"):
        load(tmp_path / "m")
    joblib.dump(LinearRegression(), tmp_path / "m")
    with pytest.raises(UsageError, match="not a skops file"):
        load(tmp_path / "m", trusted=["numpy.dtype"])


@pytest.mark.parametrize("why", ["older release", "accents"])
def test_a_category_order_that_xgboost_lost_must_be_stated(tmp_path, why):
    order = ["Zürich", "Bern", "Genève"] if why == "accents" else list("CAB")
    frame = NATIVE.assign(grade=NATIVE.grade.cat.rename_categories(order))
    model = pytest.importorskip("xgboost", "3.1").XGBRegressor(
        n_estimators=4, enable_categorical=True, n_jobs=1
    )
    saved = json.loads(model.fit(frame, AMOUNT).get_booster().save_raw("json"))
    if why == "older release":
        del saved["learner"]["gradient_booster"]["model"]["cats"]
    (tmp_path / "m").write_text(json.dumps(saved))
    with pytest.raises(ModelError, match=r"model\.categories: \{grade"):
        load(tmp_path / "m")
    loaded = load(tmp_path / "m", categories={"GRADE": order, "branch": [9, 2, 5]})
    np.testing.assert_array_equal(
        score(loaded, PLAIN.assign(grade=frame.grade.astype(object)))[:, 0], model.predict(frame)
    )


def test_lightgbm_categoricals_that_cannot_be_told_apart_must_be_stated():
    frame = NATIVE[["grade"]].assign(count=NATIVE.branch.cat.codes)
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=4, verbose=-1, n_jobs=1)
    model.fit(frame, AMOUNT, categorical_feature=["grade", "count"])
    with pytest.raises(ModelError, match=r"model\.categories"):
        load(model)
    with pytest.raises(UsageError, match="C, A, B"):
        load(model, categories={"grade": list("ABC")})
    scores = score(load(model, categories={"grade": list("CAB")}), frame.assign(grade=PLAIN.grade))
    np.testing.assert_array_equal(scores[:, 0], model.predict(frame))
