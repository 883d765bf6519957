"""A broken export fails the night and leaves the earlier run; an odd but sound batch does neither."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import lime_cli
from lime_cli.analyses.portfolio.tally import Tally
from lime_cli.data.census import census_of


def customers(count, seed):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(count) < 0.1, 0, rng.lognormal(8, 1.5, count)),
            "ratio": np.where(rng.random(count) < 0.2, np.nan, rng.uniform(10, 60, count)),
            "rare": np.where(rng.random(count) < 0.95, np.nan, 1.0),
            "year": rng.integers(2020, 2025, count),
            "job": rng.choice(["office", "sales", "self"], count),
            "street": [f"s{n}" for n in rng.integers(0, 20_000, count)],
            "opened": rng.choice(["2024-01-31", "2024-02-29"], count),
        }
    )


REFERENCE, TONIGHT = customers(600, 0), customers(40, 1)


def score(rows):
    return np.log1p(rows["amount"].abs()) + rows["ratio"].fillna(70) / 10 + (rows["job"] == "self")


def run(data, **keys):
    spec = {"data": data, "referenceData": REFERENCE, "model": score, "sampleSize": 100, "nThreads": 1}
    return lime_cli.run(spec | {"predictedTarget": "score", "input": list(REFERENCE)} | keys)


def failures(result):
    return [str(verdict) for verdict in result.verdicts if not verdict.passed]


@pytest.mark.parametrize(
    ("name", "values", "finding"),
    [
        ("ratio", np.nan, "ratio is blank in 40 of 40 rows"),
        ("ratio", [30.0] + [np.nan] * 39, "ratio is blank in 39 of 40 rows"),
        ("job", None, "job is blank"),
        ("amount", 0.0, "amount is zero in 40 of 40"),
        ("amount", TONIGHT["amount"] * 100, "amount is off the reference data's scale"),
        ("amount", TONIGHT["amount"] / 100, "amount is off the reference data's scale"),
        ("amount", -TONIGHT["amount"], "amount is off the reference data's scale"),
        ("ratio", TONIGHT["ratio"] / 100, "ratio is off the reference data's scale"),
        ("job", TONIGHT["job"].str[:2], "job has a level that the reference data lacks in 40 of 40"),
    ],
)
def test_a_broken_column_is_named(name, values, finding):
    (failure,) = failures(run(TONIGHT.assign(**{name: values})))
    assert failure.startswith(f"likeReference: {finding}") and ";" not in failure


def test_a_batch_that_differs_in_ordinary_ways_passes():
    later = TONIGHT.assign(year=2027, opened="2027-01-04", rare=np.nan, amount=TONIGHT["amount"] * 2)
    later.loc[:27, "ratio"] = np.nan
    later.loc[0, ["amount", "job"]] = 1e12, "pilot"
    result = run(later)
    assert result.passed and "likeReference" in [verdict.gate for verdict in result.verdicts]


def test_few_or_chosen_rows_and_excused_columns_pass():
    blank = TONIGHT.assign(ratio=np.nan)
    assert run(blank[:5]).passed
    assert run({"path": blank, "where": {"year": {"min": "2020"}}}).passed
    assert run(blank, gates={"likeReference": False}).passed
    assert run(blank, gates={"mayDiffer": ["RATIO"]}).passed
    assert not run(blank, gates={"mayDiffer": ["job"]}).passed
    with pytest.raises(lime_cli.LimeError, match="ratoi is not one of the model's columns"):
        run(blank, gates={"mayDiffer": ["ratoi"]})


def test_what_the_model_takes_is_watched_even_if_imputed_or_not_explained():
    assert not run(TONIGHT.assign(ratio=np.nan), impute="mean").passed
    model = LinearRegression().fit(REFERENCE[["amount", "year"]], REFERENCE["amount"])
    assert not run(TONIGHT.assign(amount=TONIGHT["amount"] * 100), model=model, input=["year"]).passed
    assert run(TONIGHT.assign(ratio=np.nan), model=model, input=["year", "ratio"]).passed


@pytest.mark.parametrize("broken", [TONIGHT[:0], TONIGHT.assign(ratio=np.nan)])
def test_the_earlier_run_survives(broken, tmp_path):
    def files():
        return {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()}

    output = {"dir": str(tmp_path / "out"), "junit": str(tmp_path / "gates.xml")}
    assert not run(TONIGHT, output=output).held_back
    before = files()
    result = run(broken, output=output)
    assert result.held_back and not result.passed and files() == before
    assert "<failure" in (tmp_path / "gates.xml").read_text()


def test_counts_are_resumed_from_checkpoints(project, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    project.run()
    project.data = project.data[:48].assign(a=project.data["a"] * 100)
    project.save()
    with monkeypatch.context() as patch:
        patch.setattr(Tally, "finish", interrupt)
        project.run()
    result = lime_cli.run(project.spec, out=project.out)
    assert result.held_back and result.record["rows"]["resumed"] == len(project.data)
    assert len(result["explainer_fidelity"]) == len(project.data)
    assert f"of {len(project.data):,} amounts" in failures(result)[0]


def test_an_empty_file_may_be_allowed(tmp_path):
    run(TONIGHT, output=str(tmp_path))
    assert run(TONIGHT[:0], output=str(tmp_path), gates={"minRows": 0}).passed
    assert pd.read_csv(tmp_path / "explainer_fidelity.csv").empty


def test_gates_are_said_to_hold_only_if_some_were_set():
    assert repr(run(TONIGHT[:1])).endswith("no gate was set beyond the default ones>")
    assert repr(run(TONIGHT[:1], gates={"minRows": 0})).endswith("no gate was set beyond the default ones>")
    assert repr(run(TONIGHT[:1], gates={"maxRMSE": 1e9})).endswith("every gate held>")


def test_values_are_counted_by_kind():
    census = census_of(np.arange(100.0), np.ones(100), np.ones(100), {-9.0: "No file"})
    cells = census.cells(np.array([np.nan, 0, 50, 99, 100, 5000, -1, -9]))
    found = census.by_kind(np.bincount(cells, minlength=len(census)))
    assert found == {"rows": 8, "missing": 1, "special": 1, "zero": 1, "outside": 3, "off_scale": 2}


@pytest.mark.parametrize(("code", "passes"), [(-999, True), (-9999, False), (9999, False), (30, True)])
def test_a_special_code_that_has_changed(code, passes):
    def coded(rows, value):
        return rows.assign(ratio=np.where(np.arange(len(rows)) % 8, rows["ratio"], value))

    result = run(coded(TONIGHT, code), referenceData=coded(REFERENCE, -999))
    assert result.passed == passes and ("code had changed" in "".join(failures(result))) != passes


def test_one_renamed_level_fails_but_a_new_level_beside_the_old_ones_does_not():
    batch = customers(120, 2)
    (failure,) = failures(run(batch.assign(job=batch["job"].replace("sales", "A14"))))
    assert "job has lost a common level" in failure
    assert not failures(run(batch.assign(job=batch["job"].mask(batch.index % 3 == 0, "pilot"))))
    assert not failures(run(batch[batch["job"] != "sales"]))
