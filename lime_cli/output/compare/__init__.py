"""How two finished runs differ: as wholes, and in the queries that they share."""

from lime_cli.output.compare.comparison import Comparison

__all__ = ["Comparison"]
