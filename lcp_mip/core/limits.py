"""Stated limits on input size, each checked before the memory is taken."""

from lcp_mip.core.errors import InputError

MAX_CASES = 20_000_000
MAX_FEATURES = 5_000
MAX_COLUMNS = 10_000  # of any table
MAX_CELLS = 1_000_000_000
MAX_TEXT_BYTES = 8_000_000_000  # after unzipping
MAX_WORKBOOK_BYTES = 2_000_000_000  # after unzipping
MAX_ACTIONS = 256
MAX_HUMANS = 256
MAX_TEXT_LEVELS = 1_000
MAX_DEPTH = 6
MAX_LINES = 300  # of a scorecard
MAX_PARITY_GROUPS = 20
MAX_CODES = 500_000_000  # cases times code columns
MAX_CODE_COLUMNS = 1_000_000  # these are the directions in a linear class
MAX_USES = 300_000_000  # cases times labels times constraint rows
MAX_MAGNITUDE = 1e100  # of a score or an option; keeps every weighted sum and square finite
MAX_SEARCH_DAYS = 7  # of one core, as estimated; a time limit or a cluster lifts it


def require_at_most(count: int, limit: int, what: str, remedy: str) -> None:
    if count > limit:
        raise InputError(f"{count:,} {what} exceed the limit of {limit:,}; {remedy}")


def require_table(rows: int, columns: int) -> None:
    require_at_most(columns, MAX_COLUMNS, "columns", "drop some")
    require_at_most(rows, MAX_CASES, "rows", "use a sample, or split the file")
    fitting = f"at most {MAX_CELLS // max(columns, 1):,} rows of {columns:,} columns fit"
    require_at_most(rows * columns, MAX_CELLS, "cells", fitting)


def require_shape(cases: int, features: int, actions: int, humans: int) -> None:
    require_at_most(cases, MAX_CASES, "cases", "solve on a sample")
    require_at_most(features, MAX_FEATURES, "features", "drop some")
    require_at_most(actions, MAX_ACTIONS, "actions", "merge similar ones")
    require_at_most(humans, MAX_HUMANS, "humans", "pool some")
    what = "scores (cases by actions and humans)"
    require_at_most(cases * (actions + humans), MAX_CELLS, what, "use a sample")


def require_codes(cases: int, columns: int) -> None:
    what = f"codes ({cases:,} cases by {columns:,} columns, one per number or text level)"
    remedy = f"{MAX_CODES // max(cases, 1):,} columns would fit, so drop features or merge levels"
    require_at_most(cases * columns, MAX_CODES, what, remedy)
