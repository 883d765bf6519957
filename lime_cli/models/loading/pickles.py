"""Loading pickle and joblib files, whose classes may come from the user's own code."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import joblib
from joblib.numpy_pickle import NumpyUnpickler

from lime_cli.errors import ModelError
from lime_cli.models.foreign import USER_MODULE
from lime_cli.models.loading.user_code import is_installed, is_users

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


def _load(content: bytes, code: ModuleType | None, has_lent: bool = False) -> Any:
    try:
        with _preferring(code):
            return joblib.load(io.BytesIO(content))
    except Exception as error:
        if has_lent or _FORMULA_HOME not in sys.modules or not isinstance(error.__cause__, NameError):
            raise
        if code is None:
            raise ModelError(
                "The formula calls a function of your own; set model.code to a Python file that defines it"
            ) from error
    with _lending(code, sys.modules[_FORMULA_HOME]):
        return _load(content, code, has_lent=True)


@contextmanager
def _preferring(code: ModuleType | None) -> Iterator[None]:
    """What `code` defines comes from it, even if another module of the pickled name can be imported."""
    usual = NumpyUnpickler.find_class

    def find_class(unpickler: Any, module: str, name: str) -> Any:
        if USER_MODULE in getattr(sys.modules.get(module), "__dict__", ()):  # a file that `code` imports
            return usual(unpickler, module, name)
        outermost = name.partition(".")[0]
        is_namesake = code is not None and module == Path(str(code.__file__)).stem
        if is_users(getattr(code, outermost, None)) and (is_namesake or not is_installed(module)):
            return attrgetter(name)(code)
        if is_namesake and not is_installed(module):
            return attrgetter(name)(_stand_in(module, code))
        return usual(unpickler, module, name)

    NumpyUnpickler.find_class = find_class  # joblib.load takes no unpickler of ours
    try:
        yield
    finally:
        NumpyUnpickler.find_class = usual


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
