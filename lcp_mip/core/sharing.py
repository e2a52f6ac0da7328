"""Work that the many solves of one run share. Nothing is kept once the run is over."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_KEPT = 4  # the latest answers of each function
_answers: ContextVar[dict[Any, deque[Any]] | None] = ContextVar("answers", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Within this, `shared` functions remember their answers."""
    token = _answers.set(defaultdict(lambda: deque(maxlen=_KEPT)))
    try:
        yield
    finally:
        _answers.reset(token)


def is_sharing() -> bool:
    return _answers.get() is not None


def shared(function: Function) -> Function:
    """Under `sharing`, a call with the very same objects as a recent one gets that one's answer.

    So neither an argument nor an answer may be changed in place. Whole numbers, text and bytes need
    only be equal, and tuples are compared item by item. Threads may compute an answer twice.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        if (answers := _answers.get()) is None:
            return function(*arguments)
        key, latest = _key(arguments), answers[function]
        for known, _, answer in list(latest):
            if known == key:
                return answer
        answer = function(*arguments)
        latest.append((key, arguments, answer))  # an id is unique only while its object lives
        return answer

    return cast(Function, call)


def _key(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple, *map(_key, value)
    return value if isinstance(value, int | str | bytes) else (id(value),)
