"""A pipeline's column-wise steps, without repeating them for every row.

Numbers go through the arithmetic that `steps` has traced. Each level, and the missing value, goes once
through the model's own steps, and is looked up from then on.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.models.fast.steps import Feature, Unsupported, trace
from lime_cli.models.foreign import foreign_code
from lime_cli.models.frames import build_frame
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Codes, Column, Floats, Ints, Numbers, Objects, Rows

Key = tuple[type, Any]

# Past this, some libraries refuse a number and others take it for infinity.
LARGEST = float(np.finfo(np.float32).max)
_MOST_TABLE_CELLS = 1 << 24
_MOST_NUMBERS_AS_LEVELS = 2000


@dataclass(frozen=True, eq=False)
class Table:
    """One input's features for each of its levels. The same levels give the same object again."""

    features: Ints
    values: Floats  # (levels, features)


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows as the final estimator sees them, still in compact form."""

    shape: tuple[int, int]
    width: int
    # Features by position. They are computed on demand, so that each is used while it is in the cache.
    numbers: dict[int, Callable[[], Floats]]
    # The other features: a table, and the codes that pick its rows.
    lookups: list[tuple[Table, Ints]]

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    def dense(self) -> Floats:
        matrix = np.empty((self.width, *self.shape))
        for position, feature in self.numbers.items():
            matrix[position] = feature()
        for table, codes in self.lookups:
            picks = np.broadcast_to(codes, self.shape).astype(np.intp)
            for position, values in zip(table.features, table.values.T, strict=True):
                values.take(picks, out=matrix[position], mode="clip")  # other modes write to a buffer first
        return matrix.reshape(self.width, -1).T

    def sparse(self) -> Any:
        numbers = np.array([self.flat(feature()) for feature in self.numbers.values()])
        blocks = [sparse.csr_matrix(numbers.T)] if self.numbers else []
        blocks += [sparse.csr_matrix(table.values)[self.flat(codes)] for table, codes in self.lookups]
        positions = [*self.numbers, *(at for table, _ in self.lookups for at in table.features)]
        return sparse.hstack(blocks, format="csr")[:, np.argsort(positions)].sorted_indices()

    def flat(self, grid: Any) -> Any:
        return np.broadcast_to(grid, self.shape).ravel()


class Preparation:
    """The longest run of a model's first steps whose behaviour is known."""

    def __init__(self, model: Model, steps: Sequence[Any], names: Sequence[str]) -> None:
        self.model = model
        self.steps: list[Any] = []
        self.obstacle = ""  # why the run ends before the last of the steps
        keys = range(model.width) if model.width else names
        self.features = [Feature(at, None if key in model.categorical else ()) for at, key in enumerate(keys)]
        try:
            for step in steps:
                self.features = trace(step, self.features)
                self.steps.append(step)
        except Unsupported as obstacle:
            self.obstacle = str(obstacle)
        sources = np.array([feature.source for feature in self.features])
        self._inputs = {
            name: _Input(np.flatnonzero(sources == at), self.features)
            for at, name in enumerate(names)
            if name not in model.unused
        }
        self._lock = threading.Lock()  # a cluster worker's threads share the tables

    def transform(self, rows: Rows) -> Any:
        """What the steps themselves make of the rows."""
        data = build_frame(self.model, rows)
        if self.steps and self.model.width:
            data = data.to_numpy()
        for step in self.steps:
            data = step.transform(data)
        return data

    def prepare(self, rows: Rows) -> Prepared:
        """Raises Unsupported for rows that the model may refuse."""
        columns = {name: known.recode(rows.columns[name]) for name, known in self._inputs.items()}
        prepared = Prepared(rows.shape, len(self.features), {}, [])
        with self._lock:
            self._learn(rows, columns)
            for known, column in zip(self._inputs.values(), columns.values(), strict=True):
                if isinstance(column, Numbers):
                    prepared.numbers.update(known.numbers(column.values))
                elif len(known.positions):
                    prepared.lookups.append((known.table(column.levels), column.codes))
        return prepared

    def is_exact(self, rows: Rows) -> bool:
        """Whether the features equal the steps' own. A wrong last bit would rarely show in a prediction."""
        few = _corner(rows, _MOST_TABLE_CELLS // 4 // len(self.features))
        return np.array_equal(self.prepare(few).dense(), as_matrix(self.transform(few)), equal_nan=True)

    def _learn(self, rows: Rows, columns: Mapping[str, Column]) -> None:
        """Send the levels that are new through the model, with the other inputs as in the first row."""
        found = {name: self._inputs[name].new_codes(column) for name, column in columns.items()}
        new = {name: codes for name, codes in found.items() if len(codes)}
        if not new:
            return
        count = max(map(len, new.values()))
        if count * len(self.features) > _MOST_TABLE_CELLS:
            raise Unsupported("an input has too many levels")
        varied = {
            name: _with_codes(columns[name], np.resize(codes, (1, count))) for name, codes in new.items()
        }
        matrix = self._features(_corner(rows, 1).vary(count, varied))
        for name, codes in new.items():
            column = columns[name]
            self._inputs[name].remember(
                column.levels[codes] if isinstance(column, Codes) else [np.nan], matrix
            )

    def _features(self, rows: Rows) -> Floats:
        try:
            ModelScorer(self.model, []).score(rows)  # only the whole model knows what it refuses
            with foreign_code("The features are not all numbers"):
                matrix = as_matrix(self.transform(rows))
        except ModelError as error:
            raise Unsupported("some values do not turn into numbers that the model takes") from error
        _checked_extremes(matrix)
        return matrix


class _Input:
    """The features of one of the model's inputs."""

    def __init__(self, positions: Ints, features: Sequence[Feature]) -> None:
        self.positions = positions
        self._operations = [features[position].operations for position in positions]
        self._known: dict[Key, Floats] = {}
        self._last: tuple[list[Key], Table] | None = None

    def recode(self, column: Column) -> Column:
        """Numbers that meet an encoder are levels."""
        if isinstance(column, Codes) or None not in self._operations:
            return column
        codes, levels = pd.factorize(column.values.ravel(), use_na_sentinel=False)
        if len(levels) > _MOST_NUMBERS_AS_LEVELS:
            raise Unsupported("an interval input is encoded as if it were nominal")
        typed = levels.astype(int if column.whole and (levels % 1 == 0).all() else float)
        return Codes(codes.reshape(column.values.shape), typed.astype(object))

    def new_codes(self, column: Column) -> Ints:
        """The levels in use that have not been through the model. For numbers, 0 stands for missing."""
        if len(self._known) * (len(self.positions) + 100) > _MOST_TABLE_CELLS:  # ids, say: keep memory flat
            self._known, self._last = {}, None
        if isinstance(column, Numbers):
            return np.flatnonzero(_key(np.nan) not in self._known and np.isnan(column.values.min()))
        new = np.array([_key(level) not in self._known for level in column.levels])
        if new.any():  # usually just the missing level at the end, which no row has
            new[column.codes.max() + 1 :] = False
        if new.any():
            new &= np.bincount(column.codes.ravel(), minlength=len(new)) > 0
        return np.flatnonzero(new)

    def remember(self, levels: Iterable[Any], matrix: Floats) -> None:
        self._known.update(zip(map(_key, levels), matrix[:, self.positions], strict=False))
        self._last = None

    def table(self, levels: Objects) -> Table:
        keys = list(map(_key, levels))
        if self._last is None or self._last[0] != keys:
            unused = next(iter(self._known.values()))
            self._last = keys, Table(self.positions, np.array([self._known.get(k, unused) for k in keys]))
        return self._last[1]

    def numbers(self, values: Floats) -> dict[int, Callable[[], Floats]]:
        extremes = _checked_extremes(values)
        for index in range(len(self.positions)):
            _checked_extremes(self._compute(index, extremes, np.nan))
        missing = self._known.get(_key(np.nan), np.full(len(self.positions), np.nan))
        return {int(at): partial(self._compute, i, values, missing[i]) for i, at in enumerate(self.positions)}

    def _compute(self, index: int, values: Floats, if_missing: float) -> Floats:
        missing = np.isnan(values)
        for operation in self._operations[index] or ():
            values = operation(values)
        return np.where(missing, if_missing, values) if missing.any() else values


def as_matrix(data: Any) -> Floats:
    """A step's output as plain numbers. The boosting libraries read a pandas categorical as its codes."""
    if isinstance(data, pd.DataFrame):
        return np.column_stack([_as_numbers(values) for _, values in data.items()])
    return np.asarray(data.toarray() if sparse.issparse(data) else data, dtype=np.float64)


def _as_numbers(values: pd.Series) -> Any:
    if isinstance(values.dtype, pd.CategoricalDtype):
        return np.where(values.isna(), np.nan, values.cat.codes)
    return values.to_numpy(dtype=np.float64)


def _key(level: Any) -> Key:
    """Keeps 1 and True apart, and makes one NaN equal to another."""
    return type(level), level if level == level else None


def _with_codes(column: Column, codes: Ints) -> Column:
    return Codes(codes, column.levels) if isinstance(column, Codes) else Numbers(np.full((1, 1), np.nan))


def _corner(rows: Rows, count: int) -> Rows:
    """At most `count` rows: the first samples of the first queries."""
    samples = min(count, rows.shape[1])
    queries = min(count // samples, rows.shape[0])
    columns: dict[str, Column] = {
        name: Numbers(column.values[:queries, :samples], whole=column.whole)
        if isinstance(column, Numbers)
        else Codes(column.codes[:queries, :samples], column.levels)
        for name, column in rows.columns.items()
    }
    return Rows((queries, samples), columns)


def _checked_extremes(values: Floats) -> Floats:
    extremes = np.array([np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)])
    if (np.abs(extremes) > LARGEST).any():
        raise Unsupported("some values are infinite or huge")
    return extremes
