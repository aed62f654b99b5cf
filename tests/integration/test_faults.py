"""Exactly once through real faults. TEST_SEED picks another history and order of faults.

A proxy holds one request of a transaction while the fault is made, so that faults land in the middle of
publishing and not, as by chance they would, between snapshots.
"""

import os
import random
import re
import signal
import time
from collections import Counter

import pytest
from confluent_kafka import Producer

from services.kafka import QUICK_FAILOVER, Cluster
from support import write_jsonl
from support.fleet import APP, Fleet, Table
from support.proxy import ADD_PARTITIONS_TO_TXN, END_TXN, PRODUCE, Proxy
from support.topics import Kafka

ANY_STEP = [ADD_PARTITIONS_TO_TXN, PRODUCE, END_TXN]


class Faults:
    def __init__(self, fleet):
        self.fleet, self.rng = fleet, fleet.rng

    def catch(self, steps):
        """Gives the workers work, and returns a request held in mid-transaction with its sender's seat."""
        fleet = self.fleet
        fleet.proxy.trap(self.rng.choice(steps), skip=self.rng.randrange(4))
        fleet.feed(self.rng.sample(fleet.streams, 2))
        fleet.wait_until(lambda: not fleet.proxy.held.empty(), "a transaction")
        request = fleet.proxy.held.get()
        return request, fleet.seats[request.client_id]

    def kill_worker(self, wipe=False):
        request, seat = self.catch(ANY_STEP)
        seat.worker.kill()
        request.release(deliver=self.rng.random() < 0.6)
        if wipe:
            seat.disk.wipe()
        seat.start()

    def wipe_disk(self):
        self.kill_worker(wipe=True)

    def kill_worker_at_random(self):
        """Reaches what the proxy cannot: reading, restoring and the local commit."""
        self.fleet.feed(self.rng.sample(self.fleet.streams, 2))
        time.sleep(self.rng.random() ** 3)
        seat = self.rng.choice(list(self.fleet.seats.values()))
        seat.worker.kill()
        seat.start()

    def freeze_worker(self):
        request, seat = self.catch(ANY_STEP)
        seat.worker.signal(signal.SIGSTOP)
        late = self.rng.random() < 0.5
        if not late:
            request.release()
        self.fleet.feed(self.fleet.streams)
        self.fleet.wait_until(self.fleet.caught_up, "the others to take over from a frozen worker")
        request.release()
        seat.worker.signal(signal.SIGCONT)

    def fill_disk(self):
        request, seat = self.catch([END_TXN])
        logged = len(seat.worker.log)
        seat.disk.fill()
        request.release()

        def noticed():
            # A store may have free pages, and a small snapshot may need no file.
            if self.fleet.caught_up():
                self.fleet.feed(self.fleet.streams)
            return re.search("space|disk is full", seat.worker.log[logged:])

        self.fleet.wait_until(noticed, "the worker to say that its disk is full")
        seat.disk.make_room()

    def delay_commit(self):
        """The commit reaches the broker after its sender has stopped waiting, and has had time to go on."""
        request, _ = self.catch([END_TXN])
        self.fleet.feed(self.fleet.streams)
        self.fleet.wait_until(request.abandoned, "a commit to time out")
        time.sleep(self.rng.random() ** 2)
        request.release()

    def kill_broker(self):
        """Later faults go on while it comes back. Only the next kill waits, so that a majority stays up."""
        cluster = self.fleet.cluster
        self.fleet.wait_until(self.cluster_is_whole, "every replica to be in sync")
        request, _ = self.catch(ANY_STEP)
        node = self.rng.randrange(len(cluster.ports))
        request.release()
        cluster.node(node).kill()
        cluster.launch(node)

    def settle(self):
        """What a deleted topic held is lost, so nothing may be waiting in it."""
        self.fleet.wait_until(self.cluster_is_whole, "every replica to be in sync")
        self.fleet.wait_until(self.fleet.caught_up, "the workers to catch up")

    def remake_topics(self):
        """One worker sleeps through it, and finds the new topics about as long as the old."""
        fleet = self.fleet
        self.settle()
        sleeper = self.rng.choice(list(fleet.seats.values())).worker
        sleeper.signal(signal.SIGSTOP)
        for stream in fleet.streams:
            fleet.kafka.remake_topic(stream.name, stream.shards if stream.shards > 1 else self.rng.randint(1, 4))
        fleet.kafka.remake_topic(f"{APP}.commands")
        fleet.feed(fleet.streams)
        sleeper.signal(signal.SIGCONT)

    def add_partitions(self):
        """To a change topic in the middle of a transaction, and to an input between two snapshots."""
        kafka = self.fleet.kafka
        self.settle()
        request, _ = self.catch([PRODUCE])
        for stream in self.fleet.streams:
            for topic in [f"{stream.name}.changes", *([stream.name] if stream.shards == 1 else [])]:
                kafka.add_partitions(topic, len(kafka.partitions(topic)) + 1)
        request.release()

    def cluster_is_whole(self):
        cluster = self.fleet.cluster
        if not all(cluster.is_ready(node) for node in range(len(cluster.ports))):
            return False
        topics = self.fleet.kafka.admin.list_topics(timeout=60).topics.values()
        return all(len(p.isrs) == len(p.replicas) for topic in topics for p in topic.partitions.values())


