"""The runbook's steps for erasing one person."""

import subprocess
import time

from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from support import ROOT, wait_until
from support.capture import Capture, brief
from support.secrets import MARK, assert_no_secret, find_secret
from support.stream import Stream

OTHERS = [{"id": number, "email": f"{number}@example.org"} for number in range(7)]
PERSON = {"id": 7, "email": f"a@{MARK}"}
COMPACT_NOW = "min.compaction.lag.ms=0,min.cleanable.dirty.ratio=0,segment.ms=100"
TOMBSTONE = ["-K", "|", "-Z", "-X", "partitioner=murmur2_random"]


def test_compacting_leaves_no_trace_of_a_deleted_row(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--keep", "rows")
    capture([*OTHERS, PERSON])
    capture([PERSON | {"email": f"b@{MARK}"}], "--max-deletes", "1", expect=4)
    assert "held or undelivered" in capture.control("state", "compact").stderr
    assert brief(capture(OTHERS).events) == ["deleted 7"]
    assert find_secret(capture.root)
    capture.control("state", "compact")
    capture.control("state", "backup", "--output", "backup")
    assert_no_secret(capture.root, tmp_path / "backup")
    assert brief(capture(OTHERS[1:]).events) == ["deleted 0"]


def set_config(kafka, topic, settings):
    pairs = [setting.split("=") for setting in settings.split(",")]
    entries = [ConfigEntry(*pair, incremental_operation=AlterConfigOpType.SET) for pair in pairs]
    resource = ConfigResource("topic", topic, incremental_configs=entries)
    kafka.admin.incremental_alter_configs([resource])[resource].result()


def test_one_person_is_erased_from_topics_states_and_history(snapcdc, kafka, name, tmp_path, lite):
    runbook = (ROOT / "docs" / "runbook.md").read_text()
    assert COMPACT_NOW in runbook
    assert " ".join(TOMBSTONE) in runbook.replace("'", "")
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--keep", "rows", "--partitions", "3")
    topics = [name, stream.output, stream.state_topic, f"{name}.reports"]

    def apply():
        where = ["-b", kafka.address, "--topic", stream.output, "--app", name]
        snapcdc("apply", *where, "--to", lite.url, "--table", "staff", "--history", "--once")

    stream.send("one", [*OTHERS, PERSON])
    stream.send("two", [*OTHERS, PERSON | {"email": f"b@{MARK}"}])
    stream.send("three", OTHERS)
    stream.run()
    apply()
    assert all(map(find_secret, [*map(kafka.read, topics[:3]), tmp_path / "state", tmp_path / "t.db"]))

    kafka.delete_records(name)
    for topic in [stream.output, stream.state_topic]:
        set_config(kafka, topic, COMPACT_NOW)
    for _ in range(2):
        kcat = ["kcat", "-P", "-b", kafka.address, "-t", stream.output, *TOMBSTONE]
        subprocess.run(kcat, input=b'{"id":7}|\n', check=True)
        time.sleep(0.3)  # past segment.ms
    stream.send("four", OTHERS)
    stream.run()
    wait_until(lambda: not find_secret(*map(kafka.read, topics)), "compaction")
    snapcdc("state", "compact", "--state", "state", "--stream", name)
    lite.run("DELETE FROM staff WHERE id = 7; VACUUM;")
    assert_no_secret(tmp_path / "state", *tmp_path.glob("t.db*"))

    # The stream goes on from the compacted cache, and from the compacted topic.
    for number, state in enumerate(["state", "rebuilt"], 1):
        stream.send(f"later{number}", OTHERS[number:])
        stream.run(state=state)
        assert stream.reports(snapshot=f"later{number}")[0]["deleted"] == 1
    apply()
    assert lite.tuples("SELECT id FROM staff WHERE valid_to IS NULL ORDER BY id") == [(n,) for n in range(2, 7)]
    assert_no_secret(tmp_path / "state", tmp_path / "rebuilt", *tmp_path.glob("t.db*"))
