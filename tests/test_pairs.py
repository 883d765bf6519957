"""Every two features work together, or `validate` says why they cannot.

A few runs with many features each cover all the pairs. To find which pair is at fault, set
LIME_CLI_EVERY_PAIR=1, which runs each on its own.
"""

import json
import os
import random
import shutil
from functools import cache
from itertools import combinations
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import lime_cli
from lime_cli.execution.replay import replay
from lime_cli.output.compare import Comparison
from lime_cli.output.console.overview import overview
from lime_cli.output.folder import FinishedRun
from sample_data import build
from tests.execution import support
from tests.execution.support import invoke

NUMBERS, DUMMIES = ["age", "debt", "rate"], ["north", "south"]
# Overrides of the spec. A feature without any changes the data or the inputs, in `Project`.
FEATURES = {
    "classes": ["predictedTarget=[bad, good]"],
    "forest": ["model=forest.joblib"],
    "logOdds": ["scale=logOdds"],
    "auto": ["exponentialKernel=auto"],
    "bins": ["representation=bins"],
    "random": ["sampling=random"],
    "observed": ["sampling=reference"],
    "unselected": ["selection=none"],
    "maxEffects": ["maxEffects=2"],
    "includeMissing": ["includeMissing=true"],
    "impute": ["impute=mean"],
    "weights": ["freq=times", "weight=weight"],
    "bounds": ["input.0.min=reference", "input.0.max=reference", "input.0.integer=true"],
    "sweep": ["diagnostics.kernelSweep=[0.5, 3]"],
    "samples": ["diagnostics.samples=true"],
    "dependence": ["partialDependence.variables=[age, job, [debt, job]]", "partialDependence.nBins=4"],
    "whatIf": ["whatIf.nBins=5"],
    "goal": ["whatIf.variables=[age, debt, job]", "whatIf.goal.below=0.2"],
    "reasons": ["reasons.orderings=64"],
    "cutoff": ["reasons.baseline.cutoff=0.2", "reasons.groups.money=[debt, age]"],
    "gates": ["gates.minRSquare=0.9"],
    "parquet": ["output.format=both"],
    "report": ["output.report=true", "output.queries=[q1]"],
    "prediction": ["data.prediction=score"],
    **{name: [] for name in ("missing", "unseen", "rejected", "oneHot", "held")},
}
REFUSED = {
    ("classes", "goal"): "a goal is for one score",
    ("classes", "cutoff"): "this baseline is for one score",
    ("unselected", "maxEffects"): "no effect with selection: none",
}
ALTERNATIVES = {("random", "observed")}
PAIRS = [pair for pair in combinations(FEATURES, 2) if pair not in {*REFUSED, *ALTERNATIVES}]


def covering(pairs, size=14):
    """Sets of features that hold every pair between them."""
    left, generator = list(pairs), random.Random(0)
    while left:
        chosen = set(left[0])
        while len(chosen) < size:
            fitting = [n for n in FEATURES if all((n, c) in pairs or (c, n) in pairs for c in chosen)]
            gains = {n: sum({*p} <= {n, *chosen} for p in left if n in p) for n in fitting}
            chosen.add(max(fitting, key=lambda name: gains[name] + generator.random()))
        left = [pair for pair in left if not chosen.issuperset(pair)]
        yield tuple(name for name in FEATURES if name in chosen)


@cache
def customers():
    generator, count = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "id": [f"q{row}" for row in range(count)],
            "age": generator.integers(-4, 5, count).astype(float),
            "debt": generator.normal(size=count),
            "rate": generator.normal(size=count),
            "job": generator.choice(["clerk", "NA", "=sum"], count).astype(object),
            "north": generator.integers(0, 2, count),
            "times": generator.integers(0, 3, count),
            "weight": generator.uniform(0.5, 2, count),
        }
    )
    frame["south"] = 1 - frame["north"]
    risk = frame["debt"] * (1 + frame["north"]) - frame["age"] / 3 + (frame["job"] == "NA")
    frame["class"] = pd.qcut(risk + generator.normal(size=count), 3, ["good", "fair", "bad"]).astype(str)
    return frame


@cache
def model(is_forest):
    columns = make_column_transformer(
        (SimpleImputer(fill_value=1.5, strategy="constant"), NUMBERS + DUMMIES),
        (OneHotEncoder(handle_unknown="ignore"), ["job"]),
    )
    forest = RandomForestClassifier(8, min_samples_leaf=25, random_state=0)
    pipeline = make_pipeline(columns, forest if is_forest else LogisticRegression())
    return pipeline.fit(customers()[[*NUMBERS, *DUMMIES, "job"]], customers()["class"])


