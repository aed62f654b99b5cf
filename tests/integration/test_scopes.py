"""--scope and --covers on a local stream. test_scopes_kafka.py has what differs on Kafka."""

import hmac
import json
import random
import sqlite3
import tarfile

import pytest

from support import ROOT, json_lines
from support.capture import Capture, brief

SCOPED = ("--key", "store,id", "--scope", "store")


def rows(count, value="a", **stores):
    """rows(3, x=None, y=1) has ids 0 to 2 in store x, and only id 0 in store y."""
    return [
        {"store": store, "id": number, "v": value}
        for store, own in stores.items()
        for number in range(count if own is None else own)
    ]


def stores_of(events):
    return {event["key"]["store"] for event in events}


@pytest.fixture
def capture(snapcdc):
    return Capture(snapcdc, *SCOPED)


def held(capture):
    reports = json.loads(capture.control("held", "--json").stdout)
    return {report["snapshot"]: [scope["store"] for scope in report["scopes"]] for report in reports}


def test_a_snapshot_speaks_only_for_its_scopes(capture, tmp_path):
    capture(rows(2, x=None, y=None, z=None))
    assert brief(capture(rows(1, x=None, y=2), "--report", "report").events) == ["deleted x|1"]
    [report] = json_lines((tmp_path / "report").read_text())
    assert (report["scopes"], report["scope_count"]) == ([{"store": "x"}, {"store": "y"}], 2)
    nothing = capture([])
    assert not nothing.events and "--covers" in nothing.stderr
    capture.control("state", "verify")


@pytest.mark.parametrize(
    "snapshot",
    ["id,v\n1,a\n", "STORE,id,v\n7,1,a\n", [{"id": "1", "v": "a"}], [{"store": "7", "id": "1", "v": "a"}]],
)
def test_covers_fills_a_column_that_the_input_lacks(capture, snapshot):
    capture("store,id,v\n7,1,a\n7,2,a\n8,1,a\n")
    assert brief(capture(snapshot, "--covers", "store=7").events) == ["deleted 7|2"]


def test_covers_is_read_as_a_row_would_be(snapcdc):
    capture = Capture(snapcdc, *SCOPED, "--type", "store=number", "--rename", "shop=store")
    capture("shop,id\n7,1\n7,2\n")
    assert brief(capture("id\n1\n", "--covers", "store=7.0").events) == ["deleted 7|2"]
    events = capture([{"shop": 7, "id": "1"}, {"id": "3"}], "--covers", "store=7").events
    assert [event["key"] for event in events] == [{"store": 7, "id": "3"}]
    assert "column store" in capture("id\n1\n", "--covers", "store=seven", expect=3).stderr


def test_a_row_of_another_scope_is_a_bad_row(capture):
    capture(rows(2, x=None, y=None))
    mixed = rows(1, "b", x=None, y=None)
    assert 'is of scope {"store":"y"}' in capture(mixed, "--covers", "store=x", expect=3).stderr
    assert brief(capture(mixed, "--covers", "store=x", "--bad-rows", "skip").events) == ["changed x|0", "deleted x|1"]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--key id --scope store", 2, "not a column of --key"),
        ("--no-key --scope store", 2, "not a column of --key"),
        ("--key store,id --covers store=1", 3, "has no --scope"),
        ("--key store,id --scope store --covers id=1", 3, "has --scope store"),
        ("--key store,id --scope store,id --covers store=1", 3, "has --scope id,store"),
        ("--key store,id --scope store --covers store", 2, "COL=VALUE"),
        ("--key store,id --scope store --covers store=1,store=2", 2, "only one scope"),
        ("--key store,id --scope store --covers store=1 --mask store=hash --mask-key-file extract", 3, "--mask hides"),
    ],
)
def test_what_is_refused(snapcdc, options, status, words):
    assert words in Capture(snapcdc, *options.split())("store,id\n1,1\n", expect=status).stderr


def test_a_held_scope_stops_no_other(capture):
    capture(rows(20, x=None, y=None, z=None))
    result = capture(rows(20, "b", x=2, y=None), "--id", "mon", expect=4)
    assert stores_of(result.events) == {"y"} and "partly held" in result.stderr
    capture([], "--covers", "store=z", "--id", "tue", expect=4)
    assert stores_of(capture(rows(20, "c", y=None)).events) == {"y"}
    assert held(capture) == {"mon": ["x"], "tue": ["z"]}
    assert capture.status()["phase"] == "held"
    assert stores_of(capture.control("held", "--events").events) == {"x", "z"}
    assert "not held" in capture.control("approve", "wed", expect=3).stderr

    events = capture.control("approve", "mon").events
    assert (len(events), stores_of(events), {event["seq"] for event in events}) == (20, {"x"}, {4})
    assert held(capture) == {"tue": ["z"]}
    assert not capture(rows(20, z=None)).events
    assert held(capture) == {} and not list(capture.folder.glob("held*"))
    assert not capture(rows(2, "b", x=None)).events


