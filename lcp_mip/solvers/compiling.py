"""The decorators of compiled code, from `core.compiling`."""

from lcp_mip.core.compiling import Function, inlined, kernel, method, recursive, routine

__all__ = ["Function", "inlined", "kernel", "method", "recursive", "routine"]
