"""Options that say where the model is."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from lime_cli.spec.base import FilePath, Location, Name, Section, Some


class ModelSource(Section):
    """The model to explain."""

    shorthand = "path"

    path: Location | None = None
    """A pickle, joblib, skops or ONNX file, or an XGBoost, LightGBM or CatBoost model file."""
    code: FilePath | None = None
    """A Python file that defines `function`, or the classes that the pickle needs."""
    function: Name | None = None
    """A function in `code` from a DataFrame to predictions (SAS's CODE statement)."""
    sha256: Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")] | None = None
    """The SHA-256 that the model file must have. It is checked before the file is loaded."""
    trusted: Some[Name] = Field(default_factory=list)
    """The types that a skops file may hold, beyond those that skops trusts."""
    fast_path: bool = True
    """Whether faster scoring may be used where it gives the model's own numbers."""
