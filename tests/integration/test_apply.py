"""`apply`: positions, kills, outages, and the whole way from one table to another."""

import json
import random
import shlex
import socket
import subprocess
import threading
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from services.mysql import Mysql
from services.postgres import Postgres
from support import ROOT, free_port, wait_until, write_jsonl
from support.applying import apply, assert_holds, failed, random_history, types
from support.binary import PRINT_PEAK_KIB
from support.databases import Database, event


def assert_versions(db, tables):
    versions = db.rows("SELECT * FROM h")
    for seq, table in enumerate(tables, 1):
        then = db.time(seq)
        valid = [
            row for row in versions if row["valid_from"] <= then and not (row["valid_to"] and row["valid_to"] <= then)
        ]
        assert_holds(valid, table)
    changes = [key for old, new in zip([{}, *tables], tables, strict=False) for key in new if old.get(key) != new[key]]
    assert len(versions) == len(changes)


def test_the_table_equals_each_snapshot_and_history_gives_each_back(snapcdc, db):
    tables = []
    for table, lines in random_history(1, 8):
        tables.append(table)
        apply(snapcdc, db, lines)
        apply(snapcdc, db, lines, "--history", table="h")
        assert_holds(db.rows("SELECT * FROM t"), table)
    assert_versions(db, tables)


@pytest.mark.parametrize("source", ["file", "topic"])
def test_kills_around_commits_lose_and_double_nothing(snapcdc, db, kafka, broker, name, tmp_path, source):
    tables, events = zip(*random_history(2, 10), strict=True)
    lines = [line for snapshot in events for line in snapshot]
    (tmp_path / "events").write_text("".join(lines))
    reading = ["events"]
    if source == "topic":
        kafka.create_topic(name, 3)
        kafka.produce(name, [{"key": json.dumps(json.loads(line)["key"]), "value": line} for line in lines])
        reading = ["-b", broker, "--topic", name, "--once"]
    rng, statuses = random.Random(3), [None]
    while statuses[-1] != 0:
        fault = {"FAULT_POINT": f"apply-{rng.choice(['before', 'after'])}-commit:{rng.randint(2, 6)}"}
        statuses.append(apply(snapcdc, db, [], *reading, "--history", table="h", env=fault, expect=None).returncode)
        assert statuses[-1] in (0, -9)
    assert -9 in statuses
    assert_versions(db, list(tables))


