"""Round numbers along an axis, and their labels."""

from __future__ import annotations

from collections.abc import Sequence

from matplotlib.ticker import MaxNLocator

from lime_cli.output.plots.lettering import widest

_UNITS = ((1e9, 1e9, "B"), (1e6, 1e6, "M"), (1e5, 1e3, "k"))  # from which size, the unit, and its letter
_GAP = 8.0  # points between labels


def figure(value: float) -> str:
    return f"{value + 0:.9g}".replace("-", "−")


def round_ticks(low: float, high: float, is_whole: bool, room: float) -> dict[float, str]:
    """Labels by place: as many as fit side by side in `room`, and at most eight."""
    if low == high:
        return {low: figure(low)}
    for most in range(7, 0, -1):
        places = MaxNLocator(most, steps=[1, 2, 5, 10], integer=is_whole).tick_values(low, high)
        labels = _labels(places := [place for place in places if low <= place <= high])
        if len(places) < 2 or widest(labels) + _GAP <= room * (places[1] - places[0]) / (high - low):
            break
    return dict(zip(places, labels, strict=True))


def _labels(places: Sequence[float]) -> list[str]:
    largest = max(map(abs, places), default=0)
    unit, letter = next(
        ((unit, letter) for least, unit, letter in _UNITS if least <= largest < 1e12), (1, "")
    )
    return [figure(place / unit) + letter if abs(place) > 1e-12 * largest else "0" for place in places]
