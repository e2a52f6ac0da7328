"""Real databases for the tests of SQL. Each runs a query on a table that it is given.

The tables are small, so their rows come back in the order in which they went in.
"""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

ERRORS = (sqlite3.Error, duckdb.Error, psycopg.Error)
ZONE = "America/St_Johns"  # half an hour off, so that a query which heeds the session's zone fails
_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP", "m": "INTERVAL"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def rows_of(frame):
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self._connection = dialect, connection

    def run(self, query, table, name="cases", types=None):
        """The query's rows. `types` are some columns' SQL types, where the usual one won't do."""
        usual = {column: _TYPES.get(table[column].dtype.kind, "TEXT") for column in table}
        columns = ", ".join(f"{quoted(c)} {type}" for c, type in (usual | (types or {})).items())
        self._connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        self._connection.execute(f"CREATE TABLE {quoted(name)} ({columns})")
        self._insert(table, name)
        return self._connection.execute(query).fetchall()

    def _insert(self, table, name):
        if self.dialect == "duckdb":
            self._connection.from_df(table).insert_into(quoted(name))
        elif self.dialect == "postgres":
            with self._connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
                for row in rows_of(table):
                    copy.write_row(row)
        else:
            times = (pd.Timestamp, pd.Timedelta)
            rows = [[str(v) if isinstance(v, times) else v for v in row] for row in rows_of(table)]
            marks = ", ".join("?" * table.shape[1])
            self._connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)


@contextmanager
def opened(dialect):
    if dialect == "sqlite":
        with closing(sqlite3.connect(":memory:")) as connection:
            yield Database(dialect, connection)
    elif dialect == "duckdb":
        settings = {"threads": 1, "autoinstall_known_extensions": False}
        with duckdb.connect(config=settings) as connection:
            connection.execute(f"SET TimeZone = '{ZONE}'")
            yield Database(dialect, connection)
    else:
        with _postgres() as folder:
            address = {"host": folder, "port": 5432, "user": "tests", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                connection.execute(f"SET TimeZone = '{ZONE}'")
                yield Database(dialect, connection)


@contextmanager
def _postgres():
    """A server of the tests' own, which listens only on a socket in the folder that is yielded."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    if initdb is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        call("initdb", "--username=tests", "--auth=trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-c listen_addresses='' -k {folder} -p 5432 -c fsync=off"
        call("pg_ctl", "start", "--wait", "--log", f"{folder}/log", "--options", options)
        try:
            yield folder
        finally:
            call("pg_ctl", "stop", "--wait", "--mode=immediate")
