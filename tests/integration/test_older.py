"""Which snapshot wins: --as-of, the start of `send`, and --older."""

import json
import time

import pytest

from support import json_lines, write_jsonl
from support.capture import Capture, brief, numbered
from support.stream import Stream

DAYS = {"jan": "2020-01-01", "feb": "2020-02-01", "mar": "2020-03-01", "apr": "2020-04-01"}
DAY_MS = {"jan": 1577836800000, "feb": 1580515200000}


def dated(month):
    return ("--as-of", DAYS[month])


class Local:
    """`load` gives a stream one snapshot, named for its month and holding that name in every row."""

    def __init__(self, snapcdc):
        self.capture, self.events = Capture(snapcdc), []
        self.control = self.capture.control

    def load(self, month, *options, rows=3, expect=0, dry=False):
        more = ["--dry-run"] if dry else []
        result = self.capture(numbered(rows, month), "--id", month, *options, *more, expect=expect)
        self.events += [] if dry else result.events
        return result

    def approve(self):
        self.events += self.control("approve", "--yes").events

    def reports(self):
        return self.capture.status()["reports"]

    def published(self):
        return list(dict.fromkeys(event["snapshot"] for event in self.events))


class OnKafka(Stream):
    def load(self, month, *options, rows=3, expect=0, dry=False):
        self.send(month, numbered(rows, month), *options)
        return self.run(*(["--dry-run"] if dry else []), expect=expect)

    def approve(self):
        self.control("approve", "--yes", "--wait", "0s")
        self.run()

    def published(self):
        return list(dict.fromkeys(event["snapshot"] for event in self.events()))

    def outcomes(self):
        return [f"{report['snapshot']} {report['status']}" for report in self.reports()]

    def rows(self, snapshot, headers=None, **record):
        """As another producer would, with no marker yet."""
        headers = {"snapcdc.snapshot": snapshot} | (headers or {})
        self.kafka.produce(self.name, [{"value": row, "headers": headers} | record for row in numbered(3, snapshot)])

    def marker(self, snapshot, headers=None, **record):
        headers = {"snapcdc.snapshot": snapshot, "snapcdc.rows": "3"} | (headers or {})
        self.kafka.produce(self.name, [{"headers": headers} | record])


@pytest.fixture
def stream(snapcdc, kafka, name):
    kafka.create_topic(name)
    return OnKafka(snapcdc, kafka, name)


@pytest.fixture(params=["capture", "run"])
def either(request, snapcdc):
    return Local(snapcdc) if request.param == "capture" else request.getfixturevalue("stream")


def test_an_older_snapshot_is_skipped_until_it_is_asked_for(either):
    either.load("mar", *dated("mar"))
    dry = either.load("jan", *dated("jan"), expect=3, dry=True)
    assert "would be skipped" in dry.stderr and not dry.events
    said = either.load("feb", *dated("feb"), expect=3).stderr
    assert any(line.startswith("warning") and "--older" in line and "mar" in line for line in said.splitlines())
    report = either.reports()[-1]
    assert (report["status"], report["older_than"], report["seq"]) == ("skipped", "mar", 1)

    said = either.load("jan", *dated("jan"), "--older", "apply").stderr
    assert "snapshot jan goes back in time" in said and "snapshot mar" in said
    assert "warning" not in either.load("feb", *dated("feb")).stderr
    assert "warning" not in either.load("same", *dated("feb")).stderr
    assert either.published() == ["mar", "jan", "feb", "same"]


def test_a_reset_forgets_the_time(either):
    either.load("feb", *dated("feb"))
    either.control("reset", "--resync", "--yes", "--wait", "0s")
    assert "back in time" not in either.load("jan", *dated("jan")).stderr
    assert either.published() == ["feb", "jan"]


def test_a_held_snapshot_keeps_its_place_and_its_time(either):
    either.load("jan", *dated("jan"))
    either.load("mar", *dated("mar"), rows=0, expect=4)
    assert "held snapshot mar" in either.load("feb", *dated("feb"), expect=3).stderr
    either.approve()
    assert "applied snapshot mar" in either.load("feb", *dated("feb"), expect=3).stderr
    assert either.published() == ["jan", "mar"]


def test_a_date_and_no_date_are_not_compared_but_a_step_back_is_named(either):
    either.load("now")
    assert "snapshot jan goes back in time" in either.load("jan", *dated("jan")).stderr
    assert "in the future" in either.load("soon", "--as-of", "2999-01-01").stderr
    said = either.load("again").stderr
    assert "snapshot again goes back in time" in said and "snapshot soon" in said
    assert either.published() == ["now", "jan", "soon", "again"]


@pytest.mark.parametrize("options", [[], ["--no-resync"]])
def test_a_backup_keeps_the_time(snapcdc, options):
    first, second = Capture(snapcdc), Capture(snapcdc, state="restored")
    first(numbered(1), *dated("feb"))
    first.control("state", "backup", "--output", "backup")
    second.control("state", "restore", "backup", *options)
    second(numbered(2), *dated("jan"), expect=3)


def test_an_undelivered_snapshot_counts_as_the_last(snapcdc):
    capture = Capture(snapcdc)
    capture(numbered(1), "--id", "feb", *dated("feb"), "--output-exec", "false", expect=6)
    capture(numbered(2), *dated("jan"), "--dry-run", expect=3)
    assert brief(capture(numbered(2), *dated("jan"), expect=3).events) == ["new 0"]


