"""SAS's three tables, and the diagnostics beside them, for a few queries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import pandas as pd

from lime_cli import flags
from lime_cli.output.console import answers
from lime_cli.output.layout import bullets, headed, heading
from lime_cli.output.shading import shaded_line
from lime_cli.output.text import number, printable
from lime_cli.tables import (
    ESTIMATES,
    FIDELITY,
    INFORMATION,
    OUT_OF_RANGE,
    PREDICTIONS,
    REGIONS,
    SWEEP,
    TEXTS,
    scores_table,
)

Tables = Mapping[str, pd.DataFrame]
# Past this many queries the console gives a summary instead.
FEW_QUERIES = 5
_MOST_TERMS = 60
_MOST_PARTS = 15


def information(tables: Tables) -> str:
    if INFORMATION.name not in tables:
        return ""
    settings = readable(dict(tables[INFORMATION.name].itertuples(index=False)))
    return headed(INFORMATION.title, INFORMATION.of(settings.items()))


def readable(settings: Mapping[str, str]) -> dict[str, str]:
    """Explainer Information, with the kernel's width rounded."""
    width = settings["Kernel Width"]
    return {**settings, "Kernel Width": width if width == "Auto" else number(float(width))}


def of_queries(tables: Tables) -> str:
    """Explainer Information, then the tables of each query and target."""
    cases = tables[scores_table(tables)][["QueryID", "Target"]].itertuples(index=False)
    return "\n\n".join(
        filter(None, [information(tables), *(part for case in cases for part in _case(tables, *case))])
    )


def _case(tables: Tables, query: str, target: str) -> Iterator[str]:
    def rows(name: str) -> pd.DataFrame:
        frame = tables[name]
        return frame[(frame["QueryID"] == query) & (frame["Target"] == target)].drop(
            columns=["QueryID", "Target"]
        )

    case = f"query {query}, target {target}"
    if FIDELITY.name in tables:
        yield from _surrogate(tables, rows, query, case)
    else:
        yield headed(f"{PREDICTIONS.title}: {case}", rows(PREDICTIONS.name).drop(columns="Flags"))
        yield bullets(flags.sentences(rows(PREDICTIONS.name)["Flags"].iloc[0]))
    yield from answers.for_query(tables, rows, case)


def _surrogate(tables: Tables, rows: Callable[[str], pd.DataFrame], query: str, case: str) -> Iterator[str]:
    def titled(title: str, frame: pd.DataFrame) -> str:
        return headed(f"{title}: {case}", frame)

    estimates, fidelity = rows(ESTIMATES.name), rows(FIDELITY.name)
    shown = leading_terms(estimates)
    if TEXTS.name in tables:
        text = tables[TEXTS.name][tables[TEXTS.name]["QueryID"] == query]
        yield f"{printable(f'Text: {case}')}\n\n{shaded_line(text, estimates)}"
        shown = _leading_parts(estimates)
    elif REGIONS.name in tables:
        boxes = tables[REGIONS.name][tables[REGIONS.name]["QueryID"] == query].drop(columns="QueryID")
        shown = _leading_parts(estimates).merge(boxes, "left", "Level")
    yield titled(ESTIMATES.title, shown if shown["Level"].any() else shown.drop(columns="Level"))
    if len(shown) < len(estimates):
        yield f"{len(estimates) - len(shown)} smaller terms are only in {ESTIMATES.name}.csv."
    hidden = ["Flags", "KernelWidth"] if fidelity["KernelWidth"].isna().all() else ["Flags"]
    yield titled(FIDELITY.title, fidelity.drop(columns=hidden))
    if sentences := flags.sentences(fidelity["Flags"].iloc[0]):
        yield bullets(sentences)
    if SWEEP.name in tables:
        yield titled(SWEEP.title, _by_width(rows(SWEEP.name)))
    if OUT_OF_RANGE.name in tables and len(outside := rows(OUT_OF_RANGE.name)):
        yield titled(OUT_OF_RANGE.title, outside)


def leading_terms(estimates: pd.DataFrame) -> pd.DataFrame:
    """One query's estimates or, if they are many, the intercept and the terms that contribute most."""
    size = estimates["CenteredContribution"].abs().fillna(0).iloc[1:]
    return estimates.drop(size.sort_values(ascending=False, kind="stable").index[_MOST_TERMS - 1 :])


def _leading_parts(estimates: pd.DataFrame) -> pd.DataFrame:
    """The intercept, then words or regions by size. Their contributions would only repeat the estimates."""
    size = estimates["Estimate"].abs().iloc[1:]
    leading = size[size > 0].sort_values(ascending=False, kind="stable").index[:_MOST_PARTS]
    return estimates.loc[[estimates.index[0], *leading], ["Variable", "Level", "Estimate", "StdErr"]]


def _by_width(sweep: pd.DataFrame) -> pd.DataFrame:
    """A column for each width: the estimates, then the three errors."""
    errors = ["PredictionError", "ExplainerRMSE", "ProbeRMSE"]
    parts = [part for _, part in sweep.groupby("KernelWidth", sort=False)]
    terms = (parts[0]["Variable"] + " " + parts[0]["Level"]).str.strip()[:_MOST_TERMS]
    columns = {
        f"Width {part['KernelWidth'].iloc[0]:g}": [*part["Estimate"][: len(terms)], *part[errors].iloc[0]]
        for part in parts
    }
    return pd.DataFrame({"Term": [*terms, *map(heading, errors)], **columns})
