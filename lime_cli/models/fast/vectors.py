"""Fixed-length vectors for Numba kernels. LLVM maps them onto whatever registers the processor has.

Nothing here checks bounds. `at` counts elements from the start of a C-contiguous array.
"""

# mypy: disable-error-code="misc, untyped-decorator"
from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Generator = Callable[[Any, Any, Any, Any], Any]
Intrinsic = tuple[Any, Generator]

_LANE = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _define(function: Any, instruction: str) -> None:
    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)
    lower_builtin(function, Vector, Vector)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "fadd")


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, vector: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), vector.as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, count: Any) -> Intrinsic:
    """`count` elements, a constant."""
    vector = Vector(array.dtype, count.literal_value)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], context.get_value_type(vector))
        return builder.load(address, align=1)

    return vector(array, types.intp, count), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, args[0], args[1], args[2].type), align=1)

    return types.void(array, types.intp, vector), generate


def _repeat(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _LANE(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_LANE, count)(None))


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    lanes = (ir.VectorType(_LANE, half)(list(range(at, at + half))) for at in (0, half))
    return [builder.shuffle_vector(vector, vector, part) for part in lanes]


@intrinsic
def any_bit(_: Any, vector: Any) -> Intrinsic:
    """Whether any of a power of two of words, eight or more, is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = args[0]
        while words.type.count > 8:
            words = builder.or_(*_halves(builder, words))
        flags = builder.bitcast(builder.icmp_unsigned("!=", words, words.type(None)), ir.IntType(8))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(vector), generate


@intrinsic
def shift_in(_: Any, vector: Any, word: Any) -> Intrinsic:
    """Double each of 64 integers, and add the bit that a word has in its place."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[1], ir.VectorType(ir.IntType(1), 64))
        return builder.sub(builder.add(args[0], args[0]), builder.sext(bits, args[0].type))

    return vector(vector, word), generate


@intrinsic
def add_times(_: Any, total: Any, vector: Any, factor: Any) -> Intrinsic:
    """total + vector * factor"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[1], _repeat(builder, args[2], vector.count), flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return total(total, vector, factor), generate


@intrinsic
def rectified_dot(_: Any, vector: Any, weights: Any) -> Intrinsic:
    """The sum of max(vector, 0) * weights."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        zero = args[0].type(None)
        active = builder.select(builder.fcmp_ordered(">", args[0], zero), args[0], zero)
        terms = builder.fmul(active, args[1], flags=["contract"])
        while terms.type.count > 1:
            terms = builder.fadd(*_halves(builder, terms), flags=["contract"])
        return builder.extract_element(terms, _LANE(0))

    return types.float64(vector, weights), generate
