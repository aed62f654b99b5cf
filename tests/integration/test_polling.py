"""`run` reading a database or a command itself."""

import hmac
import json
import shutil
import time
from pathlib import Path

import pytest

from support import free_port, model
from support.databases import Database
from support.monitor import metric
from support.stream import QUICK_GROUP

OFTEN = ["--every", "300ms"]
SERVE = ["--http", "127.0.0.1:0", *QUICK_GROUP]


class Shop:
    """A database, and an app that polls it. A table and its stream are named by `shop.table("a")`."""

    def __init__(self, snapcdc, kafka, name, database):
        self.snapcdc, self.kafka, self.name, self.db = snapcdc, kafka, name, database
        self.where = ["-b", kafka.address, "--app", name, "--source", database.url]

    def table(self, letter):
        return f"{self.name}{letter}"

    def create(self, letter, count=3, key="PRIMARY KEY"):
        rows = ", ".join(f"({number}, 'x')" for number in range(count))
        table = self.table(letter)
        self.db.run(f"BEGIN; CREATE TABLE {table} (id int {key}, v text); INSERT INTO {table} VALUES {rows}; COMMIT")
        return table

    def __call__(self, command, *more, **options):
        return self.snapcdc(command, *self.where, *more, **options)

    def serve(self, *more, **options):
        return self.snapcdc.start("run", *self.where, *SERVE, *more, **options)

    def events(self, table):
        return self.kafka.events(f"{table}.changes")

    def is_mirrored(self, table):
        return model.replay(self.events(table)) == model.table_of(self.db.rows(f"SELECT * FROM {table}"), "id")

    def statuses(self, table):
        return [report["status"] for report in self.kafka.reports(self.name, stream=table)]

    def status(self, *more):
        return {shard["stream"]: shard for shard in json.loads(self("status", "--json", *more).stdout)}


@pytest.fixture
def shop(snapcdc, kafka, name, lite):
    return Shop(snapcdc, kafka, name, lite)


class Command:
    """An --exec that notes when it starts and ends, and prints the file `rows`."""

    def __init__(self, snapcdc, kafka, name):
        self.snapcdc, self.kafka, self.name, self.directory = snapcdc, kafka, name, snapcdc.directory
        (self.directory / "rows").write_text('{"id":1}\n')
        (self.directory / "calls").touch()

    def arguments(self, work="true"):
        script = f"echo start >> calls; {work}; echo end >> calls; cat rows"
        return ["run", "-b", self.kafka.address, "--app", self.name, "--key", "id", "--exec", script]

    def serve(self, *more, work="true"):
        return self.snapcdc.start(*self.arguments(work), "--stream", self.name, *SERVE, *more)

    def calls(self):
        return (self.directory / "calls").read_text().split()


@pytest.fixture
def command(snapcdc, kafka, name):
    return Command(snapcdc, kafka, name)


def test_each_poll_sends_only_the_changes(snapcdc, kafka, name, db):
    shop = Shop(snapcdc, kafka, name, db)
    table = shop.create("a")
    poll = ["--source-table", table, "--once"]
    shop("run", *poll)
    db.run(f"UPDATE {table} SET v = 'y' WHERE id = 1; DELETE FROM {table} WHERE id = 2")
    assert sorted(event["op"] for event in shop("run", *poll, "--dry-run", "-f", "json").events) == [
        "changed",
        "deleted",
    ]
    assert len(shop.events(table)) == 3
    shop("run", *poll)
    assert shop.is_mirrored(table)
    assert len(shop.events(table)) == 5
    assert not kafka.partitions(table)
    status = shop.status("--source-table", table)[table]
    assert (status["phase"], status["seq"], status["keys"], status["lag"]) == ("idle", 2, 2, None)


