"""How kernels are compiled: without the GIL or reference counts, and cached on disk.

A file that holds compiled code, or a constant that such code reads, must import this module. That
is how the cache knows its sources.
"""

import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import caching, serialize
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels work in arrays that Python hands them, so they need no allocator.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def sources_digest(package: Path) -> str:
    """A digest of the contents of this file and of every file in the package that imports it."""
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    compiled = (source for source in sources if b"solvers.compiling import" in source)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


# Numba watches only a kernel's own file, but a kernel also holds code from the others.
_SOURCES = sources_digest(Path(__file__).parents[1])


class _Checksummed(caching.CompileResultCacheImpl):
    """Damaged machine code would crash the process, so it is never loaded."""

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return hashlib.sha256(payload).digest(), payload

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, payload = stored
        if hashlib.sha256(payload).digest() != checksum:
            return None
        return super().rebuild(context, pickle.loads(payload))


class _Cache(caching.FunctionCache):
    """A kernel that cannot be read is compiled again, and one that cannot be saved still runs."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            compiled = super().load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # After a failed or simultaneous save, the index can point to another signature's file.
        return compiled if compiled and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # saving reads the index, which may still be damaged
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    function.__qualname__ += f"_{_SOURCES}"
    dispatcher: Any = numba.njit(nogil=True, **OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written to
        dispatcher._cache = _Cache(function)
    return dispatcher


def routine(function: Function) -> Function:
    """A function that is compiled where a kernel calls it, and plain where Python does."""
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A routine that is too short to be worth a call."""
    return register_jitable(forceinline=True, **OPTIONS)(function)
