"""How a model runs: on one thread, since each core has its own process, and without chatter."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any

import cloudpickle
import numpy as np
from threadpoolctl import ThreadpoolController

from lime_cli.errors import ModelError
from lime_cli.models.foreign import foreign_code

_LIBRARIES = {"sklearn", "xgboost", "lightgbm", "catboost"}
_HELPERS = {"builtins", "numpy", "pandas", "scipy"}
_SETTINGS = {"n_jobs": 1, "verbose": 0}  # none that could change a prediction


def one_thread() -> AbstractContextManager[object]:
    """One thread for each numerical library, because the digits of a sum depend on how threads share it."""
    limits: AbstractContextManager[object] = _thread_pools(len(sys.modules)).limit(limits=1)
    return limits


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Searching for them takes milliseconds, so it is repeated only after more modules have been imported."""
    return ThreadpoolController()


def keep_freed_memory() -> None:
    """Spare each batch the cost of getting its arrays from the system again, which is a tenth of a run.

    glibc's allocator keeps freed blocks up to the size of the largest that it has met, to at most 32 MiB.
    """
    np.empty(31 * 2**20, np.uint8)


def libraries(value: object) -> set[str]:
    """The top-level packages that define a value's class and the classes it inherits from."""
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def private_copy(value: Any) -> Any:
    """A settled copy of a caller's model, or the model itself if it has no settings or cannot be copied."""
    if not libraries(value) & _LIBRARIES:
        return value
    try:
        with foreign_code("Cannot copy the model"):  # deepcopy would lose LightGBM's best iteration
            return settle(cloudpickle.loads(cloudpickle.dumps(value)))
    except ModelError:
        return value


def settle(model: Any) -> Any:
    """Change the settings of a model that is ours alone, and of every estimator inside it."""
    for part in filter(_is_estimator, _parts(model, set())):
        owners, state = libraries(part), vars(part)
        if "catboost" in owners:  # it takes the number of threads with each call
            methods = [name for name in ("predict", "predict_proba") if hasattr(part, name)]
            state.update({name: partial(getattr(part, name), thread_count=1) for name in methods})
        elif "xgboost" in owners and hasattr(part, "set_param"):
            part.set_param({"nthread": 1, "device": "cpu"})
        else:
            state.update({name: value for name, value in _SETTINGS.items() if name in state})
    return model


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "__dict__") and bool(libraries(value) & _LIBRARIES)


def runs_own_code(model: Any) -> bool:
    """Whether anything in it that predicts, transforms or can be called comes from outside the libraries."""
    return any(
        str(getattr(part, "__module__", "numpy")).partition(".")[0] not in _LIBRARIES | _HELPERS
        for part in _parts(model, set())
        if callable(part) or hasattr(part, "predict") or hasattr(part, "transform")
    )


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """The value and, if it is a library's, all that it holds."""
    if isinstance(value, list | tuple):
        inside = list(value)
    elif id(value) not in seen:
        seen.add(id(value))
        inside = list(vars(value).values()) if _is_estimator(value) else []
        yield value
    else:
        return
    for item in inside:
        yield from _parts(item, seen)
