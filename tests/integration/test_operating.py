"""Running streams: the config file's sections, `status`, SIGHUP, `remove` and `apply --http`."""

import json
import signal
import sqlite3

import pytest

from support import json_lines, write_jsonl
from support.monitor import get, metric
from support.stream import Stream

ROWS = [{"id": i, "v": f"v{i}"} for i in range(3)]


def reload(worker, file, text):
    """Returns what the worker logs about it."""
    start = len(worker.log)
    file.write_text(text)
    worker.signal(signal.SIGHUP)
    worker.wait_until(lambda: "reloaded" in worker.log[start:], "the reload")
    return worker.log[start:]


def statuses(snapcdc, *where):
    return {shard["stream"]: shard for shard in json.loads(snapcdc("status", "--json", *where).stdout)}


def lines(path):
    return json_lines(path.read_text().rpartition("\n")[0]) if path.exists() else []


def test_a_commands_section_wins_for_that_command_alone(snapcdc, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,x\n")
    (tmp_path / "c.ini").write_text("state = s\n[capture]\nkey = v\n[diff]\nkey = nothing\n[stream a]\nkey = id\n")
    assert snapcdc("capture", "a.csv", "-c", "c.ini", "--dry-run").events[0]["key"] == {"v": "x"}
    assert snapcdc("capture", "a.csv", "-c", "c.ini", "-k", "id").events[0]["key"] == {"id": "1"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[apply]\nmax-deletes = 1\n", "line 2: apply does not take --max-deletes"),
        ("[aply]\n", "such as [apply]"),
        ("[apply]\ntopic = {stream}.changes\n", "nothing names a stream"),
    ],
)
def test_a_wrong_section_is_named(snapcdc, tmp_path, text, message):
    (tmp_path / "c.ini").write_text(text)
    assert message in snapcdc("apply", "-c", "c.ini", expect=2).stderr


def test_a_failed_capture_shows_until_it_is_mended(snapcdc, tmp_path):
    capture = ["capture", write_jsonl(tmp_path / "rows.jsonl", ROWS), "--state", "s", "--stream", "a"]
    snapcdc(*capture, "-k", "id")
    snapcdc(*capture, "-k", "v", expect=2)
    status = statuses(snapcdc, "--state", "s")["a"]
    assert (status["phase"], status["health"], status["worker"]) == ("idle", "failed", None)
    assert "--key id" in status["failure"]
    assert snapcdc("status", "--state", "s").stdout.startswith("a: failed")
    snapcdc(*capture, "-k", "id")
    assert statuses(snapcdc, "--state", "s")["a"]["health"] == "ok"


def test_a_local_stream_is_removed_with_only_its_own_files(snapcdc, tmp_path):
    rows = write_jsonl(tmp_path / "rows.jsonl", ROWS)
    for stream in "abc":
        snapcdc("capture", rows, "-k", "id", "--state", "s", "--stream", stream)
    assert "pick one" in snapcdc("remove", "--state", "s", "--yes", expect=2).stderr
    assert "would delete s/a, with 3 keys" in snapcdc("remove", "--state", "s", "-s", "a").stderr
    assert set(statuses(snapcdc, "--state", "s")) == set("abc")

    (tmp_path / "s/a/data.mdb").write_text("damaged")
    (tmp_path / "s/b/monday.csv").write_text("id\n")
    for stream in "ab":
        snapcdc("remove", "--state", "s", "-s", stream, "--yes")
    assert not (tmp_path / "s/a").exists()
    assert [file.name for file in (tmp_path / "s/b").iterdir()] == ["monday.csv"]
    assert set(statuses(snapcdc, "--state", "s")) == {"c"}


@pytest.mark.threads
def test_capture_reloads_its_streams(snapcdc, tmp_path):
    def section(name, command="cat rows.jsonl"):
        return f"[stream {name}]\nexec = {command}\noutput = {name}.jsonl\n"

    write_jsonl(tmp_path / "rows.jsonl", ROWS)
    head, file = "state = s\nkey = id\nevery = 200ms\nhttp = unusable\n[capture]\nhttp = 127.0.0.1:0\n", tmp_path / "c"
    file.write_text(head + section("a") + section("b"))
    worker = snapcdc.start("capture", "-c", file)
    worker.wait_until(lambda: metric(worker, "state_keys") == {"a": 3, "b": 3})
    assert "has the stream" in snapcdc("remove", "--state", "s", "-s", "b", "--yes", expect=5).stderr

    for wrong in (section("a") + "keys\n", section("c") + "hash = none\n", "memory = 1GiB\n" + section("a")):
        assert "nothing has changed" in reload(worker, file, head + wrong)
    assert "1 added, 0 changed, 1 removed, 1 kept" in reload(worker, file, head + section("a") + section("c"))
    worker.wait_until(lambda: metric(worker, "state_keys") == {"a": 3, "c": 3})
    assert metric(worker, "events_total", 'op="new"')["a"] == 3  # a restart would have zeroed it
    health = {name: status["health"] for name, status in statuses(snapcdc, "--state", "s").items()}
    assert health == {"a": "ok", "b": "no worker", "c": "ok"}
    snapcdc("remove", "-c", file, "--state", "s", "-s", "b", "--yes")

    assert "1 changed" in reload(worker, file, head + section("a") + section("c", "head -2 rows.jsonl"))
    worker.wait_until(lambda: [event["op"] for event in lines(tmp_path / "c.jsonl")] == ["new"] * 3 + ["deleted"])
    worker.stop()


