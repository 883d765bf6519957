"""Loading pickle and joblib files, whose classes may come from the user's own code."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import joblib

from lime_cli.errors import ModelError
from lime_cli.models.foreign import USER_MODULE

_SCRIPT = "__main__"
# statsmodels evaluates a formula again as it loads, and looks for the functions that it calls here.
_FORMULA_HOME = "statsmodels.base.data"


def unpickle(content: bytes, code: ModuleType | None) -> Any:
    """The pickled object. `code` stands in for the training script, and for modules that are not there."""
    script = sys.modules[_SCRIPT]
    absent: list[str] = []
    try:
        sys.modules[_SCRIPT] = _stand_in(_SCRIPT, code or script)
        while True:
            try:
                return _load(content, code)
            except ModuleNotFoundError as error:
                if not error.name or error.name in absent or _is_in_library(error.name):
                    raise
                absent.append(error.name)
                sys.modules[error.name] = _stand_in(error.name, code)
    finally:
        sys.modules[_SCRIPT] = script
        for name in absent:
            del sys.modules[name]


def _load(content: bytes, code: ModuleType | None) -> Any:
    try:
        return joblib.load(io.BytesIO(content))
    except Exception as error:
        if _FORMULA_HOME not in sys.modules or not isinstance(error.__cause__, NameError):
            raise
        if code is None:
            raise ModelError(
                "The formula calls a function of your own; set model.code to a Python file that defines it"
            ) from error
    with _lending(code, sys.modules[_FORMULA_HOME]):
        return _load(content, None)


@contextmanager
def _lending(code: ModuleType, borrower: ModuleType) -> Iterator[None]:
    names = {name: value for name, value in vars(code).items() if not hasattr(borrower, name)}
    vars(borrower).update(names)
    try:
        yield
    finally:
        for name in names:
            delattr(borrower, name)


def _is_in_library(module: str) -> bool:
    """A part that an installed library lacks points to another release of it, not to the user's code."""
    top = sys.modules.get(module.partition(".")[0])
    names = vars(top) if top else {}
    return bool(names.get("__file__")) and USER_MODULE not in names


def _stand_in(name: str, code: ModuleType | None) -> ModuleType:
    """A package that has the names in `code`, and says what to do about any other."""

    def look_up(attribute: str) -> Any:
        if code is not None and hasattr(code, attribute):
            return getattr(code, attribute)
        if attribute.startswith("__"):  # Python's own probing
            raise AttributeError(attribute)
        raise ModelError(_advice(name, attribute))

    module = ModuleType(name)
    vars(module).update(__path__=[], __getattr__=look_up)
    return module


def _advice(module: str, attribute: str) -> str:
    remedy = f"set model.code to a Python file that defines {attribute}"
    if module == _SCRIPT:
        return f"The pickle needs {attribute}, which the training script defined; {remedy}"
    package = module.partition(".")[0]
    return f"The pickle needs {attribute} from {module}, which is not here; install {package}, or {remedy}"
