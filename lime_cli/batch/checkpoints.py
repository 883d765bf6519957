"""Finished chunks on disk, so that the same run can go on after a kill."""

from __future__ import annotations

import hashlib
import shutil
import zipfile
from pathlib import Path

from pydantic_core import from_json, to_json

from lime_cli.batch.work import Outcome
from lime_cli.output.files import Encoded
from lime_cli.output.summary.digest import Digest

_INDEX = "outcome.json"


class Checkpoints:
    """One zip file a chunk. Its checksums expose a torn file, and unlike a pickle it cannot run code.

    `identity` is everything that the results depend on. The work of any other run is deleted.
    """

    def __init__(self, root: Path, identity: object) -> None:
        self._folder = root / hashlib.sha256(to_json(identity)).hexdigest()[:32]
        self._folder.mkdir(parents=True, exist_ok=True)
        for other in set(root.iterdir()) - {self._folder}:
            shutil.rmtree(other)

    def save(self, chunk: int, outcome: Outcome) -> None:
        shapes = {
            name: (piece.rows, piece.columns, [*piece.content]) for name, piece in outcome.encoded.items()
        }
        unfinished = self._folder / "unfinished"
        with zipfile.ZipFile(unfinished, "w") as archive:
            index = [outcome.read, outcome.rejected, outcome.digest, outcome.counts, shapes]
            archive.writestr(_INDEX, to_json(index))
            for name, piece in outcome.encoded.items():
                for suffix, content in piece.content.items():
                    archive.writestr(f"{name}.{suffix}", content)
        unfinished.replace(self._folder / f"{chunk}.zip")

    def load(self, chunk: int) -> Outcome | None:
        try:
            with zipfile.ZipFile(self._folder / f"{chunk}.zip") as archive:
                return _outcome(archive)
        except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
            return None


def _outcome(archive: zipfile.ZipFile) -> Outcome:
    read, rejected, digest, counts, shapes = from_json(archive.read(_INDEX))
    encoded = {
        name: Encoded(rows, columns, {suffix: archive.read(f"{name}.{suffix}") for suffix in formats})
        for name, (rows, columns, formats) in shapes.items()
    }
    return Outcome(read, rejected, Digest(**digest), counts, encoded, {})
