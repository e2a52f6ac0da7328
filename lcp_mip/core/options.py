"""The options of a solve, declared once for the API and the commands."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

from lcp_mip.core.classes import Logistic, RuleClass, rule_class
from lcp_mip.core.errors import InputError
from lcp_mip.core.limits import MAX_MAGNITUDE
from lcp_mip.core.names import position


def option(default: Any, metavar: str, help: str) -> Any:
    """A field that is also a command-line option.

    The metavar gives its syntax: `a|b` a choice, `NAME=X` a repeatable pair, `[NAME=]X` a number
    or such pairs, `N` an integer, `F`, `X` or `S` a number, and anything else text.
    """
    return field(default=default, metadata={"metavar": metavar, "help": help})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def require_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        wanted = "a finite number" if low == -math.inf else f"a number of at least {low:g}"
        wanted = wanted if high == math.inf else f"a number from {low:g} to {high:g}"
        raise InputError(f"{flag(name)} needs {wanted}, got {value!r}")
    if abs(float(value)) > MAX_MAGNITUDE:
        raise InputError(f"{flag(name)} is too large: {value!r} is beyond {MAX_MAGNITUDE:g}")


def require_integer(name: str, value: Any, low: int) -> None:
    if not (isinstance(value, Integral) and int(value) >= low):
        raise InputError(f"{flag(name)} needs a whole number of at least {low}, got {value!r}")


def require_choice(name: str, value: Any, *choices: str) -> None:
    if value not in choices:
        raise InputError(f"{flag(name)} is one of {', '.join(choices)}; got {value!r}")


def by_field(declared: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords under the names of a dataclass's fields; an unknown one is bad input."""
    names = [entry.name for entry in fields(declared)]
    return {names[position(key, names, "option")]: value for key, value in keywords.items()}


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The costs and limits that a team is chosen under. A saved team keeps them."""

    cost: float | Mapping[str, float] = option(
        0.0, "[NAME=]X", "Cost of deferring a case, in reward units; with NAME, for that human."
    )
    overlap: str = option(
        "on", "on|off", "Score untried actions pessimistically, and keep what humans always did."
    )
    max_deferral: float | None = option(None, "F", "Largest share of cases routed to humans.")
    min_deferral: float | None = option(None, "F", "Smallest share of cases routed to humans.")
    capacity: Mapping[str, float] | None = option(
        None, "NAME=F", "Largest share of cases routed to one human."
    )
    max_ai_share: Mapping[str, float] | None = option(
        None, "ACTION=F", "Largest share of cases that get ACTION from the AI."
    )
    max_share: Mapping[str, float] | None = option(
        None, "ACTION=F", "Largest share of cases in which the team takes ACTION."
    )
    parity: Mapping[str, float] | None = option(
        None, "COLUMN=G", "Largest difference in deferral rate between two groups of COLUMN."
    )
    min_leaf: int = option(1, "N", "Fewest cases in a leaf.")
    leaf_penalty: float = option(0.0, "X", "Subtract X from the objective for each leaf.")

    def __post_init__(self) -> None:
        for cost in self.cost.values() if isinstance(self.cost, Mapping) else [self.cost]:
            require_number("cost", cost)
        if isinstance(self.overlap, bool):
            object.__setattr__(self, "overlap", "on" if self.overlap else "off")
        require_choice("overlap", self.overlap, "on", "off")
        for name in ("max_deferral", "min_deferral"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name), 0, 1)
        for name in ("capacity", "max_ai_share", "max_share", "parity"):
            shares = getattr(self, name) or {}
            if not isinstance(shares, Mapping):
                raise InputError(f"{flag(name)} needs a share for each name, got {shares!r}")
            for share in shares.values():
                require_number(name, share, 0, 1)
        require_integer("min_leaf", self.min_leaf, 0)
        require_number("leaf_penalty", self.leaf_penalty, 0)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Self:
        return cls(**by_field(cls, keywords))

    @property
    def terms(self) -> "Terms":
        return Terms(**{entry.name: getattr(self, entry.name) for entry in fields(Terms)})


_DEFAULT = "default"


@dataclass(frozen=True, kw_only=True)
class SolveOptions(Terms):
    policy: Any = option(
        _DEFAULT, "CLASS", "What the AI does: tree:D, linear:K[:W] or logistic. Default: tree:2."
    )
    router: Any = option(
        _DEFAULT, "CLASS", "Who decides: tree:D, linear:K[:W], logistic or none. Default: tree:1."
    )
    solver: str = option(
        "auto", "auto|mip|search", "auto is the search, or the MIP where shares are limited."
    )
    formulation: str = option("path", "path|flow", "The MIP's model; flow suits tiny instances.")
    max_bins: int | str = option(
        "auto", "auto|all|N", "Thresholds searched: all, or those between N quantile bins."
    )
    time_limit: float | None = option(None, "S", "Stop after S seconds with the best team so far.")
    threads: int | None = option(None, "N", "Threads to use. Default: every core.")
    seed: int = option(0, "N", "Seed of every random choice.")
    checkpoint: str | PathLike[str] | None = option(
        None, "FILE", "Save progress to FILE, and resume from it."
    )
    scheduler: Any = option(None, "ADDRESS", "Run the search on this Dask scheduler.")

    # API only: the user's own `Share` limits (or functions from an instance to one), a team to
    # start the flow MIP from, and a function that is told of progress.
    constraints: Sequence[Any] = ()
    warm_start: Any = None
    progress: Callable[[Any], None] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_choice("solver", self.solver, "auto", "mip", "search")
        require_choice("formulation", self.formulation, "path", "flow")
        if self.solver == "search" and self.formulation == "flow":
            raise InputError("--formulation flow is a MIP; it cannot go with --solver search")
        if isinstance(self.max_bins, str) and self.max_bins.isdecimal():
            object.__setattr__(self, "max_bins", int(self.max_bins))
        if self.max_bins not in ("auto", "all") and not (
            isinstance(self.max_bins, Integral) and int(self.max_bins) >= 2
        ):
            raise InputError(f"--max-bins is auto, all or 2 and more; got {self.max_bins!r}")
        if self.time_limit is not None:
            require_number("time_limit", self.time_limit, 0)
        if self.threads is not None:
            require_integer("threads", self.threads, 1)
        require_integer("seed", self.seed, 0)
        kinds = {isinstance(c, Logistic) for c in (self.policy_class, self.router_class) if c}
        if len(kinds) > 1:
            raise InputError("logistic goes only with logistic, or with --router none")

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
        if isinstance(spec, str) and spec == _DEFAULT:
            spec = "logistic" if str(other).lower() == "logistic" else default
        return rule_class(spec, role)
