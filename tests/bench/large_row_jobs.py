"""Peak memory with rows of 15 MB, on 16 threads and at the default --memory."""

import json
from pathlib import Path

from support import unique

from .kafka_jobs import PARTITIONS, delete
from .measure import Run, timed
from .rig import Rig, check_report

LARGE_ROWS = 6
CELL_BYTES = 15_000_000
OPTIONS = ("--key", "id", "--threads", 16)
RECORD_LIMIT_BYTES = 20_000_000


def write_day(rig: Rig, day: int, kind: str, ordinary_rows: int) -> Path:
    """Only the large rows differ from day to day. Each follows a share of the ordinary ones."""
    path, stride = rig.scratch(f"day{day}.{kind}"), ordinary_rows // LARGE_ROWS + 1
    with path.open("w") as file:
        file.write("id,v\n" if kind == "csv" else "")
        for number in range(1, LARGE_ROWS * stride + 1):
            cell = "x" if number % stride else "ab"[day] * CELL_BYTES
            file.write(f"{number},{cell}\n" if kind == "csv" else json.dumps({"id": number, "v": cell}) + "\n")
    return path


def checked(rig: Rig, op: str, count: int, *arguments: object) -> Run:
    report = rig.scratch("report")
    run = timed(rig.binary, *arguments, *OPTIONS, "--report", report)
    check_report(report, {op: (count, 0)})
    return run


def on_files(rig: Rig) -> None:
    discard = ("--output", "/dev/null")
    for kind, ordinary_rows in (("csv", 0), ("jsonl", rig.table.rows // LARGE_ROWS * LARGE_ROWS)):
        old, new = (write_day(rig, day, kind, ordinary_rows) for day in (0, 1))
        title = f"six 15 MB rows{f' among {ordinary_rows:,}' if ordinary_rows else ''}, {kind}"
        for output in ("json", "avro"):
            run = checked(rig, "changed", LARGE_ROWS, "diff", old, new, "-f", output, *discard)
            rig.report.memory(f"`diff -f {output}`, {title}", run)
        capture = ("--state", rig.scratch("state"), "--keep", "rows", *discard)
        first = checked(rig, "new", LARGE_ROWS + ordinary_rows, "capture", old, *capture)
        rig.report.memory(f"`capture --keep rows`, first load, {title}", first)
        run = checked(rig, "changed", LARGE_ROWS, "capture", new, *capture)
        rig.report.memory(f"`capture --keep rows`, {title}", run)


def on_kafka(rig: Rig) -> None:
    topic = unique("bench")
    for name in (topic, f"{topic}.changes"):
        rig.kafka.create_topic(name, PARTITIONS, {"max.message.bytes": str(RECORD_LIMIT_BYTES)})
    where = ("-b", rig.kafka.address, "--topic", topic, "-X", f"message.max.bytes={RECORD_LIMIT_BYTES}")
    work = ("run", "--once", *where, "--app", topic, "--state", rig.scratch("state"))
    for day, op in enumerate(("new", "changed")):
        sent = timed(rig.binary, "send", write_day(rig, day, "csv", 0), *where, *OPTIONS)
        rig.report.memory(f"`send`, six {op} 15 MB rows", sent)
        rig.report.memory(f"`run`, six {op} 15 MB rows", checked(rig, op, LARGE_ROWS, *work))
    delete(rig, topic, *(f"{topic}.{kind}" for kind in ("changes", "reports", "commands", f"{topic}.state")))
