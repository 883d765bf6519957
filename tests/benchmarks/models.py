"""The data sets and the five pipelines that the benchmarks share."""

import os
from pathlib import Path

import joblib
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from tests.pipelines import fit_pipeline

CACHE = Path(__file__).parents[2] / "build" / "benchmarks"
# File, target column, and the class to explain.
DATA_SETS = {"hmeq": ("hmeq.csv", "BAD", "1"), "adult": ("adult_train.csv", "target", ">50K")}
MODELS = ("mlp", "forest", "histogram", "xgboost", "lightgbm")


def data_path(file):
    return Path(os.environ["LIME_CLI_DATA"]).resolve() / file


def load(data_set):
    """The inputs, and the target as 0 or 1."""
    file, target, positive = DATA_SETS[data_set]
    frame = pd.read_csv(data_path(file))
    return frame.drop(columns=target), (frame[target].astype(str) == positive).astype(int)


def estimator_of(model):
    if model == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(n_estimators=200, max_depth=6, n_jobs=1, random_state=0)
    if model == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(n_estimators=200, n_jobs=1, random_state=0, verbose=-1)
    return {
        "mlp": MLPClassifier((50,), max_iter=200, random_state=0),
        "forest": RandomForestClassifier(100, random_state=0),
        "histogram": HistGradientBoostingClassifier(early_stopping=False, random_state=0),
    }[model]


def model_path(data_set, model):
    """The pickle of a benchmark pipeline, trained on first use. The class to explain is 1."""
    path = CACHE / f"{data_set}-{model}.joblib"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        joblib.dump(fit_pipeline(estimator_of(model), *load(data_set)), path)
    return path
