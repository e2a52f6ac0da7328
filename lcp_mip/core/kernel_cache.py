"""Compiled kernels on disk. No state of the cache ends a run.

Numba's own cache runs damaged machine code, ignores a read-only folder, and after a failed or
simultaneous save can serve the code of other types or of another processor. So it only ever sees a
temporary folder. Its files are kept in a zip archive, which has checksums and is replaced whole.
"""

import hashlib
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numba

config: Any = numba.config  # its settings are made as it loads


def sources_digest(package: Path) -> str:
    """A digest of the files that lie in a folder `kernels` or import `compiling`."""
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        source = path.read_bytes()
        if path.parent.name == "kernels" or b".compiling" in source:
            digest.update(source)
    return digest.hexdigest()[:12]


# Numba watches only a kernel's own file, but a kernel also holds code from the others.
SOURCES = sources_digest(Path(__file__).parents[1])


def _folders() -> list[Path]:
    """The places of the cache, in order of preference."""
    folders = [config.CACHE_DIR, Path(__file__).with_name("__pycache__")]
    with suppress(RuntimeError):  # a user without a home
        folders.append(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return [Path(folder, "lcp-mip") for folder in folders if folder]


def writable_folder() -> Path | None:
    """Where new kernels are saved."""
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return None


def compile_or_load(function: Any, signature: tuple[Any, ...], **options: Any) -> Any:
    """The function compiled for these types. It is renamed, so it must be a copy."""
    function.__qualname__ += f"_{SOURCES}"
    key = function.__module__, signature, numba.__version__, sys.implementation.cache_tag
    name = f"{function.__name__}-{SOURCES}-{hashlib.sha256(str(key).encode()).hexdigest()[:12]}.zip"
    writable = writable_folder()
    try:
        temporary = tempfile.TemporaryDirectory(dir=writable, ignore_cleanup_errors=True)
    except OSError:
        return numba.njit(signature, **options)(function)
    with temporary as scratch:
        usual, config.CACHE_DIR = config.CACHE_DIR, scratch
        try:
            compiled = numba.njit(cache=True, **options)(function)
        finally:
            config.CACHE_DIR = usual
        files = Path(compiled.stats.cache_path)
        for folder in _folders():
            if _unpacked(folder / name, files) or folder == writable:
                break
        try:
            compiled.compile(signature)
            if writable and compiled.stats.cache_misses:
                Path(shutil.make_archive(f"{scratch}/new", "zip", files)).replace(writable / name)
        except OSError:  # a kernel that cannot be saved still runs
            compiled.compile(signature)
    return compiled


def _unpacked(archive: Path, folder: Path) -> bool:
    try:
        with ZipFile(archive) as packed:
            contents = {Path(name).name: packed.read(name) for name in packed.namelist()}
        for name, content in contents.items():
            (folder / name).write_bytes(content)
    except Exception:  # reading a damaged archive can raise anything
        for file in folder.glob("*"):
            file.unlink()
        return False
    return True
