"""A read that fails or could be short publishes nothing, and the next one heals."""

import signal
import subprocess

import psycopg
import pytest

from services.mysql import Mysql
from services.postgres import Postgres
from support import free_port, wait_until
from support.capture import brief
from support.sources import Mysql as MysqlClient
from support.sources import Relay, Source, on, slow

SERVERS = ("postgres", "mysql", "odbc-postgres", "odbc-mysql")
ROWS = 5000
UNGUARDED = ("--state", "s", "--max-deletes", "100%")


def fill(source):
    source.run(
        f"CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT n, {source.repeat('x', 100)}"
        f" FROM {source.numbers(ROWS)};"
    )


def capture(url, *options):
    return ("capture", "--source", url, "--source-table", "t", *UNGUARDED, *options)


def slow_query(source):
    """Gives its rows at once while every v is short, and otherwise pauses near their end."""
    pause = "pg_sleep(60)::text" if source.engine == "postgres" else "sleep(60)"
    query = f"SELECT id, v FROM t WHERE CASE WHEN v = 'pause' THEN {pause} IS NOT NULL ELSE true END"
    return ("capture", "--source", source.url, "--query", query, "-k", "id", *UNGUARDED)


def pausing(source):
    """The id of the connection that is in slow_query()'s pause, or None."""
    found = source.tuples(
        "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
        if source.engine == "postgres"
        else "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND db = database()"
    )
    return found[0][0] if found else None


def start_pausing(snapcdc, source, *options):
    fill(source)
    snapcdc(*slow_query(source))
    source.run(f"UPDATE t SET v = 'pause' WHERE id = {ROWS - 9};")
    reader = snapcdc.start(*slow_query(source), *options)
    reader.wait_until(lambda: pausing(source))
    return reader


def assert_heals(snapcdc, source, reader):
    assert '"op"' not in reader.log
    source.run("UPDATE t SET v = 'done' WHERE v = 'pause';")
    assert brief(snapcdc(*slow_query(source)).events) == [f"changed {ROWS - 9}"]


@on(*SERVERS)
@pytest.mark.parametrize("then", ["cut", slow("silence")])
def test_a_connection_that_is_lost_half_way(snapcdc, source, then):
    fill(source)
    snapcdc(*capture(source.url))
    source.run("DELETE FROM t WHERE id = 1;")
    relay = Relay(source.own_url, 300_000, then)
    try:
        timeout = ("--source-timeout", "2s") if then == "silence" else ()
        assert snapcdc(*capture(source.at_port(relay.port), *timeout), expect=6).events == []
    finally:
        relay.close()
    assert relay.reached.is_set()
    assert brief(snapcdc(*capture(source.url)).events) == ["deleted 1"]


@on(*SERVERS)
def test_a_server_that_is_down(snapcdc, source):
    assert "error: " in snapcdc(*capture(source.at_port(free_port())), expect=6).stderr


@on(*SERVERS)
@pytest.mark.parametrize("what", ["query", slow("connection")])
def test_a_read_that_an_operator_ends(snapcdc, source, what):
    reader = start_pausing(snapcdc, source)
    function = "pg_cancel_backend" if what == "query" else "pg_terminate_backend"
    victim = pausing(source)
    source.run(f"SELECT {function}({victim})" if source.engine == "postgres" else f"KILL {what} {victim};")
    assert reader.wait() == 6, reader.log
    assert_heals(snapcdc, source, reader)


@on("postgres", "mysql", slow("odbc-postgres"), slow("odbc-mysql"))
@pytest.mark.parametrize("cause", ["timeout", "signal"])
def test_a_read_that_is_given_up_ends_on_the_server_too(snapcdc, source, cause):
    reader = start_pausing(snapcdc, source, *(("--source-timeout", "2s") if cause == "timeout" else ()))
    if cause == "signal":
        reader.signal(signal.SIGTERM)
    assert reader.wait(30) == (6 if cause == "timeout" else -signal.SIGTERM)
    assert cause == "signal" or "--source-timeout" in reader.log
    wait_until(lambda: not pausing(source), "the query to end", 20)
    assert_heals(snapcdc, source, reader)


@pytest.mark.parametrize("engine", ["postgres", slow("mysql")])
def test_a_server_that_restarts(snapcdc, tmp_path, engine):
    server = (Postgres if engine == "postgres" else Mysql)(tmp_path / "server")
    try:
        durable = ["--innodb-flush-log-at-trx-commit=1"] if engine == "mysql" else []
        source = Source(engine, server.start(*durable).url)
        reader = start_pausing(snapcdc, source)
        server.crash()
        assert reader.wait() == 6
        server.resume()
        source.run(f"UPDATE t SET v = 'pause' WHERE id = {ROWS - 9};")
        assert_heals(snapcdc, source, reader)
    finally:
        server.stop()