def test_rows_with_no_key_come_once_under_kills_at_any_moment(snapcdc, db, tmp_path):
    values = [n // 2 for n in range(24_000)]
    lines = [event(1 + at // 2000, None, {"n": n}) for at, n in enumerate(values)]
    (tmp_path / "events").write_text("".join(lines))
    command, rng = ["apply", "events", "--to", db.url, "--table", "t"], random.Random(4)
    for segments in (1, 4, 7):
        worker = snapcdc.start(*command)
        worker.wait_until(lambda n=segments: len(db.rows("SELECT * FROM snapcdc_passages")) >= n)
        time.sleep(rng.random() * 0.03)
        worker.kill()
    snapcdc(*command)
    assert [n for (n,) in db.tuples("SELECT n FROM t ORDER BY n")] == values


def several_batches(tmp_path, kafka=None, broker=None, topic=None):
    """Options that read 3,000 rows with no key, so that none can hide a double, in four batches."""
    lines = [event(1, None, {"n": n, "text": "x" * 10_000}) for n in range(3000)]
    if topic:
        kafka.create_topic(topic, 3)
        kafka.produce(topic, [{"key": str(n), "value": line} for n, line in enumerate(lines)])
        return ["-b", broker, "--topic", topic, "--once", "--memory", "64MiB"]
    (tmp_path / "events").write_text("".join(lines))
    return ["events", "--memory", "64MiB"]


@pytest.mark.parametrize("source", ["file", "topic"])
def test_kills_while_reading_ahead_lose_and_double_nothing(snapcdc, db, request, name, tmp_path, source):
    topic = [*map(request.getfixturevalue, ["kafka", "broker"]), name] if source == "topic" else []
    reading = several_batches(tmp_path, *topic)
    for point in ("before-commit:2", "after-commit:1"):
        apply(snapcdc, db, [], *reading, env={"FAULT_POINT": f"apply-{point}"}, expect=-9)
    apply(snapcdc, db, [], *reading)
    assert db.tuples("SELECT n FROM t ORDER BY n") == [(n,) for n in range(3000)]


@pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)
def test_no_batch_commits_after_one_that_failed(snapcdc, db, tmp_path):
    reading = several_batches(tmp_path)
    db.run("CREATE TABLE t (n integer, text text)")
    db.run(
        db.pick(
            postgres="""CREATE FUNCTION jam() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
                CREATE TRIGGER jam BEFORE INSERT ON t FOR EACH ROW WHEN (NEW.n = 1000) EXECUTE FUNCTION jam()""",
            mysql="""CREATE TRIGGER jam BEFORE INSERT ON t FOR EACH ROW IF NEW.n = 1000 THEN
                SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1021, MESSAGE_TEXT = 'disk_full'; END IF""",
        )
    )
    result = apply(snapcdc, db, [], *reading, expect=None)
    assert result.returncode > 0
    assert "disk_full" in result.stderr
    assert db.tuples("SELECT max(n) < 1000 FROM t") == [(True,)]
    db.run(db.pick(postgres="DROP TRIGGER jam ON t", mysql="DROP TRIGGER jam"))
    apply(snapcdc, db, [], *reading)
    assert db.tuples("SELECT n FROM t ORDER BY n") == [(n,) for n in range(3000)]


def test_a_cut_line_is_rejected_and_the_whole_file_goes_on_from_there(snapcdc, db):
    lines = [event(1, None, {"n": n}) for n in range(5)]
    result = apply(snapcdc, db, [*lines[:3], lines[3][:30]], expect=3)
    assert "line 4" in result.stderr
    assert db.tuples("SELECT count(*) FROM t") == [(3,)]
    assert "2 written, 0 deleted, 0 refused, 3 applied before" in apply(snapcdc, db, lines).stderr
    assert db.tuples("SELECT n FROM t ORDER BY n") == [(n,) for n in range(5)]


def test_a_second_delivery_and_old_files_are_skipped(snapcdc, db):
    first = [event(1, n, {"pay": 1}) for n in range(4)]
    refill = [event(2, n) for n in range(4)] + [event(2, n, {"pay": 2}) for n in range(4)]
    apply(snapcdc, db, first[:2] + first + refill[:6] + refill[:3], "--history")
    assert "2 written, 0 deleted" in apply(snapcdc, db, first + refill + first, "--history").stderr
    assert db.tuples("SELECT pay, count(*) FROM t GROUP BY pay ORDER BY pay") == [(1, 4), (2, 4)]


def test_a_pipe_that_pauses_is_committed(binary, lite):
    with subprocess.Popen([binary, "apply", "--to", lite.url, "--table", "t"], stdin=subprocess.PIPE) as process:
        process.stdin.write(event(1, 1, {}).encode())
        process.stdin.flush()
        wait_until(lambda: lite.tuples("SELECT id FROM t") == [(1,)], "the row")
    assert process.returncode == 0


def test_a_file_may_be_split(snapcdc, lite):
    lines = [event(1, None, {"n": n}) for n in range(6)]
    for part in (lines[:3], lines[3:], lines[3:], [*lines, event(2, None, {"n": 6})], lines):
        apply(snapcdc, lite, part)
    assert lite.tuples("SELECT n FROM t") == [(n,) for n in range(7)]


def test_events_out_of_order_are_refused_but_a_new_state_is_not(snapcdc, lite):
    apply(snapcdc, lite, [event(1, 1, {"pay": 1}), event(3, 1, {"pay": 3})])
    for late in (event(2, 1, {"pay": 2}), event(1, 9, {"pay": 1})):
        assert "a later snapshot is applied already" in apply(snapcdc, lite, [late], expect=3).stderr
    apply(snapcdc, lite, [event(1, 1, {"pay": 4}, snapshot="afresh", ts_ms=10**12)])
    assert lite.tuples("SELECT id, pay FROM t") == [(1, 4)]


def test_other_events_under_the_same_start_are_not_skipped_in_silence(snapcdc, lite):
    apply(snapcdc, lite, [event(1, 1, {}), event(1, 3, {})])
    assert "are not those" in apply(snapcdc, lite, [event(1, n, {}) for n in (1, 2, 3)], expect=3).stderr


def test_a_dropped_table_is_filled_again(snapcdc, db):
    for _ in range(2):
        apply(snapcdc, db, [event(1, 1, {})])
        assert db.tuples("SELECT id FROM t") == [(1,)]
        db.run("DROP TABLE t")


def test_history_keeps_a_return_ignores_a_resync_and_never_overlaps(snapcdc, db):
    row = {"pay": 1.5, "tags": {"a": [1]}}
    lines = [event(1, 7, row), event(2, 7, row), event(3, 7), event(5, 7, row)]
    apply(snapcdc, db, [*lines, event(6, 7, {"pay": 2}, ts_ms=0)], "--history")
    assert db.tuples("SELECT pay, valid_from, valid_to FROM t ORDER BY valid_from, pay") == [
        (1.5, db.time(1), db.time(3)),
        (1.5, db.time(5), db.time(5)),
        (2, db.time(5), None),
    ]


def test_hash_and_time_columns(snapcdc, db):
    lines = [event(1, 1, {}, hash="aa"), event(1, 2, {}, hash="bb"), event(2, 2, {}, "identical", hash="bb")]
    apply(snapcdc, db, lines, "--hash-column", "sum", "--time-column", "seen")
    assert db.tuples("SELECT id, sum, seen FROM t ORDER BY id") == [(1, "aa", db.time(1)), (2, "bb", db.time(2))]


@pytest.mark.parametrize(
    ("line", "options", "status", "says"),
    [
        (event(2, 1, {"sum": 1}), ["--hash-column", "sum"], 2, "give --hash-column another name"),
        (event(2, 1, {}), ["--history"], 2, "kept without --history"),
        (event(2, {"code": 1}, {}), [], 2, "kept by the key id, but an event has the key code"),
        (event(2, {"id": None}, {}), [], 3, "wholly null"),
        ('{"id": 1}\n', [], 3, "line 1"),
        (event(2, 1, {}), ["--table", "snapcdc_failed"], 2, "cannot be named"),
        ("", ["--failed", "--table", "other"], 2, "nothing has been applied"),
        ("", ["--to", "odbc:DSN=d"], 2, "sqlite:FILE"),
    ],
)
def test_mistakes_are_named_and_change_nothing(snapcdc, lite, line, options, status, says):
    apply(snapcdc, lite, [event(1, 1, {"pay": 1})])
    assert says in apply(snapcdc, lite, [line], *options, expect=status).stderr
    assert lite.rows("SELECT * FROM t") == [{"id": 1, "pay": 1}]


def test_an_existing_table_is_used_as_it_is(snapcdc, db):
    db.run(
        """CREATE TABLE staff (id integer, pay integer, note text, own text DEFAULT 'mine',
                               twice integer GENERATED ALWAYS AS (pay * 2) STORED);
           INSERT INTO staff (id, pay, note, own) VALUES (1, 5, 'old', 'kept'), (2, 5, 'old', 'kept')"""
    )
    first = [event(1, {"ID": "1"}, {"Pay": "7", "note": "x", "twice": "0"}), event(1, {"ID": "3"}, {"Pay": "8"})]
    second = [event(2, {"ID": "2"}), event(2, {"ID": "1"}, {"Pay": "9", "added": "y"}, "changed")]
    apply(snapcdc, db, first + second, table="Staff")
    assert db.tuples("SELECT * FROM staff ORDER BY id") == [
        (1, 9, None, "kept", 18, "y"),
        (3, 8, None, "mine", 16, None),
    ]


def test_postgres_types_of_an_existing_table_are_served(snapcdc, pg):
    pg.run(
        """CREATE SCHEMA hr; CREATE DOMAIN name_text AS varchar(3) NOT NULL;
           CREATE TABLE hr.t (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name name_text,
                              tags text[], doc json, blob bytea, day date, ms bigint)"""
    )
    row = {"name": "Ann", "tags": ['a"\\', None], "doc": '{"a": 1}', "blob": "AP8=", "day": "2026-03-01"}
    lines = [event(1, 5, row), event(1, 6, row), event(2, 6), event(2, 7, {"name": "Bo", "doc": "plain"}, "changed")]
    apply(snapcdc, pg, [*lines, event(2, 8, {"name": "too long"})], "--time-column", "ms", table="hr.t")
    assert pg.tuples("SELECT id, tags, doc, blob, day::text, ms FROM hr.t ORDER BY id") == [
        (5, ['a"\\', None], {"a": 1}, b"\0\xff", "2026-03-01", 86_400_000),
        (7, None, "plain", None, None, 172_800_000),
    ]
    assert "no schema h" in apply(snapcdc, pg, lines, table="h.t", expect=2).stderr


def test_own_columns_take_their_type_late_and_widen(snapcdc, pg):
    apply(snapcdc, pg, [event(1, 1, {"late": None, "code": 7, "on": True, "doc": [1]})])
    assert types(pg) == {"id": "numeric", "late": "text", "code": "numeric", "on": "bool", "doc": "jsonb"}
    apply(snapcdc, pg, [event(2, 2, {"late": 1.5, "code": "007", "doc": "1"})])
    assert pg.tuples("SELECT late, code, doc FROM t ORDER BY id") == [(None, "7", [1]), (Decimal("1.5"), "007", "1")]
    pg.run('CREATE VIEW v AS SELECT "on" FROM t')
    assert "could not be altered" in apply(snapcdc, pg, [event(3, 3, {"on": "perhaps"}), event(3, 4, {})]).stderr
    assert [row["key"] for row in failed(snapcdc, pg)] == [{"id": 3}]


def test_numbers_are_exact(snapcdc, db):
    numbers = ["9223372036854775807", "9223372036854775808", "9223372036854775809", "0.1", "0.10000000000000000001"]
    lines = [event(1, "N", {"v": "N"}).replace('"N"', number) for number in numbers]
    apply(snapcdc, db, lines)
    stored = [(Decimal(str(key)), Decimal(str(v))) for key, v in db.tuples("SELECT id, v FROM t")]
    assert sorted(stored) == sorted((Decimal(n), Decimal(n)) for n in numbers)


def test_names_and_values_are_data(snapcdc, db):
    db.run("CREATE TABLE victim (n integer); INSERT INTO victim VALUES (1)")
    attack = "x\"'); DROP TABLE victim; -- %s %T $1 \\"
    names = [
        attack,
        "Pay",
        "pay",
        "é" * 40 + "1",
        "é" * 40 + "2",
        "",
        "a\0b",
        "xmin",
        "rowid",
        "select",
        "`",
        "a ",
        "😀",
    ]
    for seq, order in enumerate([names, names[::-1]], 1):
        row = {column: f"{attack}{names.index(column)}\n\\.\n\\N" for column in order}
        apply(snapcdc, db, [event(seq, {attack + "k": attack}, row)], "--history", table=attack)
    quoted = attack.replace('"', '""')
    assert db.tuples(f'SELECT * FROM "{quoted}"') == [(attack, *(row[column] for column in names), db.time(1), None)]
    assert db.tuples("SELECT n FROM victim") == [(1,)]


def test_a_nul_is_stored_or_refused_and_never_cut(snapcdc, db):
    apply(snapcdc, db, [event(1, 1, {"v": "a\0b"}), event(1, 2, {"v": "c"})])
    kept = [row["after"] for row in failed(snapcdc, db)] + db.rows("SELECT * FROM t ORDER BY id")
    assert kept == [{"id": 1, "v": "a\0b"}, {"id": 2, "v": "c"}]


def test_refused_rows_are_kept_retried_and_replaced(snapcdc, db):
    deferred = db.pick(mysql="", other="DEFERRABLE INITIALLY DEFERRED")
    db.run(
        f"""CREATE TABLE teams (name varchar(9) PRIMARY KEY); INSERT INTO teams VALUES ('a');
           CREATE TABLE t (id integer PRIMARY KEY, pay integer CHECK (pay > 0),
                           team varchar(9) REFERENCES teams (name) {deferred})"""
    )
    bad = {3: {"pay": -31337}, 150: {"pay": -1}, 151: {"team": "b"}, "x": {"pay": "secret"}}
    lines = [event(1, n, bad.get(n, {"pay": 1, "team": "a"})) for n in [*range(300), "x"]]
    log = apply(snapcdc, db, lines).stderr
    assert "297 written, 0 deleted, 4 refused" in log
    assert "31337" not in log
    assert "secret" not in log
    rows = failed(snapcdc, db)
    assert [row["after"] for row in rows] == [{"id": n} | bad[n] for n in ("x", 150, 151, 3)]
    assert "foreign key" in rows[2]["error"].lower()

    db.run("INSERT INTO teams VALUES ('b')")
    apply(snapcdc, db, [event(2, "x"), event(2, 150), event(2, 3, {"pay": 3}, "changed")])
    assert failed(snapcdc, db) == []
    assert db.tuples("SELECT * FROM t WHERE id IN (3, 150, 151) ORDER BY id") == [(3, 3, None), (151, None, "b")]


def test_rows_in_each_others_way_all_get_in(snapcdc, db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, desk integer UNIQUE)")
    apply(snapcdc, db, [event(seq, n, {"desk": n + seq}) for seq in (1, 2) for n in range(4)])
    assert db.tuples("SELECT * FROM t ORDER BY id") == [(n, n + 2) for n in range(4)]


def publish(kafka, topic, *lines):
    kafka.produce(topic, [{"value": line, "partition": 0} for line in lines])


def test_each_stream_of_a_topic_gets_its_table(snapcdc, db, kafka, broker, name):
    kafka.create_topic(name, 1)
    lines = [event(1, None, {"n": n}, stream=stream) for n in range(2) for stream in ("a.b", "c")]
    publish(kafka, name, *lines[:2], None, *lines[2:])
    for _ in range(2):
        apply(snapcdc, db, [], "-b", broker, "-t", name, "--once", table="copy_{stream}")
        assert db.tuples('SELECT n FROM "copy_a.b"') == db.tuples("SELECT n FROM copy_c") == [(0,), (1,)]
        db.run("DROP TABLE copy_c")


def test_streams_of_a_config_file_do_not_stop_each_other(snapcdc, lite, kafka, broker, name, tmp_path):
    for stream, line in (("bad", "no event"), ("good", event(1, 1, {}))):
        kafka.create_topic(name + stream, 1)
        publish(kafka, name + stream, line)
    sections = "".join(f"[stream {stream}]\ntopic = {name}{stream}\ntable = {stream}\n" for stream in ("bad", "good"))
    (tmp_path / "c.ini").write_text(f"brokers = {broker}\nto = {lite.url}\n{sections}")
    assert "partition 0 offset 0" in snapcdc("apply", "--config", "c.ini", "--once", expect=3).stderr
    assert lite.tuples("SELECT id FROM good") == [(1,)]


def test_a_second_process_on_a_table_stops_the_first(snapcdc, db, kafka, broker, name):
    kafka.create_topic(name, 1)
    publish(kafka, name, event(1, None, {"n": 1}))
    worker = snapcdc.start("apply", "-b", broker, "-t", name, "--to", db.url, "--table", "t")
    worker.wait_for_log("1 written")
    apply(snapcdc, db, [event(2, None, {"n": 2})])
    publish(kafka, name, event(3, None, {"n": 3}))
    assert worker.wait() == 5
    assert "another apply" in worker.log
    apply(snapcdc, db, [], "-b", broker, "-t", name, "--once")
    assert db.tuples("SELECT n FROM t ORDER BY n") == [(1,), (2,), (3,)]


def test_a_topic_that_is_not_the_same_is_refused(snapcdc, lite, kafka, broker, name):
    reading = ["-b", broker, "-t", name, "--once"]
    assert "there is no topic" in apply(snapcdc, lite, [], *reading, expect=2).stderr
    kafka.create_topic(name, 1)
    publish(kafka, name, event(1, 1, {}))
    apply(snapcdc, lite, [], *reading)
    lite.run("UPDATE snapcdc_positions SET next_offset = 9")
    assert "not the same topic" in apply(snapcdc, lite, [], *reading, expect=5).stderr


@pytest.mark.parametrize("engine", [Postgres, Mysql])
def test_a_database_that_is_down_is_waited_for(snapcdc, kafka, broker, name, tmp_path, engine):
    durable = ["--innodb-flush-log-at-trx-commit=1"] if engine is Mysql else []
    server = engine(tmp_path / "server").start(*durable)
    try:
        db = Database(server.url)
        kafka.create_topic(name, 1)
        publish(kafka, name, event(1, None, {"n": 1}))
        worker = snapcdc.start("apply", "-b", broker, "-t", name, "--to", db.url, "--table", "t")
        worker.wait_for_log("1 written")
        server.crash()
        publish(kafka, name, event(2, None, {"n": 2}))
        worker.wait_for_log("waiting for the database")
        server.resume()
        worker.wait_until(lambda: db.tuples("SELECT n FROM t ORDER BY n") == [(1,), (2,)])
        worker.stop()
    finally:
        server.stop()


def test_a_locked_sqlite_file_is_waited_for(snapcdc, lite, tmp_path):
    (tmp_path / "events").write_text(event(1, 1, {}))
    with closing(lite.connect()) as other:
        other.execute("BEGIN EXCLUSIVE")
        worker = snapcdc.start("apply", "events", "--to", lite.url, "--table", "t", "--broker-timeout", "5m")
        worker.wait_for_log("waiting for the database")
    assert worker.wait() == 0
    assert lite.tuples("SELECT id FROM t") == [(1,)]


def relay_and_lose_a_commit(listener, port, lost):
    """Serves two connections. The first ends once the server has had the commit that follows a row."""

    def answer(server, client, muted):
        with closing(client), closing(server):
            while (data := server.recv(65536)) and not muted.is_set():
                client.sendall(data)
            client.shutdown(socket.SHUT_RDWR)

    for _ in range(2):
        client, server, muted = listener.accept()[0], socket.create_connection(("127.0.0.1", port)), threading.Event()
        threading.Thread(target=answer, args=(server, client, muted), daemon=True).start()
        sent = b""
        while not muted.is_set() and (data := client.recv(65536)):
            sent += data
            if not lost.is_set() and b"COMMIT" in sent.partition(b"snapcdc_stage")[2]:
                lost.set()
                muted.set()
            server.sendall(data)


@pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)
def test_a_commit_whose_answer_is_lost_is_not_repeated(snapcdc, db):
    port, lost = db.url.rpartition(":")[2].partition("/")[0], threading.Event()
    plain = db.pick(postgres="?sslmode=disable&gssencmode=disable", mysql="?ssl-mode=disabled")
    db.run("CREATE TABLE t (n integer)")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=relay_and_lose_a_commit, args=(listener, int(port), lost), daemon=True).start()
        url = db.url.replace(f":{port}/", f":{listener.getsockname()[1]}/") + plain
        log = apply(snapcdc, Database(url), [event(1, None, {"n": 1})]).stderr
    assert lost.is_set()
    assert "the database is back" in log
    assert db.tuples("SELECT n FROM t") == [(1,)]


