import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pytest import approx

from lime_cli.output.compare import Comparison
from lime_cli.output.folder import FinishedRun
from lime_cli.output.report import roster
from lime_cli.output.report.comparison import comparison_page
from lime_cli.output.shading import LOWERS, RAISES, outlined_image
from tests.output.pictures.conftest import SCRIPT
from tests.output.pictures.support import (
    QUERY,
    REFERENCE,
    blocks,
    chart_titles,
    details,
    grids,
    linear,
    page,
    pictures,
    report,
    run,
    words,
)

FORMAT_1 = next(Path(__file__).parents[2].rglob("format-1"))


def listed(folder):
    return grids(page(folder))["Queries"]["QueryID"].tolist()


@pytest.fixture
def batch(batch_run, tmp_path):
    return shutil.copytree(batch_run, tmp_path / "batch")


def test_the_verdict_says_who_failed_by_how_much_and_what_to_do(batch_run):
    text, tables = words(page(batch_run)), grids(page(batch_run).partition("maxRejectedShare")[0])
    assert "A gate failed Explained 39 Flagged 2 Rejected 1" in text
    assert "Do not act on the slopes" in text and "Holds the ids and values of 40 queries" in text
    fits = pd.read_csv(batch_run / "explainer_fidelity.csv", dtype={"QueryID": str}).set_index("QueryID")[
        "RSquare"
    ]
    missed = tables["The Failures"].set_index("QueryID")["MissedBy"]
    assert missed.to_dict() == approx((0.9 - fits[["007", "021"]]).to_dict(), rel=1e-3)
    assert listed(batch_run) == [f"{number:03}" for number in range(40)]
    assert grids(page(batch_run))["Rejected Rows"]["QueryID"].tolist() == ["039"]


def test_ties_between_reasons_count_as_flags_and_no_gate_is_not_green(tmp_path):
    twins = pd.DataFrame({"a": REFERENCE["debt"], "b": REFERENCE["debt"]})
    keys = {
        "data": pd.DataFrame({"a": [14.0, 14.0], "b": [14.0, 5.0]}),
        "referenceData": twins,
        "reasons": {"direction": "up"},
    }
    markup = page(run(tmp_path, model=lambda rows: rows["a"] + rows["b"], output={"report": True}, **keys))
    assert grids(markup)["Flags and Failed Limits"].set_index("Remark")["Queries"]["near tie"] == 1
    assert pd.read_csv(tmp_path / "flag_summary.csv").set_index("Flag")["Queries"]["near tie"] == 1
    assert '<h3 class="verdict ">No gate was set' in markup


def test_without_a_surrogate_the_summary_is_of_effects_and_not_of_contributions(tmp_path):
    keys = {"surrogate": False, "by": "area", "reasons": {"direction": "up"}, "output": {"report": True}}
    markup = page(run(tmp_path, data=REFERENCE.head(9), **keys))
    effects = pd.read_csv(tmp_path / "reason_effects.csv").query("Variable == 'debt'")["Effect"]
    expected = effects.abs().groupby(REFERENCE["area"].head(9).to_numpy()).mean()
    shown = grids(markup)["Inputs by Importance, in Each Segment"].query("Variable == 'debt'")
    assert shown.set_index("Segment")["MeanAbsoluteEffect"].to_dict() == approx(expected.to_dict(), rel=1e-3)
    assert "Centered Contribution" not in markup


def test_a_query_has_one_waterfall_which_is_that_of_its_reasons(tmp_path):
    reasons = {
        "direction": "up",
        "baseline": {"cutoff": 30, "share": 0.1},
        "groups": {"Means": ["debt", "years"]},
    }
    markup = page(run(tmp_path, reasons=reasons, input=["debt", "years", "area"], output={"report": True}))
    steps, scores = details(markup, "steps").set_index("Variable")["Effect"], linear(REFERENCE)
    near = REFERENCE.iloc[np.argsort(abs(scores - 30))[:12]]
    assert set(steps.index) == {"Means", "area"}
    assert details(markup, "cases")["Start"][0] + steps.sum() == approx(23, abs=1e-4)
    assert steps.to_dict() == approx(
        pd.read_csv(tmp_path / "reason_effects.csv").set_index("Variable")["Effect"].to_dict(), rel=1e-5
    )
    assert linear(near).mean() > 23 > scores.mean()  # so the two baselines give opposite signs


