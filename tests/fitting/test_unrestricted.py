"""The black box earns what there is to earn, is not flattered, and keeps its limits."""

import numpy as np
import pandas as pd
import pytest

from lcp_mip import Instance, fit
from lcp_mip.fitting import unrestricted
from lcp_mip.fitting.black_box import BlackBox

CASES = 1500
QUICK = {"policy": "tree:1", "router": "tree:1", "max_bins": 8, "threads": 1}


def drawn(seed=0, cases=CASES, columns=8):
    """Features, and an effect to which each adds a little. Its sign earns 0.8 over a coin."""
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(cases, columns))).add_prefix("x")
    return X, X.sum(axis=1).to_numpy() / np.sqrt(columns)


def instance(X, effect, human=0.0, **more):
    noisy = effect + np.random.default_rng(99).normal(size=len(X)) / 2
    human = np.zeros(len(X)) + human if np.ndim(human) < 2 else human
    return Instance(X, {"no": -noisy, "yes": noisy}, human, **more)


def gain(cases, **options):
    return fit(cases, **QUICK | options).heldout.unrestricted


def test_many_small_effects_are_found_and_a_scorecard_is_advised(tmp_path):
    found = fit(instance(*drawn()), **QUICK)
    held = found.to_dict()["heldout"]
    assert held["unrestricted"]["low"] < 0.8 < held["unrestricted"]["high"] < 0.9
    assert held["policy_to_try"] == "scorecard"
    found.save_report(tmp_path / "page.html")
    for text in str(found), (tmp_path / "page.html").read_text(encoding="utf-8"):
        assert "black-box model" in text and "--policy scorecard" in " ".join(text.split())


def test_a_full_scorecard_is_advised_to_grow():
    found = fit(instance(*drawn()), **QUICK | {"policy": "scorecard:2"})
    assert found.heldout.policy_to_try == "scorecard:100"


def test_a_model_of_ones_own_is_advised_where_a_scorecard_has_had_its_chance():
    X, _ = drawn(cases=3000, columns=3)
    signs = np.sign(X.to_numpy() - 0.3).prod(axis=1)
    found = fit(instance(X, signs), **QUICK | {"policy": "scorecard:100"})
    assert found.heldout.policy_to_try == "column:NAME" and "of your own" in " ".join(
        str(found).split()
    )


def test_nothing_is_said_where_a_small_tree_is_the_truth():
    X, _ = drawn()
    found = fit(instance(X, np.sign(X["x0"].to_numpy())), **QUICK | {"max_bins": "auto"})
    assert found.heldout.unrestricted.value == pytest.approx(1, abs=0.07)
    assert found.heldout.policy_to_try is None and "black-box" not in str(found)


def test_trees_find_what_no_line_can():
    X, _ = drawn(columns=3)
    assert gain(instance(X, np.sign(X["x0"] * X["x1"]).to_numpy())).value > 0.85


def test_noise_earns_nothing_even_if_clusters_repeat_it():
    values = []
    for seed in range(5):
        X, _ = drawn(seed, cases=200)
        luck = np.random.default_rng(seed + 50).normal(size=(200, 3))
        rows = np.repeat(np.arange(200), 4)
        cases = Instance(
            X.iloc[rows].to_numpy(), luck[rows, :2], luck[rows, 2], cases={"cluster": rows}
        )
        values.append(gain(cases).value)
    assert abs(np.mean(values)) < 0.1  # a model that met a case's cluster would earn 0.85


def test_no_decision_depends_on_the_scores_of_its_own_fold():
    X, effect = drawn(cases=500)
    fold, decided = np.arange(500) % 5, []
    for flipped in effect, np.where(fold == 0, -5 * effect, effect):
        cases = instance(X, flipped, human=0.5)
        team, options = fit(cases, heldout=False, **QUICK).team, unrestricted.SolveOptions()
        paired = unrestricted.Paired.of(team, cases)
        sample = unrestricted._Drawn.of(paired, options, np.random.default_rng(0))
        found = unrestricted._held_out(sample, sample, fold[sample.rows], lambda: None)
        decided.append(np.array(found)[:, np.argsort(sample.rows)])
    assert (decided[0] == decided[1])[:, fold == 0].all()
    assert (decided[0] != decided[1])[:, fold != 0].any()


@pytest.mark.parametrize(
    ("options", "over_nothing"),
    [
        ({}, 1.9),  # half of the cases earn 3 with a human, and the others 0.8
        ({"cost": 1.0}, 1.42),
        ({"max_deferral": 0.25}, 1.4),
        ({"min_deferral": 0.75}, 1.07),
        ({"router": None}, 0.8),
    ],
)
def test_it_defers_where_humans_do_better_within_the_limits(options, over_nothing):
    X, effect = drawn()
    human = 3 * np.sign(X["x0"].to_numpy())
    staff = human.mean() - options.get("cost", 0)
    found = gain(instance(X, effect, human), **options).value + staff
    assert found == pytest.approx(over_nothing, abs=0.15)


def test_it_chooses_among_several_humans():
    X, effect = drawn()
    skill = 3 * np.sign(X["x0"].to_numpy())
    assert gain(instance(X, effect, np.c_[skill, -skill])).value == pytest.approx(3, abs=0.2)


def test_weights_say_which_cases_count():
    X, effect = drawn(cases=2 * CASES)
    counts = np.arange(len(X)) % 3 == 0
    weighed = instance(X, np.where(counts, effect, -effect), weight=np.where(counts, 1, 0.01))
    assert gain(weighed).value == pytest.approx(0.76, abs=0.08)


def test_it_takes_no_barred_or_untried_action():
    X, _ = drawn()
    adult = X["x0"].to_numpy() > 0
    barred = instance(X, np.ones(CASES), cases={"adult": adult}, allowed={"yes": "adult"})
    untried = instance(X, np.ones(CASES), cases={"unsupported:yes": ~adult})
    assert [gain(barred).value, gain(untried).value] == pytest.approx([0.5, 0.5], abs=0.07)


def test_later_cases_value_it():
    X, effect = drawn()
    later = np.arange(CASES) >= 1000
    X["kind"] = np.where(later, "new", np.where(X["x0"] > 0, "a", "b"))
    cases = instance(X, np.where(later, -effect, effect), human=-9.0, cases={"late": 1 * later})
    assert gain(cases, test_from={"late": 1}).value == pytest.approx(9 - 0.8, abs=0.1)


def test_it_is_left_out_under_a_limit_that_it_cannot_keep():
    assert gain(instance(*drawn(cases=200)), max_ai_share={"yes": 0.2}) is None


def test_threads_do_not_change_it():
    cases = instance(*drawn(cases=400))
    assert gain(cases, threads=1) == gain(cases, threads=3)


def test_a_large_table_is_sampled(monkeypatch):
    sizes, fitted = [], BlackBox.predictions

    def counting(self, train, *rest):
        sizes.append(len(train))
        return fitted(self, train, *rest)

    monkeypatch.setattr(BlackBox, "predictions", counting)
    assert gain(instance(*drawn(cases=70_000, columns=2))).value == pytest.approx(0.8, abs=0.02)
    assert max(sizes) == 30_000