@pytest.mark.threads
def test_a_reload_changes_which_tables_are_polled(snapcdc, tmp_path):
    with sqlite3.connect(tmp_path / "d.db") as db:
        for table in "abc":
            db.executescript(f"CREATE TABLE {table} (id int PRIMARY KEY); INSERT INTO {table} VALUES (1)")
    head, file = "source = sqlite:d.db\nstate = s\nevery = 200ms\noutput = {stream}.jsonl\n", tmp_path / "c"
    file.write_text(head + "tables = a,b\n")
    worker = snapcdc.start("capture", "-c", file, "--http", "127.0.0.1:0")
    worker.wait_until(lambda: metric(worker, "state_keys") == {"a": 1, "b": 1})
    assert "1 added, 0 changed, 1 removed, 1 kept" in reload(worker, file, head + "tables = *,!b\n")
    worker.wait_until(lambda: metric(worker, "state_keys") == {"a": 1, "c": 1})
    assert "0 added, 0 changed, 0 removed, 2 kept" in reload(worker, file, head + "tables = *,!b\n")
    worker.stop()


@pytest.mark.threads
def test_a_kafka_stream_fails_is_mended_and_is_removed(snapcdc, kafka, name, tmp_path):
    def health():
        return {stream: status["health"] for stream, status in statuses(snapcdc, *app).items()}

    stream, other, file = Stream(snapcdc, kafka, name), f"{name}other", tmp_path / "c.ini"
    app = ["-b", kafka.address, "--app", name]
    kept = f"state = state\n[stream {other}]\nkey = id\n"
    stream.send("one", ROWS)
    stream.run()
    assert health() == {name: "no worker"}
    assert snapcdc("status", *app).stdout.splitlines()[0].endswith("lag 0, no worker")

    file.write_text(f"{kept}[stream {name}]\nkey = v\n")
    worker = snapcdc.start("run", "-c", file, *app)
    worker.wait_until(lambda: health() == {name: "failed", other: "ok"})
    assert "the state was made with --key id" in stream.status()[0]["failure"]
    assert stream.status()[0]["phase"] == "idle"

    assert "restart the service" in reload(worker, file, f"memory = 1GiB\n{kept}")
    assert "1 changed, 0 removed, 1 kept" in reload(worker, file, f"{kept}[stream {name}]\nkey = id\n")
    worker.wait_until(lambda: health() == {name: "ok", other: "ok"})
    remove = ["remove", "-c", file, *app, "-s", name]
    assert "still has" in snapcdc(*remove, "--yes", expect=5).stderr

    assert "1 removed, 1 kept" in reload(worker, file, kept)
    worker.wait_until(lambda: health() == {name: "no worker", other: "ok"})
    assert f"would delete the topic {stream.state_topic} and state/" in snapcdc(*remove).stderr
    assert kafka.partitions(stream.state_topic)
    snapcdc(*remove, "--yes")
    assert health() == {other: "ok"}
    assert len(stream.events()) == 3 and kafka.partitions(name)
    assert "nothing to remove" in snapcdc(*remove, "--yes", expect=2).stderr

    reload(worker, file, f"{kept}[stream {name}]\nkey = v\n")
    worker.wait_until(lambda: len(stream.events()) == 6)
    worker.stop()


def test_a_stream_that_fails_before_it_has_a_state_is_listed(snapcdc, kafka, name):
    kafka.create_topic(name, config={"cleanup.policy": "compact"})
    app = ["-b", kafka.address, "--app", name]
    snapcdc("run", *app, "-t", name, "-k", "id", "--boundary", "gap", "--gap", "1s", expect=2)
    assert "is compacted" in statuses(snapcdc, *app)[name]["failure"]
    snapcdc("remove", *app, "-s", name, "--yes")
    assert statuses(snapcdc, *app) == {}


