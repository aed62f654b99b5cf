"""The command line of tests/bench/run."""

import argparse
import os
import re
import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version
from pathlib import Path

from . import (
    backlog_jobs,
    database_jobs,
    delivery_jobs,
    file_jobs,
    kafka_jobs,
    large_row_jobs,
    mysql_jobs,
    poll_jobs,
    scope_jobs,
    streams_jobs,
    workbook_jobs,
)
from .data import HOME
from .measure import note
from .rig import QSV_VERSION, Rig

BACKLOGS = {
    f"backlog-{boundary}-{catch_up}": partial(backlog_jobs.backlog, boundary=boundary, catch_up=catch_up)
    for boundary in ("count", "message", "gap", "drain")
    for catch_up in (("all",) if boundary == "drain" else ("all", "latest"))
}

JOBS = {
    "csv": partial(file_jobs.capture_default, kind="csv"),
    "jsonl": partial(file_jobs.capture_default, kind="jsonl"),
    "sha256": file_jobs.capture_sha256,
    "parquet": file_jobs.capture_parquet,
    "diff": file_jobs.diff,
    "where": file_jobs.filter_cost,
    "floor": file_jobs.floor,
    "successive": file_jobs.successive,
    "state": file_jobs.state_size,
    "wide": partial(file_jobs.odd_shape, title="200 columns"),
    "long": partial(file_jobs.odd_shape, title="4 KiB rows"),
    "all-changed": partial(file_jobs.odd_shape, title="every row changed"),
    "worst-changed": partial(file_jobs.against_release, shape="all-changed"),
    "worst-respelt": partial(file_jobs.against_release, shape="respelt"),
    "tiny": partial(file_jobs.odd_shape, title="100 rows"),
    "postgres": file_jobs.postgres_load,
    "mysql-load": mysql_jobs.first_load,
    "copy-in-step": database_jobs.copy_in_step,
    "pushdown-xmin": partial(database_jobs.pushdown, mode="xmin"),
    "pushdown-hash": partial(database_jobs.pushdown, mode="hash"),
    "pushdown-diff": database_jobs.pushdown_diff,
    "memory-postgres": database_jobs.memory_postgres,
    "memory-mysql": database_jobs.memory_mysql,
    "memory-sqlite": database_jobs.memory_sqlite,
    "http": delivery_jobs.http,
    "backfill": delivery_jobs.backfill,
    "scale": file_jobs.scale,
    "memory-files": file_jobs.memory,
    "memory-parquet": file_jobs.memory_parquet,
    "memory-workbook": workbook_jobs.memory,
    "send": kafka_jobs.sending,
    "first-load": kafka_jobs.first_load,
    "run-json": partial(kafka_jobs.waiting, encoding="JSON"),
    "pack": kafka_jobs.packed,
    "run-avro": partial(kafka_jobs.waiting, encoding="Avro"),
    "streams": streams_jobs.ordinary_day,
    "poll": poll_jobs.ordinary_poll,
    "poll-tables": poll_jobs.many_tables,
    "memory-kafka": kafka_jobs.memory,
    "large-rows-files": large_row_jobs.on_files,
    "large-rows-kafka": large_row_jobs.on_kafka,
    "one-scope": scope_jobs.one_scope,
    "many-scopes": scope_jobs.many_scopes,
    **BACKLOGS,
}

GROUPS = {
    "files": ["csv", "jsonl", "sha256", "parquet", "diff", "where", "floor", "successive", "state"],
    "shapes": ["wide", "long", "all-changed", "worst-changed", "worst-respelt", "tiny"],
    "kafka": ["send", "first-load", "run-json", "pack", "run-avro", "streams", "poll", "poll-tables"],
    "big": ["scale", "memory-files", "memory-workbook", "memory-parquet", "memory-kafka"],
    "databases": ["copy-in-step", "pushdown-xmin", "pushdown-hash", "pushdown-diff"],
    "big-databases": ["memory-postgres", "memory-mysql", "memory-sqlite"],
    "large-rows": ["large-rows-files", "large-rows-kafka"],
    "scopes": ["one-scope", "many-scopes"],
    "backlog": list(BACKLOGS),
}


def parse_arguments():
    groups = "; ".join(f"{group} ({' '.join(jobs)})" for group, jobs in GROUPS.items())
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Times snapcdc beside its peers, checks every answer, and prints a Markdown table. The exit"
        f" status is 1 if a job fails, and a missed target is not a failure. Data and peers are cached in {HOME}:"
        " about 22 GB at the default size, and memory-kafka needs 35 GB more while it runs.",
    )
    add = parser.add_argument
    alone = [job for job in JOBS if not any(job in jobs for jobs in GROUPS.values())]
    add("jobs", nargs="*", metavar="JOB", help=f"a job or a group; by default all: {'; '.join([groups, *alone])}")
    add("--rows", type=int, default=2_000_000, metavar="N", help="big has ten times as many (%(default)s)")
    add("--snapshots", type=int, default=30_000, metavar="N", help="in the longer backlog (%(default)s)")
    add("--runs", type=int, default=5, metavar="N", help="of each contestant (%(default)s)")
    add("--binary", type=Path, metavar="FILE", help="time this, and build nothing")
    add("--brokers", metavar="HOST:PORT", help="use this broker, and start none")
    add("--postgres", metavar="URL", help="use this database, as a superuser, and start none")
    add("--prepare", action="store_true", help="only fill the cache")
    options = parser.parse_args()
    wanted = {job for name in options.jobs or JOBS for job in GROUPS.get(name, [name])}
    if wanted - JOBS.keys():
        parser.error(f"no such job: {', '.join(wanted - JOBS.keys())}")
    if options.rows < 1000 or options.runs < 1 or options.snapshots < 20:
        parser.error("--rows is at least 1000, --snapshots at least 20, and --runs at least 1")
    options.jobs = [job for job in JOBS if job in wanted]
    return options


def conditions(options):
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)
    features = [flag for flag in ("avx2", "avx512f", "sha_ni", "sha2") if re.search(rf"\b{flag}\b", processor)]
    return (
        f"{name[1] if name else os.uname().machine} ({', '.join(features)}), {len(os.sched_getaffinity(0))} cores."
        f" {options.rows:,} rows unless stated; median of {options.runs}; MiB is peak anonymous memory."
        f" DuckDB {version('duckdb')}, Polars {version('polars')}, qsv {QSV_VERSION}."
    )


def main():
    options, failed = parse_arguments(), []
    HOME.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        work = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="work-", dir=HOME)))
        rig = Rig(options, work, cleanup)
        if options.prepare:
            file_jobs.prepare(rig)
            return
        note(f"timing {rig.binary}")
        try:
            for job in options.jobs:
                started = time.monotonic()
                try:
                    JOBS[job](rig)
                except Exception:  # the other jobs' figures are still worth having
                    traceback.print_exc()
                    rig.report.add(job, "**failed**")
                    failed.append(job)
                note(f"{job} took {time.monotonic() - started:.0f} s")
        finally:
            print(f"{conditions(options)}\n\n{rig.report.text()}", flush=True)
        kafka_jobs.end_stream(rig)
    sys.exit(1 if failed else 0)


main()
