"""Short ways to read a file in a test."""

import pandas as pd

from lime_cli.data.parsing.columns import Need
from lime_cli.data.queries import open_queries
from lime_cli.data.reference import column_names, read_reference
from lime_cli.spec.base import InMemory
from lime_cli.spec.connection import Connection
from lime_cli.spec.sources import QuerySource, Source


def _source(kind, data, options):
    if isinstance(data, Connection):
        return kind(connection=data, **options)
    return kind(path=InMemory(data) if isinstance(data, pd.DataFrame) else data, **options)


def _needs(source, needs):
    return dict.fromkeys(column_names(source), Need()) if needs is None else needs


def reference(data, needs=None, **options):
    source = _source(Source, data, options)
    return read_reference(source, _needs(source, needs))


def query_file(data, needs=None, **options):
    source = _source(QuerySource, data, options)
    return open_queries(source, _needs(source, needs))


def queries(data, needs=None, **options):
    [chunk] = query_file(data, needs, **options).chunks(10**6)
    return chunk


def cells(frame):
    """A frame's columns as lists, with None for missing."""
    return {name: [None if pd.isna(v) else v for v in values.tolist()] for name, values in frame.items()}
