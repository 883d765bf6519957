"""Options that say where the model is."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from lime_cli.spec.base import FilePath, InMemory, Location, Name, Section, Some

Sha256 = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$")]


class ModelSource(Section):
    """The model to explain."""

    shorthand = "path"

    path: Location | None = None
    """A saved model, or an MLflow model folder."""
    code: FilePath | None = None
    """A Python file that defines `function`, or the classes that the pickle needs."""
    function: Name | None = None
    """A function in `code` from a DataFrame to predictions (SAS's CODE statement)."""
    sha256: Sha256 | None = None
    """The SHA-256 that the file or folder (for a function, `code`) must have."""
    code_sha256: Sha256 | None = None
    """The SHA-256 of `code` and the files that it imports, as in run.json. Needed with `sha256`."""
    trusted: Some[Name] = Field(default_factory=list)
    """The types that a skops file may hold, beyond those that skops trusts."""
    columns: Some[Name] = Field(default_factory=list)
    """The columns that the model takes, in order. By default its own names, or for an array `input`."""
    missing: float | Literal["nan"] | None = None
    """The value that XGBoost took as missing in training, or `nan` for none."""
    categories: dict[Name, Annotated[list[str], Field(min_length=1)]] = Field(default_factory=dict)
    """Columns that the model takes as pandas categoricals but does not record, each in its training order."""
    batch_size: Annotated[int, Field(ge=1)] | None = None
    """The most rows in one call of the model."""
    retries: Annotated[int, Field(ge=0, le=100)] = 0
    """Further tries when the model is down, after waits that double from half a second to 30 seconds."""
    fast_path: bool = True
    """Allow faster scoring that gives the model's own numbers."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.path is None and not (self.code and self.function):
            raise ValueError("needs path for a saved model, or both code and function for a Python function")
        if self.path is not None and self.function:
            raise ValueError("takes path or function, not both; a function can load the file itself")
        if isinstance(self.path, InMemory) and (self.code or self.sha256):
            raise ValueError("is in memory, so code and sha256 have no effect; remove them")
        if self.trusted and not isinstance(self.path, Path):
            raise ValueError("is not a skops file, so trusted has no effect; remove it")
        if self.code_sha256 and not self.code:
            raise ValueError("has no code, so codeSha256 has no effect; remove it")
        if len(set(self.columns)) < len(self.columns):
            raise ValueError("lists a column twice; give each once, in training order")
        for column, order in self.categories.items():
            if len(set(order)) < len(order):
                raise ValueError(f"lists a category of {column} twice; give each once, in training order")
        return self
