"""Options for inputs whose parts are switched off."""

from __future__ import annotations

from lime_cli.spec.base import Section


class ImageOptions(Section):
    """How an image is divided and hidden."""

    segments: int = 50
    """About how many superpixels to make."""
