"""`send`, and `capture --output-topic`, as another program sees their records."""

import json
import random
import signal
from collections import Counter

import pytest

from support import free_port, model, write_csv, write_jsonl
from support.stream import Stream


@pytest.fixture
def stream(snapcdc, kafka, name):
    return Stream(snapcdc, kafka, name)


def split(records):
    return [r for r in records if r.value() is not None], [r for r in records if r.value() is None]


def header(record, name):
    return dict(record.headers())[f"snapcdc.{name}"].decode()


def test_rows_go_where_java_puts_them_in_input_order_and_markers_count_them(stream, kafka):
    table = model.random_table(20000, random.Random(1))
    stream.send("monday", table, "--partitions", 3, "--as-of", "2026-03-01")
    records = kafka.read(stream.name)
    rows, markers = split(records)

    twin, placed = kafka.create_topic(partitions=3), {}
    producer = kafka.producer({"partitioner": "murmur2_random"})
    for row in rows:
        producer.produce(twin, key=row.key(), on_delivery=lambda _, sent: placed.update({sent.key(): sent.partition()}))
    producer.flush()
    assert {row.key(): row.partition() for row in rows} == placed

    assert model.table_of([json.loads(row.value()) for row in rows], "id") == model.table_of(table, "id")
    assert [marker.partition() for marker in markers] == [0, 1, 2]
    for marker in markers:
        own = [row for row in rows if row.partition() == marker.partition()]
        ids = [json.loads(row.key())["id"] for row in own]
        assert ids == sorted(ids)
        assert marker.offset() > own[-1].offset()
        assert (header(marker, "rows"), header(marker, "partition.rows")) == ("20000", str(len(own)))
        assert header(marker, "as-of") == "1772323200000"
        assert {column["name"] for column in json.loads(header(marker, "columns"))} == set(table[0])
    assert len({(header(record, "snapshot"), header(record, "attempt")) for record in records}) == 1


def test_each_send_has_a_new_attempt_and_later_timestamps(stream, kafka):
    for _ in range(3):
        stream.send("same", [{"id": 1}])
    rows, markers = split(kafka.read(stream.name))
    assert len({header(row, "attempt") for row in rows}) == 3
    assert all(marker.timestamp()[1] < row.timestamp()[1] for marker, row in zip(markers, rows[1:], strict=False))


def test_rows_without_a_key_have_no_record_key(stream, kafka):
    stream.send("s", [{"v": 1}, {"v": 1}], key=())
    rows, markers = split(kafka.read(stream.name))
    assert [(row.key(), row.value()) for row in rows] == [(None, b'{"v":1}')] * 2
    assert header(markers[0], "rows") == "2"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("id,v\n1,a\n1,b\n", "duplicate"),
        ('id,v\n1,a\n2,"cut', "quote"),
        ("id,v\n1,a\n2," + "x" * 30000 + "\n", "line 3"),
    ],
    ids=["a repeated key", "a cut file", "a row too large for the topic"],
)
def test_a_bad_extract_gets_no_marker(stream, snapcdc, kafka, text, words):
    kafka.create_topic(stream.name, config={"max.message.bytes": "20000"})
    result = snapcdc("send", "-", "--key", "id", *stream.where, input=text, expect=3)
    assert words in result.stderr
    assert not split(kafka.read(stream.name))[1]


def test_a_send_that_dies_before_its_markers_is_never_applied(stream):
    stream.send("dead", [{"id": 1}, {"id": 2}], env={"FAULT_POINT": "send.rows"}, expect=-signal.SIGKILL)
    stream.send("good", [{"id": 2}])
    stream.run()
    stream.assert_history({"good": [{"id": 2}]})
    assert {r["snapshot"]: r["status"] for r in stream.reports()} == {"dead": "incomplete", "good": "applied"}


def test_batches_keep_within_a_small_topic_limit(stream, kafka):
    kafka.create_topic(stream.name, config={"max.message.bytes": "5000"})
    kafka.create_topic(stream.output, config={"max.message.bytes": "5000"})
    table = model.random_table(1000, random.Random(2))
    stream.send("s", table)
    stream.run()
    stream.assert_history({"s": table})


def test_a_header_alone_is_an_empty_table_that_keeps_its_columns(stream, snapcdc, kafka):
    snapcdc("send", "-", "--key", "id", *stream.where, input="id,pay\n")
    (marker,) = kafka.read(stream.name)
    assert header(marker, "rows") == "0"
    assert [column["name"] for column in json.loads(header(marker, "columns"))] == ["id", "pay"]


def test_unfit_topics_are_refused(stream, kafka):
    assert "does not exist" in stream.send("s", [{"id": 1}], "--no-create-topics", expect=2).stderr
    assert not kafka.partitions(stream.name)
    kafka.create_topic(stream.name, config={"cleanup.policy": "compact"})
    assert "compacted" in stream.send("s", [{"id": 1}], expect=2).stderr


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("acks=1", "acks cannot be set"),
        ("topic.partitioner=random", "cannot be set"),
        ("isolation.level=read_uncommitted", "aborted records"),
        ("max.poll.records=5", "not of the Java client"),
    ],
)
def test_properties_that_would_break_the_promise_are_refused(stream, setting, words):
    assert words in stream.send("s", [{"id": 1}], "-X", setting, expect=2).stderr


def test_other_properties_pass_through(stream):
    table = model.random_table(500, random.Random(3))
    result = stream.send("s", table, "-X", "acks=all", "-X", "compression.type=zstd", "-X", "debug=msg")
    assert "zstd" in result.stderr
    stream.run()
    stream.assert_history({"s": table})


def test_a_broker_that_is_down_is_named_without_a_flood(snapcdc, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    file = write_jsonl(tmp_path / "rows.jsonl", [{"id": 1}])
    result = snapcdc("send", file, "-b", address, "-t", "t", "--broker-timeout", "1s", expect=6)
    assert f"error: Kafka did not answer within 1 s: {address}" in result.stderr
    assert len(result.stderr.splitlines()) <= 5


def test_capture_publishes_to_a_topic(snapcdc, kafka, name, tmp_path):
    days = {"a": [{"id": "1", "v": "x"}, {"id": "2", "v": "y"}], "b": [{"id": "2", "v": "z"}, {"id": "3", "v": "y"}]}
    target = ["-b", kafka.address, "--output-topic", name, "--partitions", 2]
    for day, rows in days.items():
        file = write_csv(tmp_path / "rows.csv", rows)
        assert not snapcdc("capture", file, "--id", day, "--key", "id", "--state", "state", *target).output
    model.assert_history(kafka.events(name), days, "id")
    assert Counter(header(record, "op") for record in kafka.read(name)) == {"new": 3, "changed": 1, "deleted": 1}
    assert kafka.partitions(name) == [0, 1]
