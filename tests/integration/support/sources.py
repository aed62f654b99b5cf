"""A database to read from, of any engine, by its own driver or by ODBC."""

import contextlib
import re
import select
import socket
import subprocess
import threading
from urllib.parse import urlsplit

import pytest

from services.process import HOST

from . import parse_json, unique
from .databases import Database

NATIVE = ["postgres", "mysql", "sqlite"]
ENGINES = [*NATIVE, *(f"odbc-{engine}" for engine in NATIVE)]


def slow(*values):
    """A case that CI leaves out."""
    return pytest.param(*values, marks=pytest.mark.slow)


def on(*engines):
    """Marks a test whose `source` is only of these."""
    return pytest.mark.parametrize("source", engines, indirect=True)


class Mysql:
    """A Database, by way of the command-line client. Every value is text."""

    def __init__(self, url):
        self.url = url

    @property
    def client(self):
        parts = urlsplit(self.url)
        place = [f"--host={parts.hostname}", f"--port={parts.port}", f"--user={parts.username}", parts.path[1:]]
        return ["mariadb", "--no-defaults", "--default-character-set=utf8mb4", "--batch", "--raw", "-N", *place]

    def run(self, script):
        done = subprocess.run(self.client, input=script, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def tuples(self, query):
        return [tuple(line.split("\t")) for line in self.run(query).splitlines()]


def odbc_url(url):
    """The same database through Debian's driver for it."""
    parts = urlsplit(url)
    if parts.scheme == "sqlite":
        return f"odbc:Driver=SQLite3;Database={parts.path}"
    driver = "MariaDB Unicode" if parts.scheme == "mysql" else "PostgreSQL Unicode"
    login = f"UID={parts.username}" + (f";PWD={parts.password}" if parts.password else "")
    return f"odbc:Driver={{{driver}}};Server={parts.hostname};Port={parts.port};Database={parts.path[1:]};{login}"


class Source:
    """`engine` is postgres, mysql or sqlite. Names in its SQL go in double quotes."""

    def __init__(self, engine, url, by_odbc=False):
        self.engine, self.own_url, self.by_odbc = engine, url, by_odbc
        self.url = odbc_url(url) if by_odbc else url
        self._database = Mysql(url) if engine == "mysql" else Database(url)

    def run(self, script):
        self._database.run(("SET sql_mode = 'ANSI_QUOTES';" if self.engine == "mysql" else "") + script)

    def tuples(self, query):
        return self._database.tuples(query)

    def numbers(self, count):
        """A table expression whose column n counts from 1."""
        return {
            "postgres": f"generate_series(1, {count}) AS numbers (n)",
            "mysql": f"(SELECT seq AS n FROM seq_1_to_{count}) AS numbers",
            "sqlite": f"(WITH RECURSIVE c (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c LIMIT {count}) SELECT n FROM c)",
        }[self.engine]

    def repeat(self, letter, count):
        """An expression for a long text."""
        return f"printf('%.{count}c', '{letter}')" if self.engine == "sqlite" else f"repeat('{letter}', {count})"

    def as_user(self, user, password):
        """The URL, with the password just as it is given."""
        login = re.search(r"(?<=://)\w+(?=@)|UID=\w+", self.url)[0]
        return self.url.replace(f"//{login}@", f"//{user}:{password}@").replace(
            f";{login}", f";UID={user};PWD={password}"
        )

    @contextlib.contextmanager
    def reader(self, *tables):
        """The URL for a new user, who may only SELECT from these tables."""
        user = unique("reader")
        password = "PASSWORD" if self.engine == "postgres" else "IDENTIFIED BY"
        self.run(f"CREATE USER {user} {password} 'Zq7';" + "".join(f"GRANT SELECT ON {t} TO {user};" for t in tables))
        try:
            yield self.as_user(user, "Zq7")
        finally:
            self.run((f"DROP OWNED BY {user};" if self.engine == "postgres" else "") + f"DROP USER {user};")

    def at_port(self, port):
        return self.url.replace(str(urlsplit(self.own_url).port), str(port), 1)


class Polled:
    """A stream of `capture --source`, with the table that a consumer of its events holds."""

    def __init__(self, snapcdc, url, *options):
        self._snapcdc, self._state = snapcdc, snapcdc.directory / unique("state")
        self._command = (
            "capture",
            "--source",
            url,
            "--state",
            self._state,
            "--report",
            f"{self._state}.report",
            *options,
        )
        self.table, self.events, self.report, self.stderr = {}, [], {}, ""

    def __call__(self, *options, **settings):
        """Reads once, and returns the events without their snapshot's id and time."""
        result = self._snapcdc(*self._command, *options, **settings)
        self.events, self.stderr = result.events, result.stderr
        if result.returncode == 0:
            self.report = parse_json(self._state.with_suffix(".report").read_text().splitlines()[-1])
        for event in self.events:
            self.table[*event["key"].values(),] = event["after"]
        self.table = {key: row for key, row in self.table.items() if row is not None}
        return [event | {"snapshot": None, "ts_ms": None} for event in self.events]


class Relay:
    """Passes connections on to a test server. Once one has had `limit` bytes back, it is cut or goes silent."""

    def __init__(self, url, limit=1 << 60, then="cut"):
        self._target, self._limit, self._then = urlsplit(url).port, limit, then
        self._listener = socket.create_server((HOST, 0))
        self._closed = threading.Event()
        self.port = self._listener.getsockname()[1]
        self.bytes = 0  # both ways
        self.reached = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._closed.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._relay, args=(self._listener.accept()[0],), daemon=True).start()

    def _relay(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection((HOST, self._target)) as server:
            left = self._limit
            while left > 0:
                ready = select.select([client, server], [], [])[0][0]
                data = ready.recv(65536 if ready is client else min(left, 65536))
                if not data:
                    return
                self.bytes += len(data)
                (server if ready is client else client).sendall(data)
                left -= len(data) if ready is server else 0
            self.reached.set()
            if self._then == "silence":
                self._closed.wait()
