"""Reading a spec's file, and the files that it extends."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from lime_cli.spec import limits
from lime_cli.spec.base import FilePath
from lime_cli.spec.connection import is_url
from lime_cli.spec.environment import expand
from lime_cli.spec.nodes import Node, Pairs, Place, from_python, from_yaml
from lime_cli.spec.options import Spec

SpecLike = str | PathLike[str] | Mapping[str, Any]
_FLATTENED_URL = re.compile(r"[A-Za-z][\w+.-]+:/")  # what pathlib makes of one


class SpecFile(Spec):
    """A lime-cli spec."""

    extends: FilePath | None = None
    """A spec whose keys this one overrides."""


def layers(spec: SpecLike) -> list[Node]:
    """The spec, after those that it extends."""
    if isinstance(spec, Mapping):
        roots, seen = [from_python(spec, Place("spec", None, Path.cwd()))], set()
    else:
        path = Path(spec)
        roots = [_read(path, Place(str(path), None, Path.cwd()), "the spec")]
        seen = {os.path.realpath(path)}
    while named := _extended(roots[0]):
        path, place = named
        if os.path.realpath(path) in seen:
            raise place.refuse(f"extends leads in a circle back to {path.name}; remove it")
        seen.add(os.path.realpath(path))
        roots.insert(0, _read(path, place, str(path)))
    return roots


def _extended(root: Node) -> tuple[Path, Place] | None:
    pairs = root.value if isinstance(root.value, Pairs) else Pairs()
    node = next((node for name, node in pairs if name.strip().casefold() == "extends"), None)
    if node is None or node.value is None:
        return None
    if not isinstance(node.value, str):
        raise node.place.refuse("extends must be the path of one spec, which may extend another")
    try:
        return Path(absolute_path(node.value, node.place)), node.place
    except ValueError as error:
        raise node.place.refuse(f"extends: {error}") from None


def _read(path: Path, named_at: Place, title: str) -> Node:
    if path.suffix.lower() == ".sas":
        raise named_at.refuse(f"{path.name} is a SAS program; `lime-cli import-sas` makes a spec of it")
    try:
        with path.open("rb") as file:
            content = file.read(limits.SPEC_BYTES + 1)
    except OSError as error:
        raise named_at.refuse(f"cannot read {title}: {error.strerror}") from error
    if len(content) > limits.SPEC_BYTES:
        raise named_at.refuse(f"a spec may have at most {limits.SPEC_BYTES:,} bytes")
    return from_yaml(content, Place(str(path), 1, path.absolute().parent))


def absolute_path(written: str, place: Place) -> str:
    if is_url(text := expand(written)):
        raise ValueError("must be a local path, not a URL; mount that storage, or copy the files")
    if _FLATTENED_URL.match(text):
        raise ValueError("looks like a URL that has lost a slash; give it whole, as text")
    if not text.strip() or "\0" in text:
        raise ValueError("must be the path of a file")
    path = place.folder / os.path.expanduser(text)  # noqa: PTH111 (Path's raises for an unknown user)
    # A link to a file keeps its own name, whose ending says what format it has.
    return str(Path(os.path.realpath(path.parent), path.name))
