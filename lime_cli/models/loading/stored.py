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
from lime_cli.models.adapters.categories import with_stated_categories
from lime_cli.models.adapters.estimators import adapt
from lime_cli.models.base import Model
from lime_cli.models.foreign import foreign_code
from lime_cli.models.loading.formats import XGBOOST_STARTS, open_file
from lime_cli.models.loading.mlflow_folders import MANIFEST, MlflowFolder
from lime_cli.models.loading.user_code import UserCode
from lime_cli.models.loading.versions import mismatch
from lime_cli.models.outages import Availability
from lime_cli.models.settings import libraries, one_thread, private_copy, runs_own_code, settle
from lime_cli.spec.base import InMemory
from lime_cli.spec.model import ModelSource

_LOADING = threading.RLock()  # loading changes sys.modules, which a worker's threads share
_FORMATS = "It must be a complete pickle, joblib, skops, ONNX, XGBoost, LightGBM or CatBoost file"
_REQUIREMENTS = "It needs the packages in its requirements.txt"


@dataclass(frozen=True, eq=False)
class StoredModel:
    """All that it takes to load a model anywhere. None of it has been run yet."""

    source: ModelSource
    saved: bytes | MlflowFolder | None
    code: UserCode | None
    availability: Availability
    dtypes: Mapping[str, np.dtype[Any]] = field(default_factory=dict)  # known once the data has been read

    @property
    def hashes(self) -> dict[str, str]:
        """The SHA-256 of `model` and of `code`. An object in memory has none that could be trusted."""
        hashes = {} if self.saved is None else {"model": _sha256(self.saved)}
        return hashes if self.code is None else {**hashes, "code": self.code.sha256}

    def load(self) -> Model:
        folder = self.saved if isinstance(self.saved, MlflowFolder) else None
        content = self.saved.content if isinstance(self.saved, MlflowFolder) else self.saved or b""
        differs = mismatch(content) if content else ""
        with _LOADING, one_thread():
            code = UserCode.joined(folder.modules() if folder else {}, self.code)
            with code.without_namesakes() if code else nullcontext():
                loaded = self._open(self._run(code), differs)
        with foreign_code("Cannot use the model", differs):
            model = adapt(loaded, self.source)
            model = folder.signature.applied(model, self.source.columns) if folder else model
        model = replace(
            with_stated_categories(model, self.source.categories),
            dtypes=self.dtypes,
            runs_own_code=runs_own_code(loaded),
            batch_size=self.source.batch_size,
            availability=self.availability,
        )
        if "xgboost" in libraries(loaded) and self.source.missing is None:
            is_own_file = content.startswith(XGBOOST_STARTS)
            model = replace(model, forgot_missing=is_own_file or not hasattr(loaded, "missing"))
        return replace(model, mismatch=differs, notes=(*model.notes, differs)) if differs else model

    def _open(self, module: ModuleType | None, differs: str) -> Any:
        path, trusted = self.source.path, self.source.trusted
        if isinstance(path, InMemory):
            return private_copy(path.value)
        if self.saved is None:
            return _function(module, self.source)
        if isinstance(self.saved, MlflowFolder):
            with foreign_code(f"Cannot load {path}", differs or _REQUIREMENTS):
                return settle(self.saved.open(module, trusted))
        with foreign_code(f"Cannot load {path}", differs or _FORMATS):
            return settle(open_file(str(path), self.saved, module, trusted))

    def _run(self, code: UserCode | None) -> ModuleType | None:
        if code is None:
            return None
        with foreign_code(f"Cannot run {self.source.code}"):
            return code.run()


def read_model(source: ModelSource) -> StoredModel:
    """Read the model's files and check their hash, without loading or running any."""
    try:
        saved = _read(source.path) if isinstance(source.path, Path) else None
        code = UserCode.collect(source.code, source.code.read_bytes()) if source.code else None
    except OSError as error:
        raise ModelError(
            f"Cannot read {error.filename}: {error.strerror}; check the path in model"
        ) from error
    if source.sha256:
        found = _sha256(code.main.text if code and saved is None else saved or b"")
        _check_pin(source.path or source.code, found, source.sha256, "sha256")
    if code and source.code_sha256:
        _check_pin(source.code, code.sha256, source.code_sha256, "codeSha256")
    elif code and source.sha256 and source.sha256.lower() != code.sha256:
        raise UsageError(
            f"model.sha256 does not cover all that {source.code} runs. "
            f"If you trust it as it is now, add model.codeSha256: {code.sha256}"
        )
    return StoredModel(source, saved, code, Availability(source.retries))


def _read(path: Path) -> bytes | MlflowFolder:
    if {"models:", "runs:"}.intersection(path.parts):
        raise ModelError(
            "lime-cli contacts no MLflow server. Fetch the model with `mlflow artifacts download`, "
            "and name its folder"
        )
    folder = path.parent if path.name == MANIFEST else path
    return MlflowFolder.read(folder) if folder.is_dir() else path.read_bytes()


def _check_pin(file: object, found: str, pinned: str, key: str) -> None:
    if found != pinned.lower():
        raise ModelError(
            f"{file} has the SHA-256 {found}, not {pinned.lower()}, "
            f"so it was not loaded. If the change is intended, update model.{key}"
        )


def _sha256(saved: bytes | MlflowFolder) -> str:
    return saved.sha256 if isinstance(saved, MlflowFolder) else hashlib.sha256(saved).hexdigest()


def _function(module: ModuleType | None, source: ModelSource) -> Any:
    functions = {name: value for name, value in vars(module).items() if callable(value)}
    name = source.function or ""
    if name not in functions:
        raise ModelError(f"{source.code} defines no function {name}{did_you_mean(name, functions)}")
    return functions[name]
