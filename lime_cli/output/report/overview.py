"""The top of the report: the verdict, and the tables that sum up a batch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath

import pandas as pd

from lime_cli import tables
from lime_cli.analyses.portfolio.gates import headline
from lime_cli.output.folder import FinishedRun, Record
from lime_cli.output.layout import heading
from lime_cli.output.plots.gallery import Gallery
from lime_cli.output.report.grids import Grid, grid
from lime_cli.output.text import number

_MOST_REJECTED = 10


@dataclass(frozen=True)
class Verdict:
    passed: bool
    headline: str
    figures: dict[str, str]
    gates: list[Record]
    doubts: list[str]
    rejected: Grid
    notes: list[str]


def subject(run: FinishedRun) -> dict[str, str]:
    """What was explained. Files go by name alone, as a report travels beyond the machine that made it."""
    spec, titles = run.record["spec"], {"model": "Model", "data": "Queries", "referenceData": "Reference"}
    files = {
        title: spec[key].get("path") or spec[key].get("code")
        for key, title in titles.items()
        if spec.get(key)
    }
    names = {title: PureWindowsPath(path).name for title, path in files.items() if path}  # either separator
    scale = {"Scale": "log odds"} if spec.get("scale") == "logOdds" else {}
    # Files keep their names from night to night, so these tell one run from another.
    hashes = run.record["hashes"]
    origin = {"Run on": run.record["timings"]["started"][:10]}
    origin |= (
        {"Model's SHA-256": digest[:12]} if (digest := hashes.get("model") or hashes.get("code")) else {}
    )
    return {**names, "Target": ", ".join(run.record["targets"]), **scale, **origin}


def verdict(gallery: Gallery) -> Verdict | None:
    run = gallery.run
    if not run.has(tables.FIDELITY.name):
        return None
    counts, gates = run.record["rows"], run.record["gates"]
    figures = {"Explained": f"{counts['explained']:,}", "Rejected": f"{counts['rejected']:,}"}
    first_rejected = next(run.chunks(tables.REJECTED.name), tables.REJECTED.frame())
    return Verdict(
        gates["passed"],
        headline(run.record),
        figures | dict(_typical_fidelity(gallery.table(tables.FIDELITY_SUMMARY), counts["explained"])),
        gates["verdicts"],
        list(_doubts(gallery)),
        grid(tables.REJECTED.title, first_rejected, _MOST_REJECTED, counts["rejected"]),
        run.record["notes"],
    )


def _typical_fidelity(spread: pd.DataFrame, explained: int) -> Iterator[tuple[str, str]]:
    for measure, name in {"RSquare": "R-square", "PredictionError": "error at the query"}.items():
        medians = spread.loc[spread["Measure"] == measure, "Median"].dropna()
        if len(medians):  # one for each target
            ends = dict.fromkeys(number(value, 2) for value in (medians.min(), medians.max()))
            yield f"Median {name}" if explained > 1 else name.capitalize(), " to ".join(ends)


def _doubts(gallery: Gallery) -> Iterator[str]:
    explained, has_targets = gallery.run.record["rows"]["explained"], len(gallery.run.record["targets"]) > 1
    for target, flag, count, _ in gallery.table(tables.FLAG_SUMMARY).head(20).itertuples(index=False):
        share = f": {count:,} of {explained:,} queries" if explained > 1 else ""
        yield f"{flag.capitalize()}{share}" + (f" (target {target})" if has_targets else "")


def batch_grids(gallery: Gallery, target: str) -> list[Grid]:
    def rows(table: tables.Table) -> pd.DataFrame:
        frame = gallery.table(table)
        return frame[frame["Target"] == target].drop(columns="Target")

    spread = rows(tables.FIDELITY_SUMMARY)
    others = [
        (table.title, rows(table))
        for table in (tables.REASON_SUMMARY, tables.GOAL_SUMMARY, tables.REPRESENTATIVES)
    ]
    return [
        grid(tables.FIDELITY_SUMMARY.title, spread.assign(Measure=spread["Measure"].map(heading))),
        *(grid(title, frame, most=10) for title, frame in others if len(frame)),
    ]
