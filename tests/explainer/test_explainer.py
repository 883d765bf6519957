"""A spec that is opened once, and then explains any rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import lime_cli
from tests.invoking import invoke
from tests.pipelines import fit_pipeline

_generator = np.random.default_rng(0)
PEOPLE = pd.DataFrame({"age": _generator.integers(20, 70, 300), "debt": _generator.normal(30, 8, 300)})
PEOPLE = PEOPLE.assign(job=_generator.choice(["clerk", "self", "mgr"], 300))
MODEL = fit_pipeline(LogisticRegression(), PEOPLE, PEOPLE["debt"] + _generator.normal(0, 5, 300) > 33)
SPEC = {"referenceData": PEOPLE, "model": MODEL, "predictedTarget": "True", "sampleSize": 500}


def assert_same_tables(first, second):
    assert list(first) == list(second)
    for name in first:
        pd.testing.assert_frame_equal(first[name], second[name], atol=1e-9, obj=name)


def test_it_gives_every_table_of_a_run():
    spec = SPEC | {"reasons": {}, "whatIf": {}, "partialDependence": {}, "gates": {"minRSquare": 0.999}}
    spec |= {"predictedTarget": ["True", "False"]}
    explained, ran = lime_cli.Explainer(spec).explain(PEOPLE[:40]), lime_cli.run(spec | {"data": PEOPLE[:40]})
    assert_same_tables(explained, ran)
    assert explained.verdicts == ran.verdicts and not explained.passed
    assert_same_tables(pickle.loads(pickle.dumps(explained)), ran)


def test_one_row_may_be_a_mapping_in_any_order_and_case():
    explainer = lime_cli.Explainer(SPEC)
    alone = explainer.explain({"JOB": "mgr", "debt": None, "Age": 41, "other": "ignored"})
    frame = pd.DataFrame({"age": [41], "debt": [np.nan], "job": ["mgr"]})
    pd.testing.assert_frame_equal(alone.parameter_estimates, explainer.explain(frame).parameter_estimates)
    assert alone.explainer_fidelity["ModelPrediction"].item() == pytest.approx(
        MODEL.predict_proba(frame)[0, 1]
    )


def test_a_batchs_spec_serves_without_its_data_and_files_are_read_once(tmp_path):
    joblib.dump(MODEL, tmp_path / "model.joblib")
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    (spec := tmp_path / "spec.yaml").write_text(
        "data: {path: gone.csv, id: NAME, rows: [9]}\nreferenceData: people.csv\nmodel: model.joblib\n"
        "predictedTarget: 'True'\noutput: results"
    )
    explainer = lime_cli.Explainer(spec)
    for file in tmp_path.iterdir():
        file.unlink()
    assert explainer.explain(PEOPLE[:2].assign(NAME=["x", "007"])).explainer_fidelity["QueryID"].tolist() == [
        "x",
        "007",
    ]
    assert explainer.explain(PEOPLE[:1]).passed and not any(tmp_path.iterdir())


def test_bad_rows_are_rejected_or_refused_as_in_a_run():
    explainer = lime_cli.Explainer(SPEC)
    rows = PEOPLE[:3].assign(debt=[1, "much", 3])
    assert explainer.explain(rows).rejected_rows["QueryID"].tolist() == ["2"]
    for wrong, message in [
        (rows[1:2], "debt is not a number"),
        (rows[["age"]], "no column debt"),
        ([1], "mapping"),
    ]:
        with pytest.raises(lime_cli.LimeError, match=message):
            explainer.explain(wrong)
    assert not explainer.explain(PEOPLE[:0]).passed


def test_threads_get_their_own_answers():
    explainer, rows = lime_cli.Explainer(SPEC | {"reasons": {}}), PEOPLE[:24].to_dict("records")
    with ThreadPoolExecutor(6) as threads:
        found = list(threads.map(lambda row: explainer.explain(row).reason_effects["Effect"], rows))
    assert pd.concat(found).tolist() == explainer.explain(PEOPLE[:24]).reason_effects["Effect"].tolist()


def test_models_that_need_a_query_to_be_tried():
    text = {"input": {"variables": "note", "level": "text"}, "model": lambda d: d["note"].str.count("bad")}
    found = lime_cli.Explainer(text).explain({"note": "a bad day"}).parameter_estimates
    assert found.set_index("Level")["Estimate"]["bad"] == pytest.approx(1)
    spec = {"referenceData": PEOPLE, "input": "debt", "model": lambda d: d["debt"] * d["rate"]}
    found = lime_cli.Explainer(spec).explain({"debt": 30, "rate": 2.5}).parameter_estimates
    assert found["Estimate"][1] == pytest.approx(2.5)


def test_without_a_surrogate_the_other_analyses_are_the_same(tmp_path):
    joblib.dump(MODEL, tmp_path / "model.joblib")
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    spec = {"data": tmp_path / "people.csv", "referenceData": tmp_path / "people.csv", "reasons": {}}
    spec |= {"model": tmp_path / "model.joblib", "predictedTarget": "True"}
    full, bare = lime_cli.run(spec), lime_cli.run(spec | {"surrogate": False}, out=tmp_path / "out")
    assert set(full) - set(bare) == {
        "explainer_information",
        "parameter_estimates",
        "explainer_fidelity",
        "fidelity_summary",
    }
    for name in ("reasons", "summary"):
        pd.testing.assert_frame_equal(full[name], bare[name])
    assert bare.predictions["ModelPrediction"].equals(full.explainer_fidelity["ModelPrediction"])
    assert "Reproduced" in invoke("replay", tmp_path / "out", "--query", 7).output
    with pytest.raises(lime_cli.LimeError, match="maxEffects has no effect with surrogate: false"):
        lime_cli.run(spec | {"surrogate": False, "maxEffects": 1})


def test_a_decimal_comma_in_one_row_does_not_change_another():
    rows = pd.DataFrame({"age": 41, "debt": ["39.125", "18,7"], "job": "mgr"})
    result = lime_cli.Explainer(SPEC).explain(rows)
    expected = MODEL.predict_proba(rows[:1].astype({"debt": float}))[:, 1]
    assert result.explainer_fidelity["ModelPrediction"].tolist() == pytest.approx(expected)
    assert result.rejected_rows["QueryID"].tolist() == ["2"]
    with pytest.raises(lime_cli.LimeError, match="decimals or thousands"):
        lime_cli.run(SPEC | {"data": rows})


def test_blanks_that_the_model_refuses_are_named():
    def model(rows):
        return rows["age"] + rows["debt"]

    reference = PEOPLE.assign(debt=PEOPLE["debt"].mask(PEOPLE.index < 7))
    result = lime_cli.Explainer({"referenceData": reference, "model": model}).explain(reference[6:8])
    assert "no value of debt" in result.rejected_rows["Cause"][0]
    assert "leaves out 7 of the reference rows" in "".join(result.notes)


def test_percentages_saved_as_text_are_named():
    with pytest.raises(lime_cli.LimeError, match="debt holds numbers with a %"):
        lime_cli.Explainer(SPEC | {"referenceData": PEOPLE.assign(debt=PEOPLE["debt"].map("{:.0f}%".format))})
