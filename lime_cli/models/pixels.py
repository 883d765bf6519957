"""Finding out whether a model of images was trained on pixels from 0 to 255, or from 0 to 1."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from lime_cli.errors import ModelError
from lime_cli.rows import Floats

_PROBES = 16
_ROUNDING = 1e-4
# Pixels from 0 to 1 are all but black to a model of 0 to 255. They move its scores by less than this share
# of what real pixels do, and by less than this much in log-odds.
_OF_SPREAD, _IN_LOG_ODDS = 0.05, 0.5
_SINGLE_PRECISION = 1e-6
Images = list[NDArray[Any]]
# The scores, as (images, outputs), that a model gives when white has this value.
ScoreImages = Callable[[Images, float], Floats]


def full_brightness(low: float, high: float) -> float | None:
    """The value of white in training pixels that ran about this far. None if it is neither 1 nor 255."""
    for white, at_least in ((1.0, 0.25), (255.0, 100.0)):
        if low >= -_ROUNDING * white and at_least < high <= (1 + _ROUNDING) * white:
            return white
    return None


def _probes(pixels: NDArray[Any]) -> Images:
    """The image, and copies in which blocks of several sizes take other colours."""
    generator, (height, width, channels) = np.random.default_rng(0), pixels.shape
    images = [pixels]
    for count in range(1, _PROBES):
        side = 2 ** (1 + count % 3)
        rows = np.arange(height)[:, None] * side // height
        columns = np.arange(width) * side // width
        colours = generator.integers(256, size=(side, side, channels)).astype(pixels.dtype)
        is_kept = generator.random((side, side, 1)) > count / _PROBES
        images.append(np.where(is_kept[rows, columns], pixels, colours[rows, columns]))
    return images


def takes_bytes(score: ScoreImages, pixels: NDArray[Any], is_function: bool) -> bool:
    """Whether pixels up to 255 suit a model, by its scores on those and on 0 to 1."""
    images = _probes(pixels)
    try:
        of_fractions = score(images, 1)
    except ModelError:
        return True
    of_bytes = score(images, 255)
    if np.allclose(of_bytes, of_fractions, rtol=_ROUNDING, atol=0):  # it scales them for itself
        return True
    if not _are_probabilities(of_bytes):
        # A model bends on the scale of its training, and is straight or flat far beyond it. One that is
        # straight on both shows nothing, so only a function, written for what it is given, is trusted.
        has_one_score = is_function and of_bytes.shape[1] == 1
        return has_one_score and _bend(score, images, 255) >= _bend(score, images, 1) / 2
    # A model of 0 to 1 may also move little on such pixels, but then it is certain about nearly all others.
    is_graded = (np.abs(of_bytes - 0.5) < 0.5 - _ROUNDING).any(axis=1).mean() > 0.5
    is_still = _spread(logit(of_fractions.clip(1e-9, 1 - 1e-9))) < _IN_LOG_ODDS
    return bool(_spread(of_fractions) <= _OF_SPREAD * _spread(of_bytes) and (is_graded or is_still))


def _bend(score: ScoreImages, images: Images, white: float) -> float:
    """How far the scores leave a straight line as the images are dimmed, as a share of their spread."""
    scores = np.stack([score([image // 4 * quarters for image in images], white) for quarters in (4, 2, 1)])
    full, half, quarter = scores
    bend = np.abs(full - 3 * half + 2 * quarter).mean()
    return float(bend / np.ptp(scores)) if bend > _SINGLE_PRECISION * np.abs(scores).max() else 0.0


def _are_probabilities(scores: Floats) -> bool:
    return bool((np.abs(scores - 0.5) <= 0.5 + _ROUNDING).all())


def _spread(scores: Floats) -> float:
    return float(np.ptp(scores, axis=0).max())
