"""Real databases for the tests of SQL. Each runs a query on a table that it is given.

The tables are small, so their rows come back in the order in which they went in. Sessions have
settings that a careless query would depend on: a zone, a date style, a collation that ignores case.
"""

import getpass
import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa
import pymysql
import pytest

ZONE = "America/St_Johns"  # half an hour off, and with summer time
_BY_DTYPE = {"f": "double", "i": "whole", "b": "boolean", "M": "datetime", "m": "interval"}
_TYPES = {
    "double": "DOUBLE PRECISION",
    "single": "REAL",
    "whole": "BIGINT",
    "decimal": "DECIMAL(5, 2)",
    "boolean": "BOOLEAN",
    "bit": "BOOLEAN",
    "text": "TEXT",
    "padded": "CHAR(12)",
    "date": "DATE",
    "datetime": "TIMESTAMP",
    "zoned": "TIMESTAMPTZ",
    "interval": "INTERVAL",
    "time": "TIME",
}


def rows_of(frame):
    return list(frame.astype(object).where(frame.notna(), None).itertuples(index=False, name=None))


def _plain(cell):
    """A cell as a driver without types for times takes it."""
    if isinstance(cell, pd.Timedelta):
        seconds, fraction = divmod(abs(cell) // pd.Timedelta(microseconds=1), 10**6)
        clock = f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}.{fraction:06}"
        return "-" * (cell < pd.Timedelta(0)) + clock
    return cell if isinstance(cell, str | int | float | None) else str(cell)


def _require(program, name):
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return program


class Database:
    quote, own_types = '"', {}

    def __init__(self, connection):
        self._connection = connection

    def run(self, query, table, name="cases", types=None):
        """The query's rows. `types` are keys of `_TYPES`, for columns whose dtype does not tell."""
        usual = {column: _BY_DTYPE.get(table[column].dtype.kind, "text") for column in table}
        declared = {c: (_TYPES | self.own_types)[t] for c, t in (usual | (types or {})).items()}
        self._create(self._quoted(name), table, declared)
        return self.execute(query)

    def execute(self, statement):
        with closing(self._connection.cursor()) as cursor:
            cursor.execute(statement)
            return list(cursor.fetchall()) if cursor.description else []

    def _quoted(self, name):
        return self.quote + name.replace(self.quote, 2 * self.quote) + self.quote

    def _create(self, name, table, types):
        columns = ", ".join(f"{self._quoted(column)} {type}" for column, type in types.items())
        self.execute(f"DROP TABLE IF EXISTS {name}")
        self.execute(f"CREATE TABLE {name} ({columns})")
        self._insert(name, table)


class SQLite(Database):
    dialect, schema, error = "sqlite", "main", sqlite3.Error
    own_types = {"text": "TEXT COLLATE NOCASE"}

    def _insert(self, name, table):
        rows = [list(map(_plain, row)) for row in rows_of(table)]
        marks = ", ".join("?" * table.shape[1])
        self._connection.executemany(f"INSERT INTO {name} VALUES ({marks})", rows)

    @classmethod
    @contextmanager
    def opened(cls):
        with closing(sqlite3.connect(":memory:")) as connection:
            yield cls(connection)


class DuckDB(Database):
    dialect, schema, error = "duckdb", "main", duckdb.Error
    own_types = {"text": "TEXT COLLATE NOCASE.NOACCENT"}

    def execute(self, statement):
        return self._connection.execute(statement).fetchall()  # a cursor has its own session

    def _insert(self, name, table):
        self._connection.from_arrow(pa.Table.from_pandas(table)).insert_into(name)

    @classmethod
    @contextmanager
    def opened(cls):
        settings = {"threads": 1, "autoinstall_known_extensions": False}
        with duckdb.connect(config=settings) as connection:
            connection.execute(f"SET TimeZone = '{ZONE}'")
            yield cls(connection)


class PostgreSQL(Database):
    dialect, schema, error = "postgres", "public", psycopg.Error
    own_types = {"text": "TEXT COLLATE careless"}

    def _insert(self, name, table):
        with self._connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for row in rows_of(table):
                copy.write_row(list(map(_plain, row)))

    @classmethod
    @contextmanager
    def opened(cls):
        with _postgres_server() as folder:
            address = {"host": folder, "port": 5432, "user": "tests", "dbname": "postgres"}
            with psycopg.connect(**address, autocommit=True) as connection:
                connection.execute(
                    f"""SET TimeZone = '{ZONE}'; SET DateStyle = 'German';
                    SET IntervalStyle = 'iso_8601'; CREATE COLLATION careless
                    (provider = icu, locale = 'und-u-ks-level1', deterministic = false)"""
                )
                yield cls(connection)


