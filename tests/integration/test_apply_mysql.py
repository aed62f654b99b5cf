"""What is particular to MySQL as a target: collations, silent conversions, and DDL that commits."""

import random
from datetime import date, datetime
from decimal import Decimal

import pytest

from support.applying import apply, failed
from support.databases import Database, event


def column_types(maria):
    return dict(
        maria.tuples(
            """SELECT column_name, column_type FROM information_schema.columns
               WHERE table_schema = DATABASE() AND table_name = 't'"""
        )
    )


@pytest.mark.parametrize("options", [[], ["--history"]])
def test_keys_that_differ_in_case_accent_or_trailing_space_stay_apart(snapcdc, maria, options):
    keys = ["a", "A", "a ", "á", "a\0", "😀", "😁"]
    changes = [event(2, "A"), event(2, "a ", {"v": "X"}, "changed"), event(2, "a", {"v": "x "}, "changed")]
    apply(snapcdc, maria, [event(1, key, {"v": "x"}) for key in keys] + changes, *options)
    rows = maria.tuples("SELECT id, v FROM t" + " WHERE valid_to IS NULL" * bool(options))
    assert dict(rows) == {key: "x" for key in keys if key != "A"} | {"a ": "X", "a": "x "}


def test_a_caseless_table_gives_no_key_anothers_row(snapcdc, maria):
    maria.run("CREATE TABLE t (id varchar(9) PRIMARY KEY, v text) COLLATE utf8mb4_general_ci")
    apply(snapcdc, maria, [event(1, "a", {"v": "mine"}), event(2, "A", {"v": "other"}), event(2, "a ")])
    assert maria.tuples("SELECT * FROM t") == [("a", "mine")]
    assert [row["key"] for row in failed(snapcdc, maria)] == [{"id": "A"}]


# A column's type, a value that it would change, one that it takes, and that one as it is read back.
COLUMNS = [
    ("varchar(3)", "abcd", "abc", "abc"),
    ("varchar(3)", "abc ", "ab ", "ab "),
    ("text CHARACTER SET latin1", "😀", "é", "é"),
    ("char(3)", "a ", "a", "a"),
    ("binary(2)", "AA==", "AP8=", b"\0\xff"),
    ("int", 1.5, "2.0", 2),
    ("int", "12abc", -12, -12),
    ("int", "", 0, 0),
    ("tinyint(1)", 300, "true", 1),
    ("bit(4)", "x", 5, b"\5"),
    ("decimal(5,2)", 1.005, 1.25, Decimal("1.25")),
    ("year", 5, 2005, 2005),
    ("enum('x', '7')", 1, 7, "7"),
    ("date", "01-02-03", "2026-03-01", date(2026, 3, 1)),
    ("date", "2026-03-01T12:00:00", "2026-03-01", date(2026, 3, 1)),
    ("datetime", "2026-03-01T12:00:00.5Z", "2026-03-01T12:00:00+02:00", datetime(2026, 3, 1, 10)),
    ("timestamp(3) NULL", "1960-01-01T00:00:00Z", "2026-03-01T12:00:00.25Z", datetime(2026, 3, 1, 12, 0, 0, 250000)),
    ("time", "12:00:00.5", None, None),
]


def test_no_value_is_cut_rounded_or_guessed(snapcdc, maria):
    maria.run(f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'c{n} {row[0]}' for n, row in enumerate(COLUMNS))})")
    good = event(1, -1, {f"c{n}": row[2] for n, row in enumerate(COLUMNS)})
    apply(snapcdc, maria, [good, *(event(1, n, {f"c{n}": row[1]}) for n, row in enumerate(COLUMNS))])
    assert maria.tuples("SELECT * FROM t") == [(-1, *(row[3] for row in COLUMNS))]
    assert all(f"c{row['key']['id']}" in row["error"] for row in failed(snapcdc, maria))
    assert len(failed(snapcdc, maria)) == len(COLUMNS)


def test_many_rows_keep_their_text_and_a_bad_one_among_them_is_found(snapcdc, maria):
    rng, parts = random.Random(1), ["'", "\\", ",", "(", ")", "),", "NULL", "\\N", "N", "\0", "\n", " ", "😀"]
    texts = [None, "", *parts, *("".join(rng.choices(parts, k=rng.randint(2, 4))) for _ in range(600))]
    rows = [(n, text, 1, texts[-n]) for n, text in enumerate(texts)]
    maria.run("CREATE TABLE t (id int PRIMARY KEY, a text, pay int NOT NULL CHECK (pay > 0), b text)")

    def loads():
        return int(maria.tuples("SHOW GLOBAL STATUS LIKE 'Com_load'")[0][1])

    before = loads()
    apply(snapcdc, maria, [event(1, n, {"a": a, "pay": pay, "b": b}) for n, a, pay, b in rows])
    assert loads() > before
    assert maria.tuples("SELECT * FROM t ORDER BY id") == rows
    bad = {1150: None, 1300: -1, 1450: 2**40}
    apply(snapcdc, maria, [event(2, n, {"pay": bad.get(n, 2)}) for n in [0, *range(1000, 1600)]])
    assert [row["key"]["id"] for row in failed(snapcdc, maria)] == list(bad)
    assert maria.tuples("SELECT count(*) FROM t WHERE pay = 2") == [(598,)]


