"""Small runs of every kind of job, and a way to stop them at a chosen point without a clock."""

import os
import signal
from contextlib import contextmanager
from functools import cache
from unittest.mock import patch

import lcp_mip
from lcp_mip.core.clock import Clock
from lcp_mip.solvers.steering import steered
from tests.solvers.catalogue import draw, instance_of

LIMITS = {"max_deferral": 0.3, "max_ai_share": {"1": 0.1, "2": 0.15}}
RUNS = {
    "tree": (300, "real " * 6, {"router": None, "policy": "tree:2"}),
    "team": (200, "real " * 5, {"max_deferral": 0.3}),
    "linear": (200, "real " * 4, {"router": "linear:2", "policy": "linear:2", "max_bins": 8}),
    "router of depth 2": (200, "levels " * 4, {"router": "tree:2"}),
    "deep policy": (120, "levels " * 4, {"router": None, "policy": "tree:4"}),
    "deep router": (60, "levels binary binary", {"router": "tree:3", "policy": "tree:1"}),
    "path MIP": (300, "levels " * 6, LIMITS),
}


@cache
def run_of(name, seed=0):
    """The instance and the options."""
    cases, columns, options = RUNS[name]
    return instance_of(draw(seed, columns, cases, actions=3)), {"max_bins": "all", **options}


@cache
def optimum_of(name):
    instance, options = run_of(name)
    result = lcp_mip.solve(instance, **options)
    assert result.status == "optimal"
    return result


def ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


@contextmanager
def counted_turns(at=None, action=None, coarse_bins=0):
    """Yields the subproblems that get a turn, all on this thread, and acts before turn `at`."""
    turns = []

    class InTurn:
        seconds = 0.0

        def __init__(self, job, threads, stop):
            self.job, self.stop, self.ended = job, stop, []

        def slots(self):
            return 1

        def start(self, batch):
            if len(turns) == at:
                action()
            turns.append(batch.subproblems[0])
            self.ended.append(batch._replace(seconds=0.0).run(self.job, self.stop))

        def collect(self, timeout):
            return self.ended.pop() if self.ended else None

        def close(self):
            pass

    with steered(workers=InTurn, share_work=True, steps=2, at_once=False, coarse_bins=coarse_bins):
        yield turns


@contextmanager
def stopped_at_check(number, reason):
    """The run stops at that look at the flag. Yields a list that grows with each look."""
    looks, check = [], Clock.check

    def looking(clock):
        if len(looks) == number:
            clock.halt(reason)
        looks.append(None)
        check(clock)

    with patch.object(Clock, "check", looking):
        yield looks
