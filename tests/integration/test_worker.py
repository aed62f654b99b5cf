"""`run` as a service: sharing streams, outliving failures, stopping, and what it tells its monitors."""

import json
import random
import re
import signal
from pathlib import Path

import pytest

from services.kafka import QUICK_FAILOVER, Cluster
from services.registry import Registry
from support import free_port, json_lines, model, wait_until
from support.monitor import get, metric
from support.stream import PATIENT_GROUP, QUICK_GROUP, Stream
from support.topics import Kafka

TABLE = model.random_table(100, random.Random(1))
LATER = model.evolve(TABLE, random.Random(2))


@pytest.fixture
def stream(snapcdc, kafka, name):
    return Stream(snapcdc, kafka, name)


class App:
    """Several streams in one config file. `settings` are those of each stream's section."""

    def __init__(self, snapcdc, kafka, name, settings):
        self.snapcdc, self.kafka, self.name = snapcdc, kafka, name
        self.streams = [kafka.create_topic(f"{name}_{number}") for number in range(len(settings))]
        self.producer = kafka.producer({"queue.buffering.max.messages": 0})
        self.config = snapcdc.directory / "app.ini"
        self.configure(settings)

    def configure(self, settings):
        sections = "".join(f"[stream {stream}]\n{own}\n" for stream, own in zip(self.streams, settings, strict=True))
        self.config.write_text(f"brokers = {self.kafka.address}\napp = {self.name}\nkey = id\n{sections}")

    def start(self, state, *more):
        return self.snapcdc.start("run", "-c", self.config, "--state", state, "--http", "127.0.0.1:0", *more)

    def feed(self, snapshot, rows, streams=None):
        headers, streams = {"snapcdc.snapshot": snapshot}, streams or self.streams
        values = [json.dumps(row) for row in rows]
        for stream in streams:
            for value in values:
                self.producer.produce(stream, value, headers=headers)
            self.producer.produce(stream, headers=headers | {"snapcdc.rows": str(len(rows))})
        assert self.producer.flush(120) == 0

    def applied(self, snapshot):
        return {report["stream"] for report in self.kafka.reports(self.name, snapshot=snapshot, status="applied")}


def shares(workers):
    return sorted(len(metric(worker, "held")) for worker in workers)


def test_three_workers_share_streams_evenly_and_take_over(snapcdc, kafka, name):
    app = App(snapcdc, kafka, name, [""] * 6)
    workers = [app.start(f"state{number}", *QUICK_GROUP) for number in range(3)]
    app.feed("s1", TABLE)
    wait_until(lambda: shares(workers) == [2, 2, 2] and len(app.applied("s1")) == 6, "two streams each")

    workers.pop().kill()
    app.feed("s2", LATER)
    wait_until(lambda: shares(workers) == [3, 3] and len(app.applied("s2")) == 6, "three streams each")

    workers.pop().stop()
    app.feed("s3", TABLE)
    workers[0].wait_until(lambda: len(app.applied("s3")) == 6, "one worker to have all")
    for stream in app.streams:
        model.assert_history(kafka.events(f"{stream}.changes"), {"s1": TABLE, "s2": LATER, "s3": TABLE}, "id")


def test_a_failing_stream_stops_no_other_and_a_reset_revives_it(snapcdc, kafka, name):
    app = App(snapcdc, kafka, name, ["", "", ""])
    good, changed, unfit = app.streams
    kafka.create_topic(f"{name}.{unfit}.state")
    app.feed("s1", TABLE)
    result = snapcdc("run", "--once", "-c", app.config, "--state", "state", expect=2)
    assert f"{name}.{unfit}.state" in result.stderr
    assert app.applied("s1") == {good, changed}

    app.configure(["", "hash = md5", ""])
    worker = app.start("state", *PATIENT_GROUP)
    worker.wait_until(lambda: metric(worker, "failed") == {good: 0, changed: 1, unfit: 1}, "two streams to fail")
    app.feed("s2", LATER)
    worker.wait_until(lambda: app.applied("s2") == {good})

    snapcdc("reset", "--resync", "--yes", "-c", app.config, "--stream", changed)
    worker.wait_until(lambda: app.applied("s2") == {good, changed} and not metric(worker, "failed")[changed])
    worker.stop()


