"""`apply` and topics: the newest event of a key wins, and a position belongs to one life of its topic."""

import json
import random
import signal

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, TopicPartition
from confluent_kafka.admin import NewPartitions

from support import ROOT, wait_until, write_jsonl
from support.applying import apply, assert_holds, failed, random_history
from support.databases import DAY_MS, event


@pytest.fixture
def follow(snapcdc, broker, name):
    """Applies a topic up to its end."""

    def run(database, *options, topic=name, **keywords):
        return apply(snapcdc, database, [], "-b", broker, "-t", topic, "--app", name, "--once", *options, **keywords)

    return run


def record(line, partition=0, **more):
    return {"key": json.dumps(json.loads(line)["key"]), "value": line, "partition": partition} | more


def tombstone(key, partition=0, **headers):
    headers = {"snapcdc." + header.replace("_", "-"): str(value) for header, value in headers.items()}
    return {"key": json.dumps({"id": key}), "partition": partition, "headers": headers}


def remake(kafka, topic, partitions=1):
    kafka.admin.delete_topics([topic])[topic].result()
    wait_until(lambda: topic not in kafka.admin.list_topics(timeout=60).topics, "the topic to go")
    kafka.create_topic(topic, partitions)


def test_an_older_event_in_another_partition_changes_nothing(follow, db, kafka, name):
    kafka.create_topic(name, 2)
    new_state = {"snapshot": "afresh", "ts_ms": 9 * DAY_MS}
    newer = [
        event(3, 1, {"v": "new"}),
        event(3, 2),
        event(3, 3, {"v": "refill"}),
        event(1, 4, {"v": "new"}, **new_state),
    ]
    older = [event(2, 1), event(2, 2, {"v": "old"}), event(3, 3), event(5, 4, {"v": "old"})]
    kafka.produce(name, [record(line, 1, timestamp=2000) for line in newer])
    follow(db)
    kafka.produce(name, [record(line, 0, timestamp=1000) for line in older])
    assert "0 written, 0 deleted, 0 refused, 0 applied before, 4 older" in follow(db).stderr
    assert db.tuples("SELECT id, v FROM t ORDER BY id") == [(1, "new"), (3, "refill"), (4, "new")]


@pytest.mark.parametrize(
    ("partition", "members", "later_ms"),
    [
        pytest.param(1, {"seq": 1, "ts_ms": 9 * DAY_MS}, 1, id="a stream that is started over"),
        pytest.param(1, {"seq": 1}, 1, id="with the same date"),
        pytest.param(1, {"seq": 1, "ts_ms": 0}, 3_600_000, id="with an earlier date"),
        pytest.param(0, {"seq": 1, "ts_ms": 0}, 0, id="in the same partition"),
        pytest.param(1, {"seq": 6, "ts_ms": 0}, 1, id="an older snapshot that was applied on purpose"),
        pytest.param(1, {"seq": 6, "ts_ms": 6 * DAY_MS}, -900, id="a publisher whose clock is behind"),
    ],
)
def test_a_later_event_wins(follow, lite, kafka, name, partition, members, later_ms):
    kafka.create_topic(name, 2)
    kafka.produce(name, [record(event(5, 1, {"v": "old"}), timestamp=1000)])
    follow(lite)
    line = json.dumps(json.loads(event(5, 1, {"v": "new"}, snapshot="other")) | members)
    kafka.produce(name, [record(line, partition, timestamp=1000 + later_ms)])
    follow(lite)
    assert lite.tuples("SELECT v FROM t") == [("new",)]


@pytest.mark.parametrize("route", ["op", "chance"])
@pytest.mark.slow
def test_topics_in_any_order_give_the_table_and_its_history(follow, db, kafka, name, route):
    tables, events = zip(*random_history(5, 8), strict=True)
    rng, topics = random.Random(6), {"changed": [], "new": [], "deleted": []}
    for line in (line for snapshot in events for line in snapshot):
        topics[json.loads(line)["op"] if route == "op" else rng.choice(list(topics))].append(record(line))
    for suffix, records in topics.items():
        kafka.produce(kafka.create_topic(f"{name}.{suffix}"), records)
        follow(db, topic=f"{name}.{suffix}")
        follow(db, "--history", topic=f"{name}.{suffix}", table="h")
    assert_holds(db.rows("SELECT * FROM t"), tables[-1])
    versions = db.rows("SELECT * FROM h")
    for seq, table in enumerate(tables, 1):
        then = db.time(seq)
        begun = [row for row in versions if row["valid_from"] <= then]
        assert_holds([row for row in begun if not row["valid_to"] or row["valid_to"] > then], table)


