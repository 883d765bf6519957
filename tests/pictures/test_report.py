import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from lime_cli.output.report import page as page_module
from tests.pictures.conftest import SCRIPT
from tests.pictures.support import QUERY, REFERENCE, chart_titles, linear, page, report, run, words


def shown_queries(folder):
    return re.findall(r"<h3>Query <bdi>(.*?)</bdi>", page(folder))


def bent(rows):
    """Straight, but for a zigzag beyond a debt of 100."""
    return linear(rows) + np.where(rows["debt"] > 100, 50 * np.sin(9 * rows["debt"]), 0)


@pytest.fixture(scope="module")
def batch_run(tmp_path_factory):
    queries = REFERENCE.head(40).assign(id=[f"{number:03}" for number in range(40)]).astype({"debt": object})
    queries.loc[[7, 21], "debt"], queries.loc[30, "debt"] = 200, "many"
    keys = {"data": {"path": queries, "id": "id"}, "model": bent, "gates": {"minRSquare": 0.9}}
    return run(tmp_path_factory.mktemp("batch"), **keys)


@pytest.fixture
def batch(batch_run, tmp_path):
    return shutil.copytree(batch_run, tmp_path / "batch")


def test_a_query_has_its_three_tables_reasons_and_goal(full_run):
    text = words(page(full_run))
    order = ["No gate was set", "Partial dependence How", "Query q", "Too much debt", "Reaching the Goal"]
    order += ["Parameter Estimates", "Explainer Fidelity", "Explainer Information"]
    assert [text.index(part) for part in order] == sorted(text.index(part) for part in order)
    assert re.search(r"debt 12 3(\.000)? ", text)
    assert pd.read_csv(full_run / "suggestions.csv")["Text"][0] in text
    assert len(chart_titles(page(full_run))) == 14


def test_a_big_batch_opens_with_its_verdict_and_shows_typical_and_worst_queries(batch):
    assert report(batch).exit_code == 0
    text, shown = words(page(batch)), shown_queries(batch)
    assert "A gate failed Explained 39 Rejected 1" in text
    assert "Poor fit: 2 of 39 queries" in text
    assert re.search(r"Rejected Rows Query Cause 030 \w+", text)
    assert text.index("A gate failed") < text.index("Representative Queries")
    assert "Query 007 Worst fitting" in text and "Query 021 Worst fitting" in text
    assert text.count("Fails minRSquare") == 2
    assert pd.read_csv(batch / "representative_queries.csv", dtype=str)["QueryID"][0] in shown
    assert len(shown) <= 10


def test_queries_can_be_named(batch):
    assert report(batch, "--query", "012", "--query", "003", "--query", "012").exit_code == 0
    assert shown_queries(batch) == ["012", "003"]


@pytest.mark.parametrize(
    ("query", "message"), [("12", "no query 12. .* such as 000"), ("030", "030 was rejected")]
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


def test_someone_elses_report_is_not_replaced(batch):
    (batch / "report.html").write_text("mine")
    assert report(batch).exit_code == 3
    assert page(batch) == "mine"


def test_the_next_run_takes_a_later_report_away(batch):
    report(batch, "--query", "001")
    report(batch, "--query", "002")
    assert shown_queries(batch) == ["002"]
    assert not list(run(batch).glob("*.html"))


def test_the_command_repeats_the_runs_own_report(tmp_path):
    output = {"report": True, "contributions": "sas", "queries": ["q", "other"], "format": "parquet"}
    first, record = page(run(tmp_path, input=["debt"], output=output)), (tmp_path / "run.json").read_bytes()
    assert "not explained by this run: other" in first
    assert "did not explain 1 of the ids" in report(tmp_path).output
    assert (page(tmp_path), (tmp_path / "run.json").read_bytes()) == (first, record)


def test_users_text_is_never_markup(awkward_run):
    markup = page(awkward_run)
    assert not re.search(r"<(script|hr|b|i)\b|<img src=x|\x1b", markup)
    assert f"Query ../../{SCRIPT}" in words(markup)
    assert "$10_$20 <b>&" in words(markup)
    assert chart_titles(markup)


def test_a_report_names_no_folder_of_the_machine(tmp_path):
    REFERENCE.to_csv(tmp_path / "history.csv", index=False)
    report(folder := run(tmp_path / "out", referenceData=str(tmp_path / "history.csv")))
    assert "Reference history.csv" in words(page(folder))
    assert str(tmp_path) not in page(folder)


def test_what_does_not_fit_is_left_out_and_counted(batch, monkeypatch):
    monkeypatch.setattr(page_module, "_SECTION_BYTES", 80_000)
    report(batch, *(f"--query={number:03}" for number in range(20)))
    assert (batch / "report.html").stat().st_size < 100_000
    assert 0 < len(shown_queries(batch)) < 20
    assert f"leaves out {20 - len(shown_queries(batch))} of the explanations" in words(page(batch))


RUNS = {
    "no queries": ({"data": QUERY.head(0)}, "Explained 0 Rejected 0", []),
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
        "Query q",
        ["Contributions: query q", "What if debt changed: query q"],
    ),
    "bins": (
        {"representation": "bins", "input": ["debt"]},
        "debt > ",
        ["Contributions: query q", "What if debt changed: query q"],
    ),
    "auto": (
        {"exponentialKernel": "auto", "input": ["years"]},
        "Kernel Width Auto",
        ["Contributions: query q", "Local fit along years: query q"],
    ),
    "a flat model and a constant input": (
        {
            "model": lambda rows: np.zeros(len(rows)),
            "referenceData": REFERENCE.assign(debt=12),
            "input": ["debt", "years"],
        },
        "The model is flat",
        ["Contributions: query q", "What if debt changed: query q", "Local fit along years: query q"],
    ),
}


@pytest.mark.parametrize(("keys", "phrase", "titles"), RUNS.values(), ids=RUNS)
def test_every_kind_of_run_has_a_report(tmp_path, keys, phrase, titles):
    markup = page(run(tmp_path, output={"report": True}, **keys))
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
    marks = re.findall(r'<mark class="(\w+)" style="--shade:(.*?)">(.*?)</mark>', markup)
    assert marks == [("raises", "0.6", "awful"), ("lowers", "0.3", "kind")] * 2
    assert "An <awful> wait, but kind staff." in words(markup)
    assert "[…]" in markup and markup.count("so it goes") < 600
    assert all(">awful<" in (tmp_path / f"plots/query-{n}/text.svg").read_text() for n in (1, 2))


def test_an_image_is_outlined_in_the_report_and_the_plots(tmp_path):
    pytest.importorskip("skimage")
    pixels = np.zeros((40, 40, 3), np.uint8)
    pixels[:20, :20] = 255
    Image.fromarray(pixels).save(tmp_path / "square.png")
    folder = tmp_path / "out"
    run_on_parts(
        folder,
        "image",
        [str(tmp_path / "square.png")],
        lambda images: images.mean(axis=(1, 2, 3)),
        image={"segments": 4, "hide": "black"},
    )
    assert page(folder).count("data:image/jpeg") == 1
    assert "plots/query-1/image.svg" in json.loads((folder / "run.json").read_text())["files"]
