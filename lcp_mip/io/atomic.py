"""Writing a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from lcp_mip.core.errors import InputError


def require_writable(path: str | PathLike[str]) -> Path:
    """The file that writing to `path` would replace, after following links."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        fault = "it is a folder" if target.is_dir() else "it is not an ordinary file"
    elif not target.parent.is_dir():
        fault = f"there is no folder {target.parent}"
    elif not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
        fault = "permission denied"
    else:
        return target
    raise InputError(f"cannot write {path}: {fault}")


@contextmanager
def atomic_path(path: str | PathLike[str]) -> Iterator[Path]:
    """Yields a temporary path with the same ending, which replaces `path` if the block succeeds."""
    target = require_writable(path)
    temporary = target.with_name(f".{secrets.token_hex(4)}.{Path(path).name[-40:]}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)  # before any data, so a private file stays private
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot write {path}: {cause}") from None
    finally:
        temporary.unlink(missing_ok=True)
