"""`run --once` on a real broker: each change exactly once, whatever happens to the process or its disk."""

import json
import random
import shutil
import signal

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import ConfigResource

from support import free_port, json_lines, model, wait_until
from support.stream import Stream


@pytest.fixture
def stream(snapcdc, kafka, name):
    return Stream(snapcdc, kafka, name)


def history(size, count, seed=1):
    rng = random.Random(seed)
    tables = [model.random_table(size, rng)]
    while len(tables) < count:
        tables.append(model.evolve(tables[-1], rng))
    return {f"s{number}": rows for number, rows in enumerate(tables, 1)}


def configs(kafka, topic):
    (future,) = kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in future.result().items()}


def test_a_backlog_is_published_in_order_with_reports(stream, kafka, tmp_path):
    snapshots = history(300, 4)
    for snapshot, rows in snapshots.items():
        stream.send(snapshot, rows, "--partitions", 3)
    assert not stream.run("--partitions", 2, "--report", "reports.jsonl").output
    stream.assert_history(snapshots)

    reports = stream.reports()
    assert [(r["seq"], r["snapshot"], r["status"]) for r in reports] == [(n, f"s{n}", "applied") for n in range(1, 5)]
    assert json_lines((tmp_path / "reports.jsonl").read_text()) == reports
    records = kafka.read(stream.output)
    for report in reports:
        ends = report["end_offsets"][stream.output]
        before = [json.loads(r.value()) for r in records if r.offset() < ends[str(r.partition())]]
        model.assert_table(before, snapshots[report["snapshot"]], "id")

    week = str(7 * 24 * 3600 * 1000)
    assert {"cleanup.policy": "compact", "min.compaction.lag.ms": week}.items() <= configs(kafka, stream.output).items()
    state = configs(kafka, stream.state_topic)
    assert {"cleanup.policy": "compact", "delete.retention.ms": week}.items() <= state.items()

    stream.run()
    assert stream.reports() == reports


def test_killed_at_each_step_of_publishing_it_sends_each_change_once(stream, kafka):
    snapshots = {"big": [{"id": number} for number in range(101_000)]}
    stream.send("big", snapshots["big"], "--partitions", 2)
    for point in ["publish.stored", "publish.sent", "publish.committed", "restore.replayed"]:
        stream.run(env={"FAULT_POINT": point, "FAULT_TRANSACTION_KEYS": 50_000}, expect=-signal.SIGKILL)
    stream.run()
    ids = [int(record.key()[6:-1]) for record in kafka.read(stream.output)]
    assert sorted(ids) == list(range(101_000))
    assert sum(kafka.end_offsets(stream.output).values()) > 150_000, "no aborted events were left in the topic"
    assert [(r["status"], r["new"]) for r in stream.reports()] == [("applied", 101_000)]


def empty(state, _old):
    shutil.rmtree(state)


def stale(state, old):
    shutil.rmtree(state)
    shutil.copytree(old, state)


def truncated(state, _old):
    for file in state.rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes()[:5000])


def scrambled(state, _old):
    for file in state.rglob("*"):
        if file.is_file():
            file.write_bytes(file.read_bytes().replace(b'{"id":1', b'{"id":7'))


@pytest.mark.parametrize("spoil", [empty, stale, truncated, scrambled])
def test_a_spoilt_disk_is_rebuilt_and_nothing_is_sent_again(stream, tmp_path, spoil):
    snapshots = history(500, 3)
    for snapshot, rows in snapshots.items():
        if snapshot == "s2":
            shutil.copytree(tmp_path / "state", tmp_path / "old")
        if snapshot == "s3":
            spoil(tmp_path / "state", tmp_path / "old")
        stream.send(snapshot, rows)
        stream.run()
    stream.assert_history(snapshots)


def test_without_a_state_directory_it_rebuilds_in_a_temporary_one(stream, tmp_path):
    snapshots = history(50, 2)
    (tmp_path / "scratch").mkdir()
    for snapshot, rows in snapshots.items():
        stream.send(snapshot, rows)
        stream.control("run", "--once", "--key", "id", env={"TMPDIR": tmp_path / "scratch"})
    stream.assert_history(snapshots)
    assert not list((tmp_path / "scratch").iterdir())


def test_a_disk_whose_state_topic_is_gone_is_kept(stream, kafka):
    stream.send("s1", [{"id": 1}])
    stream.run()
    kafka.admin.delete_topics([stream.state_topic])[stream.state_topic].result()
    wait_until(lambda: not kafka.partitions(stream.state_topic))
    stream.run(expect=5)
    stream.assert_history({"s1": [{"id": 1}]})