class Project:
    """The files of a run with these features, in the working folder."""

    def __init__(self, features):
        self.features, self.model = features, model("forest" in features)
        self.reference, self.queries = customers().copy(), customers().head(6).copy()
        if "missing" in features:
            self.reference.loc[::9, "debt"] = self.reference.loc[::7, "job"] = np.nan
            self.queries.loc[1, "debt"] = self.queries.loc[2, "job"] = np.nan
        if "unseen" in features:
            self.queries.loc[3, ["job", "age"]] = "pilot", 9
        self.queries["score"] = self.probabilities(self.queries, "bad")
        written = self.queries.astype({"age": object})
        if "rejected" in features:
            written.loc[4, "age"] = "old"
        written.to_csv("queries.csv", index=False)
        self.reference.to_csv("reference.csv", index=False)
        joblib.dump(self.model, "forest.joblib" if "forest" in features else "linear.joblib")
        self.overrides = [text for name in features for text in FEATURES[name]]
        Path("spec.yaml").write_text(json.dumps(self.spec()))

    def spec(self):
        regions = {"oneHot": "region"} if "oneHot" in self.features else {"level": "nominal"}
        numbers = ["debt"] if "held" in self.features else ["debt", "rate"]
        return {
            "data": {"path": "queries.csv", "id": "id"},
            "referenceData": "reference.csv",
            "model": "linear.joblib",
            "predictedTarget": "bad",
            "input": [{"variables": names} for names in (["age"], numbers, ["job"])]
            + [{"variables": DUMMIES, **regions}],
            "sampleSize": 256,
            "nThreads": 1,
        }

    def probabilities(self, rows, target):
        return self.model.predict_proba(rows)[:, list(self.model.classes_).index(target)]

    def scores(self, rows, targets):
        by_class = {target: self.probabilities(rows, target) for target in set(targets)}
        chosen = np.array([by_class[target][row] for row, target in enumerate(targets)])
        return logit(chosen).clip(-27, 27) if "logOdds" in self.features else chosen

    def rows(self, table):
        """The query of each row of a table, as the model is to see it."""
        rows = self.queries.set_index("id").loc[table["QueryID"]].reset_index()
        if "impute" in self.features:
            known = self.reference.dropna(subset="debt")
            mean = np.average(known["debt"], weights=known["times"] if "weights" in self.features else None)
            rows["debt"] = rows["debt"].fillna(mean)
        return rows


def changed(rows, table, suffixes=("",)):
    """The rows, each with the values that its row of the table sets."""
    for suffix in suffixes:
        for row, (name, text) in enumerate(table[[f"Variable{suffix}", f"Value{suffix}"]].to_numpy()):
            if name == "region":
                rows.loc[row, DUMMIES] = [int(text == dummy) for dummy in DUMMIES]
            elif name:
                rows.loc[row, name] = (
                    np.nan if text == "(missing)" else text if name == "job" else float(text)
                )
    return rows


def by_case(table, column):
    return table.groupby(["QueryID", "Target"], sort=False)[column].sum().to_numpy()


def check_explanations(project, result):
    fidelity, estimates = result["explainer_fidelity"], result["parameter_estimates"]
    assert_allclose(fidelity["ModelPrediction"], project.scores(project.rows(fidelity), fidelity["Target"]))
    is_whole = ~estimates["Contribution"].isna().groupby(estimates["QueryID"]).transform("any")
    surrogate = fidelity.loc[fidelity["QueryID"].isin(estimates["QueryID"][is_whole]), "ExplainerPrediction"]
    assert_allclose(by_case(estimates[is_whole], "Contribution"), surrogate, atol=1e-8)
    if "maxEffects" in project.features:
        kept = estimates[estimates["Estimate"].abs().gt(0) & (estimates["Variable"] != "Intercept")]
        assert kept.groupby(["QueryID", "Target"])["Variable"].nunique().max() <= 2
    if "gates" in project.features:
        failing = fidelity[~(fidelity["RSquare"] >= 0.9)]
        assert list(result["gate_failures"]["QueryID"]) == list(failing["QueryID"])
        assert result.passed == (failing.empty and "rejected" not in project.features)
    if "samples" in project.features:
        samples = result["samples"].iloc[::17].reset_index(drop=True).replace({"(missing)": np.nan})
        rows = project.rows(samples)
        if "oneHot" in project.features:
            samples[DUMMIES] = np.column_stack([samples["region"] == dummy for dummy in DUMMIES]) * 1
        rows = rows.assign(**{name: samples[name] for name in samples if name in rows})
        assert_allclose(samples["Prediction"], project.scores(rows, samples["Target"]), atol=1e-9)


