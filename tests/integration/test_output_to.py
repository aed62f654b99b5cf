"""`capture --output-to`, and the event formats that `apply` reads."""

import json

import pytest

from support import write_jsonl
from support.applying import apply, failed, types
from support.capture import Capture, numbered
from support.databases import event

TYPED = r"""CREATE TABLE source (id bigint PRIMARY KEY, small smallint, pay numeric(20,4), free numeric, ratio real,
    born date, seen timestamptz, at timestamp, tag uuid, blob bytea, doc jsonb, list integer[], blobs bytea[],
    grid text[][], ok boolean, never date, code varchar(3));
INSERT INTO source VALUES
    (1, 1, -12345678901234.5, 1e-30, 0.1, '1969-12-31', '2024-03-14 13:05:09.25+01', '2024-03-31 02:30',
     gen_random_uuid(), '\x00ff', '{"a": [1, null]}', '{1,null,3}', '{"\\x00ff"}', '{{a,"\""},{NULL,"NULL"}}', true, null, 'abc'),
    (2, null, 0, 1, null, null, null, null, null, '', '"123"', '{}', null, null, false, null, null)"""
EXACT_TYPES = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '{}'::regclass AND attnum > 0"


def into(snapcdc, db, *options):
    return Capture(snapcdc, "--key", "id", "--output-to", db.url, "--table", "t", *options)


def test_a_table_follows_its_snapshots(snapcdc, db):
    capture = into(snapcdc, db, "--hash-column", "sum")
    assert capture(numbered(3)).stdout == ""
    capture([{"id": 1, "v": "a"}, {"id": 2, "v": "b", "more": "c"}])
    assert db.tuples("SELECT id, v, more, length(sum) FROM t ORDER BY id") == [(1, "a", None, 64), (2, "b", "c", 64)]


@pytest.mark.parametrize("point", ["apply-before-commit", "apply-after-commit", "capture-store"])
def test_a_kill_between_the_two_commits_loses_and_doubles_nothing(snapcdc, db, point):
    capture = Capture(snapcdc, "--no-key", "--output-to", db.url, "--table", "t")
    capture(numbered(3, "a"), env={"FAULT_POINT": f"{point}:1"}, expect=-9)
    capture(numbered(2, "b"))
    assert db.tuples("SELECT v, count(*) FROM t GROUP BY v ORDER BY v") == [("a", 3), ("b", 2)]


def test_a_change_that_is_undone_after_a_kill_still_reaches_the_table(snapcdc, lite):
    capture = into(snapcdc, lite, "--history")
    capture(numbered(1, "a"))
    capture(numbered(1, "b"), env={"FAULT_POINT": "apply-after-commit:1"}, expect=-9)
    capture(numbered(1, "a"))
    assert lite.tuples("SELECT v, valid_to IS NULL FROM t ORDER BY valid_from") == [("a", 0), ("b", 0), ("a", 1)]


def test_a_postgres_copy_has_the_sources_types(snapcdc, pg):
    pg.run(TYPED)
    capture = ["capture", "--source", pg.url, "--source-table", "source", "--state"]
    same = "SELECT count(*) FROM source JOIN {0} USING (id) WHERE to_jsonb(source) = to_jsonb({0})"
    snapcdc(*capture, "direct", "--output-to", pg.url, "--table", "copy")
    assert pg.tuples(EXACT_TYPES.format("copy")) == pg.tuples(EXACT_TYPES.format("source"))
    assert pg.tuples(same.format("copy")) == [(2,)]

    snapcdc(*capture, "avro", "-f", "avro", "--output", "events")
    apply(snapcdc, pg, [], "events")
    assert (types(pg)["list"], pg.tuples(same.format("t"))) == ("_int4", [(2,)])

    pg.run("ALTER TABLE source ALTER pay TYPE numeric(22,6), ALTER list TYPE bigint[]")
    pg.run("ALTER TABLE source ALTER small TYPE integer, ALTER code TYPE varchar(5)")
    pg.run("UPDATE source SET small = 70000, code = 'abcde' WHERE id = 1")
    pg.run("UPDATE source SET pay = 0.123456, list = '{5000000000}' WHERE id = 2")
    snapcdc(*capture, "direct", "--output-to", pg.url, "--table", "copy")
    assert pg.tuples(EXACT_TYPES.format("copy")) == pg.tuples(EXACT_TYPES.format("source"))
    assert pg.tuples(same.format("copy")) == [(2,)]


