"""The frame that every chart shares, and its bytes as PNG or SVG."""

from __future__ import annotations

import io
import re
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.patches import Patch

from lime_cli.output.text import printable

# The signs and the series take the Okabe-Ito colours, for colour-blind readers. Markers differ as well.
RAISES, LOWERS = "#D55E00", "#0072B2"
QUERY, OWN_VALUE, GOAL = "#6A3D9A", "#F0E442", "#007A59"
INK, MUTED, FAINT, GRID = "#1B2430", "#586373", "#9AA5B4", "#E6E9EE"
SERIES = (LOWERS, RAISES, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", INK)
MARKERS = "os^Dv<>"

# Lengths in points. A chart is narrow enough to stay legible on a phone.
_WIDTH, LINE, _ROW, _MARGINS = 340.0, 12.0, 16.0, 62.0
_MOST_LABELS = 200
_NOT_IN_XML = re.compile(r"[\ud800-\udfff\ufffe\uffff]")
# matplotlib takes each letter from the first of these that has it. It tries no font that is not named.
_FONTS = (
    *("Arial", "Liberation Sans", "DejaVu Sans", "Arial Unicode MS", "Noto Sans CJK JP", "Noto Sans CJK SC"),
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI", "WenQuanYi Zen Hei"),
    *(f"Noto Sans {script}" for script in ("Devanagari", "Bengali", "Tamil", "Thai")),
)
STYLE = {
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",  # so that text is as wide as it was measured
    "font.family": [*filter(set(get_font_names()).__contains__, _FONTS), "sans-serif"],
    "font.size": 9,
    "axes.edgecolor": FAINT,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 7),
    **{f"axes.spines.{side}": False for side in ("top", "right", "left")},
    **{f"{axis}tick.color": FAINT for axis in "xy"},
    **{f"{axis}tick.labelcolor": MUTED for axis in "xy"},
    "ytick.major.size": 0,
    "grid.color": GRID,
    "lines.linewidth": 1.8,
    "lines.markersize": 3,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.title_fontsize": 8.5,
    "legend.columnspacing": 1.2,
    "legend.handletextpad": 0.5,
    "savefig.dpi": 200,
    "svg.fonttype": "none",  # text stays text, and the viewer finds fonts for it
    "svg.hashsalt": "lime-cli",  # the same bytes every time
}
_NO_METADATA = {"png": {"Software": None}, "svg": dict.fromkeys(("Date", "Creator", "Format", "Type"))}


def sign_colour(value: float) -> str:
    return RAISES if value > 0 else LOWERS if value < 0 else MUTED


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def breadth(text: str) -> float:
    """Roughly, in lower-case letters."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1.35 if c.isupper() else 1 for c in text)


def fitted(text: str, letters: int) -> str:
    """One safe line. matplotlib shortens no label, and a long one would leave no room for the axes.

    Long names often differ only at their ends, so the middle gives way.
    """
    text = _NOT_IN_XML.sub("\ufffd", printable(text))
    if breadth(text) <= letters:
        return text
    first, last = (sum(b < letters / 2 for b in accumulate(map(breadth, end))) for end in (text, text[::-1]))
    return f"{text[:first]}…{text[-last:]}"


def _wrapped(text: str, letters: int) -> list[str]:
    return [fitted(line, letters + 3) for line in textwrap.wrap(fitted(text, 4 * letters), letters)]


class Canvas:
    """One pair of axes, with a title above and a note and a key below."""

    def __init__(self, score: str) -> None:
        self.score = score  # what the model's output is called
        self.figure = Figure(dpi=72)
        self.axes = self.figure.add_subplot()
        self.axes.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
        self.axes.locator_params("y", nbins=7, steps=[1, 2, 5, 10])
        self.title = self.note = ""
        self.height = 150.0  # of the axes, roughly
        self._key: dict[str, Artist] = {}

    def heading(self, title: str, note: str) -> None:
        self.title, self.note = title, note

    def labels(self, x: str, y: str = "") -> None:
        self.axes.set(xlabel=fitted(x, 44), ylabel=fitted(y, 38))

    def key(self, label: str, sample: Artist) -> None:
        self._key[fitted(label, 60)] = sample

    def sign_key(self) -> None:
        self.key(f"Lowers {self.score}", Patch(color=LOWERS))
        self.key(f"Raises {self.score}", Patch(color=RAISES))

    def rows(self, labels: Sequence[str]) -> None:
        """A labelled row at 0, 1, 2 and so on, from the top."""
        places = range(0, len(labels), 1 + len(labels) // _MOST_LABELS)
        self.axes.set_yticks(places, [fitted(labels[place], 32) for place in places], color=INK)
        self.axes.set_ylim(len(labels) - 0.4, -0.6)
        self.height = (_ROW if len(labels) <= 25 else LINE) * (len(places) + 0.2)

    def arrange(self) -> None:
        title, note = _wrapped(self.title, 42), _wrapped(self.note, 72)
        self.figure.suptitle("\n".join(title), x=0.025, ha="left", size=11, weight="bold")
        # The note is the key's title, because constrained layout puts a second caption over the key.
        columns = max(1, int(80 // (9 + max(map(breadth, self._key), default=0))))
        key = self.figure.legend(
            self._key.values(), self._key, title="\n".join(note), loc="outside lower left", ncols=columns
        )
        key.set_alignment("left")
        key.get_title().set_color(MUTED)
        lines = len(title) + len(note) - len(self._key) // -columns
        self.figure.set_size_inches(_WIDTH / 72, (self.height + _MARGINS + LINE * lines) / 72)
        ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.07).execute(self.figure)  # once, for every format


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
            with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
                # A letter that no font has is drawn as a box, which says the same more briefly.
                warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
                self.draw(canvas := Canvas(self.score))
                canvas.arrange()
                self.description = f"{canvas.title}. {canvas.note}"
                self._files |= {kind: _saved(canvas.figure, kind) for kind in lacking}
        return self._files


def _saved(figure: Figure, kind: str) -> bytes:
    figure.savefig(buffer := io.BytesIO(), format=kind, metadata=_NO_METADATA[kind])
    return buffer.getvalue()
