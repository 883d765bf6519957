"""A pipeline's column-wise steps, without repeating them for every row.

Numbers go through the arithmetic that `steps` has traced. Each level, and the missing value, goes once
through the model's own steps, and is looked up from then on.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lime_cli.errors import ModelError
from lime_cli.models.base import Model
from lime_cli.models.fast.grids import END, Grids, Parts
from lime_cli.models.fast.steps import (
    DOUBLE,
    Feature,
    Unsupported,
    in_one_array,
    in_one_call,
    model_input,
    trace,
)
from lime_cli.models.foreign import foreign_code
from lime_cli.models.frames import build_frame
from lime_cli.models.scorer import ModelScorer
from lime_cli.rows import Bools, Codes, Column, Floats, Ints, Numbers, Objects, Rows

Key = tuple[type, Any]

# Past this, some libraries refuse a number and others take it for infinity.
LARGEST = float(np.finfo(np.float32).max)
_MOST_TABLE_CELLS = 1 << 24
_MOST_NUMBERS_AS_LEVELS = 2000
_VALUES_AT_ONCE = 1 << 14
_FEW_VALUES = 1500  # for which a call of NumPy takes longer than its work
# The calls for one batch of queries may each list the levels in another way.
TABLES_KEPT = 4


@dataclass(frozen=True, eq=False)
class LevelTable:
    """One input's features for each of its levels. The same levels give the same object again."""

    features: Ints
    values: Floats  # (levels, features)
    is_known: Bools  # the other levels have not been through the model, and no row may have them
    moved: dict[int, LevelTable] = field(default_factory=dict)  # copies, for when features are put in front

    def times(self, weights: Floats) -> Floats:
        """Each level's features times their rows of `weights`. BLAS would round by the number of levels."""
        return np.asarray(sparse.csr_matrix(self.values) @ weights[self.features])