@pytest.mark.threads
def test_tables_come_fail_and_go_one_at_a_time(snapcdc, kafka, name, pg):
    shop = Shop(snapcdc, kafka, name, pg)
    steady, keyless, doomed = shop.create("a"), shop.create("b", key=""), shop.create("c")
    worker = shop.serve("--tables", "public.*", *OFTEN)
    worker.wait_until(lambda: metric(worker, "failed") == {steady: 0, keyless: 1, doomed: 0}, "the first polls")
    worker.wait_until(lambda: shop.is_mirrored(doomed))
    assert "has no primary key" in shop.status("--tables", "public.*")[keyless]["failure"]

    late = shop.create("d")
    pg.run(f"ALTER TABLE {keyless} ADD PRIMARY KEY (id); DROP TABLE {doomed}; UPDATE {steady} SET v = 'y'")
    worker.wait_until(lambda: all(map(shop.is_mirrored, [steady, keyless, late])), "the changes")
    worker.wait_until(lambda: metric(worker, "failed") == {steady: 0, keyless: 0, doomed: 1, late: 0})
    assert metric(worker, "snapshots_total", 'status="failed"')[doomed] >= 1
    phases = {stream: shard["phase"] for stream, shard in shop.status("--tables", "public.*").items()}
    assert phases == {steady: "idle", keyless: "idle", doomed: "failed", late: "idle"}
    worker.stop()

    # Only the state in Kafka still knows of the table.
    assert (
        f"there is no table or view public.{doomed}" in shop("run", "--tables", "public.*", "--once", expect=6).stderr
    )
    shop("run", "--tables", f"public.*,!{doomed}", "--once")
    assert [event["op"] for event in shop.events(doomed)] == ["new"] * 3


def test_the_tables_of_another_database_have_not_gone(shop, snapcdc, kafka, name, tmp_path):
    other = Shop(snapcdc, kafka, name, Database(f"sqlite:{tmp_path}/other.db"))
    ours, theirs = shop.create("a"), other.create("b")
    other("run", "--tables", "*", "--once")
    shop("run", "--tables", "*", "--once")
    assert list(shop.status("--tables", "*")) == [ours]
    assert shop.statuses(theirs) == ["applied"]


def test_a_database_that_is_down_fails_its_polls_until_it_is_back(shop, tmp_path):
    table = shop.create("a")
    (tmp_path / "t.db").rename(tmp_path / "away")
    shop("run", "--source-table", table, "--once", expect=6)
    worker = shop.serve("--source-table", table, *OFTEN)
    worker.wait_until(lambda: metric(worker, "failed") == {table: 1})
    assert shop.status("--source-table", table)[table]["phase"] == "failed"
    (tmp_path / "away").rename(tmp_path / "t.db")
    worker.wait_until(lambda: shop.is_mirrored(table) and metric(worker, "failed") == {table: 0})
    worker.stop()


@pytest.mark.parametrize("point", ["publish.sent", "publish.committed", "publish.stored"])
def test_the_next_poll_sends_the_rest(shop, tmp_path, point):
    table = shop.create("a", 100)
    poll = ["--source-table", table, "--state", "state", "--max-deletes", "100%"]
    shop("run", *poll, "--once")
    shop.db.run(f"UPDATE {table} SET v = 'y'; DELETE FROM {table} WHERE id >= 80")
    shop("run", *poll, "--once", env={"FAULT_TRANSACTION_KEYS": 30, "FAULT_POINT": f"{point}:2"}, expect=-9)
    if point == "publish.stored":
        shutil.rmtree(tmp_path / "state")

    # The interrupted poll counts as missed, so the worker does not wait for its schedule.
    worker = shop.serve(*poll, "--every", "24h")
    worker.wait_until(lambda: shop.statuses(table) == ["applied", "incomplete", "applied"])
    assert shop.is_mirrored(table)
    assert len(shop.events(table)) == 200
    assert sum(report["changed"] + report["deleted"] for report in shop.kafka.reports(shop.name)) == 100


def hold(shop):
    table = shop.create("a", 100)
    poll = ["--source-table", table, "--state", "state", "--max-deletes", "10"]
    shop("run", *poll, "--once")
    shop.db.run(f"DELETE FROM {table} WHERE id >= 50")
    shop("run", *poll, "--once", expect=4)
    return table, poll


def test_approval_publishes_what_was_held_though_the_table_has_moved_on(shop):
    table, poll = hold(shop)
    shop.db.run(f"DELETE FROM {table} WHERE id >= 20")
    assert len(shop("held", *poll, "--events", "-f", "json").events) == 50
    elsewhere = shop("held", *poll, "--state", "elsewhere", "--events", "-f", "json")
    assert len(elsewhere.events) == 80
    assert "the source has changed" in elsewhere.stderr

    worker = shop.serve(*poll, "--every", "24h")
    shop("approve", *poll, "--yes", "--wait", "2m")
    assert len(model.replay(shop.events(table))) == 50
    worker.stop()
    shop("run", *poll, "--once", expect=4)


