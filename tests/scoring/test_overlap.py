"""Actions that were never tried: the flags, the pessimistic score and the gate."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import cross_fit, load_team, solve
from lcp_mip.core.rules import OPEN, labels_of
from lcp_mip.reduction.gate import learn_gate
from lcp_mip.scoring.cross_fitting import score
from tests.scoring.logs import COLUMNS, QUICK, habit_log, step_log


@pytest.fixture(scope="module")
def habit():
    return cross_fit(habit_log(), **COLUMNS)


def kept(instance):
    return labels_of(learn_gate(instance), instance.features, len(instance))


def test_an_untried_action_is_flagged_where_it_was_not_tried(habit):
    x = habit.features["x"]
    assert habit.unsupported[x > 0.7, 0].mean() > 0.98
    assert habit.unsupported[x <= 0.7, 0].mean() < 0.03
    assert not habit.unsupported[:, 1].any()


@pytest.mark.parametrize("seed", range(3))
def test_good_overlap_gives_no_flag_and_no_gate(seed):
    instance = cross_fit(step_log(500, seed), **COLUMNS)
    assert not instance.unsupported.any()
    assert learn_gate(instance) is None


def test_a_known_propensity_of_one_flags_the_other_action():
    log = habit_log(300)
    instance, found = score(log, propensity=np.where(log["x"] > 0.7, 1, 0.5), **COLUMNS)
    np.testing.assert_array_equal(instance.unsupported[:, 0], log["x"] > 0.7)
    assert f"never taken in cases like {(log['x'] > 0.7).sum()} of" in str(found)


@pytest.mark.filterwarnings("ignore:.*clipped")
@pytest.mark.parametrize("exceptions", [0, 3])
def test_the_gate_finds_the_habit(exceptions):
    instance = cross_fit(habit_log(exceptions=exceptions), **COLUMNS)
    expected = np.where(instance.features["x"] > 0.7, instance.actions.index("wait"), OPEN)
    assert (kept(instance) == expected).mean() > 0.98


def test_the_gate_reads_no_score(habit):
    other = habit.take(slice(None))
    other.gamma = -habit.gamma
    assert learn_gate(other) == learn_gate(habit)


def test_the_gate_is_saved_and_applied(habit, tmp_path):
    solve(habit, cost=0.1).team.save(tmp_path / "team.json")
    decided = load_team(tmp_path / "team.json").predict(pd.DataFrame({"x": [0.3, 0.9], "z": 0.5}))
    assert decided.values.tolist() == [["ai", "treat"], ["fixed", "wait"]]


@pytest.mark.filterwarnings("ignore:these cases have drifted")
def test_the_ai_never_bets_on_an_untried_action_unless_overlap_is_off():
    log = habit_log()
    log.loc[log["action"] != "treat", "action"] = np.random.default_rng(0).choice(
        ["wait", "refer"], (log["action"] != "treat").sum()
    )
    instance, untried = cross_fit(log, **COLUMNS), log[log["x"] > 0.72]
    classes = {"router": None, "policy": "tree:1"}
    careful, bold = (solve(instance, overlap=on, **classes).team for on in ("on", "off"))
    assert careful.gate is None
    assert "treat" not in set(careful.predict(untried)["action"])
    assert "treat" in set(bold.predict(untried)["action"])


def test_a_sharp_edge_is_found_in_a_small_log():
    log = habit_log(150)
    assert cross_fit(log, **QUICK).unsupported[log["x"] > 0.72, 0].all()


def test_an_action_whose_rewards_all_went_missing_is_untried_there():
    log = step_log()
    log["reward"] = log["reward"].mask((log["x"] > 0.5) & (log["action"] == "treat"))
    instance = cross_fit(log, missing_reward="weight", **QUICK)
    assert instance.unsupported[log["x"] > 0.55, 0].all()


def test_a_limit_that_the_gate_puts_out_of_reach_says_so():
    result = solve(cross_fit(habit_log(1000), **QUICK), policy="tree:0", min_deferral=0.99)
    assert result.status == "infeasible"
    assert "--overlap off frees them" in result.notes[0]
