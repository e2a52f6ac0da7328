"""How kernels are compiled: without the GIL or reference counts, and once for each type of input.

A file that holds compiled code, or a constant that such code reads, must lie in a folder `kernels`
or import `lcp_mip.core.compiling`. That is how the cache knows its sources.

In compiled code, `min` and `max` take numbers, not sequences. Under `NUMBA_DISABLE_JIT=1`, every
function stays plain Python.
"""

import atexit
import gc
import operator
import threading
from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from lcp_mip.core.kernel_cache import compile_or_load, config

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba's manual omits `_nrt` and the options that leave out wrappers. Kernels work in arrays that
# Python hands them, so they need no reference counts; unused wrappers add a quarter to a first run.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_RECURSIVE: set[Any] = set()
_UNDER_WAY: set[Any] = set()  # routines
_ONE_AT_A_TIME = threading.RLock()
atexit.register(_ONE_AT_A_TIME.acquire)  # a stopped run's threads must not be cut off within LLVM


def kernel(function: Function) -> Function:
    """A routine that is also compiled where Python calls it."""
    if config.DISABLE_JIT:
        return function
    versions: dict[Any, Any] = {}

    @wraps(function)
    def call(*arguments: Any) -> Any:
        kinds = _kinds(arguments)
        if (version := versions.get(kinds)) is None:
            with _ONE_AT_A_TIME:
                if kinds not in versions:
                    versions[kinds] = _compiled_kernel(function, arguments)
                version = versions[kinds]
        return version(*arguments)

    _register(call, lambda _: function, inline=False)
    return cast(Function, call)


def _kinds(values: tuple[Any, ...]) -> tuple[Any, ...]:
    """Tells values of different types apart, many times as quickly as `numba.typeof`."""
    return type(values), *[
        (value.dtype, value.ndim, value.flags.num)
        if type(value) is np.ndarray
        else _kinds(value)
        if isinstance(value, tuple)
        else type(value)
        for value in values
    ]


def _compiled_kernel(function: Any, arguments: tuple[Any, ...]) -> Any:
    collecting = gc.isenabled()
    gc.disable()  # compiling makes many objects and little garbage
    try:
        signature = tuple(map(numba.typeof, arguments))
        return compile_or_load(_with_builtins(function), signature, nogil=True, **_OPTIONS)
    finally:
        if collecting:
            gc.enable()


def routine(function: Function) -> Function:
    """A function that is compiled where a kernel calls it, with positional arguments only."""
    _register(function, lambda _: function, inline=False)
    return function


def inlined(function: Function) -> Function:
    """A routine that is too short to be worth a call."""
    _register(function, lambda _: function, inline=True)
    return function


def recursive(function: Function) -> Function:
    """A routine that returns a float, and calls itself with arguments of the same types."""
    _RECURSIVE.add(function)
    return routine(function)


def method(function: Function) -> Function:
    """A routine that calls the method of the same name on its first argument, a named tuple."""
    name = function.__name__
    _register(function, lambda owner: getattr(owner.instance_class, name), inline=False)
    return function


def _register(function: Any, body_for: Callable[[Any], Any], inline: bool) -> None:
    """Numba's `overload` would compile the body anew for each kind of caller."""

    def compiled(arguments: tuple[Any, ...]) -> Any:
        return _compiled_routine(body_for(arguments[0]), tuple(map(_parameter, arguments)), inline)

    @wraps(function)
    def result_type(*arguments: Any) -> Any:
        if function in _RECURSIVE:
            return types.float64
        return compiled(arguments).nopython_signatures[0].return_type

    type_callable(function)(lambda _: result_type)

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parameters = tuple(map(_parameter, signature.args))
        if (function, parameters) in _UNDER_WAY:
            own = builder.function, types.float64, parameters, values
            return context.call_conv.call_function(builder, *own)[1]
        callee = compiled(signature.args)
        build = context.get_function(numba.typeof(callee), callee.nopython_signatures[0])
        return build(builder, values)


@cache
def _compiled_routine(function: Any, parameters: tuple[Any, ...], inline: bool) -> Any:
    options: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": inline}
    _UNDER_WAY.add((function, parameters))
    try:
        return numba.njit(parameters, **options)(_with_builtins(function))
    finally:
        _UNDER_WAY.remove((function, parameters))


def _extreme(relation: Callable[[Any, Any], bool]) -> Any:
    """`min` or `max` of some numbers, as instructions."""

    def typer(typing_context: Any, *numbers: Any) -> Any:
        common = typing_context.unify_types(*map(types.unliteral, numbers))

        def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            compare = context.get_function(relation, types.boolean(common, common))
            extreme, *others = (builder.extract_value(values[0], k) for k in range(len(numbers)))
            for other in others:
                extreme = builder.select(compare(builder, (other, extreme)), other, extreme)
            return extreme

        return common(types.StarArgTuple([common] * len(numbers))), build

    return intrinsic(typer)


# Numba would compile a function for each of these, and each type of argument.
_BUILTINS = {"min": _extreme(operator.lt), "max": _extreme(operator.gt), "int": np.int64}


def _with_builtins(function: Any) -> Any:
    names = function.__globals__ | _BUILTINS
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__qualname__ = function.__qualname__
    return copy


def _parameter(argument: Any) -> Any:
    if isinstance(argument, types.NamedTuple):
        return _Whole(argument.types, argument.instance_class)
    return types.unliteral(argument)


class _Whole(types.NamedTuple):
    """A named tuple that is passed as one value. Numba would take it apart at every call."""


@register_model(_Whole)
class _WholeModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, _builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument
