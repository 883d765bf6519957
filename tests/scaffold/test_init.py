import joblib
import numpy as np
import pandas as pd
import pytest
import yaml
from click.testing import CliRunner
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import lime_cli
from lime_cli.cli import main
from lime_cli.errors import DataError, ModelError
from lime_cli.scaffold import propose_spec

RANDOM = np.random.default_rng(1)
PEOPLE = pd.DataFrame(
    {
        "income": RANDOM.integers(10_000, 90_000, 400),
        "change": RANDOM.normal(size=400),
        "arrears": RANDOM.poisson(1, 400),
        "age": RANDOM.integers(18, 80, 400),
        "owner": RANDOM.integers(0, 2, 400),
    }
)
RISK = PEOPLE["arrears"] + 2 * PEOPLE["change"]
JOBS = pd.Series(RANDOM.choice(["Mgr", "Office", "Sales"], 400))


@pytest.fixture
def init(tmp_path, monkeypatch):
    """Propose a spec from relative paths, save it in another folder and run it."""
    monkeypatch.chdir(tmp_path)

    def propose_and_run(model, reference, data=None):
        def saved(table, name):
            if isinstance(table, pd.DataFrame):
                table.to_csv(tmp_path / name, index=False)
                return (tmp_path / name).relative_to(tmp_path)
            return table

        joblib.dump(model, tmp_path / "model.joblib")
        files = {"referenceData": saved(reference, "ref.csv"), "data": saved(data, "new.csv")}
        text = propose_spec({"model": "model.joblib", **files})
        (tmp_path / "specs").mkdir(exist_ok=True)
        (tmp_path / "specs/spec.yaml").write_text(text, encoding="utf-8")
        tables = lime_cli.run("specs/spec.yaml")
        assert tables["rejected_rows"].empty
        return yaml.safe_load(text), tables

    return propose_and_run


def settings(spec):
    groups = [(group.pop("variables"), group) for group in spec["input"]]
    return {name: group for names, group in groups for name in names}


def predictions(tables):
    return tables["explainer_fidelity"]["ModelPrediction"].to_numpy()


def test_the_spec_is_short_and_its_id_and_class_come_from_the_data(init):
    outcome = np.where(RISK > 1, "bad", "good")
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(PEOPLE, outcome)
    spec, tables = init(model, PEOPLE.assign(outcome=outcome, customer_id=[f"{i:05}" for i in range(400)]))
    assert list(spec) == ["model", "data", "referenceData", "predictedTarget"]
    assert spec["predictedTarget"] == "bad"
    assert list(tables["explainer_fidelity"]["QueryID"]) == ["00000", "00001", "00002"]
    np.testing.assert_allclose(predictions(tables), model.predict_proba(PEOPLE[:3])[:, 0])


def test_special_codes_and_derived_columns_are_proposed(init):
    frame = PEOPLE.assign(arrears=PEOPLE["arrears"].where(PEOPLE.index % 9 > 0, -999))
    frame.insert(0, "income a year", (frame["income"] / frame["age"]).round(2))
    spec, tables = init(RandomForestRegressor(3, max_depth=3, random_state=0).fit(frame, RISK), frame)
    assert spec["derived"] == {"income a year": "income / age"}
    assert {name: group["special"] for name, group in settings(spec).items() if "special" in group} == {
        "arrears": [-999]
    }
    assert "income a year" not in set(tables["inputs"]["Variable"])


def test_no_proposed_rule_rejects_a_given_query(init):
    new = PEOPLE[:2].assign(income=-5, arrears=0.5, age=16, owner=2).rename(columns=str.upper)
    spec, tables = init(LinearRegression().fit(PEOPLE, RISK), PEOPLE, new)
    assert spec["data"].keys() == {"path"}
    np.testing.assert_allclose(predictions(tables), 0.5 + 2 * new["CHANGE"])


@pytest.mark.parametrize("drop_first", [False, True])
def test_dummies_are_grouped_but_rare_flags_are_not(init, drop_first):
    dummies = pd.get_dummies(JOBS, prefix="job_kind", drop_first=drop_first)
    frame = PEOPLE.join(dummies).assign(has_boat=(PEOPLE.index < 3) * 1, has_plane=(PEOPLE.index > 396) * 1)
    found = settings(init(LinearRegression().fit(frame, RISK), frame)[0])
    assert {name: group["oneHot"] for name, group in found.items() if "oneHot" in group} == dict.fromkeys(
        dummies, "job_kind"
    )


@pytest.mark.parametrize("place", [0, 2, 5])
@pytest.mark.parametrize("target", [RISK, (RISK > 1) * 1, np.where(RISK > 1, "no", "yes")], ids=list("rcw"))
def test_a_model_without_names_gets_the_columns_that_are_not_its_target(init, place, target):
    learner = RandomForestRegressor if target is RISK else RandomForestClassifier
    model = learner(5, max_depth=4, random_state=0).fit(PEOPLE.to_numpy(), target)
    reference = PEOPLE.copy()
    reference.insert(place, "outcome", target)
    assert list(settings(init(model, reference.assign(ID=range(400)))[0])) == list(PEOPLE)


def test_columns_that_cannot_be_told_are_not_guessed(init):
    with pytest.raises(ModelError, match="takes 2 columns by position"):
        init(LinearRegression().fit(PEOPLE.to_numpy()[:, :2], RISK), PEOPLE)
    with pytest.raises(DataError, match="needs age"):
        init(LinearRegression().fit(PEOPLE, RISK), PEOPLE.drop(columns="age"))


def test_every_output_of_a_regressor_is_proposed(init):
    _, tables = init(LinearRegression().fit(PEOPLE, np.c_[RISK, -RISK]), PEOPLE)
    np.testing.assert_allclose(predictions(tables), np.c_[RISK, -RISK][:3].ravel())


