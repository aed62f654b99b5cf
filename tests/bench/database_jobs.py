"""Databases as sources: keeping a copy in step, comparing inside the database, and memory."""

import json
import os
import socket
import statistics
import sys
import time
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import psycopg

from services.mysql import Mysql as MysqlServer
from services.process import HOST, wait_until
from support import unique
from support.sources import Mysql, Relay, Source, odbc_url

from .measure import contest, expect, timed
from .rig import call, check_report, install

SHARES = (0.001, 0.015, 1)


def definition(table, text="text"):
    kinds = {"BIGINT": "bigint", "DOUBLE": "double precision", "VARCHAR": text}
    return ", ".join(f"{name} {kinds[kind]}" for name, kind in table.types.items())


class Staff:
    """The first day's rows in a PostgreSQL table, which then changes."""

    def __init__(self, rig, database, schema, table):
        self.rig, self.database, self.schema, self.name = rig, database, schema, f"{schema}.t"
        self.days = 0
        database.execute(f"CREATE TABLE {self.name} ({definition(table)}) WITH (autovacuum_enabled = off)")
        timed("psql", "-Xq", rig.postgres, "-c", f"\\copy {self.name} FROM '{table.file(0)}' CSV HEADER")
        database.execute(f"ALTER TABLE {self.name} ADD PRIMARY KEY (id)")
        self.settle(self.name)

    def settle(self, name):
        self.database.execute(f"VACUUM (ANALYZE) {name}")
        self.database.execute("CHECKPOINT")

    def change(self, share):
        """Of that share of the rows, two thirds change and the others are deleted or new; or else all change."""
        self.days += 1
        draw = f"(hashint8extended(id, {self.days}) & 16777215) / 16777216.0"
        moving, changing = (share / 6, share * 5 / 6) if share < 1 else (0, 1)
        edit = f"UPDATE {self.name} SET pay = pay + 1 WHERE {draw} >= {moving} AND {draw} < {changing}"
        changed = self.database.execute(edit).rowcount
        (highest,) = self.database.execute(f"SELECT max(id) FROM {self.name}").fetchone()
        move = f"""UPDATE {self.name} t SET id = {highest} + place
                   FROM (SELECT id, row_number() OVER () AS place FROM {self.name} WHERE {draw} < {moving}) AS chosen
                   WHERE t.id = chosen.id"""
        moved = self.database.execute(move).rowcount
        self.settle(self.name)
        return {"changed": (changed, 0), "new": (moved, 0), "deleted": (moved, 0)}

    def totals(self, name):
        return self.database.execute(f"SELECT count(*), sum(id), sum(pay) FROM {name}").fetchone()

    def capture(self, state, *options, url=None):
        where = ("--source", url or self.rig.postgres, "--source-table", self.name, "--state", self.rig.work / state)
        return timed(self.rig.binary, "capture", *where, "--report", self.rig.scratch("report"), *options)

    def check(self, changes):
        check_report(self.rig.work / "report", changes)

    def server_seconds(self, action):
        """The processor time of the sessions that an action opens, which the server's first process inherits."""
        (session,) = self.database.execute("SELECT pg_backend_pid()").fetchone()
        server = Path(f"/proc/{session}/stat").read_text().rpartition(")")[2].split()[1]
        others = "SELECT 1 FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"

        def spent():
            wait_until(lambda: not self.database.execute(others).fetchone(), "the server to have no other session")
            time.sleep(0.2)  # for it to reap them
            fields = Path(f"/proc/{server}/stat").read_text().rpartition(")")[2].split()
            return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

        before = spent()
        action()
        return spent() - before


@contextmanager
def staff(rig, table):
    schema = unique("bench")
    with psycopg.connect(rig.postgres, autocommit=True) as database:
        database.execute(f"CREATE SCHEMA {schema}")
        try:
            yield Staff(rig, database, schema, table)
        finally:
            database.execute(f"SET client_min_messages = warning; DROP SCHEMA {schema} CASCADE")
            rig.scratch("source-state")


