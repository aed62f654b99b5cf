"""--pushdown gives the events that reading everything gives, over seeded histories of a table."""

import contextlib
import os
import random
import shutil
import subprocess
import threading

import pytest

from services.postgres import Postgres
from support.sources import Polled, Source, slow

SEED = int(os.environ.get("TEST_SEED", "1"))
ROWS = 600
BUMP = "version = version + 1"

# Changes of rows, after which few are fetched. {n} is a row's id.
EDITS = [
    f"UPDATE t SET a = concat(a, 'x'), {BUMP} WHERE id % 97 = {{n}} % 97",
    f"UPDATE t SET a = b, b = 'a', {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET b = CASE WHEN b IS NULL THEN '' END, {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET a = concat(a, ','), b = concat(b, ' '), {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET a = upper(a), {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET pay = -pay, {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET big = big + 4294967297, {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET rate = rate + 0.0000002, {BUMP} WHERE id = {{n}}",
    f"UPDATE t SET a = a, {BUMP} WHERE id % 50 = {{n}} % 50",
    "DELETE FROM t WHERE id % 101 = {n} % 101",
    "UPDATE t SET id = -id - {step} * 1000 WHERE id = {n}",
    "INSERT INTO t (id, a) VALUES (1000 + {step}, 'new')",
]
# Changes that no row's version shows.
REBUILDS = {
    "postgres": [
        "ALTER TABLE t ADD c{step} int DEFAULT 7",
        "ALTER TABLE t DROP spare, ADD spare int DEFAULT {step}",
        "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME b TO a; ALTER TABLE t RENAME x TO b",
        "ALTER TABLE t ALTER big TYPE bigint USING big + 1",
        "VACUUM FULL t",
        "ALTER TYPE mood RENAME VALUE 'ok' TO 'x'; ALTER TYPE mood RENAME VALUE 'sad' TO 'ok';"
        "ALTER TYPE mood RENAME VALUE 'x' TO 'sad'",
        "ALTER TYPE pair ADD ATTRIBUTE a{step} int",
        "CREATE TEMP TABLE u AS TABLE t; UPDATE u SET big = 0 WHERE id = {n}; TRUNCATE t; INSERT INTO t TABLE u",
        "CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u TABLE t; UPDATE u SET big = 1 WHERE id = {n};"
        "DROP TABLE t; ALTER TABLE u RENAME TO t",
    ],
    "mysql": [
        "ALTER TABLE t ADD c{step} int DEFAULT 7",
        "ALTER TABLE t CHANGE a b varchar(99), CHANGE b a varchar(99)",
        "ALTER TABLE t MODIFY pay decimal(9,1); ALTER TABLE t MODIFY pay decimal(12,2)",
        "OPTIMIZE TABLE t",
        # A table's time of creation is in whole seconds.
        "DO sleep(1); CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t; UPDATE u SET big = 1 WHERE id = {n};"
        "RENAME TABLE t TO old, u TO t; DROP TABLE old",
    ],
    "sqlite": ["ALTER TABLE t ADD c{step} int DEFAULT 7", "VACUUM"],
}


def create(source):
    special = ""
    if source.engine == "postgres":
        source.run("CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE TYPE pair AS (n int)")
        special = "spare int, moods mood[] DEFAULT '{ok}', pair pair DEFAULT '(1)', "
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, a varchar(99), b varchar(99), pay decimal(9,2) DEFAULT 5.25,"
        f" big bigint DEFAULT 0, rate float(24) DEFAULT 1.5, version int DEFAULT 0, {special}n int);"
        f"INSERT INTO t (id, a) SELECT n, 'a' FROM {source.numbers(ROWS)};"
    )


def history(source, mode, seed):
    """Each edit and each rebuild once, as (SQL, whether few rows should be fetched)."""
    chance = random.Random(seed)
    steps = [(sql, True) for sql in EDITS] + [(sql, False) for sql in REBUILDS[source.engine]]
    for step, (sql, is_small) in enumerate(chance.sample(steps, len(steps)), 1):
        if mode != "column:version":  # which would hide a hash that misses the edit itself
            sql = sql.replace(f", {BUMP}", "")
        if source.engine == "sqlite":
            sql = sql.replace("concat(a, ", "(a || ").replace("concat(b, ", "(b || ")
        yield sql.format(n=chance.randrange(1, ROWS), step=step), is_small