def test_a_portfolio_has_its_decisions_directions_drift_and_segments(tmp_path):
    queries = REFERENCE.assign(years=REFERENCE["years"] + 1.5)
    keys = {"decision": {"adverseAbove": 15}, "by": "area", "gates": {"maxPSI": 0.25}, "reasons": {}}
    markup = page(run(tmp_path, data=queries, sampleSize=64, output={"report": True, "queries": "1"}, **keys))
    tables, is_adverse = grids(markup), linear(queries) > 15
    assert f"Adverse: above 15 {is_adverse.sum()} " in words(markup)
    assert (tables["Queries"]["Decision"] == "adverse").tolist() == is_adverse.tolist()
    assert details(markup, "cases")["Form"].tolist() == is_adverse.tolist()
    directions = tables["Inputs by Importance"].set_index("Variable")["Higher Values Move the Score"]
    assert directions.to_dict() == {"debt": "up", "years": "down", "area": ""}
    assert set(tables["Drift"].query("PSI > 0.25")["Variable"]) == {
        "years",
        "(score)",
    } and "See Drift" in words(markup)
    assert set(tables["Drift, in Each Segment"]["Segment"]) == set(REFERENCE["area"])


def test_a_folder_of_the_first_release_opens_whole_and_says_what_its_contributions_are(tmp_path):
    assert report(FORMAT_1, "--out", tmp_path / "report.html").exit_code == 0
    markup, fidelity = page(tmp_path), pd.read_csv(FORMAT_1 / "explainer_fidelity.csv")
    assert len(listed(tmp_path)) == 4 and "Shapley" not in words(markup)
    form = json.loads(re.search('id="index">(.*?)</script>', markup)[1])["forms"][0]
    assert (form["name"], form["end"]) == ("estimate × (value − average)", "ExplainerPrediction")
    ends = (
        details(markup, "cases")["Start"] + details(markup, "steps").groupby("QueryID")["Effect"].sum().array
    )
    assert ends.tolist() == approx(fidelity["ExplainerPrediction"].tolist(), abs=1e-4)


def test_a_larger_run_holds_the_telling_queries_says_so_and_takes_more(batch, monkeypatch):
    monkeypatch.setitem(roster.MOST_QUERIES, "table", 30)
    report(batch)
    first, typical = (
        set(listed(batch)),
        pd.read_csv(batch / "representative_queries.csv", dtype=str)["QueryID"],
    )
    assert {"007", "021", "039", *typical} <= first
    assert f"holds {len(first)} of the run's 40 queries" in words(page(batch))
    added = sorted({f"{number:03}" for number in range(40)} - first)[:2]
    for query in added:
        report(batch, "--query", query)
    assert set(listed(batch)) == first | set(added)


def test_a_page_for_one_query_holds_no_other(batch_run, tmp_path):
    assert report(batch_run, "--query", "012", "--out", tmp_path / "report.html").exit_code == 0
    markup = page(tmp_path)
    assert set(re.findall(r'"(0\d\d)"', markup + "".join(blocks(markup)))) == {"012"}
    assert list(grids(markup)) == ["Queries"] and "gate" not in words(markup)


def test_a_page_without_values_has_no_query_and_cannot_be_given_one(batch):
    assert report(batch, "--no-values").exit_code == 0
    markup = page(batch)
    assert "Holds summaries only" in words(markup) and "A gate failed" in words(markup)
    assert not blocks(markup) and not re.search(r'"0\d\d"|many"', markup)
    assert "Contribution of debt" in chart_titles(markup)
    assert not any("QueryID" in table for table in grids(markup).values())
    assert [report(batch, "--query", "001", *more).exit_code for more in ([], ["--no-values"])] == [2, 2]
    assert page(batch) == markup


def test_a_spec_can_keep_values_out_of_every_report_but_an_extract(tmp_path):
    folder = run(tmp_path / "run", output={"report": True, "reportValues": False})
    assert "Holds summaries only" in words(first := page(folder))
    assert [report(folder, *more).exit_code for more in ([], ["--query", "q"])] == [0, 2]
    assert page(folder) == first
    report(folder, "--query", "q", "--out", tmp_path / "report.html")
    assert listed(tmp_path) == ["q"]


