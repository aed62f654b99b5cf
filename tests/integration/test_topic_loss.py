"""Topics that are deleted, made again, widened or compacted under a stream."""

import json
import shutil
import signal
import time

import pytest

from support import model, write_jsonl
from support.stream import Stream

STATE_TOPIC = {"cleanup.policy": "compact", "delete.retention.ms": "604800000"}
CRASH_HALF_WAY = {"env": {"FAULT_POINT": "publish.stored", "FAULT_TRANSACTION_KEYS": 10}, "expect": -signal.SIGKILL}


@pytest.fixture
def stream(snapcdc, kafka, name):
    kafka.create_topic(name)
    return Stream(snapcdc, kafka, name, "--key", "id", "--partitions", 1, "--max-deletes", "50%")


def table(size, value):
    return [{"id": key, "v": value} for key in range(size)]


def replayed(stream):
    rows = {}
    for event in stream.events():
        if event["op"] == "deleted":
            rows.pop(event["key"]["id"], None)
        else:
            rows[event["key"]["id"]] = event["after"]
    return [rows[key] for key in sorted(rows)]


def outcomes(stream):
    return [(report["snapshot"], report["status"]) for report in stream.reports()]


def reset(stream, kind):
    stream.control("reset", kind, "--yes", "--wait", "0s")


def drop_anchors(stream):
    """Rewrites the checkpoint as release 1.0 does."""
    last = json.loads(stream.kafka.read(stream.state_topic)[-1].value())
    for member in ("input_anchors", "commands_anchors", "input_remade", "resends", "lost_output"):
        del last[member]
    stream.kafka.produce(stream.state_topic, [{"key": "checkpoint", "value": last}])


# The input


@pytest.mark.parametrize("anchors", ["anchored", "from release 1.0"])
@pytest.mark.parametrize(
    ("size", "partitions"),
    [(30, 2), (40, 2), (90, 2), (90, 1), (90, 3)],
    ids=["shorter", "as long", "longer", "fewer partitions", "more partitions"],
)
def test_a_remade_input_is_read_from_its_start(stream, kafka, size, partitions, anchors):
    kafka.add_partitions(stream.name, 2)
    history = {"mon": table(40, "mon"), "tue": table(size, "tue")}
    stream.send("mon", history["mon"])
    stream.run()
    if anchors != "anchored":
        drop_anchors(stream)
        assert "made again" not in stream.run().stderr
    kafka.remake_topic(stream.name, partitions)
    stream.send("tue", history["tue"])
    if anchors == "anchored":
        assert stream.status()[0]["lag"] == size + partitions
        assert len(stream.run("--dry-run").events) == max(size, 40)
    assert "made again" in stream.run().stderr
    assert "made again" not in stream.run().stderr
    stream.assert_history(history)
    assert outcomes(stream) == [("mon", "applied"), ("tue", "applied")]


@pytest.mark.parametrize("boundary", ["message", "drain", "gap", "fields"])
def test_every_boundary_notices_a_remade_input(stream, kafka, boundary):
    stream.settings += {
        "gap": ["--boundary", "gap", "--gap", "300ms"],
        "fields": ["--snapshot-id", "field:at", "--snapshot-rows", "field:n"],
    }.get(boundary, ["--boundary", boundary])
    for day in ("mon", "tue"):
        kafka.remake_topic(stream.name)
        rows, now = table(5, day), int(time.time() * 1000)
        marks = {"at": 1, "n": 5} if boundary == "fields" else {}  # the producer counts from 1 again
        values = [rows] if boundary == "message" else [row | marks for row in rows]
        kafka.produce(stream.name, [{"value": value, "timestamp": now} for value in values])
        stream.run()
        assert replayed(stream) == rows


def test_a_scan_that_lost_its_start_with_the_topic_deletes_nothing(stream, kafka):
    stream.settings += ["--boundary", "gap", "--gap", "300ms", "--delete-after", 1]

    def scan(rows, **options):
        now = int(time.time() * 1000)
        kafka.produce(stream.name, [{"value": row, "timestamp": now} for row in rows])
        return stream.run(**options)

    scan(table(10, "mon"))
    kafka.remake_topic(stream.name)
    assert "may have been deleted with topic" in scan(table(20, "tue")[2:], expect=3).stderr
    assert replayed(stream) == table(10, "mon")
    scan(table(9, "wed"))
    assert replayed(stream) == table(9, "wed")


def test_each_shard_notices_a_remade_input(stream, kafka):
    stream.settings += ["--shards", "partition"]
    history = {"mon": table(40, "mon"), "tue": table(40, "tue")}
    for day, rows in history.items():
        kafka.remake_topic(stream.name, 3)
        stream.send(day, rows)
        stream.run()
    stream.assert_history(history)
    kafka.remake_topic(stream.name, 2)
    assert "the partition count" in stream.run(expect=2).stderr


