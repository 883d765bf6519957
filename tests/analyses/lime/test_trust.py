"""Standard errors, the three errors, the sweep, the generated rows and bins."""

import numpy as np
import pandas as pd
import pytest

from lime_cli.errors import SpecError
from tests.analyses.lime.explaining import Recorder, estimates, explain, fidelity, normal_frame

PEOPLE = normal_frame("abcd").assign(job=["clerk", "clerk", "mgr", "self"] * 100)
QUERY = {"a": 0.3, "b": -0.5, "c": 1.0, "d": 0.0, "job": "mgr"}


def steps(d):
    score = (d["a"] > 0.5) * (1 + (d["job"] == "mgr")) + np.sin(2 * d["b"]) * d["c"] + 0.5 * (d["d"] > -0.3)
    return 1 / (1 + np.exp(1 - 2 * score))


@pytest.mark.parametrize(("sampling", "width"), [("sobol", "auto"), ("sobol", 1.7), ("random", 1.7)])
def test_standard_errors_cover_the_large_sample_value(sampling, width):
    options = {"exponentialKernel": width, "selection": "none" if width == "auto" else "lasso"}
    truth = estimates(explain(steps, PEOPLE, QUERY, sampleSize=2**18, seed=1000, **options))
    runs = [explain(steps, PEOPLE, QUERY, seed=seed, sampling=sampling, **options) for seed in range(100)]
    errors = pd.DataFrame([(estimates(run) - truth).abs() for run in runs]).drop(columns="job self")
    margins = 1.96 * pd.DataFrame([estimates(run, "StdErr") for run in runs]).drop(columns="job self")
    assert ((errors <= margins.to_numpy()).mean() >= 0.9).all()
    assert (margins.mean() <= 3 * errors.quantile(0.95)).all()


def test_leading_inputs_that_noise_could_swap_are_flagged():
    def flags(ratio, samples):
        model = lambda d: d["a"] * (1 + d["c"]) + ratio * d["b"] * (1 + d["d"])  # noqa: E731
        query = {"a": 2.0, "b": 2.0, "c": 0.0, "d": 0.0}
        return fidelity(explain(model, normal_frame("abcd"), query, sampleSize=samples))["Flags"]

    assert "too close to rank" in flags(1, 100)
    assert "too close to rank" not in flags(4, 100) + flags(1, 5000)


def test_the_probe_is_small_fresh_and_the_same_at_any_width():
    probes = []
    for width in (0.3, 3):
        model = Recorder(steps)
        result = explain(model, PEOPLE, QUERY, exponentialKernel=width)
        (probe,) = (frame for frame in model.frames if len(frame) == 249)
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
    result = explain(
        model, reference, query, diagnostics={"kernelSweep": [0.2, 3]}, exponentialKernel=1, **options
    )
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


def test_the_default_passes_far_closer_to_the_query_than_a_wide_kernel():
    wide, auto = (explain(steps, PEOPLE, PEOPLE[:40], exponentialKernel=width) for width in (1.7, "auto"))
    assert gaps(auto).mean() < min(0.01, gaps(wide).mean() / 10)
    table = auto["parameter_estimates"].query("Variable != 'Intercept'")
    assert (table["Estimate"].abs().groupby(table["QueryID"]).max() > 0).all()


def test_levels_counts_and_missing_values_get_their_effects():
    def model(d):
        return np.cos(d["a"]) + 2 * d["b"].isna() + 0.5 * d["late"] + 1.5 * (d["job"] == "mgr")

    reference = PEOPLE.assign(late=[0] * 398 + [1, 2])
    found = estimates(explain(model, reference, QUERY | {"a": 0.0, "b": np.nan, "late": 0}))
    assert found[["b (missing)", "late", "job mgr"]].tolist() == pytest.approx([2, 0.5, 1.5], abs=0.02)


def test_a_pure_interaction_among_many_inputs_is_a_poor_fit():
    reference = normal_frame(["a", "b", *(f"x{n}" for n in range(38))])
    for seed in range(5):
        result = explain(lambda d: d["a"] * d["b"], reference, reference[:1] * 0, seed=seed)
        assert "poor fit" in fidelity(result)["Flags"]


@pytest.mark.parametrize("unit", [1e-4, 1])
def test_a_gap_is_judged_against_the_spread_of_the_scores(unit):
    def model(d):
        return unit / (1 + np.exp(-4 * d["x"]))

    wide, auto = (explain(model, normal_frame("x"), {"x": 0.6}, exponentialKernel=w) for w in (3, "auto"))
    assert "far from the model" in fidelity(wide)["Flags"] and fidelity(auto)["Flags"] == ""


def test_a_validator_can_refit_the_default_surrogate_from_the_written_rows():
    result = explain(steps, PEOPLE, QUERY, selection="none", diagnostics={"samples": True})
    rows = result["samples"]
    assert len(rows) == 5000 and (rows["Weight"] == 1).all()
    assert rows["Prediction"].tolist() == pytest.approx(steps(rows).tolist())
    assert rows["Distance"].tolist() == (rows[list(QUERY)] != pd.Series(QUERY)).sum(axis=1).tolist()
    design = np.c_[np.ones(len(rows)), rows[list("abcd")], rows["job"] == "clerk", rows["job"] == "mgr"]
    solution, (squares,), *_ = np.linalg.lstsq(design, rows["Prediction"], rcond=None)
    assert estimates(result).tolist() == pytest.approx([*solution, 0], abs=1e-10)
    assert fidelity(result)["ExplainerRMSE"] == pytest.approx(np.sqrt(squares / 5000))


@pytest.mark.parametrize("sampling", ["sobol", "random", "reference"])
def test_a_validator_can_refit_the_surrogate_from_the_written_rows(tmp_path, sampling):
    options = {
        "sampling": sampling,
        "exponentialKernel": 0.75 * np.sqrt(5),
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


@pytest.mark.parametrize("floor", [0, 0.01])
def test_clipped_log_odds_are_flagged_in_every_table_that_they_touch(floor):
    def model(d):
        return np.where(d["x"] < -1, floor, 0.5 + 0.1 * d["x"])

    what_if = {"variables": "x", "goal": {"below": -3}}
    options = {"scale": "logOdds", "reasons": {}, "whatIf": what_if, "partialDependence": {}}
    result = explain(model, normal_frame("x"), {"x": 2.0}, **options)
    for name in (
        "explainer_fidelity",
        "reasons",
        "reason_gaps",
        "what_if",
        "suggestions",
        "dependence_summary",
    ):
        assert result[name]["Flags"].str.contains("clipped log-odds").any() == (floor == 0), name
