import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from lcp_mip import (
    InputError,
    Instance,
    compare,
    cross_fit,
    evaluate,
    frontier,
    read_table,
    solve,
    write_instance,
)
from lcp_mip.core.clock import Clock
from lcp_mip.reduction.budgets import solve_budgets
from lcp_mip.scoring.threads import native_pools
from lcp_mip.validation.folds import forward_folds

SMALL = {"policy": "tree:1", "router": "tree:1"}
LINEAR = {"action": "a", "reward": "y", "reward_model": "linear", "propensity_model": "linear"}


@pytest.fixture(scope="module")
def instance():
    """Humans are the better the larger x is, and better than the AI from x = 5."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": np.arange(300) % 10, "z": rng.integers(0, 4, 300)})
    gamma = rng.normal(size=(300, 2)) + np.outer(X["z"] < 2, [1, -1])
    return Instance(X, gamma, X["x"].to_numpy() - 4 + rng.normal(size=300))


@pytest.fixture(scope="module")
def log():
    """Where x is 1, humans see which action pays; elsewhere they toss a coin and action 1 pays."""
    rng = np.random.default_rng(1)
    x, hidden, coin = rng.integers(0, 2, (3, 600))
    action, best = np.where(x, hidden, coin), np.where(x, hidden, 1)
    return pd.DataFrame({"x": x, "a": action, "y": (action == best) + rng.normal(0, 0.2, 600)})


@pytest.mark.parametrize("conditions", [{}, {"cost": 0.7, "max_ai_share": {"0": 0.3}}])
def test_each_point_is_that_budgets_optimum(instance, conditions):
    found = frontier(instance, heldout=False, **SMALL, **conditions)
    assert [point.budget for point in found.points] == [k / 10 for k in range(11)]
    for point in found.points:
        alone = solve(instance, max_deferral=point.budget, **SMALL, **conditions)
        assert point.result.value == pytest.approx(alone.value, abs=1e-9)
        assert point.result.deferral_rate <= point.budget + 1e-9 and point.heldout is None
    assert found.status == "optimal" and "Held-out" not in str(found)
    needed = np.ceil(found.points[-1].result.deferral_rate * 10 - 1e-9) / 10
    assert f"no budget above {needed:.0%} adds anything" in str(found)


def test_heldout_values_are_those_of_teams_from_earlier_folds(instance):
    steps = []
    found = frontier(instance, budgets=[0.35, 0], folds=3, seed=4, progress=steps.append, **SMALL)
    assert steps[-1].phase.startswith("held-out fold 2: ")
    none, some = found.points
    values = [
        evaluate(solve(fold.train, max_deferral=0.35, **SMALL).team, fold.test)
        for fold in forward_folds(instance, 3, 4, Clock())
    ]
    assert some.heldout.value == pytest.approx(np.mean([value.value for value in values]))
    assert found.human.value == pytest.approx(np.mean([value.human.value for value in values]))
    assert some.gain.value == pytest.approx(some.heldout.value - none.heldout.value)
    assert some.gain.low > 0 and none.gain.high == none.heldout_deferral_rate == 0
    assert (found.heldout_cases, found.reference, found.approximate) == (200, 0, True)
    assert "approximate" in str(found)


def test_noise_gains_in_sample_only():
    rng = np.random.default_rng(2)
    noise = Instance(rng.normal(size=(200, 5)), rng.normal(size=(200, 2)), rng.normal(size=200))
    last = frontier(noise, budgets=[0, 1], **SMALL).points[-1]
    assert last.heldout.low < 0 < last.heldout.high < last.result.value


def test_from_a_log(log):
    found = frontier(log, budgets=[0, 0.6], cost=0.1, folds=3, **LINEAR, **SMALL)
    assert not found.approximate and found.heldout_cases == pytest.approx(400, abs=2)
    assert found.human.value == pytest.approx(0.75 - 0.1, abs=0.06)
    assert found.points[1].heldout.value > found.human.high


def test_dm_scores_get_an_interval_only_from_a_log(log, instance):
    from_log = frontier(log, budgets=[1], estimator="dm", folds=2, **LINEAR, **SMALL)
    assert from_log.points[0].heldout.low is not None and "DM scores" in str(from_log)
    scored = frontier(instance.to_table().assign(**{"case:estimator": "dm"}), budgets=[1], **SMALL)
    assert scored.points[0].heldout.low is None
    assert "interval" not in str(scored.plot().legends[0].texts)


def test_infeasible_budgets_stay_in_the_table(instance):
    found = frontier(instance, budgets=[0, 0.1, 0.6], min_deferral=0.2, folds=2, **SMALL)
    assert [p.result.status for p in found.points] == ["infeasible", "infeasible", "optimal"]
    assert (found.status, found.reference) == ("optimal", 0.6)
    assert "infeasible" in str(found) and "--min-deferral 0.2" in str(found)


def test_ctrl_c_in_a_fold_keeps_what_is_done(instance, monkeypatch):
    real, sizes = solve_budgets, []

    def interrupted_third(cases, *arguments, **options):
        sizes.append(len(cases))
        if len(sizes) == 3:
            signal.raise_signal(signal.SIGINT)
        return real(cases, *arguments, **options)

    monkeypatch.setattr("lcp_mip.validation.frontier.solve_budgets", interrupted_third)
    found = frontier(instance, budgets=[0, 1], **SMALL)
    assert (found.status, found.heldout_cases, sizes) == ("interrupted", 60, [300, 60, 120])
    assert found.points[1].result.status == "optimal" and "1 of 4 held-out folds" in str(found)


def test_the_share_of_an_action_varies(log):
    caps = [0.3, 0.6, 1]
    found = frontier(log, vary="max-share:1", budgets=caps, folds=2, **LINEAR, **SMALL)
    scores = cross_fit(log, folds=2, **LINEAR)
    alone = [solve(scores, max_share={1: cap}, **SMALL) for cap in caps]
    assert [p.result.value for p in found.points] == pytest.approx([r.value for r in alone])
    assert found.points[-1].gain_over_human.low > 0 > found.points[0].gain_over_human.value
    assert "Given 1" in str(found) and "Gain over humans" in str(found)
    assert "given 1" in found.plot().axes[-1].get_xlabel()


def test_a_minimised_outcome_is_shown_as_it_is_beside_the_staff(log):
    log = log.assign(y=5 - log["y"], who=["Ann", "Bo"] * 300)
    options = {"minimize": True, "human": "who", "folds": 2, **LINEAR, **SMALL}
    found = frontier(log, vary="hidden", budgets=[1], **options)
    value = found.points[0].result.value
    assert value < 0 and f" {-value:.5g} " in str(found) and "Humans as logged" in str(found)
    assert list(found.plot().axes[0].lines[0].get_ydata()) == [-value]


def test_a_cap_on_the_action_that_varies_is_refused_however_it_is_spelt(log):
    log = log.assign(a=np.where(log["a"], "yes", "no"))
    with pytest.raises(InputError, match="give --budgets"):
        frontier(log, vary="max-share:yes", max_share={"YES": 0.1}, **LINEAR)


def test_cases_go_back_to_people_as_hidden_information_grows(log):
    found = frontier(log, vary="hidden", budgets=[1, 30], folds=2, cost=0.1, **LINEAR, **SMALL)
    plain, wary = (point.result for point in found.points)
    assert plain.deferral_rate == 0 and wary.deferral_rate >= log["x"].mean()
    assert (
        wary.value == solve(cross_fit(log, hidden=30, folds=2, **LINEAR), cost=0.1, **SMALL).value
    )
    assert "At strength 30" in str(found) and found.to_dict()["vary"] == "hidden"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"budgets": [0, 30]}, "--budgets: 30 is not a number from 0 to 1"),
        ({"budgets": []}, "at least one"),
        ({"budgets": 0.5}, "a list"),
        ({"budgets": np.linspace(0, 1, 500)}, "budgets"),
        ({"max_deferral": 0.3}, "give --budgets"),
        ({"router": None}, "never defers"),
        ({"action": "a"}, "--action has no effect on an instance"),
        ({"vary": "cost"}, "max-deferral, max-share:ACTION or hidden"),
        ({"vary": "max-share:2"}, "no action '2'"),
        ({"vary": "max-share:1", "max_share": {1: 0.5}}, "give --budgets"),
        ({"vary": "hidden"}, "needs a log"),
        ({"vary": "hidden", "budgets": [0.5]}, "--budgets: 0.5 is not a number from 1"),
        ({"folds": 1}, "--folds"),
        ({"folds": 400}, "too few cases"),
    ],
)
def test_bad_options(instance, options, cause):
    with pytest.raises(InputError, match=cause):
        frontier(instance, **{**SMALL, **options})


def test_the_command(cli, instance):
    write_instance(instance, "instance.csv")
    arguments = ["frontier", "instance.csv", "--policy", "tree:1", "--budgets", "0,0.3,1"]
    answer = json.loads(cli(*arguments, "--json", "-o", "f.csv", "--plot", "f.png").stdout)
    table = read_table("f.csv")
    assert list(table["value"]) == [point["value"] for point in answer["points"]]
    assert list(table["heldout_low"]) == [point["heldout"]["low"] for point in answer["points"]]
    assert Path("f.png").read_bytes().startswith(b"\x89PNG")
    assert "Held-out" not in cli(*arguments, "--no-heldout", "--plot", "f.svg").stdout


def test_exit_statuses(cli, instance, log):
    write_instance(instance, "instance.csv")
    write_instance(Instance(instance.features, instance.gamma), "alone.csv")
    log.to_csv("log.csv", index=False)
    assert "--action" in cli("frontier", "log.csv", status=2).stderr
    assert "human:" in cli("frontier", "alone.csv", status=2).stderr
    assert ".png" in cli("frontier", "instance.csv", "--plot", "f.bmp", status=2).stderr
    assert "0,0.25,1" in cli("frontier", "instance.csv", "--budgets", "10%", status=2).stderr
    cli("frontier", "instance.csv", "-o", "instance.csv", status=2)
    cli("frontier", "instance.csv", "--budgets", "0", "--min-deferral", "0.5", status=3)
    cli("frontier", "log.csv", "--action", "a", "--reward", "y", "--time-limit", "0", status=4)


@pytest.mark.parametrize("run", [frontier, compare])
def test_threads_also_limit_the_models(log, run):
    allowed = set()

    def listen(step):
        if step.phase == "scoring the log":
            allowed.update(pool["num_threads"] for pool in native_pools().info())

    with threadpool_limits(2):
        run(log, **LINEAR, **SMALL, heldout=False, threads=1, progress=listen)
    assert allowed == {1}
