"""How often each reason is given in a batch, and what it takes to reach the goal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

import pandas as pd

from lime_cli.tables import REASONS, SUGGESTIONS


def answers(tables: Mapping[str, pd.DataFrame], target: str) -> dict[str, list[list[str]]]:
    """What is counted of a chunk: each reason with its rank, and each query's way to the goal."""
    found = {}
    if (reasons := tables.get(REASONS.name)) is not None:
        found[REASONS.name] = reasons.loc[reasons["Target"] == target, ["Variable", "Rank"]].astype(str)
    if (ways := tables.get(SUGGESTIONS.name)) is not None:
        found[SUGGESTIONS.name] = ways.loc[ways["Rank"] == 1, ["Outcome", "Variable", "Variable2"]]
    return {name: frame.to_numpy().tolist() for name, frame in found.items()}


def reason_rows(counts: Counter[tuple[str, ...]], queries: int) -> list[tuple[object, ...]]:
    listed: Counter[str] = Counter()
    for (name, _), count in counts.items():
        listed[name] += count
    names = sorted(listed, key=lambda name: (-counts[name, "1"], -listed[name], name))
    return [(name, counts[name, "1"] / queries, listed[name] / queries) for name in names]


def goal_rows(counts: Counter[tuple[str, ...]], queries: int) -> Iterator[tuple[object, ...]]:
    return ((*way, count, count / queries) for way, count in counts.most_common())