@pytest.mark.parametrize(
    ("password", "status"), [("hunter2", 6), ("a@hunter2", 2), ("hunter2/a", 2), ("hunter2%zz", 2), ("hunter2/?a", 2)]
)
@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_no_message_has_the_password(snapcdc, scheme, password, status):
    status = 6 if (scheme, password) == ("mysql", "hunter2%zz") else status
    db = Database(f"{scheme}://user:{password}@127.0.0.1:{free_port()}/db")
    assert (
        "hunter2" not in apply(snapcdc, db, [], "--broker-timeout", "0s", "--log-level", "debug", expect=status).stderr
    )


@pytest.mark.parametrize("db", ["postgres", "mysql"], indirect=True)
def test_a_refused_login_is_not_waited_for(snapcdc, db):
    log = apply(snapcdc, Database(db.url + "_typo"), [], expect=6).stderr
    assert db.pick(postgres="does not exist", mysql="Unknown database") in log
    assert "waiting" not in log


@pytest.mark.parametrize("db", ["postgres", "sqlite"], indirect=True)
def test_format_1_of_the_meta_tables_is_read_and_a_later_one_is_not(snapcdc, db, kafka, broker, name):
    db.run((ROOT / "tests" / "fixtures" / "apply-1.sql").read_text().replace("apply-format-1", name))
    kafka.create_topic(name, 1)
    assert [row["after"] for row in failed(snapcdc, db)] == [{"id": 2, "Pay": -1}, {"id": 3, "Pay": -1}]
    lines = [event(1, 1, {"Pay": 1}), event(1, 2, {"Pay": -1}), event(1, 3, {"Pay": -1}), event(2, 2, {"Pay": 2})]
    assert "1 written, 0 deleted, 0 refused, 3 applied before" in apply(snapcdc, db, lines).stderr
    assert db.tuples("SELECT * FROM t ORDER BY id") == [(1, 1), (2, 2), (3, -1)]
    assert "the table has had 7" in apply(snapcdc, db, [], "-b", broker, "-t", name, "--once", expect=5).stderr
    db.run("UPDATE snapcdc_tables SET format = 3")
    assert "upgrade snapcdc" in apply(snapcdc, db, lines, expect=5).stderr


