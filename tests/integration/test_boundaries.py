"""Where snapshots end and in what order they are taken, on a real broker, from other producers than `send`."""

import json
import random
import re
import signal
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from support import ROOT, json_lines, model, wait_until

PARTITIONS = 3


class Stream:
    """An input topic, and `run` on it."""

    def __init__(self, snapcdc, kafka, name):
        self.snapcdc, self.kafka, self.name = snapcdc, kafka, name
        self.report_file = snapcdc.directory / "reports.jsonl"
        self.command = ["run", "-b", kafka.address, "--app", name, "--topic", name, "--key", "id"]
        self.command += ["--state", "state", "--report", self.report_file, "--max-deletes", "100%"]
        self.base_ms = int(time.time() * 1000) - 600_000
        kafka.create_topic(name, PARTITIONS)

    def produce(self, *batches):
        self.kafka.produce(self.name, [record for batch in batches for record in batch])

    def rows(self, rows, snapshot=None, second=0, attempt=None):
        """Records spread over the partitions, stamped `second` seconds into the test's own past."""
        headers = {"snapcdc.snapshot": snapshot, "snapcdc.attempt": attempt}
        common = {"headers": {k: v for k, v in headers.items() if v}, "timestamp": self.base_ms + second * 1000}
        return [{"value": row, "partition": index % PARTITIONS} | common for index, row in enumerate(rows)]

    def marker(self, count, snapshot, second=0, attempt=None):
        [record] = self.rows([None], snapshot, second, attempt)
        return [record | {"headers": record["headers"] | {"snapcdc.rows": str(count)}}]

    def counted(self, rows, *names, **options):
        return self.rows(rows, *names, **options) + self.marker(len(rows), *names, **options)

    def once(self, *options, **how):
        return self.snapcdc(*self.command, "--once", *options, **how)

    def start(self, *options):
        return self.snapcdc.start(*self.command, *options)

    def grow(self):
        self.kafka.admin.create_partitions([NewPartitions(self.name, PARTITIONS + 1)])[self.name].result()
        wait_until(lambda: PARTITIONS in self.kafka.end_offsets(self.name), "the new partition")

    def expire(self, partition, offset):
        place = TopicPartition(self.name, partition, offset)
        for future in self.kafka.admin.delete_records([place]).values():
            future.result()

    @property
    def reports(self):
        return json_lines(self.report_file.read_text()) if self.report_file.exists() else []

    @property
    def outcomes(self):
        return [(report["snapshot"], report["status"]) for report in self.reports]

    @property
    def statuses(self):
        return [report["status"] for report in self.reports]

    @property
    def events(self):
        return self.kafka.events(f"{self.name}.changes")

    def assert_applied(self, *tables):
        ids = [snapshot for snapshot, status in self.outcomes if status == "applied"]
        model.assert_history(self.events, dict(zip(ids, tables, strict=True)), "id")


@pytest.fixture
def stream(snapcdc, kafka, name):
    return Stream(snapcdc, kafka, name)


def history(length, size=30):
    rng = random.Random(length)
    tables = [model.random_table(size, rng)]
    while len(tables) < length:
        tables.append(model.evolve(tables[-1], rng, changed=0.3, added=0.1, deleted=0.1))
    return tables


def test_the_documented_producer_is_understood(stream):
    example = {}
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/snapshots.md").read_text(), re.S)[1], example)
    tables = [*history(2), []]
    for day, table in enumerate(tables):
        example["send_snapshot"](stream.kafka.address, stream.name, f"day {day}", iter(table))
    stream.once()
    assert stream.outcomes == [(f"day {day}", "applied") for day in range(3)]
    stream.assert_applied(*tables)


def test_a_wrong_count_publishes_nothing_and_the_next_snapshot_heals(stream):
    first, short, long, good = history(4)
    stream.produce(stream.counted(first, "first"))
    stream.produce(stream.rows(short[1:], "short", 1), stream.marker(len(short), "short", 1))
    stream.produce(stream.rows([*long, long[0]], "long", 2), stream.marker(len(long), "long", 2))
    assert f"declares {len(long)} rows, but {len(long) + 1} came" in stream.once(expect=3).stderr
    stream.produce(stream.counted(good, "good", 3))
    stream.once()
    assert stream.statuses == ["applied", "incomplete", "incomplete", "applied"]
    stream.assert_applied(first, good)


def test_a_repeat_is_skipped_and_a_new_attempt_is_not(stream):
    first, second, third = history(3)
    stream.produce(stream.counted(first, "monday"))
    stream.once()
    stream.produce(stream.counted(second, "monday", 1))
    stream.produce(stream.rows(second[:5], "tuesday", 2, attempt="1"))
    stream.produce(stream.counted(third, "tuesday", 3, attempt="2"))
    stream.once()
    assert stream.statuses == ["applied", "skipped", "incomplete", "applied"]
    stream.assert_applied(first, third)


