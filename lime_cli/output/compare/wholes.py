"""How two batches differ as wholes, whether or not they hold the same customers. Each is for one target."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lime_cli.analyses.portfolio.drift import psi_terms, score_digits
from lime_cli.data.census import FEWEST_ROWS, census_of
from lime_cli.output.compare.sides import Side, Sides
from lime_cli.rows import Bools, Floats
from lime_cli.tables import DRIFT, DRIFT_BINS, SUMMARY

REST = "(baseline)"


def _is_of(side: Side, target: str) -> Bools:
    return np.asarray(side.cases["Target"].to_numpy() == target)


def _side_by_side(parts: Sequence[pd.DataFrame], index: str) -> pd.DataFrame:
    """Each column for A and then for B. What one run lacks is 0 there."""
    joined = pd.concat([part.add_suffix(letter) for part, letter in zip(parts, "AB", strict=True)], axis=1)
    return joined[[name + letter for name in parts[0] for letter in "AB"]].fillna(0).rename_axis(index)


def scores(sides: Sides, target: str) -> dict[str, object]:
    before, after = (side.scores[_is_of(side, target)] for side in sides.both)
    row = {"Target": target, "QueriesA": len(before), "QueriesB": len(after)}
    row |= {"MeanA": before.mean(), "MeanB": after.mean(), "PSI": _psi(before, after)}
    for letter, side in zip("AB", sides.both, strict=True) if sides.a.decision else ():
        row[f"AdverseShare{letter}"] = side.is_adverse[_is_of(side, target)].mean()
    return row


def _psi(before: Floats, after: Floats) -> float:
    if min(len(before), len(after)) < FEWEST_ROWS:
        return np.nan
    digits, ones = score_digits(before), np.ones(len(before))
    census = census_of(before.round(digits), ones, ones, {})
    then, now = (
        census.by_bin(np.bincount(census.cells(values.round(digits)), minlength=len(census)) / len(values))
        for values in (before, after)
    )
    return float(psi_terms(then, now, len(before), len(after)).sum())


def inputs(sides: Sides, target: str) -> pd.DataFrame:
    """Each input's importance, and `Shift`: its part in the change of the mean score."""
    columns = {
        "MeanAbsCenteredContribution": "Importance",
        "LeadShare": "LeadShare",
        "MeanCenteredContribution": "Mean",
    }
    summaries = [(rows := side.table(SUMMARY))[rows["Target"] == target] for side in sides.both]
    parts = [
        rows.set_index(rows["Level"].where(rows["Level"] != "", rows["Variable"]))[list(columns)].rename(
            columns=columns
        )
        for rows in summaries
    ]
    frame = _side_by_side(parts, "Input")
    return frame.assign(Shift=frame["MeanB"] - frame["MeanA"])


def importance_change(inputs: pd.DataFrame) -> float:
    """The share of all importance that has moved to other inputs."""
    before, after = (inputs[name] / (inputs[name].sum() or 1) for name in ("ImportanceA", "ImportanceB"))
    return float((after - before).abs().sum() / 2)


def shifts(inputs: pd.DataFrame, change: float) -> pd.DataFrame:
    """The parts that add up to the change of the mean score, the largest first."""
    parts = pd.concat([inputs["Shift"], pd.Series({REST: change - inputs["Shift"].sum()})])
    parts = parts.mask(parts.abs() <= 1e-9 * (inputs["ImportanceA"] + inputs["ImportanceB"]).sum(), 0)
    return (
        parts.sort_values(key=np.abs, ascending=False, kind="stable").rename_axis("Input").to_frame("Shift")
    )


def reasons(sides: Sides, target: str) -> pd.DataFrame:
    """Of the queries for which reasons were sought, the shares that have each first, and at all."""
    parts = []
    for side in sides.both:
        rows = (rows := side.reasons(sides.most_reasons))[rows["Target"] == target]
        counts = (
            pd.DataFrame({"FirstShare": rows["Rank"] == 1, "ListedShare": 1}).groupby(rows["Variable"]).sum()
        )
        parts.append(counts / max(np.count_nonzero(side.has_reasons & _is_of(side, target)), 1))
    frame = _side_by_side(parts, "Reason")
    moved = (frame["FirstShareB"] - frame["FirstShareA"]).abs() + (
        frame["ListedShareB"] - frame["ListedShareA"]
    ).abs()
    return frame.iloc[np.argsort(-moved.to_numpy(), kind="stable")]


def input_psi(sides: Sides) -> pd.DataFrame:
    """B against A, for the inputs that both runs counted in the same bins of the same reference data."""
    counts = [side.table(DRIFT).query("Target == ''").set_index("Variable")["Queries"] for side in sides.both]
    first, second = (
        side.table(DRIFT_BINS)
        .query("Target == ''")
        .groupby(["Variable", "Bin"], as_index=False)
        .sum(numeric_only=True)
        for side in sides.both
    )
    bins = first.merge(second, "outer", ["Variable", "Bin"], suffixes=("A", "B"))
    found = {}
    for name, rows in bins.groupby("Variable", sort=False):
        usual, also, then, now = (
            rows[["ReferenceShareA", "ReferenceShareB", "QueryShareA", "QueryShareB"]].fillna(0).to_numpy().T
        )
        if np.allclose(usual, also) and np.array_equal(usual > 0, also > 0):
            found[name] = psi_terms(then, now, counts[0][name], counts[1][name]).sum()
    return (
        pd.Series(found, dtype=float)
        .sort_values(ascending=False, kind="stable")
        .rename_axis("Input")
        .to_frame("PSI")
    )
