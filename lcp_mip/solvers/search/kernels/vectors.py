"""SIMD vectors for kernels, with `+`, `-`, `*`, `&` and `vector[lane]`.

Numba does not vectorise minima or scattered sums by itself. A vector has the element type of the
array that it is loaded from. A width is given as a tuple of that length, since a tuple's length is
known when the kernel is compiled. Positions count the elements of a contiguous array, whatever its
shape, and are not checked. LLVM turns all of this into the instructions that the processor has.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lcp_mip.core.compiling import Function
from lcp_mip.core.errors import InputError
from lcp_mip.core.kernel_cache import config

Lanes = tuple[int, ...]
_INDEX = ir.IntType(32)

# Numba tests a signed position for being negative at every use, so hot loops count unsigned.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]


def lanes(width: int) -> Lanes:
    return (0,) * width


def aligned(shape: tuple[int, ...], element: Any = np.float64, make: Any = np.zeros) -> Any:
    """An array that starts on a cache line, since a vector across two takes twice as long."""
    size = math.prod(shape) * np.dtype(element).itemsize
    memory = make(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(element).reshape(shape)


class _Vector(types.Type):
    def __init__(self, element: Any, width: int) -> None:
        self.element, self.width, self.is_float = element, width, element == types.float64
        scalar = ir.DoubleType() if self.is_float else ir.IntType(element.bitwidth)
        self.native = ir.VectorType(scalar, width)
        super().__init__(f"Vector{width}x{element}")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.native)


def _operation(typer: Function) -> Callable[..., Any]:
    return _refuse if config.DISABLE_JIT else intrinsic(typer)


def _refuse(*_: Any) -> None:
    raise InputError("the search uses vectors, which must be compiled. Unset NUMBA_DISABLE_JIT")


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.native.as_pointer())


def _shuffled(builder: Any, vector: Any, picks: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


def _repeated(builder: Any, number: Any, vector: _Vector) -> Any:
    first = builder.insert_element(ir.Constant(vector.native, None), number, _INDEX(0))
    return _shuffled(builder, first, [0] * vector.width)


def _selected(builder: Any, mask: Any, chosen: Any, other: Any) -> Any:
    bits = builder.trunc(mask, ir.IntType(chosen.type.count))
    lanes = builder.bitcast(bits, ir.VectorType(ir.IntType(1), chosen.type.count))
    return builder.select(lanes, chosen, other)


def _extreme(builder: Any, vector: _Vector, relation: str, first: Any, second: Any) -> Any:
    compare = builder.fcmp_ordered if vector.is_float else builder.icmp_signed
    return builder.select(compare(relation, first, second), first, second)


@_operation
def load(_: Any, array: Any, position: Any, width: Any) -> Any:
    vector = _Vector(array.dtype, len(width))

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=1)

    return vector(array, types.intp, width), build


@_operation
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.void(array, types.intp, vector), build


@_operation
def add_to(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector)
        add = builder.fadd if vector.is_float else builder.add
        builder.store(add(builder.load(address, align=1), args[2]), address, align=1)

    return types.void(array, types.intp, vector), build


@_operation
def splat(_: Any, number: Any, width: Any) -> Any:
    """The number, as a float, in every lane."""
    vector = _Vector(types.float64, len(width))
    signature = vector(types.float64, width)
    return signature, lambda _c, builder, _s, args: _repeated(builder, args[0], vector)


@_operation
def splat_like(_: Any, number: Any, array: Any, width: Any) -> Any:
    """The number, as one of the array's, in every lane."""
    vector = _Vector(array.dtype, len(width))
    signature = vector(array.dtype, array, width)
    return signature, lambda _c, builder, _s, args: _repeated(builder, args[0], vector)


@_operation
def add_where(_: Any, vector: Any, mask: Any, number: Any) -> Any:
    """The vector with the number added in lane k wherever bit k of the mask is set."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        add = builder.fadd if vector.is_float else builder.add
        added = add(args[0], _repeated(builder, args[2], vector))
        return _selected(builder, args[1], added, args[0])

    return vector(vector, types.uint64, vector.element), build


@_operation
def where(_: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Lane k is that of `chosen` wherever bit k of the mask is set, and else that of `other`."""
    signature = chosen(types.uint64, chosen, other)
    return signature, lambda _c, builder, _s, args: _selected(builder, *args)


@_operation
def population(_: Any, vector: Any) -> Any:
    """The number of set bits in each lane."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        name = f"llvm.ctpop.v{vector.width}i{vector.element.bitwidth}"
        kind = ir.FunctionType(vector.native, [vector.native])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), build


@_operation
def bits_of(_: Any, vector: Any) -> Any:
    """The mask whose bit k is set where lane k is not 0."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        lanes = builder.icmp_unsigned("!=", args[0], ir.Constant(vector.native, None))
        return builder.zext(builder.bitcast(lanes, ir.IntType(vector.width)), ir.IntType(64))

    return types.int64(vector), build


@_operation
def trailing_zeros(_: Any, mask: Any) -> Any:
    """The position of the lowest set bit of a mask that is not 0."""
    undefined_for_zero = ir.IntType(1)(1)
    return mask(mask), lambda _c, builder, _s, args: builder.cttz(args[0], undefined_for_zero)


@_operation
def minimum(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda _c, builder, _s, args: _extreme(builder, first, "<", *args)


@_operation
def maximum(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda _c, builder, _s, args: _extreme(builder, first, ">", *args)


@_operation
def lowest(_: Any, vector: Any) -> Any:
    """The smallest lane of a vector whose width is a power of two."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            halves = (_shuffled(builder, value, range(k, k + half)) for k in (0, half))
            value = _extreme(builder, vector, "<", *halves)
        return builder.extract_element(value, _INDEX(0))

    return vector.element(vector), build


def _define(symbol: Any, second: Any, on_floats: str, on_integers: str) -> None:
    @type_callable(symbol)
    def typing(_: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            if isinstance(left, _Vector) and isinstance(right, second):
                return left if second is _Vector else left.element
            return None

        return typer

    @lower_builtin(symbol, _Vector, second)
    def lowering(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, on_floats if signature.args[0].is_float else on_integers)(*args)


_define(operator.add, _Vector, "fadd", "add")
_define(operator.sub, _Vector, "fsub", "sub")
_define(operator.mul, _Vector, "fmul", "mul")
_define(operator.and_, _Vector, "and_", "and_")
_define(operator.getitem, types.Integer, "extract_element", "extract_element")
