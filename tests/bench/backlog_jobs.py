"""`run` on a backlog of small snapshots, and on ten times as many."""

import json
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from support import unique

from .kafka_jobs import PARTITIONS, delete
from .measure import Run, expect, timed
from .rig import Rig

GAP_MS = 100
ROWS = 2
MOST_TIMES_THE_CPU = 12


def records(boundary: str, snapshots: int) -> Iterator[dict[str, Any]]:
    """Each snapshot changes one row, and is spread over two partitions. A drain takes them all as one."""
    start_ms = int(time.time() * 1000) - 3 * GAP_MS * (snapshots + 1)
    for number in range(snapshots):
        first_key = number * ROWS if boundary == "drain" else 0
        rows = [{"id": first_key + index, "v": 0 if index else number} for index in range(ROWS)]
        headers = {"snapcdc.snapshot": f"s{number}"}
        record = {"timestamp": start_ms + 3 * GAP_MS * number, "partition": number % PARTITIONS, "headers": headers}
        if boundary == "message":
            yield record | {"value": rows}
            continue
        for index, row in enumerate(rows):
            yield record | {"value": row, "partition": (number + index) % PARTITIONS}
        if boundary == "count":
            yield record | {"headers": headers | {"snapcdc.rows": str(ROWS)}}


def work_off(rig: Rig, boundary: str, catch_up: str, snapshots: int) -> tuple[Run, int]:
    """Also gives the size of the largest checkpoint."""
    topic, report = rig.kafka.create_topic(unique("bench"), PARTITIONS), rig.scratch("report")
    state_topic = f"{topic}.{topic}.state"
    command = [rig.binary, "run", "--once", "-b", rig.kafka.address, "--topic", topic, "--app", topic, "--key", "id"]
    command += ["--state", rig.scratch("state"), "--boundary", boundary, "--catch-up", catch_up]
    waiting = list(records(boundary, snapshots))
    if boundary == "gap":
        # A new stream takes only the newest scan, so this one is given an earlier scan first.
        command += ["--gap", f"{GAP_MS}ms"]
        rig.kafka.produce(
            topic, [record | {"timestamp": record["timestamp"] - 3 * GAP_MS} for record in waiting[:ROWS]]
        )
        timed(*command)
    rig.kafka.produce(topic, waiting)
    run = timed(*command, "--report", report)

    statuses = Counter(json.loads(line)["status"] for line in report.read_text().splitlines())
    applied = snapshots if catch_up == "all" and boundary != "drain" else 1
    expect("run", statuses, Counter(applied=applied, skipped=0 if boundary == "drain" else snapshots - applied))
    checkpoint_bytes = max(len(record.value() or b"") for record in rig.kafka.read(state_topic))
    delete(rig, topic, state_topic, *(f"{topic}.{kind}" for kind in ("changes", "reports", "commands")))
    return run, checkpoint_bytes


def backlog(rig: Rig, boundary: str, catch_up: str) -> None:
    many = rig.options.snapshots
    rounds = 1 if catch_up == "all" and boundary != "drain" else rig.runs  # a transaction for each takes minutes
    results = [[work_off(rig, boundary, catch_up, count) for count in (many // 10, many)] for _ in range(rounds)]
    short, long = (statistics.median(run.cpu_seconds for run, _ in side) for side in zip(*results, strict=True))
    run, checkpoint_bytes = results[-1][1]
    rig.report.add(
        f"`run --boundary {boundary} --catch-up {catch_up}`, {many:,} snapshots",
        f"own CPU {long:.2f} s, {run.anonymous_bytes >> 20} MiB, checkpoints up to {checkpoint_bytes / 1024:.1f} KiB",
        f"{many // 10:,} snapshots, own CPU {short:.2f} s",
        f"{long / short:.1f} times the CPU",
        f"at most {MOST_TIMES_THE_CPU}",
        long / short <= MOST_TIMES_THE_CPU,
    )
