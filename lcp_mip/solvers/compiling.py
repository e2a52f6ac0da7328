"""How kernels are compiled: quickly, without the GIL or reference counts, and cached on disk.

A file that holds compiled code, or a constant that such code reads, must lie in a folder `kernels`
or import `lcp_mip.solvers.compiling`. That is how the cache knows its sources.

Numba by itself optimises and assembles every function, then again within each of its callers. Here
only kernels are, once, with their routines linked in. That takes under half the time. In compiled
code, `min` and `max` take numbers, not sequences.
"""

import gc
import operator
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba import types
from numba.core import cgutils, codegen, compiler, registry, typing
from numba.extending import intrinsic, lower_builtin, models, register_model

from lcp_mip.solvers.kernel_cache import SOURCES, KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels work in arrays that Python hands them, so they need no allocator.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
}
_RECURSIVE: set[Any] = set()
_COMPILING: set[Any] = set()  # the routines under way; Numba compiles on one thread at a time


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    function.__qualname__ += f"_{SOURCES}"
    dispatcher: Any = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written to, or holds kernels
        dispatcher._cache = KernelCache(function)
    return dispatcher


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
    def compiled(arguments: tuple[Any, ...]) -> Any:
        return _compile(body_for(arguments[0]), tuple(map(_parameter, arguments)), inline)

    class Typing(typing.templates.AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Any, ...], _keywords: Any) -> Any:
            if function in _RECURSIVE:
                return types.float64(*map(types.unliteral, arguments))
            return compiled(arguments).signature.return_type(*map(types.unliteral, arguments))

    typing.templates.infer_global(function, types.Function(Typing))

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parameters = tuple(map(_parameter, signature.args))
        if (function, parameters) in _COMPILING:
            own = builder.function, types.float64, parameters, values
            return context.call_conv.call_function(builder, *own)[1]
        callee = compiled(signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, callee.signature, values)


@cache
def _compile(function: Any, parameters: tuple[Any, ...], inline: bool) -> Any:
    target = registry.cpu_target
    flags: Any = compiler.Flags()
    target.options.parse_as_flags(flags, _OPTIONS | {"nopython": True, "forceinline": inline})
    flags.no_compile = flags.no_cpython_wrapper = True
    library = _RoutineLibrary(target.target_context.codegen(), function.__qualname__)
    contexts = target.typing_context, target.target_context
    _COMPILING.add((function, parameters))
    try:
        body = _with_builtins(function)
        compiled = compiler.compile_extra(*contexts, body, parameters, None, flags, {}, library)
    finally:
        _COMPILING.remove((function, parameters))
    library.finalize()
    return compiled


def _extreme(relation: Callable[[Any, Any], bool]) -> Any:
    """`min` or `max` of some numbers, as instructions."""

    def typer(typing_context: Any, *numbers: Any) -> Any:
        common = typing_context.unify_types(*map(types.unliteral, numbers))

        def build(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            compare = context.get_function(relation, types.boolean(common, common))
            extreme, *others = cgutils.unpack_tuple(builder, values[0])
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


class _KernelLibrary(codegen.JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            # Unpacking Python's arguments takes much code and little time.
            if function.name.startswith("_ZN7cpython"):
                function.attributes.add("optnone")
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _RoutineLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _KernelCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        collecting = gc.isenabled()
        gc.disable()  # compiling makes many objects and little garbage
        try:
            return super().compile_extra(_with_builtins(function))
        finally:
            if collecting:
                gc.enable()
