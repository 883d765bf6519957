"""Synthetic home-equity loans with the columns, skew and gaps of SAS's HMEQ. No row is a real person."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.special import expit

INTERVAL = ["LOAN", "MORTDUE", "VALUE", "YOJ", "DEROG", "DELINQ", "CLAGE", "NINQ", "CLNO", "DEBTINC"]
NOMINAL = ["REASON", "JOB"]
COLUMNS = [*INTERVAL[:3], *NOMINAL, *INTERVAL[3:]]

JOB_SHARES = {"Other": 0.42, "ProfExe": 0.22, "Office": 0.17, "Mgr": 0.135, "Self": 0.035, "Sales": 0.02}
JOB_RISKS = {"Other": 0.0, "ProfExe": -0.2, "Office": -0.6, "Mgr": 0.1, "Self": 0.6, "Sales": 1.0}
MISSING_SHARES = {
    "MORTDUE": 0.09,
    "VALUE": 0.02,
    "REASON": 0.04,
    "JOB": 0.05,
    "YOJ": 0.09,
    "DEROG": 0.12,
    "DELINQ": 0.10,
    "CLAGE": 0.05,
    "NINQ": 0.09,
    "CLNO": 0.04,
}


def generate(count: int, seed: int) -> pd.DataFrame:
    """Loans with three outcomes: BAD (default), GRADE (A, B or C) and RATE (the interest rate offered)."""
    random = np.random.default_rng(seed)
    loans = _applications(count, random)
    log_odds = _log_odds_of_default(loans)
    loans.insert(0, "BAD", (random.random(count) < expit(log_odds)).astype(int))
    judged = log_odds + random.normal(0, 0.4, count)
    loans["GRADE"] = np.select([judged < -2.6, judged < -1.0], ["A", "B"], "C")
    loans["RATE"] = np.round(4 + 8 * expit(0.6 * judged), 2)
    for name, share in MISSING_SHARES.items():
        loans[name] = loans[name].mask(random.random(count) < share)
    # As in HMEQ, risky applicants are the ones who tend to leave their debts unstated.
    loans["DEBTINC"] = loans["DEBTINC"].mask(random.random(count) < np.where(loans["BAD"], 0.6, 0.11))
    return loans


def _applications(count: int, random: np.random.Generator) -> pd.DataFrame:
    wealth, strain = random.normal(size=(2, count))  # hidden traits that tie the columns together

    def skewed(median: float, spread: float, trait: np.ndarray | float = 0.0) -> np.ndarray:
        return median * np.exp(trait + random.normal(0, spread, count))

    value = skewed(89_000, 0.2, 0.45 * wealth)
    columns = {
        "LOAN": np.maximum(np.round(skewed(16_000, 0.52, 0.2 * wealth), -2), 1000).astype(int),
        "MORTDUE": np.round(value * random.beta(7, 3, count)),
        "VALUE": np.round(value),
        "REASON": random.choice(["DebtCon", "HomeImp"], count, p=[0.69, 0.31]),
        "JOB": random.choice(list(JOB_SHARES), count, p=list(JOB_SHARES.values())),
        "YOJ": np.minimum(np.round(2 * random.gamma(1.35, 6.6, count)) / 2, 41),
        "DEROG": np.minimum(random.poisson(skewed(0.08, 1.2, 0.9 * strain)), 10),
        "DELINQ": np.minimum(random.poisson(skewed(0.18, 1.0, 0.9 * strain)), 15),
        "CLAGE": np.round(random.gamma(4.4, 41, count), 1),
        "NINQ": np.minimum(random.poisson(skewed(0.8, 0.8, 0.3 * strain)), 17),
        "CLNO": random.poisson(skewed(19.5, 0.36, 0.15 * wealth)),
        "DEBTINC": np.round(np.maximum(33.5 + 2 * strain + random.normal(0, 7.5, count), 0.5), 2),
    }
    return pd.DataFrame(columns)


def _log_odds_of_default(loans: pd.DataFrame) -> np.ndarray:
    """The truth that the sample models learn: risk levels off with delinquencies and soars with debt."""
    log_odds = (
        -2.9
        + 1.0 * np.minimum(loans["DELINQ"], 4)
        + 0.7 * np.minimum(loans["DEROG"], 4)
        + 0.18 * loans["NINQ"]
        + 0.04 * (loans["DEBTINC"] - 34)
        + 0.35 * np.maximum(loans["DEBTINC"] - 42, 0)
        - 0.008 * (loans["CLAGE"] - 180)
        - 0.5 * np.log(loans["LOAN"] / 16_000)
        - 0.02 * (loans["YOJ"] - 9)
        + 0.25 * (loans["REASON"] == "HomeImp")
        + loans["JOB"].map(JOB_RISKS)
    )
    return log_odds.to_numpy(dtype=float)