def test_a_backlog_goes_by_timestamp_and_then_by_log_order(stream):
    tables = history(12)
    stream.produce(stream.counted(tables[-1], "s11", 5))
    stream.produce(*(stream.counted(table, f"s{index}", 1) for index, table in enumerate(tables[:-1])))
    stream.once()
    assert stream.outcomes == [(f"s{index}", "applied") for index in range(12)]
    stream.assert_applied(*tables)


def test_headers_that_differ_little_from_the_last_record_are_told_apart(stream):
    rng = random.Random(1)
    ids = ["s", "s1", "s2", "s22", "t22", "2", *("x" * 70 + end for end in ("", "a", "b"))]
    others = [[], [], [("trace", None)], [("trace", "")], [("trace", "1")], [("snapcdc.snapshoT", "s")]]
    tables = history(len(ids), size=12)
    for snapshot, table in zip(ids, tables, strict=True):
        own = [("snapcdc.snapshot", snapshot)]
        records = [{"value": row, "headers": own + rng.choice(others)} for row in table[1:-1]]
        records = [{"value": table[0], "headers": own}, *records, {"value": table[-1], "headers": own}]
        marker = {"headers": [*own, ("snapcdc.rows", str(len(table)))], "partition": 1}
        stream.produce([record | {"partition": 0} for record in records], [marker])
    stream.once()
    assert stream.outcomes == [(snapshot, "applied") for snapshot in ids]
    stream.assert_applied(*tables)


def test_a_backlog_larger_than_memory_waits_on_disk(stream):
    tables = [[row | {"pad": "x" * 4000} for row in table] for table in history(5, size=800)]
    stream.produce(*(stream.counted(table, f"s{index}", index) for index, table in enumerate(tables)))
    stream.once("--memory", "64MiB")
    stream.assert_applied(*tables)


def test_interleaved_producers_are_told_apart_across_a_restart(stream):
    slow, quick, late, winner = history(4)
    stream.produce(stream.rows(slow[:9], "slow"), stream.counted(quick, "quick", 1), stream.rows(slow[9:], "slow", 2))
    stream.produce(stream.marker(len(slow), "slow", 2), stream.rows(late[:9], "late", 3))
    assert "late is not complete yet" in stream.once().stderr
    stream.produce(stream.counted(winner, "winner", 4))
    stream.once()
    stream.produce(stream.rows(late[9:], "late", 5), stream.marker(len(late), "late", 5))
    stream.once()
    assert stream.outcomes == [
        *[("slow", "applied"), ("quick", "applied")],
        *[("late", "incomplete"), ("winner", "applied"), ("late", "skipped")],
    ]
    stream.assert_applied(slow, quick, winner)


def test_catch_up_latest_takes_the_newest_complete_snapshot(stream):
    old, newest, cut = history(3)
    stream.produce(stream.counted(old, "old"), stream.counted(newest, "newest", 1), stream.rows(cut, "cut", 2))
    assert "newest would be applied" in stream.once("--catch-up", "latest", "--dry-run").stderr
    stream.once("--catch-up", "latest")
    assert stream.outcomes == [("old", "skipped"), ("newest", "applied")]
    stream.assert_applied(newest)


def test_the_service_times_a_silent_snapshot_out_and_follows_new_partitions(stream):
    from_dead_producer, good = history(2)
    stream.produce(stream.rows(from_dead_producer, "dead"))
    worker = stream.start("--snapshot-timeout", "3s")
    worker.wait_until(lambda: stream.outcomes == [("dead", "incomplete")], "the timeout")
    assert "--snapshot-timeout" in stream.reports[0]["reason"]

    stream.grow()
    stream.produce([record | {"partition": PARTITIONS} for record in stream.counted(good, "good", 1)])
    worker.wait_until(lambda: len(stream.outcomes) == 2, "the next snapshot")
    worker.stop()
    stream.assert_applied(good)


def test_records_with_no_id_are_explained(stream):
    stream.produce(stream.rows(history(1)[0]))
    said = stream.once(expect=3).stderr
    assert "30 records have no header snapcdc.snapshot" in said
    assert "--boundary" in said


def test_an_id_that_differs_from_row_to_row_is_explained(stream):
    stream.produce(stream.rows([{"id": number} for number in range(10_001)]))
    assert "every row of a snapshot needs the same id" in stream.once("--snapshot-id", "field:id", expect=2).stderr


def test_an_aborted_transaction_is_not_input(stream):
    ghost, real = history(2)
    producer = stream.kafka.producer({"transactional.id": stream.name})
    producer.init_transactions()
    for snapshot, table, end in (
        ("real", real, producer.commit_transaction),
        ("ghost", ghost, producer.abort_transaction),
    ):
        producer.begin_transaction()
        for record in stream.counted(table, snapshot):
            producer.produce(stream.name, **record | {"value": record["value"] and json.dumps(record["value"])})
        producer.flush()
        end()
    stream.once()
    assert stream.outcomes == [("real", "applied")]


