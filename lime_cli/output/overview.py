"""A finished run on the console: the explanations of a few queries, or the summary of many."""

from __future__ import annotations

import re
from collections.abc import Iterator

import pandas as pd

from lime_cli.models.foreign import MODEL_FAILED
from lime_cli.output import answers, console
from lime_cli.output.folder import Record
from lime_cli.output.text import paragraph, table
from lime_cli.tables import (
    FIDELITY,
    FIDELITY_SUMMARY,
    FLAG_SUMMARY,
    INFORMATION,
    REJECTED,
    REPRESENTATIVES,
    SUMMARY,
)

_MOST_ROWS = 20
_MODELS_WORDS = re.compile(rf"({MODEL_FAILED}: \w+).*", re.DOTALL)
_HEADINGS = {
    "MeanAbsCenteredContribution": "Mean Absolute\nCentered Contribution",
    "MeanCenteredContribution": "Mean Centered\nContribution",
    "LeadShare": "Share of Queries\nIt Leads",
    "P5": "5%",
    "P95": "95%",
}


def overview(tables: console.Tables, record: Record) -> str:
    rows, parts = record["rows"], []
    if FIDELITY.name in tables:
        parts.append(few_queries(tables))
    elif INFORMATION.name in tables:
        # This is what a nightly job logs, and the model's own words may quote a row.
        rejected = tables[REJECTED.name]
        rejected = rejected.assign(Cause=[_MODELS_WORDS.sub(r"\1", cause) for cause in rejected["Cause"]])
        parts += [console.information(tables), *_summary(tables), _rejections(rejected)]
        parts.append(_more(rows["rejected"] - len(rejected), REJECTED.name))
    parts.append(answers.dependence(tables))
    if INFORMATION.name in tables and rows["read"] != 1:
        parts.append(
            "Of {read:,} rows, {explained:,} were explained and {rejected:,} rejected.".format(**rows)
        )
    return "\n\n".join(filter(None, parts))


def few_queries(tables: console.Tables) -> str:
    return "\n\n".join(filter(None, [console.explanations(tables), _rejections(tables[REJECTED.name])]))


def _rejections(rejected: pd.DataFrame) -> str:
    causes = [paragraph(f"{query}: {cause}", "* ") for query, cause in rejected.to_numpy()]
    return "\n".join([REJECTED.title, "", *causes]) if causes else ""


def _summary(tables: console.Tables) -> Iterator[str]:
    for target in tables[FIDELITY_SUMMARY.name]["Target"].unique():
        for summary in (SUMMARY, FIDELITY_SUMMARY, FLAG_SUMMARY, REPRESENTATIVES):
            frame = tables[summary.name]
            if len(frame := frame[frame["Target"] == target]):
                yield table(f"{summary.title}: target {target}", _for_people(frame.head(_MOST_ROWS)))
                yield _more(len(frame) - _MOST_ROWS, summary.name)


def _for_people(frame: pd.DataFrame) -> pd.DataFrame:
    blank = [name for name in ("Level", "Missing") if name in frame and not frame[name].any()]
    return frame.drop(columns=["Target", *blank]).rename(columns=_HEADINGS)


def _more(count: int, name: str) -> str:
    return f"The table {name} has {count:,} more." if count > 0 else ""
