"""What a frontier varies: the deferral budget, one action's share, or hidden information."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from lcp_mip.core import limits
from lcp_mip.core.declaration import SHARE, Number, checked
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import text_of
from lcp_mip.core.names import name_key
from lcp_mip.core.options import SolveOptions
from lcp_mip.scoring.options import MAX_HIDDEN

SHARES = tuple(k / 10 for k in range(11))
STRENGTHS = (1.0, 1.25, 1.5, 2.0, 3.0, 5.0)
MAX_BUDGETS = 101


@dataclass(frozen=True)
class Axis:
    """The option that varies; for `max-share`, also the action whose share it limits."""

    option: Literal["max-deferral", "max-share", "hidden"] = "max-deferral"
    action: str | None = None

    @classmethod
    def of(cls, vary: str) -> "Axis":
        option, _, action = str(vary).strip().partition(":")
        match option.lower().replace("_", "-"), action.strip():
            case "max-deferral", "":
                return cls()
            case "hidden", "":
                return cls("hidden")
            case "max-share", action if action:
                return cls("max-share", action)
        raise InputError(f"--vary is max-deferral, max-share:ACTION or hidden; got {vary!r}")

    def __str__(self) -> str:
        return f"{self.option}:{self.action}" if self.action else self.option

    def budgets(self, given: Iterable[float] | None) -> list[float]:
        """The distinct values to solve at, in rising order."""
        hidden = self.option == "hidden"
        if given is None:
            return list(STRENGTHS if hidden else SHARES)
        if isinstance(given, str) or not isinstance(given, Iterable):
            raise InputError(f"--budgets needs a list of numbers, got {given!r}")
        if not (given := list(given)):
            raise InputError("--budgets needs at least one number")
        limits.require_at_most(len(given), MAX_BUDGETS, "budgets", "give fewer")
        kind = Number(1, MAX_HIDDEN) if hidden else SHARE
        return sorted({checked("budgets", x, kind) for x in given})

    def require_free(self, options: SolveOptions, hidden: object) -> None:
        """What varies cannot be given as well."""
        capped = [name_key(text_of(name)) for name in options.max_share or ()]
        given = {
            "max-deferral": options.max_deferral is not None,
            "max-share": name_key(self.action or "") in capped,
            "hidden": hidden is not None,
        }
        if given[self.option]:
            named = f"--max-share {self.action}" if self.action else f"--{self.option}"
            raise InputError(f"this frontier takes no {named}: it varies that; give --budgets")
