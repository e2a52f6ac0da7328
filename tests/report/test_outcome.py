import pytest

from lcp_mip import Instance
from lcp_mip.report.outcome import Outcome
from lcp_mip.validation.intervals import Estimate

COSTS = {"action_cost": {"a": 0.1}}


def outcome(rewards, **scoring):
    cases = {"reward": rewards}
    scored = Instance({"x": [0, 1]}, [[0, 1]] * 2, cases=cases, scoring={"reward": "y", **scoring})
    return Outcome.of(None, scored)


@pytest.mark.parametrize(
    ("rewards", "scoring", "words"),
    [
        ([0, 1], {}, "35 more cases per 1,000 with y = 1"),
        ([0, -1], {"minimize": True}, "35 fewer cases per 1,000 with y = 1"),
        ([0, 1], {"good": "No"}, "35 more cases per 1,000 with y = No"),
        ([0, 1], {"label": "truth"}, "35 more right answers per 1,000"),
        ([0, -7], {"minimize": True}, "a fall of 35 in the total of 'y' per 1,000 cases"),
        ([0, 0.9], COSTS, "a rise of 35 in the total of 'y' per 1,000 cases, counting costs"),
        ([0, 1], COSTS, "the equivalent of 35 more cases per 1,000 with y = 1, counting costs"),
    ],
)
def test_a_gain_in_words(rewards, scoring, words):
    assert outcome(rewards, **scoring).change(0.0351) == words


def test_no_value_is_shown_outside_the_rewards_range():
    right = outcome([0, 1], reward_range=[0, 1])
    assert right.possible(Estimate(1.1, 0.5, 1.7)) == Estimate(1, 0.5, 1)


def test_a_minimised_outcome_is_turned_back():
    loss = outcome([0, -1], minimize=True)
    assert loss.level(Estimate(-0.25, -0.5, -0.125), 1000) == Estimate(250, 125, 500)
    assert loss.interval(Estimate(0.03, 0.012, 0.058)) == "12 to 58 fewer"
    assert loss.interval(Estimate(0.02, -0.005, 0.04)) == "5 more to 40 fewer"


def test_any_columns_name_reads_as_english():
    voted = outcome([0, 0.9], reward="voted")
    assert voted.title == "Mean of 'voted' (higher is better)"
    assert voted.size(0.012, "at least") == "a rise of at least 12"
    assert voted.interval(Estimate(0.03, 0.012, 0.058)) == "a rise of 12 to 58"
    assert voted.interval(Estimate(0.02, -0.005, 0.04)) == "a fall of 5 to a rise of 40"
