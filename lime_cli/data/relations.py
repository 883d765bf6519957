"""Finding columns that are the ratio, product, sum or difference of two others."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lime_cli.data.rules import Derived, SpecialCodes
from lime_cli.rows import Floats
from lime_cli.spec.formulas import parse, quoted

_OPERATORS = {"/": np.divide, "*": np.multiply, "+": np.add, "-": np.subtract}
_FEWEST_ROWS, _FEWEST_VALUES, _SCREENED_ROWS, _MOST_COLUMNS = 20, 10, 6, 300


def find_relations(reference: pd.DataFrame, codes: SpecialCodes) -> list[Derived]:
    """Three tied columns give one formula, for the ratio that has fractions or else the last column."""
    names = [name for name in reference.select_dtypes(float) if reference[name].nunique() >= 3]
    values = {name: reference[name].to_numpy() for name in names[:_MOST_COLUMNS]}
    by_columns: dict[frozenset[str], list[Derived]] = {}
    for name, text in _candidates(values, codes):
        column = Derived(name, parse(text), codes).fitted_to(values, values[name])
        if not column.contradicts(values, values[name]).any():
            by_columns.setdefault(frozenset((name, *column.formula.names)), []).append(column)

    def likelihood(column: Derived) -> tuple[bool, int]:
        return bool((values[column.name] % 1 > 0).any()) and "/" in column.formula.text, names.index(
            column.name
        )

    found: dict[str, Derived] = {}
    for column in sorted(
        (max(forms, key=likelihood) for forms in by_columns.values()), key=lambda c: likelihood(c)[1]
    ):
        if column.name not in {*found, *(name for other in found.values() for name in other.formula.names)}:
            found[column.name] = column
    return list(found.values())


def _candidates(values: dict[str, Floats], codes: SpecialCodes) -> Iterator[tuple[str, str]]:
    """Formulas that roughly hold in a few rows, which is quick to tell for every pair of columns."""
    if len(names := list(values)) < 3:
        return
    table = np.column_stack(
        [np.where(np.isin(v, codes.get(name, ())), np.nan, v) for name, v in values.items()]
    )
    fullest = np.argsort((np.isnan(table) | (table == 0)).sum(axis=1), kind="stable")
    for result, name in enumerate(names):
        rows = fullest[np.isfinite(table[fullest, result]) & (table[fullest, result] != 0)]
        if len(rows) < _FEWEST_ROWS or len(np.unique(table[rows, result])) < _FEWEST_VALUES:
            continue
        slack = 0.02 * np.abs(table[rows, result]).mean()
        for symbol, operator in _OPERATORS.items():
            first, second = np.nonzero(~np.eye(len(names), dtype=bool))
            kept = (first != result) & (second != result) & ((first < second) | (symbol in "/-"))
            first, second = first[kept], second[kept]
            for row in table[rows[:_SCREENED_ROWS]]:
                with np.errstate(all="ignore"):
                    kept = np.abs(operator(row[first], row[second]) - row[result]) <= slack
                first, second = first[kept], second[kept]
            for a, b in zip(first.tolist(), second.tolist(), strict=True):
                yield name, f"{quoted(names[a])} {symbol} {quoted(names[b])}"