def test_a_mysql_copy_has_the_sources_types(snapcdc, maria):
    maria.run(
        """CREATE TABLE source (id int PRIMARY KEY, big bigint unsigned, pay decimal(20,4), f float, d double, day date,
               at datetime(6), seen timestamp(3) NULL, span time(2), bytes blob, doc json, v varchar(9));
           INSERT INTO source VALUES (1, 18446744073709551615, -1.5, 0.1, 1e300, '0000-00-00', '1000-01-01 00:00:00.5',
               '2026-03-01 12:00:00.25', '-838:59:59', X'00ff', '{"a": [1, "é"]}', 'x '),
               (2, 0, 0, 16777216, 5e-324, NULL, NULL, NULL, '00:00:00.5', '', '"123"', '')"""
    )
    snapcdc(
        *("capture", "--source", maria.url, "--source-table", "source", "--state", "state"),
        *("--output-to", maria.url, "--table", "t"),
    )
    assert maria.tuples("SELECT CAST(pay AS char) FROM t ORDER BY id") == [("-1.5000",), ("0.0000",)]
    snapcdc("diff", maria.url, maria.url, "--old", "source-table=source", "--new", "source-table=t", "--exit-code")


def test_a_copy_in_any_database_equals_its_source(snapcdc, pg, db):
    pg.run(TYPED)
    snapcdc(
        "capture", "--source", pg.url, "--source-table", "source", "--state", "s", "--output-to", db.url, "--table", "t"
    )
    snapcdc("diff", db.url, pg.url, "--old", "source-table=t", "--new", "source-table=source", "--exit-code")
    listed = snapcdc("capture", "--source", db.url, "--tables", "*", "--state", "all", "--output", "{stream}.out")
    assert sorted(path.stem for path in snapcdc.directory.glob("*.out") if path.stem != "source") == ["t"], listed


def test_an_empty_table_gets_its_copy(snapcdc, pg, db):
    pg.run("CREATE TABLE source (id smallint PRIMARY KEY, v text)")
    capture = ["capture", "--source", pg.url, "--source-table", "source", "--state", "s"]
    snapcdc(*capture, "--output-to", db.url, "--table", "t")
    assert db.tuples("SELECT id, v FROM t") == []
    pg.run("ALTER TABLE source ALTER id TYPE integer; INSERT INTO source VALUES (70000, 'a')")
    snapcdc(*capture, "--output-to", db.url, "--table", "t")
    assert db.tuples("SELECT id, v FROM t") == [(70000, "a")]


def test_each_of_the_tables_gets_its_own(snapcdc, pg, lite):
    pg.run("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a INCLUDING ALL)")
    pg.run("INSERT INTO a VALUES (1); INSERT INTO b VALUES (2)")
    capture = ["capture", "--source", pg.url, "--tables", "*", "--state", "state", "--output-to", lite.url]
    assert "put {stream} in --table" in snapcdc(*capture, "--table", "t", expect=2).stderr
    snapcdc(*capture, "--table", "copy_{stream}")
    assert (lite.tuples("SELECT id FROM copy_a"), lite.tuples("SELECT id FROM copy_b")) == ([(1,)], [(2,)])


def test_a_schedule_keeps_the_table_in_step(snapcdc, pg, lite):
    pg.run("CREATE TABLE source (id int PRIMARY KEY); INSERT INTO source VALUES (1)")
    worker = snapcdc.start(
        *("capture", "--source", pg.url, "--source-table", "source", "--state", "state", "--every", "1s"),
        *("--output-to", lite.url, "--table", "{stream}"),
    )
    worker.wait_until(lambda: lite.tuples("SELECT id FROM source") == [(1,)])
    pg.run("UPDATE source SET id = 2")
    worker.wait_until(lambda: lite.tuples("SELECT id FROM source") == [(2,)])
    worker.stop()


def test_approve_goes_to_the_same_table(snapcdc, lite):
    capture = into(snapcdc, lite, "--max-deletes", "1")
    capture(numbered(5))
    capture(numbered(1), "--id", "few", expect=4)
    assert "--output-to URL --table=t" in capture.control("approve", "few", expect=2).stderr
    capture.control("approve", "few", "--output-to", lite.url, "--table", "t")
    assert lite.tuples("SELECT id FROM t") == [(0,)]


def test_a_dropped_table_is_not_left_with_only_the_changes(snapcdc, lite):
    capture = into(snapcdc, lite)
    capture(numbered(3))
    lite.run("DROP TABLE t")
    for rows in (3, 4, 4):
        assert "reset --resync" in capture(numbered(rows), expect=5).stderr
    capture.control("reset", "--resync", "--yes")
    capture(numbered(4))
    assert lite.tuples("SELECT count(*) FROM t") == [(4,)]
    assert "gets only the changes" in capture(numbered(5), "--table", "other").stderr


def test_a_refused_row_is_retried_by_a_snapshot_with_no_change(snapcdc, lite):
    lite.run("CREATE TABLE teams (v text PRIMARY KEY); CREATE TABLE t (id integer, v text REFERENCES teams)")
    capture = into(snapcdc, lite)
    assert "refuses 1" in capture(numbered(1)).stderr
    lite.run("INSERT INTO teams VALUES ('a')")
    capture(numbered(1))
    assert lite.tuples("SELECT * FROM t") == [(0, "a")]


