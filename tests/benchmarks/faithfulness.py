"""The default explanation and `lime`'s, judged against the model on gap, slopes and ranking together."""

import joblib
import numpy as np
import pandas as pd
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.svm import SVR
from xgboost import XGBClassifier, XGBRegressor

import lime_cli
from tests.benchmarks.measure import print_table
from tests.benchmarks.models import CACHE, data_path, fit_pipeline, load
from tests.peer import Peer

QUERIES = 30
# For a class, and for an amount.
KINDS = {
    "network": (MLPClassifier((64, 32), max_iter=60), MLPRegressor(hidden_layer_sizes=(64, 32), max_iter=60)),
    "forest": (
        RandomForestClassifier(min_samples_leaf=2),
        RandomForestRegressor(60, min_samples_leaf=3, max_features=0.4),
    ),
    "histogram": (HistGradientBoostingClassifier(), HistGradientBoostingRegressor()),
    "xgboost": (
        XGBClassifier(n_estimators=200, learning_rate=0.1, n_jobs=1),
        XGBRegressor(n_estimators=200, learning_rate=0.1, n_jobs=1),
    ),
    "smooth": (LogisticRegression(max_iter=1000), SVR(epsilon=0.15)),
}


def data_sets():
    """Inputs, and a class as 0 or 1 or an amount from 0 to 1."""
    yield "hmeq", *load("hmeq")
    yield "adult", *load("adult")
    bikes = pd.read_csv(data_path("bike_sharing.csv"))
    count = bikes.pop("count")
    yield "bikes", bikes.drop(columns=["casual", "registered", "date"]), count / count.max()
    birds = pd.read_csv(data_path("penguins.csv"))
    yield "penguins", birds.drop(columns="species"), (birds["species"] == "Chinstrap").astype(int)
    wide = pd.read_csv(data_path("communities_wide.csv"), index_col=0).reset_index(drop=True)
    yield "communities", wide.drop(columns="ViolentCrimesPerPop"), wide["ViolentCrimesPerPop"]


