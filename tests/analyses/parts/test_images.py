import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import lime_cli
from lime_cli.errors import DataError, ModelError, SpecError
from lime_cli.output.shading import LOWERS, RAISES, outlined_image
from tests.analyses.parts import real
from tests.analyses.parts.support import effects, explain_images, selected

TILES = {"segments": 12, "hide": "black"}


def tiled():
    """Three rows of four tiles, 16 pixels a side, each of its own colour."""
    colours = [(r, g, b) for r in (10, 120, 250) for g in (10, 250) for b in (10, 250)]
    return np.array(colours, np.uint8).reshape(3, 4, 3).repeat(16, axis=0).repeat(16, axis=1)


def two_tiles(images):
    """The red of the last tile (250), less the blue of the first (10) ten times."""
    return images[:, 32:, 48:, 0].mean(axis=(1, 2)) - 10 * images[:, :16, :16, 2].mean(axis=(1, 2))


def brightness(images):
    return images.reshape(len(images), -1).mean(axis=1)


def predictions(result):
    return result["explainer_fidelity"]["ModelPrediction"].tolist()


@pytest.fixture
def tiles(tmp_path):
    return real.saved([tiled()], tmp_path)


def test_planted_regions_are_recovered_exactly_and_outlined(tiles):
    result = explain_images(tiles, two_tiles, TILES)
    assert selected(result) == pytest.approx({"region 1": -100, "region 12": 250})
    assert result["regions"].iloc[-1].tolist() == ["1", "region 12", 48, 32, 64, 48, 256]
    picture = Image.open(io.BytesIO(outlined_image(result["images"], result["parameter_estimates"])))
    assert picture.size == (640, 480)
    assert [picture.getpixel(at) for at in ((80, 1), (560, 321), (240, 1))] == [LOWERS, RAISES, (10, 10, 250)]


def test_a_hidden_region_takes_its_mean_or_the_stated_colour(tiles, tmp_path):
    stated = explain_images(tiles, two_tiles, {**TILES, "hide": "#C80014"})
    assert selected(stated) == pytest.approx({"region 1": 100, "region 12": 50})
    striped = tiled()
    striped[32::2, 48:, 0] -= 4
    result = explain_images(
        real.saved([striped], tmp_path), lambda images: images[:, 41, 56, 0], {"segments": 12}
    )
    assert selected(result) == pytest.approx({"region 12": 2})


def test_every_layout_gives_the_same_answer(tiles):
    weights = np.zeros((48, 64, 3))
    weights[40, 56, 0] = 1
    flat = LinearRegression().fit(np.eye(2, weights.size), [0, 0])
    flat.coef_ = weights.ravel()
    named = LinearRegression().fit(pd.DataFrame(np.eye(2, weights.size)).add_prefix("pixel"), [0, 0])
    named.coef_ = flat.coef_
    flatten = FunctionTransformer(lambda images: images.reshape(len(images), -1)).fit(weights[None])
    models = [
        (flat, {}),
        (named, {}),
        (make_pipeline(flatten, flat), {"layout": "array"}),
        (lambda images: images[:, 40, 56, 0], {}),
        (lambda rows: rows @ weights.ravel(), {"layout": "flat"}),
        (lambda frame: np.stack(frame["file"])[:, 40, 56, 0] * frame["one"], {"layout": "frame"}),
    ]
    for model, options in models:
        result = explain_images(
            tiles.assign(one=1), model, {**TILES, "maxValue": 1, **options}, sampleSize=120
        )
        assert selected(result) == pytest.approx({"region 12": 250 / 255})


def test_files_of_every_kind_reach_the_model_alike(tmp_path):
    grey = Image.fromarray(tiled()).convert("L")
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    for mode in ("L", "RGB", "RGBA", "P", "LA"):
        grey.convert(mode).save(tmp_path / f"{mode}.png")
    grey.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png", exif=exif)
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    pd.DataFrame({"file": [path.name for path in tmp_path.iterdir()]}).to_csv(
        tmp_path / "list.csv", index=False
    )
    result = explain_images(str(tmp_path / "list.csv"), two_tiles, sampleSize=20)
    assert predictions(result) == [250 - 10 * 10] * 7


def test_size_and_channels_are_as_stated(tiles):
    for channels, shape in {"grey": (6, 8), "rgb": (6, 8, 3), "rgba": (6, 8, 4)}.items():
        options = {"width": 8, "height": 6, "channels": channels, "hide": "white"}
        result = explain_images(tiles, lambda a, shape=shape: [a.shape[1:] == shape] * len(a), options)
        assert predictions(result) == [1]


