"""Making a model of images take rows, like any other."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.sources.images import ImageReader
from lime_cli.errors import import_extra
from lime_cli.models.adapters import adapt_estimator
from lime_cli.models.base import Model
from lime_cli.models.foreign import MODEL_FAILED, foreign_code
from lime_cli.models.masking import mask
from lime_cli.spec.base import matches
from lime_cli.spec.plan import RunPlan

_WHAT_IT_GOT = {
    "array": "It got one array of shape {}",
    "flat": "It got a row of values for each image, from an array of shape {}",
    "frame": "It got a DataFrame whose image column holds the parts of an array of shape {}",
}


def image_reader(plan: RunPlan, model: Model) -> ImageReader | None:
    """None unless the input is an image."""
    spec = plan.spec
    if spec.kind != "image" or spec.data is None:
        return None
    if spec.model.columns:
        raise plan.refuse("model.columns", "model.columns has no effect on a model of images; remove it")
    import_extra("skimage", "image", "level: image")
    options, size = spec.input[0].image, model.width or len(model.columns or ()) or None
    layout = options.layout or ("flat" if size else "array")
    folder = spec.data.path.parent if isinstance(spec.data.path, Path) else Path.cwd()
    return ImageReader(
        options.model_copy(update={"layout": layout}), folder, size if layout == "flat" else None
    )


def taking_rows(model: Model, plan: RunPlan, reader: ImageReader | None) -> Model:
    """A model of images as a function of a frame that holds paths or pixels. Any other as it is."""
    if reader is None:
        return model
    is_bypassed = reader.flat_size is None and model.estimator is not None
    predict = adapt_estimator(model.estimator).predict if is_bypassed else model.predict
    feed = _Feed(predict, model, reader, plan.spec.input[0].variables[0])
    return replace(model, predict=feed, columns=None, width=None, levels={}, categorical={})


@dataclass(frozen=True)
class _Feed:
    predict: Callable[[Any], Any]
    model: Model
    reader: ImageReader
    variable: str

    def __call__(self, frame: pd.DataFrame) -> Any:
        column = matches(self.variable.strip(), frame.columns)[0]
        pixels = np.stack(
            [self.reader.read(cell) if isinstance(cell, str) else cell for cell in frame[column]]
        )
        images = self._scaled(pixels[..., 0] if pixels.shape[3] == 1 else pixels)
        layout = str(self.reader.options.layout)
        hint = f"{_WHAT_IT_GOT[layout].format(images.shape)}; image.layout and image.channels change that"
        hint = f"{hint}. {self.model.mismatch}".strip(". ")
        with foreign_code(MODEL_FAILED, hint, lambda text: mask(text, (frame[name] for name in frame))):
            if layout == "frame":
                return self.predict(frame.assign(**{column: pd.Series(list(images), dtype=object)}))
            return self.predict(self._flat(images) if layout == "flat" else images)

    def _scaled(self, pixels: NDArray[Any]) -> NDArray[Any]:
        options = self.reader.options
        if options.layout == "flat":
            return np.asarray(pixels / (255 / options.max_value))
        return pixels if options.max_value == 255 else pixels / np.float32(255 / options.max_value)

    def _flat(self, images: NDArray[Any]) -> Any:
        rows = images.reshape(len(images), -1)
        return pd.DataFrame(rows, columns=self.model.columns, copy=False) if self.reader.flat_size else rows
