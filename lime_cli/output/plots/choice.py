"""The scores of a run's queries, and which queries to chart."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import pandas as pd

from lime_cli import tables
from lime_cli.errors import UsageError
from lime_cli.output.folder import FinishedRun
from lime_cli.output.plots.effects import CASE

SMALL_RUN = 20
_OF_EACH_KIND = 5
_SCORES = [*CASE, "ModelPrediction", "ExplainerPrediction", "RSquare"]


def read(run: FinishedRun, table: tables.Table, ids: Collection[str] | None = None) -> pd.DataFrame:
    """A table, or the rows of some queries. It has no rows if the run lacks it."""
    return run.table(table.name, ids) if run.has(table.name) else table.frame()


def read_scores(run: FinishedRun) -> pd.DataFrame:
    """A row for each query and target. Without a surrogate, only the score is filled."""
    return read(run, tables.TABLES[run.scores_table]).reindex(columns=_SCORES)


def chosen_queries(run: FinishedRun, scores: pd.DataFrame, asked: Sequence[str]) -> list[str]:
    """Those asked for, or all of a small run, or the representative and the worst fitting."""
    explained = scores["QueryID"].unique().tolist()
    if asked:
        return list(filter(set(explained).__contains__, dict.fromkeys(asked)))
    if len(explained) <= SMALL_RUN:
        return list(explained)
    typical = read(run, tables.REPRESENTATIVES).sort_values("Rank", kind="stable")
    kinds = typical, scores.sort_values("RSquare", kind="stable")
    return list(dict.fromkeys(query for rows in kinds for query in rows["QueryID"].unique()[:_OF_EACH_KIND]))


def check_explained(run: FinishedRun, asked: Sequence[str]) -> None:
    explained = set(read_scores(run)["QueryID"]) if asked else set()
    if not (lacking := [query for query in asked if query not in explained]):
        return
    if not run.record["rows"]["read"]:
        raise UsageError(f"the run in {run.dir} has no queries; leave out --query")
    if len(rejected := read(run, tables.REJECTED, lacking)):
        query, cause = rejected.iloc[0]
        raise UsageError(f"query {query} was rejected, so it has no explanation: {cause}")
    raise run.no_such_query(lacking)