@pytest.mark.threads
def test_apply_serves_metrics_and_reloads(snapcdc, kafka, name, tmp_path):
    good, strict, file = f"{name}good", f"{name}strict", tmp_path / "c.ini"
    with sqlite3.connect(tmp_path / "d.db") as db:
        db.execute(f"CREATE TABLE {strict} (id integer PRIMARY KEY CHECK (id > 0), v text)")
    head = f"brokers = {kafka.address}\napp = {name}\nkey = id\nhttp = unusable\n"
    head += "[apply]\ntopic = {stream}.changes\ntable = {stream}\nhttp = 127.0.0.1:0\n"
    sections = {stream: f"[stream {stream}]\nto = sqlite:d.db\n" for stream in (good, strict)}
    file.write_text(head + sections[good] + sections[strict].replace("d.db", "c.ini"))
    for stream in sections:
        snapcdc("send", write_jsonl(tmp_path / "rows.jsonl", ROWS), "-c", file, "-s", stream)
    snapcdc("run", "--once", "-c", file, "--http", "127.0.0.1:0")

    worker = snapcdc.start("apply", "-c", file, env={"SNAPCDC_HTTP": "unusable"})
    worker.wait_until(lambda: metric(worker, "apply_failed") == {good: 0, strict: 1})
    worker.wait_until(lambda: metric(worker, "apply_lag_records") == {good: 0})
    assert get(worker, "/readyz")[0] == get(worker, "/healthz")[0] == 200
    assert not metric(worker, "held")

    assert "nothing has changed" in reload(worker, file, head + sections[good].replace("sqlite", "nothing"))
    assert "1 changed, 0 removed, 1 kept" in reload(worker, file, head + sections[good] + sections[strict])
    worker.wait_until(lambda: metric(worker, "apply_refused_rows") == {good: 0, strict: 1})
    assert metric(worker, "apply_rows_written_total") == {good: 3, strict: 2}
    assert metric(worker, "apply_rows_refused_total") == {good: 0, strict: 1}
    assert "1 removed" in reload(worker, file, head + sections[strict])
    worker.wait_until(lambda: metric(worker, "apply_failed") == {strict: 0})
    worker.stop()


def test_tail_shows_one_key(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "v,id")
    stream.send("one", [*ROWS, {"id": 9, "v": "v1"}], key=["--key", "v,id"])
    stream.send("two", [ROWS[0], ROWS[2], {"id": 9, "v": "v1"}], key=["--key", "v,id"])
    stream.run()
    tail = ["tail", "-b", kafka.address, "-t", stream.output, "--once", "--only-key"]
    events = snapcdc(*tail, '{"id": "1", "v": "v1"}').events
    assert [(event["op"], event["key"]["id"]) for event in events] == [("new", 1), ("deleted", 1)]
    assert "no event has that key" in snapcdc(*tail, '{"id": 1}').stderr
    assert "--only-key" in snapcdc(*tail, "1", expect=2).stderr


@pytest.mark.parametrize("scope", [[], ["--scope", "shop"]])
def test_capture_sends_some_keys_again(snapcdc, tmp_path, scope):
    def capture(*ids):
        (tmp_path / "rows.csv").write_text("id,shop\n" + "".join(f"{i},x\n" for i in ids))
        result = snapcdc("capture", "rows.csv", "-k", "shop,id", "--state", "s", "--delete-after", "3", *scope)
        return sorted((event["op"], event["key"]["id"]) for event in result.events)

    def reset(text, *more, expect=0):
        return snapcdc("reset", "--keys", "-", "--state", "s", *more, input=text, expect=expect).stderr

    keys = "\ufeff" + "".join(f'{{"id": {i}, "shop": "x"}}\r\n\r\n' for i in (1, 2, 3, 99))
    capture(*range(9))
    assert "has 3 of the 4 keys" in reset(keys, "--resync")
    assert "only with --resync" in reset(keys, "--refill", "--yes", expect=2)
    assert "line 9: a key of this stream has exactly" in reset(keys + '{"id": 5}', "--resync", "--yes", expect=2)
    assert "none of those keys" in reset('{"id": 99, "shop": "x"}', "--resync", "--yes", expect=3)
    assert capture(*range(9)) == []

    # A key that is absent keeps its mark, and is deleted no sooner and no later.
    assert capture(0, 1, 2, *range(4, 9)) == []
    reset(keys, "--resync", "--yes")
    assert capture(0, 1, *range(4, 9)) == [("new", "1")]
    assert capture(0, 1, 2, *range(4, 9)) == [("deleted", "3"), ("new", "2")]
    assert capture(0, 1, 2, *range(4, 9)) == []
    snapcdc("state", "verify", "--state", "s")


def test_run_sends_some_keys_again_from_any_disk(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--keep", "rows")
    stream.send("one", ROWS)
    stream.run()
    stream.control("reset", "--resync", "--keys", "-", "--yes", input='{"id": 1}\n{"id": 7}\n')
    assert "1 of 2 keys are stored" in stream.run().stderr
    for snapshot in ("two", "three"):
        stream.send(snapshot, ROWS)
    stream.run(state="another")
    assert [(event["snapshot"], event["op"], event["key"]) for event in stream.events()[3:]] == [
        ("two", "new", {"id": 1})
    ]
