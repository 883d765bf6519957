"""Neighbourhoods of an image: the same image with some of its superpixels hidden."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from lime_cli.analyses.context import Context
from lime_cli.analyses.lime.sampling.parts import Parts, PartsSampler
from lime_cli.data.inputs import label
from lime_cli.data.sources.images import MODES, ImageReader, Pixels
from lime_cli.rows import Bools, Codes, Ints
from lime_cli.tables import IMAGES, REGIONS, region_level

_VALUES_PER_CALL = 4_000_000
_PICTURE_SIDE = 320


class ImageSampler(PartsSampler):
    tables = (IMAGES.name, REGIONS.name)
    chance = 0.5

    def __init__(self, context: Context, reader: ImageReader) -> None:
        super().__init__(context)
        self.reader, self.options = reader, reader.options

    def divide(self, value: str) -> Parts:
        pixels = self.reader.read(value)
        labels = superpixels(pixels, self.options.segments)
        return Regions(self.variable, value, pixels, labels, _all_hidden(pixels, labels, self.options.hide))

    def information(self) -> dict[str, str]:
        options = self.options
        return {
            "Data Generation Method": "Superpixels Hidden",
            **super().information(),
            "Segmentation": f"SLIC, about {options.segments} regions",
            "Hidden Colour": options.hide.title() if options.hide == "mean" else options.hide,
            "Image Layout": str(options.layout).title(),
            "Pixel Values": f"0 to {label(self.reader.white)}",
            **({"Image Size": f"{options.width} x {options.height}"} if options.width else {}),
            **({"Channels": options.channels} if options.channels else {}),
        }


def superpixels(pixels: Pixels, segments: int) -> Ints:
    """The region of each pixel, counted from 0."""
    from skimage.segmentation import slic

    # Grey goes in as colour too, so that one compactness suits every image.
    colours = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    # Plain SLIC merges a noisy image into one region; its zero variant adapts to each region's texture.
    labels = slic(colours, segments, compactness=20, slic_zero=True)
    return np.unique(labels, return_inverse=True)[1].reshape(labels.shape)


def _all_hidden(pixels: Pixels, labels: Ints, hide: str) -> Pixels:
    from PIL import ImageColor

    if hide != "mean":
        return np.full_like(pixels, ImageColor.getcolor(hide, MODES[pixels.shape[2]]))
    sums = np.array([np.bincount(labels.ravel(), channel) for channel in pixels.reshape(labels.size, -1).T])
    means = sums / np.bincount(labels.ravel())
    return np.asarray((np.rint(means) if pixels.dtype == np.uint8 else means).astype(pixels.dtype).T[labels])


class Regions(Parts):
    def __init__(self, variable: str, path: str, pixels: Pixels, labels: Ints, hidden: Pixels) -> None:
        self.variable, self.path, self.pixels, self.labels = variable, path, pixels, labels
        self.levels = [region_level(number + 1) for number in range(labels.max() + 1)]
        self.rows_per_call = max(1, _VALUES_PER_CALL // pixels.size)
        # Unsigned integers wrap around, so adding the difference to the hidden image restores every bit.
        self._hidden = hidden.ravel().view(f"u{pixels.itemsize}")
        self._difference = pixels.ravel().view(self._hidden.dtype) - self._hidden
        # Runs of pixels in one region are switched together, which is far faster than pixel by pixel.
        starts = np.flatnonzero(np.diff(labels.ravel(), prepend=-1))
        self._run_regions = labels.ravel()[starts]
        self._run_lengths = np.diff(starts, append=labels.size) * pixels.shape[2]

    def variants(self, on: Bools) -> Codes:
        values = (
            on.take(self._run_regions, axis=1).astype(self._hidden.dtype).repeat(self._run_lengths, axis=1)
        )
        values *= self._difference
        values += self._hidden
        images = np.fromiter(
            values.view(self.pixels.dtype).reshape(len(on), *self.pixels.shape), object, len(on)
        )
        return Codes(np.arange(len(on))[None], images)

    def pieces(self) -> Mapping[str, Mapping[str, Any]]:
        from scipy.ndimage import find_objects

        boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in find_objects(self.labels + 1)])
        return {
            IMAGES.name: {"Variable": self.variable, "Path": self.path, **self._pictures()},
            REGIONS.name: {
                "Level": self.levels,
                **dict(zip(("Left", "Top", "Right", "Bottom"), boxes.T, strict=True)),
                "Pixels": np.bincount(self.labels.ravel()),
            },
        }

    def _pictures(self) -> dict[str, str]:
        from PIL import Image

        pixels = self.pixels
        if pixels.dtype != np.uint8:  # a scan often fills only the darkest part of its 16 bits
            pixels = np.rint(pixels[..., :1] * (255 / (pixels[..., 0].max() or 1))).astype(np.uint8)
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3])
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        regions = Image.fromarray(self.labels.astype(np.int32) + 1).resize(
            picture.size, Image.Resampling.NEAREST
        )
        # JPEG's blur would show in a tiny image once it is enlarged.
        is_tiny = picture.width * picture.height <= 64**2
        return {
            "Picture": _encoded(picture, "PNG" if is_tiny else "JPEG"),
            "Regions": _encoded(Image.fromarray(np.asarray(regions, np.uint16)), "PNG"),
        }


def _encoded(image: Any, kind: str) -> str:
    image.save(content := io.BytesIO(), kind)
    return base64.b64encode(content.getvalue()).decode()
