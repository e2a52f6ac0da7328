"""The constraints on a team. Each is declared here once, as limits on means over cases.

A declaration gives the option, the function that makes its `Share`s, what it measures in plain
words, and whether only the router matters. Other modules ask `Constraints.limits()`.

`--help` loads this module, so NumPy and pandas are imported only where they are used.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import click

from lcp_mip.core.declaration import (
    SHARE,
    Choice,
    Either,
    Group,
    Names,
    Number,
    Options,
    Pairs,
    flag,
    option,
)
from lcp_mip.core.errors import InputError, located

if TYPE_CHECKING:
    from lcp_mip.core.arrays import Floats
    from lcp_mip.core.instance import Instance
    from lcp_mip.core.ledger import Ledger

TOLERANCE = 1e-9
TODAY = "today"  # as a limit: the humans' own mean


@dataclass(frozen=True, eq=False)
class Share:
    """Limits on the weighted mean, over all cases, of what each case's decision counts.

    Each array broadcasts to its shape, so a number counts for every case, and a column
    `x[:, None]` for every action.

    Parameters
    ----------
    name : str
        What results call it. Shares of one name are one constraint.
    ai : array of (cases, actions)
        What a case counts where the AI takes that action.
    human : array of (cases, humans)
        What it counts where that human decides.
    fixed : array of (cases, actions)
        What it counts where the gate keeps that action.
    at_most, at_least : float
        The limits. Give one or both.
    measure : str
        What the mean is, in plain words, for reports.
    of_cases : bool
        Whether the mean is a share of cases, which reports show as a percentage.

    Examples
    --------
    >>> import lcp_mip
    >>> quarter = lcp_mip.Share("deferred", human=1.0, at_most=0.25)
    >>> result = lcp_mip.solve(lcp_mip.read_instance("instances/tiny.csv"), constraints=[quarter])
    >>> result.uses[0].met
    True
    """

    name: str
    ai: Any = 0.0
    human: Any = 0.0
    fixed: Any = 0.0
    at_most: float | None = None
    at_least: float | None = None
    measure: str = ""
    of_cases: bool = False

    def counts(self, instance: Instance) -> tuple[Floats, ...]:
        """`ai`, `human` and `fixed` at their full shapes."""
        import numpy as np

        shapes = instance.gamma.shape, instance.human.shape, instance.gamma.shape
        arrays = []
        for part, shape in zip(("ai", "human", "fixed"), shapes, strict=True):
            try:
                values = np.asarray(getattr(self, part), dtype=np.float64)
                arrays.append(np.broadcast_to(values, shape))
            except (TypeError, ValueError):
                raise InputError(
                    f"constraint {self.name!r}: `{part}` needs numbers that broadcast to {shape}"
                ) from None
            if not np.isfinite(values).all():
                raise InputError(f"constraint {self.name!r}: `{part}` is not finite everywhere")
        return tuple(arrays)

    def typical_count(self) -> float:
        """The median size of the counts that are not 0, which a few huge ones do not move."""
        import numpy as np

        if self.of_cases:
            return 1.0
        parts = [np.asarray(part, float).ravel() for part in (self.ai, self.human, self.fixed)]
        sizes = np.abs(np.concatenate(parts))
        return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    def tolerance(self, cases: int) -> float:
        """By how much a mean may pass a limit: 1e-9, unless the counts are very large or small.

        For large counts it is the most that rounding can change a mean of so many cases.
        """
        typical = self.typical_count()
        limit = min(abs(end) for end in (self.at_most, self.at_least) if end is not None)
        rounding = max(typical, limit) * (cases + 1000) * 2.0**-53
        return max(min(TOLERANCE, 1e-6 * typical), rounding)

    def use(self, mean: float, cases: int) -> Use:
        """The use by a team with this mean. Under limits of ±G, it is the absolute value."""
        ends = self.at_most, self.at_least
        if self.at_most is not None and self.at_least == -self.at_most:
            mean, ends = abs(mean), (self.at_most, None)
        return Use(self.name, mean, *ends, self.tolerance(cases), self.measure, self.of_cases)


@dataclass(frozen=True)
class Use:
    """What a team uses of one constraint. `measure` and `of_cases` are those of its `Share`."""

    name: str
    used: float
    at_most: float | None
    at_least: float | None
    tolerance: float = TOLERANCE
    measure: str = ""
    of_cases: bool = False

    @property
    def room(self) -> float:
        """The distance to the nearer limit; negative beyond it."""
        above = float("inf") if self.at_most is None else self.at_most - self.used
        below = float("inf") if self.at_least is None else self.used - self.at_least
        return min(above, below)

    @property
    def met(self) -> bool:
        return self.room >= -self.tolerance

    def to_dict(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("name", "used", "at_most", "at_least", "met")}


def tightest(uses: Iterable[Use]) -> tuple[Use, ...]:
    """One use per constraint: that of its share with the least room."""
    by_name: dict[str, Use] = {}
    for use in uses:
        by_name[use.name] = min(use, by_name.get(use.name, use), key=lambda other: other.room)
    return tuple(by_name.values())


class ConstraintKind(NamedTuple):
    """A kind of constraint. `{}` in `measure` stands for the action, human or column named."""

    shares: Callable[[Ledger, Limit], Iterable[Share]]
    measure: str
    of_cases: bool = True
    router_only: bool = False  # whether a team keeps it is settled by its router
    by_group: bool = False  # it names a column of groups
    by_action: bool = False  # it names an action


class Limit(NamedTuple):
    """One constraint as the user gave it, such as `--capacity ann=0.2`."""

    option: str
    kind: ConstraintKind
    key: str  # the action, human or column; empty if the option names none
    value: Any  # a number or TODAY; None if the option takes none

    @property
    def name(self) -> str:
        value = f"{self.value:g}" if isinstance(self.value, float | int) else self.value
        return f"{flag(self.option)} {'='.join(filter(None, [self.key, value]))}"

    @property
    def compares_with_humans(self) -> bool:
        return self.value == TODAY or self.option == "no_harm"

    def shares(self, ledger: Ledger) -> list[Share]:
        with located(self.name):
            return list(self.kind.shares(ledger, self))

    def share(self, **counts_and_limits: Any) -> Share:
        measure, of_cases = self.kind.measure.format(self.key), self.kind.of_cases
        return Share(self.name, measure=measure, of_cases=of_cases, **counts_and_limits)


def _max_deferral(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    yield limit.share(human=1.0, at_most=limit.value)


def _min_deferral(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    yield limit.share(human=1.0, at_least=limit.value)


def _capacity(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    yield limit.share(human=ledger.human(limit.key), at_most=limit.value)


def _max_ai_share(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    yield limit.share(ai=ledger.action(limit.key), at_most=limit.value)


def _max_share(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    if len(ledger.instance.humans) > 1:
        raise InputError(
            "it cannot go with several humans: the log does not say what each would do; "
            "use --max-ai-share"
        )
    taken = ledger.action(limit.key)
    most = ledger.rate_today(limit.key) if limit.value == TODAY else limit.value
    by_human = ledger.took(limit.key) if ledger.instance.humans else 0.0
    yield limit.share(ai=taken, human=by_human, fixed=taken, at_most=most)


def _parity(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    for first, second in combinations(ledger.groups(limit.key), 2):
        yield limit.share(human=first - second, at_most=limit.value, at_least=-limit.value)


def _action_parity(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    groups, actions = ledger.groups(limit.key), ledger.instance.actions
    for action in actions[1:] if len(actions) == 2 else actions:  # two actions have one gap
        by_human = ledger.took(action) if ledger.instance.humans else 0.0
        for first, second in combinations(groups, 2):
            by_rule = (first - second) * ledger.action(action)
            counts = {"ai": by_rule, "human": (first - second) * by_human, "fixed": by_rule}
            yield limit.share(**counts, at_most=limit.value, at_least=-limit.value)


def _no_harm(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    instance, groups, humans = ledger.instance, ledger.groups(limit.key), ledger.humans_alone()
    for group in groups:
        yield limit.share(
            ai=group * (ledger.ai_rewards - humans),
            human=group * (instance.human - ledger.costs - humans),
            fixed=group * (instance.gamma - humans),
            at_least=0.0,
        )


def _second_outcome(ledger: Ledger, limit: Limit) -> Iterator[Share]:
    """The option's name, `at_least` or `at_most`, is also that of the share's limit."""
    gamma, human, today = ledger.outcome(limit.key)
    if limit.value == TODAY and today is None:
        raise InputError(
            f"today's mean is not known; add the outcome as it was logged, in a column "
            f"'case:also:{limit.key}:logged', or give a number"
        )
    end = today if limit.value == TODAY else limit.value
    yield limit.share(ai=gamma, human=human, fixed=gamma, **{limit.option: end})


def _constraint(type: click.ParamType, metavar: str, help: str, kind: ConstraintKind) -> Any:
    declared = option(None, type, metavar, Group.LIMITS, help)
    return field(default=None, metadata={**declared.metadata, "kind": kind})


def _or_today(numbers: Number, wanted: str) -> Pairs:
    return Pairs(Either(Choice(TODAY), numbers, f"{wanted} or the word {TODAY}"))


@dataclass(frozen=True, kw_only=True)
class Constraints(Options):
    """The constraints' options. None means that a constraint is not set."""

    max_deferral: float | None = _constraint(
        SHARE,
        "F",
        "Largest share of cases routed to humans.",
        ConstraintKind(_max_deferral, "Cases routed to humans", router_only=True),
    )
    min_deferral: float | None = _constraint(
        SHARE,
        "F",
        "Smallest share of cases routed to humans.",
        ConstraintKind(_min_deferral, "Cases routed to humans", router_only=True),
    )
    capacity: Mapping[str, float] | None = _constraint(
        Pairs(SHARE),
        "NAME=F",
        "Largest share of cases routed to one human.",
        ConstraintKind(_capacity, "Cases routed to {}", router_only=True),
    )
    max_ai_share: Mapping[str, float] | None = _constraint(
        Pairs(SHARE),
        "ACTION=F",
        "Largest share of cases that get an action from the AI.",
        ConstraintKind(_max_ai_share, "Cases in which the AI takes action {}", by_action=True),
    )
    max_share: Mapping[str, float | str] | None = _constraint(
        _or_today(SHARE, "a number from 0 to 1"),
        "ACTION=F",
        "Largest share of cases in which the team takes an action; F may be `today`.",
        ConstraintKind(_max_share, "Cases in which the team takes action {}", by_action=True),
    )
    parity: Mapping[str, float] | None = _constraint(
        Pairs(SHARE),
        "COLUMN=G",
        "Largest difference in deferral rate between two groups of a column.",
        ConstraintKind(
            _parity,
            "Largest gap in deferral rate between groups of {}",
            router_only=True,
            by_group=True,
        ),
    )
    action_parity: Mapping[str, float] | None = _constraint(
        Pairs(SHARE),
        "COLUMN=G",
        "Largest difference in any action's rate between two groups of a column.",
        ConstraintKind(
            _action_parity, "Largest gap in an action's rate between groups of {}", by_group=True
        ),
    )
    no_harm: Sequence[str] | None = _constraint(
        Names(),
        "COLUMNS",
        "In every group of these columns, the team must be worth what the humans are.",
        ConstraintKind(
            _no_harm, "Least gain over the humans in a group of {}", of_cases=False, by_group=True
        ),
    )
    at_least: Mapping[str, float | str] | None = _constraint(
        _or_today(Number(), "a finite number"),
        "COL=X",
        "Lowest mean of a second outcome (see --also); X may be `today`.",
        ConstraintKind(_second_outcome, "Mean of {}", of_cases=False),
    )
    at_most: Mapping[str, float | str] | None = _constraint(
        _or_today(Number(), "a finite number"),
        "COL=X",
        "Highest mean of a second outcome (see --also); X may be `today`.",
        ConstraintKind(_second_outcome, "Mean of {}", of_cases=False),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for entry in Constraints.declared():
            names = getattr(self, entry.name)
            if isinstance(entry.metadata["type"], Names) and names is not None:
                several = isinstance(names, Iterable) and not isinstance(names, str)
                object.__setattr__(self, entry.name, list(map(str, names if several else [names])))

    def limits(self) -> list[Limit]:
        """Every constraint that is set, in the order of their declarations."""
        from lcp_mip.core.features import text_of

        found = []
        for entry in Constraints.declared():
            given = getattr(self, entry.name)
            if isinstance(given, list):
                given = dict.fromkeys(given)
            elif not isinstance(given, Mapping):
                given = {} if given is None else {"": given}
            kind = entry.metadata["kind"]
            found += [Limit(entry.name, kind, text_of(key), given[key]) for key in given]
        return found

    def group_columns(self) -> list[str]:
        """The columns whose groups some constraint compares."""
        return list(dict.fromkeys(limit.key for limit in self.limits() if limit.kind.by_group))

    def without_router_limits(self) -> Self:
        """These options, less the constraints that an AI with no router has no say in."""
        unset = {limit.option: None for limit in self.limits() if limit.kind.router_only}
        return replace(self, **unset)
