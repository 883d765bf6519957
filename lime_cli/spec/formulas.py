"""Arithmetic on columns, as `derived` and `constraints` write it. It is parsed, and never run as Python."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

# Each function, and how many arguments it takes.
FUNCTIONS = {"abs": 1, "exp": 1, "log": 1, "sqrt": 1, "min": 2, "max": 2}
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_NAME = re.compile(r"`([^`]+)`|(?<![\w.])([^\W\d]\w*)\b(?!\s*\()")
_LONGEST = 400


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    names: tuple[str, ...]  # of its columns. In the tree, the first is _0, the second _1, and so on
    tree: ast.expr


def parse(text: str, is_comparison: bool = False) -> Formula:
    """Raises ValueError, with the rest of a sentence about the key."""
    names: dict[str, int] = {}
    if len(text) > _LONGEST:
        raise ValueError(f"may have at most {_LONGEST} characters")
    numbered = _NAME.sub(lambda found: f"_{names.setdefault(found[1] or found[2], len(names))}", text)
    try:
        tree = ast.parse(numbered.strip().replace("≤", "<=").replace("≥", ">="), mode="eval").body
    except (SyntaxError, ValueError):
        tree = ast.Constant(None)
    parts = [tree]
    if is_comparison:
        if not (isinstance(tree, ast.Compare) and all(isinstance(op, _COMPARISONS) for op in tree.ops)):
            raise ValueError(
                "must compare with <, <=, > or >=, as in BALANCE <= LIMIT; an equation goes in derived"
            )
        parts = [tree.left, *tree.comparators]
    if not (names and all(map(_is_arithmetic, parts))):
        raise ValueError(
            f"must be made of columns, numbers, + - * / ** and {', '.join(FUNCTIONS)}, as in LOAN / VALUE; "
            "put a name with spaces in `backticks`"
        )
    return Formula(text, tuple(names), tree)


def quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def _is_arithmetic(node: ast.expr) -> bool:
    match node:
        case ast.Name():
            return True
        case ast.Constant(value):
            return type(value) in (int, float) and len(str(value)) < 100
        case ast.BinOp(left, op, right):
            return isinstance(op, _ARITHMETIC) and _is_arithmetic(left) and _is_arithmetic(right)
        case ast.UnaryOp(op, operand):
            return isinstance(op, _ARITHMETIC) and _is_arithmetic(operand)
        case ast.Call(ast.Name(name), arguments, []):
            return FUNCTIONS.get(name.lower()) == len(arguments) and all(map(_is_arithmetic, arguments))
    return False
