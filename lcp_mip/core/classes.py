"""Rule classes: the sets of rules that a router or a policy is chosen from."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from lcp_mip.core import limits
from lcp_mip.core.errors import InputError
from lcp_mip.core.names import counted, position

if TYPE_CHECKING:  # `--help` loads this module, and these load pandas
    from lcp_mip.core.instance import Instance
    from lcp_mip.core.rules import Rule, SumAtMost
    from lcp_mip.core.scorecard import Learned

Family_co = TypeVar("Family_co", covariant=True)


class Coder(Protocol[Family_co]):
    """The families of code columns that the solvers can split on."""

    def nothing(self) -> Family_co: ...

    def axes(self) -> Family_co: ...

    def directions(self, rules: Linear) -> Family_co: ...

    def leads(self, rules: Scorecards) -> Family_co: ...


class RuleClass:
    """A class holds trees over some code columns, or given rules. `str` gives its name."""

    exact: ClassVar[bool] = True  # the solvers prove an optimum in it
    searched: ClassVar[bool] = False  # its rules are trees over code columns
    linear: ClassVar[bool] = False  # it takes further directions

    @property
    def depth(self) -> int:
        """The depth of the trees that are searched."""
        return 0

    @property
    def size(self) -> float:
        """How costly the class is to search, on the scale of a tree's depth."""
        return self.depth

    def smaller(self) -> RuleClass:
        """The next class down, to suggest where this one, of a size above 1, is too costly."""
        return self

    def columns(self, coder: Coder[Family_co]) -> Family_co:
        """The code columns that its trees split on."""
        return coder.nothing()

    def given(self, instance: Instance, min_leaf: int) -> Sequence[Rule]:
        """The rules to try one by one, in a class that is not searched."""
        raise InputError(f"{self} cannot be solved exactly")

    def with_directions(self, directions: Sequence[SumAtMost]) -> RuleClass:
        raise InputError(f"a team's directions can join only a linear class, not {self}")


@dataclass(frozen=True)
class Trees(RuleClass):
    """Decision trees that ask a case at most `depth` questions, each about one feature."""

    depth: int = 0
    searched = True

    def smaller(self) -> RuleClass:
        return Trees(self.depth - 1)

    def columns(self, coder: Coder[Family_co]) -> Family_co:
        return coder.axes() if self.depth else coder.nothing()

    def __str__(self) -> str:
        return f"tree:{self.depth}"


@dataclass(frozen=True)
class Linear(RuleClass):
    """Rules with one threshold on a weighted sum of features.

    Parameters
    ----------
    features : int, default 1
        The most standardised features in a sum. With 0, the class holds only `directions`.
    max_weight : int, default 2
        Their weights are whole numbers from `-max_weight` to `max_weight`.
    directions : sequence, optional
        Sums of your own that join the class. Each maps numeric features to weights in the
        features' own units, or is a `SumAtMost`, whose threshold is searched whatever the bins.

    Examples
    --------
    >>> import lcp_mip
    >>> print(lcp_mip.Linear(0, directions=[{"months": 1.0, "amount": 0.004}]))
    linear:0 and 1 given direction
    """

    features: int = 1
    max_weight: int = 2
    directions: Sequence[Mapping[str, float] | SumAtMost] = ()
    searched = linear = True
    depth = 1

    def __post_init__(self) -> None:
        if self.max_weight < 1 or self.features < (0 if self.directions else 1):
            raise InputError("linear:K:W needs K and W of at least 1")

    @property
    def size(self) -> float:
        return self.features + 0.5 if self.max_weight > 2 and self.features > 1 else self.features

    def smaller(self) -> RuleClass:
        if self.max_weight > 2:
            return Linear(self.features)
        return Linear(min(self.features - 1, 8), self.max_weight)

    def columns(self, coder: Coder[Family_co]) -> Family_co:
        return coder.directions(self)

    def with_directions(self, directions: Sequence[SumAtMost]) -> RuleClass:
        return replace(self, directions=(*self.directions, *directions))

    def __str__(self) -> str:
        weight = "" if self.max_weight == 2 else f":{self.max_weight}"
        name, given = f"linear:{self.features}{weight}", len(self.directions)
        return f"{name} and {counted(given, 'given direction')}" if given else name


@dataclass(frozen=True)
class Scorecards(RuleClass):
    """A cut-off on the leads of one scorecard, of at most so many `lines`, or else a short one.

    The scorecard must be `learned` before a search, which may cut its `crossed` totals instead.
    Of more than two actions, only those that are `cut` may get a cut-off.
    """

    lines: int | None = None
    learned: Learned | None = field(default=None, compare=False, repr=False)
    crossed: bool = field(default=False, compare=False)
    cut: tuple[int, ...] | None = field(default=None, compare=False)
    searched = True

    @property
    def depth(self) -> int:
        return 0 if self.cut == () else 1

    def columns(self, coder: Coder[Family_co]) -> Family_co:
        return coder.leads(self)

    def __str__(self) -> str:
        return f"scorecard:{self.lines}" if self.lines else "scorecard"


@dataclass(frozen=True)
class Candidates(RuleClass):
    """Exactly these rules, labels included: for instance the policies of earlier teams."""

    rules: Sequence[Rule]

    def __post_init__(self) -> None:
        if not self.rules:
            raise InputError("a list of candidate rules cannot be empty")

    def given(self, instance: Instance, min_leaf: int) -> Sequence[Rule]:
        if min_leaf > 1:
            raise InputError("--min-leaf cannot go with a list of candidate rules")
        return self.rules

    def __str__(self) -> str:
        return counted(len(self.rules), "candidate rule")


@dataclass(frozen=True)
class ActionColumn(RuleClass):
    """The one policy whose actions stand in a column, such as a model that the user has."""

    name: str

    def given(self, instance: Instance, min_leaf: int) -> Sequence[Rule]:
        from lcp_mip.core.rules import FromColumn

        features = list(instance.features.columns)
        feature = features[position(self.name, features, "feature")]
        return [FromColumn.of(feature, instance.actions)]

    def __str__(self) -> str:
        return f"column:{self.name}"


@dataclass(frozen=True)
class Logistic(RuleClass):
    """Softmaxes over all the features, trained by gradient ascent."""

    exact = False

    def __str__(self) -> str:
        return "logistic"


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
    if match := re.fullmatch(r"scorecard(?::0*([1-9]\d{0,8}))?", text):
        lines, most = match[1] and int(match[1]), limits.MAX_LINES
        limits.require_at_most(lines or 0, most, "lines", f"use scorecard:{most} or less")
        return Scorecards(lines or None)
    if text.startswith("column:") and role == "policy":
        return ActionColumn(str(spec).split(":", 1)[1].strip())
    known = "tree:D, scorecard, scorecard:N, linear:K, linear:K:W, logistic, "
    known += "none" if role == "router" else "column:NAME"
    raise InputError(f"unknown {role} class {spec!r}; the classes are {known}")
