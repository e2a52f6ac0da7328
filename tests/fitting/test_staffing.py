"""With `--human`, a team names people only where that is shown to help."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, Share, compare, evaluate, fit, load_team
from lcp_mip.validation.intervals import Estimate

PEOPLE = ["Ann", "Bo", "Cy"]


def dealt(ai_gain, skill=(0, 0, 0), cases=600):
    """Three people, who each earn their `skill`. The AI earns `ai_gain` where x > 0, else -1."""
    rng = np.random.default_rng(0)
    x, luck = rng.normal(size=(2, cases))
    person = rng.integers(3, size=cases)
    own = skill + 3 * luck[:, None] * (person[:, None] == np.arange(3))
    ai = np.where(x > 0, ai_gain, -1) + rng.normal(size=cases)
    carried = {"human": np.array(PEOPLE)[person], "reward": np.take(skill, person) + luck}
    return Instance(
        {"x": x}, {"a": ai, "b": ai - 1}, pd.DataFrame(own, columns=PEOPLE), cases=carried
    )


def words(found):
    return " ".join(str(found).split())


def test_where_nothing_helps_the_cases_stay_with_the_staff(tmp_path):
    instance = dealt(ai_gain=-1)
    found = fit(instance)
    assert found.heldout.gain_over_human == Estimate(0, 0, 0)
    assert "the team leaves every case to them" in words(found)
    found.team.save(tmp_path / "team.json")
    team = load_team(tmp_path / "team.json")
    assert set(team.predict(instance)["route"]) == {"human"}
    evaluation = evaluate(team, instance)
    assert evaluation.in_sample and evaluation.gain_over_human.value == 0
    assert evaluation.value == pytest.approx(instance.cases["case:reward"].mean())


def test_the_ai_takes_some_cases_and_the_staff_keep_the_rest_at_their_own_costs():
    instance = dealt(ai_gain=1)
    found = fit(instance, policy="tree:0", cost={"Ann": 0.03}, capacity={"Bo": 0.3})
    kept = found.team.predict(instance)["route"] == "human"
    assert found.heldout.shows_gain and 0.4 < kept.mean() < 0.6
    assert "dealt as they are today" in words(found)
    who, reward = instance.cases["case:human"], instance.cases["case:reward"]
    value = np.where(kept, reward - 0.03 * (who == "Ann"), instance.gamma[:, 0]).mean()
    assert found.result.value == pytest.approx(value)
    assert found.result.uses[0].used == pytest.approx((kept & (who == "Bo")).mean())
    assert evaluate(found.team, instance).value == pytest.approx(value)
    options = {"policy": "tree:0", "cost": {"Ann": 0.03}, "heldout": False}
    assert compare(instance, teams=found.team, **options).given["team 1"].value == pytest.approx(
        value
    )
    unnamed = Instance(instance.features, {"a": reward, "b": reward}, reward.to_numpy())
    assert "costs by name are left out" in evaluate(found.team, unnamed).notes[0]


def test_a_second_outcome_counts_as_it_was_logged():
    table = dealt(ai_gain=-1).to_table().assign(**{"case:also:harm:logged": [0.0, 1.0] * 300})
    for score in ("gamma:a", "gamma:b", *(f"human:{name}" for name in PEOPLE)):
        table[f"case:also:harm:{score}"] = 2.0
    found = fit(table, policy="tree:0", at_most={"harm": "today"})
    assert found.heldout.deferral_rate == 1 and found.result.uses[0].used == 0.5


def test_someone_who_is_shown_to_be_better_is_named():
    instance = dealt(ai_gain=2, skill=(0, 1, 0))
    found = fit(instance, policy="tree:0")
    assert set(found.team.predict(instance)["route"]) == {"ai", "Bo"}
    assert found.heldout.shows_gain and found.heldout.gain_over_ai.low > 0


def test_a_limit_that_counts_people_by_position_keeps_their_names():
    not_ann = Share("not Ann", human=np.array([1.0, 0, 0]), at_most=0)
    assert fit(dealt(-1), policy="tree:0", constraints=[not_ann]).team.humans == tuple(PEOPLE)


def test_a_gain_from_naming_people_states_that_condition_too():
    instance = dealt(ai_gain=2, skill=(0, 1, 0))
    first = words(fit(instance, router="tree:1", policy="tree:0")).partition(":")[0]
    assert first.endswith("the log records all that decided who got which case")
    assert "if the scores are unbiased and" in first