def test_an_adverse_decision_without_a_reason_is_named(tmp_path):
    better = QUERY.assign(debt=8.0, area="west")  # scores 5, and every input lowers it
    keys = {"data": {"path": better, "id": "id"}, "decision": {"adverseAbove": 0}, "reasons": {}}
    markup = page(run(tmp_path, output={"report": True}, **keys))
    assert "notices failed" in words(markup) and grids(markup)["The Failures"]["QueryID"].tolist() == ["q"]


def test_curves_come_in_order_of_strength_with_a_sentence_each(tmp_path):
    def shaped(rows):
        return 10.0 * (rows["debt"] > 10.5) - (rows["years"] - 5).abs() + (rows["area"] == "west")

    grid = {"years": [3, 4, 5, 6, 7], "debt": [6, 8, 10, 11, 14]}
    keys = {"data": None, "sampleSize": None, "model": shaped, "output": {"report": True}}
    text = words(page(run(tmp_path, partialDependence={"grid": grid}, **keys)))
    assert re.search(
        r"at 6 and rises to \S+ at 11\. Beyond that it is level\. "
        r"Half or more of the change comes between 10 and 11\. "
        r"years .* at 3 and rises to \S+ at 5, then falls to \S+ at 7\. area .* highest at west",
        text,
    )


def test_a_comparison_lists_the_queries_that_moved_most(batch_run, tmp_path):
    queries = REFERENCE.head(5).assign(id=[f"{number:03}" for number in range(5)])
    other = run(tmp_path, data={"path": queries, "id": "id"}, model=lambda rows: linear(rows) + rows["debt"])
    markup = comparison_page(Comparison(FinishedRun(batch_run), FinishedRun(other)))
    assert "Run A Model" in words(markup) and "Shared 5 Only In A 34" in words(markup)
    assert chart_titles(markup) == ["What moved the mean score"]
    moved = grids(markup)["Queries That Moved Most"]
    changes = moved.set_index("QueryID")["PredictionChange"]
    assert changes.to_dict() == approx(queries.set_index("id")["debt"].to_dict(), rel=1e-3)


@pytest.mark.parametrize(
    ("query", "message"), [("12", "no query 12. .* such as 000"), ("039", "039 was rejected")]
)
def test_an_id_without_an_explanation_is_refused_and_changes_nothing(batch, query, message):
    before = {path: path.read_bytes() for path in batch.iterdir()}
    result = report(batch, "--query", query)
    assert result.exit_code == 2
    assert re.search(message, result.output)
    assert {path: path.read_bytes() for path in batch.iterdir()} == before


def test_a_folder_that_is_no_run_is_left_alone(tmp_path):
    result = report(tmp_path / "nothing")
    assert (result.exit_code, list(tmp_path.iterdir())) == (3, [])
    assert "not a finished run" in result.output


def test_someone_elses_report_is_not_replaced(tmp_path):
    ((batch := run(tmp_path)) / "report.html").write_text("mine")
    assert report(batch).exit_code == 3
    assert page(batch) == "mine"


def test_the_next_run_takes_a_later_report_away(batch):
    assert not list(run(batch).glob("*.html"))


def test_the_command_repeats_the_runs_own_report(tmp_path):
    output = {"report": True, "contributions": "sas", "queries": ["q", "other"], "format": "parquet"}
    first, record = page(run(tmp_path, input=["debt"], output=output)), (tmp_path / "run.json").read_bytes()
    assert "not explained by this run: other" in first
    assert report(tmp_path).exit_code == 0
    assert (page(tmp_path), (tmp_path / "run.json").read_bytes()) == (first, record)


def test_users_text_is_never_markup(awkward_run):
    markup = page(awkward_run)
    assert SCRIPT not in markup and not re.search(r"<(hr|i)\b|<b>&|<img src=x|\x1b", markup)
    assert f"../../{SCRIPT}" in listed(awkward_run)
    assert chart_titles(markup)


def test_a_report_names_no_folder_of_the_machine(tmp_path):
    REFERENCE.to_csv(tmp_path / "history.csv", index=False)
    report(folder := run(tmp_path / "out", referenceData=str(tmp_path / "history.csv")))
    assert "Reference history.csv" in words(page(folder))
    assert str(tmp_path) not in page(folder)


