"""Which queries of a run to show."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from lime_cli.errors import UsageError
from lime_cli.output.folder import FinishedRun
from lime_cli.tables import FIDELITY, REJECTED, REPRESENTATIVES

_SMALL_RUN = 20
_OF_EACH_KIND = 5


def chosen_queries(run: FinishedRun, asked: Sequence[str]) -> dict[str, str]:
    """Explained queries, each with the reason for showing it if the choice was ours."""
    if not run.has(FIDELITY.name):
        return {}
    if asked:
        explained = set(run.table(FIDELITY.name, asked)["QueryID"])
        return {query: "" for query in asked if query in explained}
    if run.record["rows"]["explained"] <= _SMALL_RUN:
        return dict.fromkeys(run.table(FIDELITY.name)["QueryID"], "")
    typical = run.table(REPRESENTATIVES.name).sort_values("Rank", kind="stable")
    worst = pd.concat(map(_worst_fitting, run.chunks(FIDELITY.name)))
    return {
        **dict.fromkeys(typical["QueryID"].unique()[:_OF_EACH_KIND], "Representative"),
        **dict.fromkeys(_worst_fitting(worst)["QueryID"], "Worst fitting"),
    }


def _worst_fitting(fidelity: pd.DataFrame) -> pd.DataFrame:
    return fidelity.sort_values("RSquare", kind="stable").drop_duplicates("QueryID").head(_OF_EACH_KIND)


def check_explained(run: FinishedRun, asked: Sequence[str]) -> None:
    explained = chosen_queries(run, asked) if asked else {}
    if not (lacking := [query for query in asked if query not in explained]):
        return
    if not run.record["rows"]["read"]:
        raise UsageError(f"the run in {run.dir} has no queries; leave out --query")
    if len(rejected := run.table(REJECTED.name, lacking)):
        query, cause = rejected.iloc[0]
        raise UsageError(f"query {query} was rejected, so it has no explanation: {cause}")
    raise run.no_such_query(lacking)
