"""An instance records how it was scored, and a later log is scored alike."""

import json

import numpy as np
import pytest

from lcp_mip import InputError, cross_fit, solve
from lcp_mip.core.record import ScoringRecord
from lcp_mip.core.value import decisions_on
from lcp_mip.scoring.cross_fitting import logged_outcomes, scorer_like
from lcp_mip.scoring.recipe import known_actions, reward_difference, reward_meaning
from tests.scoring.logs import QUICK, staff_log, step_log

LOG = step_log(300).assign(n=range(300), after=lambda log: log["reward"] > 0, sex=["f", "m"] * 150)
OPTIONS = QUICK | {"minimize": True, "action_cost": {"treat": 0.25}, "exclude": "after", "id": "n"}


def score_like(log, scoring):
    return scorer_like(log, scoring).instance()


@pytest.fixture(scope="module")
def first():
    return cross_fit(LOG, keep="sex", hidden=1.5, **OPTIONS)


def test_the_same_log_is_scored_the_same_from_its_record(first):
    again = score_like(
        LOG.drop(columns="n").assign(new=1),
        ScoringRecord.of(json.loads(json.dumps(dict(first.scoring)))),
    )
    np.testing.assert_array_equal(again.gamma, first.gamma)
    assert list(again.features) == ["x", "z"] and "case:sex" in again.cases
    np.testing.assert_array_equal(logged_outcomes(LOG, first.scoring, "action"), first.human[:, 0])
    with pytest.raises(InputError, match="no column 'z'"):
        score_like(LOG.drop(columns="z"), first.scoring)


def test_the_record_gives_the_rewards_meaning(first):
    assert reward_meaning(first.scoring) == "minus reward, less the action's cost"
    assert first.scoring.reward_range == (first.human.min(), first.human.max())
    assert known_actions(first.scoring, first.actions) == ()
    assert reward_difference(first.scoring, cross_fit(LOG, seed=1, **OPTIONS).scoring) is None
    for change in ({"minimize": False}, {"action_cost": {"treat": 1}}):
        other = cross_fit(LOG, **OPTIONS | change).scoring
        assert next(iter(change)).replace("_", "-") in reward_difference(first.scoring, other)


def test_an_action_may_be_absent_or_rare_later_unless_the_team_takes_it():
    log = step_log(400)
    log.loc[:59, ["action", "reward"]] = "refer", -9.0
    instance = cross_fit(log, action_cost={"refer": 1}, **QUICK)
    team = solve(instance, policy="tree:1", router=None).team
    without = score_like(log[60:], instance.scoring)
    assert without.actions == ("treat", "wait")
    chosen = np.array(without.actions)[decisions_on(team, without).action]
    assert list(chosen) == list(team.predict(log[60:])["action"])
    assert score_like(log[59:], instance.scoring).unsupported[:, 0].all()
    untreated = score_like(log[log["action"] != "treat"], instance.scoring)
    with pytest.raises(InputError, match="gives .* cases to 'treat', but these have no action"):
        decisions_on(team, untreated)


def test_staff_who_have_left_matter_only_if_the_team_defers_to_them():
    log = staff_log(900).eval("reward = reward + 5 * (who == 'Ann')")
    log.loc[np.flatnonzero(log["who"] == "Bob")[:150], "who"] = "Al"
    instance = cross_fit(log, human="who", **QUICK)
    team = solve(instance, policy="tree:0", router="tree:0").team
    later = score_like(log[log["who"] != "Al"], instance.scoring)
    assert set(decisions_on(team, later).route) == {later.humans.index("Ann")}
    with pytest.raises(InputError, match="no human 'Ann'"):
        decisions_on(team, score_like(log[log["who"] != "Ann"], instance.scoring))
