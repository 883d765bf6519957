"""Making a model of images take rows, like any other."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lime_cli.data.sources.images import ImageReader
from lime_cli.data.sources.table import objects
from lime_cli.errors import ModelError, import_extra
from lime_cli.models.adapters.estimators import adapt_estimator
from lime_cli.models.base import Model
from lime_cli.models.foreign import MODEL_FAILED, foreign_code
from lime_cli.models.masking import mask
from lime_cli.models.memory import remembered_range
from lime_cli.models.outages import Availability
from lime_cli.models.pixels import Images, full_brightness, takes_bytes
from lime_cli.models.scorer import ModelScorer, find_outputs
from lime_cli.rows import Codes, Floats, Rows
from lime_cli.spec.base import matches
from lime_cli.spec.plan import RunPlan

_STATE_WHITE = "set image.maxValue to the value of white in its training, such as 1 or 255"
_HOW_TO_CHANGE = "image.layout, image.channels and image.maxValue change that"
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
    white = options.max_value or _remembered_white(plan, model) or 255.0
    return ImageReader(
        options.model_copy(update={"layout": layout}), folder, size if layout == "flat" else None, white
    )


def _remembered_white(plan: RunPlan, model: Model) -> float | None:
    if not (span := remembered_range(model)):
        return None
    if not (white := full_brightness(*span)):
        raise plan.refuse(
            "input.0", f"the model remembers pixels from {span[0]:.3g} to {span[1]:.3g}; {_STATE_WHITE}"
        )
    return white


def confirm_white(plan: RunPlan, model: Model, reader: ImageReader, row: Rows) -> None:
    """Where 255 was only assumed, stop unless the model's scores bear it out. It accepts `row`."""
    if reader.options.max_value or remembered_range(model):
        return
    column = matches(plan.spec.input[0].variables[0].strip(), row.columns)[0]

    def score(images: Images, white: float) -> Floats:
        rows = row.vary(len(images), {column: Codes(np.arange(len(images))[None], objects(images))})
        fed = taking_rows(model, plan, replace(reader, white=white))
        # One image a call bounds memory. A refusal of the other scale must not look like an outage.
        fed = replace(fed, batch_size=1, availability=Availability(model.availability.retries))
        fed = find_outputs(fed, row)
        return np.asarray(ModelScorer(fed, range(len(fed.outputs))).score(rows)[0])

    with suppress(ModelError):
        if takes_bytes(score, reader.read(row.flat(column)[0]), is_function=model.estimator is None):
            return
    raise plan.refuse(
        "input.0", f"the model's scores do not show that it takes pixels from 0 to 255; {_STATE_WHITE}"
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
        hint = f"{_WHAT_IT_GOT[layout].format(images.shape)}; {_HOW_TO_CHANGE}"
        hint = f"{hint}. {self.model.mismatch}".strip(". ")
        with foreign_code(MODEL_FAILED, hint, lambda text: mask(text, (frame[name] for name in frame))):
            if layout == "frame":
                return self.predict(frame.assign(**{column: pd.Series(list(images), dtype=object)}))
            return self.predict(self._flat(images) if layout == "flat" else images)

    def _scaled(self, pixels: NDArray[Any]) -> NDArray[Any]:
        white = self.reader.white
        if self.reader.options.layout == "flat":
            return np.asarray(pixels / (255 / white))
        return pixels if white == 255 else pixels / np.float32(255 / white)

    def _flat(self, images: NDArray[Any]) -> Any:
        rows = images.reshape(len(images), -1)
        return pd.DataFrame(rows, columns=self.model.columns, copy=False) if self.reader.flat_size else rows
