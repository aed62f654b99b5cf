"""`capture` on a schedule."""

import json
import signal
import subprocess

import pytest

from support import json_lines, model
from support.monitor import get, metric

OFTEN = ["--every", "300ms", "--state", "state"]


def create(db, table, key="PRIMARY KEY"):
    db.run(f"BEGIN; CREATE TABLE {table} (id int {key}, v text); INSERT INTO {table} VALUES (1, 'x'), (2, 'x'); COMMIT")


def lines(path):
    return json_lines(path.read_text().rpartition("\n")[0]) if path.exists() else []


def status(snapcdc):
    return {shard["stream"]: shard for shard in json.loads(snapcdc("status", "--state", "state", "--json").stdout)}


@pytest.mark.threads
def test_it_follows_tables_and_each_fails_alone(snapcdc, pg, tmp_path):
    create(pg, "a")
    create(pg, "b", key="")
    create(pg, "c")
    where = ["--source", pg.url, "--tables", "*", "--output", "{stream}.jsonl", "--report", "reports"]
    worker = snapcdc.start("capture", *where, *OFTEN, "--http", "127.0.0.1:0")
    worker.wait_until(lambda: metric(worker, "failed") == {"a": 0, "b": 1, "c": 0} and lines(tmp_path / "c.jsonl"))
    assert get(worker, "/readyz")[0] == 200
    assert "has no primary key" in status(snapcdc)["b"]["failure"]

    create(pg, "d")
    pg.run("ALTER TABLE b ADD PRIMARY KEY (id); DROP TABLE c; UPDATE a SET v = 'y' WHERE id = 1")
    for table in "abd":
        wanted = model.table_of(pg.rows(f"SELECT * FROM {table}"), "id")
        worker.wait_until(lambda t=table, wanted=wanted: model.replay(lines(tmp_path / f"{t}.jsonl")) == wanted)
    worker.wait_until(lambda: metric(worker, "failed") == {"a": 0, "b": 0, "c": 1, "d": 0})
    worker.wait_until(lambda: metric(worker, "events_total", 'op="changed"')["a"] == 1)
    worker.stop()
    assert [event["op"] for event in lines(tmp_path / "c.jsonl")] == ["new", "new"]
    assert status(snapcdc)["c"]["phase"] == "failed"
    assert [report["status"] for report in lines(tmp_path / "reports") if report["stream"] == "c"][-1] == "failed"


def test_a_restart_keeps_the_schedule_and_the_output(snapcdc, tmp_path):
    rows, output = tmp_path / "rows.csv", tmp_path / "events"
    capture = ["capture", rows, "--key", "id", "--state", "state", "--output", output, "--http", "127.0.0.1:0"]
    rows.write_text("id\n1\n")
    worker = snapcdc.start(*capture, "--every", "24h")
    worker.wait_for_log("applied")
    worker.stop()

    rows.write_text("id\n1\n2\n")
    worker = snapcdc.start(*capture, "--every", "24h")
    worker.wait_for_log("the next poll is at")
    worker.stop()
    assert len(lines(output)) == 1

    # A poll that dies while it delivers is finished at once, after whatever it had written.
    snapcdc(*capture, "--every", "1ms", env={"FAULT_POINT": "capture-deliver:1"}, expect=-9)
    with output.open("a") as file:
        file.write('{"op":"ne')
    worker = snapcdc.start(*capture, "--every", "24h")
    worker.wait_until(lambda: worker.log.count("applied") == 2)
    worker.signal(signal.SIGINT)
    assert worker.wait() == -signal.SIGINT
    assert [event["key"]["id"] for event in lines(output)] == ["1", "2"]


def test_a_held_poll_can_be_approved_while_it_runs(snapcdc, lite, tmp_path):
    create(lite, "t")
    where = ["--source", lite.url, "--source-table", "t", "--state", "state", "--output", "events"]
    worker = snapcdc.start("capture", *where, "--every", "1ms", "--max-deletes", "0", "--http", "127.0.0.1:0")
    worker.wait_for_log("applied")
    lite.run("DELETE FROM t WHERE id = 2")
    worker.wait_until(lambda: metric(worker, "held") == {"t": 1})
    snapcdc("approve", *where, "--yes")
    worker.wait_until(lambda: metric(worker, "held") == {"t": 0})
    worker.stop()
    assert [event["op"] for event in lines(tmp_path / "events")] == ["new", "new", "deleted"]


def test_it_ends_when_nothing_reads_its_output(binary, tmp_path):
    script = f"{binary} capture --exec 'echo id; echo 1' --key id --every 50ms --state state | head -n 1"
    done = subprocess.run(script, shell=True, cwd=tmp_path, capture_output=True, text=True, timeout=60, check=True)
    assert "nothing reads standard output" in done.stderr


def test_once_makes_one_poll_with_the_time_limit(snapcdc):
    hung = ["capture", "--exec", "sleep 60", "--key", "id", *OFTEN, "--once", "--source-timeout", "100ms"]
    assert "--exec took more than 0.1 s" in snapcdc(*hung, expect=6).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-"], "standard input or a pipe cannot be read again"),
        (["rows.csv", "--as-of", "2026-01-01"], "--id and --as-of are for one snapshot"),
        (["rows.csv", "-f", "csv"], "one file cannot take every poll's events"),
        (["rows.csv", "--ignore", "v"], "no stream can go on"),
        ([], "there is nothing to poll"),
    ],
)
def test_wrong_options_end_it(snapcdc, tmp_path, arguments, message):
    (tmp_path / "rows.csv").write_text("id,v\n1,x\n")
    snapcdc("capture", "rows.csv", "--key", "id", "--state", "state")
    assert message in snapcdc("capture", *arguments, "--key", "id", *OFTEN, expect=2).stderr
