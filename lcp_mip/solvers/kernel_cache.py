"""Compiled kernels on disk. No state of the cache ends a run."""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core import caching, serialize


def sources_digest(package: Path) -> str:
    """A digest of the files that lie in a folder `kernels` or import `compiling`."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "kernels" or b"solvers.compiling" in source:
            digest.update(source)
    return digest.hexdigest()[:12]


# Numba watches only a kernel's own file, but a kernel also holds code from the others.
SOURCES = sources_digest(Path(__file__).parents[1])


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


class KernelCache(caching.FunctionCache):
    """A kernel that cannot be read is compiled again, and one that cannot be saved still runs."""

    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The inherited method first loads all of Numba's library, which only compiling needs.
            compiled = self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # After a failed or simultaneous save, the index can point to another signature's file.
        return compiled if compiled and compiled.signature.args == tuple(signature) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # saving reads the index, which may still be damaged
            super().save_overload(signature, compiled)
