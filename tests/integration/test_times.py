"""Date formats, time zones and odd times through the commands. The unit tests have the spellings."""

import io

import fastavro
import pytest


@pytest.fixture
def capture(snapcdc):
    def run(text, *options, key="id", **more):
        return snapcdc("capture", "-", "--key", key, "--state", "state", *options, input=text, **more)

    return run


def column(result, name):
    return [event["after"].get(name) for event in sorted(result.events, key=lambda event: event["after"]["id"])]


def test_each_column_may_have_its_own_format(capture):
    types = ["--type", r"a=date:%m/%d/%Y,b=date,c=timestamp:%b %d\, %Y at %H", "--date-format", "%d/%m/%Y"]
    (event,) = capture('id,a,b,c\n1,03/04/2026,03/04/2026,"Mar 5, 2026 at 13"\n', *types).events
    assert event["after"] == {"id": "1", "a": "2026-03-04", "b": "2026-04-03", "c": "2026-03-05T13:00:00Z"}


@pytest.mark.parametrize("rule", ["a=number:%d", "a=date:dd/MM/yyyy", "a=date:%G"])
def test_a_wrong_format_is_refused(capture, rule):
    assert "COL=date:FORMAT" in capture("id,a\n", "--type", rule, expect=2).stderr


def test_a_comma_in_a_format_needs_no_escape(capture):
    result = capture('id,a,b\n1,"Wed, Mar 4, 2026",7\n', "--type", "a=date:%a, %b %d, %Y,b=number")
    assert (column(result, "a"), column(result, "b")) == (["2026-03-04"], [7])


def test_a_time_zone_is_for_times_that_name_none(capture):
    times = {
        "2026-01-04 12:00": "2026-01-04T11:00:00Z",
        "2026-07-04 12:00:00.5": "2026-07-04T10:00:00.5Z",
        "2026-07-04 12:00 UTC": "2026-07-04T12:00:00Z",
        "2026-03-29 02:30": "2026-03-29T01:30:00Z",  # skipped
        "2026-10-25 02:30": "2026-10-25T00:30:00Z",  # shown twice
        "2226-07-04": "2226-07-03T22:00:00Z",
    }
    text = "id,at\n" + "".join(f"{number},{time}\n" for number, time in enumerate(times))
    assert column(capture(text, "--type", "at=timestamp", "--time-zone", "Europe/Berlin"), "at") == [*times.values()]


def test_the_state_records_a_zone_that_has_an_effect(snapcdc, capture):
    text = "id,at\n1,2026-01-04 12:00\n"
    capture(text, key="at")
    assert "no effect" in capture(text, "--time-zone", "Asia/Tokyo", key="at").stderr
    snapcdc("reset", "--baseline", "--state", "state", "--yes")
    capture(text, "--type", "at=timestamp", key="at")
    snapcdc("reset", "--resync", "--state", "state", "--yes")
    refused = capture(text, "--type", "at=timestamp", "--time-zone", "Asia/Tokyo", key="at", expect=2)
    assert "--time-zone Asia/Tokyo" in refused.stderr
    assert "--refill" in refused.stderr


@pytest.mark.parametrize("zone", ["Berlin", "/etc/localtime", "../UTC"])
def test_an_unknown_zone_is_refused(capture, zone):
    assert "no zone" in capture("id\n", "--time-zone", zone, expect=2).stderr


def test_null_applies_to_typed_json(capture):
    row = '{"id":1,"day":"0000-00-00","n":-999,"note":"0000-00-00"}'
    done = capture(row, "--type", "day=date,n=number,note=text", "--null", "0000-00-00", "--null=-999")
    assert [column(done, name) for name in ("day", "n", "note")] == [[None], [None], ["0000-00-00"]]


def test_infinity_is_kept_or_refused_by_name(capture):
    text = "id,at\n1,infinity\n2,2026-01-01 00:00\n"
    assert "output type timestamp" in capture(text, "--type", "at=timestamp", "-f", "avro", expect=3).stderr
    done = capture(text, "--type", "at=timestamp", "-f", "debezium-connect")
    assert "ZonedTimestamp" in done.stdout
    assert {event["payload"]["after"]["at"] for event in done.events} == {"infinity", "2026-01-01T00:00:00Z"}


def test_avro_holds_a_year_past_9999(capture, monkeypatch):
    monkeypatch.delitem(fastavro.read.LOGICAL_READERS, "long-timestamp-micros")
    done = capture("id,at\n1,9999-12-31 23:59:59-05\n", "--type", "at=timestamp", "-f", "avro")
    assert [event["after"]["at"] for event in fastavro.reader(io.BytesIO(done.output))] == [253402318799_000000]


@pytest.mark.parametrize("time", ["infinity", "9999-12-31 23:59:59-05"])
def test_a_watermark_must_be_an_ordinary_time(snapcdc, time):
    options = ["--no-key", "--watermark", "at", "--state", "state"]
    assert "watermark" in snapcdc("capture", "-", *options, input=f"at\n{time}\n", expect=3).stderr