def test_the_events_of_a_partly_held_snapshot_stay_in_the_output_file(capture, tmp_path):
    capture(rows(20, x=None, y=1))
    capture(rows(1, "b", x=None, y=None), "--output", "out", expect=4)
    capture(rows(1, z=None), "--output", "out")
    assert brief(json_lines((tmp_path / "out").read_text())) == ["changed y|0", "new z|0"]


def test_guards_also_judge_the_scopes_together(capture):
    capture(rows(10, x=None, y=None, z=None))
    result = capture(rows(8, x=None, y=None, z=None), "--max-deletes", "5", "--id", "cut", expect=4)
    assert not result.events and "3 scopes together" in result.stderr
    assert brief(capture(rows(9, y=None)).events) == ["deleted y|9"]
    assert held(capture) == {"cut": ["x", "z"]}
    assert brief(capture.control("approve", "--yes").events) == [f"deleted {s}|{n}" for s in "xz" for n in (8, 9)]


def test_a_new_scope_is_no_flood_of_changes(capture):
    capture(rows(10, x=None), "--max-changes", "5")
    capture(rows(10, x=None, y=None), "--max-changes", "5")
    capture(rows(10, "b", y=None), "--max-changes", "5", expect=4)


def test_an_approval_is_good_for_a_later_snapshot_with_the_same_absent_keys(capture):
    capture(rows(3, x=None, y=None))
    for snapshot, store in (("mon", "x"), ("other", "y"), ("tue", "x")):
        capture([], "--covers", f"store={store}", "--id", snapshot, expect=4)
    assert {event["snapshot"] for event in capture.control("approve", "mon").events} == {"tue"}


def test_absences_are_counted_in_each_scope(snapcdc):
    capture = Capture(snapcdc, *SCOPED, "--delete-after", "2")
    capture(rows(2, x=None, y=None))
    assert not capture(rows(1, x=None)).events + capture(rows(2, y=None)).events
    assert sum(entry["absences"] for entry in capture.control("state", "export").events) == 1
    assert brief(capture(rows(1, x=None)).events) == ["deleted x|1"]


def test_order_is_for_each_scope(capture, tmp_path):
    capture(rows(1, x=None), "--as-of", "2026-01-10")
    capture(rows(1, y=None), "--as-of", "2026-01-01")
    late = (rows(1, "b", x=None, y=None), "--as-of", "2026-01-05")
    assert brief(capture(*late, "--report", "report", expect=3).events) == ["changed y|0"]
    reports = json_lines((tmp_path / "report").read_text())
    assert [(report["status"], report["scopes"]) for report in reports] == [
        ("skipped", [{"store": "x"}]),
        ("applied", [{"store": "y"}]),
    ]
    assert brief(capture(*late, "--older", "apply").events) == ["changed x|0"]
    capture.control("reset", "--resync", "--yes")
    capture(rows(1, "b", x=None), "--as-of", "2025-01-01")


def test_a_scope_whose_rows_all_leave_the_filter_is_emptied(snapcdc):
    capture = Capture(snapcdc, *SCOPED, "--where", "v = 'a'", "--max-deletes", "100%")
    capture(rows(1, x=None, y=None))
    assert brief(capture(rows(1, "b", x=None)).events) == ["deleted x|0"]


def test_each_scope_takes_a_reset_once(capture):
    capture(rows(1, x=None, y=None))
    capture.control("reset", "--resync", "--yes")
    assert [brief(capture(rows(1, **{store: None})).events) for store in "xxyy"] == [["new x|0"], [], ["new y|0"], []]


@pytest.mark.parametrize(("before", "after"), [(SCOPED[:2], SCOPED), (SCOPED, SCOPED[:2])])
def test_a_new_scope_setting_replaces_every_key(snapcdc, before, after):
    Capture(snapcdc, *before)(rows(2, x=None, y=None))
    capture = Capture(snapcdc, *after)
    assert "--refill" in capture(rows(2, x=None), expect=2).stderr
    capture.control("reset", "--refill", "--yes")
    events = capture(rows(2, x=None)).events
    assert [event["op"] for event in events] == ["deleted"] * 4 + ["new"] * 2
    assert brief(capture(rows(1, x=None)).events) == ["deleted x|1"]
    capture.control("state", "verify")


def test_a_new_mask_reaches_the_kept_rows_of_every_scope(snapcdc, tmp_path):
    (tmp_path / "secret").write_text("k" * 32)
    Capture(snapcdc, *SCOPED, "--keep", "rows")(rows(2, "clear", x=None, y=None))
    capture = Capture(snapcdc, *SCOPED, "--keep", "rows", "--mask", "v=hash", "--mask-key-file", "secret")
    capture.control("reset", "--resync", "--yes")
    capture(rows(2, "clear", x=None))
    hashed = hmac.new(b"k" * 32, b"clear", "sha256").hexdigest()
    for store in "yx":
        deleted = [event for event in capture(rows(1, "clear", **{store: None})).events if event["op"] == "deleted"]
        assert [event["before"]["v"] for event in deleted] == [hashed]
    assert b"clear" not in (capture.folder / "data.mdb").read_bytes()