def test_a_worker_that_missed_the_deletion_notices_too(stream, kafka):
    history = {"mon": table(20, "mon"), "tue": table(21, "tue"), "wed": table(60, "wed")}
    worker = stream.serve()
    for day, rows in history.items():
        if day != "mon":
            worker.signal(signal.SIGSTOP)
            kafka.remake_topic(stream.name)
        stream.send(day, rows)
        worker.signal(signal.SIGCONT)
        stream.await_report(worker, day)
    stream.assert_history(history)
    assert outcomes(stream) == [(day, "applied") for day in history]


def test_retention_is_not_taken_for_a_new_topic(stream, kafka):
    stream.send("mon", table(5, "mon"))
    stream.run()
    kafka.delete_records(stream.name)
    stream.send("tue", table(5, "tue"))
    assert "warning" not in stream.run().stderr
    assert replayed(stream) == table(5, "tue")


def test_a_held_snapshot_that_went_with_its_topic_cannot_be_approved(stream, kafka):
    stream.send("mon", table(40, "mon"))
    stream.send("few", table(5, "few"))
    stream.run(expect=4)
    kafka.remake_topic(stream.name)
    stream.send("tue", table(60, "tue"))
    stream.control("approve", "few", "--wait", "0s")
    stream.run()
    assert outcomes(stream)[1:] == [("few", "held"), ("few", "incomplete"), ("tue", "applied")]
    assert replayed(stream) == table(60, "tue")


def test_a_half_published_snapshot_is_not_finished_from_another_topic(stream, kafka):
    stream.settings += ["--boundary", "drain"]
    kafka.produce(stream.name, [{"value": row} for row in table(40, "mon")])
    stream.run(**CRASH_HALF_WAY)
    kafka.remake_topic(stream.name)
    kafka.produce(stream.name, [{"value": row} for row in table(45, "tue")])
    stream.run()
    assert [status for _, status in outcomes(stream)] == ["incomplete", "applied"]
    assert replayed(stream) == table(45, "tue")


@pytest.mark.parametrize(
    ("boundary", "checked", "ran"), [("count", 2, 0), ("drain", 2, 2), ("gap --gap 1s", 2, 2), ("message", 0, 0)]
)
def test_a_compacted_input(stream, kafka, boundary, checked, ran):
    kafka.remake_topic(stream.name, config={"cleanup.policy": "compact,delete"})
    options = ["--boundary", *boundary.split()]
    for result in (stream.control("check", "-k", "id", *options, expect=checked), stream.run(*options, expect=ran)):
        assert ("is compacted" in result.stderr) == bool(checked)


# The change topic


@pytest.mark.parametrize("loss", ["deleted", "made again", "half published"])
def test_a_lost_change_topic_stops_the_stream_until_a_reset(stream, kafka, loss):
    stream.send("mon", table(40, "mon"))
    stream.run(**CRASH_HALF_WAY if loss == "half published" else {})
    kafka.delete_topic(stream.output)
    if loss == "made again":
        kafka.create_topic(stream.output, 2)
    rows = table(39, "mon")
    stream.send("tue", rows)
    assert "reset --resync" in stream.control("check", "-k", "id", expect=5).stderr
    assert "reset --resync" in stream.run(expect=5).stderr
    assert stream.events() == []

    # Another writer makes the topic as long as it was.
    kafka.produce(stream.output, [{"key": "other", "partition": 0}] * 50)
    assert "reset --resync" in stream.run(state="other disk", expect=5).stderr
    assert stream.output in stream.control("status").stderr
    reset(stream, "--resync")
    stream.run()
    assert replayed(stream) == rows
    assert outcomes(stream) == [("mon", "incomplete" if loss == "half published" else "applied"), ("tue", "applied")]
    ends = stream.reports()[-1]["end_offsets"][stream.output]
    assert ends == {str(record.partition()): record.offset() + 1 for record in kafka.read(stream.output)}


@pytest.mark.parametrize(
    ("options", "instead"),
    [
        (["--delete-after", 2], []),
        (["--delete-after", "never", "--keep", "rows"], []),
        (["--bad-rows", "skip", "--type", "v=number"], [{"id": 4, "v": "many"}]),
    ],
    ids=["absent", "never deleted", "bad row"],
)
def test_a_row_that_the_resync_spared_reaches_the_new_topic_when_it_returns(stream, kafka, options, instead):
    stream.settings += options
    stream.send("mon", table(5, 1))
    stream.run()
    kafka.delete_topic(stream.output)
    reset(stream, "--resync")
    stream.send("tue", table(4, 1) + instead)
    stream.run()
    for day in ("wed", "thu"):
        stream.send(day, table(5, 1))
    stream.run(state="other disk")
    assert [event["snapshot"] for event in stream.events()] == ["tue"] * 4 + ["wed"]
    assert replayed(stream) == table(5, 1)


