"""A reset gets past a snapshot that cannot be delivered, and is not used up before the settings change."""

import signal

import pytest

from support import json_lines, model
from support.capture import Capture, brief, numbered
from support.stream import Stream

FIRST = numbered(6)
STUCK = [{"id": 1, "v": "stuck"}, *numbered(6, start=3), {"id": 6, "v": "stuck"}, {"id": 7, "v": "stuck"}]
NEXT = [*numbered(2), *numbered(7, start=3)]


def follow(table, events):
    """As a consumer that takes any event at any time."""
    for event in events:
        key = model.freeze(event["key"])
        if event["op"] == "deleted":
            table.pop(key, None)
        else:
            table[key] = event["after"]
    return table


def rows(table):
    return sorted(table.values(), key=lambda row: row["id"])


def get_stuck(capture, tmp_path, *options, snapshot=STUCK):
    """The events of a snapshot whose delivery fails."""
    capture(snapshot, "--id", "stuck", "--output-exec", "cat >taken; false", *options, expect=6)
    return json_lines((tmp_path / "taken").read_text())


@pytest.mark.parametrize("keep", ["hash", "rows"])
@pytest.mark.parametrize("earlier", [None, "--resync", "--refill"])
@pytest.mark.parametrize("reset", ["--resync", "--refill"])
def test_consumers_end_right_however_much_was_delivered(snapcdc, tmp_path, keep, earlier, reset):
    capture = Capture(snapcdc, "--key", "id", "--keep", keep)
    first = capture(FIRST).events
    if earlier:
        capture.control("reset", earlier, "--yes")
    taken = get_stuck(capture, tmp_path)
    assert "reset --resync" in capture(NEXT, "--output-exec", "false", expect=6).stderr
    assert "stuck is not all delivered" in capture.control("reset", reset).stderr
    assert capture.status()["phase"] == "publishing"

    capture.control("reset", reset, "--yes")
    capture.control("state", "verify")
    assert capture.status()["reports"][-1]["status"] == "incomplete"
    last = capture(NEXT).events
    assert {event["seq"] for event in last} == {3}
    for count in range(len(taken) + 1):
        assert rows(follow({}, first + taken[:count] + last)) == NEXT
    assert capture(NEXT).events == []