@pytest.mark.parametrize(
    ("setting", "words"),
    [(["--hash", "md5"], "hash"), (["--ignore", "stock"], "ignore"), (["--output-topic", "elsewhere"], "elsewhere")],
)
def test_settings_that_differ_from_the_state_are_refused_even_on_an_empty_disk(stream, setting, words):
    snapshots = history(20, 1)
    stream.send("s1", snapshots["s1"])
    stream.run()
    stderr = stream.run(*setting, state="other", expect=2).stderr
    assert words in stderr
    assert "reset" in stderr
    stream.assert_history(snapshots)


def test_the_exit_status_is_that_of_the_newest_snapshot(stream, kafka):
    kafka.create_topic(stream.name)
    kafka.produce_snapshot(stream.name, "twice", [{"id": 1}, {"id": 1}])
    assert "duplicate" in stream.run(expect=3).stderr
    kafka.produce_snapshot(stream.name, "short", [{"id": 1}], declared=2)
    kafka.produce_snapshot(stream.name, "good", [{"id": 2}])
    stream.run()
    kafka.produce_snapshot(stream.name, "empty", [])
    stream.run(expect=4)
    stream.run(expect=4)
    assert [r["status"] for r in stream.reports()] == ["rejected", "incomplete", "applied", "held"]
    stream.assert_history({"good": [{"id": 2}]})


def test_a_dry_run_prints_the_events_and_changes_nothing(stream, kafka, tmp_path):
    snapshots = history(100, 3)
    stream.send("s1", snapshots["s1"])
    first = stream.run("--dry-run").events
    assert not kafka.partitions(stream.state_topic)
    assert not (tmp_path / "state").exists()

    stream.run()
    stream.send("s2", snapshots["s2"])
    stream.send("s3", snapshots["s3"])
    written = len(kafka.read(stream.state_topic, "read_uncommitted"))
    rest = stream.run("--dry-run").events
    assert len(kafka.read(stream.state_topic, "read_uncommitted")) == written
    stream.run()
    assert first + rest == stream.events()
    stream.assert_history(snapshots)


def test_ops_are_routed_to_topics_of_their_own(stream, kafka):
    stream.send("s1", [{"id": 1, "v": 1}, {"id": 2, "v": 1}])
    stream.send("s2", [{"id": 1, "v": 2}, {"id": 3, "v": 1}])
    stream.run("--output-topic", "{stream}.{op}", "--op-names", "new=put,changed=put", "--tombstones")
    put = [(event["snapshot"], event["key"]["id"]) for event in kafka.events(f"{stream.name}.put")]
    assert sorted(put) == [("s1", 1), ("s1", 2), ("s2", 1), ("s2", 3)]
    deleted = kafka.read(f"{stream.name}.deleted")
    assert [(record.key(), record.value() is None) for record in deleted] == [(b'{"id":2}', False), (b'{"id":2}', True)]


def test_rows_that_are_bad_or_too_large_become_dead_letters(stream, kafka):
    kafka.create_topic(stream.name)
    kafka.create_topic(stream.output, config={"max.message.bytes": "10000"})
    rows = [{"id": 1, "v": "a"}, {"id": 2, "v": "x" * 20000}]
    kafka.produce_snapshot(stream.name, "s1", rows)
    assert "10000" in stream.run(expect=3).stderr
    assert not stream.events()

    kafka.produce_snapshot(stream.name, "s2", [*rows, "not JSON"])
    stream.run("--bad-rows", "skip", "--dead-letter", "{stream}.dead")
    stream.assert_history({"s2": rows[:1]})
    letters = [record.value().decode() for record in kafka.read(f"{stream.name}.dead")]
    assert sorted(("not JSON" in letter, "xxxx" in letter) for letter in letters) == [(False, True), (True, False)]
    assert stream.reports(snapshot="s2")[0]["bad_rows"] == 2


def test_a_first_load_names_both_records_of_a_duplicate_key(stream, kafka):
    kafka.create_topic(stream.name)
    kafka.produce_snapshot(stream.name, "s1", [{"id": n % 20000, "pad": "x" * 100} for n in range(20001)])
    stderr = stream.run(expect=3).stderr
    assert "offset 20000: duplicate key" in stderr and f"also at {stream.name} partition 0 offset 0" in stderr


def test_large_rows_pass_where_the_topics_allow_them(stream, kafka):
    for topic in (stream.name, stream.output):
        kafka.create_topic(topic, config={"max.message.bytes": "20000000"})
    rows = [{"id": number, "text": str(number) * 12_000_000} for number in range(2)]
    stream.send("s1", rows)
    assert "bytes" in stream.run("-X", "message.max.bytes=5000000", expect=3).stderr
    stream.send("s2", rows)
    stream.run("-X", "message.max.bytes=20000000")
    stream.assert_history({"s2": rows})


