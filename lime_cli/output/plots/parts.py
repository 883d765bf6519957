"""Charts of a text with its words shaded, and of an image with its regions outlined."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
from matplotlib.image import imread
from matplotlib.patches import Rectangle

from lime_cli.output import shading
from lime_cli.output.plots import lettering
from lime_cli.output.plots.canvas import EDGE, ROOM, Canvas, sign_colour
from lime_cli.output.plots.case import Case
from lime_cli.tables import ESTIMATES, IMAGES, TEXTS

Piece = tuple[str, float]  # some text, and its effect as a share of the largest
GAP = " […] "
_LINE, _MOST_LINES = 14.0, 40
_CONTEXT = 60  # letters on each side of a word that an excerpt is about


def excerpt(case: Case, letters: int) -> list[Piece]:
    """The whole text or, if it is longer than `letters`, the passages around its leading words."""
    pieces = shading.shaded_words(case.rows(TEXTS), case.rows(ESTIMATES))
    texts, effects = [text for text, _ in pieces], np.array([effect for _, effect in pieces])
    shares = effects / (np.abs(effects).max(initial=0) or 1)
    starts = np.array([0, *accumulate(map(len, texts))])
    is_kept = np.full(len(texts), starts[-1] <= letters)
    firsts = np.sort(np.unique(np.array(texts, dtype=object), return_index=True)[1])
    for place in firsts[np.argsort(-np.abs(shares[firsts]), kind="stable")][: letters // (2 * _CONTEXT)]:
        is_kept |= np.abs(starts[:-1] - starts[place]) < _CONTEXT
    opens_gap = ~is_kept & np.append(True, is_kept[:-1])
    return [
        (texts[place][:letters], float(shares[place])) if is_kept[place] else (GAP, 0.0)
        for place in np.flatnonzero(is_kept | opens_gap)
    ]


def opacity(share: float) -> float:
    """Of the shading, which stays light enough to read dark letters on."""
    return round(0.6 * abs(share), 2)


def text(canvas: Canvas, case: Case) -> None:
    canvas.heading(
        f"Words by effect: {case.label}", "The stronger the shade, the larger the word's estimate."
    )
    axes, placed = canvas.axes, list(_flowed(excerpt(case, 1500)))
    for x, line, word, share in placed:
        axes.text(x, line + 0.72, word)
        if opacity(share):
            box = Rectangle((x - 1, line + 0.06), lettering.width(word) + 2, 0.88, linewidth=0)
            axes.add_patch(box).set(color=sign_colour(share), alpha=opacity(share), clip_on=False)
    lines = 1 + max((line for _, line, _, _ in placed), default=0)
    axes.set(xlim=(0, ROOM), ylim=(lines, 0))
    _bare(canvas, lines * _LINE)


def _flowed(pieces: list[Piece]) -> Iterator[tuple[float, int, str, float]]:
    """Each word with its place across the page, its line and its share."""
    x, line = 0.0, 0
    for piece, share in pieces:
        for word in re.findall(r"\s+|\S{1,30}", piece):
            if word.isspace():
                x += 0.35 * lettering.SIZE
                continue
            word = lettering.fitted(word, ROOM)
            if x + lettering.width(word) > ROOM + EDGE * (len(word) == 1):  # a full stop may overhang
                x, line = 0.0, line + 1
            if line == _MOST_LINES:
                yield 0.0, line, GAP.strip(), 0.0
                return
            yield x, line, word, share
            x += lettering.width(word)


def outlined(case: Case) -> bytes:
    return shading.outlined_image(case.rows(IMAGES), case.rows(ESTIMATES))


def image(canvas: Canvas, case: Case) -> None:
    canvas.heading(f"Regions by effect: {case.label}", "The leading regions, numbered as in the estimates.")
    pixels = imread(io.BytesIO(outlined(case)))
    canvas.axes.imshow(pixels, interpolation="none")
    _bare(canvas, ROOM * min(1, pixels.shape[0] / pixels.shape[1]))


def _bare(canvas: Canvas, height: float) -> None:
    canvas.axes.set_axis_off()
    canvas.height, canvas.right = height, EDGE
    canvas.sign_key()
