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
# In this order: NUMBA_CACHE_DIR, `__pycache__`, and the user's own cache.
_LOCATORS = (
    caching.UserProvidedCacheLocator,
    caching.InTreeCacheLocator,
    caching.UserWideCacheLocator,
)


def _read_only(locator: Any) -> Any:
    """A locator of Numba's that accepts its folder if this code's kernels are already there."""

    class ReadOnly(locator):
        def ensure_cache_path(self) -> None:
            if not any(Path(self.get_cache_path()).glob(f"*_{SOURCES}-*.nbi")):
                raise FileNotFoundError

    return ReadOnly


def _checksum(payload: bytes, codegen: Any) -> bytes:
    return hashlib.sha256(repr(codegen.magic_tuple()).encode() + payload).digest()


class _Checksummed(caching.CompileResultCacheImpl):
    """Machine code that is damaged, or another processor's, would crash, so it is never loaded.

    The index has a key for each processor, but two that save at once can share a file's name.
    """

    _locator_classes = [*caching.CacheImpl._locator_classes, *map(_read_only, _LOCATORS)]

    def reduce(self, compiled: Any) -> tuple[bytes, bytes]:
        payload = serialize.dumps(super().reduce(compiled))
        return _checksum(payload, compiled.codegen), payload

    def rebuild(self, context: Any, stored: tuple[bytes, bytes]) -> Any:
        checksum, payload = stored
        if _checksum(payload, context.codegen()) != checksum:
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
