"""Pictures of an explanation: a text with its words shaded, an image with its regions outlined.

Each takes one query's rows of the `texts` or `images` table, and its estimates for one target.
"""

from __future__ import annotations

import base64
import io
import re
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.analyses.lime.sampling.words import split_words
from lime_cli.errors import import_extra
from lime_cli.output.text import number, printable
from lime_cli.rows import Floats, Ints
from lime_cli.tables import OTHER_LEVEL, region_level

RAISES, LOWERS = (0xD5, 0x5E, 0x00), (0x00, 0x72, 0xB2)
# A part with less than this share of the largest effect is left unmarked, or every part would be marked.
_FAINT = 0.1
_MOST_MARKED, _OF_EACH_SIGN = 10, 3
_SIDE = 640  # of an outlined image, in pixels
# White on the nearest of a terminal's 256 colours.
_ON_ORANGE, _ON_BLUE, _PLAIN = "\x1b[97;48;5;166m", "\x1b[97;48;5;25m", "\x1b[0m"
_CONTEXT = 80  # characters shown on each side of a marked word
_MOST_STRETCHES = 61  # marked and unmarked by turns


def shaded_words(text_rows: pd.DataFrame, estimates: pd.DataFrame) -> list[tuple[str, float]]:
    """The whole text in pieces, each with its effect: a word's estimate, and 0 between words."""
    effects, pieces = _effects(estimates), split_words("".join(text_rows["Text"]))
    return [
        (piece, effects.get(piece, 0.0) if place % 2 else 0.0) for place, piece in enumerate(pieces) if piece
    ]


def shaded_line(text_rows: pd.DataFrame, estimates: pd.DataFrame) -> str:
    """The text for a terminal. Leading words stand in brackets with their effects, so colour is optional."""
    words = estimates[~estimates["Level"].isin(["", OTHER_LEVEL])]
    words = words[_leading(words["Estimate"].fillna(0).to_numpy()) != 0]
    stretches = [
        "".join(_marked(*piece) for piece in pieces)
        if is_marked
        else _shortened("".join(p for p, _ in pieces))
        for is_marked, pieces in groupby(shaded_words(text_rows, words), lambda piece: piece[1] != 0)
    ]
    line = "".join(stretches[:_MOST_STRETCHES]).strip()
    return f"{line} ..." if len(stretches) > _MOST_STRETCHES else line


def _marked(word: str, effect: float) -> str:
    colour, sign = (_ON_ORANGE, "+") if effect > 0 else (_ON_BLUE, "-")
    return f"{colour}[{printable(word)} {sign}{number(abs(effect), 2)}]{_PLAIN}"


def _shortened(text: str) -> str:
    text = re.sub(r"\s+", " ", text)
    return printable(f"{text[:_CONTEXT]} ... {text[-_CONTEXT:]}" if len(text) > 3 * _CONTEXT else text)


def _effects(estimates: pd.DataFrame) -> dict[str, float]:
    return dict(zip(estimates["Level"], estimates["Estimate"].fillna(0).tolist(), strict=True))


def outlined_image(image_rows: pd.DataFrame, estimates: pd.DataFrame) -> bytes:
    """A PNG with the leading regions numbered and outlined: orange raises the score, blue lowers it."""
    pillow = import_extra("PIL.Image", "image", "Drawing an image")
    picture, regions = (
        pillow.open(io.BytesIO(base64.b64decode(image_rows[name].iloc[0]))) for name in ("Picture", "Regions")
    )
    size = tuple(max(1, round(side * _SIDE / max(picture.size))) for side in picture.size)
    pixels, labels = (
        np.array(image.resize(size, pillow.Resampling.NEAREST))
        for image in (picture.convert("RGB"), regions.convert("I"))
    )
    terms = estimates.set_index("Level").reindex(map(region_level, range(labels.max() + 1)))
    marked = _both_ways(*terms[["Estimate", "StdErr"]].fillna(0).to_numpy().T)
    canvas = pillow.fromarray(_outlined(pixels, labels, marked))
    for region in np.flatnonzero(marked).tolist():
        _write_number(canvas, region, labels == region)
    canvas.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _leading(effects: Floats) -> Floats:
    """Each effect as a share of the largest, or 0 if it is not to be marked."""
    shares = effects / (np.abs(effects).max(initial=0) or 1)
    shares[np.argsort(-np.abs(shares), kind="stable")[_MOST_MARKED:]] = 0
    return np.where(np.abs(shares) >= _FAINT, shares, 0)


def _both_ways(effects: Floats, errors: Floats) -> Floats:
    """The leading effects, and the clear leaders of each sign, however small beside those of the other."""
    marked, largest = _leading(effects), np.abs(effects).max(initial=0) or 1
    for sign in (1, -1):
        clear = np.where(sign * effects > np.maximum(3 * errors, 1e-3 * largest), effects, 0)
        places = np.argsort(-np.abs(clear), kind="stable")[:_OF_EACH_SIGN]
        places = places[_leading(clear)[places] != 0]
        marked[places] = effects[places] / largest
    return marked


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


def _write_number(canvas: Any, region: int, is_inside: NDArray[np.bool_]) -> None:
    from PIL import ImageDraw
    from scipy.ndimage import distance_transform_cdt

    depth = distance_transform_cdt(np.pad(is_inside, 1))[1:-1, 1:-1]
    deepest = np.argwhere(depth == depth.max())
    y, x = deepest[len(deepest) // 2].tolist()
    style: dict[str, Any] = {"anchor": "mm", "font_size": 16, "stroke_width": 2, "stroke_fill": "black"}
    ImageDraw.Draw(canvas).text((x, y), str(region), "white", **style)
