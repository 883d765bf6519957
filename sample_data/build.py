"""Write the sample data and train the sample models: `python -m sample_data.build [FOLDER]`.

To add an example, write a function that takes the folder, and list it in `STEPS`.
"""

from __future__ import annotations

import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from sample_data import accounts, loans, messages, signals

FOLDER = Path(__file__).parent / "generated"
NOTICE = "Everything here is synthetic, made by `python -m sample_data.build`. No row is a real person.\n"


def write_loans(folder: Path) -> None:
    loans.generate(5960, seed=1).to_csv(folder / "loans.csv", index=False, float_format="%.10g")
    applicants = loans.generate(300, seed=2)[loans.COLUMNS]
    applicants.insert(0, "APPLICATION", [f"A-{number:04}" for number in range(1, len(applicants) + 1)])
    applicants.to_csv(folder / "applicants.csv", index=False, float_format="%.10g")


def train_loan_models(folder: Path) -> None:
    data = pd.read_csv(folder / "loans.csv")
    models = {
        "network": ("BAD", MLPClassifier((50,), activation="tanh", alpha=0.3, tol=1e-3, random_state=1)),
        "forest": ("BAD", RandomForestClassifier(100, max_depth=10, min_samples_leaf=5, random_state=1)),
        "three-class": ("GRADE", LogisticRegression(max_iter=500)),
        "regression": ("RATE", GradientBoostingRegressor(random_state=1)),
    }
    for name, (target, estimator) in models.items():
        joblib.dump(_pipeline(estimator).fit(data[loans.COLUMNS], data[target]), folder / f"{name}.joblib")


def _pipeline(estimator: BaseEstimator) -> Pipeline:
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    prepare = make_column_transformer((numbers, loans.INTERVAL), (levels, loans.NOMINAL), sparse_threshold=0)
    return make_pipeline(prepare, estimator)


def build_text_example(folder: Path) -> None:
    training = messages.generate(2000, seed=1)
    model = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=500))
    joblib.dump(model.fit(training["MESSAGE"], training["KIND"]), folder / "complaints.joblib")
    messages.generate(20, seed=2).to_csv(folder / "messages.csv", index=False)


def build_image_example(folder: Path) -> None:
    pictures, labels = signals.generate(150, seed=1)
    model = LogisticRegression(C=0.02, max_iter=500).fit(pictures.reshape(len(pictures), -1) / 255, labels)
    joblib.dump(model, folder / "signals.joblib")
    (folder / "signals").mkdir(exist_ok=True)
    pictures, labels = signals.generate(3, seed=2)
    files = [f"signals/{label}.png" for label in labels]
    for file, picture in zip(files, pictures, strict=True):
        (folder / file).write_bytes(signals.png(picture))
    pd.DataFrame({"PICTURE": labels, "FILE": files}).to_csv(folder / "signals.csv", index=False)


def write_accounts(folder: Path) -> None:
    accounts.generate().to_csv(folder / "accounts.csv", index=False)


STEPS = [write_loans, write_accounts, train_loan_models, build_text_example, build_image_example]


def build(folder: Path = FOLDER) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "README.txt").write_text(NOTICE, encoding="utf-8")
    for step in STEPS:
        step(folder)
    print(f"Wrote synthetic sample data and models to {folder}")


if __name__ == "__main__":
    build(*map(Path, sys.argv[1:2]))
