"""Loading pickle and joblib files, whose classes may come from the user's own code."""

from __future__ import annotations

import io
import sys
from types import ModuleType
from typing import Any

import joblib

from lime_cli.errors import ModelError
from lime_cli.models.foreign import USER_MODULE

_SCRIPT = "__main__"


def unpickle(content: bytes, code: ModuleType | None) -> Any:
    """The pickled object. `code` stands in for the training script, and for modules that are not there."""
    script = sys.modules[_SCRIPT]
    absent: list[str] = []
    try:
        sys.modules[_SCRIPT] = _stand_in(_SCRIPT, code or script)
        while True:
            try:
                return joblib.load(io.BytesIO(content))
            except ModuleNotFoundError as error:
                if not error.name or error.name in absent or _is_in_library(error.name):
                    raise
                absent.append(error.name)
                sys.modules[error.name] = _stand_in(error.name, code)
    finally:
        sys.modules[_SCRIPT] = script
        for name in absent:
            del sys.modules[name]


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