def test_a_backfill_follows_each_scope_s_own_dates(snapcdc, tmp_path):
    for day, value in (("01", "a"), ("02", "b")):
        (tmp_path / f"2026-01-{day}.csv").write_text(f"id,v\n1,{value}\n")
    command = ("capture", "--backfill", "2026-01-01.csv", "2026-01-02.csv", *SCOPED, "--state", "state", "--covers")
    for store, events in (("x", ["changed x|1", "new x|1"]), ("y", ["changed y|1", "new y|1"]), ("x", [])):
        assert brief(snapcdc(*command, f"store={store}").events) == events


def test_a_dry_run_changes_nothing(capture):
    capture(rows(20, x=None, y=1))
    assert brief(capture(rows(1, "b", x=None, y=None), "--dry-run", expect=4).events) == ["changed y|0"]
    assert held(capture) == {} and not capture(rows(20, x=None, y=1)).events


def test_a_backup_has_the_scopes_and_no_holds(snapcdc, capture):
    capture(rows(2, x=None, y=None))
    capture([], "--covers", "store=x", expect=4)
    copy = Capture(snapcdc, *SCOPED, state="copy")
    copy.control("state", "restore", input=capture.control("state", "backup").output)
    assert held(copy) == {}
    assert brief(copy(rows(1, x=None)).events) == ["deleted x|1", "new x|0"]
    assert brief(copy(rows(2, y=None)).events) == ["new y|0", "new y|1"]


@pytest.mark.parametrize("is_given_up", [False, True])
def test_a_failed_delivery_loses_nothing(capture, is_given_up):
    capture(rows(2, x=None, y=None))
    capture(rows(1, "b", x=None), "--output-exec", "false", expect=6)
    if is_given_up:
        capture.control("reset", "--resync", "--yes")
    events = capture(rows(2, y=None)).events + capture(rows(1, "b", x=None)).events
    assert {"deleted x|1", "new x|0" if is_given_up else "changed x|0"} <= set(brief(events))
    assert not capture(rows(1, "b", x=None)).events


@pytest.mark.slow
def test_many_scopes_in_little_memory_give_a_true_copy(snapcdc, tmp_path):
    """Enough rows for every thread and for sorting on disk, in any order, with one scope far the largest."""
    chance, table = random.Random(16), {}
    capture = Capture(snapcdc, *SCOPED, "--memory", "64MiB", "--threads", "2", "--max-deletes", "100%")
    for day, stores in enumerate([range(3000), range(0, 3000, 2), range(1000, 4000)]):
        sizes = {store: 60000 if store == 1000 else 5 for store in stores}
        fresh = {(store, n): chance.random() < 0.01 for store in stores for n in range(sizes[store]) if n != day}
        table = {key: v for key, v in table.items() if key[0] not in sizes} | fresh
        lines = [f"{store},{n},{v}\n" for (store, n), v in fresh.items()]
        chance.shuffle(lines)
        capture("store,id,v\n" + "".join(lines), "--output-to", "sqlite:copy.db", "--table", "t")
    with sqlite3.connect(tmp_path / "copy.db") as db:
        assert {(int(s), int(n)): v == "True" for s, n, v in db.execute("SELECT store, id, v FROM t")} == table


def test_apply_takes_scopes_that_are_dated_out_of_order(snapcdc, capture, tmp_path):
    for store, day, value in (("x", 9, "a"), ("y", 1, "a"), ("y", 2, "b"), ("x", 10, "b")):
        capture(rows(1, value, **{store: None}), "--as-of", f"2026-01-{day:02}", "--log-dir", "log")
    for _ in range(2):
        snapcdc("apply", *sorted(tmp_path.glob("log/*.jsonl")), "--to", "sqlite:copy.db", "--table", "t", "--history")
    with sqlite3.connect(tmp_path / "copy.db") as db:
        assert db.execute("SELECT store, v FROM t WHERE valid_to IS NULL ORDER BY 1").fetchall() == [
            ("x", "b"),
            ("y", "b"),
        ]
        assert db.execute("SELECT count(*), count(valid_to) FROM t").fetchone() == (4, 2)


def test_a_stored_state_with_scopes_a_window_and_a_hold_opens(snapcdc, tmp_path):
    with tarfile.open(ROOT / "tests/fixtures/capture-scopes-2.tar.gz") as archive:
        archive.extractall(tmp_path)
    capture = Capture(snapcdc, *SCOPED, "--window", "id")
    assert brief(capture("store,id\ny,3\n", "--since", "2").events) == ["deleted y|2"]
    assert brief(capture.control("approve", "emptied").events) == ["deleted x|1", "deleted x|2"]
