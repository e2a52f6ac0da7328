"""Progress of a long run, on stderr."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event

from lcp_mip.core.clock import Progress
from lcp_mip.core.kernel_cache import writable_folder
from lcp_mip.report.numbers import rounded

QUIET_SECONDS = 2.0  # a shorter run shows nothing
_REDRAW_SECONDS = 0.2
_LONGEST_PAUSE = 60.0  # between two lines of a log


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    """Yields the listener to pass as `progress=`.

    A terminal gets one line that is redrawn and then erased; a log gets lines ever further apart.
    """
    latest, began, finished = Progress("preparing"), time.perf_counter(), threading.Event()

    def note(progress: Progress) -> None:
        nonlocal latest
        latest = progress

    def text() -> str:
        return progress_text(latest, time.perf_counter() - began)

    # A thread of its own, so that the clock runs on while a solver reports nothing.
    display = threading.Thread(target=_draw, args=(text, finished), daemon=True)
    display.start()
    try:
        with event.install_listener("numba:compile", _CompileNotice()):
            yield note
    finally:
        finished.set()
        display.join()


def progress_text(progress: Progress, seconds: float) -> str:
    parts = [progress.phase + ("" if progress.done is None else f" {int(100 * progress.done)}%")]
    for name, value in (("best", progress.best), ("bound", progress.bound)):
        if value is not None and abs(value) < float("inf"):
            parts.append(f"{name} {rounded(value)}")
    return f"[{int(seconds) // 60}:{int(seconds) % 60:02}] " + ", ".join(parts)


def _draw(text: Callable[[], str], finished: threading.Event) -> None:
    if finished.wait(QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console, pause = Console(stderr=True), QUIET_SECONDS
    if console.is_interactive:
        live = Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False)
        with live:
            while not finished.wait(_REDRAW_SECONDS):
                live.update(Text(text(), no_wrap=True), refresh=True)
        return
    while not finished.wait(pause):
        print(text(), file=sys.stderr, flush=True)
        pause = min(2 * pause, _LONGEST_PAUSE)


class _CompileNotice(event.Listener):
    """Numba announces a compilation only when its cache lacks the kernel."""

    _said = False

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
