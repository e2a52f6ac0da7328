"""What the two models do not read is adjusted for, shown not to confound, or stops the claim."""

import numpy as np
import pandas as pd
import pytest

import lcp_mip
from lcp_mip.scoring.cross_fitting import score
from lcp_mip.scoring.groupings import Grouping
from lcp_mip.validation.intervals import estimate
from tests.scoring.logs import QUICK

CASES = 3000


def swayed(cause, effect=0.0, seed=0, **columns):
    """The cause raises both the chance of treatment and the reward."""
    rng = np.random.default_rng([seed, 1])
    treated = rng.random(CASES) < 1 / (1 + np.exp(-cause))
    reward = cause + effect * treated + rng.normal(size=CASES)
    return pd.DataFrame(
        {**columns, "x": rng.normal(size=CASES), "action": treated, "reward": reward}
    )


def shops(count, effect=0.0, seed=0):
    rng = np.random.default_rng(seed)
    shop = rng.integers(count, size=CASES)
    return swayed(rng.normal(size=count)[shop], effect, seed, shop=shop)


def trend(effect=0.0):
    return swayed(np.linspace(-1.5, 1.5, CASES), effect)


def scored(log, **options):
    """The estimated effect of treating, the doubt on it, and all notes."""
    instance, found = score(log, **QUICK | options)
    effect = estimate(instance.gamma[:, 1] - instance.gamma[:, 0], instance)
    return effect, instance.scoring["doubts"].get("action"), " ".join(found.notes)


def as_text(log):
    return log.assign(shop="S" + log["shop"].astype(str))


@pytest.mark.parametrize("effect", [0.0, 0.5])
@pytest.mark.parametrize(
    ("count", "coding", "options"),
    [
        (150, pd.DataFrame, {}),
        (400, as_text, {}),
        (30, as_text, {"cluster": "shop"}),
        (30, as_text, {"cluster": "shop", "confounders": "x"}),
        (150, as_text, {"id": "shop"}),
        (300, as_text, {"human": "shop"}),
    ],
)
def test_a_level_that_the_models_miss_is_adjusted_for(count, coding, options, effect):
    log = coding(shops(count, effect))
    assert scored(log.drop(columns="shop"))[0].low > effect + 0.4
    found, doubt, notes = scored(log, **options)
    assert found.value == pytest.approx(effect, abs=0.12) and doubt is None
    assert "also adjust for column 'shop'" in notes


def test_a_level_that_bears_only_on_the_treated_is_adjusted_for():
    log = shops(100)
    log["reward"] *= log["action"]
    truth = np.random.default_rng(0)
    shop = truth.integers(100, size=CASES)
    found, doubt, _ = scored(log)
    assert found.value == pytest.approx(truth.normal(size=100)[shop].mean(), abs=0.08) and not doubt


def test_a_second_outcome_is_adjusted_alike():
    instance = score(shops(150).assign(harm=lambda log: -log["reward"]), also="harm", **QUICK)[0]
    harm = [instance.column(f"also:harm:gamma:{action}").mean() for action in (False, True)]
    assert harm[1] - harm[0] == pytest.approx(0, abs=0.12)


def test_an_excluded_column_is_not_looked_at():
    assert scored(shops(30), cluster="shop", exclude="shop")[0].value > 0.5


@pytest.mark.parametrize("effect", [0.0, 0.5])
@pytest.mark.parametrize("number", [None, np.arange(CASES), [f"A-{k}" for k in range(CASES)]])
def test_the_order_of_cases_is_adjusted_for(number, effect):
    log = trend(effect)
    if number is not None:
        log = log.assign(order_id=number).sample(frac=1, random_state=0)
    found, doubt, notes = scored(log)
    assert found.value == pytest.approx(effect, abs=0.12) and doubt is None
    assert ("order of the rows" if number is None else "for column 'order_id'") in notes


@pytest.mark.parametrize("by", [["reward"], ["action"], ["action", "reward"], ["x"]])
@pytest.mark.parametrize("binary", [False, True])
def test_sorting_a_clean_log_changes_nothing(by, binary):
    log = swayed(np.zeros(CASES), effect=0.5)
    log = log.assign(reward=log["reward"] > 0) if binary else log
    found, doubt, notes = scored(log.sort_values(by, kind="stable"))
    assert found.value == pytest.approx(scored(log)[0].value, abs=0.01)
    assert (doubt, notes) == (None, "")


