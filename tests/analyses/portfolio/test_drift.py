"""The stability index and the shares beside it, against sums done by hand."""

import numpy as np
import pandas as pd
import pytest

import lime_cli
from tests.analyses.portfolio.support import REFERENCE, decile_psi, loans, psi, run, score, spec, verdict

MOVED = loans(2500, 1, shift=5)


def drift(data, **keys):
    return run(data, surrogate=False, **keys).drift.set_index("Variable")


def test_the_index_of_every_input_and_of_the_score():
    result = run(MOVED, surrogate=False)
    expected = {
        "(score)": decile_psi(score(REFERENCE), score(MOVED)),
        **{name: decile_psi(REFERENCE[name], MOVED[name]) for name in ("debt", "age")},
        **{name: psi(REFERENCE[name], MOVED[name]) for name in ("late", "job")},
    }
    assert dict(result.drift[["Variable", "PSI"]].to_numpy()) == pytest.approx(expected)
    assert result.drift["Variable"].tolist()[:2] == ["(score)", "debt"]
    assert result.drift_bins.groupby("Variable")["PSI"].sum().to_dict() == pytest.approx(expected)


def test_the_shares():
    rows = MOVED.assign(job=["farm"] * 250 + [None] * 500 + ["self"] * 1750, age=[99] * 25 + [40] * 2475)
    found = drift(rows)
    assert found.loc["job", ["UnseenShare", "MissingShare"]].tolist() == pytest.approx([0.1, 0.2])
    assert found.loc["age", "OutOfRangeShare"] == pytest.approx(0.01)
    assert found.loc["debt", "MissingShare"] == pytest.approx(rows["debt"].isna().mean())
    assert found.loc["debt", "ReferenceMissingShare"] == pytest.approx(REFERENCE["debt"].isna().mean())
    assert np.isfinite(found["PSI"]).all()


def test_imputing_does_not_hide_the_blanks():
    assert drift(MOVED, impute="mean").loc["debt", "PSI"] == drift(MOVED).loc["debt", "PSI"]


@pytest.mark.parametrize("impute", ["none", "mean"])
def test_the_reference_has_not_drifted_from_itself(impute):
    assert drift(REFERENCE, impute=impute)["PSI"].max() < 1e-12


def test_a_frequency_counts_as_so_many_rows():
    counts = np.resize([1, 3, 0], len(REFERENCE))
    weighted = drift(MOVED, referenceData=REFERENCE.assign(n=counts), freq="n")
    repeated = drift(MOVED, referenceData=REFERENCE.loc[REFERENCE.index.repeat(counts)])
    pd.testing.assert_frame_equal(weighted, repeated)


def test_a_shift_shows_in_an_input_that_is_mostly_at_its_cap():
    reference, rows = (frame.assign(age=frame["age"].clip(upper=24)) for frame in (REFERENCE, MOVED))
    rows.loc[:1000, "age"] = 23.0
    assert drift(rows, referenceData=reference).loc["age", "PSI"] > 0.25


def test_chance_is_exceeded_about_one_time_in_twenty():
    rows = loans(20_000, 2).assign(batch=np.arange(20_000) // 200)
    found = drift(rows, by="batch").query("Segment != ''")
    assert 0.02 < (found["PSI"] > found["ChancePSI"]).mean() < 0.09


def test_a_segment_is_compared_with_its_own_reference_rows_if_there_are_any():
    rows = MOVED.assign(region=MOVED["region"].replace("South", "West"))
    found = drift(rows, by="region").loc["debt"].set_index("Segment")
    assert found["ComparedWith"].to_dict() == {"": "all", "North": "segment", "West": "all"}
    debts = REFERENCE["debt"]
    for name, then in (("North", debts[REFERENCE["region"] == "North"]), ("West", debts)):
        now = rows.loc[rows["region"] == name, "debt"]
        assert found.loc[name, "PSI"] == pytest.approx(decile_psi(then, now, debts))
        assert found.loc[name, "Queries"] == len(now)


def test_the_gate_names_what_moved():
    def judged(rows, **gates):
        return verdict(run(rows, surrogate=False, gates={"maxPSI": 0.2, **gates}), "maxPSI")

    failed = judged(MOVED)
    assert (
        not failed.passed and f"debt ({decile_psi(REFERENCE['debt'], MOVED['debt']):.3g})" in failed.finding
    )
    assert "age" not in failed.finding and "chance" not in failed.finding
    assert judged(MOVED, mayDiffer="debt").passed and judged(loans(1000, 3)).passed
    assert "too few" in judged(MOVED[:5]).finding


def test_the_gate_fails_if_the_score_cannot_be_compared():
    keys = {"model": lambda rows: score(rows) + rows["fee"], "surrogate": False}
    rows = loans(500, 3).assign(fee=1.0)
    assert not run(rows, gates={"maxPSI": 1}, **keys).passed
    assert run(rows, gates={"maxPSI": 1, "mayDiffer": "(score)"}, **keys).passed


def test_a_few_rows_have_no_drift_and_cost_no_call_on_the_reference():
    sizes = []

    def counted(rows):
        sizes.append(len(rows))
        return score(rows)

    explainer = lime_cli.Explainer(spec(model=counted, surrogate=False))
    sizes.clear()
    assert "drift" not in explainer.explain(MOVED[:3]) and sizes == [3]


def test_each_special_code_is_a_bin_and_no_amount():
    def coded(frame, every):
        return frame.assign(
            late=frame["late"].mask(frame.index % every == 0, -9).mask(frame.index % 50 == 1, -8)
        )

    reference, rows = coded(REFERENCE, 10), coded(MOVED, 4)
    inputs = [{"variables": ["late"], "special": {-9: "No file", -8: "Frozen"}}, "debt"]
    result = run(rows, referenceData=reference, input=inputs, surrogate=False)
    late = result.drift.set_index("Variable").loc["late"]
    assert late["PSI"] == pytest.approx(psi(reference["late"], rows["late"]))
    assert late[["SpecialShare", "ReferenceSpecialShare", "OutOfRangeShare"]].tolist() == pytest.approx(
        [0.27, 0.12, 0]
    )
    assert result.drift_bins.set_index("Bin").loc["No file", "QueryShare"] == pytest.approx(0.25)
    outage = run(rows.assign(late=-9), referenceData=reference, input=inputs, surrogate=False)
    assert "late holds a special code in 2,500 of 2,500" in verdict(outage, "likeReference").finding


def test_a_large_reference_is_sampled_for_the_score(monkeypatch):
    whole = drift(MOVED[:500])
    monkeypatch.setattr("lime_cli.analyses.portfolio.drift._SCORED_ROWS", 1500)
    sampled = drift(MOVED[:500])
    assert 0 < abs(sampled["PSI"] - whole["PSI"])["(score)"] < 0.03
    pd.testing.assert_frame_equal(sampled[1:], whole[1:])
