"""The jobs that need no broker."""

import json
import os
import shutil
import statistics
import sys
from functools import cache
from importlib import import_module
from itertools import product

import psycopg

from support import unique

from .data import Table, cached, digest_of_events, digest_of_qsv, digest_of_rows
from .measure import Result, contest, duration, expect, note, timed, warm

DAYS = 20
KINDS = {"csv": "CSV", "jsonl": "JSON Lines"}
changes = cache(Table.changes)


def capture_day(rig, table, kind, hash_name, state, day):
    source, out = table.file(day, kind), rig.scratch("out.jsonl")
    warm(source)
    run = timed(rig.binary, "capture", source, "--key", "id", "--hash", hash_name, "--state", state, "--output", out)
    expect("capture", digest_of_events(out), changes(table, day - 1, day))
    return run


def capture(rig, table, kind, hash_name):
    return lambda: capture_day(rig, table, kind, hash_name, rig.fresh_state(table, kind, hash_name), 1)


def run_peer(peer, table, *arguments):
    return timed(sys.executable, "-m", "bench.peers", peer, json.dumps(table.types), *arguments)


def stored_hashes(peer, table, kind, method):
    path = table.folder / f"hashes-{kind}-{method}-{import_module(peer).__version__}.{peer}"
    return cached(path, lambda partial: run_peer(peer, table, method, "", table.file(0, kind), partial))


def joining(rig, peer, table, kind, method="hash", old=None):
    """A peer that compares day 1 with the file `old`, or with its stored hashes of day 0."""
    old = old or stored_hashes(peer, table, kind, method)

    def run():
        out = rig.scratch("out.jsonl")
        warm(old, table.file(1, kind))
        result = run_peer(peer, table, method, old, table.file(1, kind), out)
        expect(peer, digest_of_rows(out), changes(table, 0, 1))
        return result

    return run


def capture_default(rig, kind):
    peers = {name: joining(rig, name.lower(), rig.table, kind) for name in ("DuckDB", "Polars")}
    results = contest(rig.runs, {"snapcdc": capture(rig, rig.table, kind, "sha256")} | peers, peers)
    rig.report.faster(f"`capture`, {KINDS[kind]}", *results, at_least=7)


def capture_sha256(rig):
    ours, peer = capture(rig, rig.table, "csv", "sha256"), joining(rig, "duckdb", rig.table, "csv", "sha256")
    rig.report.faster("`capture` with SHA-256, CSV", *contest(rig.runs, {"snapcdc": ours, "DuckDB": peer}), at_least=3)


def capture_parquet(rig):
    for hash_name, method in [("xxh128", "hash"), ("sha256", "sha256")]:
        ours, peer = capture(rig, rig.table, "parquet", hash_name), joining(rig, "duckdb", rig.table, "parquet", method)
        results = contest(rig.runs, {"snapcdc": ours, "DuckDB": peer})
        rig.report.faster(f"`capture --hash {hash_name}`, Parquet", *results, at_least=1)


def memory_parquet(rig):
    table = rig.big_table
    rig.report.memory(
        f"`capture`, first load of {table.rows:,} rows of Parquet", rig.first_load(table, "parquet", "sha256")[1]
    )
    rig.report.memory(f"`capture`, {table.rows:,} rows of Parquet", capture(rig, table, "parquet", "sha256")())


def diff_once(rig, table):
    out = rig.scratch("out.jsonl")
    warm(table.file(0), table.file(1))
    run = timed(rig.binary, "diff", table.file(0), table.file(1), "--key", "id", "--output", out)
    expect("diff", digest_of_events(out), changes(table, 0, 1))
    return run


def diff(rig):
    table = rig.table

    def qsv():
        out = rig.scratch("out.csv")
        run = timed(rig.qsv, "diff", "--key", "0", "--output", out, table.file(0), table.file(1))
        expect("qsv", digest_of_qsv(out), changes(table, 0, 1))
        return run

    peers = {"DuckDB": joining(rig, "duckdb", table, "csv", old=table.file(0)), "qsv": qsv}
    results = contest(rig.runs, {"snapcdc": lambda: diff_once(rig, table)} | peers, peers)
    rig.report.faster("`diff` of two CSV files", *results, at_least=6)


