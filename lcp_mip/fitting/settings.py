"""What a fit may choose from, and the options of each solve on the way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lcp_mip.core.classes import Candidates, RuleClass, Scorecards, Trees
from lcp_mip.core.features import is_text
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.rules import Leaf, Rule
from lcp_mip.fitting.options import FitOptions
from lcp_mip.fitting.terms import can_smooth
from lcp_mip.reduction.grids import Effort
from lcp_mip.reduction.setup import coding_of
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.validation.intervals import LEVEL

# The work of one solve, in seconds. A class is solved some thirty times, and a class that the user
# named may take longer, since it has few rivals.
_WORK, _NAMED_WORK, _MOST_WORK = 0.07, 0.5, 2.0
_DEEP_BINS = 8  # the fewest on which a policy of depth 3 is tried
_PLAIN_WEIGHTS = {0: 2.0, 1: 7.0, 2: 4.0}  # by the depth of a policy with no router


@dataclass(frozen=True)
class Humans(RuleClass):
    """The routers that leave every case to one human, who may stand for the whole staff."""

    def given(self, instance: Instance, min_leaf: int) -> Sequence[Rule]:
        return [Leaf(person) for person in range(len(instance.humans))]

    def __str__(self) -> str:
        return "humans"


class Classes(NamedTuple):
    """A router's class and a policy's, with the kind of splits on text."""

    router: RuleClass | None
    policy: RuleClass
    levels: str

    @property
    def learned(self) -> bool:
        return isinstance(self.router, Scorecards) or isinstance(self.policy, Scorecards)

    @property
    def depth(self) -> int:
        return self.policy.depth + (self.router.depth if self.router else 0)


class Setting(NamedTuple):
    classes: Classes
    min_leaf: int
    smoothed: bool = False


class Menu:
    """`eligible` are the classes that the saved team may come from, simplest first.

    `rivals` are further classes for the AI alone, which the team is only compared with. None of
    this reads a score, so that the `level` can be split among the classes beforehand. If `routed`
    is set, only classes with a router are eligible.
    """

    def __init__(
        self, instance: Instance, options: FitOptions, level: float = LEVEL, routed: bool = False
    ) -> None:
        self._instance, self.options, self._level = instance, options, level
        self._free_policy = _is_auto(options.policy) and isinstance(options.policy_class, Trees)
        self._free_router = _is_auto(options.router) and options.policy_class.exact
        self._by_mip = options.limits_actions
        work = _WORK * float(np.clip(len(instance) / 2000, 1, 4))
        # A long table gets more work for bins, but none for trying every threshold: fine bins, with
        # their thresholds moved afterwards, come as near.
        self._every, self._work = (_WORK, work) if self._free_policy else (_NAMED_WORK,) * 2
        router, policy = options.router_class, options.policy_class
        given = any(isinstance(rules, Candidates) for rules in (router, policy))
        self.takes_leaf_size = policy.exact and not given
        self.smooths = options.policy_class.exact and can_smooth(instance)
        routers = [router for router in self._routers() if router or not routed]
        self.eligible = self._affordable(self._classes(routers))
        alone = self._affordable(self._classes([None]))
        self.rivals = [classes for classes in alone if classes not in self.eligible]

    def settings(self, classes: Classes) -> list[Setting]:
        """The leaf size and the scores to try in these classes, plainest first."""
        size = self.options.min_leaf
        if classes.router == Humans():
            return [Setting(classes, size or 1)]
        if size is None:
            splits = classes.depth and self.takes_leaf_size
            size = math.ceil(math.sqrt(len(self._instance)) / 2) if splits else 1
        # A class that the user named gets its optimum on the scores as they are.
        smooths = self.smooths and self._free_policy and not (self._by_mip or classes.learned)
        if smooths and classes.depth > 1:
            return [Setting(classes, size), Setting(classes, size, smoothed=True)]
        return [Setting(classes, size)]

    def loosest(self) -> Setting:
        """The setting that is likeliest to meet the constraints."""
        routed = max(self.eligible, key=lambda c: (bool(c.router and c.router.depth), c.depth))
        return Setting(routed, self.options.min_leaf or 1)

    def level(self, classes: Classes) -> float:
        """The chance that this class's limit fails. Those of the eligible add up to `level`."""
        peers = self.eligible if classes in self.eligible else self.rivals
        return self._level * _weight(classes) / sum(map(_weight, peers))

    def effort(self, smoothed: bool, solves: int = 1) -> Effort:
        """That of `auto`, shared by so many solves.

        Smoothed scores move no threshold: they have no noise, so every move would seem clear.
        """
        every, bins = self._every / solves, self._work / solves
        return Effort(every, bins, _MOST_WORK, moves=not smoothed, certified=True)

    def final(self, setting: Setting) -> SolveOptions:
        """The options of a solve on all cases, with the engine that the user set."""
        classes = setting.classes
        options = self._options(classes, setting.min_leaf)
        if classes.router == Humans():  # with no AI, nothing needs a gate
            return replace(options, overlap="off")
        return options.without_router_limits() if classes in self.rivals else options

    def quick(self, setting: Setting) -> SolveOptions:
        """Those options on the default engine."""
        return self.final(setting).on_default_solver()

    def _routers(self) -> list[RuleClass | None]:
        if not self._free_router:
            return [self.options.router_class]
        if not self._instance.humans:
            return [None]
        routers = [self.options.router_class]  # a stump, or a scorecard beside a named one
        if not self.options.policy_class.searched:  # a given policy leaves time for more
            routers.append(Trees(2))
        return routers if self.options.min_deferral else [None, *routers]

    def _classes(self, routers: list[RuleClass | None]) -> list[Classes]:
        options, classes = self.options, []
        levels = options.solve_options().levels
        for router in routers:
            policies = [options.policy_class]
            if self._free_policy:
                deep = router is None and not (self._by_mip or options.monotone)
                policies = [Trees(depth) for depth in range(4 if deep else 3)]
            classes += [Classes(router, policy, levels) for policy in policies]
        if options.levels == "auto" and self._has_many_levels():
            shallow = [c for c in classes if c.depth in (1, 2) and not c.policy.linear]
            classes += [c._replace(levels="groups") for c in shallow if not c.learned]
        classes.sort(key=lambda c: 2**c.policy.depth + 2 ** (c.router.depth if c.router else 0))
        for router in routers if self._free_policy else ():
            classes.append(Classes(router and self._beside_points(router), Scorecards(), levels))
        if any(routers) and (self._free_policy or self._free_router):
            policy = Trees(0) if options.policy_class.searched else options.policy_class
            classes.insert(0, Classes(Humans(), policy, levels))
        return classes

    def _beside_points(self, router: RuleClass) -> RuleClass:
        return Scorecards() if self._free_router else router

    def _affordable(self, classes: list[Classes]) -> list[Classes]:
        """The simplest classes always count, and the others if their solves are quick enough."""
        least = min(c.depth for c in classes if c.router != Humans())

        def affordable(c: Classes) -> bool:
            if c.depth <= least or c.learned:
                return True
            bins, most = 2, _MOST_WORK
            if self._free_policy and c.policy.depth > 2:
                bins, most = _DEEP_BINS, self._work
            if (given := self.options.max_bins) != "auto":
                bins = len(self._instance) if given == "all" else int(given)
            coding = coding_of(self._instance, self._options(c), np.arange(len(self._instance)))
            return coding.work(Grid(bins, coding.features)) <= most

        return list(filter(affordable, classes))

    def _has_many_levels(self) -> bool:
        """Below four levels, every set of them is one level or all but one."""
        features = self._instance.features.drop(columns=list(self._instance.ids))
        return any(is_text(column) and column.nunique() > 3 for _, column in features.items())

    def _options(self, classes: Classes, min_leaf: int = 1) -> SolveOptions:
        return self.options.solve_options(**classes._asdict(), min_leaf=min_leaf)


def _is_auto(spec: object) -> bool:
    return isinstance(spec, str) and spec == "auto"


def _weight(classes: Classes) -> float:
    """Most of the level goes to the plain trees, which show most of the gains that can be shown."""
    if classes.levels == "groups" or classes.router == Humans() or classes.learned:
        return 0.5
    return _PLAIN_WEIGHTS.get(classes.depth, 1.0) if classes.router is None else 1.0
