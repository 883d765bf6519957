"""Tables as CSV and as Arrow, and back again without loss."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from types import ModuleType
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic_core import to_json

from lime_cli.data.sources.regular import EXACT_FLOATS
from lime_cli.errors import import_extra

# The kind of each column by name, in the words of run.json.
Columns = Mapping[str, str]
_DTYPES = {"text": object, "number": np.float64, "integer": np.int64, "boolean": np.bool_}
_ARROW_TYPES = {"text": "string", "number": "float64", "integer": "int64", "boolean": "bool"}
_KINDS = {"f": "number", "i": "integer", "u": "integer", "b": "boolean"}
# What a spreadsheet would run, which a negative number is not. Apostrophes in front count too, so that
# the one that is added can always be told from the text's own.
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?(e[-+]?\d+)?\Z)'*([\t\r]|\s*[-+=@])")
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_MAY_NEED_CARE = re.compile(r"""[",\r\n]|\0['\s=+@-]""")  # in cells that each follow a zero byte
_BLOCK_ROWS = 100_000


def columns_of(frame: pd.DataFrame) -> dict[str, str]:
    return {name: _KINDS.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()}


def empty_frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=_DTYPES[kind]) for name, kind in columns.items()})


def csv_header(columns: Columns) -> bytes:
    return _encode(",".join(map(_cell, columns)) + "\n")


def csv_rows(frame: pd.DataFrame) -> bytes:
    """Lines of CSV with the shortest digits that give each float back. `to_csv` takes ten times as long."""
    if frame.empty:
        return b""
    blocks: list[NDArray[Any]] = []
    for is_float, arrays in groupby((values.to_numpy() for _, values in frame.items()), _is_float):
        neighbours = list(arrays)
        blocks += [np.column_stack(neighbours)] if is_float else neighbours
    ends = "," * (len(blocks) - 1) + "\n"
    fields: list[list[str]] = []
    for block, end in zip(blocks, ends, strict=True):
        fields += [_numbers(block), [end] * len(frame)] if _is_float(block) else [_texts(block, end)]
    cells = [""] * (len(frame) * len(fields))
    for place, field in enumerate(fields):
        cells[place :: len(fields)] = field
    return _encode("".join(cells))


def _is_float(values: NDArray[Any]) -> bool:
    return values.dtype.kind == "f"


def _numbers(block: NDArray[Any]) -> list[str]:
    """Neighbouring columns of floats as one string a row."""
    text = np.frombuffer(bytearray(to_json(block.ravel().tolist())), np.uint8)[1:]
    text[-1] = ord(",")
    text[np.flatnonzero(text == ord(","))[block.shape[1] - 1 :: block.shape[1]]] = ord("|")
    rows = str(text.data, "ascii")
    if np.isnan(block).any():
        rows = rows.replace("NaN", "")
    return rows.split("|")[:-1]


def _texts(values: NDArray[Any], end: str) -> list[str]:
    codes, distinct = pd.factorize(values)
    texts = list(map(str, distinct.tolist()))
    if _MAY_NEED_CARE.search("\0".join(["", *texts])):  # one search spares most columns a call for each cell
        texts = list(map(_cell, texts))
    cells: list[str] = (np.array([*texts, ""], object) + end)[codes].tolist()
    return cells


def _cell(text: str) -> str:
    if text.isalnum():
        return text
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def read_csv(path: Path | IO[bytes], columns: Columns) -> Iterator[pd.DataFrame]:
    with pd.read_csv(
        path,
        header=0,
        names=list(columns),
        dtype={name: _DTYPES[kind] for name, kind in columns.items()},
        keep_default_na=False,
        na_values={name: [""] for name, kind in columns.items() if kind == "number"},
        chunksize=_BLOCK_ROWS,
        **EXACT_FLOATS,
    ) as blocks:
        for block in blocks:
            for name in (name for name, kind in columns.items() if kind == "text"):
                block[name] = _unguarded(block[name])
            yield block


def _unguarded(cells: pd.Series) -> pd.Series:
    texts = {cell: cell[1:] for cell in cells.unique() if cell[:1] == "'" and _FORMULA.match(cell[1:])}
    return pd.Series([texts.get(cell, cell) for cell in cells], cells.index, object) if texts else cells


def parquet() -> ModuleType:
    return import_extra("pyarrow.parquet", "formats", "Parquet")


def arrow_schema(columns: Columns) -> Any:
    import pyarrow as pa

    return pa.schema([(name, _ARROW_TYPES[kind]) for name, kind in columns.items()])


def arrow_rows(frame: pd.DataFrame) -> bytes:
    """One serialized record batch."""
    import pyarrow as pa

    columns = columns_of(frame)
    arrays = [_as_text(frame[name]) if kind == "text" else frame[name] for name, kind in columns.items()]
    return bytes(pa.record_batch(arrays, schema=arrow_schema(columns)).serialize())


def _as_text(values: pd.Series) -> Any:
    import pyarrow as pa

    codes, distinct = pd.factorize(values.to_numpy())
    return pa.array([b"", *(_encode(str(value)) for value in distinct)], pa.string()).take(codes + 1)


def read_parquet(path: Path, columns: Columns) -> Iterator[pd.DataFrame]:
    with parquet().ParquetFile(path) as file:
        for batch in file.iter_batches(_BLOCK_ROWS):
            yield pd.DataFrame(
                {
                    name: pd.Series(
                        batch[name].to_numpy(zero_copy_only=False), dtype=_DTYPES[kind], copy=True
                    )
                    for name, kind in columns.items()
                }
            )
