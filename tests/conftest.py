"""Fixtures that tests of any part may use."""

import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
from click.testing import CliRunner

from lcp_mip.cli import main
from lcp_mip.solvers.steering import steered


@pytest.fixture(scope="session")
def instances():
    """The folder of shipped instances."""
    return Path(__file__).parents[1] / "instances"


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs `lcp-mip` in an empty folder and checks its exit status. A traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture
def steer():
    """Imposes choices on the solvers until the test ends."""
    with ExitStack() as stack:
        yield lambda **choices: stack.enter_context(steered(**choices))


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_is_heard():
    """A shell starts background jobs with Ctrl-C ignored, and several tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