def test_a_noisy_image_is_still_divided(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(1, 64, 64, 3), dtype=np.uint8)
    result = explain_images(real.saved(noise, tmp_path), brightness)
    assert result["regions"]["Pixels"].max() < 4 * 64 * 64 / 50


def test_batches_are_bounded(tmp_path):
    def model(images):
        assert images.size <= 4_000_000
        return images[:, 0, 0, 0]

    big = real.saved([tiled().repeat(5, axis=0).repeat(5, axis=1)], tmp_path)
    assert selected(explain_images(big, model, TILES, sampleSize=120)) == pytest.approx({"region 1": 10})


def test_bad_files_are_rejected_rows(tiles, tmp_path):
    (tmp_path / "words.png").write_text("no picture")
    (tmp_path / "cut.png").write_bytes((tmp_path / "0.png").read_bytes()[:80])
    Image.new("1", (3000, 3000)).save(tmp_path / "large.png")
    Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    Image.new("RGB", (1, 1)).save(tmp_path / "dot.png")
    causes = {
        "gone": "not found",
        "words": "damaged",
        "cut": "damaged",
        "large": "image.width",
        "huge": "smaller",
    }
    files = [*(str(tmp_path / f"{name}.png") for name in (*causes, "0", "dot")), ""]
    result = explain_images(pd.DataFrame({"file": files, "n": 1}), brightness)
    assert result["explainer_fidelity"]["QueryID"].tolist() == ["6", "7"]
    for found, expected in zip(result["rejected_rows"]["Cause"], [*causes.values(), "empty"], strict=True):
        assert expected in found


def test_mismatches_name_their_remedy(tiles):
    flat = LinearRegression().fit(np.eye(2, 100), [0, 1])
    with pytest.raises(DataError, match=r"takes 100 values.*image.width"):
        explain_images(tiles, flat)
    with pytest.raises(ModelError, match=r"shape \(1, 48, 64, 3\); image.layout"):
        explain_images(tiles, lambda frame: frame["file"])
    with pytest.raises(DataError, match="None of the first"):
        explain_images(pd.DataFrame({"file": ["gone.png"] * 25 + [*tiles["file"]]}), brightness)
    with pytest.raises(SpecError, match="both width and height"):
        explain_images(tiles, brightness, {"width": 8})
    with pytest.raises(SpecError, match="must be mean"):
        explain_images(tiles, brightness, {"hide": "fog"})


def test_leading_regions_agree_with_lime(tmp_path):
    pictures, model = real.faces()

    def predict(images):
        return model.predict_proba(images[..., 0].reshape(len(images), -1) / 255)

    files, options = real.saved(pictures[:3], tmp_path), {"maxValue": 1, "segments": 25}
    result = explain_images(files, model, options, predictedTarget=1, sampleSize=2000)
    for query, picture in enumerate(pictures[:3], 1):
        ours, theirs = effects(result, str(query)), real.lime_regions(picture, predict, 2000, 25)
        assert real.leading(ours, 3) <= real.leading(theirs, 4)
        assert np.linalg.norm(ours - theirs) < 0.2 * np.linalg.norm(theirs)


def test_sixteen_bits_reach_the_model(tmp_path):
    values = np.array([[3, 200], [77, 250]], np.uint16).repeat(16, axis=0).repeat(16, axis=1)
    Image.fromarray(values).save(tmp_path / "scan.png")
    files = pd.DataFrame({"file": [str(tmp_path / "scan.png")]})
    result = explain_images(files, brightness, {"maxValue": 65535, "segments": 4, "hide": "black"})
    assert predictions(result) == pytest.approx([132.5])
    assert effects(result).sum() == pytest.approx(132.5, rel=1e-5)
    assert predictions(explain_images(files, brightness, sampleSize=50)) == pytest.approx([132.5 / 257])


def test_sixteen_bits_of_colour_are_not_silently_cut(tmp_path):
    pytest.importorskip("tifffile").imwrite(
        tmp_path / "deep.tif", tiled().astype(np.uint16), photometric="rgb"
    )
    with pytest.raises(lime_cli.LimeError, match="only 8 of this colour image's 16 bits"):
        explain_images(pd.DataFrame({"file": [str(tmp_path / "deep.tif")]}), brightness, {"maxValue": 65535})
