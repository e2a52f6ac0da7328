"""SIMD vectors of float64 for kernels, with `+`, `-`, `*` and `vector[lane]`.

Numba does not vectorise minima or scattered sums by itself. A width is given as a tuple of that
length, since a tuple's length is known when the kernel is compiled. Positions count the floats
of a contiguous array, whatever its shape, and are not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lcp_mip.solvers.compiling import Function

Lanes = tuple[int, ...]
_INDEX = ir.IntType(32)


def lanes(width: int) -> Lanes:
    return (0,) * width


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.native = ir.VectorType(ir.DoubleType(), width)
        super().__init__(f"Vector{width}")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.native)


def _operation(typer: Function) -> Callable[..., Any]:
    return intrinsic(typer)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), vector.native.as_pointer())


def _shuffled(builder: Any, vector: Any, picks: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INDEX, len(picks)), list(picks))
    return builder.shuffle_vector(vector, vector, mask)


def _smaller(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", first, second), first, second)


@_operation
def load(_: Any, array: Any, position: Any, width: Any) -> Any:
    vector = _Vector(len(width))

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=8)

    return vector(array, types.intp, width), build


@_operation
def store(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=8)

    return types.void(array, types.intp, vector), build


@_operation
def add_to(_: Any, array: Any, position: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, vector)
        builder.store(builder.fadd(builder.load(address, align=8), args[2]), address, align=8)

    return types.void(array, types.intp, vector), build


@_operation
def splat(_: Any, number: Any, width: Any) -> Any:
    """The number in every lane."""
    vector = _Vector(len(width))

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(vector.native, None), args[0], _INDEX(0))
        return _shuffled(builder, first, [0] * vector.width)

    return vector(types.float64, width), build


@_operation
def minimum(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), lambda _context, builder, _, args: _smaller(builder, *args)


@_operation
def lowest(_: Any, vector: Any) -> Any:
    """The smallest lane of a vector whose width is a power of two."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        value = args[0]
        while half := value.type.count // 2:
            halves = (_shuffled(builder, value, range(k, k + half)) for k in (0, half))
            value = _smaller(builder, *halves)
        return builder.extract_element(value, _INDEX(0))

    return types.float64(vector), build


def _define(symbol: Any, second: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typing(_: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            if isinstance(left, _Vector) and isinstance(right, second):
                return left if second is _Vector else types.float64
            return None

        return typer

    @lower_builtin(symbol, _Vector, second)
    def lowering(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define(operator.add, _Vector, "fadd")
_define(operator.sub, _Vector, "fsub")
_define(operator.mul, _Vector, "fmul")
_define(operator.getitem, types.Integer, "extract_element")
