"""Where `capture` delivers, and that no fault on the way loses a change."""

import json
import os
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from support import json_lines, model, wait_until, write_jsonl
from support.capture import Capture, brief, numbered

KILLED = -signal.SIGKILL
POINTS = ["capture-deliver", "deliver", "deliver:2", "capture-store", "store-commit", "capture-report", "store-compact"]


def replayed(events):
    """At least once: a repeated event does no harm."""
    table = {}
    for event in events:
        table[event["key"]["id"]] = event["after"]
    return sorted((row for row in table.values() if row), key=lambda row: row["id"])


def whole_lines(result):
    return json_lines(result.stdout[: result.stdout.rfind("\n") + 1])


@pytest.mark.parametrize("point", POINTS)
def test_a_row_that_reverts_after_a_kill_is_corrected(snapcdc, point):
    capture = Capture(snapcdc)
    events = capture(numbered(4000)).events
    events += whole_lines(capture(numbered(4100, "b", start=50), env={"FAULT_POINT": point}, expect=KILLED))
    events += capture(numbered(4000)).events
    assert replayed(events) == numbered(4000)
    assert {event["seq"] for event in events} == {1, 2, 3}
    assert capture(numbered(4000)).events == []
    assert sorted(path.name for path in capture.folder.iterdir()) == ["data.mdb", "lock", "reports"]


@pytest.mark.parametrize("point", ["capture-deliver", "capture-store", "capture-report"])
def test_an_approval_survives_a_kill(snapcdc, point):
    capture = Capture(snapcdc, "--key", "id", "--delete-after", 2)
    capture(numbered(3))
    capture([], expect=4)
    capture.control("approve", "--yes", env={"FAULT_POINT": point}, expect=KILLED)
    assert brief(capture.control("approve", "--yes").events) == ["deleted 0", "deleted 1", "deleted 2"]
    assert (capture.status()["phase"], capture.status()["keys"]) == ("idle", 0)


@pytest.mark.parametrize(
    ("shell", "words"),
    [
        ('"$@" | head -c 1; exit ${PIPESTATUS[0]}', "Broken pipe"),
        ('"$@" >/dev/full', "No space"),
        ('"$@" >&-', "standard output"),
    ],
)
def test_an_output_that_fails_loses_nothing(snapcdc, shell, words):
    capture = Capture(snapcdc)
    assert words in capture(numbered(5000), prefix=("bash", "-c", shell, "-"), expect=6).stderr
    assert replayed(capture(numbered(5000)).events) == numbered(5000)


@pytest.mark.parametrize("kib", [1, 8, 100, 400])
def test_a_full_disk_loses_nothing(snapcdc, kib):
    capture = Capture(snapcdc)
    events = capture(numbered(5000)).events
    full = capture(numbered(5000, "b"), prefix=("prlimit", f"--fsize={kib * 1024}"), expect=6)
    assert "space" in full.stderr
    assert replayed(events + full.events + capture(numbered(5000, "c")).events) == numbered(5000, "c")


