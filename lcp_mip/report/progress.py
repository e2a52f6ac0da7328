"""Progress of a long run, on stderr."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from lcp_mip.core.clock import Progress
from lcp_mip.report.numbers import rounded
from lcp_mip.solvers.kernel_cache import writable_folder

QUIET_SECONDS = 2.0  # a shorter run shows nothing
_REDRAW_SECONDS = 0.2
_LONGEST_PAUSE = 60.0  # between two lines of a log


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """Yields the listener to pass as `progress=`.

    A terminal gets one line that is redrawn and then erased; a log gets lines ever further apart.
    """
    display = _Display()
    display.start()
    try:
        with event.install_listener("numba:compile", _CompileNotice()):
            yield display.note
    finally:
        display.finished.set()
        display.join()


def progress_text(progress: Progress, seconds: float) -> str:
    parts = [progress.phase + ("" if progress.done is None else f" {int(100 * progress.done)}%")]
    for name, value in (("best", progress.best), ("bound", progress.bound)):
        if value is not None and abs(value) < float("inf"):
            parts.append(f"{name} {rounded(value)}")
    return f"[{int(seconds) // 60}:{int(seconds) % 60:02}] " + ", ".join(parts)


class _Display(threading.Thread):
    """Draws from its own thread, so that the clock runs on while a solver reports nothing."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()
        self._latest = Progress("preparing")
        self._began = time.perf_counter()

    def note(self, progress: Progress) -> None:
        self._latest = progress

    def run(self) -> None:
        if self.finished.wait(QUIET_SECONDS):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        console = Console(stderr=True)
        if console.is_interactive:
            live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
            with live:
                while not self.finished.wait(_REDRAW_SECONDS):
                    live.update(Text(self._text(), no_wrap=True), refresh=True)
            return
        pause = QUIET_SECONDS
        while not self.finished.wait(pause):
            print(self._text(), file=sys.stderr, flush=True)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _text(self) -> str:
        return progress_text(self._latest, time.perf_counter() - self._began)


class _CompileNotice(event.Listener):
    """Numba announces a compilation only when its cache lacks the kernel."""

    def __init__(self) -> None:
        self._said = False

    def on_start(self, _: event.Event) -> None:
        if not self._said:
            self._said = True
            when = (
                "once: later runs of this kind reuse it"
                if writable_folder()
                else "in every run: set NUMBA_CACHE_DIR to a folder that can be written to"
            )
            print(f"Compiling the search, which is done {when}.", file=sys.stderr, flush=True)

    def on_end(self, _: event.Event) -> None:
        pass
