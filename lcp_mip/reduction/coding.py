"""From rule classes to code columns, and the work of searching them."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.classes import Candidates, RuleClass, Trees
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions
from lcp_mip.solvers.codes.axes import gap_columns
from lcp_mip.solvers.codes.columns import Column, Splits
from lcp_mip.solvers.codes.families import Families, Family, Grid, Leads
from lcp_mip.solvers.codes.leads import Totals
from lcp_mip.solvers.codes.sets import ALL_SETS_UP_TO, Levels
from lcp_mip.solvers.search.costs import Costs, Shape
from lcp_mip.solvers.search.level_sets import DEEPEST, seconds_with_sets
from lcp_mip.solvers.work import FLAT_OVERRUN, STEP, Work

# Finer bins cost several times as much, and the moves of the thresholds make up for them.
LADDER = (256, 192, 128, 96, 80, 64, 56, 48, 40, 32, 24, 16, 12, 8, 6, 4, 3, 2)
_CAPPED_SEARCHES = 5  # rounds of pricing, a listing, and the optimum without the constraints
_WITHOUT_SETS = 3600.0  # charged for bins too fine to try every set, so that `auto` avoids them
_SUGGESTED_WORK = 60.0
_BYTE = 256  # a column of more codes is made by sorting


@dataclass(frozen=True, eq=False)
class Coding:
    """The options' classes on a table of features. Work is counted as in `solvers/work.py`."""

    families: Families
    options: SolveOptions
    actions: int
    humans: int

    @property
    def table(self) -> pd.DataFrame:
        return self.families.table

    @cached_property
    def features(self) -> tuple[str, ...]:
        return tuple(self.table.columns.tolist())

    @cached_property
    def classes(self) -> tuple[RuleClass, RuleClass]:
        return self.options.router_class or Trees(0), self.options.policy_class

    @cached_property
    def sides(self) -> tuple[Family, Family]:
        """The router's family and the policy's. A router may also cut the policy's leads."""
        router, policy = (rules.columns(self.families) for rules in self.classes)
        if isinstance(policy, Leads) and self.classes[0].depth:
            router = Leads(policy.totals, router, for_router=True)
        return router, policy

    @property
    def contested(self) -> Totals | None:
        """The totals of a scorecard policy whose labels are contests among its many actions."""
        policy = self.sides[1]
        return policy.totals if isinstance(policy, Leads) and self.actions > 2 else None

    def work(self, grid: Grid, leads: Sequence[float] = ()) -> float:
        """Of a solve; infinite if the codes would not fit in memory."""
        if not self._fits(grid.features):
            return math.inf
        families = self.sides
        binned = {family: family.levels(grid) for family in set(families)}
        shapes = []
        for rules, family, finer in zip(self.classes, families, grid.finer, strict=True):
            levels = np.append(binned[family], np.full(len(finer) if rules.depth else 0, 2))
            shapes.append(Shape(rules.depth if len(levels) else 0, levels))
        count, (router, policy) = self._count._replace(leads=leads), shapes
        work = self._search_work(count, router, policy)
        if count.min_leaf > 1 and not leads:
            flat = self._search_work(count._replace(flat=True), router, policy)
            work = max(work, flat / FLAT_OVERRUN)
        if families[1].many_levels(grid.features) and max(router.depth, policy.depth) <= DEEPEST:
            costs = Costs(count.cases, count.actions)
            fits = seconds_with_sets(costs, router, policy, self.humans) < math.inf
            work += min(count.crossed(router, policy) if fits else math.inf, _WITHOUT_SETS)
        projections = sum(family.projections(grid.features) for family in binned)
        ranked = sum(np.count_nonzero(levels > _BYTE) for levels in binned.values())
        building = projections * (300_000 + 60 * count.cases) + ranked * 300 * count.cases
        return work + building * STEP

    def finest(self, grid: Grid, most: float) -> Grid:
        """The grid with the finest bins that this much work affords, or else the coarsest."""
        grids = [grid._replace(bins=bins) for bins in (None, *LADDER)]
        if (coarsest := self.work(grids[-1])) == math.inf:
            return grids[-1]
        most = max(most, 1.2 * coarsest)  # bins that cost next to nothing are always taken
        return next(grid for grid in grids if self.work(grid) <= most)

    def smaller(self) -> "Coding | None":
        """The same with the costlier class a step smaller; None if both are as small as a stump."""
        router, policy = self.classes
        if router.size <= 1 and policy.size <= 1:
            return None
        if router.size >= policy.size:
            return replace(self, options=replace(self.options, router=router.smaller()))
        return replace(self, options=replace(self.options, policy=policy.smaller()))

    def with_cuts(self, grid: Grid, router: Sequence[Column], policy: Sequence[Column]) -> Grid:
        """The grid with these single cuts too. Classes of one family share theirs."""
        router, policy = ([cut for cut in cuts if cut.levels > 1] for cuts in (router, policy))
        if self.sides[0] is self.sides[1]:
            router = policy = (*router, *policy)
        return grid._replace(finer=((*grid.finer[0], *router), (*grid.finer[1], *policy)))

    def splits(
        self, grid: Grid, threads: int, *, bounded: bool, ordered: Collection[str] = ()
    ) -> tuple[Splits, Splits]:
        """The router's and the policy's splits, with the finer cuts first.

        Only a `bounded` run may start on a vast class. The `ordered` features' gaps get columns
        of their own, since a monotone policy may treat them as it likes.
        """
        self._require_room(grid.features)
        families = self.sides
        if not bounded and any(family.projections(grid.features) for family in families):
            self._require_time(self.work(grid))  # before the slow part

        is_tree = isinstance(self.classes[1], Trees) and self.classes[1].depth
        gaps = gap_columns(self.table, ordered) if is_tree else []

        def of_tree(side: int) -> Splits:
            depth = self.classes[side].depth
            columns = [*grid.finer[side], *families[side].columns(grid, threads)] if depth else []
            columns += gaps if families[side] is families[1] else []
            return Splits.of(depth, columns, len(self.table))

        router, depth = of_tree(0), self.classes[1].depth
        shared = families[0] is families[1]
        policy = replace(router, depth=depth if router.cuts else 0) if shared else of_tree(1)
        if not bounded:
            self._require_time(self._search_work(self._count, Shape.of(router), Shape.of(policy)))
        return router, policy

    def many_levels(self, grid: Grid) -> tuple[list[Levels], list[Levels]]:
        """For the router and the policy, the features whose sets are chosen by the scores."""
        router, policy = self.sides
        return router.many_levels(grid.features), policy.many_levels(grid.features)

    def log_teams(self) -> float:
        """The logarithm of a bound on the number of teams, over all features and thresholds."""
        per_column, total = max(len(self.table), ALL_SETS_UP_TO), 0.0
        whole = Grid(None, self.features)
        counts, grouped = (1 + self.humans, self._count.actions), self.many_levels(whole)
        for rules, labels, features in zip(self.classes, counts, grouped, strict=True):
            leaves, cuts = 2**rules.depth, per_column * self._width(rules, self.features)
            cuts += sum(2 ** len(levels.names) for levels in features)  # scores may choose any set
            total += leaves * math.log(labels) + (leaves - 1) * math.log(1 + cuts)
            if isinstance(rules, Candidates):
                total += math.log(len(rules.rules))
        return total

    def too_large(self, cause: str) -> InputError:
        """The refusal of these classes, which names smaller ones."""
        return InputError(
            f"router {str(self.options.router_class).lower()} with policy {self.classes[1]} is too "
            f"large a class: {cause}; {self._suggestion()}, or set --time-limit"
        )

    @property
    def _count(self) -> Work:
        actions = self.actions if self.classes[1].searched else 1
        return Work(max(len(self.table), 1), actions, self.humans, self.options.min_leaf)

    def _search_work(self, count: Work, router: Shape, policy: Shape) -> float:
        on_router = sum(limit.kind.router_only for limit in self.options.limits())
        capped = self.options.limits_actions
        limits = capped + (count.min_leaf > 1) + on_router + bool(self.options.monotone)
        work = count.team(router, policy, limits=limits)
        work += count.staff(router, on_router)
        if capped:  # probing also searches the policies of many a router, or below many a root
            probes = router.cuts or math.sqrt(policy.cuts)
            return _CAPPED_SEARCHES * work + probes / 2 * count.tree(policy)
        return work

    def _require_time(self, work: float) -> None:
        if work > limits.MAX_SEARCH_DAYS * 86_400:
            raise self.too_large(
                f"the search could take {_about(work / 86_400)} days of one core, and the "
                f"limit is {limits.MAX_SEARCH_DAYS}"
            )

    def _width(self, rules: RuleClass, features: Sequence[str]) -> int:
        return self.sides[rules is self.classes[1]].width(features)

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

    def _suggestion(self) -> str:
        coding = self
        while coding.work(Grid(8, self.features)) > _SUGGESTED_WORK:
            if not (smaller := coding.smaller()):
                return "use fewer features"
            coding = smaller
        router, policy = str(coding.options.router_class).lower(), coding.classes[1]
        bins = coding.finest(Grid(None, self.features), _SUGGESTED_WORK).bins or "all"
        return f"--router {router} --policy {policy} --max-bins {bins} would fit"


def _about(number: float) -> str:
    return f"{number:,.0f}" if number < 1e12 else f"{number:.0e}" if number < 1e300 else "countless"
