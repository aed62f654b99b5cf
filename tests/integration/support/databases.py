"""A table in PostgreSQL, MariaDB or SQLite, as tests of `apply` see it, and events to apply to it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import psycopg
import pymysql

DAY_MS = 86_400_000


class Database:
    def __init__(self, url):
        self.url = url
        self.engine = "postgres" if url.startswith("postgres") else url.partition(":")[0]

    def pick(self, **by_engine):
        """The value for this engine, or else the one named `other`."""
        return by_engine.get(self.engine, by_engine.get("other"))

    def connect(self):
        """Names go in double quotes on every engine."""
        if self.engine == "postgres":
            return psycopg.connect(self.url, autocommit=True)
        if self.engine == "sqlite":
            return sqlite3.connect(self.url.removeprefix("sqlite:"), timeout=60, isolation_level=None)
        parts = urlsplit(self.url)
        return pymysql.connect(
            host=parts.hostname,
            port=parts.port,
            user=parts.username,
            database=parts.path[1:],
            autocommit=True,
            client_flag=pymysql.constants.CLIENT.MULTI_STATEMENTS,
            init_command="SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES', time_zone = '+00:00'",
            ssl_disabled=True,
        )

    def run(self, script):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            (cursor.executescript if self.engine == "sqlite" else cursor.execute)(script)
            while self.engine == "mysql" and cursor.nextset():
                pass

    def rows(self, query):
        """As dicts. A table that is not there yet has none."""
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            try:
                cursor.execute(query)
            except (psycopg.errors.UndefinedTable, sqlite3.OperationalError, pymysql.ProgrammingError) as error:
                if self.engine == "postgres" or "no such table" in str(error) or "doesn't exist" in str(error):
                    return []
                raise
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def tuples(self, query):
        return [tuple(row.values()) for row in self.rows(query)]

    def time(self, seq):
        """What a time column holds for the snapshot that event() dates."""
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(days=seq)
        return self.pick(postgres=moment, mysql=moment.replace(tzinfo=None), sqlite=f"{moment:%Y-%m-%d}T00:00:00.000Z")


def event(seq, key, after=None, op=None, **members):
    """A line of JSON, dated `seq` days after 1970. `key` is an id, a key object or None; no `after` deletes."""
    key = key if key is None or isinstance(key, dict) else {"id": key}
    whole = {
        "op": op or ("deleted" if after is None else "new"),
        "stream": "staff",
        "key": key,
        "before": None,
        "after": None if after is None else (key or {}) | after,
        "diff": None,
        "hash": json.dumps(after).encode().hex()[-64:],
        "snapshot": f"day{seq}",
        "seq": seq,
        "ts_ms": seq * DAY_MS,
    }
    return json.dumps(whole | members) + "\n"
