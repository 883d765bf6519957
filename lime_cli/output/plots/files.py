"""Charts as files: `plots/[target-T/][query-ID/]KIND[.INPUT].png`."""

from __future__ import annotations

import hashlib
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lime_cli.output.plots.gallery import Gallery

_MOST_BYTES = 48


def write_plots(gallery: Gallery, folder: Path, formats: Sequence[str]) -> Iterator[Path]:
    charts = list(gallery.every_chart())
    targets = safe_names(target for target, _, _ in charts)
    queries = safe_names(gallery.queries)
    inputs = safe_names(name for _, _, chart in charts for name in chart.name[1:])
    for target, query, chart in charts:
        place = folder / f"target-{targets[target]}" if len(targets) > 1 else folder
        place = place if query is None else place / f"query-{queries[query]}"
        place.mkdir(parents=True, exist_ok=True)
        files = chart.files(formats)
        for suffix in formats:
            path = place / ".".join([chart.name[0], *(inputs[name] for name in chart.name[1:]), suffix])
            path.write_bytes(files[suffix])
            yield path


def safe_names(texts: Iterable[str]) -> dict[str, str]:
    """For each text a part of a file name, distinct from the others even where letter case is ignored."""
    plain = {text: _plain(text) for text in texts}
    uses = Counter(map(_folded, plain.values()))
    return {
        text: name if name == text and uses[_folded(name)] == 1 else f"{name}~{_digest(text)}"
        for text, name in plain.items()
    }


def _plain(text: str) -> str:
    encoding = sys.getfilesystemencoding()
    return re.sub(r"[^\w-]+", "_", text).encode(encoding, "ignore")[:_MOST_BYTES].decode(encoding, "ignore")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKD", name).casefold()


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:10]
