"""From the bytes of a model file to its library's object. The content decides, not the file's name."""

from __future__ import annotations

import json
import tempfile
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from lime_cli.errors import ModelError, UsageError, import_extra, listing
from lime_cli.models.loading.pickles import unpickle

XGBOOST_STARTS = (b"{", b"binf")
_REFUSED = {
    b"version https://git-lfs": "is a Git LFS pointer, not the model itself; run: git lfs pull",
    b"\x89HDF": "is an HDF5 file; load it in a function (model.code and model.function)",
    b"<": "is XML or HTML; load a PMML model in a function (model.code and model.function)",
}


def open_file(name: str, content: bytes, code: ModuleType | None, trusted: Sequence[str]) -> Any:
    _refuse_other_files(name, content)
    if content.startswith(b"PK"):
        return _skops(content, trusted)
    if trusted:
        raise UsageError(f"{name} is not a skops file, so model.trusted would protect nothing; remove it")
    if content.startswith(b"CBM1"):
        return library("catboost").CatBoost().load_model(blob=content)
    if content.startswith((b"tree\n", b"tree\r\n")):
        return _lightgbm(content)
    if content.startswith(b"{") and (b'"features_info"' in content):
        return _catboost_json(content)
    if content.startswith(XGBOOST_STARTS):
        return _xgboost(content)
    if content.startswith(b"\x08"):  # the first field of an ONNX model, and no pickle opcode
        return import_extra("onnx", "formats", "An ONNX model").load_model_from_string(content)
    return unpickle(content, code)


def _refuse_other_files(name: str, content: bytes) -> None:
    if not content:
        raise ModelError(f"{name} is empty; save the model again")
    if Path(name).suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx", ".sas7bdat"):
        raise ModelError(f"{name} is a data file, not a model; are the two swapped?")
    for start, problem in _REFUSED.items():
        if content.startswith(start):
            raise ModelError(f"{name} {problem}")


def library(name: str, package: str = "") -> ModuleType:
    """A model's own library, which `package` installs if that is not its name."""
    if find_spec(name) is None:
        raise ModelError(
            f"The model needs {name}, which is not installed; run: pip install {package or name}"
        )
    return import_module(name)


def _skops(content: bytes, trusted: Sequence[str]) -> Any:
    skops = import_extra("skops.io", "formats", "A skops model")
    if unknown := [name for name in skops.get_untrusted_types(data=content) if name not in trusted]:
        raise ModelError(
            "The skops file holds types that skops does not trust by default. "
            f"If you trust them, add them to model.trusted: [{listing(unknown, most=100)}]"
        )
    return skops.loads(content, trusted=list(trusted))


def _lightgbm(content: bytes) -> Any:
    # LightGBM finds trees by byte offsets, and aborts the whole process if they are off.
    text = content.decode().replace("\r\n", "\n")
    if "\nend of trees" not in text:
        raise ModelError("The LightGBM file is cut short; save or copy it again")
    lines = (line for line in text.split("\n") if not line.startswith("tree_sizes="))
    return library("lightgbm").Booster(model_str="\n".join(lines))


def _catboost_json(content: bytes) -> Any:
    with tempfile.TemporaryDirectory() as folder:  # CatBoost reads JSON from a path only
        path = Path(folder, "model.json")
        path.write_bytes(content)
        return library("catboost").CatBoost().load_model(str(path), format="json")


def _xgboost(content: bytes) -> Any:
    """A file that a scikit-learn wrapper saved goes back into one, which stops at the best iteration."""
    xgboost = library("xgboost")
    booster = xgboost.Booster(model_file=bytearray(content))
    kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if kind not in ("classifier", "regressor"):
        return booster
    wrapper = xgboost.XGBClassifier() if kind == "classifier" else xgboost.XGBRegressor()
    wrapper.load_model(bytearray(content))
    return wrapper