def test_an_older_event_does_not_replace_a_refused_one(snapcdc, follow, db, kafka, name):
    db.run("CREATE TABLE teams (id integer PRIMARY KEY); INSERT INTO teams VALUES (1)")
    db.run("CREATE TABLE t (id integer PRIMARY KEY, team integer REFERENCES teams (id))")
    kafka.create_topic(name, 2)
    for partition, seq in enumerate([2, 1]):
        kafka.produce(name, [record(event(seq, 7, {"team": seq}), partition)])
        follow(db)
    assert [row["seq"] for row in failed(snapcdc, db)] == [2]
    db.run("INSERT INTO teams VALUES (2)")
    follow(db)
    assert db.tuples("SELECT * FROM t") == [(7, 2)]


def test_a_refused_late_version_is_retried_in_its_own_time(snapcdc, follow, db, kafka, name):
    time = db.pick(postgres="timestamptz", mysql="datetime", sqlite="text")
    db.run("CREATE TABLE teams (id integer PRIMARY KEY); INSERT INTO teams VALUES (2), (3)")
    db.run(f"CREATE TABLE t (id integer, team integer REFERENCES teams (id), valid_from {time}, valid_to {time})")
    kafka.create_topic(name, 2)
    for partition, seq in [(1, 2), (0, 1), (1, 3)]:
        kafka.produce(name, [record(event(seq, 7, {"team": seq}), partition)])
        follow(db, "--history")
    db.run("INSERT INTO teams VALUES (1)")
    follow(db, "--history")
    assert failed(snapcdc, db) == []
    assert db.tuples("SELECT team, valid_from, valid_to FROM t ORDER BY 1") == [
        (1, db.time(1), db.time(2)),
        (2, db.time(2), db.time(3)),
        (3, db.time(3), None),
    ]


def test_a_tombstone_deletes_unless_it_is_older(follow, db, kafka, name):
    kafka.create_topic(name, 2)
    kafka.produce(name, [record(event(2, key, {})) for key in range(1, 8)])
    follow(db)
    follow(db, "--history", table="h")
    deleting = [tombstone(1), tombstone(2, seq=3), tombstone(3, 1, seq=3, ts_ms=3 * DAY_MS), record(event(3, 4))]
    older = [tombstone(5, seq=1), tombstone(6, 1, seq=1), tombstone(7, 1, seq=1, ts_ms=DAY_MS)]
    kafka.produce(name, [*deleting, tombstone(4, seq=3), *older])
    assert "0 written, 4 deleted" in follow(db).stderr
    assert db.tuples("SELECT id FROM t ORDER BY id") == [(5,), (6,), (7,)]
    follow(db, "--history", table="h")
    assert db.tuples("SELECT id FROM h WHERE valid_to IS NULL ORDER BY id") == [(5,), (6,), (7,)]
    assert db.tuples("SELECT valid_to FROM h WHERE id = 3") == [(db.time(3),)]


def test_a_tombstone_finds_its_streams_table(follow, lite, kafka, name):
    rows = [record(event(1, 1, {}, stream=stream)) for stream in "ab"]
    kafka.produce(kafka.create_topic(name), [*rows, tombstone(1, stream="a"), tombstone(1)])
    assert "name no stream" in follow(lite, table="{stream}").stderr
    assert (lite.tuples("SELECT id FROM a"), lite.tuples("SELECT id FROM b")) == ([], [(1,)])


def test_files_of_a_stream_that_is_started_over(snapcdc, db):
    def load(life, seq, day, **keywords):
        apply(snapcdc, db, [event(seq, 1, {"v": life}, snapshot=f"{life}{seq}", ts_ms=day * DAY_MS)], **keywords)
        return db.tuples("SELECT v FROM t")[0][0]

    assert [load("first", 1, 1), load("first", 2, 4), load("dated back", 4, 3)] == ["first", "first", "dated back"]
    assert load("same day", 1, 3) == "same day"
    assert load("third", 1, 9) == "third"
    assert load("first", 5, 5, expect=3) == "third"
    assert load("before all", 1, 0, expect=3) == "third"
    assert load("dated back", 2, 8) == "dated back"


