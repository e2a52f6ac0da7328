"""Each part of the rule that chooses a team, on candidates whose figures are given."""

from dataclasses import dataclass
from types import SimpleNamespace

from lcp_mip.core.clock import Stopped
from lcp_mip.fitting.selection import best_team


@dataclass(eq=False)
class Figures:
    """A candidate on a table that cannot be smoothed, where a leaf is charged 0.1."""

    heldout_gain: float
    error: float = 1.0
    leaves: int = 2
    defers_all: bool = False
    thin: bool = False
    certified: bool = False

    def __post_init__(self):
        self.validation, self.gain = None, SimpleNamespace(value=self.heldout_gain)
        self.setting = SimpleNamespace(classes=SimpleNamespace(learned=False))
        menu = SimpleNamespace(smooths=False)
        self.training = SimpleNamespace(menu=menu, error=1.0, leaf_charge=0.1)


HUMANS = Figures(0, error=0, leaves=0, defers_all=True)


def luck(candidate):
    return SimpleNamespace(shows_gain=candidate.certified)


def test_a_team_pays_its_standard_error_and_its_leaves():
    assert best_team([Figures(1.5, leaves=6), HUMANS]) is HUMANS
    assert best_team([HUMANS, Figures(1.5)]) is not HUMANS
    assert best_team([Figures(5.3, leaves=8), Figures(5)]).leaves == 2
    assert best_team([Figures(5.3, error=2), Figures(5)]).error == 1


def test_a_thin_leaf_is_the_last_resort():
    thin = Figures(9, thin=True)
    assert best_team([thin, HUMANS]) is HUMANS
    assert best_team([thin]) is thin and best_team([]) is None


def test_cases_leave_the_humans_for_no_expected_gain_only_if_they_must():
    overfitted = Figures(3)
    overfitted.gain.value, overfitted.validation = 4, SimpleNamespace(in_sample=9, heldout=3)
    assert best_team([overfitted, HUMANS]) is HUMANS
    assert best_team([overfitted]) is overfitted


def test_a_gain_of_next_to_nothing_is_not_worth_having():
    assert best_team([Figures(1.40, leaves=0), HUMANS]) is HUMANS
    assert best_team([Figures(1.42, leaves=0), HUMANS]) is not HUMANS


def test_a_certified_gain_is_worth_a_standard_error_and_no_more():
    best, near, far = Figures(5), Figures(4.1, certified=True), Figures(3.9, certified=True)
    assert best_team([best, near], luck) is near
    assert best_team([best, far], luck) is best
    assert best_team([best, near]) is best


def test_a_stop_while_solving_on_noise_leaves_the_best():
    def stopped(_):
        raise Stopped

    assert best_team([Figures(4.5, certified=True), Figures(5)], stopped).heldout_gain == 5