@pytest.mark.parametrize("output_format", ["json", "avro", "debezium", "debezium-connect"])
def test_capture_feeds_apply(snapcdc, db, tmp_path, output_format):
    target = shlex.join([str(snapcdc.binary), "apply", "--to", db.url, "--table", "{stream}"])
    for day, rows in enumerate([[(1, "a"), (2, "b")], [(2, "c"), (3, None)]], 1):
        write_jsonl(tmp_path / "rows", [{"id": key, "name": text} for key, text in rows])
        snapcdc(
            *("capture", "rows", "--key", "id", "--stream", "staff", "--state", "state", "--id", day),
            *("--keep", "rows", "--output-format", output_format, "--output-exec", target),
        )
        assert db.tuples("SELECT id, name FROM staff ORDER BY id") == rows


@pytest.mark.parametrize("output_format", ["json", "avro"])
def test_one_table_follows_another_through_kafka(snapcdc, pg, broker, registry, name, output_format):
    pg.run(
        """CREATE TABLE source AS SELECT n AS id, md5(n::text) AS name, n / 8.0 AS pay, n % 2 = 0 AS active,
           date '2026-01-01' + n AS hired FROM generate_series(1, 500) AS n"""
    )
    extract = shlex.join(["psql", pg.url, "-c", "COPY source TO STDOUT CSV HEADER"])
    kafka = ["-b", broker, "--registry", registry]
    typed = ["--key", "id", "--type", "id=number,pay=number,active=boolean,hired=date"]
    for change in (
        "SELECT 1",
        """DELETE FROM source WHERE id % 50 = 0; UPDATE source SET pay = NULL, name = E'"a,\\n' WHERE id % 7 = 0;
           ALTER TABLE source ADD note text; INSERT INTO source (id, note) VALUES (501, 'new')""",
    ):
        pg.run(change)
        snapcdc("send", "--exec", extract, *kafka, "--topic", name, *typed, "--partitions", 3)
        snapcdc(
            *("run", "--once", *kafka, "--topic", name, *typed, "--app", name, "--state", "state"),
            *("--output-format", output_format, "--partitions", 3),
        )
        apply(snapcdc, pg, [], *kafka, "--topic", f"{name}.changes", "--once")
        as_json = "SELECT to_jsonb({0}) FROM {0} ORDER BY id"
        assert pg.tuples(as_json.format("t")) == pg.tuples(as_json.format("source"))
    assert types(pg)["hired"] == {"json": "text", "avro": "date"}[output_format]