class Truth:
    """A model, rows that it was not fitted on, and what it does around them. Nothing here uses lime-cli."""

    def __init__(self, estimator, inputs, target):
        is_held_out = np.random.default_rng(0).random(len(inputs)) < 0.3
        self.reference, self.unseen = inputs[~is_held_out], inputs[is_held_out]
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=0)
        self.model = fit_pipeline(estimator, self.reference, target[~is_held_out])
        self.is_classifier = hasattr(self.model, "predict_proba")
        highest = np.argsort(-self.score(self.unseen))[: max(QUERIES, len(self.unseen) // 5)]
        self.queries = self.unseen.iloc[np.random.default_rng(1).permutation(highest)[:QUERIES]]
        self.shapley = np.array([self._shapley(query) for query in range(QUERIES)])
        self.moves = {name: self._moves(name) for name in inputs.select_dtypes("number")}

    def score(self, frame):
        return self.model.predict_proba(frame)[:, 1] if self.is_classifier else self.model.predict(frame)

    def mixed(self, query, rows, is_own):
        own = self.queries.iloc[query]
        columns = {
            name: np.where(is_own[:, place], own[name], rows[name].to_numpy())
            for place, name in enumerate(self.reference)
        }
        return self.score(pd.DataFrame(columns))

    def _shapley(self, query):
        """By sampled orderings, each with a reference row of its own."""
        inputs = self.reference.shape[1]
        draws, generator = max(16_000 // inputs, 300), np.random.default_rng(query)
        turns = generator.permuted(np.tile(np.arange(inputs), (draws, 1)), axis=1)
        is_own = (turns[:, None] < np.arange(inputs + 1)[:, None]).reshape(-1, inputs)
        rows = self.reference.iloc[generator.integers(len(self.reference), size=draws).repeat(inputs + 1)]
        steps = np.diff(self.mixed(query, rows, is_own).reshape(draws, -1))
        return np.take_along_axis(steps, turns, axis=1).mean(axis=0)

    def _moves(self, name):
        """The steps from q - d to q + d, and the real changes: two arrays (distances, queries)."""
        values, own = self.reference[name], self.queries[name].to_numpy(float)
        steps = np.array([0.3, 0.6, 0.9])[:, None] * values.std()
        low, high = ((own + sign * steps).clip(values.min(), values.max()) for sign in (-1, 1))
        changes = [
            self.score(self.queries.assign(**{name: b})) - self.score(self.queries.assign(**{name: a}))
            for a, b in zip(low, high, strict=True)
        ]
        return np.nan_to_num(high - low), np.array(changes)

    def skill(self, slopes):
        misses = sum(
            ((real - step * slopes[name].to_numpy()) ** 2).sum() for name, (step, real) in self.moves.items()
        )
        return 1 - misses / sum((real**2).sum() for _, real in self.moves.values())

    def fall(self, contributions):
        """The mean fall in score when each query's three largest contributors take reference values."""
        rows, falls = self.reference.sample(200, random_state=0), []
        for query, score in enumerate(self.score(self.queries)):
            is_own = np.ones(rows.shape, bool)
            is_own[:, np.argsort(-contributions[query])[:3]] = False
            falls.append(score - self.mixed(query, rows, is_own).mean())
        return np.mean(falls)

    def measures(self, gaps, slopes, contributions):
        lost = contributions[np.arange(QUERIES), self.shapley.argmax(axis=1)] <= 0
        return {
            "Gap": np.abs(gaps).mean(),
            "Slope skill": np.nan if slopes is None else self.skill(slopes),
            "Deletion": self.fall(contributions) / self.fall(self.shapley),
            "Lost": lost.mean(),
        }

    def spec(self, queries):
        target = {"predictedTarget": 1} if self.is_classifier else {}
        return {
            "data": queries,
            "referenceData": self.reference,
            "model": self.model,
            "nThreads": 1,
            **target,
        }


def truths():
    for data_set, inputs, target in data_sets():
        for kind, estimators in KINDS.items():
            if not (path := CACHE / f"truth-{data_set}-{kind}.joblib").exists():
                CACHE.mkdir(parents=True, exist_ok=True)
                joblib.dump(Truth(estimators[target.nunique() > 2], inputs, target), path)
            yield f"{data_set}, {kind}", joblib.load(path)


def by_input(result, column, names):
    table = result["parameter_estimates"]
    return table.pivot_table(column, "QueryID", "Variable", "sum", sort=False)[list(names)]


def ours(truth, **options):
    result = lime_cli.run(truth.spec(truth.queries) | options)
    fit = result["explainer_fidelity"]
    slopes, shares = (
        by_input(result, name, truth.reference) for name in ("Estimate", "CenteredContribution")
    )
    return truth.measures(fit["ExplainerPrediction"] - fit["ModelPrediction"], slopes, shares.to_numpy())


def theirs(truth, **settings):
    """A bin's or a level's weight is its contribution. A slope's is the weight times the standard score."""
    predict = truth.model.predict_proba if truth.is_classifier else truth.model.predict
    peer = Peer(predict, truth.reference, classes=(1,) * truth.is_classifier, **settings)
    rows, scaler = peer.encode(truth.queries), peer.explainer.scaler
    found = [peer.explain(row) for row in rows]
    weights = np.array([[dict(one.local_exp[1])[at] for at in range(rows.shape[1])] for one in found])
    gaps = [one.local_pred[0] for one in found] - truth.score(peer.decode(rows))
    if peer.explainer.discretizer:
        return truth.measures(gaps, None, weights)
    offsets = np.where(
        [name in peer.levels for name in peer.columns], 1, (rows - scaler.mean_) / scaler.scale_
    )
    return truth.measures(
        gaps, pd.DataFrame(weights / scaler.scale_, columns=peer.columns), weights * offsets
    )


def rows_scored(truth):
    """What one more query costs a model that is only a function."""
    counts = []
    for queries in (truth.queries[:10], truth.queries):
        sizes = []
        spec = {"model": lambda frame, sizes=sizes: sizes.append(len(frame)) or truth.score(frame)}
        lime_cli.run(truth.spec(queries) | spec | {"predictedTarget": "score"})
        counts.append(sum(sizes))
    return (counts[1] - counts[0]) / (QUERIES - 10)


def flagged(truth):
    """On unseen rows of any score: each one's flags, and its errors in standard deviations of the scores."""
    fit = lime_cli.run(truth.spec(truth.unseen[:200]))["explainer_fidelity"]
    errors = pd.DataFrame(
        {"Gap": (fit["ExplainerPrediction"] - fit["ModelPrediction"]).abs(), "ProbeRMSE": fit["ProbeRMSE"]}
    )
    return (errors / truth.score(truth.reference).std()).assign(Flagged=fit["Flags"] != "")


def _shown(measures):
    formats = {
        "Gap": "{:.4f}",
        "Slope skill": "{:.2f}",
        "Deletion": "{:.3f}",
        "Lost": "{:.1%}",
        "Flagged": "{:.1%}",
    }
    return {
        name: formats.get(name, "{:.0f}").format(value).replace("nan", "") for name, value in measures.items()
    }


def main():
    tools = {
        "lime-cli": ours,
        "`lime`, default": lambda truth: theirs(
            truth, discretize_continuous=True, feature_selection="auto", sample_around_instance=False
        ),
        "`lime`, fastest": theirs,
    }
    found, cases, fits = {tool: [] for tool in tools}, [], []
    for name, truth in truths():
        for tool, measure in tools.items():
            found[tool].append(measure(truth))
        fits.append(flagged(truth))
        more = {"Flagged": fits[-1]["Flagged"].mean(), "Rows": rows_scored(truth)}
        cases.append({"Case": name, **_shown(found["lime-cli"][-1] | more)})
    print_table("Each case", cases)
    frames = {tool: pd.DataFrame(measures) for tool, measures in found.items()}
    worst = {tool: _shown(frame.min())["Slope skill"] for tool, frame in frames.items()}
    print_table(
        "Means", [{"Tool": t, **_shown(f.mean()), "Worst skill": worst[t]} for t, f in frames.items()]
    )
    groups = pd.concat(fits).groupby("Flagged")
    print_table(
        "Mean errors, in standard deviations of the scores",
        groups.mean().round(3).assign(Queries=groups.size()).reset_index(),
    )