def test_a_service_whose_only_stream_cannot_go_on_exits(stream):
    stream.send("s1", TABLE)
    stream.run()
    worker = stream.serve("--keep", "rows")
    assert worker.wait() == 2
    assert "keep" in worker.log


def test_a_fenced_worker_restores_and_goes_on(stream):
    stream.send("s1", TABLE)
    worker = stream.serve()
    stream.await_report(worker, "s1")
    worker.signal(signal.SIGSTOP)
    stream.send("s2", LATER)
    stream.run(state="other")
    worker.signal(signal.SIGCONT)
    stream.send("s3", TABLE)
    stream.await_report(worker, "s3")
    stream.assert_history({"s1": TABLE, "s2": LATER, "s3": TABLE})


def test_the_shards_of_one_table_spread_over_workers(stream):
    workers = [stream.serve("--shards", "partition", "--http", "127.0.0.1:0", state=f"state{n}") for n in range(2)]
    workers[0].wait_for_log("does not exist")
    stream.send("s1", TABLE, "--partitions", 4)
    wait_until(lambda: [get(w, "/metrics")[1].count("snapcdc_held{") for w in workers] == [2, 2], "two shards each")
    stream.send("s2", LATER)
    wait_until(lambda: len(stream.reports(snapshot="s2", status="applied")) == 4, "every shard")
    stream.assert_history({"s1": TABLE, "s2": LATER})


def test_sigterm_in_the_middle_of_a_snapshot_loses_nothing(stream, kafka):
    stream.send("big", [{"id": number} for number in range(60_000)])
    worker = stream.serve()
    worker.wait_until(lambda: sum(kafka.end_offsets(stream.output).values()), "the first events")
    worker.stop()
    assert "without waiting" not in worker.log
    stream.run()
    assert sorted(int(record.key()[6:-1]) for record in kafka.read(stream.output)) == list(range(60_000))


def test_with_no_broker_it_is_healthy_but_not_ready_and_still_stops(snapcdc):
    down = ["-b", f"127.0.0.1:{free_port()}", "--broker-timeout", "300ms"]
    worker = snapcdc.start("run", "-t", "t", "-k", "id", "--http", "127.0.0.1:0", *down)
    worker.wait_for_log("trying again")
    assert (get(worker, "/healthz")[0], get(worker, "/readyz")[0]) == (200, 503)
    worker.stop()
    assert "without waiting" not in worker.log


@pytest.mark.parametrize("first", ["", "exec >&-; "], ids=["before its output ends", "after"])
def test_a_token_command_that_hangs_cannot_keep_it_from_stopping(snapcdc, tmp_path, first):
    token = first + "touch started; while kill -0 $PPID; do sleep 0.2; done"
    worker = snapcdc.start("run", "-t", "t", "-k", "id", "-b", f"127.0.0.1:{free_port()}", "--token-exec", token)
    worker.wait_until((tmp_path / "started").exists)
    worker.stop()


def test_a_registry_that_is_down_is_waited_for(stream):
    with Registry() as registry:
        registry.stop()
        stream.send("s1", TABLE)
        avro = ["--output-format", "avro", "--registry", registry.url]
        stream.run(*avro, "--broker-timeout", "1s", expect=6)
        worker = stream.serve(*avro)
        worker.wait_for_log("trying again")
        registry.start()
        stream.await_report(worker, "s1")
    assert [report["status"] for report in stream.reports()] == ["applied"]
    assert len(stream.kafka.read(stream.output)) == len(TABLE)


