"""Fixed-length vectors for Numba kernels. LLVM maps them onto whatever registers the processor has.

Nothing here checks bounds. `at` counts elements from the start of a C-contiguous array.
"""

# mypy: disable-error-code="misc, untyped-decorator"
from __future__ import annotations

import math
import operator
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import caching, codegen, config
from numba.core.cgutils import get_or_insert_function
from numba.core.runtime import rtsys
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Generator = Callable[[Any, Any, Any, Any], Any]
Intrinsic = tuple[Any, Generator]

_ONLY_FROM_KERNELS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_LANE = ir.IntType(32)
_SOURCES = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))
# Numba compiles for these, and keeps the machine code of each set of them apart.
_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
# The eight-byte numbers in a register.
LANES = 8 if "+avx512f" in _FEATURES else 4
# The bytes that `look_up` can reach with one instruction.
SHUFFLE = 64 if "+avx512vbmi" in _FEATURES else 16 if "+avx2" in _FEATURES else 0


class _Cache(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first imports and registers all that it can compile, which triples the wait."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    def _index_key(self, signature: Any, machine: Any) -> Any:
        """Numba watches only a kernel's own file, but it takes parts and constants from others."""
        return *super()._index_key(signature, machine), _SOURCES


def compiled(function: Function) -> Function:
    kernel = numba.njit(function, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # there is no folder to keep the machine code in
        kernel._cache = _Cache(function)
    return cast(Function, kernel)


def inlined(function: Function) -> Function:
    """For a small part of a kernel, and for any that takes a vector."""
    return cast(Function, numba.njit(function, forceinline=True, error_model="numpy", **_ONLY_FROM_KERNELS))


def aligned(count: int, dtype: type) -> NDArray[Any]:
    """Memory that starts on a cache line, so that no vector straddles two."""
    room = np.empty(count * np.dtype(dtype).itemsize + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][: len(room) - 64].view(dtype)


def aligned_copy(array: NDArray[Any]) -> NDArray[Any]:
    copy = aligned(array.size, array.dtype.type)
    copy[:] = array.ravel()
    return copy


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _define(function: Any, for_integers: str, for_floats: str = "") -> None:
    """An operator between two vectors, or a vector and one number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector, other), (left, right) = signature.args, args
        if other != vector:
            right = _repeat(builder, context.cast(builder, right, other, vector.dtype), vector.count)
        if isinstance(vector.dtype, types.Float):
            return getattr(builder, for_floats)(left, right, flags=["contract"])
        return getattr(builder, for_integers)(left, right)

    type_callable(function)(lambda _: lambda a, b: a if isinstance(a, Vector) else None)
    lower_builtin(function, Vector, types.Any)(generate)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
_define(operator.add, "add", "fadd")
_define(operator.sub, "sub", "fsub")
_define(operator.mul, "mul", "fmul")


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


def _shuffle(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_LANE, len(lanes))(list(lanes)))


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [_shuffle(builder, vector, vector, range(at, at + half)) for at in (0, half)]


def _by_register(builder: Any, vector: Any, count: int, function: Callable[[Any], Any]) -> Any:
    """Apply a function to `count` elements at a time."""
    if vector.type.count <= count:
        return function(vector)
    low, high = (_by_register(builder, half, count, function) for half in _halves(builder, vector))
    return _shuffle(builder, low, high, range(2 * low.type.count))


@intrinsic(prefer_literal=True)
def zeros(_: Any, array: Any, count: Any) -> Intrinsic:
    """`count` zeros of an array's type."""
    vector = Vector(array.dtype, count.literal_value)
    return vector(array, count), lambda context, *_: context.get_value_type(vector)(None)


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


@intrinsic(prefer_literal=True)
def look_up(_: Any, tables: Any, at: Any, indexes: Any, size: Any) -> Intrinsic:
    """The bytes of a table of `size` entries, a constant up to 64, as pairs in 16-bit numbers.

    Each run of `SHUFFLE` entries must be stored as its difference from the run before.
    """
    pairs = Vector(types.uint16, indexes.count // 2)
    name = "llvm.x86.avx512.permvar.qi.512" if SHUFFLE == 64 else "llvm.x86.avx2.pshuf.b"
    register, run = (ir.VectorType(ir.IntType(8), count) for count in (max(SHUFFLE, 32), SHUFFLE))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shuffle = get_or_insert_function(builder.module, ir.FunctionType(register, [register] * 2), name)

        def find(wanted: Any) -> Any:
            found = register(None)
            for first in range(0, size.literal_value, SHUFFLE):
                start = builder.add(args[1], args[1].type(first))
                entries = builder.load(_address(context, builder, tables, args[0], start, run), align=1)
                entries = _shuffle(builder, entries, entries, [i % SHUFFLE for i in range(register.count)])
                moved = builder.sub(wanted, register([first] * register.count))  # a negative index finds 0
                found = builder.add(found, builder.call(shuffle, [entries, moved]))
            return found

        found = _by_register(builder, args[2], register.count, find)
        return builder.bitcast(found, context.get_value_type(pairs))

    return pairs(tables, types.intp, indexes, size), generate


def _limit(builder: Any, vector: Any, comparison: str, limit: float) -> Any:
    limits = vector.type([limit] * vector.type.count)
    return builder.select(builder.fcmp_ordered(comparison, vector, limits), vector, limits)


@intrinsic
def rectify(_: Any, vector: Any) -> Intrinsic:
    return vector(vector), lambda _, builder, __, args: _limit(builder, args[0], ">", 0.0)


@intrinsic
def tanh(_: Any, vector: Any) -> Intrinsic:
    """To within 1e-15. It writes exp(2x) as 2^n 2^r, and takes a Pade ratio for 2^r, with |r| <= 1/2."""
    terms = [c * math.log(2) ** power for power, c in enumerate((30240, 15120, 3360, 420, 30, 1))]
    rounder = 1.5 * 2**52 + 1023  # added to a number, it leaves the exponent of 2^n in the last bits

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, integers = args[0].type, ir.VectorType(ir.IntType(64), vector.count)

        def each(value: float) -> Any:
            return floats([value] * vector.count)

        def fused(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=["contract"]), c, flags=["contract"])

        power = builder.fmul(args[0], each(2 / math.log(2)))
        power = _limit(builder, _limit(builder, power, ">", -100.0), "<", 100.0)
        rounded = builder.fadd(power, each(rounder))
        rest = builder.fsub(power, builder.fsub(rounded, each(rounder)))
        scale = builder.shl(builder.bitcast(rounded, integers), integers([52] * vector.count))
        square = builder.fmul(rest, rest)
        even, odd = (
            fused(fused(each(terms[at + 4]), square, each(terms[at + 2])), square, each(terms[at]))
            for at in (0, 1)
        )
        above = builder.fmul(fused(odd, rest, even), builder.bitcast(scale, floats))
        below = fused(builder.fneg(odd), rest, even)
        return builder.fdiv(builder.fsub(above, below), builder.fadd(above, below))

    return vector(vector), generate


@intrinsic
def total(_: Any, vector: Any) -> Intrinsic:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = args[0]
        while terms.type.count > 1:
            terms = builder.fadd(*_halves(builder, terms))
        return builder.extract_element(terms, _LANE(0))

    return types.float64(vector), generate
