"""--pushdown: when it reads everything, what it costs, and how it goes with other options."""

import shutil
import threading

import psycopg
import pytest

from support import model, parse_json
from support.capture import brief
from support.column_types import MYSQL, POSTGRES_AS_JSON, POSTGRES_AS_TEXT, POSTGRES_RESPELLED, POSTGRES_TYPES, fill
from support.databases import Database
from support.sources import Polled, Relay, Source, on, slow

ROWS = 1000
SERVERS = ("postgres", "mysql")


def create(source, table="t", rows=ROWS):
    source.run(
        f"CREATE TABLE {table} (id int PRIMARY KEY, v varchar(200), version int);"
        f"INSERT INTO {table} SELECT n, {source.repeat('x', 200)}, 0 FROM {source.numbers(rows)};"
    )


def edit(source, where="id = 7", table="t"):
    source.run(f"UPDATE {table} SET v = 'edited', version = version + 1 WHERE {where};")


def follow(snapcdc, source, mode, *options):
    """A stream of table t that has had its first read."""
    what = () if {"--query", "--source-table"} & {*options} else ("--source-table", "t")
    stream = Polled(snapcdc, source.url, *what, "--pushdown", mode, *options)
    stream()
    return stream


def outcome(stream, *options):
    stream(*options)
    return brief(stream.events), stream.report["rows_fetched"]


def test_a_version_column_serves_any_source_and_deletes_are_found(snapcdc, source):
    create(source)
    stream = follow(snapcdc, source, "column:version")
    assert stream.report["rows_fetched"] == ROWS
    assert outcome(stream) == ([], 0)
    edit(source)
    source.run("DELETE FROM t WHERE id = 8; INSERT INTO t VALUES (0, 'new', 0);")
    assert outcome(stream) == (["changed 7", "deleted 8", "new 0"], 2)


@on("sqlite", "odbc-postgres", "odbc-mysql", "mysql")
def test_a_key_that_is_hard_to_write_as_sql(snapcdc, source):
    source.run(
        "CREATE TABLE t (a varchar(9), id int, v varchar(9), version int, PRIMARY KEY (a, id));"
        f"INSERT INTO t SELECT 'it''s é', n, '', 0 FROM {source.numbers(1200)};"
    )
    backslash = "'\\\\'" if source.engine == "mysql" else "'\\'"
    source.run(f"INSERT INTO t VALUES ({backslash}, 0, '', 0);")
    stream = follow(snapcdc, source, "column:version")
    edit(source, "id > 650")
    assert outcome(stream)[1] == len(stream.events) == 550
    edit(source, "id = 0")
    assert outcome(stream) == (["changed \\|0"], 1 if source.url.startswith("mysql") else 1201)


@on(*SERVERS)
@pytest.mark.parametrize("what", [("--source-table", "seen"), ("--query", "SELECT id, v FROM t WHERE id > 0 -- all")])
def test_hash_serves_views_and_queries(snapcdc, source, what):
    create(source)
    source.run("CREATE VIEW seen AS SELECT id, v FROM t;")
    stream = follow(snapcdc, source, "hash", *what, "--key", "id")
    edit(source)
    assert outcome(stream) == (["changed 7"], 1)


@on("postgres")
@pytest.mark.parametrize("mode", ["hash", "xmin"])
def test_partitions_and_a_role_that_may_only_select(snapcdc, source, mode):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text, version int) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100); CREATE TABLE high PARTITION OF t DEFAULT;"
        "INSERT INTO t SELECT generate_series(0, 199)"
    )
    with source.reader("t") as url:
        stream = follow(snapcdc, Source("postgres", url), mode)
        edit(source, "id IN (7, 107)")
        assert outcome(stream) == (["changed 107", "changed 7"], 2)
        source.run("VACUUM FULL low")
        assert outcome(stream) == ([], 200)


@on("postgres")
@pytest.mark.parametrize("reload", ["TRUNCATE t; INSERT INTO t TABLE u", "DROP TABLE t; ALTER TABLE u RENAME TO t"])
def test_a_reload_that_takes_its_lock_between_the_two_transactions(snapcdc, source, reload):
    """The reader waits for a first writer, and the second waits for the reader."""
    create(source)
    command = ("capture", "--source", source.url, "--source-table", "t", "--state", "s", "--pushdown", "hash")
    snapcdc(*command)
    waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
    script = f"CREATE TABLE u (LIKE saved, PRIMARY KEY (id)); INSERT INTO u TABLE saved; {reload}"
    source.run("CREATE TABLE saved AS TABLE t")
    second = threading.Thread(target=source.run, args=[script])
    with psycopg.connect(source.url) as first:
        first.execute("LOCK t")
        reader = snapcdc.start(*command, "--max-deletes", "100%")
        reader.wait_until(lambda: len(source.tuples(waiting)) == 1)
        second.start()
        reader.wait_until(lambda: len(source.tuples(waiting)) == 2)
    second.join()
    assert reader.wait() == 0 and f"{ROWS} rows, 0 new, 0 changed, 0 deleted" in reader.log


