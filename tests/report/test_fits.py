"""What `fit` and `solve` print."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.core.rules import AtMost, Leaf, Split
from lcp_mip.core.scorecard import CardLine, Clause, LeadAtMost, Scorecard, Winner
from lcp_mip.report.answers import shift_sentence
from lcp_mip.report.fits import fit_text
from lcp_mip.report.verdict import choice_sentence


@pytest.fixture(scope="module")
def fit():
    """Twenty people, and a column of twenty groups."""
    rng = np.random.default_rng(0)
    x, did = rng.random(1500), rng.integers(0, 2, 1500)
    who, ward = rng.integers(0, 20, (2, 1500))
    loss = 3 + (did != (x > 0.5)) + rng.normal(size=1500)
    log = pd.DataFrame(
        {"x": x, "did": did, "who": who, "ward": ward, "odd": ward % 2, "loss": loss}
    )
    return lcp_mip.fit(
        log,
        **{"action": "did", "reward": "loss", "minimize": True, "human": "who", "keep": "odd,ward"},
        **{"reward_model": "linear", "propensity_model": "linear", "folds": 3, "min_leaf": 50},
        **{"policy": "tree:1", "router": "none", "threads": 1},
    )


def test_a_screenful_names_what_it_leaves_out(fit):
    short, whole = str(fit), fit_text(fit, verbose=True)
    assert len(short.splitlines()) <= 40 < len(whole.splitlines())
    assert "By odd" in short and "By ward" not in short and "By ward" in whole
    assert "--verbose adds the table by ward" in short
    assert f"A pilot needs {fit.pilot.cases:,} cases" in short


def test_a_table_that_was_asked_for_is_never_left_out(fit):
    by_bed = replace(fit, groups={"bed": fit.groups["ward"]})
    assert "By bed" in str(by_bed)


def test_only_what_was_searched_is_called_proved(fit):
    card = Scorecard("policy", (0, 0), (CardLine((Clause(AtMost("x", 0.5)),), (0, -1)),))

    def said(policy):
        team = replace(fit.team, policy=policy)
        return choice_sentence(
            replace(fit, result=replace(fit.result, team=team, policy="scorecard"))
        )

    assert "the cut-off is proved best" in said(Split(LeadAtMost(card, 1, 0), Leaf(0), Leaf(1)))
    assert "not proved best" in said(Winner(card, (Leaf(0), Leaf(1)), (0, 1)))
    assert "the team has none" in said(Leaf(0))


def test_who_decides_and_which_action_rises(fit):
    rates = {"human_actions": {"0": 0.5, "1": 0.5}, "team_actions": {"0": 0.3, "1": 0.7}}
    row = replace(fit.groups["odd"][0], deferral_rate=0.25, changed=0.4, **rates)
    assert shift_sentence(row, gated=0.05) == (
        "The AI decides 70.0% of the cases and humans keep 25.0%; the gate keeps their usual "
        "action in 5.0%. Of all cases, 40.0% get another action; action 1 goes from 50.0% to 70.0%."
    )
    assert shift_sentence(replace(row, changed=None), gated=0).endswith("humans keep 25.0%.")
    assert "The AI decides 100.0% of the cases" in fit_text(fit, verbose=True)


def test_the_first_line_gives_an_amount_per_case_too(fit):
    gain = fit.heldout.gain_over_human.value
    assert f"per 1,000 cases ({gain:.2g} a case), and" in " ".join(str(fit).split())


def test_a_scorecard_does_not_push_other_things_off_the_screen(fit):
    lines = [CardLine((Clause(AtMost("x", k / 40)),), (0, -1)) for k in range(40)]
    card = Scorecard("policy", (0, 20), tuple(lines))
    policy = Split(LeadAtMost(card, 1, 0), Leaf(0), Leaf(1))
    team = replace(fit.team, policy=policy)
    assert "By odd" in str(replace(fit, result=replace(fit.result, team=team)))


def test_a_minimised_outcome_is_not_negated(fit):
    assert f" {-fit.heldout.human.value:.3f} (" in str(fit)
    assert " -3." not in str(fit) and " -3." not in str(fit.result)


def test_the_class_of_a_proof_includes_the_leaf_size(fit):
    assert "at least 50 cases a leaf)" in " ".join(str(fit).split())


def test_a_solve_says_what_was_certified_solved_and_searched(fit):
    size = {"variables": 1200, "integers": 40, "constraints": 1}
    result = replace(
        fit.result, certified_gain=0.25, formulation="flow", model_size=size, features=("x",)
    )
    text = " ".join(str(result).split())
    assert "at least 0.25 over the humans" in text and "if the scores are unbiased" in text
    assert "flow MIP, solved by HiGHS;" in text
    assert "Model 1,200 variables (40 integer) and 1 constraint" in text
    assert "narrowed to 1 feature: 'x'" in text
    assert "HiGHS" not in str(replace(result, model_size=None))
