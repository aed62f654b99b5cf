"""A polled stream through real faults, each made while a proxy holds a request of an open transaction."""

import os
import random
import signal

import pytest

from services.kafka import QUICK_FAILOVER, Cluster
from support import model
from support.fleet import APP, CONFIG, SMALL_TRANSACTIONS, by_seq
from support.proxy import END_TXN, Proxy
from support.topics import Kafka

ROWS = 400


class Workers:
    def __init__(self, snapcdc, cluster, database, rng):
        self.snapcdc, self.database, self.rng = snapcdc, database, rng
        self.kafka, self.proxy = Kafka(cluster.address()), Proxy(cluster)
        (snapcdc.directory / "fleet.ini").write_text(CONFIG)
        self.run = ["run", "-c", "fleet.ini", "-b", cluster.address("PROXY"), "--source", database.url]
        self.running, self.disks, self.version = {}, {}, 0
        database.run("CREATE TABLE t (id int PRIMARY KEY, v int)")
        self.change()
        for name in ("a", "b"):
            self.start(name)

    def start(self, name, wipe=False):
        self.disks[name] = self.disks.get(name, 0) + wipe
        own = ["--state", f"{name}{self.disks[name]}", "-X", f"client.id={name}"]
        poll = ["--source-table", "t", "--every", "500ms"]
        self.running[name] = self.snapcdc.start(*self.run, *poll, *own, env=SMALL_TRANSACTIONS)

    def change(self):
        """Every row changes, a tenth go, and those that went the last time come back."""
        self.version += 1
        rows = ", ".join(f"({key}, {self.version})" for key in range(ROWS) if key % 10 != self.version % 10)
        self.database.run(f"BEGIN; DELETE FROM t; INSERT INTO t VALUES {rows}; COMMIT")

    def events(self):
        return by_seq(self.kafka.read("t.changes", settle=0.2))

    def await_mirror(self):
        """Replaying fails on an event that is doubled, or that follows a lost one."""
        wanted = model.table_of(self.database.rows("SELECT * FROM t"), "id")
        next(iter(self.running.values())).wait_until(lambda: self.is_applied(wanted), "the table to be mirrored")

    def is_applied(self, wanted):
        reports = self.kafka.events(f"{APP}.reports", settle=0.2)
        return reports and reports[-1]["status"] == "applied" and model.replay(self.events()) == wanted

    def catch(self):
        """Returns the name of a worker that has published part of a poll, and its next commit.

        The poll takes ten transactions, and the one before it may still have one to commit."""
        self.await_mirror()
        self.change()
        self.proxy.trap(END_TXN, skip=self.rng.randrange(3, 7))
        request = self.proxy.held.get(timeout=120)
        return request.client_id, request

    def kill(self, wipe=False):
        name, request = self.catch()
        self.running[name].kill()
        request.release(deliver=self.rng.random() < 0.5)
        self.change()
        self.start(name, wipe)

    def wipe(self):
        self.kill(wipe=True)

    def freeze(self):
        """It wakes with an old reading, after the other has published a newer one."""
        name, request = self.catch()
        self.running[name].signal(signal.SIGSTOP)
        self.change()
        self.await_mirror()
        request.release()
        self.running[name].signal(signal.SIGCONT)


@pytest.mark.parametrize("times", [1, pytest.param(15, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])])
def test_a_worker_lost_in_mid_publish_loses_and_doubles_nothing(snapcdc, lite, tmp_path, request, times):
    seed = int(os.environ.get("TEST_SEED", "1"))
    print(f"seed {seed}")
    cluster = Cluster(tmp_path / "kafka")
    request.addfinalizer(cluster.stop)
    workers = Workers(snapcdc, cluster.start(proxied=True, settings=QUICK_FAILOVER), lite, random.Random(seed))
    request.addfinalizer(workers.proxy.close)
    for fault in [workers.kill, workers.freeze, workers.wipe] * times:
        fault()
    workers.await_mirror()
    for worker in workers.running.values():
        worker.stop()

    reports = workers.kafka.reports(APP)
    assert {report["status"] for report in reports} == {"applied", "incomplete"}
    assert sum(report["new"] + report["changed"] + report["deleted"] for report in reports) == len(workers.events())
    versions = [event["after"]["v"] for event in workers.events() if event["op"] != "deleted"]
    assert versions == sorted(versions)
