"""Charts of a text with its words shaded, and of an image with its regions outlined."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from itertools import accumulate

import numpy as np
import pandas as pd
from matplotlib.image import imread
from matplotlib.offsetbox import AnchoredOffsetbox, HPacker, TextArea, VPacker

from lime_cli.output import shading
from lime_cli.output.plots.canvas import Canvas, breadth, fitted, sign_colour
from lime_cli.output.plots.case import Case
from lime_cli.tables import ESTIMATES, IMAGES, TEXTS

Piece = tuple[str, float]  # some text, and its effect as a share of the largest
GAP = " […] "
_LINE, _LINE_LETTERS, _MOST_LINES = 13.5, 68, 40
_CONTEXT = 60  # letters on each side of a word that an excerpt is about


def excerpt(text_rows: pd.DataFrame, estimates: pd.DataFrame, letters: int) -> list[Piece]:
    """The whole text or, if it is longer than `letters`, the passages around its leading words."""
    pieces = shading.shaded_words(text_rows, estimates)
    texts = [text for text, _ in pieces]
    effects = np.array([effect for _, effect in pieces])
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
    lines = list(_lines(excerpt(case.rows(TEXTS), case.rows(ESTIMATES), 1500)))[:_MOST_LINES]
    rows = [HPacker(children=[TextArea(" "), *line], pad=0, sep=0, align="baseline") for line in lines]
    page = VPacker(children=list(rows), pad=0, sep=4)
    canvas.axes.add_artist(AnchoredOffsetbox("upper left", child=page, pad=0, borderpad=0, frameon=False))
    _bare(canvas, len(lines) * _LINE)


def _lines(pieces: list[Piece]) -> Iterator[list[TextArea]]:
    """matplotlib wraps only text of one style, so shaded words are set side by side."""
    line: list[TextArea] = []
    used = 0.0
    for piece, share in pieces:
        shade = {"color": sign_colour(share), "alpha": opacity(share), "pad": 1, "linewidth": 0}
        for word in re.findall(r" |\S{1,30}", re.sub(r"\s+", " ", piece)):
            if len(word) > 1 and used + breadth(word) > _LINE_LETTERS:  # a full stop may overhang
                yield line
                line, used = [], 0
            line.append(TextArea(fitted(word, _LINE_LETTERS), textprops={"bbox": shade} if share else None))
            used += breadth(word)
    yield line


def image(canvas: Canvas, case: Case) -> None:
    canvas.heading(f"Regions by effect: {case.label}", "The leading regions, numbered as in the estimates.")
    pixels = imread(io.BytesIO(shading.outlined_image(case.rows(IMAGES), case.rows(ESTIMATES))))
    canvas.axes.imshow(pixels, interpolation="none")
    _bare(canvas, 300 * min(1, pixels.shape[0] / pixels.shape[1]))


def _bare(canvas: Canvas, height: float) -> None:
    canvas.axes.set_axis_off()
    canvas.height = height - 20  # there are no labels under the axes
    canvas.sign_key()