@dataclass(frozen=True, eq=False)
class Prepared:
    """Rows as the final estimator sees them, still in compact form."""

    width: int
    # A column for the feature at each of `positions`, then a column of codes for each of `tables`.
    grids: Grids
    positions: tuple[int, ...]
    tables: tuple[LevelTable, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.grids.shape

    @property
    def count(self) -> int:
        return self.shape[0] * self.shape[1]

    def after(self, features: Sequence[Floats]) -> Prepared:
        """These rows, with other features in front."""
        count = len(features)
        columns = [Parts.dense(values.reshape(self.shape)) for values in features]
        positions = (*range(count), *(count + at for at in self.positions))
        tables = tuple(_moved(table, count) for table in self.tables)
        grids = Grids.pack(self.shape, [*columns, *self.grids.columns()])
        return Prepared(count + self.width, grids, positions, tables)

    def dense(self) -> Floats:
        matrix, columns = np.empty((self.width, *self.shape)), iter(self.grids.columns())
        for position in self.positions:
            matrix[position] = next(columns).grid(self.shape)
        for table, codes in zip(self.tables, columns, strict=True):
            picks = np.broadcast_to(codes.grid(self.shape), self.shape).astype(np.intp)
            for position, values in zip(table.features, table.values.T, strict=True):
                values.take(picks, out=matrix[position], mode="clip")  # other modes write to a buffer first
        return matrix.reshape(self.width, -1).T

    def sparse(self) -> Any:
        numbers, codes = np.split(
            self.grids.written_out().data.reshape(-1, self.count), [len(self.positions)]
        )
        blocks = [sparse.csr_matrix(numbers.T)] if self.positions else []
        for table, picks in zip(self.tables, codes.astype(np.intp), strict=True):
            blocks.append(sparse.csr_matrix(table.values)[picks])
        positions = [*self.positions, *(at for table in self.tables for at in table.features)]
        return sparse.hstack(blocks, format="csr")[:, np.argsort(positions)].sorted_indices()


def _moved(table: LevelTable, count: int) -> LevelTable:
    if count not in table.moved:
        table.moved[count] = LevelTable(table.features + count, table.values, table.is_known)
    return table.moved[count]


class Preparation:
    """The longest run of a model's first steps whose behaviour is known."""

    def __init__(self, model: Model, steps: Sequence[Any], names: Sequence[str]) -> None:
        self.model = model
        self.steps: list[Any] = []
        self.obstacle = ""  # why the run ends before the last of the steps
        keys = range(model.width) if model.width else names
        inputs = [
            model_input(at, key in model.categorical, model.dtypes.get(name, DOUBLE))
            for at, (key, name) in enumerate(zip(keys, names, strict=True))
        ]
        self.features = in_one_array(inputs) if model.width else inputs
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
        self._arithmetic = lru_cache(TABLES_KEPT)(
            lambda at: in_one_call([self.features[each] for each in at])
        )
        self._seen_missing: set[str] = set()
        self._if_missing = np.full(len(self.features), np.nan)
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
        numbers: dict[str, Parts] = {}
        codes: dict[str, Parts] = {}
        levels: dict[str, Objects] = {}
        for name, known in self._inputs.items():
            column = rows.columns[name]
            if isinstance(column, Codes):
                codes[name], levels[name] = Parts.of(column), column.levels
            elif known.is_encoded:
                codes[name], levels[name] = _as_levels(column)
            else:
                numbers[name] = Parts.of(column)
        features = [(name, at) for name in numbers for at in self._inputs[name].positions]
        looked_up = [name for name in codes if self._inputs[name].positions]
        grids = Grids.pack(
            rows.shape, [*(numbers[name] for name, _ in features), *(codes[name] for name in looked_up)]
        )
        positions = tuple(at for _, at in features)
        missing = self._compute(grids, positions)
        owners = np.searchsorted(grids.layout[:, END], missing, side="right")
        gaps = {features[at][0] for at in np.flatnonzero(np.bincount(owners))}
        # The model may refuse the values of an input even if it makes no feature of them.
        idle = (name for name in numbers if not self._inputs[name].positions)
        gaps.update(name for name in idle if len(_find_missing(numbers[name].flat())))
        with self._lock:
            new = {name: self._inputs[name].new_levels(levels[name], codes[name]) for name in codes}
            self._learn(rows, new, sorted(gaps - self._seen_missing))
            tables = tuple(self._inputs[name].table(levels[name]) for name in looked_up)
        if len(missing):
            grids.data[missing] = self._if_missing.take(positions)[owners]
        return Prepared(len(self.features), grids, positions, tables)

    def _compute(self, grids: Grids, positions: tuple[int, ...]) -> Ints:
        """Turn the first columns into features, a cache full at a time. Returns where values are missing."""
        bounds = [0, *grids.layout[: len(positions), END].tolist()]
        missing: list[Ints] = [np.empty(0, np.intp)]
        first, together = 0, self._arithmetic(positions)
        for end in range(1, len(bounds)):
            if bounds[end] - bounds[first] >= _VALUES_AT_ONCE or end == len(positions):
                values = grids.data[bounds[first] : bounds[end]]
                missing.append(bounds[first] + _find_missing(values))
                if together is not None and len(values) < _FEW_VALUES * (end - first):
                    sizes = np.diff(bounds[first : end + 1])
                    for stage in together:
                        stage.function(values, stage.operands[first:end].repeat(sizes), out=values)
                else:
                    for at in range(first, end):
                        self.features[positions[at]].compute(grids.data[bounds[at] : bounds[at + 1]])
                values[missing[-1] - bounds[first]] = 0
                _find_missing(values)
                first = end
        return np.concatenate(missing)

    def is_exact(self, rows: Rows) -> bool:
        """Whether the features equal the steps' own. A wrong last bit would rarely show in a prediction."""
        few = rows.first(_MOST_TABLE_CELLS // 4 // len(self.features))
        return np.array_equal(self.prepare(few).dense(), as_matrix(self.transform(few)), equal_nan=True)

    def _learn(self, rows: Rows, levels: Mapping[str, Objects], gaps: Sequence[str]) -> None:
        """Send new levels and missing numbers through the model, with other inputs as in the first row."""
        new = {name: found for name, found in levels.items() if len(found)}
        if not new and not gaps:
            return
        count = max(map(len, new.values()), default=1)
        if count * len(self.features) > _MOST_TABLE_CELLS:
            raise Unsupported("an input has too many levels")
        varied: dict[str, Column] = dict.fromkeys(gaps, Numbers(np.full((1, 1), np.nan)))
        varied |= {name: Codes(np.arange(count)[None] % len(found), found) for name, found in new.items()}
        matrix = self._features(rows.first(1).vary(count, varied))
        for name, found in new.items():
            self._inputs[name].remember(found, matrix)
        for name in gaps:
            positions = self._inputs[name].positions
            self._if_missing[positions] = matrix[0, positions]
        self._seen_missing.update(gaps)

    def _features(self, rows: Rows) -> Floats:
        try:
            ModelScorer(self.model, []).score(rows)  # only the whole model knows what it refuses
            with foreign_code("The features are not all numbers"):
                matrix = as_matrix(self.transform(rows))
        except ModelError as error:
            raise Unsupported("some values do not turn into numbers that the model takes") from error
        _find_missing(matrix.ravel())
        return matrix


class _Input:
    """The features of one of the model's inputs."""

    def __init__(self, positions: Ints, features: Sequence[Feature]) -> None:
        self.positions: list[int] = positions.tolist()
        self.is_encoded = any(features[position].operations is None for position in positions)
        self._known: dict[Key, Floats] = {}
        self._tables: dict[tuple[Key, ...], LevelTable] = {}
        self._last: tuple[Objects, LevelTable] | None = None

    def new_levels(self, levels: Objects, codes: Parts) -> Objects:
        """The levels in use that have not been through the model."""
        if len(self._known) * (len(self.positions) + 100) > _MOST_TABLE_CELLS:  # ids, say: keep memory flat
            self._known, self._tables, self._last = {}, {}, None
        new = ~self.table(levels).is_known
        if new.any():  # usually just the missing level at the end, which no row has
            new &= np.bincount(codes.flat(), minlength=len(new)) > 0
        return levels[new]

    def remember(self, levels: Iterable[Any], matrix: Floats) -> None:
        self._known.update(zip(map(_key, levels), matrix[:, self.positions], strict=False))
        self._tables, self._last = {}, None

    def table(self, levels: Objects) -> LevelTable:
        if self._last is None or self._last[0] is not levels:
            keys = tuple(map(_key, levels))
            table = self._tables.pop(keys, None) or self._tabulate(keys)
            if len(self._tables) >= TABLES_KEPT:
                del self._tables[next(iter(self._tables))]
            self._tables[keys], self._last = table, (levels, table)
        return self._last[1]

    def _tabulate(self, keys: Sequence[Key]) -> LevelTable:
        unused = next(iter(self._known.values()), np.zeros(len(self.positions)))
        values = np.array([self._known.get(key, unused) for key in keys])
        return LevelTable(np.array(self.positions), values, np.array([key in self._known for key in keys]))


def _as_levels(column: Numbers) -> tuple[Parts, Objects]:
    """Numbers that meet an encoder are levels."""
    parts = Parts.of(column)
    codes, levels = pd.factorize(parts.flat(), sort=True, use_na_sentinel=False)
    if len(levels) > _MOST_NUMBERS_AS_LEVELS:
        raise Unsupported("an interval input is encoded as if it were nominal")
    typed = levels.astype(int if column.whole and (levels % 1 == 0).all() else float)
    return parts.refilled(codes), typed.astype(object)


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


def _find_missing(values: Floats) -> Ints:
    """Where the NaNs are. Raises Unsupported for numbers that a model may refuse."""
    if np.dot(values, values) <= LARGEST**2:  # one quick pass settles the usual case
        return np.empty(0, np.intp)
    if (np.abs(values) > LARGEST).any():
        raise Unsupported("some values are infinite or huge")
    return np.flatnonzero(np.isnan(values))