@on(*SERVERS)
def test_hash_sees_a_change_of_every_type(snapcdc, source):
    if source.engine == "postgres":
        source.run(POSTGRES_TYPES)
        names = fill(source, POSTGRES_AS_JSON | POSTGRES_AS_TEXT | POSTGRES_RESPELLED)
    else:
        names = fill(source, {kind: values for kind, (_, values) in MYSQL.items()}, literal=str)
    source.run(f"INSERT INTO t (id) SELECT 1000 + n FROM {source.numbers(2 * len(names))};")
    plain, pushed = Polled(snapcdc, source.url, "--source-table", "t"), follow(snapcdc, source, "hash")
    plain()
    # Each value moves to the next key, which had another of its type or a null.
    source.run("UPDATE t SET id = -id - 1 WHERE id < 1000; UPDATE t SET id = -id WHERE id < 0;")
    assert pushed() == plain()
    assert len(pushed.events) == len(names) + 1 and pushed.report["rows_fetched"] == len(names)


@on("postgres", slow("mysql"))
def test_few_bytes_leave_the_server(snapcdc, source):
    create(source, rows=20000)
    relay = Relay(source.own_url)
    try:
        stream = follow(snapcdc, Source(source.engine, source.at_port(relay.port)), "hash")
        whole = relay.bytes
        edit(source, "id % 1000 = 0")
        assert outcome(stream)[1] == 20
        assert relay.bytes - whole < whole * 0.025
    finally:
        relay.close()


@on("postgres", slow("mysql"), slow("sqlite"))
def test_most_rows_changed_is_a_plain_read(snapcdc, source):
    create(source, rows=6000)
    stream = follow(snapcdc, source, "column:version", "--emit", "deleted")
    for share, fetched in (("id % 3 = 0", 2000), ("id % 3 > 0", 6000)):
        edit(source, share)
        assert outcome(stream) == ([], fetched)
    assert outcome(stream) == ([], 0)


@on("postgres")
def test_it_can_be_turned_on_and_off_and_changed(snapcdc, source):
    create(source)
    stream = follow(snapcdc, source, "off")
    steps = [("hash", ROWS), ("hash", 1), ("off", ROWS), ("xmin", ROWS), ("xmin", 1), ("column:version", ROWS)]
    for number, (mode, fetched) in enumerate(steps, 1):
        edit(source, f"id = {number}")
        assert outcome(stream, "--pushdown", mode) == ([f"changed {number}"], fetched)
    assert outcome(stream, "--pushdown", "column:version", "--null", "edited")[1] == ROWS


@on("postgres", "sqlite")
def test_a_full_read_finds_and_names_what_was_missed(snapcdc, source):
    create(source)
    stream = follow(snapcdc, source, "column:version")
    source.run("UPDATE t SET v = 'quiet' WHERE id = 9;")
    assert outcome(stream) == ([], 0)
    edit(source)
    assert outcome(stream, "--full-every", "1ms") == (["changed 7", "changed 9"], ROWS)
    assert "found 1 change that --pushdown had missed" in stream.stderr


@on("postgres")
@pytest.mark.parametrize("mode", ["xmin", *map(slow, ["hash", "column:version"])])
@pytest.mark.parametrize(
    "options",
    [
        ("--where", "v <> 'edited' AND id <> 9"),
        ("--delete-after", "2", "--keep", "rows"),
        ("--key", "code", "--rename", "id=code"),
        ("--key", "v", "--duplicates", "max:id"),
        ("--type", "v=number", "--bad-rows", "skip"),
    ],
)
def test_other_options_give_what_they_give_without_it(snapcdc, source, mode, options):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v text, version int); INSERT INTO t SELECT n, n, 0 FROM generate_series(1, 200) n"
    )
    plain, pushed = (
        Polled(snapcdc, source.url, "--source-table", "t", *options),
        follow(snapcdc, source, mode, *options),
    )
    plain()
    for sql in (
        "UPDATE t SET v = 'edited', version = 1 WHERE id IN (6, 7)",
        "DELETE FROM t WHERE id = 7",
        "DELETE FROM t WHERE id = 8",
    ):
        source.run(sql)
        assert pushed() == plain(), sql


@on(*SERVERS)
def test_a_repeated_key_is_rejected_as_ever(snapcdc, source):
    source.run(f"CREATE TABLE t AS SELECT n AS id FROM {source.numbers(200)};")
    stream = follow(snapcdc, source, "hash", "--key", "id")
    source.run("INSERT INTO t VALUES (7), (7);")
    assert stream(expect=3) == [] and "duplicate key" in stream.stderr