@pytest.mark.parametrize("key_format", ["json", "avro"])
def test_added_partitions_leave_no_stale_row(
    snapcdc, follow, lite, kafka, broker, registry, name, tmp_path, key_format
):
    """A copy of the topic then keeps only the tombstone of each delete, as compaction would."""
    for day, count in enumerate([40, 30], 1):
        write_jsonl(tmp_path / "rows", [{"id": key, "v": day} for key in range(count)])
        snapcdc(
            *("capture", "rows", "--key", "id", "--state", "state", "-b", broker, "-r", registry, "--partitions", 2),
            *("--output-topic", name, "--tombstones", "--key-format", key_format),
        )
        if day == 1:
            kafka.admin.create_partitions([NewPartitions(name, 3)])[name].result()
            wait_until(lambda: len(kafka.end_offsets(name)) == 3, "the partition")
    follow(lite, "-r", registry)
    assert lite.tuples("SELECT v, count(*) FROM t GROUP BY v") == [(2, 30)]

    kept = [each for each in kafka.read(name) if not each.value() or json.loads(each.value())["op"] != "deleted"]
    copies = [
        {member: getattr(each, member)() for member in ("key", "value", "headers", "partition")}
        | {"timestamp": each.timestamp()[1]}
        for each in kept
    ]
    kafka.produce(kafka.create_topic(f"{name}.compacted", 3), copies)
    follow(lite, "-r", registry, "--history", topic=f"{name}.compacted", table="h")
    assert lite.tuples("SELECT v, count(*) FROM h WHERE valid_to IS NULL GROUP BY v") == [(2, 30)]
    assert lite.tuples("SELECT count(*) FROM h WHERE v = 1 AND valid_to IS NOT NULL") == [(40,)]


def rows(value, count, **more):
    return [record(event(1, key, {"v": value}), **more) for key in range(count)]


def produce_in_transactions(kafka, topic, *transactions):
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    for records in transactions:
        producer.begin_transaction()
        for each in records:
            producer.produce(topic, **each)
        producer.commit_transaction()


@pytest.mark.parametrize("sizes", [[2], [4], [9], [3, 5]], ids=["shorter", "as long", "longer", "a marker there"])
def test_a_topic_that_was_made_again_is_refused(follow, lite, kafka, name, sizes):
    produce_in_transactions(kafka, kafka.create_topic(name), rows("old", 4))
    kafka.read(name)
    follow(lite)
    remake(kafka, name)
    produce_in_transactions(kafka, name, *(rows("new", size) for size in sizes))
    kafka.read(name)
    assert "not the same topic" in follow(lite, expect=5).stderr
    assert lite.tuples("SELECT DISTINCT v FROM t") == [("old",)]

    lite.run("DELETE FROM snapcdc_positions")
    for _ in range(2):
        follow(lite)
    assert lite.tuples("SELECT count(*) FROM t WHERE v = 'new'") == [(max(sizes),)]


def test_a_topic_with_fewer_partitions_is_refused(follow, lite, kafka, name):
    kafka.produce(kafka.create_topic(name, 2), rows("old", 2, partition=1))
    follow(lite)
    remake(kafka, name)
    assert "not the same topic" in follow(lite, expect=5).stderr


def test_a_service_notices_a_topic_that_is_made_again_under_it(snapcdc, lite, kafka, broker, name):
    kafka.produce(kafka.create_topic(name), rows("old", 2))
    worker = snapcdc.start("apply", "-b", broker, "-t", name, "--to", lite.url, "--table", "t")
    worker.wait_for_log("2 written")
    worker.signal(signal.SIGSTOP)
    remake(kafka, name)
    kafka.produce(name, rows("new", 5))
    worker.signal(signal.SIGCONT)
    assert worker.wait() == 5
    assert "resync" in worker.log
    assert lite.tuples("SELECT DISTINCT v FROM t") == [("old",)]


