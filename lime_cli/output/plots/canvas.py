"""The frame that every chart shares, and its bytes as PNG or SVG."""

from __future__ import annotations

import io
import math
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.text import Text

from lime_cli.output.plots import lettering
from lime_cli.output.plots.lettering import SIZE, fitted, widest, wrapped
from lime_cli.output.plots.ticks import round_ticks

# The signs and the series take the Okabe-Ito colours, for colour-blind readers. Markers differ as well.
RAISES, LOWERS = "#D55E00", "#0072B2"
QUERY, OWN_VALUE, GOAL = "#6A3D9A", "#F0E442", "#007A59"
INK, MUTED, FAINT, GRID = "#1B2430", "#586373", "#9AA5B4", "#E6E9EE"
SERIES = (LOWERS, RAISES, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK)
MARKERS = "os^Dv<>"

# Lengths in points. A chart is narrow enough to stay legible on a phone.
WIDTH, EDGE, LINE, ROW = 340.0, 8.0, 12.0, 16.0
ROOM = WIDTH - 2 * EDGE
_TITLE, _SMALL, _LABEL_ROOM, _PNG_DPI = 11.0, 8.5, 135.0, 200
_MOST_LABELS = 200

_STYLE = {
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",  # so that text is as wide as it was measured
    "font.size": SIZE,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": FAINT for axis in "xy"},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    "ytick.major.size": 0,
    "grid.color": GRID,
    "lines.linewidth": 1.8,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": _SMALL,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "legend.handlelength": 1.7,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0,
    "svg.fonttype": "none",  # text stays text, and the viewer finds fonts for it
    "svg.hashsalt": "lime-cli",  # the same bytes every time
}


def sign_colour(value: float) -> str:
    return RAISES if value > 0 else LOWERS if value < 0 else MUTED


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


class Canvas:
    """One pair of axes under a heading. Its margins are computed here, which takes half the time of
    matplotlib's layout engines."""

    def __init__(self, score: str) -> None:
        self.score = score  # what the model's output is called
        self.figure = Figure(dpi=72)
        self.axes = self.figure.add_axes((0, 0, 1, 1))
        self.title = self.note = self.x_label = self.y_label = ""
        self.height = 150.0  # of the axes
        self.right, self.below = 14.0, LINE  # the room beside them, and for the labels under them
        self._key: dict[str, Artist] = {}

    def heading(self, title: str, note: str) -> None:
        self.title, self.note = title, note

    def key(self, label: str, sample: Artist) -> None:
        self._key[fitted(label, ROOM - 30, _SMALL)] = sample

    def sign_key(self) -> None:
        self.key(f"Lowers {self.score}", Patch(color=LOWERS))
        self.key(f"Raises {self.score}", Patch(color=RAISES))

    @property
    def left(self) -> float:
        return EDGE + (
            6 + widest(text.get_text() for text in self.axes.get_yticklabels()) if self.axes.axison else 0
        )

    def numbers(self, axis: Axis, is_whole: bool = False) -> None:
        """Mark an axis, once its limits and any labels at the side are set."""
        room = WIDTH - self.left - self.right if axis is self.axes.xaxis else math.inf
        ticks = round_ticks(*axis.get_view_interval(), is_whole, room)
        axis.set_ticks(list(ticks), list(ticks.values()))

    def rows(self, labels: Sequence[str]) -> None:
        """A labelled row at 0, 1, 2 and so on, from the top."""
        places = range(0, len(labels), 1 + len(labels) // _MOST_LABELS)
        self.axes.set_yticks(places, [fitted(labels[place], _LABEL_ROOM) for place in places], color=INK)
        self.axes.set_ylim(len(labels) - 0.4, -0.6)
        self.height = (ROW if len(labels) <= 25 else LINE) * (len(places) + 0.2)

    def write(self, x: float, y: float, text: str, **style: Any) -> Text:
        """Text at a place counted in points from the lower left corner."""
        return self.figure.text(x / 72, y / 72, text, transform=self.figure.dpi_scale_trans, **style)

    def arrange(self) -> None:
        """Stack the key, the axes and the heading, from the bottom up."""
        bottom, left = EDGE + self._place_key(), self.left
        if self.x_label:
            middle = (left + WIDTH - self.right) / 2
            label = fitted(self.x_label, 2 * (WIDTH - EDGE - middle))
            self.write(middle, bottom + 2, label, ha="center", color=MUTED)
            bottom += self.below + LINE + 7
        top = self._place_heading(bottom + self.height + 8)
        self.figure.set_size_inches(WIDTH / 72, top / 72)
        self.axes.set_position(
            (left / WIDTH, bottom / top, 1 - (left + self.right) / WIDTH, self.height / top)
        )
        for text in self.figure.findobj(Text):
            text.set_fontfamily(lettering.families(text.get_text()))

    def _place_key(self) -> float:
        if not self._key:
            return 0
        labels = list(self._key)
        is_one_row = sum(lettering.width(label, _SMALL) + 29 for label in labels) <= ROOM + 10
        columns = len(labels) if is_one_row else max(1, int(ROOM // (widest(labels) + 24)))
        self.figure.legend(
            self._key.values(),
            labels,
            ncols=columns,
            loc="lower left",
            bbox_to_anchor=(EDGE / 72, EDGE / 72),
            bbox_transform=self.figure.dpi_scale_trans,
        )
        return -(-len(labels) // columns) * (LINE + 0.5) + 4

    def _place_heading(self, y: float) -> float:
        if self.y_label:
            self.write(EDGE, y + 2, fitted(self.y_label, ROOM), color=MUTED)
            y += LINE + 6
        for line in reversed(wrapped(self.note, ROOM, _SMALL)):
            self.write(EDGE, y + 2, line, size=_SMALL, color=MUTED)
            y += LINE - 1
        self.write(EDGE, y + 5, fitted(self.title, ROOM, _TITLE, is_bold=True), size=_TITLE, weight="bold")
        return y + 5 + _TITLE + EDGE


@dataclass(eq=False)
class Chart:
    """A chart that is drawn when its bytes are first needed."""

    name: tuple[str, ...]  # its kind, then the inputs that it is about
    draw: Callable[[Canvas], None]
    score: str
    description: str = ""  # once drawn
    _files: dict[str, bytes] = field(default_factory=dict)

    def files(self, formats: Iterable[str]) -> dict[str, bytes]:
        if lacking := [kind for kind in formats if kind not in self._files]:
            with matplotlib.style.context(["default", {**_STYLE, "font.family": lettering.main_family()}]):
                self._render(lacking)
        return self._files

    def _render(self, formats: Sequence[str]) -> None:
        with warnings.catch_warnings():
            # A letter that no installed font has is drawn as a box, which says the same more briefly.
            warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
            canvas = Canvas(self.score)
            self.draw(canvas)
            canvas.arrange()
            self.description = f"{canvas.title}. {canvas.note}"
            self._files |= {kind: _SAVERS[kind](canvas.figure) for kind in formats}


def _png(figure: Figure) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=_PNG_DPI, metadata={"Software": None})
    return buffer.getvalue()


def _svg(figure: Figure) -> bytes:
    figure.savefig(
        buffer := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
    )
    return re.sub(rb'<path d="[^"]*"', _shorter_path, buffer.getvalue())


def _shorter_path(path: re.Match[bytes]) -> bytes:
    """A tenth of a point is fine enough, and halves the size of a chart with many curves."""
    return re.sub(rb"(?<=\.\d)\d+|\s+(?=[MLCz\"])|(?<=[MLC]) ", b"", path[0])


_SAVERS = {"png": _png, "svg": _svg}
