"""The steps from a baseline to each query's score. Every chart of effects is drawn from these rows."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from lime_cli.output.folder import FinishedRun
from lime_cli.output.text import number
from lime_cli.tables import ESTIMATES, REASON_EFFECTS, REASONS, Table

CASE = ["QueryID", "Target"]
_INPUT = [*CASE, "Variable"]
MOST_BARS = 15
_BASELINES = {"reference": "the average reference score", "best": "the best attainable score"}


@dataclass(frozen=True)
class Form:
    """What a run's effects are, and the names of the two ends of their sum."""

    name: str
    start: str
    column: str = "CenteredContribution"
    end: str = "ModelPrediction"

    @classmethod
    def of_contributions(cls, run: FinishedRun, is_sas: bool) -> Form:
        if run.record["kind"] != "table":
            return cls(run.contributions, "the score less every effect")
        if is_sas:
            return cls("SAS form, estimate × value", "the intercept", "Contribution", "ExplainerPrediction")
        if run.has_shares:
            return cls(run.contributions, _BASELINES["reference"])
        return cls(run.contributions, "the surrogate at the reference averages", end="ExplainerPrediction")

    @classmethod
    def of_reasons(cls, run: FinishedRun) -> Form:
        baseline = (run.record["spec"].get("reasons") or {}).get("baseline", "reference")
        start = _BASELINES.get(str(baseline), "the average score near the cut-off")
        return cls("Shapley share of the score", start, "Effect")


def contributions(estimates: pd.DataFrame, run: FinishedRun, column: str) -> pd.DataFrame:
    """For each case and each input, word or region: its row of the estimates, with `Effect` and `StdErr`.

    An input's levels are added up: only their sum is free of the choice of baseline level.
    """
    terms = estimates[estimates.duplicated(CASE)]  # each case starts with its intercept
    if run.record["kind"] != "table":
        return terms.assign(Variable=terms["Level"], Level=None, Effect=terms[column])
    sums = terms.groupby(_INPUT, sort=False)[column].transform("sum").where(terms[column].notna())
    errors = terms.get("ContributionStdErr", np.nan) if column == "CenteredContribution" else np.nan
    terms = terms.assign(Effect=sums, StdErr=errors)
    own = terms[(terms["Level"] == "") | (terms["QueryValue"] != 0)]
    return own.sort_values("Level", key=lambda levels: levels == "", kind="stable").drop_duplicates(_INPUT)


def waterfalls(rows: Callable[[Table], pd.DataFrame], run: FinishedRun, form: Form) -> pd.DataFrame:
    """The steps of each case, which `AreReasons` if it has any.

    Reasons may have a baseline of their own, and charts from two baselines could disagree on a sign.
    """
    inputs = contributions(rows(ESTIMATES), run, form.column).assign(Rank=np.nan)
    reasons = rows(REASON_EFFECTS).merge(inputs[[*_INPUT, "Level", "QueryValue"]], "left", _INPUT)
    reasons = reasons.merge(rows(REASONS)[[*_INPUT, "Rank"]], "left", _INPUT)
    if form.column == "Contribution":  # SAS's form was asked for
        reasons = reasons[~reasons["QueryID"].isin(inputs["QueryID"])]
    kinds = {False: inputs[~inputs["QueryID"].isin(reasons["QueryID"])], True: reasons}
    parts = [_steps(effects).assign(AreReasons=kind) for kind, effects in kinds.items()]
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def _steps(effects: pd.DataFrame) -> pd.DataFrame:
    """Each case's effects, the largest first. Zeros and the smallest share a last step, so all add up.

    An unknown effect comes before one that is known to be zero.
    """
    rows = effects.sort_values("Effect", key=lambda values: -values.abs().fillna(math.ulp(0)), kind="stable")
    is_rest = (rows.groupby(CASE).cumcount() >= MOST_BARS - 1) | (rows["Effect"] == 0)
    is_rest &= is_rest.groupby([rows[name] for name in CASE]).transform("sum") > 1
    rest = rows[is_rest].groupby(CASE)["Effect"].agg(Effect="sum", Label="size").reset_index()
    rest = rest.assign(Variable="", Label=[f"{count:,} others" for count in rest["Label"]], StdErr=np.nan)
    kept = rows[~is_rest]
    # Queries share most of their values, and so most labels. NaN would never be found in a cache.
    cells = (
        kept[name].to_numpy(object, na_value=None) for name in ("Variable", "Level", "QueryValue", "Rank")
    )
    kept = kept.assign(Label=list(map(cache(_label), *cells)))[rest.columns]
    return pd.concat([kept, rest], ignore_index=True) if len(rest) else kept


def _label(name: str, level: str | None, value: float | None, rank: float | None) -> str:
    """A word, a region or a group has no `level`, and only a reason has a `rank`."""
    if level is not None:
        name = term_label(name, level or ("" if value is None else plain_number(value)))
    return name if rank is None else f"{rank:.0f}. {name}"


def term_label(variable: str, level: str) -> str:
    is_condition = f"{variable} <= " in level or level.startswith(f"{variable} > ")
    return level if is_condition else f"{variable} = {level}" if level else variable


def plain_number(value: float) -> str:
    """An input's value, without the zeros that only state a precision."""
    return re.sub(r"(?<=\.\d)(\d*?)0+$", r"\1", number(value))
