"""What other modules learn from the constraints' declarations."""

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.options import Conditions
from lcp_mip.core.shares import checkable_shares, shares_of

RULES = Conditions(
    max_deferral=0,
    parity={"sex": 0.1},
    no_harm=("sex", "ward"),
    at_most={"absent": "Today"},
    max_ai_share={1.0: 0.5},
)


def test_each_limit_has_the_name_that_was_typed():
    assert [limit.name for limit in RULES.limits()] == [
        "--max-deferral 0",
        "--max-ai-share 1=0.5",
        "--parity sex=0.1",
        "--no-harm sex",
        "--no-harm ward",
        "--at-most absent=today",
    ]
    assert RULES.group_columns() == ["sex", "ward"]
    assert RULES.without_router_limits().limits()[0].option == "max_ai_share"


def test_an_absent_column_hides_no_other_constraint():
    instance = lcp_mip.Instance(pd.DataFrame({"sex": [0, 1]}), np.eye(2), np.ones(2))
    shares, unchecked = checkable_shares(instance, RULES)
    assert shares[-1].measure == "Least gain over the humans in a group of sex"
    assert [reason.split(" cannot be checked: ")[0] for reason in unchecked] == [
        "--no-harm ward",
        "--at-most absent=today",
    ]


def test_today_is_the_logged_mean_and_a_gap_is_named():
    scores = {f"also:absent:{name}": [0.0, 0.0] for name in ("gamma:0", "gamma:1", "human:all")}
    cases, today = pd.DataFrame(scores), Conditions(at_most={"absent": "today"})

    def limit(logged):
        carried = cases.assign(**{"also:absent:logged": logged})
        instance = lcp_mip.Instance([[0], [1]], np.eye(2), [0, 0], weight=[3, 1], cases=carried)
        return shares_of(instance, today)[0].at_most

    assert limit([0, 1]) == 0.25
    with pytest.raises(lcp_mip.InputError, match="logged', row 2"):
        limit([0, np.nan])


def two_people(**cases):
    """Ann earns more over all cases, but the log gave each person the cases that suit them."""
    X, human = {"ward": [0, 0, 1, 1]}, pd.DataFrame({"ann": [3, 3, 0, 0], "bo": [0, 0, 2, 2]})
    return lcp_mip.Instance(X, np.full((4, 2), -1), human, cases=pd.DataFrame(cases, range(4)))


def test_no_harm_compares_with_the_staff_as_the_log_assigned_them():
    assert lcp_mip.solve(two_people(), no_harm="ward", capacity={"bo": 0}).value == 1.5
    logged = two_people(human=["ann", "ann", "bo", "bo"], reward=[3, 3, 1, 2])
    assert lcp_mip.solve(logged, no_harm="ward", capacity={"bo": 0}).status == "infeasible"
    result = lcp_mip.solve(logged, no_harm="ward", cost={"bo": 0.25})
    gains = [row.gain.value for row in lcp_mip.evaluate(result.team, logged).groups["ward"]]
    assert gains == [0, 0.5] and result.uses[0].used == 0
    with pytest.raises(lcp_mip.InputError, match="'case:human', row 2: the human is empty"):
        lcp_mip.solve(two_people(human=["ann", None, "bo", "bo"]), no_harm="ward")


def test_today_is_not_guessed_from_several_humans():
    scores = {"gamma:0": 0, "gamma:1": 0, "human:ann": 0, "human:bo": 1}
    instance = two_people(**{f"also:absent:{name}": value for name, value in scores.items()})
    with pytest.raises(lcp_mip.InputError, match="case:also:absent:logged"):
        shares_of(instance, Conditions(at_most={"absent": "today"}))


def test_after_deployment_only_the_peoples_decisions_show_today():
    cases = pd.DataFrame({"action": [1, 1, 0, 1], "stands_for": [0, 0, 3, 1]})
    instance = lcp_mip.Instance({"ward": [0, 0, 1, 1]}, np.ones((4, 2)), np.ones(4), cases=cases)
    rules = Conditions(max_deferral=0.5, max_share={1: "today"}, no_harm="ward")
    assert shares_of(instance, rules)[1].at_most == 0.25
    shares, unchecked = checkable_shares(instance, rules, shows_humans=False)
    assert [share.name for share in shares] == ["--max-deferral 0.5"] and len(unchecked) == 2


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        (lcp_mip.Share("few", human=1, at_most=0.2), "a list of Shares"),
        ([lambda _: 3], "must be a Share, got int"),
        ([lcp_mip.Share("few", human=1, at_most="today")], "finite at_most"),
        ([lcp_mip.Share("few", human={"ann": 1}, at_most=1)], "`human` needs numbers"),
    ],
)
def test_a_malformed_share_is_named(own, cause):
    with pytest.raises(lcp_mip.InputError, match=cause):
        lcp_mip.solve(two_people(), constraints=own)


def test_action_parity_is_refused_for_people_side_by_side():
    log = pd.DataFrame({"g": [0, 0, 1, 1], "ann": [0, 1, 0, 1], "bo": 1, "truth": [0, 1, 1, 0]})
    with pytest.raises(lcp_mip.InputError, match="side by side"):
        lcp_mip.fit(log, label="truth", action=["ann", "bo"], folds=2, action_parity={"g": 0.1})
