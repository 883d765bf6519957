"""Scoring functions of which the tool can know nothing."""

import math

import numpy as np


def vectorised(rows):
    score = rows["DEBTINC"].fillna(45) / 10 + rows["DELINQ"].fillna(0) - (rows["JOB"] == "Office") - 5
    return (1 / (1 + np.exp(-score))).to_numpy()


def row_by_row(rows):
    """Plain Python, which holds the interpreter's lock."""
    pairs = zip(rows["DEBTINC"].fillna(45).tolist(), rows["LOAN"].tolist(), strict=True)
    return np.array([sum(math.sin(debt / n + loan / 1e4) for n in range(1, 9)) for debt, loan in pairs])