def test_without_its_disk_an_approval_holds_only_for_the_same_keys(shop, tmp_path):
    table, poll = hold(shop)
    shutil.rmtree(tmp_path / "state")
    shop.db.run(f"DELETE FROM {table} WHERE id >= 20")
    worker = shop.serve(*poll, "--every", "24h")
    assert "no longer lacks the keys" in shop("approve", *poll, "--yes", "--wait", "2m", expect=3).stderr
    worker.wait_until(lambda: shop.statuses(table) == ["applied", "held", "rejected", "held"])
    assert len(shop.events(table)) == 100
    worker.stop()

    shutil.rmtree(tmp_path / "state")
    shop.db.run(f"UPDATE {table} SET v = 'y'")
    worker = shop.serve(*poll, "--every", "24h")
    shop("approve", *poll, "--yes", "--wait", "2m")
    assert shop.is_mirrored(table)


def test_a_filter_and_a_mask_keep_values_off_every_topic(shop, tmp_path):
    table = shop.create("a", 4)
    shop.db.run(f"UPDATE {table} SET v = 'secret' || id")
    (tmp_path / "mask.key").write_text("k" * 32)
    shaping = ["--where", "id < 3 AND v <> 'gone'", "--mask", "v=hash", "--mask-key-file", "mask.key", "--keep", "rows"]
    poll = ["--source-table", table, "--state", "state", "--once", *shaping]
    shop("run", *poll)
    shop.db.run(f"UPDATE {table} SET v = CASE id WHEN 0 THEN 'gone' ELSE 'secret1' END")
    shop("run", *poll)
    later = sorted((event["op"], event["key"]["id"]) for event in shop.events(table) if event["seq"] == 2)
    assert later == [("changed", 2), ("deleted", 0)]
    wanted = hmac.new(b"k" * 32, b"secret1", "sha256").hexdigest()
    assert model.replay(shop.events(table)) == model.table_of([{"id": 1, "v": wanted}, {"id": 2, "v": wanted}], "id")

    topics = [f"{table}.changes", f"{shop.name}.{table}.state", f"{shop.name}.reports"]
    stored = [record.value() or b"" for topic in topics for record in shop.kafka.read(topic)]
    stored += [file.read_bytes() for file in (tmp_path / "state").rglob("*") if file.is_file()]
    assert not [value for value in stored if b"secret" in value]


def test_another_table_needs_a_reset(shop):
    first, second = shop.create("a"), shop.create("b", 4)
    shop("run", "--source-table", first, "--once")
    other = ["--source-table", second, "--stream", first]
    assert "reset" in shop("run", *other, "--once", expect=2).stderr
    assert "reset" in shop("check", *other, expect=2).stderr
    shop("reset", *other, "--resync", "--yes", "--wait", "0s")
    shop("run", *other, "--once")
    assert len(shop.events(first)) == 7


def test_check_tries_each_table_and_needs_no_input_topic(shop):
    good, keyless = shop.create("a"), shop.create("b", key="")
    found = json.loads(shop("check", "--tables", "*", "--json", expect=2).stdout)
    assert [problem["message"] for problem in found["problems"]] == [
        f"stream {keyless}: main.{keyless} has no primary key"
    ]
    assert {topic["use"] for topic in found["topics"]} == {"state", "reports", "commands", "output"}
    shop("check", "--source-table", good)
    assert "no such column" in shop("check", "--query", f"SELECT oops FROM {good}", "--key", "id", expect=6).stderr
    assert not shop.kafka.partitions(f"{good}.changes")


def test_only_the_owner_polls_and_a_new_owner_keeps_the_schedule(command):
    first = command.serve("--every", "24h")
    first.wait_for_log("applied")
    second = command.serve("--every", "24h")
    second.wait_for_log("serving")
    first.stop()
    second.wait_until(lambda: metric(second, "state_keys") == {command.name: 1}, "the takeover")
    second.stop()
    assert command.calls() == ["start", "end"]

    # Dozens of polls are overdue by now. One is made, and it lasts until the worker stops.
    third = command.serve("--every", "10ms", work="sleep 60")
    third.wait_until(lambda: len(command.calls()) == 3)
    time.sleep(0.3)
    third.stop()
    assert command.calls() == ["start", "end", "start"]


def test_a_worker_that_loses_a_stream_ends_its_poll(command, tmp_path):
    (tmp_path / "app.ini").write_text(f"[stream {command.name}a]\n[stream {command.name}b]\n")
    (tmp_path / "pids").touch()
    arguments = [*command.arguments("echo $$ >> pids; sleep 100"), "-c", "app.ini", *OFTEN, *SERVE]

    def running():
        return [Path(f"/proc/{pid}").exists() for pid in (tmp_path / "pids").read_text().split()]

    first = command.snapcdc.start(*arguments)
    first.wait_until(lambda: running() == [True, True])
    second = command.snapcdc.start(*arguments)
    second.wait_until(lambda: len(running()) == 3 and sum(running()) == 2, "one poll to move")
    first.stop()
    second.stop()
    assert not any(running())
    assert not command.kafka.reports(command.name)