@pytest.mark.parametrize(
    ("options", "status", "says"),
    [
        (["--output-to", "sqlite:d.db"], 2, "needs --table"),
        (["--output-to", "ftp://user:hunter2@host", "--table", "t"], 2, "sqlite:FILE"),
        (["--output-to", "sqlite:d.db", "--table", "t", "--output", "x"], 2, "only one of"),
        (["--history"], 0, "--history has no effect without --output-to"),
        (["--output-to", "sqlite:d.db", "--table", "t", "-f", "debezium"], 0, "--output-format has no effect"),
        (["--output-to", "sqlite:d.db", "--table", "t", "--nul", "strip"], 0, "--nul has no effect"),
    ],
)
def test_mistakes_are_named(snapcdc, options, status, says):
    log = Capture(snapcdc)(numbered(1), *options, expect=status).stderr
    assert says in log
    assert "hunter2" not in log


@pytest.mark.parametrize(("handling", "stored"), [("replace", "\ufffd"), ("strip", "")])
def test_an_option_lets_a_nul_into_postgres(snapcdc, pg, handling, stored):
    row = {"v": "a\0b\\u0000", "doc": {"k\0": ["\0", "\\u0000"]}}
    apply(snapcdc, pg, [event(1, key, row) for key in ("k", "k\0", "gone\0")])
    assert len(failed(snapcdc, pg)) == 3
    apply(snapcdc, pg, [], "--nul", handling)
    apply(snapcdc, pg, [event(2, "gone\0")], "--nul", handling)
    values = (f"a{stored}b\\u0000", {f"k{stored}": [stored, "\\u0000"]})
    assert sorted(pg.tuples("SELECT id, v, doc FROM t")) == [("k", *values), ("k\ufffd", *values)]


@pytest.mark.parametrize("output_format", ["debezium", "debezium-connect"])
@pytest.mark.parametrize("route", ["topic", "files"])
def test_apply_reads_debezium(snapcdc, pg, broker, name, tmp_path, output_format, route):
    kafka = ["-b", broker, "--output-topic", name, "--tombstones"]
    capture = Capture(
        snapcdc,
        *("--key", "id", "--normalize", "id=lower", "--type", "pay=number,day=date", "--keep", "rows"),
        *("-f", output_format, *(kafka if route == "topic" else ["--log-dir", "log"])),
    )
    capture("id,pay,day\nA,1.5,2026-03-01\nB,2,\nC,3,\n")
    capture("id,pay,day\nA,2.25,2026-03-01\nc,3,\n")
    reading = ["-b", broker, "-t", name, "--once"] if route == "topic" else sorted((tmp_path / "log").iterdir())
    apply(snapcdc, pg, [], *reading)
    assert pg.tuples("SELECT id, pay, day::text FROM t ORDER BY id") == [("a", 2.25, "2026-03-01"), ("c", 3, None)]
    assert types(pg)["day"] == {"debezium": "text", "debezium-connect": "date"}[output_format]


@pytest.mark.parametrize("output_format", ["debezium", "debezium-connect"])
def test_debezium_lines_of_a_stream_with_no_key_are_inserted(snapcdc, lite, output_format):
    apply(snapcdc, lite, [Capture(snapcdc, "--no-key", "-f", output_format)(numbered(1) * 2).stdout])
    assert lite.tuples("SELECT id FROM t") == [(0,), (0,)]


def test_debezium_lines_with_no_key_member_need_the_option(snapcdc, lite, tmp_path):
    write_jsonl(tmp_path / "old", numbered(2, "a"))
    write_jsonl(tmp_path / "new", numbered(1, "b"))
    events = snapcdc("diff", "old", "new", "--key", "id", "-f", "debezium").events
    lines = [json.dumps(one | {"source": {"name": "staff", "ts_ms": 1}}) + "\n" for one in events]
    lite.run("CREATE TABLE t (id, v); INSERT INTO t VALUES (0, 'a'), (1, 'a')")
    assert "--key" in apply(snapcdc, lite, lines, expect=3).stderr
    assert "no column code" in apply(snapcdc, lite, lines, "--key", "code", expect=3).stderr
    apply(snapcdc, lite, lines, "--key", "id")
    assert lite.tuples("SELECT * FROM t") == [(0, "b")]


def test_a_key_that_events_have_already_gets_a_warning(snapcdc, lite, tmp_path):
    (tmp_path / "events").write_text(event(1, 1, {"v": "a"}))
    assert "--key has no effect" in snapcdc("apply", "events", "--to", lite.url, "--table", "t", "--key", "v").stderr
