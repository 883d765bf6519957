"""Image files as the pixels that a model is to see."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lime_cli.errors import DataError, import_extra
from lime_cli.spec import limits
from lime_cli.spec.images import ImageOptions

# (height, width, channels), from 0 to 255: uint8, or float32 to keep the finer steps of 16 bits.
Pixels = NDArray[Any]
# Pillow knows many more, and opens some of them by running other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_CHANNELS = {"grey": 1, "rgb": 3, "rgba": 4}
_TOO_LARGE = f"the image has more than {limits.FILE_PIXELS:,} pixels; save a smaller copy"


@dataclass(frozen=True)
class ImageReader:
    options: ImageOptions
    folder: Path  # that relative paths start from
    flat_size: int | None  # how many values the model takes, if it says
    white: float  # the value of full brightness as the model knows it

    def read(self, name: str) -> Pixels:
        """The image upright, in the model's size and channels. Errors omit the path, a customer's value."""
        if not name.strip():
            raise DataError("the image path is empty")
        pillow = import_extra("PIL.Image", "image", "level: image")
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                pillow.open(self._path(name), formats=_FORMATS) as file,
            ):
                return self._pixels(file)
        except pillow.DecompressionBombError as error:
            raise DataError(_TOO_LARGE) from error
        except (OSError, ValueError, SyntaxError) as error:  # Pillow reports some damage as a SyntaxError
            cause = getattr(error, "strerror", None) or f"it is damaged, or none of {', '.join(_FORMATS)}"
            raise DataError(f"the image cannot be read: {cause}") from error

    def _path(self, name: str) -> Path:
        path = self.folder / name.strip()
        if not path.is_file():
            raise DataError(
                "the image file was not found; paths start from the data file's folder, "
                "and on a cluster every worker must see that folder"
            )
        return path

    def _pixels(self, file: Any) -> Pixels:
        from PIL import Image, ImageOps

        if file.width * file.height > limits.FILE_PIXELS:
            raise DataError(_TOO_LARGE)
        if not self.options.width and file.width * file.height > limits.MODEL_PIXELS:
            raise DataError(
                f"the image has more than {limits.MODEL_PIXELS:,} pixels; set image.width and image.height"
            )
        if self.white > 255 and file.mode.startswith("RGB") and ";16" in str(file.tile):
            raise DataError("only 8 of this colour image's 16 bits can be read; save it as 16-bit grey")
        image = ImageOps.exif_transpose(file)
        size = (self.options.width or image.width, self.options.height or image.height)
        channels = self._channels(*size)
        if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip these at 255
            grey = np.asarray(_with_fractions(image).resize(size, Image.Resampling.BILINEAR))
            return np.dstack([grey, grey, grey, np.full_like(grey, 255)][:channels])
        image = image.convert(MODES[channels]).resize(size, Image.Resampling.BILINEAR)
        return np.atleast_3d(np.asarray(image))

    def _channels(self, width: int, height: int) -> int:
        stated = self.options.channels and _CHANNELS[self.options.channels]
        if self.flat_size is None:
            return stated or 3
        channels, rest = divmod(self.flat_size, width * height)
        if rest or channels not in ([stated] if stated else MODES):
            raise DataError(
                f"the model takes {self.flat_size:,} values, and the image has {width} x {height} pixels; "
                "set image.width, image.height, image.channels and image.layout as in training"
            )
        return channels


def _with_fractions(image: Any) -> Any:
    from PIL import Image

    values = np.asarray(image)
    if image.mode == "F" or values.min() < 0 or values.max() >= 2**16:
        raise DataError("the image has 32-bit pixels; save it with 8 or 16 bits")
    return Image.fromarray(values.astype(np.float32) / np.float32(257))
