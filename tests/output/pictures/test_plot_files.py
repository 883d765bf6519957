import io
import json
import sys

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lime_cli import LimeError
from lime_cli.output.folder import FinishedRun
from lime_cli.output.pictures import write_pictures
from lime_cli.output.plots.canvas import STYLE, Chart
from lime_cli.output.plots.files import safe_names
from lime_cli.spec.outputs import Output
from tests.output.pictures.support import grids, linear, page, run, svg_texts


def files(folder):
    return {path.relative_to(folder).as_posix() for path in (folder / "plots").rglob("*") if path.is_file()}


def test_every_chart_is_a_file_of_the_run(full_run):
    of_model = "dependence.debt dependence.area dependence.debt.area ice.debt ice.area"
    of_query = "contributions reasons what-if.debt what-if.area ice.debt ice.area local-fit.debt"
    of_query += " sweep-estimates sweep-errors"
    expected = {f"plots/{name}.svg" for name in of_model.split()}
    expected |= {f"plots/query-q/{name}.svg" for name in of_query.split()}
    assert files(full_run) == expected
    assert expected | {"report.html"} <= set(json.loads((full_run / "run.json").read_text())["files"])


def test_each_target_has_a_folder_with_both_formats(tmp_path):
    def two(rows):
        return rows.assign(up=linear(rows), down=-linear(rows))[["up", "down"]]

    keys = {"model": two, "predictedTarget": ["up", "down"], "input": ["debt"]}
    run(tmp_path, output={"plots": True, "report": True}, **keys)
    assert files(tmp_path) == {
        f"plots/target-{target}/query-q/{name}.{suffix}"
        for target in ("up", "down")
        for name in ("contributions", "local-fit.debt")
        for suffix in ("png", "svg")
    }
    for target, colour in {"up": (0xD5, 0x5E, 0x00), "down": (0x00, 0x72, 0xB2)}.items():
        image = Image.open(tmp_path / f"plots/target-{target}/query-q/contributions.png").convert("RGB")
        assert sorted(image.getcolors(100_000))[-2][1] == colour  # the commonest after white
    assert grids(page(tmp_path))["Queries"]["Target"].tolist() == ["up", "down"]


def test_the_same_run_gives_the_same_bytes_whatever_the_users_matplotlib_settings(tmp_path):
    first = run(tmp_path / "first", input=["debt"], output={"plots": True, "report": True})
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        written = write_pictures(FinishedRun(first), tmp_path, Output(plots=True, report=True))
    assert len(written) == 5
    for path in written:
        assert path.read_bytes() == (first / path.relative_to(tmp_path)).read_bytes()


def test_ids_stay_inside_the_folder_and_labels_stay_text(awkward_run):
    assert [path.name for path in awkward_run.parents[1].glob("*")] == ["inner"]
    assert [path.name for path in awkward_run.parent.glob("*")] == ["run"]
    charts = list(awkward_run.glob("plots/query-*/contributions.svg"))
    assert len(charts) == 2
    for chart in charts:
        texts = svg_texts(chart.read_bytes())
        assert "1. $10_$20 <b>& = 12" in texts
        assert any(text.startswith("勤続年数") and "…" in text and text.endswith(" = 6") for text in texts)


@given(
    st.lists(
        st.text(max_size=80) | st.sampled_from(["a", "A", "a b", "a_b", "..", "é", "e\u0301", "ß", "SS"])
    )
)
def test_file_names_are_safe_and_distinct(texts):
    names = safe_names(texts).values()
    assert len({name.casefold() for name in names}) == len(set(texts))
    assert all(len(name.encode()) < 64 and not set(name) & set('/\\.:*?"<>|\0 ') for name in names)


def test_plain_ids_are_their_own_file_names():
    assert list(safe_names(["00123", "A-9", "顧客"]).values()) == ["00123", "A-9", "顧客"]


def titled(title):
    return Chart(("test",), lambda canvas: canvas.heading(title, ""), "score").files(["png", "svg"])


def test_letters_come_from_whichever_font_has_them():
    if "Noto Sans CJK JP" not in STYLE["font.family"]:
        pytest.skip("no font for Chinese is installed")
    # Letters that a font lacks would be drawn as the same box.
    year, month = (np.array(Image.open(io.BytesIO(titled(letter)["png"]))) for letter in "年月")
    assert (year != month).any()


def test_letters_that_no_font_has_cause_no_warning(recwarn, caplog):
    assert "\U00016a40\ufffd" in svg_texts(titled("\U00016a40\uffff")["svg"])
    assert not recwarn.list
    assert not caplog.records


def test_without_the_extra_the_run_stops_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(LimeError, match=r"pip install '.\[report\]'"):
        run(tmp_path, model=lambda rows: pytest.fail("the model was called"), output={"plots": True})
