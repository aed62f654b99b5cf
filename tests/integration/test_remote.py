"""`status`, `held`, `approve` and `reset` for a stream in Kafka, with no access to the worker's disk."""

import json
import random
from collections import Counter

import pytest

from support import model
from support.stream import Stream

TABLE = model.random_table(300, random.Random(1))


@pytest.fixture
def stream(snapcdc, kafka, name):
    return Stream(snapcdc, kafka, name)


def ops(stream, snapshot):
    return [event["op"] for event in stream.events() if event["snapshot"] == snapshot]


def test_an_operators_bad_day(stream):
    stream.send("monday", TABLE, "--partitions", 2)
    worker = stream.serve()
    stream.await_report(worker, "monday")

    stream.send("cut", TABLE[:100])
    stream.await_report(worker, "cut", "held")
    assert [(shard["phase"], shard["keys"], shard["held"]["snapshot"]) for shard in stream.status()] == [
        ("held", 300, "cut")
    ]
    assert "cut" in stream.control("held").stdout
    shown = stream.control("held", "--events", "--key", "id").events
    assert sorted((event["op"], event["key"]["id"]) for event in shown) == [("deleted", n) for n in range(100, 300)]

    assert "299" in stream.control("held", "--events", "--key", "id", "-f", "table").stdout

    healed = model.evolve(TABLE, random.Random(2))
    stream.send("tuesday", healed)
    stream.await_report(worker, "tuesday")
    assert json.loads(stream.control("held", "--json").stdout) == []
    stream.control("approve", "--yes", expect=3)

    stream.send("purge", healed[:50])
    stream.await_report(worker, "purge", "held")
    assert "purge" in stream.control("approve", "cut", "--yes", expect=3).stderr
    assert stream.control("approve", expect=None).returncode != 0, "nobody confirmed"
    assert not ops(stream, "purge")
    assert "carried out" in stream.control("approve", "purge", "--yes").stderr
    stream.assert_history({"monday": TABLE, "tuesday": healed, "purge": healed[:50]})

    worker.stop()
    assert "took over" not in worker.log
    stream.run(state="other")
    stream.assert_history({"monday": TABLE, "tuesday": healed, "purge": healed[:50]})


def test_with_no_worker_an_approval_waits_for_the_next_run(stream):
    stream.send("s1", TABLE)
    stream.send("s2", TABLE[:10])
    stream.run(expect=4)
    assert "left for the next run" in stream.control("approve", "--yes").stderr
    assert not ops(stream, "s2")
    stream.run()
    stream.assert_history({"s1": TABLE, "s2": TABLE[:10]})


def test_an_approval_does_not_release_a_different_snapshot(stream):
    stream.send("s1", TABLE)
    stream.send("s2", TABLE[:10])
    stream.run(expect=4)
    stream.control("approve", "--yes")
    stream.send("s3", [])
    stream.run(expect=4)
    assert not ops(stream, "s3")


def test_every_shard_of_a_held_snapshot_is_approved(stream):
    stream.send("s1", TABLE, "--partitions", 2)
    stream.send("s2", TABLE[:20])
    worker = stream.serve("--shards", "partition")
    worker.wait_until(lambda: len(stream.reports(status="held")) == 2)
    assert len(stream.control("held", "--events", "--key", "id", "--shards", "partition").events) == 280
    stream.control("approve", "s2", "--yes")
    stream.assert_history({"s1": TABLE, "s2": TABLE[:20]})


@pytest.mark.parametrize(
    ("reset", "wanted"),
    [("--baseline", {}), ("--resync", {"deleted": 5, "new": 295}), ("--refill", {"deleted": 300, "new": 295})],
)
def test_a_reset_changes_the_next_snapshot_and_allows_new_settings(stream, reset, wanted):
    stream.send("s1", TABLE)
    stream.run()
    stream.send("s2", TABLE[5:])
    stream.control("reset", reset)
    stream.run("--hash", "xxh128", expect=2)

    stream.control("reset", reset, "--yes")
    stream.send("s3", TABLE[6:])
    stream.run("--hash", "xxh128")
    assert Counter(ops(stream, "s2")) == wanted
    assert ops(stream, "s3") == ["deleted"]


def test_a_running_worker_takes_a_reset(stream):
    stream.send("s1", TABLE)
    worker = stream.serve()
    stream.await_report(worker, "s1")
    assert "carried out" in stream.control("reset", "--resync", "--yes").stderr
    assert stream.status()[0]["reset"] == "resync"
    stream.send("s2", TABLE)
    stream.await_report(worker, "s2")
    assert ops(stream, "s2") == ["new"] * 300


def test_status_shows_lag_and_creates_nothing(stream, kafka):
    assert "neither" in stream.control("status").stderr
    stream.send("s1", TABLE)
    assert [shard["phase"] for shard in stream.status()] == ["new"]
    assert not kafka.partitions(stream.state_topic)
    stream.run()
    stream.send("s2", TABLE)
    (shard,) = stream.status()
    assert (shard["seq"], shard["keys"], shard["lag"]) == (1, 300, 301)
    assert stream.name in stream.control("status").stdout
