"""Every result table and its columns, once."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MISSING_LEVEL = "(missing)"
OTHER_LEVEL = "(other)"
SCORE = "(score)"  # its `Variable` in the drift tables
INTERCEPT = "Intercept"
FLAG_SEPARATOR = "; "

# Some rows of one table, as equally long arrays by column name: far cheaper to make than a DataFrame.
Piece = Mapping[str, NDArray[Any]]


def region_level(number: int) -> str:
    return f"region {number}"


def joined(pieces: Sequence[Piece]) -> Piece:
    """One or more pieces with the same columns, one after another."""
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


@dataclass(frozen=True, eq=False)
class Table:
    """A table's file name, its title, and the type of each column. Empty text is "", an empty float NaN."""

    name: str
    title: str
    columns: Mapping[str, type]

    def frame(self, pieces: Sequence[Piece] = ()) -> pd.DataFrame:
        """The pieces one after another, with this table's columns first and then any others."""
        columns = {}
        others = [name for name in pieces[0] if name not in self.columns] if pieces else []
        for name in (*self.columns, *others):
            kind = self.columns.get(name)
            dtype = object if kind is str else kind or pieces[0][name].dtype
            parts = [np.asarray(piece[name], dtype=dtype) for piece in pieces]
            values = np.concatenate(parts) if parts else np.empty(0, dtype)
            # An Index is the cheapest wrapper that keeps pandas from guessing a type for text.
            columns[name] = pd.Index(values, dtype=object, copy=False) if values.dtype == object else values
        return pd.DataFrame(columns, copy=False)

    def of(self, rows: Iterable[Sequence[object]]) -> pd.DataFrame:
        """The table that has these rows."""
        cells = np.array(list(rows), dtype=object).reshape(-1, len(self.columns))
        return (
            self.frame([dict(zip(self.columns, cells.T, strict=True))]) if len(cells) else self._empty.copy()
        )

    @cached_property
    def _empty(self) -> pd.DataFrame:
        return self.frame()


TABLES: dict[str, Table] = {}


