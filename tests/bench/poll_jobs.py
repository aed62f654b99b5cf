"""`run` polling PostgreSQL into Kafka."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager

import psycopg

from support import unique

from .data import digest_of_events
from .kafka_jobs import PARTITIONS, consume, delete
from .measure import SAMPLE_SECONDS, Run, anonymous_bytes, contest, expect, timed
from .rig import check_report

TABLES, TABLE_ROWS, POLLS = 200, 5000, 3


@contextmanager
def schema(rig):
    """A connection, and a name for a new schema, an app and their topics."""
    name = unique("bench")
    with psycopg.connect(rig.postgres, autocommit=True) as database:
        database.execute(f"CREATE SCHEMA {name}")
        try:
            yield database, name
        finally:
            database.execute(f"SET client_min_messages = warning; DROP SCHEMA {name} CASCADE")
            delete(rig, *(topic for topic in rig.kafka.admin.list_topics(timeout=60).topics if topic.startswith(name)))
            rig.scratch(name)


def run_command(rig, name, *options):
    where = ["-b", rig.kafka.address, "--app", name, "--state", rig.work / name, "--source", rig.postgres]
    return [rig.binary, "run", *where, "--output-topic", f"{name}.{{stream}}.changes", *options]


def ordinary_poll(rig):
    """The tables of days 0 and 1 take turns under one name, so that one first load serves every run."""
    table, days = rig.table, [0]
    with schema(rig) as (database, name):
        columns = ", ".join(f'"{column}" {kind.replace("DOUBLE", "float8")}' for column, kind in table.types.items())
        for day in (0, 1):
            load = f"\\copy {name}.day{day} FROM '{table.file(day)}' CSV HEADER"
            database.execute(f"CREATE TABLE {name}.day{day} ({columns})")
            timed("psql", "-Xq", rig.postgres, "-c", load, "-c", f"VACUUM (FREEZE, ANALYZE) {name}.day{day}")
        database.execute(f"ALTER TABLE {name}.day0 RENAME TO t; CHECKPOINT")
        report, output = rig.scratch("report"), f"{name}.t.changes"
        options = ["--source-table", f"{name}.t", "--key", "id", "--partitions", PARTITIONS, "--report", report]
        poll = run_command(rig, name, "--once", *options)
        timed(*poll)
        check_report(report, table.changes(None, 0))

        def ours():
            old, new = days[-1], 1 - days[-1]
            days.append(new)
            database.execute(f"ALTER TABLE {name}.t RENAME TO day{old}; ALTER TABLE {name}.day{new} RENAME TO t")
            starts, events = rig.kafka.end_offsets(output), rig.scratch("out.jsonl")
            run = timed(*poll)
            consume(rig, output, starts, "lines", events)
            expect("the poll", digest_of_events(events), table.changes(old, new))
            return run

        def copy():
            return timed("psql", "-Xq", rig.postgres, "-c", f"\\copy {name}.t TO '/dev/null'")

        results = contest(rig.runs, {"snapcdc": ours, "`COPY … TO` /dev/null": copy})
    rig.report.slower("`run --once`, an ordinary poll of PostgreSQL into Kafka", *results, at_most=1.3)


def many_tables(rig):
    """One service, until it has polled every table a few times. Its memory is sampled all along."""
    rows, report = min(TABLE_ROWS, rig.table.rows // 100), rig.scratch("report")
    report.touch()
    with schema(rig) as (database, name), rig.scratch("log").open("w") as log:
        for number in range(TABLES):
            select = f"SELECT n AS id, md5(n::text) AS v, now() AS at FROM generate_series(1, {rows}) AS n"
            database.execute(f"CREATE TABLE {name}.t{number} AS {select}")
            database.execute(f"ALTER TABLE {name}.t{number} ADD PRIMARY KEY (id)")
        command = run_command(rig, name, "--tables", f"{name}.*", "--every", "1s", "--report", report)
        started, peak = time.perf_counter(), 0
        with subprocess.Popen([str(word) for word in command], stderr=log) as worker:
            while worker.poll() is None and report.read_bytes().count(b"\n") < POLLS * TABLES:
                peak = max(peak, anonymous_bytes(worker.pid))
                time.sleep(5 * SAMPLE_SECONDS)
            seconds = time.perf_counter() - started
            worker.send_signal(signal.SIGTERM)
        reports = [json.loads(line) for line in report.read_text().splitlines()]
        found = worker.returncode, {line["status"] for line in reports}, sum(line["new"] for line in reports)
        expect("the worker's having made every poll", len(reports) >= POLLS * TABLES, True)
        expect("the worker", found, (0, {"applied"}, TABLES * rows))
    rig.report.memory(f"`run`, {POLLS} polls each of {TABLES} tables of {rows:,} rows", Run(seconds, peak, 0))
