"""Every result table and its columns, once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MISSING_LEVEL = "(missing)"
OTHER_LEVEL = "(other)"
INTERCEPT = "Intercept"
FLAG_SEPARATOR = "; "

# Some rows of one table, as equally long arrays by column name: far cheaper to make than a DataFrame.
Piece = Mapping[str, NDArray[Any]]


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
            dtype = object if kind is str else kind
            parts = [np.asarray(piece[name], dtype=dtype) for piece in pieces]
            columns[name] = pd.Series(np.concatenate(parts) if parts else [], dtype=dtype)
        return pd.DataFrame(columns, copy=False)


TABLES: dict[str, Table] = {}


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
)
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

# Summaries of a batch.
