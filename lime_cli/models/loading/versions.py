"""Which release of a library saved a model. It is read from the bytes, since loading may fail."""

from __future__ import annotations

import bz2
import importlib
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase

# The release stands near the start, so a large compressed file need not be unpacked twice.
_START = 2**24
# In a pickle of any protocol and in a skops schema, it is the first thing after the key to look like one.
_SCIKIT_LEARN = re.compile(
    rb"_sklearn_version.{1,300}?(\d+\.\d+(?:\.\d+|rc\d+|\.dev\d+)(?:\.post\d+)?)", re.S
)
_XGBOOST = re.compile(rb"version\[#L\x00{7}\x03i(.)i(.)i(.)", re.S)
_CATBOOST = re.compile(rb"Branch: tags/v(\d+(?:\.\d+)+)")
_LIGHTGBM = re.compile(rb"tree\nversion=v(\d+)\n")  # it records only the major release


def mismatch(content: bytes) -> str:
    """A sentence that names both releases for each library whose release differs, or nothing."""
    return " ".join(
        f"The model was saved with {name} {release} and this is {name} {current}; "
        f"to be sure of its scores, run: pip install {name}=={release}"
        for name, module, release in _saved_with(_unpacked(content))
        if (current := _installed(module)) and not fnmatchcase(current, release)
    )


def _saved_with(start: bytes) -> Iterator[tuple[str, str, str]]:
    """Each library's name, module and release. A booster's own files are portable, so only pickles count."""
    if found := _SCIKIT_LEARN.search(start):
        yield "scikit-learn", "sklearn", found[1].decode()
    if b"xgboost." in start and (found := _XGBOOST.search(start)):
        yield "xgboost", "xgboost", ".".join(str(part[0]) for part in found.groups())
    if b"lightgbm." in start and (found := _LIGHTGBM.search(start)):
        yield "lightgbm", "lightgbm", f"{found[1].decode()}.*"
    if b"catboost.core" in start and (found := _CATBOOST.search(start)):
        yield "catboost", "catboost", found[1].decode()


def _installed(module: str) -> str | None:
    try:
        return str(importlib.import_module(module).__version__)
    except ImportError:
        return None


def _unpacked(content: bytes) -> bytes:
    """The start of a skops schema, of a compressed joblib file, or else of the file itself."""
    for unpacker in (zlib.decompressobj(32 + zlib.MAX_WBITS), lzma.LZMADecompressor(), bz2.BZ2Decompressor()):
        with suppress(zlib.error, lzma.LZMAError, OSError):
            return unpacker.decompress(content, _START) or content
    if content.startswith(b"PK"):
        with (
            suppress(zipfile.BadZipFile, KeyError, zlib.error),
            zipfile.ZipFile(io.BytesIO(content)) as archive,
        ):
            return archive.read("schema.json")
    return content