RUNS = {
    "no queries": ({"data": QUERY.head(0)}, "Explained 0 Flagged 0 Rejected 0", []),
    "only partial dependence": (
        {
            "data": None,
            "sampleSize": None,
            "partialDependence": {"variables": [["years", "debt"]], "nBins": 3},
        },
        "years and debt",
        ["Partial dependence on years and debt"],
    ),
    "a curve of an input that the surrogate lacks": (
        {"input": ["area"], "whatIf": {"variables": ["debt"]}},
        "of 1 query",
        ["What if debt changed: query q"],
    ),
    "no surrogate": (
        {
            "surrogate": False,
            "sampleSize": None,
            "reasons": {"direction": "up"},
            "whatIf": {"variables": ["debt"]},
        },
        "Explained 1 Flagged 0",
        ["What if debt changed: query q"],
    ),
    "bins": (
        {"representation": "bins", "input": ["debt"]},
        "Representation Bins",
        ["What if debt changed: query q"],
    ),
    "auto": (
        {"exponentialKernel": "auto", "input": ["years"]},
        "Kernel Width Auto",
        ["Local fit along years: query q"],
    ),
    "a flat model and a constant input": (
        {
            "model": lambda rows: np.zeros(len(rows)),
            "referenceData": REFERENCE.assign(debt=12),
            "input": ["debt", "years"],
        },
        "Flagged 1",
        ["What if debt changed: query q", "Local fit along years: query q"],
    ),
}


@pytest.mark.parametrize(("keys", "phrase", "titles"), RUNS.values(), ids=RUNS)
def test_every_kind_of_run_has_a_report(tmp_path, keys, phrase, titles):
    markup = page(run(tmp_path, output={"report": True, "plots": ["svg"]}, **keys))
    assert phrase in words(markup)
    assert chart_titles(markup) == titles


def run_on_parts(folder, level, values, model, **keys):
    data = pd.DataFrame({"item": values})
    wanted = {
        "input": {"variables": ["item"], "level": level, **keys},
        "output": {"report": True, "plots": ["svg"]},
    }
    return run(folder, data=data, referenceData=None, model=model, **wanted)


def test_words_are_shaded_by_effect_even_deep_in_a_long_text(tmp_path):
    def mood(rows):
        return (2.0 * rows["item"].str.contains("awful") - rows["item"].str.contains("kind")).to_numpy()

    long = "so it goes " * 2000 + "awful and kind " + "so it goes " * 2000
    markup = page(run_on_parts(tmp_path, "text", ["An <awful> wait,\nbut kind staff.", long, ""], mood))
    short, excerpt, _ = pictures(markup, "words")
    for pieces in (short, excerpt):
        assert [piece for piece in pieces if piece[2]] == [["awful", True, 0.6], ["kind", False, 0.3]]
    assert "".join(text for text, _, _ in short) == "An <awful> wait,\nbut kind staff."
    text = "".join(text for text, _, _ in excerpt)
    assert "[…]" in text and text.count("so it goes") < 600
    assert all(">awful<" in (tmp_path / f"plots/query-{n}/text.svg").read_text() for n in (1, 2))


def test_an_image_shows_a_region_that_lowers_the_score_beside_a_far_stronger_one(tmp_path):
    pytest.importorskip("skimage")
    pixels = np.zeros((40, 40, 3), np.uint8)
    pixels[:20, :20] = pixels[20:, 20:] = 255
    Image.fromarray(pixels).save(tmp_path / "square.png")
    folder = tmp_path / "out"
    run_on_parts(
        folder,
        "image",
        [str(tmp_path / "square.png")],
        lambda images: images[:, 5, 5, 0] - 0.02 * images[:, 35, 35, 0],
        image={"segments": 4, "hide": "black"},
    )
    assert len(pictures(page(folder), "image")) == 1
    assert "plots/query-1/image.svg" in json.loads((folder / "run.json").read_text())["files"]
    tables = map(FinishedRun(folder).table, ("images", "parameter_estimates"))
    outlined = Image.open(io.BytesIO(outlined_image(*tables)))
    assert [outlined.getpixel(at) for at in ((80, 1), (560, 638))] == [RAISES, LOWERS]
