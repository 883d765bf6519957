"""A model of one input whose curve is known, to show what the kernel width does."""

import numpy as np
import pandas as pd


def score(rows: pd.DataFrame) -> pd.Series:
    return 2.2 + 0.55 * rows["hours"] + 0.55 * np.sin(1.1 * rows["hours"])
