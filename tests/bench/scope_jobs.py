"""The cost of one scope in a small and a large state, and of very many scopes."""

import shutil
from functools import partial
from pathlib import Path

from support import unique

from .kafka_jobs import delete
from .measure import Run, contest, timed
from .rig import Rig, check_report

SCOPED = ("--key", "store,id", "--scope", "store")
SCOPE_ROWS = 10_000
SMALL_STATE_KEYS = 100_000
CHANGED_EVERY = 100


def write(rig: Rig, name: str, scopes: int, rows: int, day: int = 0) -> Path:
    """One row in CHANGED_EVERY differs from day to day."""
    path = rig.scratch(f"{name}.csv")
    with path.open("w") as file:
        file.write("store,id,name,stock\n")
        for store in range(scopes):
            file.writelines(f"{store},{n},item {n},{0 if n % CHANGED_EVERY else day}\n" for n in range(rows))
    return path


def checked(rig: Rig, op: str, count: int, *arguments: object) -> Run:
    report = rig.scratch("report")
    run = timed(rig.binary, *arguments, *SCOPED, "--report", report)
    check_report(report, {op: (count, 0)})
    return run


def one_scope(rig: Rig) -> None:
    """The large state has 5 million keys at the default --rows."""
    days, contestants = {}, {}

    def next_day(state: Path) -> Run:
        days[state] += 1
        file = write(rig, "one", 1, SCOPE_ROWS, days[state])
        changed = SCOPE_ROWS // CHANGED_EVERY
        return checked(rig, "changed", changed, "capture", file, "--state", state, "--output", "/dev/null")

    for keys in (max(rig.options.rows * 5 // 2, 2 * SMALL_STATE_KEYS), SMALL_STATE_KEYS):
        scopes, state = keys // SCOPE_ROWS, rig.scratch(f"state-{keys}")
        file = write(rig, "all", scopes, SCOPE_ROWS)
        checked(rig, "new", scopes * SCOPE_ROWS, "capture", file, "--state", state, "--output", "/dev/null")
        days[state] = 0
        contestants[f"a state of {scopes * SCOPE_ROWS:,} keys"] = partial(next_day, state)
    large, small = contest(4 * rig.runs, contestants)
    rig.report.slower(f"`capture --scope`, {SCOPE_ROWS:,} rows in {large.name}", large, small, at_most=1.5)
    for state in days:
        shutil.rmtree(state)


def run_on_kafka(rig: Rig, scopes: int, rows: int) -> tuple[Run, int]:
    """Gives the second day's run, and the size of the last checkpoint."""
    topic = unique("bench")
    where, state_topic = ("-b", rig.kafka.address, "--topic", topic), f"{topic}.{topic}.state"
    work = ("run", "--once", *where, "--app", topic, "--state", rig.scratch("state"))
    runs = []
    for day, (op, count) in enumerate((("new", scopes * rows), ("changed", scopes))):
        timed(rig.binary, "send", write(rig, "all", scopes, rows, day), *where)
        runs.append(checked(rig, op, count, *work))
    checkpoints = [record.value() for record in rig.kafka.read(state_topic) if record.key() == b"checkpoint"]
    delete(rig, topic, state_topic, *(f"{topic}.{kind}" for kind in ("changes", "reports", "commands")))
    return max(runs, key=lambda run: run.anonymous_bytes), len(checkpoints[-1])


def many_scopes(rig: Rig) -> None:
    """100,000 scopes of 10 rows at the default --rows. No metric has a label for a scope."""
    scopes, rows = max(rig.options.rows // 20, 200), 10
    capture = ("--state", rig.scratch("state"), "--output", "/dev/null")
    for day, (op, count) in enumerate((("new", scopes * rows), ("changed", scopes))):
        run = checked(rig, op, count, "capture", write(rig, "all", scopes, rows, day), *capture)
        rig.report.memory(f"`capture --scope`, {scopes:,} scopes, {count:,} {op}", run)
    _, few_bytes = run_on_kafka(rig, 100, rows)
    run, many_bytes = run_on_kafka(rig, scopes, rows)
    rig.report.memory(f"`run --scope`, {scopes:,} scopes", run)
    rig.report.add(
        f"the checkpoint with {scopes:,} scopes",
        f"{many_bytes:,} bytes",
        f"100 scopes, {few_bytes:,} bytes",
        f"{many_bytes / few_bytes:.2f} times its size",
        "at most 1.1",
        many_bytes <= 1.1 * few_bytes,
    )
