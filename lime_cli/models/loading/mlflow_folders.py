"""A model folder that MLflow wrote. MLflow itself is needed only where no native flavour can be read."""

from __future__ import annotations

import atexit
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import yaml

from lime_cli.errors import ModelError, UsageError, import_extra, listing
from lime_cli.models.adapters.mlflow_signatures import Signature
from lime_cli.models.foreign import foreign_code
from lime_cli.models.loading.formats import library, open_file
from lime_cli.models.loading.user_code import SourceFile

MANIFEST = "MLmodel"
_PYFUNC = "python_function"
_NATIVE = ("sklearn", "xgboost", "lightgbm", "catboost", "statsmodels", "onnx")
_PICKLES = (".pkl", ".pickle", ".joblib", ".skops")
_COPIES: dict[str, Path] = {}  # by hash, the folders that this process has written out


@dataclass(eq=False)
class MlflowFolder:
    """Every file is held in memory, so what runs is what was hashed, and a worker needs none of them."""

    path: Path
    files: Mapping[str, bytes]  # by relative path
    copy: Path | None = None  # where they were last written out

    @classmethod
    def read(cls, path: Path) -> MlflowFolder:
        if not (path / MANIFEST).is_file():
            inside = sorted(
                str(found.parent) for stars in ("*", "*/*") for found in path.glob(f"{stars}/{MANIFEST}")
            )
            remedy = f"name one that has: {listing(inside, 5)}" if inside else "name the model's file"
            raise ModelError(f"{path} is a folder without MLflow's {MANIFEST} file; {remedy}")
        return cls(path, {file.relative_to(path).as_posix(): file.read_bytes() for file in _files(path)})

    @cached_property
    def sha256(self) -> str:
        """That of the lines which `sha256sum` prints for the files, in the order of their names."""
        lines = (f"{hashlib.sha256(self.files[n]).hexdigest()}  ./{n}\n" for n in sorted(self.files))
        return hashlib.sha256(os.fsencode("".join(lines))).hexdigest()

    @cached_property
    def _manifest(self) -> tuple[str, Mapping[str, Any], Signature]:
        """The flavour to load, its settings, and the signature."""
        with foreign_code(f"Cannot read {self.path / MANIFEST}", "Save the model again"):
            manifest = yaml.safe_load(self.files[MANIFEST])
            flavours = dict(manifest["flavors"])
            signature = Signature.read(manifest.get("signature"))
            # A loader of the user's own may do more than the estimator that it is stored beside.
            loader = flavours.get(_PYFUNC, {}).get("loader_module")
            usable = [name for name in _NATIVE if loader in (None, f"mlflow.{name}")]
            for name in (*usable, _PYFUNC):
                if name in flavours:
                    return name, dict(flavours[name]), signature
        raise ModelError(
            f"{self.path} has no {_PYFUNC} flavour; load it in a function (model.code and model.function)"
        )

    @property
    def signature(self) -> Signature:
        return self._manifest[2]

    @property
    def content(self) -> bytes:
        """The native flavour's file. For a pyfunc, its largest pickle, which tells what saved it."""
        flavour, settings, _ = self._manifest
        if flavour == _PYFUNC:
            return max((self.files[n] for n in self.files if n.endswith(_PICKLES)), key=len, default=b"")
        return self.files[self._native_file(settings)]

    def _native_file(self, settings: Mapping[str, Any]) -> str:
        name = str(settings.get("pickled_model") or settings.get("data"))
        if name not in self.files:
            raise ModelError(f"{self.path} lacks {name}, which its {MANIFEST} names; copy the whole folder")
        return name

    def modules(self) -> dict[str, SourceFile]:
        """The Python files that were saved with the model, by the names under which it imports them."""
        root = self._manifest[1].get("code")
        modules: dict[str, SourceFile] = {}
        for name in sorted(
            name for name in self.files if name.startswith(f"{root}/") and name.endswith(".py")
        ):
            path = self._written_out() / name
            module = PurePosixPath(name).relative_to(str(root))
            for package in module.parents[:-1]:
                modules.setdefault(".".join(package.parts), SourceFile(path.parent, b"", is_package=True))
            is_package = module.stem == "__init__"
            parts = (module.parent if is_package else module.with_suffix("")).parts
            modules[".".join(parts)] = SourceFile(path, self.files[name], is_package)
        return modules

    def open(self, code: ModuleType | None, trusted: Sequence[str]) -> Any:
        """The library's own object, or else a function that calls the pyfunc."""
        flavour, settings, signature = self._manifest
        if flavour not in (_PYFUNC, "onnx"):
            if not trusted and self._native_file(settings).endswith(".skops"):
                trusted = settings.get("skops_trusted_types") or ()
            return open_file(str(self.path / self._native_file(settings)), self.content, code, trusted)
        if trusted:
            raise UsageError(f"{self.path} holds no skops file, so model.trusted would protect nothing")
        if flavour == "onnx":  # its weights may lie in a file of their own
            onnx = import_extra("onnx", "formats", "An ONNX model")
            return onnx.load(str(self._written_out() / self._native_file(settings)))
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        library("mlflow", "mlflow-skinny")
        pyfunc = library("mlflow.pyfunc").load_model(str(self._written_out()), suppress_warnings=True)
        return signature.calling(pyfunc)

    def _written_out(self) -> Path:
        """A private copy, for what reads only files. Workers on this machine use the one that they find."""
        if self.copy is None or not self.copy.is_dir():
            if self.sha256 not in _COPIES or not _COPIES[self.sha256].is_dir():
                _COPIES[self.sha256] = _write(self.files)
            self.copy = _COPIES[self.sha256]
        return self.copy


def _files(folder: Path) -> Iterator[Path]:
    """Python leaves a __pycache__ behind whenever the model is loaded, so that is no part of it."""
    for path in folder.iterdir():
        if not path.is_dir():
            yield path
        elif path.name != "__pycache__":
            yield from _files(path)


def _write(files: Mapping[str, bytes]) -> Path:
    folder = Path(tempfile.mkdtemp(prefix="lime-cli-model-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    with foreign_code(f"Cannot copy the model to {folder}", "Make room, or set TMPDIR"):
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    return folder
