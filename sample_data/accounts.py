"""Synthetic card accounts, and a points table for them."""

import numpy as np
import pandas as pd

GRADES = {"poor": 0, "fair": 20, "good": 45, "excellent": 60}


def generate(count: int = 2000, seed: int = 4) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    limit = 500 * random.integers(2, 40, count)
    balance = (limit * random.beta(1.5, 2, count)).round()
    return pd.DataFrame(
        {
            "LATE": np.where(random.random(count) < 0.12, -9, random.poisson(0.7, count)),
            "GRADE": random.choice(list(GRADES), count),
            "BALANCE": balance.astype(int),
            "LIMIT": limit,
            "UTILIZATION": (balance / limit).round(3),
        }
    )


def points(rows: pd.DataFrame) -> pd.Series:
    history = np.where(rows["LATE"] == -9, 25, 70 - 22 * np.minimum(rows["LATE"], 3))
    return 560 + history + rows["GRADE"].map(GRADES) - 80 * rows["UTILIZATION"]