def concatenated(name: str, frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Parts of one table, one after another."""
    filled = [frame for frame in frames if len(frame)] or list(frames[-1:]) or [TABLES[name].frame()]
    return filled[0] if len(filled) == 1 else pd.concat(filled, ignore_index=True)


def _table(name: str, title: str, /, **columns: type) -> Table:
    TABLES[name] = Table(name, title, columns)
    return TABLES[name]


INFORMATION = _table("explainer_information", "Explainer Information", Description=str, Value=str)
ESTIMATES = _table(
    "parameter_estimates",
    "Parameter Estimates",
    QueryID=str,
    Target=str,
    Variable=str,
    Level=str,
    QueryValue=float,
    Estimate=float,
    StdErr=float,
    StandardizedEstimate=float,
    Contribution=float,
    CenteredContribution=float,
    ContributionStdErr=float,
)
FIDELITY = _table(
    "explainer_fidelity",
    "Explainer Fidelity",
    QueryID=str,
    Target=str,
    ModelPrediction=float,
    ExplainerPrediction=float,
    ExplainerRMSE=float,
    RSquare=float,
    EffectiveSampleSize=float,
    KernelWidth=float,
    Flags=str,
    ProbeRMSE=float,
    Baseline=float,
)
# In place of Explainer Fidelity, where there is no surrogate.
PREDICTIONS = _table("predictions", "Predictions", QueryID=str, Target=str, ModelPrediction=float, Flags=str)
REJECTED = _table("rejected_rows", "Rejected Rows", QueryID=str, Cause=str)

# Diagnostics of the surrogate.
SWEEP = _table(
    "kernel_sweep",
    "Kernel Sweep",
    QueryID=str,
    Target=str,
    KernelWidth=float,
    Variable=str,
    Level=str,
    Estimate=float,
    StdErr=float,
    StandardizedEstimate=float,
    PredictionError=float,
    ExplainerRMSE=float,
    ProbeRMSE=float,
    RSquare=float,
    EffectiveSampleSize=float,
    SignChanges=bool,
)
# A column for each input follows these.
SAMPLES = _table(
    "samples", "Generated Rows", QueryID=str, Target=str, Distance=float, Weight=float, Prediction=float
)
OUT_OF_RANGE = _table(
    "out_of_range",
    "Generated Values Outside the Reference Range",
    QueryID=str,
    Target=str,
    Variable=str,
    Share=float,
)
INPUTS = _table(
    "inputs",
    "Inputs",
    Variable=str,
    Level=str,
    Mean=float,
    StdDev=float,
    Min=float,
    Max=float,
    Distinct=int,
    MissingShare=float,
    Special=str,  # the codes that are not amounts, with their labels
    SpecialShare=float,
)

# What the pictures of text and images are drawn from, by output/shading.py.
# One row for each query: its whole text, whose words are the `Level`s of its estimates.
TEXTS = _table("texts", "Texts", QueryID=str, Variable=str, Text=str)
# One row for each query. `Picture` is a JPEG or PNG of at most 320 pixels a side, in base64. `Regions` is a
# PNG of the same size, in base64, whose value is N wherever the `Level` "region N" lies.
IMAGES = _table("images", "Images", QueryID=str, Variable=str, Path=str, Picture=str, Regions=str)
# One row for each `Level` of an image: its box in pixels, counted from 0 with `Right` and `Bottom` excluded.
REGIONS = _table(
    "regions", "Image Regions", QueryID=str, Level=str, Left=int, Top=int, Right=int, Bottom=int, Pixels=int
)

# The model's own curves, and answers drawn from them.
# In all of these `Value` is text: a number at full precision, a level, or MISSING_LEVEL. `Number` is the
# same value as a float, and empty for a level and for the missing point. So an input is interval if any of
# its rows has a `Number`. A curve lists its numbers in rising order or its levels in sorted order, and
# the missing point last.

# A row for each target, input and grid point. `Variable2` is empty except for a pair, whose second input
# varies fastest. `StdErr` is that of the mean over the sampled rows.
DEPENDENCE = _table(
    "partial_dependence",
    "Partial Dependence",
    Target=str,
    Variable=str,
    Value=str,
    Variable2=str,
    Value2=str,
    MeanPrediction=float,
    StdErr=float,
    Number=float,
    Number2=float,
)
# A row for each target and each input or pair.
DEPENDENCE_SUMMARY = _table(
    "dependence_summary",
    "Partial Dependence Summary",
    Target=str,
    Variable=str,
    Variable2=str,
    Range=float,  # highest less lowest MeanPrediction
    Disagreement=float,  # the share of the rows' own variation that the average misses: 0 if all are parallel
    LeftOutShare=float,  # of the reference rows, those with a level that the grid leaves out
    CorrelatedWith=str,  # the input most strongly associated with `Variable`; empty for a pair
    Correlation=float,  # the strength of that association, from 0 to 1
    Rows=int,  # how many reference rows were averaged
    Flags=str,  # see `flags.sentences`
)
# For each target, the pairs of inputs, the strongest first.
INTERACTIONS = _table(
    "interactions",
    "Interactions",
    Target=str,
    Variable=str,
    Variable2=str,
    Strength=float,  # the part of the score that needs both inputs, as a share of its standard deviation
    StdErr=float,
)
# A row for each target and each input in `gates.monotonic`. The columns from `From` on are empty if it holds.
MONOTONICITY = _table(
    "monotonicity",
    "Monotonicity",
    Target=str,
    Variable=str,
    Direction=str,
    Rows=int,  # how many reference rows were tried
    WrongShare=float,  # of those, the share whose score goes the wrong way somewhere
    From=str,  # the range that holds every wrong step
    To=str,
    LargestReversal=float,  # the furthest that a row's score goes the wrong way
    WorstFrom=str,  # between these values
    WorstTo=str,
    WorstRow=str,  # in this reference row, counted from 1
)
# The curves behind each single input's average (at most 1000 of them), one curve after another.
ICE = _table(
    "ice_curves",
    "ICE Curves",
    Target=str,
    Variable=str,
    Row=int,  # of the reference data, counted from 1
    Value=str,
    Number=float,
    Prediction=float,
    CenteredPrediction=float,  # less the curve's first point
    Cluster=int,  # from 1, the largest first; all are 1 unless `clusters` is set
)
# A row for each of those curves: the reference row's own value (the rug) and its own score.
ICE_ROWS = _table(
    "ice_rows",
    "Rows Behind the ICE Curves",
    Target=str,
    Variable=str,
    Row=int,
    Value=str,
    Number=float,
    Prediction=float,
    Weight=float,  # its share in the average of the curves
    Cluster=int,
)
# Each query's own curves. Exactly one point of a curve is the query's value, with its ModelPrediction.
WHAT_IF = _table(
    "what_if",
    "What If",
    QueryID=str,
    Target=str,
    Variable=str,
    Value=str,
    Prediction=float,
    IsQueryValue=bool,
    Number=float,
    Flags=str,  # says so where the log-odds are clipped
)
# At least one row for each query. `Outcome` is "met" (nothing to change), "none" (nothing reaches the goal),
# "one change" (a row for each input that is enough alone, the smallest change first) or "two changes".
# With "met" and "none", `Rank` is 1 and the columns from `Variable` to `Distance` are empty.
SUGGESTIONS = _table(
    "suggestions",
    "Reaching the Goal",
    QueryID=str,
    Target=str,
    Outcome=str,
    Rank=int,
    Side=str,  # "below" or "above"
    Goal=float,
    ModelPrediction=float,
    Variable=str,
    QueryValue=str,
    Value=str,  # the value to move to
    Variable2=str,
    QueryValue2=str,
    Value2=str,
    NewPrediction=float,  # the model's score for the changed row
    Distance=float,  # the size of the change, in reference standard deviations
    Text=str,  # the row as a sentence
    Flags=str,  # those that follow from the query's values
)
# The effects that are clearly adverse, the largest first. A query may have no row. `Variable` is an input or
# a declared group, and `QueryValue` is text ("a=1, b=2" for a group). `Text` is the declared wording, or
# else a plain "a is 1".
REASONS = _table(
    "reasons",
    "Reasons",
    QueryID=str,
    Target=str,
    Rank=int,
    Variable=str,
    QueryValue=str,
    Effect=float,
    StdErr=float,
    Text=str,
    Flags=str,  # a near tie with the next in line
    Code=str,
)
# Every effect, adverse or not. A query's effects add up to its `Gap`.
REASON_EFFECTS = _table(
    "reason_effects", "All Effects", QueryID=str, Target=str, Variable=str, Effect=float, StdErr=float
)
# A row for each query and target; with a decision, only for the adverse ones, as in the two above.
REASON_GAPS = _table(
    "reason_gaps",
    "Score and Baseline",
    QueryID=str,
    Target=str,
    ModelPrediction=float,
    Baseline=float,
    Gap=float,  # ModelPrediction - Baseline
    Direction=str,  # the adverse one: "up" or "down"
    Reasons=int,  # how many rows it has in REASONS
    Orderings=int,  # how many were sampled
    Flags=str,  # those of its reasons; see `flags.sentences`
    Note=str,  # why it has fewer reasons than were asked for
)
# A row for each adverse decision. `Code1`, `Text1`, `Code2` ... and `Note` follow these.
NOTICES = _table("notices", "Notices", QueryID=str, ModelPrediction=float)

# Summaries of a batch. The rows of all queries have an empty `Segment` and come first; those of `by` follow.
# A row for each target and input, largest first. Level is empty, except for a word. Images have no rows.
SUMMARY = _table(
    "summary",
    "Inputs by Importance",
    Target=str,
    Variable=str,
    Level=str,
    MeanAbsCenteredContribution=float,
    MeanCenteredContribution=float,
    LeadShare=float,
    Segment=str,
    Direction=str,  # what higher values do to the score: "up", "down" or "both"; or empty
)
FIDELITY_SUMMARY = _table(
    "fidelity_summary",
    "Spread of Fidelity",
    Target=str,
    Measure=str,
    Missing=int,
    Mean=float,
    Min=float,
    P5=float,
    Median=float,
    P95=float,
    Max=float,
    Segment=str,
)
FLAG_SUMMARY = _table("flag_summary", "Flags", Target=str, Flag=str, Queries=int, Share=float, Segment=str)
# For each input or group that is ever a reason, the shares of the queries that have it first, and at all.
REASON_SUMMARY = _table(
    "reason_summary",
    "Reasons Given",
    Target=str,
    Variable=str,
    FirstShare=float,
    ListedShare=float,
    Segment=str,
)
# Each query counts once, by its smallest change.
GOAL_SUMMARY = _table(
    "goal_summary",
    "Ways to the Goal",
    Target=str,
    Outcome=str,
    Variable=str,
    Variable2=str,
    Queries=int,
    Share=float,
    Segment=str,
)
# For each segment, a row for the score of each target and then one for each input, the highest PSI first.
DRIFT = _table(
    "drift",
    "Drift",
    Variable=str,
    Segment=str,
    PSI=float,
    MissingShare=float,
    SpecialShare=float,
    UnseenShare=float,
    OutOfRangeShare=float,
    ReferenceMissingShare=float,
    ReferenceSpecialShare=float,
    ChancePSI=float,  # what so many rows exceed one time in twenty when nothing has shifted
    Queries=int,
    ComparedWith=str,  # the reference rows: "all", or those of the "segment"
    Target=str,  # empty for an input
)
# The terms that add up to each PSI.
DRIFT_BINS = _table(
    "drift_bins",
    "Drift by Bin",
    Variable=str,
    Segment=str,
    Bin=str,
    ReferenceShare=float,
    QueryShare=float,
    PSI=float,
    Target=str,
)
# The submodular pick. Coverage is cumulative, from 0 to 1, and Adds names what this query is first to show.
REPRESENTATIVES = _table(
    "representative_queries",
    "Representative Queries",
    Target=str,
    Rank=int,
    QueryID=str,
    Coverage=float,
    Adds=str,
)
COMPARISON = _table(
    "comparison",
    "Comparison",
    QueryID=str,
    Target=str,
    PredictionA=float,
    PredictionB=float,
    PredictionChange=float,
    LeadA=str,
    LeadB=str,
    SignChanges=int,
    ExplanationChange=float,
)
GATE_FAILURES = _table(
    "gate_failures", "Gate Failures", QueryID=str, Target=str, Gate=str, Value=float, Limit=float
)


def scores_table(names: Container[str]) -> str:
    """Of a run with these tables, the one that has a row and a score for each query and target."""
    return PREDICTIONS.name if PREDICTIONS.name in names else FIDELITY.name