def test_id_and_count_can_come_from_columns(stream):
    first, cut, third = history(3)
    for second, (table, missing) in enumerate([(first, 0), (cut, 1), (third, 0)]):
        rows = [row | {"at": 1000 + second, "total": len(table)} for row in table[missing:]]
        stream.produce(stream.rows(rows, second=second))
    stream.once("--snapshot-id", "field:at", "--snapshot-rows", "field:total")
    assert stream.outcomes == [("1000", "applied"), ("1001", "incomplete"), ("1002", "applied")]
    stream.assert_applied(first, third)


def test_each_message_can_be_a_table(stream):
    first, second = history(2)
    pages = [{"items": first}, {"error": "try later"}, {"items": second}]
    stream.produce(
        [stream.rows([page], second=index)[0] | {"partition": 2 - index} for index, page in enumerate(pages)]
    )
    stream.once("--boundary", "message", "--rows-at", "items")
    assert stream.outcomes == [("message-2-0", "applied"), ("message-1-0", "rejected"), ("message-0-0", "applied")]
    stream.assert_applied(first, second)


def test_gaps_split_a_backlog_and_a_new_stream_starts_at_its_newest_scan(stream):
    old, newest, whole = history(3)
    gap = ["--boundary", "gap", "--gap", "1s"]
    stream.produce(stream.rows(old), stream.rows(newest, second=10))
    stream.once(*gap)
    assert stream.statuses == ["skipped", "applied"]
    stream.assert_applied(newest)

    # A scan that failed half-way deletes nothing, and it takes two scans to delete a key.
    stream.produce(stream.rows(newest[:9], second=20), stream.rows(newest, second=30), stream.rows(whole, second=40))
    stream.once(*gap)
    assert [report["deleted"] for report in stream.reports[2:]] == [0, 0, 0]
    stream.produce(stream.rows(whole, second=50))
    stream.once(*gap)
    model.assert_table(stream.events, whole, "id")


def test_drain_takes_what_came_since_the_last_run(stream):
    first, second = history(2)
    stream.produce(stream.rows(first))
    stream.once("--boundary", "drain")
    stream.once("--boundary", "drain")
    stream.produce(stream.rows(second, second=1))
    stream.once("--boundary", "drain")
    stream.assert_applied(first, second)


@pytest.mark.parametrize("boundary", ["count", "drain"])
def test_input_lost_to_retention_deletes_nothing(stream, boundary):
    first, lost, last = history(3)
    stream.produce(stream.counted(first, "first"))
    stream.once("--boundary", boundary)
    read = stream.kafka.end_offsets(stream.name)[1]
    stream.produce(stream.counted(lost, "lost", 1))
    stream.expire(1, read + 3)
    assert "removed by retention" in stream.once("--boundary", boundary, expect=3).stderr
    stream.produce(stream.counted(last, "last", 2))
    stream.once("--boundary", boundary)
    assert stream.statuses == ["applied", "incomplete", "applied"]
    stream.assert_applied(first, last)


def test_a_half_published_snapshot_that_retention_took_is_mended_by_the_next(stream):
    lost, last = history(2)
    stream.produce(stream.counted(lost, "lost"))
    stream.once(expect=-signal.SIGKILL, env={"FAULT_TRANSACTION_KEYS": 7, "FAULT_POINT": "publish.committed:2"})
    stream.expire(0, 1)
    stream.produce(stream.counted(last, "last", 1))
    stream.once()
    assert stream.outcomes == [("lost", "incomplete"), ("last", "applied")]
    assert (stream.reports[0]["new"], stream.reports[1]["seq"]) == (14, 2)
    model.assert_table(stream.events, last, "id")


def test_shards_refuse_misplaced_rows_and_a_new_partition_count(stream):
    rows = history(1)[0]
    [marker] = stream.marker(len(rows), "dealt")
    marker["headers"]["snapcdc.partition.rows"] = str(len(rows) // PARTITIONS)
    stream.produce(stream.rows(rows, "dealt"), [marker | {"partition": partition} for partition in range(PARTITIONS)])
    assert "belongs in partition" in stream.once("--shards", "partition", expect=3).stderr
    assert stream.statuses == ["rejected"] * PARTITIONS
    stream.grow()
    assert "4 shards, but it began with 3" in stream.once("--shards", "partition", expect=2).stderr


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--boundary", "gap"], "needs --gap"),
        (["--gap", "5s"], "needs --boundary gap"),
        (["--boundary", "drain"], "needs --once"),
        (["--snapshot-rows", "field:n", "--duplicates", "last"], "needs --duplicates reject"),
        (["--shards", "partition", "--boundary", "message"], "a marker in every partition"),
        (["--shards", "partition", "--normalize", "id=trim"], "alters the key"),
    ],
)
def test_options_that_cannot_work_together_are_refused(snapcdc, broker, name, options, words):
    assert words in snapcdc("run", "-b", broker, "--topic", name, "--key", "id", *options, expect=2).stderr
