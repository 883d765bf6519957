"""The reference rows that a query's score is compared with."""

from __future__ import annotations

import numpy as np

from lime_cli.effects.background import Sample, across, refused_when_missing, score, usable_rows
from lime_cli.rows import Floats, Ints, Rows
from lime_cli.setting import Setting
from lime_cli.spec.effects import Cutoff

# Where the baseline must be scored again for each query, it has at most this many rows.
_MOST_ROWS_FOR_EACH_QUERY = 10_000


class Baseline:
    """Columns that are not inputs keep the query's values. Without any, all queries share a baseline."""

    def __init__(self, setting: Setting, cutoff: Cutoff | None, query: Rows) -> None:
        """Any query will do: it only shows which columns there are."""
        self.setting, self._query = setting, query
        self._is_shared = not _held_columns(setting, query)
        self.refused = refused_when_missing(setting, query)
        if cutoff is None:
            self.refused &= set(setting.listed)
        places = usable_rows(setting, self.refused)
        places = self._near(cutoff, places) if cutoff else places
        self.sample = Sample.of(
            setting, places, len(places) if self._is_shared else _MOST_ROWS_FOR_EACH_QUERY
        )
        self.shares = self.sample.weights / self.sample.weights.sum()
        self.columns = {name: self.sample.rows.columns[name] for name in setting.listed}
        self._shared_scores = self._score_once() if self._is_shared else None

    def scores(self, queries: Rows) -> Floats:
        """Of shape (queries or 1, rows, targets)."""
        if self._shared_scores is not None:
            return self._shared_scores
        places = np.arange(len(self.sample))
        varied = {name: across(column, places) for name, column in self.columns.items()}
        return score(self.setting, queries.vary(len(places), varied))

    def _score_once(self) -> Floats:
        rows = Rows((len(self.sample), 1), {**self._query.columns, **self.columns})
        return score(self.setting, rows).swapaxes(0, 1)

    def _near(self, cutoff: Cutoff, places: Ints) -> Ints:
        """The nearest share of the rows, and any that are just as near as the last of them."""
        scores = score(self.setting, Rows.from_frame(self.setting.reference.iloc[places]))[:, 0, 0]
        if not scores.min() <= cutoff.cutoff <= scores.max():
            message = f"the reference rows score from {scores.min():.4g} to {scores.max():.4g}"
            raise self.setting.plan.refuse("reasons.baseline", f"{message}; choose a cutoff in that range")
        distances = np.abs(scores - cutoff.cutoff)
        order = np.argsort(distances)
        covered = np.cumsum(self.setting.weights[places][order])
        reach = distances[order[np.searchsorted(covered, cutoff.share * covered[-1] * (1 - 1e-12))]]
        return np.asarray(places[distances <= reach + 1e-12 * np.abs(scores).max()])


def _held_columns(setting: Setting, query: Rows) -> set[str]:
    spec = setting.plan.spec
    dummies = [name for group in spec.input if group.one_hot for name in group.variables]
    idle = {name.casefold() for name in (*dummies, spec.data and spec.data.prediction) if name}
    return {name for name in query.columns if name not in setting.listed and name.casefold() not in idle}
