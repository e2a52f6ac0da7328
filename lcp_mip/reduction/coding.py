"""From rule classes to code columns, and what it costs to search them."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.classes import Candidates, RuleClass, Trees
from lcp_mip.core.clock import never_stop
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.codes.families import Families, Grid
from lcp_mip.solvers.codes.sets import ALL_SETS_UP_TO, Levels
from lcp_mip.solvers.search.costs import Costs, Shape
from lcp_mip.solvers.search.level_sets import DEEPEST, seconds_with_sets

LADDER = (2048, 1024, 512, 256, 192, 128, 96, 80, 64, 56, 48, 40, 32, 24, 16, 12, 8, 6, 4, 3, 2)
_CAPPED_SEARCHES = 5  # rounds of pricing, a listing, and the optimum without the constraints
_WITHOUT_SETS = 3600.0  # seconds charged for bins too fine to try every set, so `auto` avoids them
_SUGGESTED_SECONDS = 60.0


class Coding:
    """The router's and the policy's classes on a table of features.

    Seconds are estimates for one core and scores of pure noise. They read no clock.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        options: SolveOptions,
        actions: int,
        humans: int,
        check: Callable[[], None] = never_stop,
    ) -> None:
        self.table, self.features = table, tuple(table.columns.tolist())
        self._routed, self._humans = options.router_class is not None, humans
        self.classes = options.router_class or Trees(0), options.policy_class
        if not options.policy_class.searched:
            actions = 1
        grouped_labels = actions + humans if options.levels == "groups" else 0
        self._families = Families(table, grouped_labels, check)
        shares = options.limits()
        self._capped = bool(options.constraints) or any(not s.family.router_only for s in shares)
        self._by_router = self._capped or options.min_leaf > 1 or bool(shares)
        self._router_limits = sum(share.family.router_only for share in shares)
        self._costs = Costs(max(len(table), 1), actions, min_leaf=options.min_leaf > 1)

    def seconds(self, grid: Grid) -> float:
        """Of a solve; infinite if the codes would not fit in memory."""
        if not self._fits(grid.features):
            return math.inf
        families = [rules.columns(self._families) for rules in self.classes]
        shapes: list[Shape] = []
        for rules, family in zip(self.classes, families, strict=True):
            levels = shapes[0].levels if shapes and family is families[0] else family.levels(grid)
            shapes.append(Shape(rules.depth if len(levels) else 0, levels))
        seconds = self._search_seconds(*shapes)
        if (
            families[1].many_levels(grid.features)
            and max(rules.depth for rules in self.classes) <= DEEPEST
        ):
            sets = seconds_with_sets(self._costs, shapes[0], shapes[1], self._humans)
            seconds += min(sets, _WITHOUT_SETS)
        projections = sum(family.projections(grid.features) for family in set(families))
        return seconds + projections * self._costs.direction

    def affordable_bins(self, seconds: float, features: Sequence[str]) -> int | None:
        """The finest bins within these seconds, or else the coarsest. None is every threshold."""
        coarsest = self.seconds(Grid(LADDER[-1], features))
        if coarsest == math.inf:
            return LADDER[-1]
        seconds = max(seconds, 1.2 * coarsest)  # bins that cost next to nothing are always taken
        ladder = None, *LADDER
        return next(bins for bins in ladder if self.seconds(Grid(bins, features)) <= seconds)

    def smaller(self) -> "Coding | None":
        """The same with the costlier class a step smaller; None if both are as small as a stump."""
        router, policy = self.classes
        if router.size <= 1 and policy.size <= 1:
            return None
        other = copy.copy(self)
        if router.size >= policy.size:
            other.classes = router.smaller(), policy
        else:
            other.classes = router, policy.smaller()
        return other

    def splits(self, grid: Grid, threads: int, *, bounded: bool) -> tuple[Splits, Splits]:
        """The router's and the policy's splits. Only a `bounded` run may start on a vast class."""
        self._require_room(grid.features)
        router, policy = (rules.columns(self._families) for rules in self.classes)
        slow = router.projections(grid.features) or policy.projections(grid.features)
        if slow and not bounded:
            self._require_time(self.seconds(grid))
        router_depth, policy_depth = (rules.depth for rules in self.classes)
        first = Splits.of(router_depth, list(router.columns(grid, threads)), len(self.table))
        if policy is router:
            second = replace(first, depth=policy_depth if first.cuts else 0)
        else:
            second = Splits.of(policy_depth, list(policy.columns(grid, threads)), len(self.table))
        if not slow and not bounded:
            self._require_time(self._search_seconds(Shape.of(first), Shape.of(second)))
        return first, second

    def many_levels(self, grid: Grid) -> tuple[list[Levels], list[Levels]]:
        """For the router and the policy, the features whose sets are chosen by the scores."""
        router, policy = (rules.columns(self._families) for rules in self.classes)
        return router.many_levels(grid.features), policy.many_levels(grid.features)

    def log_teams(self, bins: int | None) -> float:
        """The logarithm of a bound on the number of teams, over all the features."""
        per_column = max(bins or len(self.table), ALL_SETS_UP_TO)
        total = 0.0
        for rules, labels in zip(
            self.classes, (1 + self._humans, self._costs.actions), strict=True
        ):
            leaves, cuts = 2**rules.depth, per_column * self._width(rules, self.features)
            total += leaves * math.log(labels) + (leaves - 1) * math.log(1 + cuts)
            if isinstance(rules, Candidates):
                total += math.log(len(rules.rules))
        return total

    def too_large(self, cause: str) -> InputError:
        """The refusal of these classes, which names smaller ones."""
        router, policy = self.classes
        return InputError(
            f"router {router if self._routed else 'none'} with policy {policy} is too large a "
            f"class: {cause}; {self._suggestion()}, or set --time-limit"
        )

    def _search_seconds(self, router: Shape, policy: Shape) -> float:
        seconds = self._costs.method(router, policy, self._humans, self._by_router)[1]
        seconds += self._staff_seconds(router)
        if self._capped:  # probing also searches the policies of many a router
            return _CAPPED_SEARCHES * seconds + router.cuts / 2 * self._costs.tree(policy)
        return seconds

    def _staff_seconds(self, router: Shape) -> float:
        """To sum each human's loss and use of each limit, in every leaf that a router can have."""
        sums, by_case = (
            self._humans * (1 + self._router_limits),
            len(self.table) * len(router.levels),
        )
        if router.depth < 2:  # a stump may also part two humans
            return 1e-9 * sums * (by_case + 3 * router.cuts * self._humans)
        return 1e-9 * sums * router.cuts * (0.3 * by_case + 80 * router.cuts)

    def _width(self, rules: RuleClass, features: Sequence[str]) -> int:
        return rules.columns(self._families).width(features)

    def _fits(self, features: Sequence[str]) -> bool:
        width = max(self._width(rules, features) for rules in self.classes)
        return width <= limits.MAX_CODE_COLUMNS and width * len(self.table) <= limits.MAX_CODES

    def _require_room(self, features: Sequence[str]) -> None:
        if self._fits(features):
            return
        cases, widest = len(self.table), max(self.classes, key=lambda c: self._width(c, features))
        if not widest.linear or widest.size < 2:
            limits.require_codes(cases, self._width(widest, features))
        most = min(limits.MAX_CODE_COLUMNS, limits.MAX_CODES // max(cases, 1))
        raise InputError(
            f"{widest} has {_about(self._width(widest, features))} directions here, and the limit "
            f"for {cases:,} cases is {most:,}; {self._suggestion()}"
        )

    def _require_time(self, seconds: float) -> None:
        if seconds > limits.MAX_SEARCH_DAYS * 86_400:
            raise self.too_large(
                f"the search could take {_about(seconds / 86_400)} days of one core, and the "
                f"limit is {limits.MAX_SEARCH_DAYS}"
            )

    def _suggestion(self) -> str:
        coding = self
        while coding.seconds(Grid(8, self.features)) > _SUGGESTED_SECONDS:
            if not (smaller := coding.smaller()):
                return "use fewer features"
            coding = smaller
        router, policy = coding.classes
        bins = coding.affordable_bins(_SUGGESTED_SECONDS, self.features) or "all"
        named = router if self._routed else "none"
        return f"--router {named} --policy {policy} --max-bins {bins} would fit"


def _about(number: float) -> str:
    return f"{number:,.0f}" if number < 1e12 else f"{number:.0e}" if number < 1e300 else "countless"
