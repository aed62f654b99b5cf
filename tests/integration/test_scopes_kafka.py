"""--scope and --covers with `send` and `run`. The simulation has the crashes, overlaps and resets."""

import json
import sqlite3

from support.capture import brief, numbered
from support.stream import Stream

SCOPED = ("--key", "store,id", "--scope", "store")


def send(stream, snapshot, store, rows, *more, **options):
    return stream.send(snapshot, rows, "--covers", f"store={store}", *more, **{"key": ()} | options)


def outcomes(stream):
    return sorted((r["snapshot"], r["status"], *(scope["store"] for scope in r["scopes"])) for r in stream.reports())


def checkpoints(stream):
    return [record.value() for record in stream.kafka.read(stream.state_topic) if record.key() == b"checkpoint"]


def test_holds_outlast_other_scopes_and_a_lost_disk(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *SCOPED)
    for store in "xyz":
        send(stream, f"{store}1", store, numbered(2))
    for store, rows in (("x", []), ("y", []), ("z", numbered(2, "b"))):
        send(stream, f"{store}2", store, rows)
    assert "still held" in stream.run(expect=4).stderr
    assert [report["snapshot"] for report in json.loads(stream.control("held", "--json").stdout)] == ["x2", "y2"]
    assert len(stream.control("held", "--events", *SCOPED).events) == 4

    stream.control("approve", "y2", "--wait", "0s")
    stream.run(state="another disk", expect=4)
    assert brief(event for event in stream.events() if event["op"] == "deleted") == ["deleted y|0", "deleted y|1"]
    send(stream, "x3", "x", numbered(2))
    stream.run()
    assert stream.status()[0]["holds"] == [] and json.loads(checkpoints(stream)[-1])["version"] == 2


def test_a_marker_alone_can_declare_the_scope(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *SCOPED)
    kafka.create_topic(name)
    for snapshot, covers in (("good", '{"store": 7}'), ("other", '{"shop": 7}'), ("broken", "store=7")):
        headers = {"snapcdc.snapshot": snapshot}
        marker = {"headers": headers | {"snapcdc.rows": "1", "snapcdc.covers": covers}}
        kafka.produce(name, [{"value": {"id": 1}, "headers": headers}, marker])
    stream.run(expect=3)
    assert [event["after"] for event in stream.events()] == [{"store": 7, "id": 1}]
    assert [report["status"] for report in stream.reports()] == ["applied", "rejected", "rejected"]


def test_a_stream_with_no_scope_rejects_a_part_and_keeps_format_1(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name)
    stream.send("whole", numbered(2))
    send(stream, "part", "x", numbered(1))
    assert "has no --scope" in stream.run(expect=3).stderr
    assert len(stream.events()) == 2 and "scopes" not in stream.reports()[0]
    assert {json.loads(checkpoint)["version"] for checkpoint in checkpoints(stream)} == {1}


def test_send_refuses_a_row_of_another_scope(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *SCOPED)
    assert "is of scope" in send(stream, "mixed", "x", [{"store": "y", "id": 1}], expect=3).stderr


def test_catching_up_skips_only_within_a_scope_and_a_failure_is_not_hidden(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *SCOPED, "--catch-up", "latest")
    for snapshot, rows in (("x1", numbered(1)), ("y1", numbered(1) * 2), ("x2", numbered(2))):
        send(stream, snapshot, snapshot[0], rows)
    stream.run(expect=3)
    assert outcomes(stream) == [("x1", "skipped", "x"), ("x2", "applied", "x"), ("y1", "rejected", "y")]


def test_shards_need_a_declared_scope(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *SCOPED, "--shards", "partition", "--max-deletes", "100%")
    kafka.create_topic(name, 3)
    for snapshot, count in (("x1", 9), ("y1", 9), ("x2", 1)):
        send(stream, snapshot, snapshot[0], numbered(count), key=SCOPED[:2])
    stream.send("undeclared", [{"store": "y", "id": 0}], key=SCOPED[:2])
    assert "--covers" in stream.run(expect=3).stderr
    deleted = brief(event for event in stream.events() if event["op"] == "deleted")
    assert deleted == [f"deleted x|{number}" for number in range(1, 9)]


def test_the_checkpoint_does_not_grow_with_the_scopes(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *SCOPED)
    stream.send("many", [{"store": store, "id": 1} for store in range(3000)], key=())
    stream.run()
    assert len(checkpoints(stream)[-1]) < 4000
    assert [(report["scope_count"], len(report["scopes"])) for report in stream.reports()] == [(3000, 1000)]


def test_a_polled_stream_holds_one_scope_and_publishes_the_others(snapcdc, kafka, name, tmp_path):
    where = ["-b", kafka.address, "--app", name, "--stream", name, "--source", "sqlite:shop.db"]
    where += ["--source-table", "t", "--scope", "store", "--max-deletes", "1"]
    with sqlite3.connect(tmp_path / "shop.db", isolation_level=None) as db:
        db.execute("CREATE TABLE t (store text, id int, PRIMARY KEY (store, id))")
        db.executemany("INSERT INTO t VALUES (?, ?)", [(store, number) for store in "xyz" for number in range(3)])
        snapcdc("run", "--once", *where, "--state", "state")
        for store, state in (("x", "state"), ("z", "another disk")):
            db.execute("DELETE FROM t WHERE store = ? AND id > 0 OR store = 'y' AND id = 1", [store])
            snapcdc("run", "--once", *where, "--state", "state", expect=4)
            assert "deleted y|1" in brief(kafka.events(f"{name}.changes"))
            snapcdc("approve", "--yes", "--wait", "0s", *where)
            snapcdc("run", "--once", *where, "--state", state)
    deleted = brief(event for event in kafka.events(f"{name}.changes") if event["op"] == "deleted")
    assert deleted == ["deleted x|1", "deleted x|2", "deleted y|1", "deleted z|1", "deleted z|2"]