def test_short_spells_must_be_named():
    rng = np.random.default_rng(0)
    shift = np.sort(rng.integers(300, size=CASES))
    log = swayed(rng.normal(size=300)[shift], shift=shift)
    assert "in spells too short" in scored(log.drop(columns="shift"))[1]
    found, doubt, _ = scored(log)
    assert found.value == pytest.approx(0, abs=0.12) and doubt is None


def test_what_is_particular_to_a_place_and_a_time_is_adjusted_for():
    rng = np.random.default_rng(0)
    shop, week = rng.integers(10, size=CASES), rng.integers(20, size=CASES)
    found, doubt, notes = scored(
        swayed(rng.normal(size=(10, 20))[shop, week], shop=shop, week=week)
    )
    assert found.value == pytest.approx(0, abs=0.12) and doubt is None
    assert "column 'shop' together with column 'week'" in notes


def test_a_switch_amid_a_trend_is_doubted():
    log = trend().assign(action=np.arange(CASES) > CASES / 2)
    assert "the order of the rows all but fixes the action" in scored(log)[1]
    assert "beyond what the given propensities say" in scored(log, propensity=0.5)[1]


def test_a_cluster_that_fixes_the_action_needs_its_propensity():
    log = shops(100).assign(action=lambda log: log["shop"] % 2)
    assert "column 'shop' all but fixes" in scored(log, cluster="shop")[1]
    assert scored(log, cluster="shop", propensity=0.5)[1] is None


def test_people_are_not_compared_across_what_they_do_not_share():
    log = shops(150)
    log["who"] = np.where(log.pop("action"), "Ann", "Bob")
    log["action"] = np.random.default_rng(5).integers(2, size=CASES)
    found = lcp_mip.fit(log, human="who", router="tree:0", policy="tree:0", **QUICK)
    assert not found.heldout.shows_gain
    assert "column 'shop' bears on both the reward and who" in found.heldout.doubt


def test_a_doubt_stops_every_claim(tmp_path):
    log = shops(2000)
    found = lcp_mip.fit(log, **QUICK)
    assert found.heldout.deferral_rate == 1 and not found.heldout.shows_gain
    assert str(found).startswith("No gain can be shown, because column 'shop'")

    lcp_mip.write_instance(found.instance, tmp_path / "instance.csv")
    instance = lcp_mip.read_instance(tmp_path / "instance.csv")
    assert (instance.gamma[:, 1] - instance.human[:, 0]).mean() > 0.07
    always = lcp_mip.solve(instance, router=None, policy="tree:0", certify=True)
    assert always.certified_gain < 0 and always.notes[0].startswith("No gain can be shown")
    assert found.heldout.gain_over_ai.low < -1 < 1 < found.heldout.gain_over_ai.high
    later = lcp_mip.evaluate(always.team, shops(2000, seed=1))
    assert later.gain_over_human.low < 0 and str(later).startswith("No gain can be shown")
    point = lcp_mip.frontier(instance, budgets=[0], policy="tree:0").points[0]
    assert point.gain_over_human.low < 0


def test_a_later_log_is_adjusted_for_its_clusters():
    options = {"cluster": "shop", "router": None, "policy": "tree:0", "heldout": False}
    team = lcp_mip.fit(shops(30, effect=1), **options, **QUICK).team
    gain = lcp_mip.evaluate(team, shops(30, seed=1)).gain_over_human
    assert gain.low < 0 < gain.high < 0.15


def test_the_statistics_are_sums_over_pairs():
    rng = np.random.default_rng(0)
    codes, (a, b) = rng.integers(5, size=30), rng.normal(size=(2, 30, 1))
    paired = (codes[:, None] == codes) & ~np.eye(30, dtype=bool)
    forth, back = a * (paired @ b), b * (paired @ a)
    expected = abs(forth.sum()) / max(np.linalg.norm(forth), np.linalg.norm(back))
    assert Grouping(codes).covarying(a, b) == pytest.approx([expected])


@pytest.mark.parametrize("levels", [3, 30, 500])
def test_the_statistics_are_standard_normal_without_a_cause(levels):
    rng = np.random.default_rng(levels)
    grouping, (a, b) = Grouping(rng.integers(levels, size=1000)), rng.normal(size=(2, 1000, 2000))
    assert np.mean(grouping.sharing(a) > 1.96) == pytest.approx(0.025, abs=0.012)
    assert np.mean(grouping.covarying(a, b) > 1.96) < 0.05
