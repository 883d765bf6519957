"""What the charts draw, against answers worked out from the model's formula."""

import math
import warnings

import matplotlib.style
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from pytest import approx

from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.canvas import STYLE, Canvas
from lime_cli.output.plots.gallery import Gallery
from lime_cli.spec.outputs import Output
from tests.output.pictures.support import BONUS, QUERY, REFERENCE, drawn, linear, run

ORANGE, BLUE, PURPLE, GREEN, INK = "#d55e00", "#0072b2", "#6a3d9a", "#007a59", "#1b2430"
MEAN_BONUS = REFERENCE["area"].map(BONUS).mean()
FROM_AVERAGE = {
    "debt": 3 * (12 - REFERENCE["debt"].mean()),
    "years": -3 * (6 - REFERENCE["years"].mean()),
    "area": 4 - MEAN_BONUS,
}


def labels(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def bars(canvas):
    return {
        name: bar.get_width()
        for name, bar in zip(labels(canvas.axes.yaxis), canvas.axes.patches, strict=True)
    }


def lines(canvas, colour=None, marker=None):
    found = [line for line in canvas.axes.lines if len(line.get_xdata())]
    found = [line for line in found if colour in (None, to_hex(line.get_color()))]
    return [np.array(line.get_data(), dtype=float) for line in found if marker in (None, line.get_marker())]


def test_contributions_are_centred_and_coloured_by_sign(full_run):
    canvas = drawn(full_run, "contributions")
    assert bars(canvas) == approx(
        dict(zip(["1. debt = 12", "years = 6", "2. area = south"], FROM_AVERAGE.values(), strict=True))
    )
    colours = [to_hex(bar.get_facecolor()) for bar in canvas.axes.patches]
    assert colours == [ORANGE if width > 0 else BLUE for width in bars(canvas).values()]
    assert canvas.axes.get_xlabel() == "Shapley share of the score"


def test_the_sas_form_is_estimate_times_value_and_says_so(full_run):
    canvas = drawn(full_run, "contributions", contributions="sas")
    # The baseline level is west, so south is worth 6 and the intercept is 1 - 2.
    assert list(bars(canvas).items()) == [
        ("debt = 12", approx(36)),
        ("years = 6", approx(-18)),
        ("area = south", approx(6)),
    ]
    assert canvas.axes.get_xlabel().startswith("SAS")
    assert "from -1" in canvas.note


def test_a_hundred_inputs_share_fifteen_bars_that_add_up(tmp_path):
    reference = pd.DataFrame(np.random.default_rng(1).normal(size=(30, 100))).add_prefix("x")
    weights = np.arange(1, 101)
    keys = {"referenceData": reference, "model": lambda rows: rows.to_numpy() @ weights, "sampleSize": 512}
    found = bars(drawn(run(tmp_path, data=reference.head(1), **keys), "contributions"))
    assert len(found) == 15
    assert list(found)[-1] == "86 others"
    assert sum(found.values()) == approx((reference.iloc[0] - reference.mean()) @ weights)


def test_reasons_are_numbered_among_all_effects(full_run):
    found = bars(drawn(full_run, "reasons"))
    assert set(found) == {"1. debt = 12", "2. area = south", "years = 6"}
    assert sum(found.values()) == approx(23 - linear(REFERENCE).mean())


def test_with_a_baseline_of_their_own_reasons_and_contributions_still_agree(tmp_path):
    folder = run(tmp_path, reasons={"direction": "up", "baseline": {"cutoff": 30, "share": 0.1}})
    found = bars(drawn(folder, "contributions"))
    assert found == bars(drawn(folder, "reasons"))
    assert sum(found.values()) < 0 < sum(FROM_AVERAGE.values())


def test_partial_dependence_shows_the_average_and_a_rug(full_run):
    canvas = drawn(full_run, "dependence", "debt")
    (debts, scores), (rug, _) = lines(canvas)
    assert scores == approx(1 + 3 * debts - 3 * REFERENCE["years"].mean() + MEAN_BONUS)
    assert rug == approx(sorted(REFERENCE["debt"]))


def test_levels_stand_as_points_beside_their_names(full_run):
    canvas = drawn(full_run, "dependence", "area")
    ((scores, places),) = lines(canvas)
    names = [labels(canvas.axes.yaxis)[int(place)] for place in places]
    assert dict(zip(names, scores - scores[0], strict=True)) == approx(BONUS)


def test_a_heat_map_has_its_cells_where_its_labels_say(full_run):
    axes = drawn(full_run, "dependence", "debt", "area").axes
    debts, bonuses = np.array(labels(axes.xaxis), dtype=float), [[BONUS[name]] for name in labels(axes.yaxis)]
    expected = 1 + 3 * debts - 3 * REFERENCE["years"].mean() + np.array(bonuses)
    assert np.array(axes.images[0].get_array()) == approx(expected, abs=0.02)


@pytest.mark.parametrize("kind", ["what-if", "ice"])
def test_a_querys_curve_shows_its_value_the_goal_and_the_way_there(full_run, kind):
    canvas = drawn(full_run, kind, "debt")
    ((debts, scores),) = lines(canvas, PURPLE, "o")
    assert scores == approx(23 + 3 * (debts - 12))
    assert lines(canvas, marker="D")[0].ravel() == approx([12, 23])
    goal, ((debt,), (score,)) = lines(canvas, GREEN)
    assert goal[1] == approx([18, 18])
    assert 17 < score == approx(23 + 3 * (debt - 12)) and score < 18


def test_the_local_fit_of_a_line_lies_on_it_within_the_shade(full_run):
    canvas = drawn(full_run, "local-fit", "debt")
    ((debts, scores),) = lines(canvas, INK)
    assert scores == approx(23 + 3 * (debts - 12))
    shade, reach = canvas.axes.patches[0], REFERENCE["debt"].std() / math.sqrt(1 + 1 / 2**2)
    ends = shade.get_patch_transform().transform(shade.get_path().vertices)[:, 0]
    assert [ends.min(), ends.max()] == approx([12 - reach, 12 + reach])


def test_the_sweep_of_a_line_is_level(full_run):
    heights = [line[1] for line in lines(drawn(full_run, "sweep-estimates"))]
    assert heights[0] == approx([3 * REFERENCE["debt"].std()] * 2)


def test_clusters_show_opposite_slopes(tmp_path):
    def opposed(rows):
        return np.where(rows["area"] == "south", 2.0, -1.0) * rows["debt"]

    wanted = {"variables": ["debt"], "clusters": 2, "nBins": 5}
    canvas = drawn(
        run(tmp_path, data=None, model=opposed, partialDependence=wanted, sampleSize=None), "clusters", "debt"
    )
    assert [np.polyfit(*line, 1)[0] for line in lines(canvas)] == approx([-1, 2])


def test_a_missing_value_stands_apart_from_the_numbers(tmp_path):
    gappy = REFERENCE.assign(debt=REFERENCE["debt"].mask(REFERENCE.index < 20))
    keys = {"model": lambda rows: linear(rows.fillna({"debt": 50})), "whatIf": {"variables": ["debt"]}}
    folder = run(tmp_path, data={"path": QUERY.assign(debt=np.nan), "id": "id"}, referenceData=gappy, **keys)
    canvas = drawn(folder, "what-if", "debt")
    assert [label.get_text() for label in canvas.axes.get_xticklabels(minor=True)] == ["(missing)"]
    assert lines(canvas, marker="D")[0].ravel() == approx(
        [canvas.axes.get_xticks(minor=True)[0], 23 + 3 * 38]
    )


def test_each_querys_share_stands_against_its_value(tmp_path):
    folder = run(tmp_path, data=REFERENCE.head(60))
    canvas = drawn(folder, "batch-contributions", "years")
    years, shares = np.array(canvas.axes.collections[0].get_offsets()).T
    assert sorted(years) == approx(sorted(REFERENCE["years"].head(60)))
    assert shares == approx(-3 * (years - REFERENCE["years"].mean()))
    years, means = lines(canvas)[-1]
    assert len(years) > 2 and means == approx(-3 * (years - REFERENCE["years"].mean()))


def test_a_special_code_and_ordered_levels_keep_their_places(tmp_path):
    coded = REFERENCE.assign(debt=REFERENCE["debt"].mask(REFERENCE.index % 5 == 0, -9))
    order = ["west", "north", "south"]
    inputs = [
        {"variables": "debt", "special": {-9: "No file"}},
        {"variables": "area", "level": "ordinal", "levels": order},
    ]
    folder = run(tmp_path, data=coded.head(60), referenceData=coded, input=inputs)
    assert labels(drawn(folder, "batch-contributions", "area").axes.yaxis) == order
    axes = drawn(folder, "batch-contributions", "debt").axes
    assert [label.get_text() for label in axes.get_xticklabels(minor=True)] == ["No file"]
    assert axes.get_xlim()[0] > 0


def test_long_labels_leave_everything_inside_the_figure(awkward_run):
    gallery = Gallery(FinishedRun(awkward_run), Output())
    for _, _, chart in list(gallery.every_chart())[:5]:
        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            chart.draw(canvas := Canvas(chart.score))
            canvas.arrange()
            used, whole = canvas.figure.get_tightbbox(), canvas.figure.bbox_inches
        assert whole.contains(*used.p0) and whole.contains(*used.p1), chart.name
        assert canvas.axes.get_position().width > 0.3
