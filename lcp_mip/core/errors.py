"""The two ways a run can fail."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input or the options are at fault; the message says where, and what to do."""


class InternalError(RuntimeError):
    """A solver's answer failed its check. This is a bug, and never reported as a result."""


@contextmanager
def located(where: str) -> Iterator[None]:
    """Puts `where` before the message of any bad input that is found within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None
