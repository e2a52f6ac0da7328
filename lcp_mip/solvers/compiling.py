"""How kernels are compiled: without the GIL or reference counts, and cached on disk."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels work in arrays that Python hands them, so they need no allocator.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# Numba watches only a kernel's own file, but a kernel also holds code from the others.
_SOURCES = sorted(Path(__file__).with_name("search").glob("*.py"))
_SHARED = (source for source in map(Path.read_bytes, _SOURCES) if b"compiling" in source)
_VERSION = hashlib.sha256(b"".join(_SHARED)).hexdigest()[:8]


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    function.__qualname__ += f"_{_VERSION}"
    try:
        return numba.njit(cache=True, nogil=True, **OPTIONS)(function)
    except RuntimeError:  # no folder can be written to
        return numba.njit(nogil=True, **OPTIONS)(function)


def routine(function: Function) -> Function:
    """A function that is compiled where a kernel calls it, and plain where Python does."""
    return register_jitable(**OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A routine that is too short to be worth a call."""
    return register_jitable(forceinline=True, **OPTIONS)(function)
