"""What a fit may choose, and the options of each solve on the way."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from lcp_mip.core.classes import Candidates, Logistic, RuleClass, Trees
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.solving.setup import affordable_bins

_TRIAL_SECONDS, _TRIAL_BINS, _REFIT_SECONDS = 0.1, 32, 0.5  # seconds as estimated from shapes
_ON_DEFERRAL = ("max_deferral", "min_deferral", "capacity", "parity")
_FINAL_ONLY = ("solver", "formulation", "checkpoint", "scheduler", "warm_start", "progress")


class Setting(NamedTuple):
    router: RuleClass | None
    policy: RuleClass
    min_leaf: int


@dataclass(frozen=True)
class FitPlan:
    """The options of a fit on so many `cases`, and the names of those that the user gave."""

    options: SolveOptions
    given: Collection[str]
    cases: int

    def settings(self, cases: int, alone: bool = False) -> list[Setting]:
        """What to try on so many cases, simplest first: for a team, or for the AI `alone`."""
        router, policy = self.options.router_class, self.options.policy_class
        given_leaf = math.ceil(self.options.min_leaf * cases / self.cases)
        if any(isinstance(rules, Logistic | Candidates) for rules in (router, policy)):
            return [Setting(None if alone else router, policy, given_leaf)]
        policies = [policy] if "policy" in self.given else [Trees(0), Trees(1), Trees(2)]
        routers = [None] if alone else [router] if "router" in self.given else [None, router]
        pairs = [(r, p) for r in routers for p in policies]
        if not alone and "router" not in self.given:
            if self.options.min_deferral:
                pairs = [(r, p) for r, p in pairs if r]
            if "policy" not in self.given:  # leaving every case to a human is a team too
                pairs = [(Trees(0), Trees(0)), *((r, p) for r, p in pairs if r or _depth(p))]
        pairs.sort(key=lambda pair: 2 ** _depth(pair[0]) + 2 ** _depth(pair[1]))  # by leaves
        if "min_leaf" in self.given:
            return [Setting(r, p, given_leaf) for r, p in pairs]
        small = math.ceil(math.sqrt(cases) / 2)
        sizes = max(2 * small, cases // 20), small
        return [
            Setting(r, p, n) for r, p in pairs for n in (sizes if _depth(r) + _depth(p) else [1])
        ]

    def loosest(self, cases: int, alone: bool = False) -> Setting:
        """The setting whose class holds every other's: if it is infeasible, so are they."""
        richest = self.settings(cases, alone)[-1]
        return richest if "min_leaf" in self.given else richest._replace(min_leaf=1)

    def final(self, setting: Setting, seconds: float | None) -> SolveOptions:
        """The options of the solve on all cases, with the engine and bins that the user set."""
        return replace(self.options, **setting._asdict(), time_limit=seconds)

    def refit(self, instance: Instance, setting: Setting, seconds: float | None) -> SolveOptions:
        """The options of a forward fold's solve: the user's bins, or else quick ones."""
        options = self._plain(setting, seconds)
        if options.max_bins != "auto" or isinstance(setting.policy, Logistic):
            return options
        return replace(options, max_bins=affordable_bins(instance, options, _REFIT_SECONDS))

    def trial(self, instance: Instance, setting: Setting, seconds: float | None) -> SolveOptions:
        """The options of a solve in cross-validation, on coarse bins."""
        options = self._plain(setting, seconds)
        enough = min(_TRIAL_BINS, math.isqrt(len(instance)) + 1)
        bins = enough, options.max_bins, affordable_bins(instance, options, _TRIAL_SECONDS)
        return replace(options, max_bins=min(n for n in bins if not isinstance(n, str)))

    def _plain(self, setting: Setting, seconds: float | None) -> SolveOptions:
        """The default engine. An AI alone is not held to limits on deferral."""
        dropped = _FINAL_ONLY + _ON_DEFERRAL * (setting.router is None)
        kept = vars(self.final(setting, seconds))
        return SolveOptions(**{name: kept[name] for name in kept if name not in dropped})


def _depth(rules: RuleClass | None) -> int:
    return 0 if rules is None else rules.depth if isinstance(rules, Trees) else 1
