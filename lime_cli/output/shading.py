"""Pictures of an explanation: a text with its words shaded, an image with its regions outlined.

Each takes one query's rows of the `texts` or `images` table, and its estimates for one target.
"""

from __future__ import annotations

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.errors import import_extra
from lime_cli.lime.words import split_words
from lime_cli.rows import Floats, Ints
from lime_cli.tables import region_level

RAISES, LOWERS = (0xD5, 0x5E, 0x00), (0x00, 0x72, 0xB2)
# A part with less than this share of the largest effect is left unmarked, or every part would be marked.
_FAINT = 0.1
_MOST_REGIONS = 10
_SIDE = 640  # of an outlined image, in pixels


def shaded_words(text_rows: pd.DataFrame, estimates: pd.DataFrame) -> list[tuple[str, float]]:
    """The whole text in pieces, each with its effect: a word's estimate, and 0 between words."""
    effects, pieces = _effects(estimates), split_words("".join(text_rows["Text"]))
    return [
        (piece, effects.get(piece, 0.0) if place % 2 else 0.0) for place, piece in enumerate(pieces) if piece
    ]


def _effects(estimates: pd.DataFrame) -> dict[str, float]:
    return dict(zip(estimates["Level"], estimates["Estimate"].fillna(0).tolist(), strict=True))


def outlined_image(image_rows: pd.DataFrame, estimates: pd.DataFrame) -> bytes:
    """A PNG in which the leading regions are numbered and outlined: orange raises the score, blue lowers it."""
    pillow = import_extra("PIL.Image", "image", "Drawing an image")
    picture, regions = (
        pillow.open(io.BytesIO(base64.b64decode(image_rows[name].iloc[0]))) for name in ("Picture", "Regions")
    )
    size = tuple(max(1, round(side * _SIDE / max(picture.size))) for side in picture.size)
    pixels, labels = (
        np.array(image.resize(size, pillow.Resampling.NEAREST))
        for image in (picture.convert("RGB"), regions.convert("I"))
    )
    marked = _leading_regions(_effects(estimates), int(labels.max()))
    canvas = pillow.fromarray(_outlined(pixels, labels, marked))
    for number in np.flatnonzero(marked).tolist():
        _write_number(canvas, number, labels == number)
    canvas.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _leading_regions(effects: dict[str, float], count: int) -> Floats:
    """By region number, its effect as a share of the largest, or 0 if it is not to be marked."""
    values = np.array([effects.get(region_level(number), 0.0) for number in range(count + 1)])
    values[np.argsort(-np.abs(values), kind="stable")[_MOST_REGIONS:]] = 0
    shares = values / (np.abs(values).max() or 1)
    return np.where(np.abs(shares) >= _FAINT, shares, 0)


def _outlined(pixels: NDArray[np.uint8], labels: Ints, marked: Floats) -> NDArray[np.uint8]:
    """Each marked region tinted by its effect, inside a coloured line with a white one to set it off."""
    from scipy.ndimage import maximum_filter, minimum_filter

    def near_edge(reach: int) -> Any:
        most, least = (f(labels, 2 * reach + 1, mode="constant") for f in (maximum_filter, minimum_filter))
        return ((most != least) & (marked[labels] != 0))[..., None]

    shares = marked[labels][..., None]
    colours = np.where(shares > 0, RAISES, LOWERS)
    tinted = pixels + 0.4 * np.abs(shares) * (colours - pixels)
    return np.where(near_edge(3), colours, np.where(near_edge(4), 255, tinted)).astype(np.uint8)


def _write_number(canvas: Any, number: int, is_inside: NDArray[np.bool_]) -> None:
    from PIL import ImageDraw
    from scipy.ndimage import distance_transform_cdt

    depth = distance_transform_cdt(np.pad(is_inside, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    y, x = deepest[len(deepest) // 2].tolist()
    style: dict[str, Any] = {"anchor": "mm", "font_size": 16, "stroke_width": 2, "stroke_fill": "black"}
    ImageDraw.Draw(canvas).text((x, y), str(number), "white", **style)