def test_metrics_probes_and_json_logs(stream):
    worker = stream.serve("--http", "127.0.0.1:0", "--log-format", "json", "--log-level", "debug")
    worker.wait_until(lambda: get(worker, "/readyz")[0] == 200, "it to join its group, with no input topic yet")
    stream.send("s1", TABLE)
    stream.send("s2", [])
    worker.wait_until(lambda: metric(worker, "snapshots_total", '"held"') == {stream.name: 1})
    worker.wait_until(lambda: metric(worker, "input_lag_records") == {stream.name: 0})
    worker.wait_until(lambda: metric(worker, "held") == {stream.name: 1})
    assert metric(worker, "snapshots_total", '"applied"') == {stream.name: 1}
    assert metric(worker, "events_total", '"new"') == metric(worker, "state_keys") == {stream.name: 100}
    assert metric(worker, "events_total", '"deleted"') == {stream.name: 0}
    applied_s = metric(worker, "last_applied_timestamp_seconds")[stream.name]
    assert applied_s == pytest.approx(stream.reports(snapshot="s1")[0]["finished_ms"] / 1000, abs=60)
    assert get(worker, "/healthz")[0] == 200
    worker.stop()

    # The dynamic loader may complain first, when TEST_LIBRARY_PATH swaps libraries.
    lines = json_lines(re.sub(r".*no version information.*\n", "", worker.log))
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)
    assert any(line["level"] == "warning" and "s2" in line["message"] for line in lines)
    assert "item " not in worker.log, "a row's value is in the log"


@pytest.mark.slow
def test_a_hundred_streams_fit_in_the_default_memory(snapcdc, kafka, name):
    app = App(snapcdc, kafka, name, [""] * 100)
    rng = random.Random(3)
    first = [row | {"note": rng.randbytes(150).hex()} for row in model.random_table(50000, rng)]
    large, small = app.streams[-4:], app.streams[:-4]
    for snapshot, lost in [("s1", 0), ("s2", 10)]:
        app.feed(snapshot, first[lost:], large)
        app.feed(snapshot, first[lost:500], small)
    worker, peak_kib = app.start("state"), 0

    def done():
        nonlocal peak_kib
        status = Path(f"/proc/{worker.process.pid}/status").read_text()
        peak_kib = max(peak_kib, int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
        return sum(metric(worker, "snapshots_total", '"applied"').values()) == 200

    worker.wait_until(done, "every stream", timeout=900)
    print(f"peak anonymous memory: {peak_kib // 1024} MiB")
    assert peak_kib < 256 * 1024
    worker.stop()
    assert "without waiting" not in worker.log
    assert len(app.applied("s2")) == 100
    own = [topic for topic in kafka.admin.list_topics().topics if topic.startswith(name)]
    for deletion in kafka.admin.delete_topics(own).values():
        deletion.result()


@pytest.mark.slow
def test_it_outwaits_a_broker_that_dies_and_stops_while_one_is_down(snapcdc, tmp_path, name):
    cluster = Cluster(tmp_path / "kafka").start(settings=QUICK_FAILOVER)
    try:
        stream = Stream(snapcdc, Kafka(cluster.address()), name)
        stream.send("s1", TABLE)
        worker = stream.serve("--broker-timeout", "3s", "--http", "127.0.0.1:0")
        stream.await_report(worker, "s1")
        cluster.node(0).kill()
        worker.wait_for_log("trying again")
        assert get(worker, "/healthz")[0] == 200
        cluster.launch(0)
        cluster.wait_ready(0)
        stream.send("s2", LATER, "--broker-timeout", "120s")
        stream.await_report(worker, "s2")
        stream.assert_history({"s1": TABLE, "s2": LATER})

        stream.send("s3", [{"id": number} for number in range(60_000)])
        worker.wait_until(lambda: sum(stream.kafka.end_offsets(stream.output).values()) > 200, "s3 to begin")
        cluster.node(0).kill()
        worker.stop()
        assert "without waiting" not in worker.log
    finally:
        cluster.stop()
