"""An HTTP endpoint as a target, and a backfill of a history table."""

from datetime import date, timedelta
from itertools import islice

from history_tools import dlt_scd2
from support import unique
from support.databases import Database
from support.endpoint import Endpoint

from .data import Table
from .measure import contest, expect, timed
from .rig import install

BATCH_SIZE = 100
EVENTS_A_SECOND = 50_000
SHARE_OF_BARE_CLIENT = 0.7
DAYS = 30


def http(rig):
    """The bare client is curl, which posts one ready body again and again, as many at once."""
    count, events, body = rig.table.rows // 400 * BATCH_SIZE, rig.scratch("events.jsonl"), rig.scratch("body.json")
    timed(rig.binary, "capture", Table(count).file(0), "--key", "id", "--state", rig.scratch("state"), "-o", events)
    with events.open() as lines:
        body.write_text(f"[{','.join(line.strip() for line in islice(lines, BATCH_SIZE))}]")
    install("curl")
    received = []

    def answer(request):
        received.append(request.body.count(b'{"op":'))
        endpoint.requests.clear()
        return 200

    def post(*command):
        received.clear()
        run = timed(*command)
        expect(command[0], sum(received), count)
        return run

    with Endpoint() as endpoint:
        endpoint.answer = answer
        apply = [rig.binary, "apply", events, "--to", endpoint.url, "--signing-secret", "whsec_" + "A" * 32]
        curl = ["curl", "--silent", "--fail", "--parallel", "--parallel-immediate", "--parallel-max", 4]
        curl += ["--data-binary", f"@{body}", f"{endpoint.url}?[1-{count // BATCH_SIZE}]"]
        ours, bare = contest(
            rig.runs, {"snapcdc": lambda: post(*apply, "--state", rig.scratch("state")), "curl": lambda: post(*curl)}
        )
    rate, share = count / ours.seconds, bare.seconds / ours.seconds
    rig.report.add(
        f"`apply`, {count:,} signed events to a local endpoint",
        ours.describe(rig.runs, with_cpu=True),
        f"curl {bare.describe(rig.runs, with_cpu=True)}",
        f"{rate:,.0f} events a second, {share:.2f} of its rate",
        f"at least {EVENTS_A_SECOND:,}, or {SHARE_OF_BARE_CLIENT}",
        rate >= EVENTS_A_SECOND or share >= SHARE_OF_BARE_CLIENT,
    )


def backfill(rig):
    table, folder = Table(max(rig.table.rows // 40, 400)), rig.scratch("days")
    folder.mkdir()
    files = [folder / f"{date(2026, 1, 1) + timedelta(days=day)}.csv" for day in range(DAYS)]
    for day, file in enumerate(files):
        file.symlink_to(table.file(day))
    changes = [table.changes(day - 1 if day else None, day) for day in range(DAYS)]
    versions = sum(each.get(op, (0, 0))[0] for each in changes for op in ("new", "changed"))
    server, name = Database(rig.postgres), unique("bench")
    database = Database(f"{rig.postgres.rpartition('/')[0]}/{name}")

    def load(history, end, *command):
        server.run(f"CREATE DATABASE {name}")
        try:
            run = timed(*command)
            found = database.tuples(f"SELECT count(*), count(*) - count({end}) FROM {history}")[0]
            expect(history, found, (versions, table.count(DAYS - 1)))
        finally:
            server.run(f"DROP DATABASE {name} WITH (FORCE)")
        return run

    capture = [rig.binary, "capture", "--backfill", *files, "--key", "id"]
    capture += ["--output-to", database.url, "--table", "t", "--history"]
    ours, theirs = contest(
        min(rig.runs, 2),
        {
            "snapcdc": lambda: load("t", "valid_to", *capture, "--state", rig.scratch("state")),
            "dlt's scd2": lambda: load(
                "dlt.t", "_dlt_valid_to", *dlt_scd2(database.url, "t", rig.scratch("dlt"), files)
            ),
        },
    )
    rig.report.faster(
        f"`capture --backfill`, {DAYS} files of {table.rows:,} rows into PostgreSQL", ours, theirs, at_least=10
    )
