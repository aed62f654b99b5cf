"""Guards, and the commands that release or reset a stream of `capture`."""

import json

import pytest

from support import json_lines
from support.capture import Capture, brief, numbered


@pytest.mark.parametrize(
    ("stored", "absent", "options", "status"),
    [
        (2000, 200, "", 0),
        (2000, 201, "", 4),
        (500, 100, "", 0),
        (500, 101, "", 4),
        (40, 20, "", 0),
        (40, 21, "", 4),
        (12, 10, "", 0),
        (12, 11, "", 4),
        (1, 1, "", 4),
        (1, 1, "--max-deletes 100%", 0),
        (40, 1, "--max-deletes 0", 4),
        (40, 1, "--max-deletes 2.5%", 0),
        (40, 2, "--max-deletes 2.5%", 4),
        (40, 30, "--delete-after 2", 4),
        (40, 40, "--delete-after never", 0),
        (40, 3, "--max-changes 2", 4),
        (40, 2, "--max-changes 5%", 0),
    ],
)
def test_limits(snapcdc, stored, absent, options, status):
    capture = Capture(snapcdc, "--key", "id", *options.split())
    capture(numbered(stored))
    events = capture(numbered(stored - absent), expect=status).events
    assert len(events) == (0 if status or "never" in options else absent)


def test_a_lost_column_in_one_part_is_held(snapcdc, tmp_path):
    capture = Capture(snapcdc)
    capture("id,v,w\n1,a,b\n2,c,d\n")
    (tmp_path / "part").write_text("id,v\n2,c\n")
    assert "column w is missing" in capture("id,v,w\n1,a,b\n", "part", expect=4).stderr
    assert brief(capture("id,v,w\n1,a,b\n", "part", "--lost-columns", "allow").events) == ["changed 2"]
    assert capture("id,v,w\n1,a,b\n", "part").events == []


def test_duplicates_name_both_lines_of_a_long_file(snapcdc):
    rows = [*numbered(200000), {"id": 150000, "v": "b"}]
    message = Capture(snapcdc)(rows, expect=3).stderr
    assert 'extract line 200001: duplicate key {"id":150000}, also at extract line 150001' in message


