"""--window and --since."""

import pytest

from support.capture import Capture, brief
from support.stream import Stream

WINDOWED = ("--key", "id", "--window", "at")


def table(*values):
    return "id,at\n" + "".join(f"{number},{value}\n" for number, value in enumerate(values))


@pytest.mark.parametrize(
    ("below", "inside", "options"),
    [
        ("9", "10", ["--since", "10"]),
        ("-1.5", "-0.5", ["--since=-1"]),
        ("2026-01-16", "2026-01-17", ["--since", "2026-01-17"]),
        ("2026-01-16T23:59:59.999Z", "2026-01-17T01:00:00+01:00", ["--since", "2026-01-17"]),
        ("2026-01-16", "2026-01-17", ["--since", "30d", "--as-of", "2026-02-15"]),
        ("2026-01-15", "2026-01-16", ["--since", "30d", "--as-of", "2026-02-15T00:00:00Z"]),
        ("2026-01-16", "2026-01-17", ["--since", "30d", "--as-of", "2026-02-15", "--time-zone", "Asia/Tokyo"]),
        # The clocks go forward within these 30 days.
        (
            "2026-03-01 23:59:59",
            "2026-03-02 00:00:00",
            ["--since", "30d", "--as-of", "2026-03-31", "--time-zone", "America/New_York"],
        ),
        ("16.01.2026", "17.01.2026", ["--since", "2026-01-17", "--date-format", "%d.%m.%Y"]),
        ("2001-01-01", "2999-01-01", ["--since", "90d"]),
        ("-infinity", "infinity", ["--since", "2026-01-17"]),
        ("", "10", ["--since", "10"]),
    ],
)
def test_only_absent_keys_from_since_on_are_deleted(snapcdc, below, inside, options):
    capture = Capture(snapcdc, *WINDOWED, *options)
    capture(table(inside, below, inside))
    assert brief(capture(table(inside)).events) == ["deleted 2"]
    assert capture.status()["keys"] == 2


def test_keys_that_aged_out_do_not_count_for_the_guards(snapcdc):
    capture = Capture(snapcdc, *WINDOWED, "--max-deletes", "40%")
    capture(table(*[9] * 4, *[1] * 50), "--since", "0")
    assert "2 of 4 keys" in capture(table(9, 9), "--since", "5", expect=4).stderr
    assert brief(capture(table(9, 9, 9), "--since", "5").events) == ["deleted 3"]


def test_the_last_value_counts_even_if_it_is_not_compared(snapcdc):
    capture = Capture(snapcdc, *WINDOWED, "--ignore", "at", "--since", "5")
    capture(table(9, 1, 9))
    assert not capture(table(9, 9, 1)).events
    assert brief(capture(table(9)).events) == ["deleted 1"]


def test_a_snapshot_with_no_since_deletes_nothing_unasked(snapcdc):
    capture = Capture(snapcdc, *WINDOWED)
    capture(table(1, 2))
    assert "no --since" in capture(table(1), expect=4).stderr
    assert brief(capture(table(1), "--since", "all").events) == ["deleted 1"]


def test_a_reset_keeps_the_keys_that_aged_out(snapcdc):
    capture = Capture(snapcdc, *WINDOWED, "--since", "5")
    capture(table(9, 1))
    capture.control("reset", "--refill", "--yes")
    assert brief(capture(table(9)).events) == ["deleted 0", "new 0"]


def test_the_values_of_an_earlier_window_column_delete_nothing(snapcdc):
    Capture(snapcdc, *WINDOWED, "--since", "0")("id,at,n\n1,9,1\n2,9,1\n")
    capture = Capture(snapcdc, "--key", "id", "--window", "n", "--since", "5")
    capture.control("reset", "--resync", "--yes")
    assert brief(capture("id,at,n\n1,9,7\n").events) == ["new 1"]


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--key id --since 5", 2, "needs --window"),
        ("--no-key --window at --since 5", 2, "needs --key"),
        ("--key id --window at --since lately", 2, "--since takes"),
        ("--key id --window ta --since 5", 2, "no column has that name"),
        ("--key id --window at --since 5 --mask at=redact", 2, "--window would store"),
        ("--key id --window at --since 90d", 3, "holds numbers"),
        ("--key id --window v --since 5", 3, "line 2: column v"),
    ],
)
def test_what_is_refused(snapcdc, options, status, words):
    assert words in Capture(snapcdc, *options.split())("id,at,v\n1,7,x\n", expect=status).stderr


def test_since_travels_with_the_snapshot(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, *WINDOWED)
    days = [{"id": day, "at": f"2026-01-{day}"} for day in (16, 17, 18)]
    stream.send("all", days, "--since", "all", "--as-of", "2026-02-01")
    stream.send("late", days[2:], "--since", "30d", "--as-of", "2026-02-15")
    stream.run()
    stream.send("run's own", [{"id": 20, "at": "2026-01-20"}], "--as-of", "2026-02-16")
    stream.run("--since", "2026-01-18", state="another disk")
    assert [event["key"]["id"] for event in stream.events() if event["op"] == "deleted"] in ([17, 18], [18, 17])


def test_a_stream_with_no_window_rejects_a_since(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name)
    stream.send("part", [{"id": 1}], "--since", "90d")
    assert "no --window" in stream.run(expect=3).stderr
