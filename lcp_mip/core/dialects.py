"""The dialects of SQL that a team exports to, by SQLGlot's names."""

from typing import Literal, get_args

from lcp_mip.core.declaration import Choice

Dialect = Literal["sqlite", "duckdb", "postgres", "mysql", "bigquery", "snowflake", "spark"]
DIALECT = Choice(*get_args(Dialect))