def test_expect_rows(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--expect-rows", 3, "--bad-rows", "skip")
    assert "has 2 rows, but --expect-rows says 3" in capture(numbered(2), expect=3).stderr
    assert len(capture(numbered(3)).events) == 3


def test_a_skipped_row_keeps_its_state_and_goes_to_the_dead_letters(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--type", "n=number", "--bad-rows", "skip", "--dead-letter", "dead")
    capture("id,n\n1,1\n2,2\n3,3\n4,4\n")
    assert brief(capture("id,n\n1,oops\n2,2,2\n4,5\n", "--id", "two").events) == ["changed 4", "deleted 3"]
    letters = json_lines((tmp_path / "dead").read_text())
    assert [(letter["snapshot"], letter["place"], letter["row"]) for letter in letters] == [
        ("two", "extract line 2", "1,oops"),
        ("two", "extract line 3", "2,2,2"),
    ]
    assert "column n" in letters[0]["cause"]
    assert capture("id,n\n1,1\n2,2\n4,5\n").events == []


def test_a_long_row_cannot_vouch_for_a_key_that_may_have_shifted(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--bad-rows", "skip")
    capture("name,id\nann,1\nbo,2\n")
    assert capture("name,id\nann,1\nbo,jr,2\n").events == []


def test_a_hold_is_shown_healed_and_then_approved(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--delete-after", 3)
    capture(numbered(40))
    capture(numbered(5, "b"), "--id", "cut", expect=4)
    assert "35 of 40 keys" in capture.control("held").stdout
    assert capture.status()["phase"] == "held"
    would = brief(capture.control("held", "--events").events)
    assert would == sorted([f"changed {n}" for n in range(5)] + [f"deleted {n}" for n in range(5, 40)])
    assert capture(numbered(40)).events == []
    assert json.loads(capture.control("held", "--json").stdout) == []
    capture.control("approve", "--yes", expect=3)

    capture(numbered(5, "b"), "--id", "purge", expect=4)
    assert "--yes" in capture.control("approve", expect=2).stderr
    assert brief(capture.control("approve", "--yes").events) == would
    assert capture(numbered(5, "b")).events == []
    assert (capture.status()["seq"], capture.status()["keys"]) == (4, 5)


def test_an_approval_carries_over_only_to_the_same_absent_keys(snapcdc):
    capture = Capture(snapcdc)
    capture(numbered(40))
    capture(numbered(5), "--id", "mon", expect=4)
    capture(numbered(6, start=1), "--id", "tue", expect=4)
    assert "now held is tue" in capture.control("approve", "mon", expect=3).stderr
    capture(numbered(5, "b"), "--id", "wed", expect=4)
    assert {event["snapshot"] for event in capture.control("approve", "mon").events} == {"wed"}


def test_approving_needs_the_log_that_capture_wrote_to(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--log-dir", "log")
    capture(numbered(2))
    capture([], expect=4)
    assert "--log-dir" in capture.control("approve", "--yes", expect=2).stderr
    capture.control("approve", "--yes", "--log-dir", "log", "--output-format", "csv", expect=2)
    capture.control("approve", "--yes", "--log-dir", "log")
    assert brief(json_lines((tmp_path / "log/default-000000000002.jsonl").read_text())) == ["deleted 0", "deleted 1"]


@pytest.mark.parametrize(
    ("reset", "wanted"),
    [
        ("--baseline", []),
        ("--resync", ["deleted 0", "new 1", "new 2"]),
        ("--refill", ["deleted 0", "deleted 1", "new 1", "new 2"]),
    ],
)
def test_a_reset_acts_once_and_allows_new_settings(snapcdc, reset, wanted):
    capture = Capture(snapcdc)
    capture(numbered(2))
    changed = ("--hash", "md5", "--keep", "rows")
    assert "--yes" in capture.control("reset", reset).stderr
    assert "--hash sha256, but this run has --hash md5" in capture(numbered(2), *changed, expect=2).stderr
    capture.control("reset", reset, "--yes")
    capture([], *changed, expect=4)
    assert brief(capture(numbered(3, start=1), *changed).events) == wanted
    [event] = capture([{"id": 1, "v": "a"}, {"id": 2, "v": "b"}], *changed).events
    assert event["before"] == {"id": 2, "v": "a"}


def test_a_new_key_needs_a_refill_and_is_guarded_by_the_fall_in_rows(snapcdc):
    rows = [{"id": n, "code": f"c{n}"} for n in range(40)]
    Capture(snapcdc)(rows)
    capture = Capture(snapcdc, "--key", "code")
    capture.control("reset", "--resync", "--yes")
    assert "--refill" in capture(rows, expect=2).stderr
    capture.control("reset", "--refill", "--yes")
    capture(rows[:5], expect=4)
    events = capture(rows).events
    assert [(event["op"], *event["key"]) for event in events] == [("deleted", "id")] * 40 + [("new", "code")] * 40


def test_a_dry_run_changes_nothing(snapcdc, tmp_path):
    capture = Capture(snapcdc)
    assert len(capture(numbered(2), "--dry-run", "--output", "out", "--report", "report").events) == 2
    assert [path.name for path in tmp_path.iterdir()] == ["extract"]
    capture(numbered(2))
    files = {path: path.read_bytes() for path in capture.folder.iterdir()}
    assert brief(capture([], "--dry-run", expect=4).events) == ["deleted 0", "deleted 1"]
    assert {path: path.read_bytes() for path in capture.folder.iterdir()} == files


def test_a_stale_state_is_refused(snapcdc):
    capture = Capture(snapcdc)
    capture(numbered(2))
    assert "--max-state-age" in capture(numbered(3), "--max-state-age", "0ms", expect=5).stderr
    assert brief(capture(numbered(3), "--max-state-age", "1d").events) == ["new 2"]


def test_a_header_that_lacks_part_of_the_key_is_held(snapcdc):
    capture = Capture(snapcdc, "--key", "a,b")
    capture("a,b,v\n1,x,1\n2,y,2\n")
    assert "column b is missing" in capture("a,bb,v\n1,x,1\n2,y,2\n", expect=4).stderr


@pytest.mark.parametrize(("junk", "status"), [("Service Unavailable\n", 0), ("<html>\n<body>oops</body>\n", 3)])
def test_an_error_page_does_not_become_the_expected_header(snapcdc, junk, status):
    capture = Capture(snapcdc, "--key", "id", "--delete-after", "never", "--bad-rows", "skip")
    capture("id,Name\n1,a\n")
    assert capture(junk, expect=status).events == []
    assert capture("id,name\n1,a\n").events == []


def test_a_stray_separator_inside_the_key_deletes_only_what_is_gone(snapcdc):
    capture = Capture(snapcdc, "--key", "name", "--bad-rows", "skip")
    capture('name,v\n"Smith, Jo, Jr",1\nLee,2\nKim,3\n')
    assert brief(capture("name,v\nSmith, Jo, Jr,1\nLee,2\n").events) == ["deleted Kim"]


@pytest.mark.parametrize("bad", ["oops", '{"id":1,"n":"x"}'])
def test_a_refill_spares_what_a_skipped_row_may_have_held(snapcdc, bad):
    capture = Capture(snapcdc, "--key", "id", "--type", "n=number", "--bad-rows", "skip")
    capture([{"id": 0, "n": 0}, {"id": 1, "n": 1}])
    capture.control("reset", "--refill", "--yes")
    assert brief(capture('{"id":0,"n":0}\n' + bad + "\n").events) == ["deleted 0", "new 0"]


def test_a_refill_is_guarded_even_if_nothing_else_deletes(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--delete-after", "never")
    capture(numbered(2))
    capture.control("reset", "--refill", "--yes")
    capture([], expect=4)


def test_approve_does_not_take_another_destinations_events(snapcdc, tmp_path):
    capture = Capture(snapcdc)
    capture(numbered(2), "--output-exec", "false", expect=6)
    assert capture.control("approve", "--yes", expect=3).events == []
    capture([], "--output-exec", "cat >>got", expect=4)
    assert "--output-exec" in capture.control("approve", "--yes", expect=2).stderr
    capture.control("approve", "--yes", "--output-exec", "cat >>got")
    assert brief(json_lines((tmp_path / "got").read_text())) == ["deleted 0", "deleted 1", "new 0", "new 1"]


def test_approving_one_flood_does_not_approve_another(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--max-changes", 1)
    capture(numbered(4))
    capture(numbered(3, "b"), "--id", "seen", expect=4)
    capture(numbered(3, "junk"), "--id", "unseen", expect=4)
    capture.control("approve", "seen", expect=3)
    capture(numbered(3, "b"), "--id", "again", expect=4)
    assert len(capture.control("approve", "seen").events) == 4


def test_a_new_stream_can_start_from_a_baseline(snapcdc):
    capture = Capture(snapcdc)
    capture.control("reset", "--baseline", "--yes")
    assert capture(numbered(2)).events == []
    assert brief(capture(numbered(3)).events) == ["new 2"]
