"""Folds keep what is valued apart from what chose it."""

import numpy as np
import pytest

from lcp_mip import InputError, Team, cross_fit
from lcp_mip.core.clock import Clock
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import Leaf
from lcp_mip.scoring.cross_fitting import read_log
from lcp_mip.scoring.scorer import Scorer
from lcp_mip.validation.folds import cross_folds, forward_folds, hold_out, missing_folds
from tests.scoring.logs import QUICK, step_log

LOG = step_log(200).assign(n=np.arange(200), shop=np.arange(200) // 4)
OPTIONS = {**QUICK, "id": "n", "cluster": "shop"}


def folds_of(log, **options):
    return list(forward_folds(Scorer(read_log(log, **OPTIONS, **options)), 5, 0, Clock()))


@pytest.fixture(scope="module")
def instance():
    return cross_fit(LOG, **OPTIONS)


def test_each_step_trains_on_the_earlier_folds_with_clusters_whole(instance):
    for folds in folds_of(LOG), list(forward_folds(instance, 5, 0, Clock())):
        seen = set(folds[0].train.cases["case:id"])
        assert len(folds) == 4
        for fold in folds:
            assert set(fold.train.cases["case:id"]) == seen
            assert list(fold.test.cases["case:id"]) == list(fold.rows)
            assert set(fold.train.cases["case:cluster"]).isdisjoint(fold.test.cases["case:cluster"])
            seen |= set(fold.rows)
        assert len(seen) == 200


def test_later_rewards_reach_no_earlier_score():
    folds = folds_of(LOG)
    others = folds_of(LOG.assign(reward=LOG["reward"] + 100 * LOG["n"].isin(folds[2].rows)))
    for fold, other in zip(folds[:3], others, strict=False):
        np.testing.assert_array_equal(fold.train.gamma, other.train.gamma)
    assert not np.allclose(folds[3].train.gamma, others[3].train.gamma)


def test_held_out_scores_are_doubly_robust_whatever_the_training_scores():
    plain, direct = (folds_of(LOG, estimator=estimator)[0] for estimator in ("dr", "dm"))
    np.testing.assert_array_equal(plain.test.gamma, direct.test.gamma)
    assert not np.allclose(plain.train.gamma, direct.train.gamma)


def test_a_step_with_too_few_clusters_is_left_out():
    shop = np.arange(200) // 20
    assert [fold.number for fold in folds_of(LOG.assign(shop=shop, action=shop % 2))] == [2, 3, 4]
    with pytest.raises(InputError, match="too few cases or clusters"):
        folds_of(LOG.assign(shop=shop % 3))


def test_held_out_values_pool_the_test_folds(instance):
    def choose(fold, clock):
        return {a: Team.on(fold.train, None, Leaf(a)) for a in (0, 1)} if fold.number > 1 else None

    heldout = hold_out(forward_folds(instance, 5, 0, Clock()), choose, Conditions(), Clock())
    means = instance.gamma[heldout.rows].mean(axis=0)
    assert len(heldout.rows) == 120 and heldout.approximate
    assert heldout.value(1).value == pytest.approx(means[1])
    assert heldout.value(1, less=0).value == pytest.approx(means[1] - means[0])
    assert missing_folds(heldout, 4) == ["Only 3 of 4 held-out folds got teams to value."]


def test_cross_validation_values_every_case_once_in_its_own_place(instance):
    folds = cross_folds(instance, 3, 0)

    def choose(fold, clock):
        assert sorted([*fold.train_rows, *fold.rows]) == list(range(200))
        return {"team": Team.on(instance, None, Leaf(int(fold.number == 2)))}

    heldout = hold_out(folds, choose, Conditions(), Clock())
    assert list(np.flatnonzero(heldout.decisions["team"].action)) == list(folds[1].rows)


def test_a_stopped_clock_keeps_the_folds_so_far(instance):
    def choose(fold, clock):
        if fold.number == 2:
            clock.halt("interrupted")
        return {"team": Team.on(instance, None, Leaf(0))}

    assert len(hold_out(cross_folds(instance, 3, 0), choose, Conditions(), Clock()).folds) == 2