def offline(rig):
    """A prefix under which a peer sends no telemetry and finds no update: its proxy is a port that is closed."""
    closed = rig.cleanup.enter_context(socket.socket())
    closed.bind((HOST, 0))
    proxy = f"http://{HOST}:{closed.getsockname()[1]}"
    settings = ["SLING_DISABLE_TELEMETRY=true", "RUNTIME__DLTHUB_TELEMETRY=false", f"SLING_HOME_DIR={rig.work}/sling"]
    return ["env", *settings, f"HTTPS_PROXY={proxy}", f"HTTP_PROXY={proxy}"]


def run_peer(rig, *arguments):
    return timed(*offline(rig), sys.executable, Path(__file__).with_name("database_peers.py"), *arguments)


def copy_in_step(rig):
    """With no change log and no time of change, a peer finds deletes only by loading the table anew."""
    sling = Path(find_spec("sling_linux_amd64").submodule_search_locations[0]) / "bin" / "sling-linux-amd64"
    with staff(rig, rig.table) as source:
        schema, plain = source.schema, f"{rig.postgres}?sslmode=disable"
        target = ("--output-to", rig.postgres, "--table", f"{schema}.ours")
        source.capture("source-state", *target)
        source.settle(f"{schema}.ours")
        by_xmin = ("--output-to", rig.postgres, "--table", f"{schema}.pushed", "--pushdown", "xmin")
        rig.scratch("pushdown-state")
        source.capture("pushdown-state", *by_xmin)
        source.settle(f"{schema}.pushed")

        def checked(name, run):
            expect(name, source.totals(f"{schema}.{name}"), source.totals(source.name))
            return run

        def ours():
            changes = source.change(0.015)
            run = source.capture("source-state", *target)
            source.check(changes)
            return checked("ours", run)

        def with_pushdown():
            """Its turn comes after that of ours(), which has changed the table."""
            return checked("pushed", source.capture("pushdown-state", *by_xmin))

        def by_sling():
            ends = ("--src-conn", plain, "--src-stream", source.name, "--tgt-conn", plain)
            options = ("--tgt-object", f"{schema}.sling", "--mode", "full-refresh", "--primary-key", "id")
            return checked("sling", timed(*offline(rig), "sh", "-c", '"$@" >&2', "sh", sling, "run", *ends, *options))

        def by_dlt():
            return checked("dlt", run_peer(rig, "dlt", rig.postgres, schema, rig.scratch("dlt")))

        contestants = {"snapcdc": ours, "pushdown": with_pushdown, "Sling": by_sling, "dlt": by_dlt}
        plain_read, pushed, *peers = contest(rig.runs, contestants, peers=("Sling", "dlt"))
    title = "`capture --source --output-to`, a PostgreSQL copy kept in step"
    rig.report.faster(title, plain_read, *peers, at_least=7)
    rig.report.faster(f"{title}, with `--pushdown xmin`", pushed, *peers, at_least=7)


def pushdown(rig, mode):
    """Bytes are counted by a relay, which is slow, so the figure to compare is the server's processor time."""
    relay = Relay(rig.postgres)
    rig.cleanup.callback(relay.close)
    url = Source("postgres", rig.postgres).at_port(relay.port)
    with staff(rig, rig.table) as source:
        options = ("--output", "/dev/null", "--pushdown", mode)
        source.capture("source-state", "--output", "/dev/null", url=url)
        plain_bytes = relay.bytes
        source.capture("source-state", *options)
        copy = ("psql", "-Xq", rig.postgres, "-c", f"\\copy {source.name} TO '/dev/null'")
        for share in SHARES:
            shares, ratios = [], []
            for _ in range(rig.runs if share < 1 else 1):
                changes, before = source.change(share), relay.bytes
                ours = source.server_seconds(lambda: source.capture("source-state", *options, url=url))
                source.check(changes)
                shares.append(100 * (relay.bytes - before) / plain_bytes)
                ratios.append(ours / source.server_seconds(lambda: timed(*copy)))
            title = f"`--pushdown {mode}`, {share:.1%} changed"
            for what, figures, unit, limit in (
                ("bytes", shares, "% of a plain read", 2),
                ("server CPU", ratios, " times `COPY`", 0.6 if mode == "xmin" else 3),
            ):
                figure = statistics.median(figures)
                goal = (f"at most {limit}", figure <= limit) if share == SHARES[0] else ()
                rig.report.add(f"{title}, {what}", "", "", f"{figure:.2f}{unit}", *goal)


