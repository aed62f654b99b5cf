"""The options of history tables, and tables that are shaped as dbt and dlt make them."""

import json
import random
import re

import pytest

from support import ROOT
from support.applying import apply, failed
from support.capture import Capture
from support.databases import event

DBT = ["--history", "--valid-from-column", "dbt_valid_from", "--valid-to-column", "dbt_valid_to"]
DLT = ["--history", "--valid-from-column", "_dlt_valid_from", "--valid-to-column", "_dlt_valid_to"]


def time_type(db):
    return db.pick(postgres="timestamp", mysql="datetime(6)", sqlite="timestamp")


def versions(db, columns, start="valid_from", end="valid_to"):
    """Times as their dates."""
    found = db.tuples(f"SELECT {columns}, {start}, {end} FROM t ORDER BY id, {start}")
    return [(*row[:-2], *(time and str(time)[:10] for time in row[-2:])) for row in found]


def test_a_dbt_table_is_taken_over(snapcdc, db):
    time = time_type(db)
    db.run(f"""CREATE TABLE t (id integer, pay {db.pick(mysql="decimal(9,2)", other="numeric")},
            dbt_scd_id varchar(32) NOT NULL UNIQUE, dbt_updated_at {time} NOT NULL, dbt_valid_from {time},
            dbt_valid_to {time}, dbt_is_deleted text);
        INSERT INTO t VALUES (1, 1.00, 'a', '2025-01-01', '2025-01-01', '2025-02-01', 'False'),
            (1, 1.50, 'b', '2025-02-01', '2025-02-01', '9999-12-31', 'False'),
            (2, 2.50, 'c', '2025-01-01', '2025-01-01', '9999-12-31', 'False'),
            (3, 3.00, 'd', '2025-01-01', '2025-01-01', '9999-12-31', 'True')""")
    options = [*DBT, "--open-end", "9999-12-31", "--deleted-column", "dbt_is_deleted"]
    capture = Capture(snapcdc, "--key", "id", "--output-to", db.url, "--table", "t", *options)
    first = capture([{"id": 1, "pay": 1.5}, {"id": 2, "pay": 2}, {"id": 3, "pay": 3}], "--as-of", "2026-01-01")
    assert "warning" not in first.stderr
    capture([{"id": 2, "pay": 2}, {"id": 3, "pay": 3}], "--as-of", "2026-02-01")
    assert versions(db, "id, pay, dbt_is_deleted", "dbt_valid_from", "dbt_valid_to") == [
        (1, 1, "False", "2025-01-01", "2025-02-01"),
        (1, 1.5, "False", "2025-02-01", "2026-02-01"),
        (1, 1.5, "True", "2026-02-01", "9999-12-31"),
        (2, 2.5, "False", "2025-01-01", "2026-01-01"),
        (2, 2, "False", "2026-01-01", "9999-12-31"),
        (3, 3, "True", "2025-01-01", "2026-01-01"),
        (3, 3, "False", "2026-01-01", "9999-12-31"),
    ]
    assert db.tuples("SELECT count(*) FROM t WHERE dbt_valid_to = '9999-12-31'") == [(3,)]
    assert db.tuples("SELECT count(*) FROM t WHERE dbt_updated_at = dbt_valid_from") == [(7,)]


def test_a_dlt_table_is_taken_over(snapcdc, db):
    time = db.pick(postgres="timestamptz", other=time_type(db))
    db.run(f"""CREATE TABLE t (_dlt_valid_from {time}, _dlt_valid_to {time}, id bigint, v text,
            _dlt_load_id varchar(64) NOT NULL, _dlt_id varchar(128) NOT NULL);
        INSERT INTO t VALUES ('2025-01-01 12:00:00', NULL, 1, 'a', '1.0', 'x'),
            ('2025-01-01 12:00:00', NULL, 2, 'a', '1.0', 'y'), ('2025-01-01 12:00:00', NULL, 3, 'a', '1.0', 'z')""")
    capture = Capture(snapcdc, "--key", "id", "--output-to", db.url, "--table", "t", *DLT)
    result = capture("id,v\n1,a\n2,b\n", "--as-of", "2026-01-01T12:00:00Z")
    assert "1 of its current versions have keys that the stream's first snapshot lacks" in result.stderr
    assert versions(db, "id, v", "_dlt_valid_from", "_dlt_valid_to") == [
        (1, "a", "2025-01-01", None),
        (2, "a", "2025-01-01", "2026-01-01"),
        (2, "b", "2026-01-01", None),
        (3, "a", "2025-01-01", None),
    ]
    assert failed(snapcdc, db) == []


def test_json_with_other_spacing_is_no_change(snapcdc, pg):
    pg.run("""CREATE TABLE t (id integer, a json, b jsonb, valid_from timestamptz, valid_to timestamptz);
        INSERT INTO t VALUES (1, '{"x": 1, "y": 2}', '{"x": 1.50}', '1970-01-01', NULL)""")
    apply(snapcdc, pg, [event(1, 1, {"a": {"y": 2, "x": 1}, "b": {"x": 1.5}})], "--history")
    assert pg.tuples("SELECT count(*) FROM t") == [(1,)]


