"""Standard errors, the three errors, the sweep, the automatic width, the generated rows and bins."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from lime_cli.errors import SpecError
from tests.lime.explaining import Recorder, estimates, explain, fidelity, normal_frame

PEOPLE = normal_frame("abcd").assign(job=["clerk", "clerk", "mgr", "self"] * 100)
QUERY = {"a": 0.3, "b": -0.5, "c": 1.0, "d": 0.0, "job": "mgr"}


def steps(d):
    score = (d["a"] > 0.5) * (1 + (d["job"] == "mgr")) + np.sin(2 * d["b"]) * d["c"] + 0.5 * (d["d"] > -0.3)
    return 1 / (1 + np.exp(1 - 2 * score))


@pytest.mark.parametrize("sampling", ["sobol", "random"])
def test_standard_errors_cover_the_large_sample_value(sampling):
    truth = estimates(explain(steps, PEOPLE, QUERY, sampleSize=2**19, seed=1000))
    runs = [explain(steps, PEOPLE, QUERY, seed=seed, sampling=sampling) for seed in range(200)]
    errors = pd.DataFrame([(estimates(run) - truth).abs() for run in runs]).drop(columns="job self")
    margins = 1.96 * pd.DataFrame([estimates(run, "StdErr") for run in runs]).drop(columns="job self")
    assert ((errors <= margins.to_numpy()).mean() >= 0.9).all()
    assert (margins.mean() <= 3 * errors.quantile(0.95)).all()


def test_leading_inputs_that_are_too_close_to_rank_are_flagged():
    def flags(ratio):
        model = lambda d: np.tanh(d["a"]) + ratio * np.tanh(d["b"])  # noqa: E731
        return fidelity(explain(model, normal_frame("ab"), {"a": 1.0, "b": 1.0}, sampling="random"))["Flags"]

    assert "too close to rank" in flags(1)
    assert "too close to rank" not in flags(1.5)


def test_the_probe_is_small_fresh_and_the_same_at_any_width():
    probes = []
    for width in (0.3, 3):
        model = Recorder(steps)
        result = explain(model, PEOPLE, QUERY, exponentialKernel=width)
        (probe,) = (frame for frame in model.frames if 1 < len(frame) < 5000)
        line = estimates(result)["Intercept"] + probe[list("abcd")] @ estimates(result)[list("abcd")]
        errors = line + estimates(result)["job mgr"] - steps(probe)
        assert fidelity(result)["ProbeRMSE"] == pytest.approx(np.sqrt((errors**2).mean()))
        assert len(probe) <= 250
        assert probe["a"].std() == pytest.approx(0.1, rel=0.05)
        probes.append(probe)
    pd.testing.assert_frame_equal(*probes)


@pytest.mark.parametrize("sampling", ["sobol", "random"])
def test_the_sweep_repeats_the_run_at_each_width_and_flags_a_sign_change(sampling):
    def model(d):
        return d["a"] - 1.5 * np.sin(3 * d["a"]) + d["b"]

    reference, query, options = normal_frame("ab"), {"a": 0.0, "b": 1.0}, {"sampling": sampling}
    result = explain(model, reference, query, diagnostics={"kernelSweep": [0.2, 3]}, **options)
    sweep = result["kernel_sweep"]
    for width, rows in sweep.groupby("KernelWidth"):
        alone = explain(model, reference, query, exponentialKernel=width, **options)
        assert rows["Estimate"].tolist() == estimates(alone).tolist()
        assert rows["ProbeRMSE"].iloc[0] == fidelity(alone)["ProbeRMSE"]
    assert set(sweep["Variable"][sweep["SignChanges"]]) == {"a"}
    assert "sign depends on the width: a" in fidelity(result)["Flags"]


def gaps(result):
    table = result["explainer_fidelity"]
    return (table["ModelPrediction"] - table["ExplainerPrediction"]).abs()


def test_auto_closes_the_gap_and_keeps_an_effect():
    wide, auto = (explain(steps, PEOPLE, PEOPLE[:40], **o) for o in ({}, {"exponentialKernel": "auto"}))
    assert gaps(auto).mean() < min(0.02, gaps(wide).mean() / 4)
    table = auto["parameter_estimates"].query("Variable != 'Intercept'")
    assert (table["Estimate"].abs().groupby(table["QueryID"]).max() > 0).all()


def test_auto_gives_the_explanation_of_the_width_that_it_reports():
    auto = explain(steps, PEOPLE, QUERY, input=list("abcd"), exponentialKernel="auto")
    fixed = explain(steps, PEOPLE, QUERY, input=list("abcd"), exponentialKernel=fidelity(auto)["KernelWidth"])
    assert fidelity(auto)["KernelWidth"] < 0.5
    assert estimates(fixed).tolist() == estimates(auto).tolist()


def test_auto_keeps_the_effects_of_levels_counts_and_missing_values_however_narrow():
    def model(d):
        return np.cos(6 * d["a"]) + 2 * d["b"].isna() + 0.5 * d["late"] + 1.5 * (d["job"] == "mgr")

    inputs = ["a", "b", "job", {"variables": "late", "min": 0, "integer": True}]
    query = QUERY | {"a": 0.0, "b": np.nan, "late": 0}
    result = explain(model, PEOPLE.assign(late=[0, 1] * 200), query, input=inputs, exponentialKernel="auto")
    assert fidelity(result)["KernelWidth"] < 0.1
    assert estimates(result)[["b (missing)", "late", "job mgr"]].tolist() == pytest.approx(
        [2, 0.5, 1.5], abs=0.02
    )


@pytest.mark.parametrize("sampling", ["sobol", "random", "reference"])
def test_auto_stays_wide_where_the_surrogate_agrees(sampling):
    result = explain(lambda d: d["a"] - d["b"], PEOPLE, QUERY, exponentialKernel="auto", sampling=sampling)
    assert fidelity(result)["KernelWidth"] == pytest.approx(0.75 * np.sqrt(5))


def test_auto_gives_no_absurd_contribution_beside_a_step():
    def tree(d):
        return 0.05 * (d["x"] > 2.0) + 0.6 * (d["x"] > 2.05) + 0.2 * (d["x"] > 0)

    options = {"exponentialKernel": "auto", "diagnostics": {"samples": True}}
    result = explain(tree, normal_frame("x"), {"x": 2.0}, **options)
    assert 0 < estimates(result, "CenteredContribution")["x"] < 1
    assert gaps(result).iloc[0] < 0.05
    assert "slopes taken farther out" in fidelity(result)["Flags"]
    rows = result["samples"]
    assert np.polyfit(rows["x"], rows["Prediction"], 1)[0] == pytest.approx(estimates(result)["x"])


def test_auto_keeps_a_steep_slope_that_is_real():
    result = explain(lambda d: np.sin(5 * d["x"]), normal_frame("x"), {"x": 1.3}, exponentialKernel="auto")
    assert estimates(result)["x"] == pytest.approx(5 * np.cos(6.5), rel=0.25)


def test_a_contribution_larger_than_any_probability_is_flagged():
    reference = normal_frame("x")
    model = LogisticRegression(C=100).fit(reference, reference["x"] > 1.5)
    result = explain(model, reference, {"x": 1.5}, predictedTarget=1, exponentialKernel=0.05)
    assert estimates(result, "CenteredContribution")["x"] > 1
    assert "contribution too large: x" in fidelity(result)["Flags"]


def test_auto_does_not_go_where_the_model_is_flat():
    result = explain(lambda d: 1.0 * (d["x"] > 0.2), normal_frame("x"), {"x": 0.0}, exponentialKernel="auto")
    assert estimates(result)["x"] > 0
    assert gaps(result).iloc[0] < 0.05


@pytest.mark.parametrize("sampling", ["sobol", "random", "reference"])
def test_a_validator_can_refit_the_surrogate_from_the_written_rows(tmp_path, sampling):
    options = {
        "sampling": sampling,
        "selection": "none",
        "diagnostics": {"samples": True},
        "output": tmp_path,
    }
    result = explain(steps, PEOPLE, QUERY, **options)
    rows = pd.read_csv(tmp_path / "samples.csv")
    assert rows["Prediction"].tolist() == pytest.approx(steps(rows).tolist())
    squared = ((rows[list("abcd")] - pd.Series(QUERY)[:4].astype(float)) ** 2).sum(axis=1) + (
        rows["job"] != "mgr"
    )
    assert (rows["Distance"] ** 2).tolist() == pytest.approx(squared.tolist())
    kernel = np.exp(-squared / (2 * 0.75**2 * 5)) if sampling != "sobol" else squared * 0 + 1
    assert rows["Weight"].tolist() == pytest.approx((kernel / kernel.max()).tolist())

    design = np.c_[np.ones(len(rows)), rows[list("abcd")], rows["job"] == "clerk", rows["job"] == "mgr"]
    root = np.sqrt(rows["Weight"].to_numpy())
    solution, (squares,), *_ = np.linalg.lstsq(design * root[:, None], rows["Prediction"] * root, rcond=None)
    assert estimates(result).tolist() == pytest.approx([*solution, 0], abs=1e-10)
    assert fidelity(result)["ExplainerRMSE"] == pytest.approx(np.sqrt(squares / rows["Weight"].sum()))
    outside = ~rows["c"].between(PEOPLE["c"].min() - 1e-12, PEOPLE["c"].max() + 1e-12)
    assert result["out_of_range"].set_index("Variable")["Share"]["c"] == pytest.approx(outside.mean())


def test_samples_of_a_whole_portfolio_are_refused():
    with pytest.raises(SpecError, match=r"data\.rows"):
        explain(steps, PEOPLE, PEOPLE, sampleSize=50_000, diagnostics={"samples": True})


def test_a_bins_estimate_is_the_contrast_between_inside_and_outside():
    reference = pd.DataFrame({"x": np.arange(1.0, 101)})
    result = explain(lambda d: d["x"], reference, {"x": 30.0}, representation="bins")
    inside = reference["x"].between(26, 50)
    contrast = reference["x"][inside].mean() - reference["x"][~inside].mean()
    assert estimates(result)["x 25 < x <= 50"] == pytest.approx(contrast, abs=0.05)
    assert fidelity(result)["ExplainerPrediction"] == pytest.approx(38, abs=0.05)


@pytest.mark.parametrize(
    ("values", "query", "condition"),
    [
        ([0] * 97 + [5, 20, 300], 0, "x <= 0"),
        ([0] * 97 + [5, 20, 300], 20, "x > 0"),
        ([0] * 10 + [1] * 90, 1, "x > 0"),
        ([0] * 90 + [1] * 10, 0, "x <= 0"),
        ([0, 1] * 50, np.nan, "(missing)"),
    ],
)
def test_two_valued_and_mostly_zero_columns_get_sensible_bins(values, query, condition):
    model = Recorder(lambda d: (d["x"] > 0) + 3.0 * d["x"].isna())
    result = explain(model, pd.DataFrame({"x": values}), {"x": query}, representation="bins")
    assert abs(estimates(result)[f"x {condition}"]) == pytest.approx(2.5 if np.isnan(query) else 1, abs=0.01)
    assert set(model.sample["x"].dropna()) <= set(values)


@pytest.mark.parametrize("query", [0.05, 0.1, 0.2, 0.4, 0.8])
def test_clipped_log_odds_are_flagged_from_the_sample_that_was_kept(query):
    def model(d):
        return np.where(d["x"] < 0, 0, 0.5 + 0.3 * (d["x"] > query))

    options = {"exponentialKernel": "auto", "scale": "logOdds", "diagnostics": {"samples": True}}
    result = explain(model, normal_frame("x"), {"x": query}, **options)
    was_clipped = (result["samples"]["Prediction"] == -27).any()
    assert ("clipped log-odds" in fidelity(result)["Flags"]) == was_clipped
