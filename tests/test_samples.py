import shutil
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import lime_cli
from lime_cli.spec.sas import import_program
from sample_data import build, loans

SPECS = Path(__file__).parents[1] / "specs"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    shutil.copytree(SPECS, root / "specs")
    (generated := root / "sample_data/generated").mkdir(parents=True)
    build.write_loans(generated)
    build.train_loan_models(generated)
    return root


def test_loans_are_seeded():
    assert loans.generate(50, seed=3).equals(loans.generate(50, seed=3))
    assert not loans.generate(50, seed=3).equals(loans.generate(50, seed=4))


def test_loans_resemble_hmeq(real_data):
    real, ours = pd.read_csv(real_data / "hmeq.csv"), loans.generate(5960, seed=1)
    assert list(ours)[:13] == list(real)
    np.testing.assert_allclose(ours[list(real)].isna().mean(), real.isna().mean(), atol=0.02)
    numbers = ["BAD", *loans.INTERVAL]
    np.testing.assert_allclose(ours[numbers].mean(), real[numbers].mean(), rtol=0.15)
    assert (ours[["LOAN", "VALUE", "DELINQ"]].skew() > 1).all()


@pytest.mark.parametrize("name", ["network", "forest"])
def test_the_models_predict_new_loans(checkout, name):
    new, model = loans.generate(2000, seed=9), joblib.load(checkout / f"sample_data/generated/{name}.joblib")
    assert roc_auc_score(new["BAD"], model.predict_proba(new[loans.COLUMNS])[:, 1]) > 0.85


@pytest.mark.parametrize(
    ("name", "count"), [("network", 1), ("forest", 300), ("three-class", 2), ("regression", 2)]
)
def test_each_spec_runs_and_finds_that_delinquencies_matter(checkout, name, count):
    spec = checkout / f"specs/{name}.yaml"
    assert spec.read_text().startswith("# yaml-language-server: $schema=schema.json\n")
    tables = lime_cli.run(spec)
    assert (len(tables["explainer_fidelity"]), len(tables["rejected_rows"])) == (count, 0)
    estimates = tables["parameter_estimates"]
    assert estimates.query("Variable == 'DELINQ' and Target != 'A'")["Estimate"].median() > 0


def test_the_sas_program_gives_the_explanation_of_the_network_spec(checkout):
    spec = checkout / "specs/loans.yaml"
    spec.write_text(import_program(checkout / "specs/loans.sas").spec)
    imported = lime_cli.run(spec, [f"model={checkout}/sample_data/generated/network.joblib"])
    by_hand = lime_cli.run(checkout / "specs/network.yaml")
    pd.testing.assert_frame_equal(imported.explainer_fidelity, by_hand.explainer_fidelity)