def test_a_delete_that_comes_first_keeps_the_values(snapcdc, db):
    time = time_type(db)
    db.run(f"""CREATE TABLE t (id integer, v text, valid_from {time}, valid_to {time});
        INSERT INTO t VALUES (1, 'a', '1970-01-01', NULL)""")
    apply(snapcdc, db, [event(2, 1), event(2, 9)], "--history", "--deleted-column", "gone")
    assert versions(db, "id, v, gone") == [
        (1, "a", False, "1970-01-01", "1970-01-03"),
        (1, "a", True, "1970-01-03", None),
    ]


def test_a_plain_table_marks_its_deleted_rows(snapcdc, db):
    apply(snapcdc, db, [event(1, key, {"v": "a"}) for key in (1, 2, 3)])
    lines = [event(2, 1), event(2, 2), event(2, 9), event(2, 4, {"v": "a"}), event(3, 2, {"v": "b"})]
    apply(snapcdc, db, lines, "--deleted-column", "gone", "--time-column", "at")
    assert db.tuples('SELECT id, v, gone, "at" FROM t ORDER BY id') == [
        (1, "a", True, db.time(2)),
        (2, "b", False, db.time(3)),
        (3, "a", False, None),
        (4, "a", False, db.time(2)),
    ]
    assert "--deleted-column gone" in apply(snapcdc, db, [event(4, 1, {"v": "a"})], expect=2).stderr


@pytest.mark.parametrize("open_end", [None, "9999-12-31"])
def test_all_the_options_together_follow_a_model(snapcdc, db, open_end):
    rng, lines, model = random.Random(7), [], {key: [] for key in range(8)}
    for seq in range(1, 9):
        day = f"1970-01-{seq + 1:02}"
        for key, past in model.items():
            row = None if rng.random() < 0.3 else {"v": rng.choice(["a", "b"]), "seen": rng.choice(["x", "y", None])}
            lines.append(event(seq, key, row))
            live = past and not past[-1][3]
            if row and live and past[-1][1] == row["v"]:
                past[-1][2] = row["seen"]
            elif row or live:
                values = [row["v"], row["seen"]] if row else past[-1][1:3]
                if past:
                    past[-1][5] = day
                past.append([key, *values, not row, day, open_end])
    ends = ["--open-end", open_end] if open_end else []
    apply(snapcdc, db, lines, "--history", "--untracked", "seen", "--deleted-column", "gone", *ends)
    assert versions(db, "id, v, seen, gone") == [tuple(version) for past in model.values() for version in past]


def test_a_late_delete_is_marked_in_the_past(snapcdc, db, kafka, broker, name):
    kafka.create_topic(name, 2)
    options = ["-b", broker, "-t", name, "--app", name, "--once", "--history", "--deleted-column", "gone"]
    for partition, lines in enumerate([[event(1, 1, {"v": "a"}), event(5, 1, {"v": "a"})], [event(3, 1)]]):
        kafka.produce(name, [{"key": {"id": 1}, "value": json.loads(e), "partition": partition} for e in lines])
        apply(snapcdc, db, [], *options, "--open-end", "9999-12-31")
    assert versions(db, "id, v, gone") == [
        (1, "a", False, "1970-01-02", "1970-01-04"),
        (1, "a", True, "1970-01-04", "1970-01-06"),
        (1, "a", False, "1970-01-06", "9999-12-31"),
    ]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--history"], "far date"),
        (["--history", "--open-end", "9999-12-31", "--valid-to-column", "until"], "no column until"),
        (["--history", "--open-end", "2020-01-01"], "far in the future"),
        (["--open-end", "9999-12-31"], "need --history"),
    ],
)
def test_options_that_would_misread_the_table_change_nothing(snapcdc, lite, options, says):
    apply(snapcdc, lite, [event(1, 1, {"v": "a"})], "--history", "--open-end", "9999-12-31")
    assert says in apply(snapcdc, lite, [event(2, 1, {"v": "b"})], *options, expect=2).stderr
    assert versions(lite, "id, v") == [(1, "a", "1970-01-02", "9999-12-31")]


def test_a_misspelled_untracked_column_gets_a_warning(snapcdc, lite):
    result = apply(snapcdc, lite, [event(1, 1, {"seen": 1})], "--history", "--untracked", "sen")
    assert "--untracked names sen" in result.stderr


@pytest.mark.parametrize("page", ["recipes.md", "history.md"])
def test_the_as_of_query_gives_the_version_that_starts_that_day(snapcdc, db, page):
    condition = re.search(r"WHERE date.*\)", (ROOT / "docs" / page).read_text())[0]
    apply(snapcdc, db, [event(seq, 1, {"v": seq}) for seq in (1, 2, 3)], "--history")
    condition = re.sub(r"2026-\d\d-\d\d", "1970-01-03", condition)
    assert db.tuples(f"SELECT v FROM t {condition}") == [(2,)]


def test_a_generated_column_cannot_mark_deletes(snapcdc, lite):
    lite.run("CREATE TABLE t (id, gone AS (0)); INSERT INTO t VALUES (1)")
    assert "generated" in apply(snapcdc, lite, [event(1, 1)], "--deleted-column", "gone", expect=2).stderr
    assert lite.tuples("SELECT id FROM t") == [(1,)]
