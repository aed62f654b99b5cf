"""Three workers on a cluster of their own, the snapshots they are fed, and the check of what they published."""

import heapq
import itertools
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from . import model, wait_until, write_jsonl
from .disk import SmallDisk
from .proxy import Proxy
from .topics import Kafka

APP = "fleet"
PATIENCE = 300  # seconds; only a hang should reach it

# A test build reads this. It makes every snapshot span several transactions, as a large one does.
SMALL_TRANSACTIONS = {"FAULT_TRANSACTION_KEYS": 40}

CONFIG = f"""
app = {APP}
key = id
partitions = 3
max-deletes = 100%
threads = 1

[kafka]
session.timeout.ms = 3000
heartbeat.interval.ms = 300
socket.timeout.ms = 3000
transaction.timeout.ms = 20000
reconnect.backoff.max.ms = 500
"""


@dataclass
class Table:
    """A stream's settings, and the snapshots sent to it."""

    name: str
    settings: str = ""
    shards: int = 1
    delete_after: int = 1
    snapshots: dict = field(default_factory=dict)

    def section(self):
        shards = "partition" if self.shards > 1 else "topic"
        return f"[stream {self.name}]\nshards = {shards}\ndelete-after = {self.delete_after}\n{self.settings}\n"

    def next_snapshot(self, rng):
        last = next(reversed(self.snapshots.values()), None)
        rows = model.evolve(last, rng, changed=0.35) if last else model.random_table(300 * self.shards, rng)
        snapshot = f"s{len(self.snapshots) + 1}"
        self.snapshots[snapshot] = rows
        return snapshot, rows

    def visible_history(self):
        """What a consumer holds after each snapshot: a row outlives `delete_after - 1` absences."""
        tables = list(self.snapshots.values())
        history = {}
        for end, snapshot in enumerate(self.snapshots, 1):
            recent = tables[max(0, end - self.delete_after) : end]
            history[snapshot] = list({row["id"]: row for rows in recent for row in rows}.values())
        return history


class Seat:
    """A machine: its disk, and the worker now running on it."""

    def __init__(self, name, snapcdc, arguments):
        self.disk = SmallDisk(snapcdc.directory / name)
        self._snapcdc = snapcdc
        self._arguments = [*arguments, "--state", self.disk.mount_point, "-X", f"client.id={name}"]
        self.start()

    def start(self):
        self.worker = self._snapcdc.start(*self._arguments, prefix=self.disk.prefix, env=SMALL_TRANSACTIONS)


class Fleet:
    def __init__(self, snapcdc, cluster, streams, rng):
        self.cluster, self.streams, self.rng = cluster, streams, rng
        self.kafka = Kafka(cluster.address())
        self.proxy = Proxy(cluster)
        self._snapcdc = snapcdc
        self._reports = []
        self._follower = None
        for stream in streams:
            self.kafka.create_topic(stream.name, partitions=3)
        config = snapcdc.directory / "fleet.ini"
        config.write_text(CONFIG + "".join(stream.section() for stream in streams))
        run = ["run", "--config", config, "-b", cluster.address("PROXY")]
        self.seats = {name: Seat(name, snapcdc, run) for name in ("worker-a", "worker-b", "worker-c")}

    def close(self):
        for seat in self.seats.values():
            seat.worker.kill()
            seat.disk.close()
        self.proxy.close()
        if self._follower:
            self._follower.close()

    def feed(self, streams):
        """Sends the next snapshot of each stream. These go straight to the brokers, not through the proxy."""
        commands = []
        for stream in streams:
            snapshot, rows = stream.next_snapshot(self.rng)
            file = write_jsonl(self._snapcdc.directory / f"{stream.name}.jsonl", rows)
            target = ["-b", self.kafka.address, "--topic", stream.name, "--broker-timeout", f"{PATIENCE}s"]
            commands.append(["send", file, "--id", snapshot, "--key", "id", *target])
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda command: self._snapcdc(*command, timeout=PATIENCE), commands))

    def wait_until(self, condition, what):
        def met():
            for seat in self.seats.values():
                assert seat.worker.running, f"exit {seat.worker.process.returncode}:\n{seat.worker.log[-4000:]}"
            return condition()

        return wait_until(met, what, PATIENCE)

    def caught_up(self):
        """Whether every shard has applied every snapshot sent."""
        self._follow_reports()
        applied = Counter(report["stream"] for report in self._reports)
        return all(applied[stream.name] >= len(stream.snapshots) * stream.shards for stream in self.streams)

    def verify(self):
        """Each snapshot was applied once, and each change published once. Returns the number of events."""
        total = 0
        for stream in self.streams:
            reports = self.kafka.reports(APP, stream=stream.name)
            for shard in range(stream.shards):
                got = [(r["seq"], r["snapshot"], r["status"]) for r in reports if r["shard"] == shard]
                assert got == [(seq, snapshot, "applied") for seq, snapshot in enumerate(stream.snapshots, 1)]
            records = self.kafka.read(f"{stream.name}.changes", settle=60)
            events = [json.loads(record.value()) for record in records]
            model.assert_history(by_seq(records), stream.visible_history(), "id")
            if stream.shards == 1:
                _verify_end_offsets(records, events, reports)
            total += len(events)
        return total

    def _follow_reports(self):
        topic = f"{APP}.reports"
        if not self._follower:
            if not (partitions := self.kafka.partitions(topic)):
                return
            self._follower = Consumer(self.kafka.settings | {"group.id": "tests", "enable.auto.commit": False})
            self._follower.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])
        for record in self._follower.consume(1000, 0):
            if not record.error():
                self._reports.append(json.loads(record.value()))
                assert self._reports[-1]["status"] == "applied", self._reports[-1]


def by_seq(records):
    """The events in each partition's order. A key moves when partitions are added, so `seq` interleaves them."""
    partitions = itertools.groupby(records, lambda record: record.partition())
    events = [[json.loads(record.value()) for record in group] for _, group in partitions]
    return list(heapq.merge(*events, key=lambda event: event["seq"]))


def _verify_end_offsets(records, events, reports):
    """A report's end_offsets lie after every event of its snapshot, and before every event of the next."""
    for record, event in zip(records, events, strict=True):

        def end(seq, record=record):
            return reports[seq - 1]["end_offsets"].get(record.topic(), {}).get(str(record.partition()), 0)

        assert (end(event["seq"] - 1) if event["seq"] > 1 else 0) <= record.offset() < end(event["seq"]), event
