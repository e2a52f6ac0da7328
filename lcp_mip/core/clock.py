"""The clock of a run: its time limit and the shares of it, Ctrl-C, and progress reports."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

Reason = Literal["time_limit", "interrupted"]


@dataclass(frozen=True)
class Progress:
    """`done` is the phase's finished share; `best` and `bound` are objectives."""

    phase: str
    seconds: float = 0.0
    done: float | None = None
    best: float | None = None
    bound: float | None = None


Listener = Callable[[Progress], None]


class Stopped(Exception):
    """Raised by `Clock.check` to unwind work that the time limit or Ctrl-C has ended."""


def never_stop() -> None:
    """Stands for `Clock.check` where no run is under way."""


class Clock:
    """While entered, sets `stop[0]` at the time limit or on Ctrl-C. Kernels poll that flag.

    Ctrl-C stops every clock that the main thread has entered, so it reaches the whole run from
    within any step. A step gets its share of the time from `part`.
    """

    def __init__(self, time_limit: float | None = None, listener: Listener | None = None) -> None:
        self.stop = np.zeros(1, dtype=np.int64)
        self.reason: Reason | None = None
        self._started = time.perf_counter()
        self._time_limit = time_limit
        self._listener = listener
        self._whole: Clock | None = None  # the clock that this one is a part of
        self._parts: list[Clock] = []
        self._timer: threading.Timer | None = None
        self._outer_handler: Any = None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def remaining(self) -> float | None:
        return None if self._time_limit is None else max(0.0, self._time_limit - self.seconds)

    def part(self, share: float = 1.0, stage: str | None = "") -> "Clock":
        """A clock for one step, with this share of the time that is left.

        The step's progress is reported with `stage` before its phase, or not at all with None. If
        the step's time runs out, the run goes on; if the step is interrupted, so is the run.
        """

        def relay(step: Progress) -> None:
            if self._listener and stage is not None:
                self._listener(replace(step, phase=stage + step.phase, seconds=self.seconds))

        left = self.remaining
        part = Clock(None if left is None else share * left, relay if self._listener else None)
        part._whole = self
        self._parts.append(part)
        if self.reason:
            part.halt(self.reason)
        return part

    def halt(self, reason: Reason) -> None:
        if self.reason in ("interrupted", reason):
            return
        self.reason = reason
        self.stop[0] = 1
        for part in self._parts:
            part.halt(reason)
        if reason == "interrupted" and self._whole:
            self._whole.halt(reason)

    def check(self) -> None:
        if self.stop[0]:
            raise Stopped

    def report(self, phase: str, **figures: float | None) -> None:
        if self._listener:
            self._listener(Progress(phase, self.seconds, **figures))

    @contextmanager
    def unwinding(self) -> Iterator[None]:
        """Within this, Ctrl-C raises `Stopped` at once: for library calls that poll no flag."""
        if not _on_main_thread():
            yield
            return

        def unwind(*_: object) -> None:
            _interrupt()
            self.halt("interrupted")
            raise Stopped

        outer_handler = signal.signal(signal.SIGINT, unwind)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, outer_handler)

    def __enter__(self) -> Self:
        if _on_main_thread():
            _entered.append(self)
            self._outer_handler = signal.signal(signal.SIGINT, _interrupt)
        left = self.remaining
        if left == 0:
            self.halt("time_limit")
        elif left is not None:
            wait = min(left, threading.TIMEOUT_MAX)
            self._timer = threading.Timer(wait, self.halt, ["time_limit"])
            self._timer.daemon = True
            self._timer.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._timer:
            self._timer.cancel()
        if self in _entered:
            _entered.remove(self)
        if self._outer_handler is not None:
            signal.signal(signal.SIGINT, self._outer_handler)


_entered: list[Clock] = []  # by the main thread, which alone receives signals


def _interrupt(*_: object) -> None:
    for clock in _entered:
        clock.halt("interrupted")


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
