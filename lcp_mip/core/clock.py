"""The clock, Ctrl-C and progress reports of one run."""

import signal
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

_TICK = 0.05  # seconds between looks at the clock


@dataclass(frozen=True)
class Progress:
    """`done` is the phase's finished share; `best` and `bound` are objectives."""

    phase: str
    seconds: float = 0.0
    done: float | None = None
    best: float | None = None
    bound: float | None = None


class Stopped(Exception):
    """Raised by `Control.check` to unwind work that the time limit or Ctrl-C has ended."""


def never_stop() -> None:
    """Stands for `Control.check` where no run is under way."""


class Control:
    """While entered, raises `stop[0]` at the time limit or on Ctrl-C. Kernels poll that flag."""

    def __init__(
        self, time_limit: float | None = None, listener: Callable[[Progress], None] | None = None
    ) -> None:
        self.stop = np.zeros(1, dtype=np.int64)
        self.reason: Literal["time_limit", "interrupted"] | None = None
        self._started = time.perf_counter()
        self._time_limit = time_limit
        self._listener = listener
        self._left = threading.Event()
        self._outer_handler: Any = None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def remaining(self) -> float | None:
        return None if self._time_limit is None else max(0.0, self._time_limit - self.seconds)

    def halt(self, reason: Literal["time_limit", "interrupted"]) -> None:
        if self.reason != "interrupted":
            self.reason = reason
        self.stop[0] = 1

    def check(self) -> None:
        if self.stop[0]:
            raise Stopped

    def report(self, phase: str, **figures: float | None) -> None:
        if self._listener:
            self._listener(Progress(phase, self.seconds, **figures))

    def relay(self, stage: str) -> Callable[[Progress], None] | None:
        """A listener for a solve within this run, which reports its phases under `stage`."""

        def listener(step: Progress) -> None:
            self.report(stage + step.phase, done=step.done, best=step.best, bound=step.bound)

        return listener if self._listener else None

    def __enter__(self) -> "Control":
        if threading.current_thread() is threading.main_thread():
            self._outer_handler = signal.signal(signal.SIGINT, lambda *_: self.halt("interrupted"))
        if self.remaining == 0:
            self.halt("time_limit")
        elif self._time_limit is not None:
            threading.Thread(target=self._watch_clock, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._left.set()
        if self._outer_handler is not None:
            signal.signal(signal.SIGINT, self._outer_handler)

    def _watch_clock(self) -> None:
        while remaining := self.remaining:
            if self._left.wait(min(remaining, _TICK)):
                return
        self.halt("time_limit")
