"""`apply` and what a database brings with it: policies, timeouts, publications, odd values and older tables."""

import signal
import subprocess
from contextlib import closing
from decimal import Decimal

import fastavro
import pytest

from support import wait_until
from support.applying import apply, failed, types
from support.databases import Database, event


def test_a_row_that_a_policy_refuses_stops_no_other(snapcdc, pg, name):
    role = name.replace("-", "_")
    pg.run(
        f"""CREATE ROLE {role}; GRANT ALL ON SCHEMA public TO {role};
            CREATE TABLE t (id integer PRIMARY KEY, v text); ALTER TABLE t ENABLE ROW LEVEL SECURITY;
            CREATE POLICY open ON t USING (true) WITH CHECK (v <> 'secret')"""
    )
    limited = Database(f"{pg.url}?options=-crole%3D{role}")
    lines = [event(1, n, {"v": "secret" if n == 2 else "plain"}) for n in range(4)]
    assert "permission denied" in apply(snapcdc, limited, lines, expect=6).stderr
    pg.run(f"GRANT ALL ON t TO {role}")
    assert "3 written, 0 deleted, 1 refused" in apply(snapcdc, limited, lines).stderr
    assert ["row-level security" in row["error"] for row in failed(snapcdc, limited)] == [True]


def test_a_statement_that_times_out_is_tried_with_fewer_rows(snapcdc, pg):
    pg.run(
        """CREATE TABLE t (id integer PRIMARY KEY);
           CREATE FUNCTION slow() RETURNS trigger LANGUAGE plpgsql AS
           'BEGIN IF (SELECT count(*) > 10 OR max(id) = 99 FROM added) THEN PERFORM pg_sleep(60); END IF;
            RETURN NULL; END';
           CREATE TRIGGER slow AFTER INSERT ON t REFERENCING NEW TABLE AS added EXECUTE FUNCTION slow()"""
    )
    hasty = Database(f"{pg.url}?options=-cstatement_timeout%3D500")
    assert "30 written" in apply(snapcdc, hasty, [event(1, n, {}) for n in range(30)]).stderr
    assert pg.tuples("SELECT count(*) FROM t") == [(30,)]
    assert "statement timeout" in apply(snapcdc, hasty, [event(2, 99, {})], "--broker-timeout", "0s", expect=6).stderr


def test_a_row_that_went_in_later_is_not_counted_as_refused(snapcdc, db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, desk integer UNIQUE CHECK (desk < 9))")
    apply(snapcdc, db, [event(1, n, {"desk": n}) for n in range(4)])
    lines = [event(2, n, {"desk": n + 1}, "changed") for n in range(4)]
    assert "4 written, 0 deleted, 1 refused" in apply(snapcdc, db, [*lines, event(2, 7, {"desk": 9})]).stderr


@pytest.mark.parametrize("source", ["pipe", "topic"])
def test_a_refused_row_is_retried_while_nothing_arrives(binary, pg, kafka, broker, name, tmp_path, source):
    pg.run("CREATE TABLE teams (id integer PRIMARY KEY); CREATE TABLE t (id integer, team integer REFERENCES teams)")
    line, command = event(1, 1, {"team": 7}), [binary, "apply", "--to", pg.url, "--table", "t"]
    if source == "topic":
        kafka.produce(kafka.create_topic(name), [{"value": line}])
        command += ["-b", broker, "-t", name]
    log = tmp_path / "log"
    with log.open("w") as errors, subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors, text=True) as process:
        try:
            print(line, file=process.stdin, flush=True)
            wait_until(lambda: "the database refuses 1" in log.read_text(), "the refusal")
            pg.run("INSERT INTO teams VALUES (7)")
            wait_until(lambda: pg.tuples("SELECT * FROM t") == [(1, 7)], "the row")
        finally:
            process.kill()


@pytest.mark.parametrize("options", [[], ["--history"]])
def test_a_table_that_comes_to_be_published_is_still_updated(snapcdc, pg, options):
    keys = [{"a": 1, "b": b} for b in (1, None)]
    apply(snapcdc, pg, [event(1, key, {"v": "x"}) for key in keys], *options)
    pg.run("CREATE PUBLICATION everything FOR ALL TABLES")
    apply(snapcdc, pg, [event(2, keys[0], {"v": "y"}, "changed"), event(2, keys[1])], *options)
    assert pg.tuples("SELECT v FROM t" + " WHERE valid_to IS NULL" * bool(options)) == [("y",)]


def test_postgres_takes_years_that_iso_8601_signs(snapcdc, pg):
    spellings = {
        "+10000-01-01T04:59:59Z": "10000-01-01 04:59:59+00",
        "0000-12-31T23:00:00Z": "0001-12-31 23:00:00+00 BC",
        "-0043-03-15T12:00:00.5Z": "0044-03-15 12:00:00.5+00 BC",
        "-infinity": "-infinity",
        "2026-03-01T00:00:00Z": "2026-03-01 00:00:00+00",
    }
    pg.run("CREATE TABLE t (id text, at timestamptz, day date)")
    apply(snapcdc, pg, [event(1, own, {"at": iso, "day": iso.partition("T")[0]}) for iso, own in spellings.items()])
    assert pg.tuples("SELECT count(*) FROM t WHERE at = id::timestamptz AND day = id::date") == [(len(spellings),)]


