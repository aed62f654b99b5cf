"""A table in PostgreSQL or SQLite, as tests of `apply` see it, and events to apply to it."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg

DAY_MS = 86_400_000


class Database:
    def __init__(self, url):
        self.url = url
        self.is_postgres = not url.startswith("sqlite:")

    def connect(self):
        if self.is_postgres:
            return psycopg.connect(self.url, autocommit=True)
        return sqlite3.connect(self.url.removeprefix("sqlite:"), timeout=60, isolation_level=None)

    def run(self, script):
        with closing(self.connect()) as connection:
            (connection.execute if self.is_postgres else connection.executescript)(script)

    def rows(self, query):
        """As dicts. A table that is not there yet has none."""
        with closing(self.connect()) as connection:
            try:
                cursor = connection.execute(query)
            except (psycopg.errors.UndefinedTable, sqlite3.OperationalError) as error:
                if self.is_postgres or "no such table" in str(error):
                    return []
                raise
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]

    def tuples(self, query):
        return [tuple(row.values()) for row in self.rows(query)]

    def time(self, seq):
        """What a time column holds for the snapshot that event() dates."""
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(days=seq)
        return moment if self.is_postgres else f"{moment:%Y-%m-%d}T00:00:00.000Z"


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
