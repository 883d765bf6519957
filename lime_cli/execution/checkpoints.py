"""Finished tasks on disk, so that the same run can go on after a kill."""

from __future__ import annotations

import hashlib
import shutil
import zipfile
from pathlib import Path

from pydantic_core import from_json, to_json

from lime_cli.analyses.portfolio.digest import Digest
from lime_cli.execution.tasks import Outcome
from lime_cli.output.files import Encoded

_INDEX = "outcome.json"


class Checkpoints:
    """One zip file a task. Its checksums expose a torn file, and unlike a pickle it cannot run code.

    `identity` is everything that the results depend on. The work of any other run is deleted.
    """

    def __init__(self, root: Path, identity: object) -> None:
        self._folder = root / hashlib.sha256(to_json(identity)).hexdigest()[:32]
        self._folder.mkdir(parents=True, exist_ok=True)
        for other in set(root.iterdir()) - {self._folder}:
            shutil.rmtree(other)

    def save(self, key: str, outcome: Outcome) -> None:
        shapes = [
            {name: (piece.rows, piece.columns, [*piece.content]) for name, piece in section.items()}
            for section in outcome.encoded
        ]
        unfinished = self._folder / "unfinished"
        with zipfile.ZipFile(unfinished, "w") as archive:
            archive.writestr(_INDEX, to_json([outcome.digest, shapes, outcome.found]))
            for place, section in enumerate(outcome.encoded):
                for name, piece in section.items():
                    for suffix, content in piece.content.items():
                        archive.writestr(f"{place}/{name}.{suffix}", content)
        unfinished.replace(self._folder / f"{key}.zip")

    def load(self, key: str) -> Outcome | None:
        try:
            with zipfile.ZipFile(self._folder / f"{key}.zip") as archive:
                return _outcome(archive)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None


def _outcome(archive: zipfile.ZipFile) -> Outcome:
    digest, shapes, found = from_json(archive.read(_INDEX))
    encoded = [
        {
            name: Encoded(
                rows, columns, {suffix: archive.read(f"{place}/{name}.{suffix}") for suffix in formats}
            )
            for name, (rows, columns, formats) in section.items()
        }
        for place, section in enumerate(shapes)
    ]
    return Outcome(digest and Digest(**digest), encoded, [], found)
