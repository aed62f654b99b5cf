"""`send --pack`, and `run` on packed records."""

import json
import random

import pytest

from support import ROOT, write_csv, write_jsonl
from support.stream import Stream

FIXTURE = (ROOT / "tests/fixtures/pack-1.bin").read_bytes()
FIXTURE_ROWS = [{"id": 1, "name": "Zoë"}, {"id": 2, "name": "x" * 200}, {"id": 3, "name": None}]


@pytest.fixture
def stream(snapcdc, kafka, name):
    return Stream(snapcdc, kafka, name)


def table(count, version=0):
    return [{"id": number, "v": f"{version if number % 50 == 0 else 0:040}"} for number in range(count)]


def produce_pack(kafka, topic, snapshot, value, count, declared=3):
    headers = {"snapcdc.snapshot": snapshot}
    marker = {"headers": headers | {"snapcdc.rows": str(declared)}}
    kafka.produce(topic, [{"value": value, "headers": headers | {"snapcdc.packed": str(count)}}, marker])


def send_text(stream, snapshot, text, *options):
    stream.snapcdc("send", "-", "--id", snapshot, "--key", "id", *stream.where, *options, input=text)


def test_format_1_is_written_and_read(stream, kafka):
    text = "".join(json.dumps(row, ensure_ascii=False, separators=",:") + "\n" for row in FIXTURE_ROWS)
    send_text(stream, "monday", text, "--pack", "--partitions", 1)
    record, _ = kafka.read(stream.name)
    assert (record.key(), record.value(), dict(record.headers())["snapcdc.packed"]) == (None, FIXTURE, b"3")
    stream.run()
    stream.assert_history({"monday": FIXTURE_ROWS})


@pytest.mark.parametrize("options", [[], ["--shards", "partition", "--key-from", "record"]])
def test_packed_and_plain_snapshots_alternate(stream, options):
    days = [("a", table(6000)), ("b", table(5990, 1)), ("c", table(5995, 2))]
    for number, (snapshot, rows) in enumerate(days):
        stream.send(snapshot, rows, "--partitions", 2, *([] if number == 1 else ["--pack"]))
    stream.run(*options)
    stream.assert_history(dict(days))
    assert sum(report["rows"] for report in stream.reports(snapshot="c", status="applied")) == 5995


@pytest.mark.parametrize("options", [[], ["--type", "v=text"], ["--rename", "v=w"], ["--mask", "v=redact"]])
def test_json_that_is_packed_as_it_was_written_means_the_same(stream, kafka, options):
    values = ["1.50", "1e3", "-0", '"\\u00e9\\/"', '{ "b" : [ 1 , null ] , "a" : 2 }', "null", "NaN", '"secret"']
    text = "".join(f' {{ "v" : {value} , "id" : {number} }} \r\n' for number, value in enumerate(values))
    send_text(stream, "packed", text, "--pack", "--partitions", 1, *options)
    assert (b"secret" in kafka.read(stream.name)[0].value()) == ("--mask" not in options)
    send_text(stream, "plain", text, *options)
    stream.run()
    assert [(report["new"], report["identical"]) for report in stream.reports()] == [(8, 0), (0, 8)]


def test_tail_says_that_a_topic_holds_snapshots(stream):
    stream.send("monday", FIXTURE_ROWS, "--pack")
    assert f"--topic {stream.name}.changes" in stream.snapcdc("tail", "--once", *stream.where, expect=3).stderr


def test_packs_fit_the_topic_and_never_hold_one_row(stream, kafka):
    """So a reader that takes each record for one row always finds the count wrong."""
    kafka.create_topic(stream.name, 2, {"max.message.bytes": "4000"})
    sizes = random.Random(1).choices([10, 400, 3500], [20, 5, 1], k=300)
    rows = [{"id": number, "v": "x" * size} for number, size in enumerate(sizes)]
    stream.send("monday", rows, "--pack")
    records = [record for record in kafka.read(stream.name) if record.value()]
    counts = [int(dict(record.headers()).get("snapcdc.packed", 0)) for record in records]
    assert 0 in counts
    assert 1 not in counts
    assert len(records) < 100
    stream.run()
    stream.assert_history({"monday": rows})


def test_a_held_snapshot_is_read_again_when_approved(stream):
    days = [("a", table(3000)), ("b", table(1000))]
    for snapshot, rows in days:
        stream.send(snapshot, rows, "--pack")
    stream.run("--max-deletes", "10", expect=4)
    stream.control("approve", "b")
    stream.run("--max-deletes", "10")
    stream.assert_history(dict(days))


def test_a_bad_row_is_named_and_set_aside_alone(stream, snapcdc, kafka):
    file = write_csv(snapcdc.directory / "a.csv", [{"ID": n, "Age": "old" if n == 1 else n} for n in range(3)])
    snapcdc("send", file, "--pack", "--partitions", 1, *stream.where)
    dead = f"{stream.name}.dead"
    stream.run("--type", "age=number", "--bad-rows", "skip", "--dead-letter", dead)
    assert len(stream.events()) == 2
    (letter,) = kafka.read(dead)
    text = letter.value() + b"".join(value for _, value in letter.headers() or [])
    assert b"offset 0 row 2" in text
    assert b"old" in text


def test_the_last_duplicate_within_a_pack_wins(stream):
    stream.send("monday", [{"id": 1, "v": v} for v in range(300)], "--pack", "--duplicates", "last")
    stream.run("--duplicates", "last")
    stream.assert_history({"monday": [{"id": 1, "v": 299}]})


def test_rows_of_one_pack_may_name_different_snapshots(stream, snapcdc):
    rows = [{"id": number, "v": day, "day": day, "total": 2} for day in "ab" for number in range(2)]
    file = write_jsonl(snapcdc.directory / "days.jsonl", rows)
    snapcdc("send", file, "--pack", "--partitions", 1, *stream.where)
    stream.run("--snapshot-id", "field:day", "--snapshot-rows", "field:total", expect=3)  # the marker is of neither
    stream.assert_history({day: [{"id": number, "v": day} for number in range(2)] for day in "ab"})


def test_a_damaged_pack_rejects_its_snapshot_even_if_bad_rows_are_skipped(stream, kafka):
    kafka.create_topic(stream.name)
    cases = {
        "cut": (FIXTURE[:-1], 3, 3, "does not hold the number of rows"),
        "miscounted": (FIXTURE, 2, 2, "does not hold the number of rows"),
        "uncounted": (FIXTURE, "many", 1, "does not hold the number of rows"),
        "newer": (FIXTURE[:4] + b"\2" + FIXTURE[5:], 3, 3, "packed in format 2"),
        "converted": (b'{"id":1}', 3, 3, "its value is not"),
    }
    for snapshot, (value, count, declared, _) in cases.items():
        produce_pack(kafka, stream.name, snapshot, value, count, declared)
    stream.run("--bad-rows", "skip", expect=3)
    reports = {report["snapshot"]: json.dumps(report) for report in stream.reports(status="rejected")}
    for snapshot, (*_, cause) in cases.items():
        assert cause in reports[snapshot]
    assert not stream.events()


def test_a_pack_is_never_taken_for_a_whole_table(stream):
    stream.send("monday", table(10), "--pack", "--partitions", 1)
    assert "only a part of its table" in stream.run("--boundary", "message", expect=3).stderr
    assert not stream.events()