class MariaDB(Database):
    dialect, schema, error, quote = "mysql", "tests", pymysql.Error, "`"
    own_types = {
        "single": "FLOAT",
        "bit": "BIT(1)",
        "datetime": "DATETIME(6)",
        "zoned": "TIMESTAMP(6) NULL",
        "interval": "TIME(6)",
        "time": "TIME(6)",
    }

    def _insert(self, name, table):
        rows = [list(map(_plain, row)) for row in rows_of(table.apply(_in_utc))]
        self.execute("SET time_zone = '+00:00'")
        with self._connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(rows[0]))})", rows
            )
        self.execute("SET time_zone = '-03:30'")  # a new server knows no zone by its name

    @classmethod
    @contextmanager
    def opened(cls):
        with _mariadb_server() as connection:
            database = cls(connection)
            database.execute("CREATE DATABASE tests COLLATE utf8mb4_general_ci")
            database.execute("USE tests")
            yield database


class Spark(Database):
    dialect, schema, quote = "spark", None, "`"
    own_types = {
        "double": "DOUBLE",
        "text": "STRING",
        "padded": "STRING",
        "datetime": "TIMESTAMP_NTZ",
        "zoned": "TIMESTAMP",
        "interval": "INTERVAL DAY TO SECOND",
        "time": "INTERVAL DAY TO SECOND",  # it has no type for a time of day
    }

    def execute(self, statement):
        return list(map(tuple, self._connection.sql(statement).collect()))

    def _create(self, name, table, types):
        columns = {}
        for k, (column, type) in enumerate(types.items()):
            cells = table[column]
            if type.startswith("INTERVAL"):
                cells = pd.to_timedelta(cells.astype("str")).astype("timedelta64[us]")
            elif cells.dtype.kind == "M":
                cells = cells.astype("str").where(cells.notna())
            columns[f"c{k}"] = pa.array(cells.astype(object) if type == "STRING" else cells)
        typed = [f"CAST(c{k} AS {types[c]}) AS {self._quoted(c)}" for k, c in enumerate(table)]
        frame = self._connection.createDataFrame(pa.table(columns))
        frame.selectExpr(*typed).createOrReplaceTempView(name)

    @classmethod
    @contextmanager
    def opened(cls):
        pyspark = pytest.importorskip("pyspark", "4.0")
        cls.error = pyspark.errors.PySparkException
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
            settings = {
                "spark.driver.host": "127.0.0.1",
                "spark.driver.bindAddress": "127.0.0.1",
                "spark.ui.enabled": False,
                "spark.sql.warehouse.dir": folder,
                "spark.sql.session.timeZone": ZONE,
                "spark.sql.ansi.enabled": False,  # so that a bad cast is a silent NULL
            }
            builder = pyspark.sql.SparkSession.builder.master("local[1]").config(map=settings)
            with builder.getOrCreate() as session:
                yield cls(session)


DATABASES = [SQLite, DuckDB, PostgreSQL, MariaDB, Spark]


def _in_utc(column):
    return column.dt.tz_convert(None) if isinstance(column.dtype, pd.DatetimeTZDtype) else column


@contextmanager
def _postgres_server():
    """A server of the tests' own, which listens only on a socket in the folder that is yielded."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=shutil.which("initdb"))
    _require(initdb, "PostgreSQL")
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


@contextmanager
def _mariadb_server():
    """A connection to a server of the tests' own, which listens only on a socket in its folder."""
    program = _require(shutil.which("mariadbd") or shutil.which("/usr/sbin/mariadbd"), "MariaDB")
    with tempfile.TemporaryDirectory() as folder:
        socket, log = Path(folder, "socket"), Path(folder, "log.err")
        options = [f"--datadir={folder}", f"--socket={socket}", f"--log-error={log}"]
        options += [f"--user={getpass.getuser()}", "--skip-networking", "--skip-grant-tables"]
        with subprocess.Popen([program, "--no-defaults", *options]) as server:
            try:
                deadline = time.monotonic() + 120
                while not (log.exists() and "ready for connections" in log.read_text()):
                    assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                    time.sleep(0.05)
                with pymysql.connect(unix_socket=str(socket), autocommit=True) as connection:
                    yield connection
            finally:
                server.kill()
