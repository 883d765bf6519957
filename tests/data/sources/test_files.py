import gzip
import hashlib
import io
import sys

import numpy as np
import pandas as pd
import pytest

from lime_cli.data.sources.readers import fingerprint
from lime_cli.errors import DataError
from lime_cli.spec.sources import Source
from tests.data.reading import cells, queries, reference

FRAME = pd.DataFrame({"x": np.arange(600, dtype=np.float32) / 2, "job": ["Sales", "Office"] * 300})


def arrow_stream(frame):
    import pyarrow as pa

    table, sink = pa.Table.from_pandas(frame), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue()


WRITERS = {
    "csv": lambda frame: frame.to_csv(index=False).encode(),
    "gzip": lambda frame: gzip.compress(frame.to_csv(index=False).encode()),
    "jsonl": lambda frame: frame.to_json(orient="records", lines=True).encode(),
    "parquet": lambda frame: frame.to_parquet(),
    "arrow": arrow_stream,
}


@pytest.fixture
def pipe(monkeypatch):
    return lambda content: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("kind", WRITERS)
def test_standard_input_is_read_like_a_file_and_more_than_once(pipe, kind):
    pytest.importorskip("pyarrow")
    pipe(content := WRITERS[kind](FRAME))
    assert fingerprint(Source(path="-")) == hashlib.sha256(content).hexdigest()
    read = reference("-")
    assert cells(read.frame) == cells(queries("-").frame) == cells(FRAME)
    assert read.dtypes == ({"x": np.float32} if kind in ("parquet", "arrow") else {})


def test_standard_input_without_data(pipe, monkeypatch):
    pipe(b"")
    with pytest.raises(DataError, match="standard input has no column names: it is empty"):
        reference("-")
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    with pytest.raises(DataError, match="nothing is piped in"):
        reference("-")