def test_a_key_that_the_next_snapshot_spares_is_sent_later(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--type", "n=number", "--bad-rows", "skip")
    capture("id,n\n1,1\n2,2\n3,3\n")
    get_stuck(capture, tmp_path, snapshot="id,n\n1,9\n3,3\n")
    capture.control("reset", "--resync", "--yes")
    assert brief(capture("id,n\n1,x\n2,x\n3,3\n").events) == ["new 3"]
    assert brief(capture("id,n\n1,9\n2,2\n3,3\n").events) == ["changed 1", "changed 2"]


def test_an_approval_that_cannot_be_delivered_keeps_its_deletes(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--max-deletes", "1", "--delete-after", "2")
    capture(numbered(3))
    capture(numbered(1), expect=4)
    capture.control("approve", "--yes", "--output-exec", "false", expect=6)
    capture.control("reset", "--resync", "--yes")
    capture(numbered(1), expect=4)
    assert brief(capture.control("approve", "--yes").events) == ["deleted 1", "deleted 2", "new 0"]


def test_an_undelivered_first_snapshot_or_change_of_key_leaves_no_row_behind(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--max-deletes", "100%")
    events = get_stuck(capture, tmp_path, "--key", "id")
    capture.control("reset", "--refill", "--yes")
    events += get_stuck(capture, tmp_path, "--key", "id,v")[-3:]
    assert "this reset is one too" in capture.control("reset", "--resync", "--yes").stderr
    assert rows(follow({}, events + capture(NEXT, "--key", "id,v").events)) == NEXT


@pytest.mark.parametrize("point", ["capture-deliver", "capture-report"])
def test_a_reset_that_is_killed_can_be_repeated(snapcdc, point):
    capture = Capture(snapcdc)
    first = capture(FIRST).events
    taken = capture(STUCK, env={"FAULT_POINT": f"{point}:1"}, expect=-signal.SIGKILL).events
    for reset_point in ("store-commit", "capture-reset"):
        capture.control("reset", "--resync", "--yes", env={"FAULT_POINT": f"{reset_point}:1"}, expect=-signal.SIGKILL)
    capture.control("reset", "--resync", "--yes")
    last = capture(NEXT).events
    assert rows(follow({}, first + last)) == rows(follow({}, first + taken + last)) == NEXT


@pytest.mark.parametrize(("reset", "sent"), [("--resync", 40), ("--baseline", 0)])
def test_a_reset_gives_up_a_partly_published_snapshot_for_new_settings(snapcdc, kafka, name, reset, sent):
    stream = Stream(snapcdc, kafka, name)
    stream.send("half", numbered(50))
    stream.run(env={"FAULT_POINT": "publish.committed:4", "FAULT_TRANSACTION_KEYS": 10}, expect=-signal.SIGKILL)
    stream.send("next", numbered(40, "b"))
    assert "give it up with `snapcdc reset`" in stream.run("--hash", "md5", expect=2).stderr
    stream.control("reset", reset, "--yes", "--wait", "0s")
    stream.run("--hash", "md5")
    assert [report["status"] for report in stream.reports()] == ["incomplete", "applied"]
    assert len([event for event in stream.events() if (event["snapshot"], event["op"]) == ("next", "new")]) == sent
    if sent:
        assert rows(follow({}, stream.events())) == numbered(40, "b")


@pytest.mark.parametrize(
    ("reset", "settings", "wanted"),
    [
        ("--refill", "--key v", ["deleted 0", "new b"]),
        ("--resync", "--hash md5", ["new 0"]),
        ("--baseline", "--key id --ignore v", []),
    ],
)
def test_a_reset_waits_for_the_settings_that_it_was_given(snapcdc, reset, settings, wanted):
    capture, new = Capture(snapcdc, "--max-deletes", "100%"), settings.split()
    old = ["--key", "id"]
    capture(numbered(1), *old)
    awaited = " ".join(new[-2:])
    assert f"next snapshot with {awaited} will" in capture.control("reset", reset, *new, "--yes").stderr
    assert brief(capture(numbered(1, "b"), *old).events) == ["changed 0"]
    assert f"reset {reset} waits for {awaited}" in capture.control("status").stdout
    capture(numbered(1, "b"), *old, "--hash", "sha1", expect=2)
    assert brief(capture(numbered(1, "b"), *([] if "--key" in new else old), *new).events) == wanted
    assert capture.status()["later_reset"] is None
    capture(numbered(1, "b"), *old, expect=2)


def test_a_reset_that_is_given_the_same_settings_acts_at_once(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--ignore", "v")
    capture(numbered(1))
    capture.control("reset", "--resync", "--key", "id", "--hash", "sha256", "--yes")
    assert brief(capture(numbered(1)).events) == ["new 0"]


def test_a_snapshot_before_the_restart_does_not_use_up_a_key_change(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id")
    new = ["--key", "code", "--output-topic", f"{name}.v2"]
    stream.send("before", [{"id": 1, "code": "a"}])
    stream.run()
    assert "with --key code" in stream.control("reset", "--refill", *new, "--yes", "--wait", "0s").stderr
    stream.send("between", [{"id": 1, "code": "b"}])
    stream.run()
    assert [event["op"] for event in stream.events()] == ["new", "changed"]

    stream.settings = new
    stream.send("after", [{"id": 1, "code": "b"}])
    stream.run(state="another")
    assert brief(kafka.events(f"{name}.v2")) == ["deleted 1", "new b"]
    assert stream.status()[0]["later_reset"] is None