@on("postgres")
def test_a_query_that_gives_other_rows_each_time_is_read_whole(snapcdc, source):
    query = "SELECT n AS id, CASE n WHEN 7 THEN random() END AS v FROM generate_series(1, 200) n"
    assert outcome(follow(snapcdc, source, "hash", "--query", query, "--key", "id")) == (["changed 7"], 200)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        ("postgres", ("hash", "--mask", "v=redact"), "with --mask"),
        ("postgres", ("hash", "--key-from", "content"), "without --key"),
        ("postgres", ("hash", "--emit", "changed,identical"), "--emit identical"),
        ("postgres", ("xmin", "--query", "SELECT * FROM t", "--key", "id"), "only a table has an xmin"),
        ("mysql", ("xmin",), "only PostgreSQL"),
        ("sqlite", ("hash",), "column:NAME"),
    ],
    indirect=["source"],
)
def test_what_rules_it_out_gets_a_warning_and_a_plain_read(snapcdc, source, options, words):
    create(source, rows=100)
    stream = follow(snapcdc, source, *options)
    assert outcome(stream)[1] == 100
    assert "--pushdown has no effect" in stream.stderr and words in stream.stderr


@on("sqlite")
@pytest.mark.parametrize(
    ("mode", "words"), [("fast", "takes off, hash"), ("column:", "takes off"), ("column:x", "names x")]
)
def test_a_wrong_value_is_named(snapcdc, source, mode, words):
    create(source)
    stream = Polled(snapcdc, source.url, "--source-table", "t", "--pushdown", mode)
    assert stream(expect=2) == [] and words in stream.stderr


def diff(snapcdc, source, *options, **settings):
    sides = ("--old", "source-table=t", "--new", "source-table=u")
    result = snapcdc("diff", source.url, source.url, *sides, "--report", "report", "--id", "x", *options, **settings)
    report = parse_json((snapcdc.directory / "report").read_text().splitlines()[-1])
    return [event | {"ts_ms": 0} for event in result.events], report, result.stderr


@on(*SERVERS)
def test_diff_compares_inside_both_databases(snapcdc, source):
    create(source)
    source.run("CREATE TABLE u AS SELECT version, v, id FROM t;")
    assert diff(snapcdc, source, "--pushdown", "hash", "--exit-code")[1]["rows_fetched"] == 0
    edit(source, table="u")
    source.run("DELETE FROM u WHERE id = 8; DELETE FROM t WHERE id = 9;")
    (events, report, _), plain = (
        diff(snapcdc, source, "--pushdown", "hash", "--max-deletes", "1%"),
        diff(snapcdc, source),
    )
    assert events == plain[0] and brief(events) == ["changed 7", "deleted 8", "new 9"]
    assert (report["rows"], report["identical"], report["rows_fetched"]) == (ROWS - 1, ROWS - 3, 2)
    source.run("INSERT INTO u VALUES (0, 'twin', 20);")
    assert "duplicate key" in diff(snapcdc, source, "--pushdown", "hash", expect=3)[2]


@on("postgres")
def test_diff_reads_everything_if_the_sides_are_not_alike(snapcdc, source):
    create(source)
    source.run("CREATE TABLE u AS SELECT id, v, version::text FROM t")
    events, _, said = diff(snapcdc, source, "--pushdown", "hash")
    assert len(events) == ROWS and "--pushdown has no effect" in said
    assert (
        "only --pushdown hash"
        in snapcdc("diff", source.url, source.url, "--source-table", "t", "--pushdown", "xmin", expect=2).stderr
    )


@on("postgres")
def test_a_worker_that_crashes_or_loses_its_disk(snapcdc, source, kafka, name, tmp_path):
    create(source, name)
    where = ("-b", kafka.address, "--app", name, "--state", "s", "--source", source.url, "--source-table", name)
    poll = ("run", "--once", *where, "--pushdown", "xmin")

    def fetched_after(change):
        edit(source, change, name)
        snapcdc(*poll, expect=None)
        rows = Database(source.url).rows(f"SELECT * FROM {name}")
        assert model.replay(kafka.events(f"{name}.changes")) == model.table_of(rows, "id")
        return kafka.reports(name, status="applied")[-1]["rows_fetched"]

    assert [fetched_after("id = 1"), fetched_after("id = 2")] == [ROWS, 1]
    shutil.rmtree(tmp_path / "s")
    assert [fetched_after("id = 3"), fetched_after("id = 4")] == [ROWS, 1]
    edit(source, "id > 900", name)
    snapcdc(*poll, env={"FAULT_TRANSACTION_KEYS": 30, "FAULT_POINT": "publish.committed:2"}, expect=-9)
    assert fetched_after("id = 5") <= 101
    assert len(kafka.events(f"{name}.changes")) == ROWS + 104
