"""The options that `fit` and the command `solve` add to those of one solve."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from lcp_mip.core.declaration import ANY, FLAG, Choice, Count, Group, Names, Pairs, option
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import SolveOptions


def _alternatives_option() -> Any:
    return option(
        False,
        FLAG,
        "",
        Group.RULES,
        "For each column that the team reads, also find the best team without it.",
    )


@dataclass(frozen=True, kw_only=True)
class CertifyOptions(SolveOptions):
    certify: bool = option(
        False,
        FLAG,
        "",
        Group.VALIDATION,
        "Also give a 97.5% lower limit on the team's true gain over the humans. It assumes "
        "unbiased scores, independent between cases or clusters.",
    )
    alternatives: bool = _alternatives_option()


@dataclass(frozen=True, kw_only=True)
class FitOptions(SolveOptions):
    policy: Any = option(
        "auto",
        ANY,
        "CLASS",
        Group.RULES,
        "What the AI does: tree:D, scorecard[:N], linear:K[:W], column:NAME or logistic. "
        "auto chooses.",
    )
    router: Any = option(
        "auto",
        ANY,
        "CLASS",
        Group.RULES,
        "Who decides: tree:D, scorecard[:N], linear:K[:W], logistic or none. auto chooses.",
    )
    levels: str = option(
        "auto",
        Choice("auto", "single", "groups"),
        "auto|single|groups",
        Group.RULES,
        "A split on text tests one level, or a set of levels. auto tries both.",
    )
    min_leaf: int | None = option(  # type: ignore[assignment]
        None, Count(0), "N", Group.RULES, "Fewest cases in a leaf. Default: by the log's size."
    )
    test_from: Mapping[str, Any] | None = option(
        None,
        Pairs(ANY),
        "COL=VALUE",
        Group.VALIDATION,
        "Choose on the cases before this value, and value the team on the rest.",
    )
    current: Any = option(
        None, ANY, "COL", Group.VALIDATION, "Column with the actions of the rule now in use."
    )
    by: Any = option(
        None, Names(), "A,B", Group.VALIDATION, "Columns to give a table by group for."
    )
    alternatives: bool = _alternatives_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.test_from is not None and len(self.test_from) != 1:
            raise InputError("--test-from needs exactly one COL=VALUE")

    def require_effect(self) -> None:
        super().require_effect()
        if "auto" in (self.router, self.policy):
            self.refuse("warm_start", where="while fit chooses a class; give router and policy")

    def solve_options(self, **changes: Any) -> SolveOptions:
        """The options of one solve. What `fit` would choose is at its loosest, unless changed."""
        shared = {entry.name: getattr(self, entry.name) for entry in fields(SolveOptions)}
        shared["min_leaf"] = self.min_leaf or 1
        shared["levels"] = "single" if self.levels == "auto" else self.levels
        return SolveOptions(**shared | changes)
