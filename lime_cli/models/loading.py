"""From a spec's `model` to a loaded Model, in two steps, so that workers need no files."""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from lime_cli.errors import ModelError, UsageError, did_you_mean
from lime_cli.models.adapters import adapt
from lime_cli.models.base import Model
from lime_cli.models.categories import with_stated_categories
from lime_cli.models.foreign import foreign_code
from lime_cli.models.formats import XGBOOST_STARTS, open_file
from lime_cli.models.outages import Availability
from lime_cli.models.settings import libraries, private_copy, settle
from lime_cli.models.user_code import UserCode
from lime_cli.models.versions import mismatch
from lime_cli.spec.base import InMemory
from lime_cli.spec.model import ModelSource

_LOADING = threading.RLock()  # loading changes sys.modules, which a worker's threads share
_FORMATS = "It must be a complete pickle, joblib, skops, ONNX, XGBoost, LightGBM or CatBoost file"


@dataclass(frozen=True, eq=False)
class StoredModel:
    """All that it takes to load a model anywhere. None of it has been run yet."""

    source: ModelSource
    content: bytes | None
    code: UserCode | None
    availability: Availability
    dtypes: Mapping[str, np.dtype[Any]] = field(default_factory=dict)  # known once the data has been read

    @property
    def hashes(self) -> dict[str, str]:
        """The SHA-256 of `model` and of `code`. An object in memory has none that could be trusted."""
        hashes = {} if self.content is None else {"model": _sha256(self.content)}
        return hashes if self.code is None else {**hashes, "code": self.code.sha256}

    def load(self) -> Model:
        differs = mismatch(self.content) if self.content else ""
        with _LOADING, self.code.without_namesakes() if self.code else nullcontext():
            loaded = self._open(differs)
        with foreign_code("Cannot use the model", differs):
            model = adapt(loaded, self.source)
        model = replace(
            with_stated_categories(model, self.source.categories),
            dtypes=self.dtypes,
            batch_size=self.source.batch_size,
            availability=self.availability,
        )
        if "xgboost" in libraries(loaded) and self.source.missing is None:
            is_own_file = (self.content or b"").startswith(XGBOOST_STARTS)
            model = replace(model, forgot_missing=is_own_file or not hasattr(loaded, "missing"))
        return replace(model, mismatch=differs, notes=(*model.notes, differs)) if differs else model

    def _open(self, differs: str) -> Any:
        path = self.source.path
        if isinstance(path, InMemory):
            return private_copy(path.value)
        module = self._run_code()
        if path is None:
            return _function(module, self.source)
        with foreign_code(f"Cannot load {path}", differs or _FORMATS):
            return settle(open_file(str(path), self.content or b"", module, self.source.trusted))

    def _run_code(self) -> ModuleType | None:
        if self.code is None:
            return None
        with foreign_code(f"Cannot run {self.source.code}"):
            return self.code.run()


def read_model(source: ModelSource) -> StoredModel:
    """Read the model's files and check their hash, without loading or running any."""
    try:
        content = source.path.read_bytes() if isinstance(source.path, Path) else None
        code = UserCode.collect(source.code, source.code.read_bytes()) if source.code else None
    except OSError as error:
        raise ModelError(
            f"Cannot read {error.filename}: {error.strerror}; check the path in model"
        ) from error
    if source.sha256:
        found = _sha256(code.main.text if code and content is None else content or b"")
        _check_pin(source.path or source.code, found, source.sha256, "sha256")
    if code and source.code_sha256:
        _check_pin(source.code, code.sha256, source.code_sha256, "codeSha256")
    elif code and source.sha256 and source.sha256.lower() != code.sha256:
        raise UsageError(
            f"model.sha256 does not cover all that {source.code} runs. "
            f"If you trust it as it is now, add model.codeSha256: {code.sha256}"
        )
    return StoredModel(source, content, code, Availability(source.retries))


def _check_pin(file: object, found: str, pinned: str, key: str) -> None:
    if found != pinned.lower():
        raise ModelError(
            f"{file} has the SHA-256 {found}, not {pinned.lower()}, "
            f"so it was not loaded. If the change is intended, update model.{key}"
        )


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _function(module: ModuleType | None, source: ModelSource) -> Any:
    functions = {name: value for name, value in vars(module).items() if callable(value)}
    name = source.function or ""
    if name not in functions:
        raise ModelError(f"{source.code} defines no function {name}{did_you_mean(name, functions)}")
    return functions[name]
