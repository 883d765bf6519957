"""A finished run on the console: the explanations of a few queries, or the summary of many."""

from __future__ import annotations

from collections.abc import Iterator

import pandas as pd

from lime_cli.analyses.portfolio.summary import SUMMARY_TABLES
from lime_cli.errors import listing
from lime_cli.models.foreign import for_logs
from lime_cli.output.console import answers, explanations
from lime_cli.output.folder import Record
from lime_cli.output.layout import WITHOUT_SURROGATE, bullets, headed, more
from lime_cli.output.text import printable
from lime_cli.tables import DRIFT, INTERACTIONS, MONOTONICITY, REJECTED, scores_table

_MOST_ROWS, _MOST_DRIFTED, _MOST_PAIRS = 20, 6, 5


def overview(tables: explanations.Tables, record: Record) -> str:
    rows, parts = record["rows"], []
    if scores_table(tables) in tables:
        parts.append(few_queries(tables))
    elif REJECTED.name in tables:
        # This is what a nightly job logs, and the model's own words may quote a row.
        rejected = tables[REJECTED.name]
        rejected = rejected.assign(Cause=list(map(for_logs, rejected["Cause"])))
        parts += [explanations.information(tables), *_summary(tables, record), _rejections(rejected)]
        parts.append(more(rows["rejected"] - len(rejected), REJECTED.name))
    parts += [answers.dependence(tables), *_of_the_model(tables)]
    if REJECTED.name in tables and rows["read"] != 1:
        parts.append(
            "Of {read:,} rows, {explained:,} were explained and {rejected:,} rejected.".format(**rows)
        )
    return "\n\n".join(filter(None, parts))


def few_queries(tables: explanations.Tables) -> str:
    return "\n\n".join(filter(None, [explanations.of_queries(tables), _rejections(tables[REJECTED.name])]))


def _rejections(rejected: pd.DataFrame) -> str:
    causes = bullets(f"{query}: {cause}" for query, cause in rejected.to_numpy())
    return causes and f"{REJECTED.title}\n\n{causes}"


def _summary(tables: explanations.Tables, record: Record) -> Iterator[str]:
    names = {} if record["spec"].get("surrogate", True) else WITHOUT_SURROGATE
    for target in record["targets"]:
        for summary in SUMMARY_TABLES:
            frame = _overall(tables.get(summary.name, summary.frame())).rename(columns=names)
            if len(frame := frame[frame["Target"] == target]):
                yield headed(f"{summary.title}: target {target}", _for_people(frame.head(_MOST_ROWS)))
                yield more(len(frame) - _MOST_ROWS, summary.name)
    if DRIFT.name in tables:
        drift = _overall(tables[DRIFT.name]).head(_MOST_DRIFTED)
        variables = (drift["Variable"] + " " + drift["Target"]).str.strip()
        shown = drift.assign(Variable=variables)[["Variable", "PSI", "ChancePSI", "MissingShare"]]
        yield headed(f"{DRIFT.title} from the Reference Data", shown)
    if by := record["spec"].get("by"):
        yield f"These are of all queries. The tables also hold each segment of {printable(listing(by))}."


def _of_the_model(tables: explanations.Tables) -> Iterator[str]:
    for target, pairs in tables.get(INTERACTIONS.name, INTERACTIONS.frame()).groupby("Target", sort=False):
        shown = _for_people(pairs[pairs["Strength"] > 0].head(_MOST_PAIRS))
        title = f"{INTERACTIONS.title}: target {target}"
        yield headed(title, shown) if len(shown) else f"{printable(title)}\n\nNo pair of inputs interacts."
    for target, rows in tables.get(MONOTONICITY.name, MONOTONICITY.frame()).groupby("Target", sort=False):
        yield headed(f"{MONOTONICITY.title}: target {target}", rows.loc[:, "Variable":"LargestReversal"])


def _overall(frame: pd.DataFrame) -> pd.DataFrame:
    return frame[frame["Segment"] == ""] if "Segment" in frame else frame


def _for_people(frame: pd.DataFrame) -> pd.DataFrame:
    blank = [
        name
        for name in ("Level", "Variable2", "Missing", "Segment", "Direction")
        if name in frame and not frame[name].any()
    ]
    return frame.drop(columns=["Target", *blank])
