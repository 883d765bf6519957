"""From a spec's `model` to a loaded Model, in two steps, so that workers need no files."""

from __future__ import annotations

import hashlib
import io
from dataclasses import dataclass

import joblib
import numpy as np

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.spec.base import InMemory
from lime_cli.spec.model import ModelSource


@dataclass(frozen=True, eq=False)
class StoredModel:
    source: ModelSource
    content: bytes | None
    code: bytes | None

    @property
    def hashes(self) -> dict[str, str]:
        parts = {"model": self.content, "code": self.code}
        return {name: hashlib.sha256(data).hexdigest() for name, data in parts.items() if data is not None}

    def load(self) -> Model:
        if self.code is not None and self.source.function:
            names: dict[str, object] = {}
            exec(self.code, names)
            loaded = names[self.source.function]
        elif isinstance(self.source.path, InMemory):
            loaded = self.source.path.value
        else:
            loaded = joblib.load(io.BytesIO(self.content or b""))
        if not hasattr(loaded, "predict"):
            return Model("function", loaded)
        named = hasattr(loaded, "feature_names_in_")
        classifier = hasattr(loaded, "predict_proba")
        method = loaded.predict_proba if classifier else loaded.predict
        return Model(
            type(loaded).__name__,
            lambda frame: np.reshape(method(frame if named else frame.to_numpy()), (len(frame), -1)),
            loaded,
            columns=tuple(loaded.feature_names_in_) if named else None,
            width=None if named else loaded.n_features_in_,
            outputs=tuple(map(str, loaded.classes_)) if classifier else ("Prediction",),
            is_classifier=classifier,
        )


def read_model(source: ModelSource) -> StoredModel:
    try:
        stored = source.path is not None and not isinstance(source.path, InMemory)
        content = source.path.read_bytes() if stored else None
        return StoredModel(source, content, source.code.read_bytes() if source.code else None)
    except OSError as error:
        raise ModelError(f"Cannot read {error.filename}: {error.strerror}") from error