def test_numbers_in_avro_stay_numeric_as_their_type_widens(snapcdc, pg, tmp_path):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 9}
    days = [("long", 1), (decimal, Decimal("1.5")), ({"type": "string", "logicalType": "json"}, "1e-50")]
    for seq, (avro, total) in enumerate(days, 1):
        key = {"type": "record", "name": "Key", "fields": [{"name": "id", "type": "long"}]}
        union = ["null", avro, *["long"] * (avro is decimal)]
        row = {"type": "record", "name": "Row", "fields": [{"name": "total", "type": union}]}
        members = {"op": "string", "key": key, "after": row, "seq": "long"}
        schema = {"type": "record", "name": "E", "fields": [{"name": n, "type": t} for n, t in members.items()]}
        with (tmp_path / "events").open("wb") as file:
            fastavro.writer(file, schema, [{"op": "new", "key": {"id": seq}, "after": {"total": total}, "seq": seq}])
        apply(snapcdc, pg, [], "events")
    assert types(pg)["total"] == "numeric"
    assert pg.tuples("SELECT total FROM t ORDER BY id") == [(Decimal(total),) for _, total in days]


@pytest.mark.parametrize(
    ("columns", "values", "says"),
    [
        ("valid_from {time}, valid_to {time}", "'2025-01-01', '9999-12-31'", "valid_to is a far date"),
        ("valid_from bigint, valid_to bigint", "0, 253402214400000", "valid_to is a far date"),
        ("dbt_valid_from {time}, dbt_valid_to {time}", "'2025-01-01', NULL", "no column valid_from"),
        ("valid_from {time}, valid_until {time}", "'2025-01-01', NULL", "no column valid_to"),
    ],
)
def test_history_leaves_alone_a_table_that_it_would_misread(snapcdc, db, columns, values, says):
    columns = columns.format(time=db.pick(postgres="timestamp", mysql="datetime", sqlite="text"))
    db.run(f"CREATE TABLE t (id integer, v text, {columns}); INSERT INTO t VALUES (1, 'old', {values})")
    before = db.rows("SELECT * FROM t")
    for line in (event(1, 1, {"v": "new"}), event(1, 1)):
        assert says in apply(snapcdc, db, [line], "--history", expect=2).stderr
    assert db.rows("SELECT * FROM t") == before


def test_a_far_date_as_the_default_end_is_not_used(snapcdc, lite):
    lite.run("CREATE TABLE t (id, v, valid_from text, valid_to text DEFAULT '9999-12-31')")
    apply(snapcdc, lite, [event(seq, 1, {"v": seq}) for seq in (1, 2)], "--history")
    assert lite.tuples("SELECT v, valid_to FROM t ORDER BY v") == [(1, lite.time(2)), (2, None)]


@pytest.mark.parametrize("made", [False, True], ids=["a missing table", "an empty table"])
def test_a_refill_under_a_new_key_fills_a_new_table(snapcdc, db, made):
    if made:
        db.run("CREATE TABLE t (id integer, code varchar(9) PRIMARY KEY)")
    first, second = ([event(2, n), event(2, {"code": code}, {"id": n})] for n, code in ((1, "a"), (2, "b")))
    apply(snapcdc, db, first + second)
    assert db.tuples("SELECT code FROM t ORDER BY 1") == [("a",), ("b",)]
    assert "kept by the key code" in apply(snapcdc, db, [event(3, 1)], expect=2).stderr


@pytest.mark.parametrize("source", ["file", "topic"])
def test_a_stop_while_the_database_is_locked_is_no_success(snapcdc, lite, kafka, broker, name, tmp_path, source):
    (tmp_path / "events").write_text(event(1, 1, {}))
    kafka.produce(kafka.create_topic(name), [{"value": event(1, 1, {})}])
    reading = ["events"] if source == "file" else ["-b", broker, "-t", name, "--once"]
    with closing(lite.connect()) as other:
        other.execute("BEGIN EXCLUSIVE")
        worker = snapcdc.start("apply", *reading, "--to", lite.url, "--table", "t", "--broker-timeout", "5m")
        worker.wait_for_log("waiting for the database")
        worker.signal(signal.SIGTERM)
        assert worker.wait() == -signal.SIGTERM
    assert "1 written" in apply(snapcdc, lite, [], *reading).stderr


def test_a_stop_while_a_pipe_is_open_is_no_success(binary, lite):
    with subprocess.Popen(
        [binary, "apply", "--to", lite.url, "--table", "t"], stdin=subprocess.PIPE, text=True
    ) as process:
        print(event(1, 1, {}), file=process.stdin, flush=True)
        wait_until(lambda: lite.tuples("SELECT id FROM t") == [(1,)], "the row")
        process.terminate()
        assert process.wait(60) == -signal.SIGTERM
