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

from services.kafka import QUICK_FAILOVER, Cluster
from support.fleet import Fleet, Table
from support.proxy import ADD_PARTITIONS_TO_TXN, END_TXN, PRODUCE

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
}
LONG = {
    Faults.kill_worker: 50,
    Faults.kill_worker_at_random: 35,
    Faults.wipe_disk: 35,
    Faults.freeze_worker: 25,
    Faults.fill_disk: 20,
    Faults.delay_commit: 25,
    Faults.kill_broker: 15,
}


@pytest.mark.parametrize(
    ("nodes", "mix"),
    [
        pytest.param(1, SHORT, id="one broker"),
        # Out of CI while the stall that docs/guarantee.md describes is unexplained.
        pytest.param(1, SHORT | {Faults.kill_broker: 1}, id="the only broker killed", marks=pytest.mark.slow),
        pytest.param(3, LONG, id="three brokers", marks=[pytest.mark.slow, pytest.mark.timeout(7200)]),
    ],
)
def test_no_change_is_lost_doubled_or_invented(snapcdc, tmp_path, request, nodes, mix):
    seed = int(os.environ.get("TEST_SEED", "1"))
    print(f"seed {seed}")
    rng = random.Random(seed)
    streams = [Table("plain"), Table("patient", "keep = rows", delete_after=2), Table("sharded", shards=3)]
    cluster = Cluster(tmp_path / "kafka")
    request.addfinalizer(cluster.stop)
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