def test_rows_with_no_key_go_to_an_uncompacted_topic_above_the_watermark(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--no-key", "--watermark", "at")
    stream.send("s1", [{"at": 2}, {"at": 1}, {"at": 2}], key=())
    stream.run()
    stream.send("s2", [{"at": 2}, {"at": 4}, {"at": 3}], key=())
    stream.run(state="other")
    assert [(event["key"], event["after"]["at"]) for event in stream.events()] == [(None, at) for at in (2, 1, 2, 4, 3)]
    assert {record.key() for record in kafka.read(stream.output)} == {None}
    assert configs(kafka, stream.output)["cleanup.policy"] == "delete"


def test_aborted_input_is_not_read(stream, kafka):
    kafka.create_topic(stream.name)
    producer = kafka.producer({"transactional.id": stream.name})
    producer.init_transactions()
    for number, end in [(1, producer.abort_transaction), (2, producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce(stream.name, json.dumps({"id": number}), headers={"snapcdc.snapshot": "s"})
        producer.produce(stream.name, headers={"snapcdc.snapshot": "s", "snapcdc.rows": "1"})
        producer.flush()
        end()
    wait_until(lambda: kafka.end_offsets(stream.name) == {0: 6})
    stream.run()
    stream.assert_history({"s": [{"id": 2}]})


def test_partitions_are_compared_apart_and_cannot_be_joined_again(stream):
    snapshots = history(300, 2)
    for snapshot, rows in snapshots.items():
        stream.send(snapshot, rows, "--partitions", 3)
    stream.run("--shards", "partition")
    stream.assert_history(snapshots)
    assert sorted((r["shard"], r["seq"]) for r in stream.reports()) == [(s, seq) for s in range(3) for seq in (1, 2)]
    assert sum(shard["keys"] for shard in stream.status()) == len(snapshots["s2"])
    assert "--shards" in stream.run(expect=2).stderr


def test_lag_tools_see_how_far_it_has_come(stream, kafka):
    stream.send("s1", history(50, 1)["s1"], "--partitions", 2)
    wanted = ConsumerGroupTopicPartitions(f"{stream.name}.input", [TopicPartition(stream.name, n) for n in (0, 1)])

    def committed():
        (future,) = kafka.admin.list_consumer_group_offsets([wanted]).values()
        return {place.partition: place.offset for place in future.result().topic_partitions}

    worker = stream.serve()
    worker.wait_until(lambda: committed() == kafka.end_offsets(stream.name), "the offsets to be committed")


def test_topics_that_are_missing_or_unfit_are_named(stream, kafka):
    assert f"the topic {stream.name} does not exist" in stream.run(expect=2).stderr
    stream.send("s1", [{"id": 1}])
    assert f"{stream.state_topic} does not exist" in stream.run("--no-create-topics", expect=2).stderr
    assert "is the input topic" in stream.run("--output-topic", "{stream}", expect=2).stderr
    kafka.create_topic(stream.state_topic, config={"cleanup.policy": "compact,delete"})
    assert "not exactly compact" in stream.run(expect=2).stderr
    assert not stream.events()


def test_it_gives_up_on_a_broker_that_is_down(snapcdc):
    down = ["-b", f"127.0.0.1:{free_port()}", "--broker-timeout", "500ms"]
    assert "did not answer" in snapcdc("run", "--once", "-t", "t", "-k", "id", *down, expect=6).stderr


def test_neighbouring_records_with_nearly_the_same_headers_stay_apart(stream, kafka):
    """Headers that equal the last record's are not parsed again."""
    kafka.create_topic(stream.name, 1)
    extras = [[], [], [("a", b"")], [("a", None)], [("a", None)], [("b", None)], [("a", b"x" * 200)], []]
    records = [
        {
            "key": str(number),
            "value": {"id": number, "v": snapshot},
            "headers": [*extra, ("snapcdc.snapshot", snapshot)],
        }
        for number, extra in enumerate(extras)
        for snapshot in (["day1", "day2", "day22"] if number % 2 else ["day22", "day2", "day1"])
    ]
    markers = [{"headers": {"snapcdc.snapshot": day, "snapcdc.rows": "8"}} for day in ("day1", "day2", "day22")]
    kafka.produce(stream.name, records + markers)
    stream.run("--catch-up", "all", expect=None)
    applied = stream.reports(status="applied")
    assert applied
    assert all(report["rows"] == 8 for report in applied)
    assert all(event["after"]["v"] == event["snapshot"] for event in stream.events())
