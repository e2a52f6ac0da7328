"""Logs written after a team was deployed, in which not every decision is a person's."""

import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.core.features import as_kind
from lcp_mip.core.names import name_key


def refuse_deployed(table: pd.DataFrame) -> None:
    if count := cases_of_the_ai(table):
        raise InputError(
            f"column 'route' shows that an AI decided {count:,} of these {len(table):,} cases, and "
            "its decisions must not count as the humans'. `lcp-mip evaluate TEAM LOG` values a "
            "deployed team. To learn from people's decisions, keep only their rows, --exclude "
            "route, and after an audit give them a --weight of 1 / audit"
        )


def cases_of_the_ai(table: pd.DataFrame) -> int:
    """How many cases went to the AI, by the column `route` of `predict` if the log has it."""
    routes = [table[name] for name in table.columns if name_key(name) == "route"]
    if not routes:
        return 0
    counts = as_kind(routes[0], "text").value_counts()
    return sum(count for route, count in counts.items() if name_key(str(route)) == "ai")
