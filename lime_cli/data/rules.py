"""What ties columns together: those derived from others, and the constraints that every row meets."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd

from lime_cli.rows import Bools, Column, Floats, Numbers, Rows
from lime_cli.spec.formulas import Formula

_OPERATIONS: dict[object, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{"abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "min": np.minimum, "max": np.maximum},
}
_SINGLE_PRECISION = 1e-6
_MOST_DIGITS = 8

SpecialCodes = Mapping[str, Sequence[float]]  # the special codes of each column
Values = Mapping[str, Floats]


def _evaluate(node: ast.expr, operands: Sequence[Floats]) -> Any:
    match node:
        case ast.Name(name):
            return operands[int(name[1:])]
        case ast.BinOp(left, op, right):
            return _OPERATIONS[type(op)](_evaluate(left, operands), _evaluate(right, operands))
        case ast.UnaryOp(op, operand):
            return _OPERATIONS[type(op)](_evaluate(operand, operands))
        case ast.Call(ast.Name(name), arguments):
            return _OPERATIONS[name.lower()](*(_evaluate(argument, operands) for argument in arguments))
    return np.float64(ast.literal_eval(node))


def _amounts(formula: Formula, values: Values, codes: SpecialCodes) -> list[Floats]:
    """The formula's columns, in which a special code is as good as missing."""
    return [
        np.where(np.isin(values[name], codes[name]), np.nan, values[name])
        if codes.get(name)
        else values[name]
        for name in formula.names
    ]


@dataclass(frozen=True, eq=False)
class Derived:
    name: str
    formula: Formula
    codes: SpecialCodes
    digits: int | None = None  # that it is rounded to
    undefined: float = np.nan  # what it holds where a source has no amount, or the arithmetic no result

    def compute(self, values: Values) -> Floats:
        with np.errstate(all="ignore"):
            result = _evaluate(self.formula.tree, _amounts(self.formula, values, self.codes))
            result = result if self.digits is None else np.round(result, self.digits)
        return np.where(np.isfinite(result), result, self.undefined)

    def contradicts(self, values: Values, stored: Floats) -> Bools:
        """Programs round a half in different ways, so one unit in the last digit is allowed there."""
        exact = replace(self, digits=None).compute(values)
        slack = 0 if self.digits is None else 0.5001 * 10.0**-self.digits
        stored = np.where(np.isinf(stored), np.nan, stored)
        return ~np.isclose(stored, exact, rtol=_SINGLE_PRECISION, atol=slack + 1e-9, equal_nan=True)

    def fitted_to(self, values: Values, stored: Floats) -> Derived:
        """With the rounding, and the stand-in for no result, that the stored column shows."""
        is_undefined = np.isnan(self.compute(values))
        stand_ins = pd.Series(stored[is_undefined]).replace([np.inf, -np.inf], np.nan).mode(dropna=False)
        known = stored[~is_undefined & np.isfinite(stored)]
        is_rounded = (np.allclose(known, known.round(n), rtol=1e-7, atol=0) for n in range(_MOST_DIGITS))
        digits = next((count for count, holds in enumerate(is_rounded) if holds), None)
        undefined = float(stand_ins.iloc[0]) if len(stand_ins) else np.nan
        # The simplest reading that fits wins. Some programs do arithmetic on the codes themselves.
        readings = [
            replace(self, codes=codes, digits=rounding, undefined=stand_in)
            for codes, stand_in in ((self.codes, undefined), ({}, np.nan))
            for rounding in (None, digits)
        ]
        return min(readings, key=lambda reading: reading.contradicts(values, stored).sum())


@dataclass(frozen=True, eq=False)
class Rules:
    derived: tuple[Derived, ...] = ()  # each after those that it is computed from
    constraints: tuple[Formula, ...] = ()
    codes: SpecialCodes = field(default_factory=dict)

    @cached_property
    def sources(self) -> frozenset[str]:
        """The columns, other than derived ones, that any rule reads."""
        formulas = (*(column.formula for column in self.derived), *self.constraints)
        return frozenset().union(*map(self._sources_of, formulas))

    def _sources_of(self, formula: Formula) -> frozenset[str]:
        derived = {column.name: column.formula for column in self.derived}
        return frozenset().union(
            *(self._sources_of(derived[n]) if n in derived else {n} for n in formula.names)
        )

    @cached_property
    def _groups(self) -> list[tuple[frozenset[str], list[int]]]:
        """The columns that constraints tie together, directly or through others, and those constraints."""
        groups: list[tuple[frozenset[str], list[int]]] = []
        for place, constraint in enumerate(self.constraints):
            names, places = self._sources_of(constraint), [place]
            for group in [group for group in groups if group[0] & names]:
                groups.remove(group)
                names, places = names | group[0], places + group[1]
            groups.append((names, places))
        return groups

    def values(self, columns: Mapping[str, Column]) -> dict[str, Floats]:
        """Every column that a rule reads or makes."""
        values: dict[str, Any] = {name: columns[name].cells for name in self.sources}
        for column in self.derived:
            values[column.name] = column.compute(values)
        return values

    def derive(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        values = self.values(columns) if self.derived else {}
        return {column.name: Numbers(values[column.name]) for column in self.derived}

    def broken(self, rows: Rows) -> list[Bools]:
        """For each constraint, the rows that break it. One that lacks an amount breaks none."""
        values = self.values(rows.columns) if self.constraints else {}
        found = []
        codes = {
            **self.codes,
            **{c.name: [c.undefined] for c in self.derived if c.undefined < 0 or c.undefined > 0},
        }
        for constraint in self.constraints:
            tree = constraint.tree
            assert isinstance(tree, ast.Compare)
            with np.errstate(all="ignore"):
                operands = _amounts(constraint, values, codes)
                sides = [_evaluate(side, operands) for side in (tree.left, *tree.comparators)]
            breaks = [
                ~_OPERATIONS[type(op)](left, right) & ~np.isnan(left) & ~np.isnan(right)
                for left, op, right in zip(sides, tree.ops, sides[1:], strict=False)
            ]
            found.append(np.broadcast_to(reduce(np.logical_or, breaks), rows.shape))
        return found

    def is_impossible(self, rows: Rows) -> Bools:
        """The rows that break a constraint, unless they are the query's in every column tied to it."""
        return reduce(
            np.logical_or, (is_bad for _, is_bad in self._impossible(rows)), np.zeros(rows.shape, bool)
        )

    def enforce(self, rows: Rows) -> Rows:
        """Where a generated row breaks a constraint, the columns tied to it take the query's values."""
        if not (self.constraints and rows.origin):
            return rows
        own, mended = rows.origin().columns, {}
        for names, is_bad in self._impossible(rows):
            for name in names if is_bad.any() else ():
                mended[name] = Numbers(np.where(is_bad, own[name].cells, rows.columns[name].cells))
        return Rows(rows.shape, {**rows.columns, **mended})

    def _impossible(self, rows: Rows) -> list[tuple[frozenset[str], Bools]]:
        broken, found = self.broken(rows), []
        for names, places in self._groups:
            is_bad = reduce(np.logical_or, (broken[place] for place in places))
            if rows.origin and is_bad.any():
                own = rows.origin().columns
                pairs = [(rows.columns[name].cells, own[name].cells) for name in names]
                is_bad = is_bad & reduce(
                    np.logical_or, ((a != b) & ~(np.isnan(a) & np.isnan(b)) for a, b in pairs)
                )
            found.append((names, is_bad))
        return found
