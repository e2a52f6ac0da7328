import time

import numba
import pytest

from lcp_mip.core.clock import Progress
from lcp_mip.report import progress
from lcp_mip.report.progress import progress_display, progress_text

SEARCHING = Progress("searching", done=0.999, best=1.25, bound=2.5)


def test_text():
    assert progress_text(SEARCHING, 65) == "[1:05] searching 99%, best 1.25, bound 2.5"
    assert progress_text(Progress("pricing", best=-float("inf")), 3) == "[0:03] pricing"


def test_a_short_run_is_quiet(capsys, monkeypatch):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 600)
    with progress_display() as tell:
        tell(SEARCHING)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("terminal", [False, True])
def test_a_long_run_shows_on_stderr_only(capsys, monkeypatch, terminal):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.01)
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(terminal)))
    monkeypatch.setenv("TERM", "xterm")
    out = err = ""
    with progress_display() as tell:
        tell(SEARCHING)
        for _ in range(3000):
            time.sleep(0.01)
            out, err = (a + b for a, b in zip((out, err), capsys.readouterr(), strict=True))
            if "searching 99%, best 1.25, bound 2.5" in err:
                break
        print("the answer")
    assert "searching 99%" in err and ("\x1b" in err) == terminal
    assert out + capsys.readouterr().out == "the answer\n"


def test_compilation_is_announced_once(capsys):
    first, second = numba.njit(lambda x: x + 1), numba.njit(lambda x: x + 2)
    for notices in (1, 0):
        with progress_display():
            assert first(1) + second(1) == 5
        assert capsys.readouterr().err.count("Compiling") == notices
