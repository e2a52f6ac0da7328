"""What an instance's table cannot say in its cells, kept as JSON in one cell of its own column."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeAlias

import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_ordered

METADATA = "case:metadata"
ActionValue: TypeAlias = str | int | float | bool


@dataclass(frozen=True)
class Metadata:
    """`orders` holds the levels of each ordered feature. The other fields are as in `Instance`."""

    action_values: dict[str, ActionValue] = field(default_factory=dict)
    orders: dict[str, list[str]] = field(default_factory=dict)
    not_ids: list[str] = field(default_factory=list)
    scoring: dict[str, Any] | None = None
    allowed: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, column: pd.Series) -> "Metadata":
        """The metadata in whichever rows hold it, so that tables may be sorted and stacked.

        Stacked tables that were scored apart have no one `scoring`.
        """
        parts = [cls._parsed(cell) for cell in column.dropna().unique() if cell != ""] or [cls()]
        first = parts[0]
        if any(part._meaning() != first._meaning() for part in parts):
            raise InputError(
                f"column {METADATA!r} differs between rows, so these cases were not scored alike; "
                "score them together, or delete the column"
            )
        return replace(
            first,
            not_ids=[name for part in parts for name in part.not_ids],
            scoring=first.scoring if all(p.scoring == first.scoring for p in parts) else None,
        )

    @classmethod
    def _parsed(cls, cell: str) -> "Metadata":
        try:
            given = json.loads(cell)
            return cls(
                dict(given.get("action_values", {})),
                {name: list(dict.fromkeys(v)) for name, v in given.get("orders", {}).items()},
                list(given.get("not_ids", [])),
                dict(given["scoring"]) if "scoring" in given else None,
                dict(given.get("allowed", {})),
            )
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"column {METADATA!r} is damaged ({error}); delete it") from None

    def _meaning(self) -> list[Any]:
        scoring = self.scoring or {}
        reward = map(scoring.get, ("reward", "good", "minimize"))
        return [self.action_values, self.orders, self.allowed, *reward]

    def json(self) -> str:
        return json.dumps({key: value for key, value in asdict(self).items() if value})

    def with_orders(self, features: pd.DataFrame) -> pd.DataFrame:
        """The features, with the ordered ones in their order."""
        features = features.copy(deep=False)
        for name in self.orders.keys() & set(features.columns):
            column = as_ordered(features[name], self.orders[name])
            if (unknown := column.isna() & features[name].notna()).any():
                row = int(unknown.argmax())
                raise InputError(
                    f"column {name!r}, row {row + 1}: {features[name][row]!r} is not among the "
                    f"levels that {METADATA!r} puts in order"
                )
            features[name] = column
        return features