def test_a_text_model_explains_words(init):
    reviews = pd.DataFrame(
        {"review": [f"the {w} film number {i}" for i in range(9) for w in ("dull", "fine")]}
    )
    reviews["liked"] = reviews.index % 2
    model = make_pipeline(CountVectorizer(), LogisticRegression()).fit(reviews["review"], reviews["liked"])
    assert settings(init(model, reviews)[0]) == {"review": {"level": "text"}}


def band_ages(frame):
    return frame.assign(age=frame["age"] // 30)


def test_behind_an_own_step_numbers_are_nominal_only_if_the_encoder_knows_them_all(init):
    frame = PEOPLE.assign(arrears=PEOPLE["arrears"] * 10)
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["age", "arrears"]))
    model = make_pipeline(FunctionTransformer(band_ages), encode, LinearRegression()).fit(frame, RISK)
    found = init(model, frame)[1]["inputs"].set_index("Variable")["Level"]
    assert (found["arrears"], found["age"]) == ("nominal", "interval")


def command(*arguments):
    return CliRunner().invoke(main, ["init", *arguments])


def test_reading_options_and_other_keys_can_be_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people = PEOPLE.rename(columns={"age": "âge"})
    people.to_csv("ref.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    joblib.dump(LinearRegression().fit(people, RISK), "model.joblib")
    files = ["--model", "model.joblib", "--reference", "ref.csv"]
    refused = command(*files)
    assert refused.exit_code == 3 and "`encoding`" in refused.output and "--set" in refused.output
    keys = ["referencedata.encoding=cp1252", "sampleSize=64", "data.rows=[7]", "maxEffects=2"]
    (tmp_path / "spec.yaml").write_bytes(command(*files, *(f"--set={key}" for key in keys)).stdout_bytes)
    tables = lime_cli.run("spec.yaml")
    np.testing.assert_allclose(predictions(tables), RISK[[6]])
    assert (tables["parameter_estimates"]["Estimate"][1:] != 0).sum() == 2


@pytest.mark.parametrize("date_term", ["0", "f['opened'].dt.year - 2024"])
def test_a_function_gets_the_columns_that_it_reads_as_inputs(tmp_path, monkeypatch, date_term):
    monkeypatch.chdir(tmp_path)
    PEOPLE.assign(opened="2024-03-01", note="call back").to_csv("ref.csv", index=False)
    (tmp_path / "f.py").write_text(f"def risk(f):\n    return f['arrears'] + 2 * f['change'] + {date_term}")
    text = command("--code", "f.py", "--function", "risk", "--reference", "ref.csv").stdout
    assert set(settings(yaml.safe_load(text))) == {"arrears", "change"}
    np.testing.assert_allclose(predictions(lime_cli.run(yaml.safe_load(text))), RISK[:3])
    assert command("--function", "risk", "--reference", "ref.csv").exit_code == 2


def forest(inputs, target, classifies):
    words = [name for name in inputs if inputs[name].dtype.kind not in "if"]
    encode = (OneHotEncoder(handle_unknown="ignore"), words)
    learner = RandomForestClassifier if classifies else RandomForestRegressor
    prepare = make_column_transformer(encode, remainder=SimpleImputer())
    return make_pipeline(prepare, learner(3, max_depth=4, random_state=0)).fit(inputs, target), inputs


def booster(inputs, target, classifies):
    lightgbm = pytest.importorskip("lightgbm")
    inputs = inputs.astype({name: "category" for name in inputs if inputs[name].dtype.kind not in "if"})
    learner = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
    return learner(n_estimators=5, verbose=-1, n_jobs=1).fit(inputs, target), inputs


@pytest.mark.parametrize("train", [forest, booster])
@pytest.mark.parametrize(
    ("name", "target", "others"),
    [
        ("hmeq.csv", "BAD", []),
        ("hmeq.sas7bdat", "BAD", []),
        ("adult_train.csv", "target", []),
        ("bike_sharing.csv", "count", ["date", "casual", "registered"]),
        ("penguins.csv", "species", []),
        ("communities_wide.csv", "ViolentCrimesPerPop", ["Unnamed: 0"]),
    ],
)
def test_init_then_run_on_real_data(init, real_data, train, name, target, others):
    data = pd.read_csv(real_data / name.replace("sas7bdat", "csv"))
    classifies = data[target].nunique() <= 3
    model, inputs = train(data.drop(columns=[target, *others]), data[target], classifies)
    spec, tables = init(model, real_data / name)
    rows = inputs.iloc[np.array(spec["data"]["rows"]) - 1]
    expected = model.predict_proba(rows) if classifies else model.predict(rows)
    expected = expected[:, 1] if expected.shape[1:] == (2,) else expected
    np.testing.assert_allclose(predictions(tables), expected.ravel(), rtol=1e-6)


def test_stray_rows_cost_no_key_without_a_comment(tmp_path):
    joblib.dump(LinearRegression().fit(PEOPLE, RISK), tmp_path / "model.joblib")
    PEOPLE.to_csv(tmp_path / "ref.csv", index=False)
    new = PEOPLE.head(20).assign(income=[-5, *range(1000, 1019)])
    new.loc[20] = new.sum()

    def propose(keys):
        new.set_axis(pd.Index(keys, name="Kunde")).to_csv(tmp_path / "new.csv")
        files = {"model": "model.joblib", "referenceData": "ref.csv", "data": "new.csv"}
        return propose_spec({key: tmp_path / name for key, name in files.items()})

    text = propose([*(f"{n:04}" for n in range(20)), "Summe"])
    assert yaml.safe_load(text)["data"]["id"] == "Kunde"
    assert "column Kunde repeats" in propose(["0001"] * 21)
