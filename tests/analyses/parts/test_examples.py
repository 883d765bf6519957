import shutil
from pathlib import Path

import pytest

import lime_cli
from lime_cli.output.folder import FinishedRun
from lime_cli.output.shading import outlined_image, shaded_words
from sample_data import build
from tests.analyses.parts.support import effects


@pytest.fixture(scope="module")
def specs(tmp_path_factory):
    root = tmp_path_factory.mktemp("examples")
    (generated := root / "sample_data" / "generated").mkdir(parents=True)
    build.build_text_example(generated)
    build.build_image_example(generated)
    return shutil.copytree(Path(__file__).parents[3] / "specs", root / "specs")


def test_the_text_example_finds_the_harsh_words(specs, tmp_path):
    result = lime_cli.run(specs / "text.yaml", out=tmp_path)
    assert set(effects(result, "T-001").nlargest(2).index) == {"useless", "wrong"}
    run = FinishedRun(tmp_path)
    assert dict(shaded_words(run.table("texts"), run.table("parameter_estimates")))["clear"] < 0


def test_the_image_example_finds_the_red_lamp(specs, tmp_path):
    result = lime_cli.run(specs / "image.yaml", out=tmp_path)
    lamp = result["regions"].set_index("Level").loc[effects(result, "stop").idxmax()]
    assert lamp["Left"] < 30 < lamp["Right"] and lamp["Bottom"] < 25 and lamp["Pixels"] < 130
    run = FinishedRun(tmp_path)
    assert outlined_image(run.table("images"), run.table("parameter_estimates")).startswith(b"\x89PNG")
