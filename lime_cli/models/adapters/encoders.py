"""The levels that category_encoders and interpret's boosting machines know, by the position of the column."""

from __future__ import annotations

from typing import Any


def category_encoder_levels(encoder: Any) -> dict[int, Any]:
    """A hashing encoder keeps no levels, but its columns are nominal all the same."""
    mapping = getattr(getattr(encoder, "ordinal_encoder", None) or encoder, "mapping", None) or {}
    if isinstance(mapping, list):
        mapping = {entry["col"]: entry["mapping"] for entry in mapping}
    # A table of statistics has the levels as its index; a Series or a dict, as its keys.
    levels = {name: list(getattr(known, "index", known)) for name, known in mapping.items()}
    names = enumerate(encoder.feature_names_in_)
    return {at: levels.get(name, []) for at, name in names if name in encoder.cols}


def untouched_columns(encoder: Any) -> list[int | None]:
    """For each column that a category encoder gives, its position in the input if it is only passed on."""
    places = {name: at for at, name in enumerate(encoder.feature_names_in_) if name not in encoder.cols}
    return [places.get(name) for name in encoder.get_feature_names_out()]


def boosting_machine_levels(machine: Any) -> dict[int, Any]:
    """It knows each level as text, and takes it so."""
    return {at: list(bins[0]) for at, bins in enumerate(machine.bins_) if bins and isinstance(bins[0], dict)}