def test_a_damaged_held_snapshot_is_still_replaced(snapcdc):
    capture = Capture(snapcdc)
    capture(numbered(1))
    capture([], expect=4)
    (capture.folder / "held").write_text("damaged")
    assert brief(capture(numbered(2)).events) == ["new 1"]


def test_older_without_a_date_and_a_future_date_are_named_by_each_command(snapcdc, stream):
    assert "--older has no effect" in Capture(snapcdc)(numbered(1), "--older", "apply").stderr
    assert "in the future" in stream.send("soon", numbered(1), "--as-of", "2999-01-01").stderr
    assert "in the future" in snapcdc("diff", "extract", "extract", "-k", "id", "--as-of", "2999-01-01").stderr


def test_a_slow_export_is_skipped(stream, tmp_path):
    write_jsonl(tmp_path / "slow.jsonl", numbered(3, "slow"))
    export = "touch began; until [ -e go ]; do sleep 0.05; done; cat slow.jsonl"
    slow = stream.snapcdc.start("send", "--exec", export, "--id", "slow", *stream.where)
    slow.wait_until((tmp_path / "began").exists)
    stream.send("quick", numbered(3, "quick"))
    (tmp_path / "go").touch()
    slow.wait()
    assert "send began to read it" in stream.run("--catch-up", "latest", expect=3).stderr
    assert stream.outcomes() == ["quick applied", "slow skipped"]


def test_a_sender_whose_clock_is_ahead_shuts_nobody_out(stream):
    stream.rows("ahead")
    stream.marker("ahead", {"snapcdc.read-at": str(int(time.time() + 86400) * 1000)})
    assert "goes back in time" in stream.load("next").stderr
    assert stream.published() == ["ahead", "next"]


def test_the_workers_older_is_for_snapshots_that_do_not_say(stream):
    stream.send("mar", numbered(3, "mar"), *dated("mar"))
    stream.send("jan", numbered(3, "jan"), *dated("jan"), "--older", "skip")
    stream.send("feb", numbered(3, "feb"), *dated("feb"))
    stream.run("--older", "apply")
    assert stream.outcomes() == ["mar applied", "jan skipped", "feb applied"]


@pytest.mark.parametrize(
    ("backlog", "winner"), [("mar apr jan", "apr"), ("apr mar", "apr"), ("undated jan", "undated")]
)
def test_catching_up_takes_the_newest_and_not_the_last(stream, backlog, winner):
    stream.load("feb", *dated("feb"))
    for month in backlog.split():
        stream.send(month, numbered(3, month), *(dated(month) if month in DAYS else ()))
    stream.run("--catch-up", "latest", expect=None)
    assert stream.published()[:2] == ["feb", winner]
    assert len(stream.published()) == 2 or winner == "undated"


@pytest.mark.parametrize("notice", [True, False])
def test_a_newer_snapshot_that_is_still_arriving_is_not_overtaken(stream, notice):
    as_of = {"snapcdc.as-of": str(DAY_MS["feb"])}
    stream.rows("feb", as_of if notice else {})
    stream.load("jan", *dated("jan"))
    stream.marker("feb", as_of)
    assert "feb has earlier timestamps than snapshot jan" in stream.run(state="another").stderr
    assert stream.outcomes() == ["jan applied", "feb applied"]


def test_an_awaited_snapshot_that_proves_older_or_undated_is_not_applied(stream):
    stream.rows("jan")
    stream.rows("undated")
    stream.load("feb", *dated("feb"))
    stream.marker("jan", {"snapcdc.as-of": str(DAY_MS["jan"])})
    stream.marker("undated")
    stream.run(expect=3)
    assert stream.outcomes() == ["feb applied", "jan skipped", "undated incomplete"]
    assert stream.reports()[-1]["reason"].endswith("complete first: feb")


def test_send_gives_notice_of_its_time_on_the_first_row_of_each_partition(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name)
    stream.send("now", numbered(50), "--partitions", 2)
    records = stream.kafka.read(stream.name)
    timed = [record for record in records if "snapcdc.read-at" in dict(record.headers())]
    assert [record.offset() for record in timed if record.value()] == [0, 0]
    assert len(timed) == 4


def test_each_shard_skips_an_older_snapshot(snapcdc, kafka, name):
    stream = OnKafka(snapcdc, kafka, name, "--key", "id", "--shards", "partition")
    stream.load("feb", *dated("feb"), "--partitions", 2, rows=20)
    stream.load("jan", *dated("jan"), rows=20, expect=3)
    assert sorted(stream.outcomes()) == ["feb applied"] * 2 + ["jan skipped"] * 2


def test_log_order_that_disagrees_with_timestamps_is_named(stream):
    now_ms = int(time.time() * 1000)
    for snapshot, stamp in (("first", now_ms - 1000), ("second", now_ms - 2000)):
        stream.rows(snapshot, timestamp=stamp)
        stream.marker(snapshot, timestamp=stamp)
    assert "snapshot first is before snapshot second in the log" in stream.run().stderr


def test_a_report_of_a_skipped_snapshot_goes_to_the_report_file(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--report", "reports")
    capture(numbered(1), "--id", "feb", *dated("feb"))
    capture(numbered(1), "--id", "jan", *dated("jan"), expect=3)
    assert [report["status"] for report in json_lines((tmp_path / "reports").read_text())] == ["applied", "skipped"]
    assert json.loads(capture.control("held", "--json").stdout) == []