SHORT = {
    Faults.kill_worker: 2,
    Faults.kill_worker_at_random: 1,
    Faults.wipe_disk: 1,
    Faults.freeze_worker: 1,
    Faults.fill_disk: 1,
    Faults.delay_commit: 1,
    Faults.kill_broker: 1,
    Faults.remake_topics: 1,
    Faults.add_partitions: 1,
}
LONG = {
    Faults.kill_worker: 50,
    Faults.kill_worker_at_random: 35,
    Faults.wipe_disk: 35,
    Faults.freeze_worker: 25,
    Faults.fill_disk: 20,
    Faults.delay_commit: 25,
    Faults.kill_broker: 15,
    Faults.remake_topics: 10,
    Faults.add_partitions: 5,
}


@pytest.fixture
def cluster(tmp_path):
    """Not yet started. pytest shows the brokers' complaints only for a test that failed."""
    cluster = Cluster(tmp_path / "kafka")
    yield cluster
    for log in sorted(cluster.directory.glob("node*/*log")):
        print(f"--- {log}", *re.findall(".*(?:WARN|ERROR).*", log.read_text(errors="replace"))[-30:], sep="\n")
    cluster.stop()


@pytest.mark.parametrize(
    ("nodes", "mix"),
    [
        pytest.param(1, SHORT, id="one broker"),
        pytest.param(3, LONG, id="three brokers", marks=[pytest.mark.slow, pytest.mark.timeout(7200)]),
    ],
)
def test_no_change_is_lost_doubled_or_invented(snapcdc, cluster, request, nodes, mix):
    seed = int(os.environ.get("TEST_SEED", "1"))
    print(f"seed {seed}")
    rng = random.Random(seed)
    streams = [Table("plain"), Table("patient", "keep = rows", delete_after=2), Table("sharded", shards=3)]
    cluster.start(nodes, proxied=True, settings=QUICK_FAILOVER)
    fleet = Fleet(snapcdc, cluster, streams, rng)
    request.addfinalizer(fleet.close)
    faults, schedule, started = Faults(fleet), list(Counter(mix).elements()), time.monotonic()
    rng.shuffle(schedule)
    fleet.feed(streams)
    fleet.wait_until(fleet.caught_up, "the first snapshots")

    for number, fault in enumerate(schedule, 1):
        print(f"{time.strftime('%T')} fault {number}: {fault.__name__}", flush=True)
        fault(faults)
        # Most faults strike while the workers still recover from the last, but a backlog is kept short.
        if number % 4 == 0:
            fleet.wait_until(fleet.caught_up, "the workers to catch up")

    fleet.feed(streams)
    fleet.wait_until(fleet.caught_up, "the last snapshots")
    for seat in fleet.seats.values():
        seat.worker.stop()
    events, snapshots = fleet.verify(), sum(len(stream.snapshots) for stream in streams)
    print(f"{len(schedule)} faults, {snapshots} snapshots, {events} events in {time.monotonic() - started:.0f} s")


@pytest.mark.slow
def test_a_stalled_reading_is_named_and_ends(snapcdc, cluster, request, tmp_path):
    kafka, proxy = Kafka(cluster.start(proxied=True).address()), Proxy(cluster)
    request.addfinalizer(proxy.close)
    run = ["run", "-b", cluster.address("PROXY"), "-t", "t", "-k", "id", "--app", "a", "--state", "state"]

    def send(snapshot):
        file = write_jsonl(tmp_path / "rows.jsonl", [{"id": 1, "name": snapshot}])
        snapcdc("send", file, "-b", kafka.address, "-t", "t", "-k", "id", "--id", snapshot, "--partitions", 1)

    send("first")
    worker = snapcdc.start(*run, "--broker-timeout", "5s")
    worker.wait_for_log("first applied")
    proxy.starve_consumers()
    send("second")
    worker.wait_for_log("second applied")
    assert re.search(r"topic t partition 0 offset \d+: Kafka did not answer within 5 s", worker.log)
    worker.stop()

    stranger = Producer(kafka.settings | {"transactional.id": "stranger", "transaction.timeout.ms": 300_000})
    stranger.init_transactions()
    stranger.begin_transaction()
    stranger.produce("a.t.state", key="key", value="value", partition=0)
    stranger.flush()
    send("third")
    worker = snapcdc.start(*run)
    worker.wait_for_log("topic a.t.state partition 0: waiting for an open transaction at offset")
    assert "third applied" not in worker.log
    stranger.abort_transaction()
    worker.wait_for_log("third applied")
    assert [report["snapshot"] for report in kafka.reports("a")] == ["first", "second", "third"]
