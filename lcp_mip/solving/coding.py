"""From rule classes to code columns: their size, the bins they can afford, and the codes."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.classes import Linear, RuleClass, Trees
from lcp_mip.core.clock import never_stop
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import is_text
from lcp_mip.core.options import SolveOptions
from lcp_mip.solvers.codes.axes import axis_columns, axis_levels
from lcp_mip.solvers.codes.columns import Column, Splits
from lcp_mip.solvers.codes.directions import direction_columns, direction_count
from lcp_mip.solvers.codes.terms import terms_of
from lcp_mip.solvers.search.costs import Costs, Shape

AUTO_SECONDS = 16.0  # of one core on pure noise, as estimated
_LADDER = (2048, 1024, 512, 256, 192, 128, 96, 80, 64, 56, 48, 40, 32, 24, 16, 12, 8, 6, 4, 3, 2)
_CAPPED_SEARCHES = 3
_SUGGESTED_SECONDS = 60.0
_WORTH_THREADS = 50_000  # cases
Classes = tuple[RuleClass | None, RuleClass]


class Coding:
    """The router's and the policy's classes on some features. Bins of None mean every threshold."""

    def __init__(
        self,
        features: pd.DataFrame,
        options: SolveOptions,
        actions: int,
        humans: int,
        check: Callable[[], None] = never_stop,
    ) -> None:
        self._check = check
        self._features, self._columns = features, [column for _, column in features.items()]
        self._classes, self._humans = (options.router_class, options.policy_class), humans
        shares = options.limits()
        self._capped = bool(options.constraints) or any(not s.family.router_only for s in shares)
        self._by_router = self._capped or options.min_leaf > 1 or bool(shares)
        self._costs = Costs(max(len(features), 1), actions)
        for column in self._columns:
            if is_text(column):
                what, remedy = f"levels of {column.name!r}", "merge rare ones, or drop the column"
                limits.require_at_most(column.nunique(), limits.MAX_TEXT_LEVELS, what, remedy)

    def affordable_bins(self, seconds: float = AUTO_SECONDS) -> int | None:
        """The finest bins within these estimated seconds, or within 2.5 times the coarsest's."""
        self._require_room()
        return self._affordable(self._classes, seconds)

    def seconds(self, bins: int | None) -> float:
        return self._seconds(self._classes, bins) if self._fits(self._classes) else np.inf

    def splits(self, bins: int | None, threads: int, *, bounded: bool) -> tuple[Splits, Splits]:
        """The router's and the policy's splits. Only a `bounded` run may start on a vast class."""
        self._require_room()
        linear = any(isinstance(rules, Linear) for rules in self._classes)
        if linear and not bounded:  # directions take long to build, and are known by their number
            self._require_time(self._seconds(self._classes, bins))
        built: list[Splits] = []
        for rules in self._classes:
            if built and _family(rules) == _family(self._classes[0]):
                built.append(replace(built[0], depth=_depth(rules) if built[0].cuts else 0))
            else:
                columns = list(self._code_columns(rules, bins, threads))
                built.append(Splits.of(_depth(rules), columns, len(self._features)))
        if not linear and not bounded:
            self._require_time(self._search_seconds(Shape.of(built[0]), Shape.of(built[1])))
        return built[0], built[1]

    def _code_columns(
        self, rules: RuleClass | None, bins: int | None, threads: int
    ) -> Iterator[Column]:
        def of_feature(column: pd.Series) -> list[Column]:
            self._check()
            return axis_columns(column, bins)

        if isinstance(rules, Linear):
            for column in direction_columns(rules, self._features, bins, self._check):
                self._check()
                yield column
        elif _depth(rules):
            with ThreadPoolExecutor(threads) as pool:
                each = pool.map if len(self._features) > _WORTH_THREADS else map
                yield from (column for part in each(of_feature, self._columns) for column in part)

    @cached_property
    def _levels(self) -> list[int]:
        levels = []
        for column in self._columns:
            self._check()
            levels += axis_levels(column)
        return levels

    @cached_property
    def _terms(self) -> int:
        return len(terms_of(self._features, self._check))

    def _width(self, rules: RuleClass | None) -> int:
        """At most how many code columns the class has."""
        if isinstance(rules, Linear):
            return direction_count(rules, self._terms)
        if not _depth(rules):
            return 0
        most = sum(len(getattr(column.dtype, "categories", " ")) + 1 for column in self._columns)
        return most if most * len(self._features) <= limits.MAX_CODES else len(self._levels)

    def _shape(self, rules: RuleClass | None, bins: int | None) -> Shape:
        levels = np.array(self._levels if _depth(rules) else [], dtype=np.int64)
        if isinstance(rules, Linear):
            typical = int(np.median(levels)) if len(levels) else 2
            most = len(self._features) if rules.directions else typical ** min(rules.features, 30)
            levels = np.full(self._width(rules), max(min(most, len(self._features)), 2))
        if bins:
            levels = levels.clip(max=max(bins, 3))  # a text level with gaps has three, at any bins
        return Shape(_depth(rules) if len(levels) else 0, levels)

    def _seconds(self, classes: Classes, bins: int | None) -> float:
        router, policy = (self._shape(rules, bins) for rules in classes)
        directions = {self._width(rules) for rules in classes if isinstance(rules, Linear)}
        return self._search_seconds(router, policy) + sum(directions) * self._costs.direction

    def _search_seconds(self, router: Shape, policy: Shape) -> float:
        seconds = self._costs.method(router, policy, self._humans, self._by_router)[1]
        if self._capped:  # some rounds of pricing, then a policy's search for many a router
            return _CAPPED_SEARCHES * seconds + router.cuts / 2 * self._costs.tree(policy)
        return seconds

    def _affordable(self, classes: Classes, seconds: float) -> int | None:
        seconds = max(seconds, 2.5 * self._seconds(classes, _LADDER[-1]))
        return next(bins for bins in (None, *_LADDER) if self._seconds(classes, bins) <= seconds)

    def _fits(self, classes: Classes) -> bool:
        width = max(map(self._width, classes))
        return width <= limits.MAX_CODE_COLUMNS and width * len(self._features) <= limits.MAX_CODES

    def _require_room(self) -> None:
        if self._fits(self._classes):
            return
        widest = max(self._classes, key=self._width)
        if not isinstance(widest, Linear) or widest.features < 2:
            limits.require_codes(len(self._features), self._width(widest))
        most = min(limits.MAX_CODE_COLUMNS, limits.MAX_CODES // max(len(self._features), 1))
        raise InputError(
            f"{widest} has {_about(self._width(widest))} directions here, and the limit for "
            f"{len(self._features):,} cases is {most:,}; {self._suggestion()}"
        )

    def _require_time(self, seconds: float) -> None:
        if seconds > limits.MAX_SEARCH_DAYS * 86_400:
            router, policy = self._classes
            raise InputError(
                f"router {str(router).lower()} with policy {policy} is too large a class: the "
                f"search could take {_about(seconds / 86_400)} days of one core, and the limit is "
                f"{limits.MAX_SEARCH_DAYS}; {self._suggestion()}, or set --time-limit"
            )

    def _suggestion(self) -> str:
        classes = self._classes
        while not self._fits(classes) or self._seconds(classes, 8) > _SUGGESTED_SECONDS:
            router, policy = classes
            if _size(router) <= 1 and _size(policy) <= 1:
                return "use fewer features"
            larger = _size(router) >= _size(policy)
            classes = (_smaller(router), policy) if larger else (router, _smaller(policy))
        bins = self._affordable(classes, _SUGGESTED_SECONDS) or "all"
        return (
            f"--router {str(classes[0]).lower()} --policy {classes[1]} --max-bins {bins} would fit"
        )


def _depth(rules: RuleClass | None) -> int:
    return rules.depth if isinstance(rules, Trees) else int(isinstance(rules, Linear))


def _family(rules: RuleClass | None) -> object:
    """Classes of one family share their code columns."""
    return rules if isinstance(rules, Linear) else bool(_depth(rules))


def _size(rules: RuleClass | None) -> float:
    if isinstance(rules, Linear):
        return rules.features + 0.5 * (rules.max_weight > 2 and rules.features > 1)
    return _depth(rules)


def _smaller(rules: RuleClass | None) -> RuleClass:
    if isinstance(rules, Linear):
        fewer = min(rules.features - 1, 8)
        return Linear(rules.features) if rules.max_weight > 2 else Linear(fewer, rules.max_weight)
    return Trees(_depth(rules) - 1)


def _about(number: float) -> str:
    return f"{number:,.0f}" if number < 1e12 else f"{number:.0e}" if number < 1e300 else "countless"