def test_cron_waits_for_its_time(command):
    month = (time.gmtime().tm_mon + 5) % 12 + 1
    worker = command.serve("--cron", f"0 3 1 {month} *", "--cron-zone", "Asia/Kolkata")
    worker.wait_until(lambda: metric(worker, "state_keys") == {command.name: 0})
    assert f"the next poll is at {time.gmtime().tm_year + (month < 7)}-" in worker.log
    assert "T21:30:00Z" in worker.log
    worker.stop()
    assert not command.calls()


@pytest.mark.threads
def test_source_connections_bounds_the_polls_at_a_time(command, tmp_path):
    (tmp_path / "app.ini").write_text("".join(f"[stream {command.name}{number}]\n" for number in range(5)))
    command.snapcdc(*command.arguments("sleep 0.5"), "-c", "app.ini", *OFTEN, "--once", "--source-connections", 2)
    calls = command.calls()
    assert max(calls[:end].count("start") - calls[:end].count("end") for end in range(len(calls))) == 2
    assert len(calls) == 10


def test_a_command_that_hangs_or_fails_publishes_nothing(command):
    poll = ["--stream", command.name, *OFTEN, "--once"]
    hung = command.snapcdc(*command.arguments("cat rows; sleep 60"), *poll, "--source-timeout", "300ms", expect=6)
    assert "--exec took more than 0.3 s" in hung.stderr
    command.snapcdc(*command.arguments("cat rows; exit 1"), *poll, expect=3)
    assert [report["status"] for report in command.kafka.reports(command.name)] == ["failed", "rejected"]
    assert not command.kafka.events(f"{command.name}.changes")


def test_exec_without_a_schedule_is_left_to_send(snapcdc, kafka, name, tmp_path):
    (tmp_path / "app.ini").write_text(
        f"brokers = {kafka.address}\napp = {name}\nkey = id\n[stream {name}]\nexec = echo >> calls; printf 'id\\n1\\n'\n"
    )
    snapcdc("send", "-c", "app.ini")
    snapcdc("run", "-c", "app.ini", "--once")
    assert (tmp_path / "calls").read_text() == "\n"
    assert len(kafka.events(f"{name}.changes")) == 1


def test_streams_that_close_between_polls_still_take_commands(shop):
    tables = [shop.create(letter, 20) for letter in "abcdefghi"]
    # At this memory, eight streams may stay open.
    worker = shop.serve("--tables", "*", "--every", "24h", "--memory", "64MiB", "--partitions", 1)
    worker.wait_until(lambda: worker.log.count(" applied: ") == len(tables))
    shop("reset", "--tables", "*", "--stream", tables[0], "--resync", "--yes", "--wait", "2m")
    assert shop.status("--stream", tables[0])[tables[0]]["pending_reset"] == "resync"
    worker.stop()
    assert worker.log.count(" applied: ") == len(tables)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--source-table", "t"], "nothing says when to read the database"),
        (["--source-table", "t", "--every", "0s"], "--every must be longer than 0"),
        (["--source-table", "t", "--every", "1m", "--cron", "@daily"], "give either --every or --cron"),
        (["--source-table", "t", "--cron", "61 * * * *"], "--cron: '61' is no minute"),
        (["--source-table", "t", "--cron", "@daily", "--cron-zone", "Mars"], "there is no time zone 'Mars'"),
        (["--source-table", "t", *OFTEN, "--source-connections", "0"], "must be at least 1"),
        (["--source-table", "t", *OFTEN, "--shards", "partition"], "a polled stream has none"),
        (["--source-table", "t", *OFTEN, "--exec", "true"], "give only one of"),
        (["--query", "SELECT 1", *OFTEN], "a --query has no primary key"),
        (["--tables", "x*", *OFTEN], "--tables matches no table"),
        (["--tables", "*", *OFTEN, "-f", "table"], "table"),
        (OFTEN, "nothing says what to read"),
    ],
)
def test_wrong_options_end_the_service_at_once(snapcdc, lite, arguments, message):
    lite.run("CREATE TABLE t (id int PRIMARY KEY)")
    result = snapcdc("run", "-b", f"127.0.0.1:{free_port()}", "--source", lite.url, *arguments, expect=2)
    assert message in result.stderr