def filter_cost(rig):
    """The filter keeps every row, and has to test all three columns, so that the rest of the work is the same."""
    table, where = rig.table, "pay > 9 and rate >= 0 and country in ('GB', 'IE', 'FR', 'DE')"

    def compare(*options):
        out = rig.scratch("out.jsonl")
        warm(table.file(0), table.file(1))
        run = timed(rig.binary, "diff", table.file(0), table.file(1), "--key", "id", "--output", out, *options)
        expect("diff", digest_of_events(out), changes(table, 0, 1))
        return run

    results = contest(rig.runs, {"with": lambda: compare("--where", where), "without": compare})
    with_filter, without = (statistics.median(run.cpu_seconds for run in result.runs) for result in results)
    cost = (with_filter - without) / (table.count(0) + table.count(1)) * 1e6
    rig.report.add(
        "`diff --where` on three columns",
        f"CPU {with_filter:.2f} s",
        f"without it, CPU {without:.2f} s",
        f"{cost:.2f} s of CPU for a million rows",
        "at most 0.5",
        cost <= 0.5,
    )


def floor(rig):
    for kind, hash_name in product(KINDS, ["xxh128", "sha256"]):

        def read_and_hash(kind=kind, hash_name=hash_name):
            run = timed(rig.tool("floor"), hash_name, rig.table.file(1, kind))
            expect("floor", run.printed["lines"], rig.table.count(1) + (kind == "csv"))
            return run

        ours = capture(rig, rig.table, kind, hash_name)
        results = contest(rig.runs, {"snapcdc": ours, "reading and hashing each line": read_and_hash})
        rig.report.slower(f"Floor of `capture --hash {hash_name}`, {KINDS[kind]}", *results)


