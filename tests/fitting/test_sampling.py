"""A log that is too large for the time limit. No test waits for a clock."""

import numpy as np
import pytest

from lcp_mip import fit
from lcp_mip.core.clock import Clock
from lcp_mip.fitting import sampling
from tests.scoring.logs import QUICK, step_log

LOG = step_log(20_000).assign(shop=np.arange(20_000) % 500, week=np.arange(20_000) // 2000)
OPTIONS = QUICK | {"policy": "tree:1", "router": "none", "heldout": False, "time_limit": 1e6}


@pytest.fixture
def left(monkeypatch):
    """Sets the seconds that every clock has left for good."""
    monkeypatch.setattr(Clock, "__enter__", lambda self: self)
    return lambda seconds: monkeypatch.setattr(Clock, "remaining", seconds)


def test_a_short_limit_gives_a_team_from_whole_clusters(left):
    left(1.0)
    found = fit(LOG, cluster="shop", **OPTIONS)
    assert found.team and found.stopped == "time_limit"
    assert any("random sample of 5,000 of the log's 20,000" in note for note in found.notes)
    assert set(found.instance.cases["case:cluster"].value_counts()) - {0} == {40}


def test_the_sample_grows_with_the_time_and_an_ample_limit_changes_nothing(left):
    unlimited = fit(LOG, **OPTIONS | {"time_limit": None})
    left(2.1)
    assert 5_000 < len(fit(LOG, **OPTIONS).instance) < 20_000
    left(60.0)
    found = fit(LOG, **OPTIONS)
    assert (found.team, found.stopped, found.notes) == (unlimited.team, None, unlimited.notes)
    np.testing.assert_array_equal(found.instance.gamma, unlimited.instance.gamma)


@pytest.mark.parametrize("reason", ["time_limit", "interrupted"])
def test_scoring_that_overruns_starts_again_on_a_sample(left, monkeypatch, reason):
    real = sampling.Scorer

    def slow(log, check):
        if len(log) == len(LOG):
            check.__self__.halt(reason)
        return real(log, check)

    left(60.0)
    monkeypatch.setattr(sampling, "Scorer", slow)
    found = fit(LOG, **OPTIONS)
    assert found.stopped == reason and bool(found.team) == (reason == "time_limit")


def test_a_sample_may_lack_a_rare_action_and_is_split_by_period(left):
    left(1.0)
    log = LOG.assign(action=LOG["action"].mask(LOG.index < 5, "rare"))
    assert fit(log, **OPTIONS).team
    found = fit(LOG, test_from={"week": 5}, **OPTIONS)
    assert found.team and 2_000 < len(found.instance) < 3_000


def test_a_checkpoint_needs_the_whole_log(left, tmp_path):
    left(1.0)
    assert len(fit(LOG, checkpoint=tmp_path / "run", **OPTIONS).instance) == len(LOG)