def check_effects(project, result):
    if "what_if" in result:
        curves = result["what_if"]
        rows = changed(project.rows(curves), curves)
        assert_allclose(curves["Prediction"], project.scores(rows, curves["Target"]), atol=1e-9)
    if "suggestions" in result and len(ways := result["suggestions"].dropna(subset="NewPrediction")):
        scores = project.scores(changed(project.rows(ways), ways, ("", "2")), ways["Target"])
        assert_allclose(ways["NewPrediction"], scores, atol=1e-9)
        assert (scores < 0.2).all()
        assert result["goal_summary"]["Queries"].sum() == result.record["rows"]["explained"]
    if "reasons" in result:
        gaps = result["reason_gaps"]
        assert_allclose(by_case(result["reason_effects"], "Effect"), gaps["Gap"], atol=1e-9)
        assert_allclose(gaps["Baseline"] + gaps["Gap"], result["explainer_fidelity"]["ModelPrediction"])
        firsts = result["reasons"].query("Rank == 1").groupby(["Target", "Variable"]).size()
        shares = result["reason_summary"].query("FirstShare > 0").set_index(["Target", "Variable"])
        assert_allclose(shares["FirstShare"].sort_index() * gaps["QueryID"].nunique(), firsts)
    if "ice_curves" in result:
        curves = result["ice_curves"].iloc[::23]
        rows = changed(project.reference.iloc[curves["Row"] - 1].reset_index(), curves)
        assert_allclose(curves["Prediction"], project.scores(rows, curves["Target"]), atol=1e-9)


def check_folder(result, query):
    run = FinishedRun("out")
    for name, frame in result.items():
        pd.testing.assert_frame_equal(run.table(name), frame, check_exact=True, check_dtype=False, obj=name)
    assert "Parameter Estimates" in overview(result, result.record)
    assert replay(run, query, [], allows_changes=False).differences == []
    assert not any(Comparison(run, run).measures.values())


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "features", PAIRS if os.environ.get("LIME_CLI_EVERY_PAIR") else list(covering(PAIRS)), ids="-".join
)
def test_features_work_together(features):
    for feature, module in {"parquet": "pyarrow", "report": "matplotlib"}.items():
        if feature in features:
            pytest.importorskip(module)
    project = Project(features)
    result = lime_cli.run("spec.yaml", project.overrides, "out")
    rejected = ["q4"] if "rejected" in features else []
    assert list(result["rejected_rows"]["QueryID"]) == rejected
    assert {*result["explainer_fidelity"]["QueryID"], *rejected} == {*project.queries["id"]}
    counts = [result.record["rows"][name] for name in ("read", "explained", "rejected")]
    assert counts == [6, 6 - len(rejected), len(rejected)]
    check_explanations(project, result)
    check_effects(project, result)
    check_folder(result, "q1" if "missing" in features else "q3")


@pytest.mark.parametrize("pair", REFUSED, ids="-".join)
def test_validate_refuses_the_other_pairs(pair):
    ran = invoke("validate", "spec.yaml", *(f"--set={text}" for text in Project(pair).overrides))
    assert ran.exit_code == 2 and REFUSED[pair] in ran.output


def test_a_resumed_run_with_auto_and_answers_equals_a_whole_one(tmp_path):
    goal = {"variables": ["a"], "goal": {"below": 0}}
    project = support.Project(
        tmp_path, exponentialKernel="auto", nThreads=1, reasons={"count": 2, "direction": "up"}, whatIf=goal
    )
    project.run(out=tmp_path / "whole")
    project.interrupt()
    ran = project.run()
    assert project.record["rows"]["resumed"] and support.tables(project.out) == support.tables("whole")
    assert "Reasons Given" in ran.output and "Ways to the Goal" in ran.output


def test_a_run_without_queries_has_nothing_to_replay_or_compare():
    spec = Project(()).spec()
    del spec["data"], spec["sampleSize"]
    lime_cli.run(spec | {"partialDependence": {"variables": ["age"]}}, out="out")
    for arguments in (["replay", "out", "--query", "1"], ["compare", "out", "out"]):
        ran = invoke(*arguments)
        assert ran.exit_code in (2, 3) and "has only partial dependence" in ran.output


@pytest.fixture(scope="module")
def scheduler():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=1, threads_per_worker=1, **options
    ) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("kind", ["text", "image"])
def test_text_and_images_work_on_a_cluster_and_afterwards(kind, scheduler, tmp_path):
    for module in ("skimage", "matplotlib"):
        pytest.importorskip(module)
    (generated := tmp_path / "sample_data" / "generated").mkdir(parents=True)
    getattr(build, f"build_{kind}_example")(generated)
    spec = shutil.copytree(Path(__file__).parents[1] / "specs", tmp_path / "specs") / f"{kind}.yaml"
    settings = [
        "data.rows=[1, 2, 3]",
        "sampleSize=200",
        "diagnostics.kernelSweep=[0.5]",
        "gates.minRSquare=0.5",
    ]
    result = lime_cli.run(spec, settings, "out")
    lime_cli.run(spec, settings, "cluster", scheduler)
    assert support.tables("out") == support.tables("cluster")
    check_folder(result, result["explainer_fidelity"]["QueryID"].iloc[-1])
    assert result["summary"].empty == (kind == "image")
    lime_cli.run(spec, [*settings, "seed=2", "output.report=true"], "other")
    assert "Queries That Moved Most" in invoke("compare", "out", "other").output
