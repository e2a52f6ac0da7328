"""Forward folds keep what is valued apart from what chose it."""

import numpy as np
import pytest

from lcp_mip import InputError, Team, cross_fit
from lcp_mip.core.options import Conditions
from lcp_mip.core.rules import Leaf
from lcp_mip.scoring.cross_fitting import read_log
from lcp_mip.validation.forward import forward_folds, hold_out
from tests.scoring.logs import QUICK, step_log

LOG = step_log(200).assign(n=np.arange(200), shop=np.arange(200) // 4)
OPTIONS = {**QUICK, "id": "n", "cluster": "shop"}


@pytest.mark.parametrize("source", [read_log, cross_fit])
def test_each_step_trains_on_the_earlier_folds_with_clusters_whole(source):
    folds = list(forward_folds(source(LOG, **OPTIONS)))
    seen = set(folds[0].train.cases["case:id"])
    assert len(folds) == 4
    for fold in folds:
        assert set(fold.train.cases["case:id"]) == seen
        assert list(fold.test.cases["case:id"]) == list(fold.rows)
        assert set(fold.train.cases["case:cluster"]).isdisjoint(fold.test.cases["case:cluster"])
        seen |= set(fold.rows)
    assert len(seen) == 200


def test_later_rewards_reach_no_earlier_score():
    folds = list(forward_folds(read_log(LOG, **OPTIONS)))
    changed = LOG.assign(reward=LOG["reward"] + 100 * LOG["n"].isin(folds[2].rows))
    others = list(forward_folds(read_log(changed, **OPTIONS)))
    for fold, other in zip(folds[:3], others, strict=False):
        np.testing.assert_array_equal(fold.train.gamma, other.train.gamma)
    untaken = np.arange(len(folds[2].test)), 1 - folds[2].test.logged_action
    np.testing.assert_array_equal(folds[2].test.gamma[untaken], others[2].test.gamma[untaken])
    assert not np.allclose(folds[3].train.gamma, others[3].train.gamma)


def test_held_out_scores_are_doubly_robust_whatever_the_training_scores():
    plain, direct = (
        next(forward_folds(read_log(LOG, estimator=e, **OPTIONS))) for e in ("dr", "dm")
    )
    np.testing.assert_array_equal(plain.test.gamma, direct.test.gamma)
    assert not np.allclose(plain.train.gamma, direct.train.gamma)


def test_a_step_with_too_few_clusters_is_left_out():
    shop = np.arange(200) // 20
    trial = LOG.assign(shop=shop, action=shop % 2)
    assert [fold.number for fold in forward_folds(read_log(trial, **OPTIONS))] == [2, 3, 4]
    with pytest.raises(InputError, match="too few cases or clusters"):
        next(forward_folds(read_log(LOG.assign(shop=shop % 3), **OPTIONS)))


def test_held_out_values_pool_the_test_folds():
    instance = cross_fit(LOG, **OPTIONS)

    def choose(fold):
        return {a: Team.on(fold.train, None, Leaf(a)) for a in (0, 1)} if fold.number > 1 else None

    heldout = hold_out(forward_folds(instance), choose, Conditions())
    means = instance.gamma[heldout.rows].mean(axis=0)
    assert len(heldout.rows) == 120 and heldout.approximate
    assert heldout.value(1).value == pytest.approx(means[1])
    assert heldout.difference(1, 0).value == pytest.approx(means[1] - means[0])