def pushdown_diff(rig):
    with staff(rig, rig.table) as source:
        old = f"{source.schema}.old"
        source.database.execute(f"CREATE TABLE {old} AS TABLE {source.name}; ALTER TABLE {old} ADD PRIMARY KEY (id)")
        source.settle(old)
        changes = source.change(SHARES[0])
        sides = (rig.postgres, rig.postgres, "--old", f"source-table={old}", "--new", f"source-table={source.name}")

        def ours():
            output = ("--output", "/dev/null", "--report", rig.scratch("report"))
            run = timed(rig.binary, "diff", *sides, "--pushdown", "hash", *output)
            source.check(changes)
            return run

        def reladiff():
            run = run_peer(rig, "reladiff", rig.postgres, old, source.name, json.dumps(list(rig.table.types)))
            expect("reladiff", run.printed["keys"], sum(count for count, _ in changes.values()))
            return run

        results = contest(rig.runs, {"snapcdc": ours, "reladiff": reladiff})
    rig.report.faster("`diff --pushdown hash`, 0.1% changed", *results, at_least=4)


def first_and_second_read(rig, title, url, name):
    rig.scratch("source-state")
    command = (rig.binary, "capture", "--source", url, "--source-table", name, "--state", rig.work / "source-state")
    runs = []
    for changes in (rig.big_table.changes(None, 0), {}):
        runs.append(timed(*command, "--output", "/dev/null", "--report", rig.scratch("report")))
        check_report(rig.work / "report", changes)
    rig.report.memory(
        f"`capture`, {rig.big_table.rows:,} rows from {title}", max(runs, key=lambda r: r.anonymous_bytes)
    )


def memory_postgres(rig):
    install("odbc-postgresql")
    with staff(rig, rig.big_table) as source:
        first_and_second_read(rig, "PostgreSQL through ODBC", odbc_url(rig.postgres), source.name)
        first_and_second_read(rig, "PostgreSQL", rig.postgres, source.name)
        options = ("--output", "/dev/null", "--pushdown", "xmin")
        runs = [source.capture("source-state", *options)]
        for share in SHARES[:2]:
            changes = source.change(share)
            runs.append(source.capture("source-state", *options))
            source.check(changes)
    rig.report.memory(f"`--pushdown xmin`, {rig.big_table.rows:,} rows", max(runs, key=lambda r: r.anonymous_bytes))


def memory_mysql(rig):
    install("mariadb-server", "odbc-mariadb")
    server = MysqlServer(rig.scratch("mysql-source"))
    try:
        url = server.start("--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M").url
        Mysql(url).run("CREATE DATABASE bench")
        database = Mysql(f"{url.rpartition('/')[0]}/bench")
        load = f"""CREATE TABLE t ({definition(rig.big_table, "varchar(99)")});
            LOAD DATA LOCAL INFILE '{rig.big_table.file(0)}' INTO TABLE t
            FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES; ALTER TABLE t ADD PRIMARY KEY (id)"""
        call(*database.client, "--local-infile", "--execute", load)
        first_and_second_read(rig, "MariaDB", database.url, "t")
        first_and_second_read(rig, "MariaDB through ODBC", odbc_url(database.url), "t")
    finally:
        server.stop()


def memory_sqlite(rig):
    install("sqlite3", "libsqliteodbc")
    file = rig.scratch("source.db")
    create = f"PRAGMA journal_mode = off; PRAGMA cache_size = -500000; CREATE TABLE t ({definition(rig.big_table)}, PRIMARY KEY (id))"
    call("sqlite3", file, create, f".import --csv --skip 1 {rig.big_table.file(0)} t")
    first_and_second_read(rig, "SQLite", f"sqlite:{file}", "t")
    first_and_second_read(rig, "SQLite through ODBC", odbc_url(f"sqlite:{file}"), "t")
    file.unlink()