def test_a_worker_does_not_go_on_in_a_remade_change_topic(stream, kafka):
    stream.send("mon", table(5, "mon"))
    worker = stream.serve()
    stream.await_report(worker, "mon")
    kafka.remake_topic(stream.output)
    stream.send("tue", table(50, "mon"))
    assert worker.wait() == 5
    assert "reset --resync" in worker.log
    assert stream.events() == []


def test_a_change_topic_that_is_no_longer_used_may_go(stream, kafka):
    stream.send("mon", table(5, "mon"))
    stream.run()
    reset(stream, "--resync")
    kafka.delete_topic(stream.output)
    stream.send("tue", table(5, "tue"))
    assert "lost" not in stream.run("--output-topic", f"{stream.name}.v2").stderr


@pytest.mark.parametrize("remade", [False, True], ids=["deleted", "made again"])
def test_capture_warns_of_a_lost_change_topic(snapcdc, kafka, name, remade):
    def capture(value):
        file = write_jsonl(snapcdc.directory / "rows.jsonl", table(5, value))
        return snapcdc("capture", file, "-k", "id", "--state", "s", "-b", kafka.address, "--output-topic", name).stderr

    assert "resync" not in capture("mon") + capture("tue")
    (kafka.remake_topic if remade else kafka.delete_topic)(name)
    assert "reset --resync" in capture("wed")


# The app's own topics


@pytest.mark.parametrize("anchors", ["anchored", "from release 1.0"])
def test_a_remade_commands_topic_is_read_from_its_start(stream, kafka, anchors):
    for number in (1, 2):
        reset(stream, "--resync")
        stream.send(f"s{number}", table(5, "same"))
        stream.run()
        assert len(stream.events()) == 5 * number
        if anchors != "anchored":
            drop_anchors(stream)
        stream.run()
        assert stream.status()[0]["reset"] is None
        kafka.delete_topic(f"{stream.name}.commands")


def test_a_stream_that_is_started_over_obeys_only_new_commands(stream, kafka):
    def start_over():
        kafka.delete_topic(stream.state_topic)
        kafka.remake_topic(stream.name)
        shutil.rmtree(stream.snapcdc.directory / "state")

    reset(stream, "--baseline")
    stream.send("mon", table(5, "mon"))
    stream.run()
    start_over()
    stream.send("tue", table(5, "tue"))
    stream.run()
    start_over()
    reset(stream, "--baseline")
    stream.send("wed", table(5, "wed"))
    stream.run()
    model.assert_history(stream.events(), {"tue": table(5, "tue")}, "id")


def test_a_worker_does_not_go_on_in_a_remade_state_topic(stream, kafka):
    stream.send("mon", table(5, "mon"))
    worker = stream.serve()
    stream.await_report(worker, "mon")
    worker.signal(signal.SIGSTOP)
    kafka.remake_topic(stream.state_topic, config=STATE_TOPIC)
    stream.send("tue", table(50, "mon"))
    worker.signal(signal.SIGCONT)
    assert worker.wait() == 5
    assert f"topic {stream.state_topic} has none" in worker.log
    assert replayed(stream) == table(5, "mon")


def test_a_store_from_before_a_stream_was_started_over_is_rebuilt(stream, kafka):
    stream.send("mon", table(5, "mon"))
    stream.run(state="old")
    kafka.delete_topic(stream.state_topic)
    kafka.remake_topic(stream.name)
    stream.send("tue", table(5, "tue"))
    stream.run(state="new")
    stream.send("wed", table(5, "mon"))
    assert "rebuilding" in stream.run(state="old").stderr
    assert replayed(stream) == table(5, "mon")


def test_a_worker_makes_its_reports_and_commands_topics_again(stream, kafka):
    stream.send("mon", table(5, "mon"))
    worker = stream.serve()
    stream.await_report(worker, "mon")
    stream.control("reset", "--resync", "--yes")
    kafka.delete_topic(f"{stream.name}.reports")
    kafka.delete_topic(f"{stream.name}.commands")
    stream.control("reset", "--refill", "--yes", "--wait", "2m")
    stream.send("tue", table(5, "mon"))
    assert stream.await_report(worker, "tue")["deleted"] == 5


# tail


def test_tail_follows_added_partitions_and_stops_in_a_remade_topic(stream, kafka, snapcdc):
    stream.send("mon", table(5, "mon"))
    stream.run()
    tail = snapcdc.start("tail", "-b", kafka.address, "-t", stream.output, "-f", "json")
    kafka.add_partitions(stream.output, 3)
    stream.send("tue", table(30, "tue"))
    stream.run()
    tail.wait_until(lambda: tail.log.count('"op"') == 35)
    tail.signal(signal.SIGSTOP)
    events = [{"value": event, "partition": partition} for event in stream.events() for partition in range(3)]
    kafka.remake_topic(stream.output, 3)
    kafka.produce(stream.output, events)
    tail.signal(signal.SIGCONT)
    assert tail.wait() == 5
    assert "was deleted or cut back" in tail.log