@pytest.mark.slow
def test_a_service_orders_the_events_of_a_partition_that_is_added(snapcdc, lite, kafka, broker, name):
    kafka.create_topic(name)
    worker = snapcdc.start("apply", "-b", broker, "-t", name, "--to", lite.url, "--table", "t")
    kafka.produce(name, rows("old", 1))
    worker.wait_for_log("1 written")
    kafka.admin.create_partitions([NewPartitions(name, 2)])[name].result()
    wait_until(lambda: len(kafka.end_offsets(name)) == 2, "the partition")
    kafka.produce(name, [record(event(2, key, {"v": "middle"}), 1) for key in (0, 1)])
    kafka.produce(name, [record(event(3, 0, {"v": "new"}))])
    worker.wait_for_log("1 older")
    assert lite.tuples("SELECT id, v FROM t ORDER BY id") == [(0, "new"), (1, "middle")]
    worker.stop()


def test_retention_of_what_was_applied_is_no_new_topic(follow, lite, kafka, name):
    kafka.produce(kafka.create_topic(name), rows("old", 3))
    follow(lite)
    for deletion in kafka.admin.delete_records([TopicPartition(name, 0, 3)]).values():
        deletion.result()
    kafka.produce(name, rows("new", 3))
    follow(lite)
    assert lite.tuples("SELECT DISTINCT v FROM t") == [("new",)]


def test_a_last_record_that_is_gone_is_no_new_topic(follow, lite, kafka, name):
    """A marker's offset has no record, just as after compaction."""
    produce_in_transactions(kafka, kafka.create_topic(name), rows("old", 3))
    kafka.read(name)
    follow(lite)
    lite.run("UPDATE snapcdc_last_records SET record_offset = 3")
    kafka.produce(name, rows("new", 3))
    follow(lite)
    assert lite.tuples("SELECT DISTINCT v FROM t") == [("new",)]


def back_to_format_1(database):
    database.run("DROP TABLE snapcdc_last_records; DROP TABLE snapcdc_versions; UPDATE snapcdc_tables SET format = 1")


@pytest.mark.parametrize("options", [[], ["--history"]])
def test_a_position_of_format_1_goes_on_or_is_read_again(follow, db, kafka, name, options):
    group = ConsumerGroupTopicPartitions(f"{name}.apply", [TopicPartition(name, 0, 3)])
    kafka.produce(kafka.create_topic(name), rows("old", 3))
    follow(db, *options)
    kafka.admin.alter_consumer_group_offsets([group])[group.group_id].result()
    back_to_format_1(db)
    assert follow(db, *options).stderr == "table t: 0 written, 0 deleted, 0 refused, 0 applied before\n"

    back_to_format_1(db)
    remake(kafka, name)
    kafka.produce(name, [record(event(2, key, {"v": "new"})) for key in range(5)])
    assert "read again from its start" in follow(db, *options).stderr
    current = " WHERE valid_to IS NULL" if options else ""
    assert db.tuples(f"SELECT v, count(*) FROM t{current} GROUP BY v") == [("new", 5)]
    assert db.tuples("SELECT format FROM snapcdc_tables") == [(2,)]


def test_a_history_table_of_format_1_does_not_read_its_own_past_again(follow, lite, kafka, name):
    kafka.produce(kafka.create_topic(name), [record(event(seq, 1, {"v": seq})) for seq in (1, 2)])
    follow(lite, "--history")
    back_to_format_1(lite)
    assert "if it has been made again" in follow(lite, "--history", "--app", f"{name}_other").stderr
    assert lite.tuples("SELECT v FROM t ORDER BY v") == [(1,), (2,)]


def test_format_2_of_the_tables_is_read(follow, db, kafka, name):
    fixture = ROOT / "tests" / "fixtures" / db.pick(mysql="apply-2-mysql.sql", other="apply-2.sql")
    db.run(fixture.read_text().replace("apply-format-2", name))
    kafka.create_topic(name, 2)
    kafka.produce(name, [record(line, timestamp=2000) for line in (event(2, 1, {"v": "new"}), event(2, 2))])
    kafka.produce(name, [record(event(1, key, {"v": "old"}), 1, timestamp=1000) for key in (1, 2)])
    assert "0 written, 0 deleted, 0 refused, 0 applied before, 2 older" in follow(db).stderr
    assert db.tuples("SELECT id, v FROM t") == [(1, "new")]