def test_rows_that_make_no_event_are_not_copied_to_disk(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--emit", "changed,deleted", "--memory", "64MiB")
    capture(numbered(30000, "x" * 3000), prefix=("prlimit", f"--fsize={8 << 20}"))
    assert brief(capture(numbered(30000, "x" * 3000, start=1)).events) == ["deleted 0"]


def test_a_second_process_is_refused(snapcdc, tmp_path):
    capture = Capture(snapcdc)
    os.mkfifo(tmp_path / "slow")
    first = snapcdc.start("capture", "slow", "--state", capture.root, "--key", "id")
    with (tmp_path / "slow").open("w") as pipe:
        assert "locked by another process" in capture(numbered(1), expect=5).stderr
        pipe.write("id\n7\n")
    assert first.wait() == 0
    assert capture.status()["keys"] == 1


def test_sigterm_during_delivery_keeps_the_rest_for_the_next_run(snapcdc, binary, tmp_path):
    capture = Capture(snapcdc)
    command = [binary, "capture", write_jsonl(tmp_path / "big", numbered(5000)), "--state", capture.root, "--key", "id"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.read(1)
        wait_until(lambda: process.terminate() or process.poll() is not None, "it to stop")
    assert process.returncode == -signal.SIGTERM
    assert len(capture(numbered(5000)).events) == 5000


@pytest.mark.parametrize("trickles", [False, True])
def test_ctrl_c_stops_it_on_a_slow_pipe_and_is_not_taken_for_success(snapcdc, binary, tmp_path, trickles):
    os.mkfifo(tmp_path / "slow")
    command = [binary, "capture", tmp_path / "slow", "--state", tmp_path / "state", "--key", "id"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        with (tmp_path / "slow").open("wb", buffering=0) as pipe, suppress(BrokenPipeError):
            pipe.write(b"id,v\n" + b"1,a\n" * 400000)
            process.send_signal(signal.SIGINT)
            for _ in range(3000 if trickles else 0):
                pipe.write(b"1,a\n")
                time.sleep(0.01)
            process.wait(0 if trickles else 60)
        assert "stopped by a signal" in process.stderr.read()
    assert process.returncode == -signal.SIGINT
    assert len(Capture(snapcdc)(numbered(2)).events) == 2


def test_a_command_gets_the_events_and_must_succeed(snapcdc, tmp_path):
    capture = Capture(snapcdc)
    assert "status 7" in capture(numbered(2), "--output-exec", "cat >/dev/null; exit 7", expect=6).stderr
    capture(numbered(3), "--output-exec", "cat >>got")
    assert [event["seq"] for event in json_lines((tmp_path / "got").read_text())] == [1, 1, 2]
    capture(numbered(3), "--output-exec", "false")


def test_an_output_file_is_replaced_only_after_a_run_that_succeeded(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--output", "out", "--output-format", "csv")
    capture(numbered(1), env={"FAULT_POINT": "capture-store"}, expect=KILLED)
    capture("id\n1\n1\n", expect=3)
    capture(numbered(2))
    assert (tmp_path / "out").read_text().count("a") == 2
    assert (tmp_path / "out").read_text().count("_op") == 1
    capture(numbered(3))
    assert (tmp_path / "out").read_text().count("a") == 1


def test_a_log_has_a_file_and_a_report_for_each_snapshot_with_events(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--log-dir", "log")
    capture(numbered(2))
    capture.control("state", "backup", "--output", "backup")
    capture(numbered(2))
    capture(numbered(3), env={"FAULT_POINT": "deliver"}, expect=KILLED)
    capture(numbered(3))
    capture.control("state", "restore", "backup", "--yes")
    capture(numbered(3))
    names = sorted(path.name for path in (tmp_path / "log").iterdir())
    assert names == [f"default-{seq:012}.{ending}" for seq in (1, 3, 4) for ending in ("jsonl", "report.json")]
    report = json.loads((tmp_path / "log" / names[3]).read_text())
    assert (report["seq"], report["new"], report["log_version"]) == (3, 1, 1)


def test_a_log_folder_may_be_named_after_its_stream(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--log-dir", "log/{stream}")
    capture(numbered(2))
    capture.control("state", "backup", "--output", "backup")
    capture(numbered(3))
    capture.control("state", "restore", "backup", "--yes")
    capture(numbered(3))
    paths = sorted(str(path.relative_to(tmp_path)) for path in (tmp_path / "log").glob("*/*"))
    endings = ("jsonl", "report.json")
    assert paths == [f"log/default/default-{seq:012}.{ending}" for seq in (1, 2, 3) for ending in endings]


def test_streams_that_share_a_pattern_write_files_of_their_own(snapcdc, tmp_path):
    places = ["--output", "{stream}.out", "--bad-rows", "skip", "--dead-letter", "{stream}.bad"]
    for stream in "ab":
        write_jsonl(tmp_path / "in", [{"id": 1}, {"no": "key"}])
        snapcdc("capture", "in", "--key", "id", "--state", "state", "--stream", stream, *places)
    for stream in "ab":
        for ending in ("out", "bad"):
            assert json.loads((tmp_path / f"{stream}.{ending}").read_text())["stream"] == stream


def test_approve_fills_in_the_name_of_the_only_stream(snapcdc, tmp_path):
    place = ["--state", "state", "--log-dir", "{stream}"]
    for rows, status in ((100, 0), (1, 4)):
        write_jsonl(tmp_path / "in", numbered(rows))
        snapcdc("capture", "in", "--key", "id", "--stream", "a", *place, expect=status)
    snapcdc("approve", "--yes", *place)
    assert len(list((tmp_path / "a").glob("*.jsonl"))) == 2


@pytest.mark.slow
def test_a_file_that_changes_between_the_two_readings_is_rejected(snapcdc, tmp_path):
    Capture(snapcdc)(numbered(300000, start=1))
    write_jsonl(tmp_path / "part", numbered(100000)[::-1])
    os.mkfifo(tmp_path / "slow")
    plain = ["--threads", 1, "--skip-unchanged", "off"]  # with skipping, the one new row is kept and not read again
    worker = snapcdc.start("capture", "part", "slow", "--state", "state", "--key", "id", *plain)
    with (tmp_path / "slow").open("w") as pipe:
        pipe.write("".join(json.dumps(row) + "\n" for row in numbered(300000, start=100000)))
        write_jsonl(tmp_path / "part", numbered(100000, "b")[::-1])
    assert worker.wait() == 3
    assert "the input changed" in worker.log


@pytest.mark.parametrize("feed", ["file", "pipe"])
@pytest.mark.slow
def test_rows_give_the_same_events_whether_few_or_most_of_them_change(snapcdc, tmp_path, feed):
    """Where most change, short rows travel with their keys. The rest are read a second time."""
    rows, table = [{"id": n, "v": 0, "pad": "x" * (5000 if n % 97 == 0 else n % 3000)} for n in range(30000)], {}
    for day, changes in enumerate([lambda n: True, lambda n: n % 50 == 0, lambda n: n < 15000, lambda n: n > 7000]):
        rows = [row | {"v": day} if changes(row["id"]) else row for row in rows]
        file = write_jsonl(tmp_path / "rows", [*({"id": n, "v": "stale"} for n in range(0, 30000, 1001)), *rows])
        source, text = (file, "") if feed == "file" else ("-", file.read_text())
        options = ("--state", "state", "--key", "id", "--duplicates", "last", "--memory", "64MiB")
        table = model.replay(snapcdc("capture", source, *options, input=text).events, table)
        assert table == model.table_of(rows, "id")


@pytest.mark.parametrize("name", ["sha256", "sha1", "md5", "xxh128"])
def test_diff_gives_the_hashes_that_capture_does(snapcdc, tmp_path, name):
    old = [{"id": n, "v": "x" * (n * 300)} for n in range(40)]
    new = [row | {"v": row["v"] + "y"} if row["id"] % 3 else row for row in old[5:]] + numbered(45, start=40)
    options = ("--key", "id", "--hash", name, "--emit", "new,changed,deleted,identical")
    capture = Capture(snapcdc, *options)
    capture(old)
    files = [write_jsonl(tmp_path / file, rows) for file, rows in (("old", old), ("new", new))]
    kept, compared = capture(new).events, snapcdc("diff", *files, *options).events
    assert len(kept) == 45
    assert [(e["op"], e["key"], e["hash"]) for e in compared] == [(e["op"], e["key"], e["hash"]) for e in kept]


def test_events_are_the_same_on_any_number_of_threads_and_any_memory(snapcdc, tmp_path):
    old = [{"id": n, f"c{n % 5}": n % 3, "pad": "x" * (n % 50)} for n in range(60000)]
    new = [row | {"c9": 1} if row["id"] % 11 == 0 else row for row in old[3000:]] + numbered(61000, start=60000)
    write_jsonl(tmp_path / "old", old)
    write_jsonl(tmp_path / "new", new)
    common = ("diff", "old", "new", "--key", "id", "--id", "x", "--as-of", "2026-03-01")
    results = [snapcdc(*common, *extra.split()) for extra in ("--threads 1", "--threads 5", "--memory 64MiB")]
    assert results[0].output == results[1].output == results[2].output
    assert model.replay(results[0].events, model.table_of(old, "id")) == model.table_of(new, "id")
    assert results[0].events[0]["ts_ms"] == 1772323200000


@pytest.mark.parametrize("kind", ["csv", "avro"])
def test_a_file_never_gets_a_second_header(snapcdc, tmp_path, kind):
    capture = Capture(snapcdc, "--key", "id", "--output-format", kind)
    capture("id,v\n1,old\n", "--output-exec", "false", expect=6)
    assert "remove the file" in capture("id,v,w\n1,old,young\n", "--output", "out", expect=6).stderr
    assert b"old" in (tmp_path / "out").read_bytes()
    assert b"young" not in (tmp_path / "out").read_bytes()
    (tmp_path / "out").unlink()
    capture("id,v,w\n1,old,young\n", "--output", "out")
    assert b"young" in (tmp_path / "out").read_bytes()


def test_a_key_in_two_files_says_that_they_are_one_snapshot(snapcdc, tmp_path):
    files = [write_jsonl(tmp_path / name, numbered(2)) for name in ("monday", "tuesday")]
    assert "read as one snapshot" in snapcdc("capture", *files, "--key", "id", "--state", "state", expect=3).stderr


@pytest.mark.parametrize(("naming", "stream"), [([], "default"), (["--stream", "staff"], "staff")])
def test_the_path_of_reports_takes_the_name_of_the_stream(snapcdc, tmp_path, naming, stream):
    rows = write_jsonl(tmp_path / "rows", numbered(2))
    snapcdc("capture", rows, "--key", "id", "--state", "state", "--report", "{stream}.log", *naming)
    assert json.loads((tmp_path / f"{stream}.log").read_text())["stream"] == stream