def test_an_avro_schema_gives_the_types(snapcdc, pg, tmp_path):
    def logical(base, name, **more):
        return {"type": base, "logicalType": name, **more}

    columns = {
        "id": ("long", 2**62, "int8"),
        "small": ("int", -1, "int4"),
        "ratio": ("double", float("inf"), "float8"),
        "pay": (logical("bytes", "decimal", precision=30, scale=2), Decimal("12345678901234567890.25"), "numeric"),
        "blob": ("bytes", b"\0\xff", "bytea"),
        "day": (logical("int", "date"), date(2026, 3, 1), "date"),
        "at": (logical("long", "timestamp-micros"), datetime(2026, 3, 1, 1, 2, 3, 4, UTC), "timestamptz"),
        "tags": ({"type": "array", "items": "string"}, ["a"], "jsonb"),
        "empty": (["null", "boolean"], None, "bool"),
    }
    row = {column: value for column, (_, value, _) in columns.items()}
    fields = [{"name": column, "type": avro} for column, (avro, _, _) in columns.items()]
    with (tmp_path / "rows.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, [row])
    snapcdc("capture", "rows.avro", "--key", "id", "--state", "state", "-f", "avro", "--output", "events")
    apply(snapcdc, pg, [], "events")
    assert types(pg) == {column: sql for column, (_, _, sql) in columns.items()}
    assert pg.rows("SELECT * FROM t") == [row]


@pytest.mark.unsanitized(reason="ASan takes memory of its own")
def test_memory_is_bounded(snapcdc, lite, tmp_path):
    with (tmp_path / "events").open("w") as file:
        file.writelines(event(1, n, {"text": "x" * 100_000}) for n in range(1200))
    result = snapcdc("apply", "events", "--to", lite.url, "--table", "t", "--memory", "64MiB", prefix=PRINT_PEAK_KIB)
    assert int(result.stdout) < 64 * 1024
    assert lite.tuples("SELECT count(*) FROM t") == [(1200,)]
