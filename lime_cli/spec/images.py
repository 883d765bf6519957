"""Options for an image input."""

from __future__ import annotations

import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from lime_cli.spec import limits
from lime_cli.spec.base import Section

_NAMED_COLOURS = {"black": "#000000", "white": "#ffffff", "grey": "#808080", "gray": "#808080"}
Side = Annotated[int, Field(ge=1)]


class ImageOptions(Section):
    """How an image is read, divided and hidden."""

    segments: Annotated[int, Field(ge=2, le=limits.IMAGE_SEGMENTS)] = 50
    """About how many superpixels to make."""
    hide: str = "mean"
    """What a hidden superpixel shows: its `mean` colour, `black`, `white`, `grey`, or as in `"#336699"`."""
    width: Side | None = None
    """With `height`, the size in pixels to which every image is resized. By default each keeps its own."""
    height: Side | None = None
    """The height that goes with `width`."""
    channels: Literal["grey", "rgb", "rgba"] | None = None
    """The channels that the model takes. By default what fits a flat model's columns, or else `rgb`."""
    max_value: Annotated[float, Field(gt=0)] | None = None
    """The value of white in the model's training, such as 1 or 255. Needed unless the model shows it."""
    layout: Literal["array", "flat", "frame"] | None = None
    """One array, a row of values an image, or a DataFrame. By default `flat` if the model counts columns."""

    @field_validator("hide")
    @classmethod
    def _colour(cls, given: str) -> str:
        colour = _NAMED_COLOURS.get(given.lower(), given.lower())
        if not re.fullmatch("mean|#[0-9a-f]{6}", colour):
            raise ValueError('must be mean, black, white, grey or, in quotes, a colour like "#336699"')
        return colour

    @model_validator(mode="after")
    def _size(self) -> Self:
        if (self.width is None) != (self.height is None):
            raise ValueError("needs both width and height, or neither")
        if self.width and self.height and self.width * self.height > limits.MODEL_PIXELS:
            raise ValueError(f"may have at most {limits.MODEL_PIXELS:,} pixels; lower width and height")
        return self