@pytest.mark.parametrize("index", ["", ", PRIMARY KEY (id)"], ids=["no index", "a primary key"])
def test_a_batch_does_not_compare_each_row_with_every_other(snapcdc, maria, index):
    maria.run(
        f"""CREATE TABLE t (id varchar(760), v int{index}); INSERT INTO t SELECT seq, 0 FROM seq_1_to_3000;
            CREATE TABLE work (reads_so_far bigint);
            CREATE TRIGGER note AFTER INSERT ON t FOR EACH ROW INSERT INTO work
            SELECT sum(variable_value) FROM information_schema.session_status WHERE variable_name LIKE 'HANDLER_READ%'"""
    )
    apply(snapcdc, maria, [event(1, str(n), {"v": 1}, "changed") for n in range(2001, 3002)])
    assert maria.tuples("SELECT sum(v) FROM t") == [(1001,)]
    assert maria.tuples("SELECT reads_so_far FROM work")[0][0] < 30_000


def test_a_key_that_is_too_long_is_refused_and_deletes_no_shorter_one(snapcdc, maria):
    longest = "😀" * 760
    apply(snapcdc, maria, [event(1, longest + end, {}) for end in ("", "x", " ")] + [event(2, longest + " ")])
    assert maria.tuples("SELECT id FROM t") == [(longest,)]
    assert [row["key"] for row in failed(snapcdc, maria)] == [{"id": longest + "x"}]


def test_own_columns_widen_and_keep_their_values(snapcdc, maria):
    apply(snapcdc, maria, [event(1, 10, {"late": None, "pay": 7, "on": True})])
    assert column_types(maria) == {"id": "bigint(20)", "late": "longtext", "pay": "bigint(20)", "on": "tinyint(1)"}
    apply(snapcdc, maria, [event(2, 1.5, {"late": 1, "pay": 0.25})])
    assert (column_types(maria)["late"], column_types(maria)["pay"]) == ("bigint(20)", "decimal(38,9)")
    apply(snapcdc, maria, [event(3, "x", {"pay": 1e-40, "on": "perhaps"}), event(4, 1.5)])
    assert maria.tuples('SELECT id, pay, "on" FROM t ORDER BY id') == [
        ("10", "7", "true"),
        ("x", "0." + "0" * 39 + "1", "perhaps"),
    ]


@pytest.mark.parametrize("point", ["apply-before-ddl", "apply-after-ddl", "apply-before-commit"])
def test_a_kill_around_ddl_leaves_the_columns_applys_own(snapcdc, maria, point):
    days = [
        [event(1, 1.5, {"v": 1, "V": 2})],
        [event(2, "x", {"added": 1})],
        [event(3, 1.5, {"v": "one", "V": "two", "added": "three"}, "changed")],
    ]
    for lines in days:
        apply(snapcdc, maria, lines, env={"FAULT_POINT": f"{point}:1"}, expect=-9)
        assert "is gone" not in apply(snapcdc, maria, lines).stderr
    assert maria.tuples("SELECT * FROM t ORDER BY id") == [("1.5", "one", "two", "three"), ("x", None, None, "1")]


def test_history_sees_a_change_that_a_collation_or_six_digits_would_hide(snapcdc, maria):
    maria.run("CREATE TABLE t (id int, v varchar(9), f float, valid_from datetime, valid_to datetime)")
    rows = [{"v": "a", "f": 1234567}, {"v": "A", "f": 1234567}, {"v": "A", "f": 1234568}, {"v": "A", "f": 1234568}]
    apply(snapcdc, maria, [event(n, 1, row, ts_ms=1500 * n) for n, row in enumerate(rows, 1)], "--history")
    assert maria.tuples("SELECT second(valid_from), second(valid_to) FROM t ORDER BY 1") == [(1, 3), (3, 4), (4, None)]


def test_a_wide_table_is_created(snapcdc, maria):
    row = {f"c{n}": "x" for n in range(500)}
    apply(snapcdc, maria, [event(1, 1, row), event(2, 1, row | {"c499": "y"}, "changed")])
    assert maria.tuples("SELECT c499 FROM t") == [("y",)]


def test_a_trigger_refuses_one_row_and_a_slow_statement_is_halved(snapcdc, maria, name):
    user = name.replace("-", "_")
    maria.run(
        f"""CREATE TABLE t (id int PRIMARY KEY);
            CREATE TRIGGER picky BEFORE INSERT ON t FOR EACH ROW
            IF NEW.id = 3 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'not three'; ELSE DO SLEEP(0.1); END IF;
            CREATE USER {user} WITH MAX_STATEMENT_TIME 1;
            GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES ON * TO {user}"""
    )
    try:
        limited = Database(maria.url.replace("root@", f"{user}@"))
        assert (
            "15 written, 0 deleted, 1 refused" in apply(snapcdc, limited, [event(1, n, {}) for n in range(16)]).stderr
        )
    finally:
        maria.run(f"DROP USER {user}")
    assert "not three" in failed(snapcdc, maria)[0]["error"]


def test_what_cannot_be_safe_is_named(snapcdc, maria):
    maria.run("CREATE TABLE t (id int) ENGINE = MyISAM")
    assert "MyISAM has no transactions" in apply(snapcdc, maria, [event(1, 1, {})], expect=2).stderr
    assert "names no database" in apply(snapcdc, Database(maria.url.rpartition("/")[0]), [], expect=2).stderr
    assert "no schema other" in apply(snapcdc, maria, [], table="other.t", expect=2).stderr
