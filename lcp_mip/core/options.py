"""The options of a solve, declared once for the API and the commands."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from os import PathLike
from typing import TYPE_CHECKING, Any, Self

from lcp_mip.core.classes import ActionColumn, RuleClass, Scorecards, Trees, rule_class
from lcp_mip.core.constraints import Constraints
from lcp_mip.core.declaration import (
    ANY,
    Choice,
    Count,
    Either,
    Group,
    Names,
    Number,
    Pairs,
    Repeats,
    option,
    python_option,
)
from lcp_mip.core.errors import InputError

if TYPE_CHECKING:  # `--help` loads this module, and that one loads pandas
    from lcp_mip.core.scorecard import Scorecard


class _Switch(Choice):
    """On or off, for which Python may pass True or False."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        word = ("on" if value else "off") if isinstance(value, bool) else value
        return super().convert(word, param, ctx)


class _Signs(Names):
    """Columns with a sign each: `+income,-debt`, or a mapping to 1 and -1."""

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if isinstance(value, str):
            words = super().convert(Repeats([value]), param, ctx)
            if unsigned := [word for word in words if word[0] not in "+-"]:
                self.fail(f"{unsigned[0]!r} needs a sign, as in approve=+income,-debt")
            value = {word[1:].strip(): int(f"{word[0]}1") for word in words}
            if len(value) < len(words):
                self.fail("a column is given twice for one action")
        if not (isinstance(value, Mapping) and value):
            self.fail("each action needs its columns, each with the sign 1 or -1")
        for name, sign in value.items():
            if not isinstance(sign, Real) or abs(sign) != 1:
                self.fail(f"the sign of {name!r} is {sign!r}, and must be 1 or -1")
        return {str(name): int(sign) for name, sign in value.items()}


def allowed_option() -> Any:
    """Both scoring and solving take it. An instance keeps what its scoring was given."""
    return option(
        None,
        Pairs(ANY),
        "ACTION=COL",
        Group.LIMITS,
        "The AI may take this action only where this yes/no column says yes; elsewhere a person "
        "decides.",
    )


@dataclass(frozen=True, kw_only=True)
class Conditions(Constraints):
    """The costs and limits that a team is chosen under. A saved team keeps them."""

    monotone: Mapping[Any, Mapping[str, int]] | None = option(
        None,
        Pairs(_Signs()),
        "ACTION=+COL,-COL",
        Group.LIMITS,
        "Raising a + column, or lowering a - one, never takes the policy away from this action.",
    )
    cost: float | Mapping[str, float] = option(
        0.0,
        Pairs(Number(), bare=True),
        "[NAME=]X",
        Group.LIMITS,
        "Cost of deferring a case, in reward units; with a name, to that human.",
    )
    overlap: str = option(
        "on",
        _Switch("on", "off"),
        "on|off",
        Group.LIMITS,
        "Score untried actions pessimistically, and keep what humans always did.",
    )
    min_leaf: int = option(1, Count(0), "N", Group.RULES, "Fewest cases in a leaf.")
    leaf_penalty: float = option(
        0.0, Number(0), "X", Group.RULES, "Subtracted from the objective for each leaf."
    )

    @property
    def monotone_text(self) -> str:
        """As on the command line; empty if it is not set."""
        flags = []
        for action, signs in (self.monotone or {}).items():
            columns = (f"{'+' if sign > 0 else '-'}{name}" for name, sign in signs.items())
            flags.append(f"--monotone {action}={','.join(columns)}")
        return " ".join(flags)

    @property
    def conditions(self) -> "Conditions":
        return Conditions(**{entry.name: getattr(self, entry.name) for entry in fields(Conditions)})


