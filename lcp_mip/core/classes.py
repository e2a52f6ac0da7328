"""Rule classes: the sets of rules that a router or a policy is chosen from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.names import counted

if TYPE_CHECKING:
    from lcp_mip.core.rules import Rule, SumAtMost


@dataclass(frozen=True)
class Trees:
    depth: int

    def __str__(self) -> str:
        return f"tree:{self.depth}"


@dataclass(frozen=True)
class Linear:
    """One threshold on a sum of up to `features` standardised features with integer weights.

    `directions` join the class. Each is a mapping from numeric features to weights in the
    features' own units, or a `SumAtMost`, whose threshold is kept as a cut whatever the bins.
    With `features=0` the class holds only those.
    """

    features: int = 1
    max_weight: int = 2
    directions: "Sequence[Mapping[str, float] | SumAtMost]" = ()

    def __post_init__(self) -> None:
        if self.max_weight < 1 or self.features < (0 if self.directions else 1):
            raise InputError("linear:K:W needs K and W of at least 1")

    def __str__(self) -> str:
        weight = "" if self.max_weight == 2 else f":{self.max_weight}"
        given = (
            f" and {counted(len(self.directions), 'given direction')}" if self.directions else ""
        )
        return f"linear:{self.features}{weight}{given}"


@dataclass(frozen=True)
class Candidates:
    """Exactly these rules, labels included: for instance the policies of earlier teams."""

    rules: "Sequence[Rule]"

    def __post_init__(self) -> None:
        if not self.rules:
            raise InputError("a list of candidate rules cannot be empty")

    def __str__(self) -> str:
        return counted(len(self.rules), "candidate rule")


@dataclass(frozen=True)
class Logistic:
    def __str__(self) -> str:
        return "logistic"


RuleClass = Trees | Linear | Candidates | Logistic


def rule_class(spec: Any, role: str) -> RuleClass | None:
    """The class that `spec` names for the "router" or the "policy"; None for no router."""
    if isinstance(spec, RuleClass):
        return spec
    if isinstance(spec, list | tuple):
        return Candidates(spec)
    text = str(spec).strip().lower()
    if text == "none" and role == "router":
        return None
    if text == "logistic":
        return Logistic()
    if match := re.fullmatch(r"tree:(\d{1,9})", text):
        depth = int(match[1])
        remedy = f"use tree:{limits.MAX_DEPTH} or less"
        limits.require_at_most(depth, limits.MAX_DEPTH, f"levels of {role} depth", remedy)
        return Trees(depth)
    if match := re.fullmatch(r"linear:(\d{1,9})(?::(\d{1,9}))?", text):
        return Linear(int(match[1]), int(match[2] or 2))
    known = "tree:D, linear:K, linear:K:W, logistic" + (", none" if role == "router" else "")
    raise InputError(f"unknown {role} class {spec!r}; the classes are {known}")