def first_difference(snapcdc, source, mode, seed=SEED, env=None):
    """The first change after which the events differ, or None."""
    create(source)
    options = ("--source-table", "t", "--ignore", "version", "--lost-columns", "allow")
    plain, pushed = Polled(snapcdc, source.url, *options), Polled(snapcdc, source.url, *options, "--pushdown", mode)
    assert pushed(env=env) == plain()
    for sql, is_small in history(source, mode, seed):
        source.run(sql + ";")
        if pushed(env=env) != plain():
            return sql
        assert "warning" not in pushed.stderr
        assert {name: pushed.report[name] for name in COUNTS} == {name: plain.report[name] for name in COUNTS}
        assert not is_small or pushed.report["rows_fetched"] < ROWS / 20, sql
    return None


COUNTS = ("rows", "new", "changed", "deleted", "identical", "checksum", "schema")
MODES = [
    ("postgres", "hash"),
    ("postgres", "xmin"),
    ("postgres", "column:version"),
    ("mysql", "hash"),
    slow("mysql", "column:version"),
    slow("sqlite", "column:version"),
]


@pytest.mark.parametrize(("source", "mode"), MODES, indirect=["source"])
@pytest.mark.parametrize("seed", [SEED, *(slow(SEED + n) for n in range(1, 10))])
def test_a_history(snapcdc, source, mode, seed):
    assert first_difference(snapcdc, source, mode, seed) is None


@pytest.mark.parametrize(
    ("source", "mode", "fault", "words"),
    [
        ("postgres", "hash", "null-as-empty", "IS NULL"),
        ("postgres", "column:version", "no-identity", ""),
        slow("mysql", "hash", "null-as-empty", "IS NULL"),
        ("mysql", "hash", "short-float", "rate"),
    ],
    indirect=["source"],
)
def test_a_planted_fault_is_found(snapcdc, source, mode, fault, words):
    """The program must be a test build."""
    found = first_difference(snapcdc, source, mode, env={"PLANTED_FAULT": f"pushdown-{fault}"})
    assert found is not None and words in found


@contextlib.contextmanager
def writing(source):
    """Each transaction moves 1 of n between two rows, and replaces a third row by one with a new id."""
    has_ended = threading.Event()
    chance = random.Random(SEED)

    def write():
        for first in range(0, 10**6, 20):
            if has_ended.is_set():
                return
            source.run(
                "".join(
                    f"BEGIN; UPDATE t SET n = n - 1, {BUMP} WHERE id = {chance.randrange(1, 300)};"
                    f"UPDATE t SET n = n + 1, {BUMP} WHERE id = {chance.randrange(1, 300)};"
                    f"UPDATE t SET id = {ROWS + step + 1} WHERE id = {ROWS + step}; COMMIT;"
                    for step in range(first, first + 20)
                )
            )

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield
    finally:
        has_ended.set()
        writer.join()


@pytest.mark.parametrize(("source", "mode"), [*MODES, slow("odbc-postgres", "column:version")], indirect=["source"])
@pytest.mark.slow
def test_each_poll_is_one_moment_of_a_table_that_is_being_written(snapcdc, source, mode):
    create(source)
    source.run("UPDATE t SET n = 0;")
    pushed, shortcuts = Polled(snapcdc, source.url, "--source-table", "t", "--pushdown", mode), 0
    pushed()
    with writing(source):
        for _ in range(8):
            pushed()
            assert (len(pushed.table), sum(row["n"] for row in pushed.table.values())) == (ROWS, 0)
            shortcuts += pushed.report["rows_fetched"] < ROWS
    pushed()
    plain = Polled(snapcdc, source.url, "--source-table", "t")
    plain()
    assert pushed.table == plain.table
    assert shortcuts or source.by_odbc  # whose statements share no snapshot


def test_a_restore_that_gives_the_same_xmin_to_another_row(snapcdc, tmp_path):
    server = Postgres(tmp_path / "server")
    data, backup = tmp_path / "server/data", tmp_path / "server/backup"
    try:
        source = Source("postgres", server.start().url)
        create(source)
        options = ("--source-table", "t", "--pushdown", "xmin")
        sound, flawed = Polled(snapcdc, source.url, *options), Polled(snapcdc, source.url, *options)
        server.crash()
        subprocess.run(["cp", "-a", data, backup], check=True)
        for value in ("lost", "restored"):
            server.resume()
            source.run(f"UPDATE t SET a = '{value}' WHERE id = 1")
            sound()
            flawed(env={"PLANTED_FAULT": "pushdown-no-identity"})
            server.crash()
            shutil.rmtree(data)
            subprocess.run(["cp", "-a", backup, data], check=True)
        assert (sound.table[1,]["a"], flawed.table[1,]["a"]) == ("restored", "lost")
    finally:
        server.stop()