@dataclass(frozen=True, kw_only=True)
class SolveOptions(Conditions):
    policy: Any = option(
        "auto",
        ANY,
        "CLASS",
        Group.RULES,
        "What the AI does: tree:D, scorecard[:N], linear:K[:W], column:NAME or logistic. "
        "auto is tree:2, or scorecard or logistic if the router is.",
    )
    router: Any = option(
        "auto",
        ANY,
        "CLASS",
        Group.RULES,
        "Who decides: tree:D, scorecard[:N], linear:K[:W], logistic or none. "
        "auto is tree:1, or scorecard or logistic if the policy is.",
    )
    max_bins: int | str = option(
        "auto",
        Either(Choice("auto", "all"), Count(2), "auto, all or a whole number from 2"),
        "auto|all|N",
        Group.RULES,
        "Thresholds searched: all, or those between so many quantile bins.",
    )
    levels: str = option(
        "single",
        Choice("single", "groups"),
        "single|groups",
        Group.RULES,
        "A split on text tests one level, or a set of levels.",
    )
    ridge: float = option(
        0.0,
        Number(0),
        "X",
        Group.RULES,
        "Penalty on the gradient team's squared weights, such as 0.01. With 0 it fits the cases "
        "as closely as it can.",
    )
    allowed: Mapping[Any, Any] | None = allowed_option()
    solver: str = option(
        "auto",
        Choice("auto", "mip", "search"),
        "auto|mip|search",
        Group.RUN,
        "auto is the search, or the MIP where shares are limited.",
    )
    formulation: str = option(
        "path",
        Choice("path", "flow"),
        "path|flow",
        Group.RUN,
        "The MIP's model: over subtrees, or with a flow for each case.",
    )
    presolve: str = option(
        "on",
        _Switch("on", "off"),
        "on|off",
        Group.RUN,
        "With --formulation flow, off has HiGHS solve unaided: a check for small instances.",
    )
    time_limit: float | None = option(
        None, Number(0), "S", Group.RUN, "Stop after so many seconds with the best team so far."
    )
    threads: int | None = option(
        None, Count(1), "N", Group.RUN, "Threads to use. Default: every core."
    )
    seed: int = option(0, Count(0), "N", Group.RUN, "Seed of every random choice.")
    checkpoint: str | PathLike[str] | None = option(
        None, ANY, "FILE", Group.RUN, "Save progress to this file, and resume from it."
    )
    scheduler: Any = option(
        None, ANY, "ADDRESS", Group.RUN, "Run the search on this Dask scheduler."
    )

    constraints: Sequence[Any] = python_option(
        (), "Your own limits: each a `Share`, or a function from an instance to one."
    )
    warm_start: Any = python_option(
        None, "A team of the class to start from. If it is feasible, the answer is no worse."
    )
    progress: Callable[[Any], None] | None = python_option(
        None, "A function that is told how a long run is going."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.solver == "search" and self.formulation == "flow":
            raise InputError("--formulation flow is a MIP; it cannot go with --solver search")
        kinds = {c.exact for c in (self.policy_class, self.router_class) if c}
        if len(kinds) > 1:
            raise InputError("logistic goes only with logistic, or with --router none")
        if self.monotone and (obstacle := self._against_monotone()):
            raise InputError(f"--monotone cannot go with {obstacle}")

    def _against_monotone(self) -> str | None:
        router, policy = self.router_class, self.policy_class
        if self.formulation == "flow":
            return "the flow model; use `solve` or `fit`, without --formulation flow"
        if not policy.exact or isinstance(policy, ActionColumn):
            return f"--policy {policy}; use a tree, a linear class or a scorecard"
        if policy.depth > 3:
            return f"--policy {policy}, which is too deep to prove; use tree:3 or less"
        if router and router.depth > 2 and policy.depth > 1:
            return (
                f"--router {router} and --policy {policy}; use --router tree:2, or --policy tree:1"
            )
        return None

    def require_effect(self) -> None:
        long_run = "checkpoint", "scheduler"
        if not self.policy_class.exact:
            exact = "max_bins", "solver", "formulation", "presolve", "warm_start", *long_run
            self.refuse(*exact, where="on logistic, which is trained by gradient ascent")
        else:
            self.refuse("ridge", where="without --policy logistic")
        if self.formulation == "flow":
            self.refuse(*long_run, where="on the flow MIP; it serves the search and the path MIP")
        else:
            self.refuse("presolve", where="without --formulation flow")
        classes = self.router_class, self.policy_class
        splits = any(isinstance(rules, Trees) and rules.depth for rules in classes)
        if self.levels == "groups" and not splits:
            self.refuse("levels", where="without a tree class of depth 1 or more")

    @property
    def limits_actions(self) -> bool:
        """Whether some constraint may bear on what the AI does, and not only on who decides."""
        return bool(self.constraints) or not all(limit.kind.router_only for limit in self.limits())

    @property
    def scorecards(self) -> list["Scorecard"]:
        """Those that the classes have learned."""
        classes = self.router_class, self.policy_class
        return [c.learned.card for c in classes if isinstance(c, Scorecards) and c.learned]

    def with_router_limits_only(self) -> Self:
        others = [limit.option for limit in self.limits() if not limit.kind.router_only]
        unset: dict[str, Any] = dict.fromkeys(others)
        return replace(self, constraints=(), **unset)

    def on_default_solver(self) -> Self:
        """These options for a solve on the way to another, which alone gets the user's solver."""
        names = "solver", "formulation", "presolve", "checkpoint", "scheduler", "warm_start"
        return replace(self, **{name: getattr(SolveOptions, name) for name in names})

    @property
    def policy_class(self) -> RuleClass:
        found = self._class("policy", self.policy, self.router, "tree:2")
        assert found is not None
        return found

    @property
    def router_class(self) -> RuleClass | None:
        return self._class("router", self.router, self.policy, "tree:1")

    @staticmethod
    def _class(role: str, spec: Any, other: Any, default: str) -> RuleClass | None:
        if isinstance(spec, str) and spec == "auto":
            kind = str(other).strip().lower().partition(":")[0]
            spec = str(other) if kind in ("logistic", "scorecard") else default
        return rule_class(spec, role)


@dataclass(frozen=True, kw_only=True)
class CompareOptions(SolveOptions):
    """The classes are those of the exact methods, and `ridge` is for the gradient team."""

    def require_effect(self) -> None:
        if not self.policy_class.exact:
            raise InputError("a comparison always runs logistic; give it tree or linear classes")
        SolveOptions.require_effect(replace(self, ridge=SolveOptions.ridge))