def test_a_query_that_fails_half_way(snapcdc, source):
    fill(source)
    failure = {
        "postgres": "1 / (id - id)",
        "mysql": "18446744073709551615 + id",
        "sqlite": "abs(id - id - 9223372036854775807 - 1)",
    }[source.engine]
    query = f"SELECT id, v, CASE WHEN v = 'fail' THEN {failure} END AS n FROM t"
    command = ("capture", "--source", source.url, "--query", query, "-k", "id", *UNGUARDED)
    snapcdc(*command)
    source.run(f"UPDATE t SET v = 'fail' WHERE id = {ROWS - 9};")
    assert snapcdc(*command, expect=6).events == []


@on("mysql", "odbc-mysql")
def test_a_result_that_mariadb_cuts_short_with_only_a_warning(snapcdc, source):
    fill(source)
    query = "SELECT * FROM t LIMIT ROWS EXAMINED 100"
    assert snapcdc("capture", "--source", source.url, "--query", query, "-k", "id", *UNGUARDED, expect=6).events == []


@on("sqlite", "odbc-sqlite")
def test_sqlite_is_given_up_on_too(snapcdc, source):
    fill(source)
    query = f"SELECT count(*) AS id FROM {source.numbers(10**12)}"
    snapcdc(
        "capture", "--source", source.url, "--query", query, "-k", "id", "--source-timeout", "1s", *UNGUARDED, expect=6
    )


RELOAD = "TRUNCATE low; INSERT INTO t SELECT generate_series(1, 49)"


@on("postgres", "odbc-postgres")
@pytest.mark.parametrize(
    ("what", "rewrite"),
    [
        (("--source-table", "t"), RELOAD),
        (("--source-table", "v"), RELOAD),
        (("--query", "SELECT * FROM t"), RELOAD),
        (("--source-table", "t"), "ALTER TABLE t ALTER n TYPE bigint"),
        (("--query", "SELECT * FROM hidden()"), RELOAD),
    ],
)
def test_a_table_that_is_rewritten_meanwhile_does_not_look_shorter(snapcdc, source, what, rewrite):
    source.run(
        "CREATE TABLE t (id int, n int) PARTITION BY RANGE (id); CREATE TABLE high PARTITION OF t DEFAULT;"
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (50); INSERT INTO t SELECT generate_series(1, 99);"
        "CREATE VIEW v AS SELECT id FROM t;"
        "CREATE FUNCTION hidden() RETURNS SETOF t STABLE LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM t; END'"
    )
    command = ("capture", "--source", source.url, *what, "-k", "id", *UNGUARDED)
    snapcdc(*command)
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    with psycopg.connect(source.own_url) as writer:
        writer.execute(rewrite)
        reader = snapcdc.start(*command)
        reader.wait_until(lambda: source.tuples(waiting))
    # A function's tables cannot be locked beforehand, so that read fails.
    status, words = (6, "low was truncated or rewritten") if "hidden" in what[1] else (0, "99 rows")
    assert reader.wait() == status and words in reader.log and '"op"' not in reader.log


@on("mysql")
@pytest.mark.parametrize("pushdown", ["off", "hash"])
def test_a_mysql_table_that_is_reloaded_meanwhile_does_not_look_shorter(snapcdc, source, pushdown):
    fill(source)
    snapcdc(*capture(source.url, "--pushdown", pushdown))
    state = "SELECT 1 FROM information_schema.processlist WHERE db = database() AND state LIKE 'Waiting for table%'"
    client = [*MysqlClient(source.url).client, "--unbuffered"]
    with subprocess.Popen(client, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        empty = "CREATE TABLE u AS SELECT * FROM t; LOCK TABLES t WRITE, u READ; TRUNCATE t; SELECT 1;"
        print(empty, file=writer.stdin, flush=True)
        writer.stdout.readline()
        reader = snapcdc.start(*capture(source.url, "--pushdown", pushdown))
        reader.wait_until(lambda: source.tuples(state))
        writer.communicate("INSERT INTO t SELECT * FROM u; UNLOCK TABLES;")
    assert reader.wait() == 0 and f"{ROWS} rows, 0 new, 0 changed, 0 deleted" in reader.log