def odd_tables(rows):
    """The first three have about as many bytes as the usual table."""
    return {
        "200 columns": Table(max(rows // 10, 400), "wide"),
        "4 KiB rows": Table(max(rows // 20, 400), "long"),
        "every row changed": Table(rows, "all-changed"),
        "100 rows": Table(100),
    }


def odd_shape(rig, title):
    table = odd_tables(rig.table.rows)[title]
    contestants = {"snapcdc": capture(rig, table, "csv", "sha256"), "DuckDB": joining(rig, "duckdb", table, "csv")}
    size = "" if table.rows == 100 else f", {table.rows:,} rows"
    rig.report.faster(f"`capture`, {title}{size}", *contest(rig.runs, contestants))


def against_release(rig, shape):
    """The worst days for skipping unchanged rows. Each program starts from its own first load."""
    table = Table(rig.table.rows, shape)

    def contestant(binary, name):
        first = rig.scratch(f"first-{name}")
        timed(binary, "capture", table.file(0), "--key", "id", "--state", first, "--output", "/dev/null")

        def run():
            state, out = shutil.copytree(first, rig.scratch("state")), rig.scratch("out.jsonl")
            os.sync()
            warm(table.file(1))
            result = timed(binary, "capture", table.file(1), "--key", "id", "--state", state, "--output", out)
            if shape == "respelt":
                expect(name, out.stat().st_size, 0)
            else:
                expect(name, digest_of_events(out), changes(table, 0, 1))
            return result

        return run

    contestants = {"snapcdc": contestant(rig.binary, "ours"), "release 1.0": contestant(rig.released, "released")}
    title = {"respelt": "every row respelt", "all-changed": "every row changed"}[shape]
    rig.report.slower(f"`capture`, {title}", *contest(rig.runs, contestants), at_most=1.2)


def bytes_a_key(state, keys):
    return sum(path.stat().st_blocks * 512 for path in state.rglob("*")) / keys


def successive(rig):
    state = rig.fresh_state(rig.table, "csv", "sha256")
    runs, sizes = [], []
    for day in range(1, DAYS + 1):
        runs.append(capture_day(rig, rig.table, "csv", "sha256", state, day))
        sizes.append(bytes_a_key(state, rig.table.rows))
    times = [run.seconds for run in runs]
    rig.report.add(
        f"`capture`, {DAYS} successive snapshots",
        f"mean {duration(statistics.mean(times))}, {Result('', runs).mib:.0f} MiB",
        figure=f"{duration(min(times))} to {duration(max(times))}; state up to {max(sizes):.0f} bytes a key",
    )


def state_size(rig):
    state = rig.fresh_state(rig.table, "csv", "sha256")
    sizes = [bytes_a_key(state, rig.table.rows)]
    for day in range(1, DAYS + 1):
        capture_day(rig, rig.table, "csv", "sha256", state, day)
        sizes.append(bytes_a_key(state, rig.table.rows))
    figure = f"{sizes[0]:.0f} bytes a key at first, and up to {max(sizes):.0f} in {DAYS} snapshots"
    rig.report.add("State on disk with SHA-256", "", figure=figure, target="at most 90", met=max(sizes) <= 90)


def scale(rig):
    tables = {"big": rig.big_table, f"{rig.table.rows:,} rows": rig.table}
    big, usual = contest(rig.runs, {name: capture(rig, table, "csv", "sha256") for name, table in tables.items()})
    ratio = (big.seconds / rig.big_table.rows) / (usual.seconds / rig.table.rows)
    rig.report.add(
        f"`capture` with SHA-256, {rig.big_table.rows:,} rows",
        big.describe(0),
        f"{usual.name} {usual.describe(0)}",
        f"{ratio:.2f} times the time for each row",
        "at most 1.3",
        ratio <= 1.3,
    )


def memory(rig):
    table = rig.big_table
    rig.report.memory(f"`capture`, first load of {table.rows:,} rows", rig.first_load(table, "csv", "sha256")[1])
    rig.report.memory(f"`capture`, {table.rows:,} rows", capture(rig, table, "csv", "sha256")())
    rig.report.memory(f"`diff`, {table.rows:,} rows", diff_once(rig, table))


def postgres_load(rig):
    table, name, events = Table(rig.table.rows // 2), unique("bench"), rig.scratch("events.jsonl")
    timed(rig.binary, "capture", table.file(0), "--key", "id", "--state", rig.scratch("state"), "--output", events)
    database = rig.cleanup.enter_context(psycopg.connect(rig.postgres, autocommit=True))
    columns = ", ".join(f"{column} text" for column in table.types)

    def load(definition, *command):
        database.execute(f"CREATE SCHEMA {name}")
        try:
            if definition:
                database.execute(f"CREATE TABLE {name}.t ({definition})")
            database.execute("CHECKPOINT")
            run = timed(*command)
            loaded = database.execute(f"SELECT count(*), sum(id::bigint) FROM {name}.t").fetchone()
            expect(command[0], loaded, changes(table, None, 0)["new"])
        finally:
            database.execute(f"SET client_min_messages = warning; DROP SCHEMA {name} CASCADE")
        return run

    copy = ["psql", "-Xq", rig.postgres, "-c", f"\\copy {name}.t FROM '{table.file(0)}' CSV HEADER"]
    ours, bare, keyed = contest(
        rig.runs,
        {
            "snapcdc": lambda: load("", rig.binary, "apply", events, "--to", rig.postgres, "--table", f"{name}.t"),
            "`COPY` with no index": lambda: load(columns, *copy),
            "with the same primary key": lambda: load(f"{columns}, PRIMARY KEY (id)", *copy),
        },
    )
    rig.report.slower(f"`apply`, first load of {table.rows:,} rows into PostgreSQL", ours, bare, keyed, at_most=3)


def prepare(rig):
    """Makes every file and program that does not depend on the binary."""
    for table in [rig.table, rig.big_table, Table(rig.table.rows, "respelt"), *odd_tables(rig.table.rows).values()]:
        for day in range(DAYS + 1 if table == rig.table else 2):
            table.file(day)
        if table != rig.big_table:
            stored_hashes("duckdb", table, "csv", "hash")
    rig.table.file(1, "jsonl")
    Table(rig.table.rows // 2).file(0)
    for peer, kind, method in [
        ("duckdb", "jsonl", "hash"),
        ("duckdb", "csv", "sha256"),
        ("polars", "csv", "hash"),
        ("polars", "jsonl", "hash"),
    ]:
        stored_hashes(peer, rig.table, kind, method)
    for name in ("floor", "consume", "produce", "send_avro"):
        rig.tool(name)
    note(f"release 1.0 is {rig.released}")
    note(f"qsv is {rig.qsv}")
