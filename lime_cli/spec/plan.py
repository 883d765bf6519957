"""Spec + overrides -> RunPlan. Loads no data, no model and no user code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lime_cli.errors import Problem, SpecError
from lime_cli.spec.base import STANDARD_INPUT
from lime_cli.spec.document import Document
from lime_cli.spec.options import Spec
from lime_cli.spec.reader import SpecLike, read_spec
from lime_cli.spec.sources import Source


@dataclass(frozen=True)
class RunPlan:
    """A checked spec with absolute paths, and the place where each of its keys was written."""

    spec: Spec
    document: Document

    def refuse(self, key: str, message: str) -> SpecError:
        """The error for a dotted key that turns out wrong once the model and the data are open."""
        return SpecError([self.problem(key, message)])

    def problem(self, key: str, message: str) -> Problem:
        return self.document.problem(tuple(key.split(".")), message)

    def absent_files(self) -> dict[str, Path]:
        """The files that the spec names and that are not there now, by key."""
        spec = self.spec
        paths = {
            "data.path": _named_path(spec.data),
            "referenceData.path": _named_path(spec.reference_data),
            "model.path": spec.model.path,
            "model.code": spec.model.code,
        }
        return {key: path for key, path in paths.items() if isinstance(path, Path) and not path.exists()}

    def resolved(self) -> dict[str, Any]:
        """The spec as plain data. Planning from it gives this plan again."""
        return self.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _named_path(source: Source | None) -> object:
    """A glob and standard input name no one file."""
    return source.path if source and source.path != STANDARD_INPUT and not source.is_glob else None


def make_plan(spec: SpecLike, overrides: Sequence[str] = (), out: str | Path | None = None) -> RunPlan:
    """Read a spec file or mapping, apply `KEY=VALUE` overrides, and report every problem at once."""
    return RunPlan(*read_spec(spec, overrides, out))
