"""`capture --backfill`."""

from datetime import UTC, datetime

import pytest

from support import json_lines


@pytest.fixture
def backfill(snapcdc, tmp_path):
    """Each file has one row, whose value is the file's name, unless it exists already."""

    def run(names, *options, **keywords):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if not (tmp_path / name).exists():
                (tmp_path / name).write_text(f'id,v\n1,"{name}"\n')
        return snapcdc("capture", "--backfill", *names, "--key", "id", "--state", "state", *options, **keywords)

    return run


def dates(result):
    return {e["after"]["v"]: f"{datetime.fromtimestamp(e['ts_ms'] / 1000, UTC):%F %T}" for e in result.events}


def test_dates_are_read_as_people_write_them(backfill):
    names = {
        "staff_2025-01-02.csv": "2025-01-02 00:00:00",
        "staff20250103.csv": "2025-01-03 00:00:00",
        "v2_2025_1_4 (1).csv": "2025-01-04 00:00:00",
        "2025.01.05-final.csv": "2025-01-05 00:00:00",
        "2025-01-06T06:30:15Z.csv": "2025-01-06 06:30:15",
        "2025-01-06T09:00:00+02:00.csv": "2025-01-06 07:00:00",
        "20250107_0630.csv": "2025-01-07 06:30:00",
        "20250107143005.csv": "2025-01-07 14:30:05",
        "2025_01_07_2030.csv": "2025-01-07 20:30:00",
        "Export 2025-01-08 at 18.05.09.csv": "2025-01-08 18:05:09",
        "2025-01-09_0001.csv": "2025-01-09 00:00:00",
        "10 Jan 2025.csv": "2025-01-10 00:00:00",
        "StaffJanuary 11th, 2025.csv": "2025-01-11 00:00:00",
        "12JAN2025.csv": "2025-01-12 00:00:00",
        "13.01.2025.csv": "2025-01-13 00:00:00",
        "01-14-2025_06-30.csv": "2025-01-14 06:30:00",
        "15012025.csv": "2025-01-15 00:00:00",
        "2025/01/16/staff.csv": "2025-01-16 00:00:00",
        "dt=2025-01-17/part-0.csv": "2025-01-17 00:00:00",
        "year=2025/month=1/day=18/staff.csv": "2025-01-18 00:00:00",
        "1999-01-01/2025-Jan-19.csv": "2025-01-19 00:00:00",
        "staff-2025-02.csv": "2025-02-01 00:00:00",
        "Sept 2025.csv": "2025-09-01 00:00:00",
    }
    assert list(dates(backfill(sorted(names))).items()) == list(names.items())


@pytest.mark.parametrize(
    ("names", "says"),
    [
        (["staff.csv"], "no date"),
        (["25-03-01.csv"], "no date"),
        (["2025-02-30.csv"], "no date"),
        (["01-03-2025.csv"], "the day or the month"),
        (["2025-03-01_2025-03-31.csv"], "more than one date"),
        (["a_2025-03-01.csv", "b_20250301.csv"], "the same date"),
        (["2025-03-01_0001.csv", "2025-03-01_0002.csv"], "the same date"),
    ],
)
def test_a_name_in_doubt_stops_it_before_any_file(backfill, names, says):
    result = backfill(["2020-01-01.csv", *names], expect=2)
    assert says in result.stderr
    assert names[0] in result.stderr
    assert result.stdout == ""


@pytest.mark.parametrize(
    ("others", "options", "day"),
    [
        (["25-03-2025.csv"], [], "03-01"),
        (["03-25-2025.csv"], [], "01-03"),
        ([], ["--date-format", "%m/%d/%Y"], "01-03"),
    ],
)
def test_other_names_or_the_date_format_put_day_and_month_in_order(backfill, others, options, day):
    assert dates(backfill(["01-03-2025.csv", *others], *options))["01-03-2025.csv"] == f"2025-{day} 00:00:00"


def test_applied_files_are_passed_over(backfill, tmp_path):
    names = ["2025-01-01.csv", "2025-01-03.csv", "2025-01-05.csv"]
    backfill(names[:2])
    assert list(dates(backfill(names, "--dry-run"))) == names[2:]
    assert list(dates(backfill(names))) == names[2:]
    (tmp_path / "out").write_text("stale")
    assert "warning" not in backfill(names, "--output", "out").stderr
    assert (tmp_path / "out").read_text() == ""
    late = backfill([*names, "2025-01-02.csv"])
    assert (late.stdout, "missing from the history" in late.stderr) == ("", True)


def test_old_files_never_follow_a_snapshot_of_today(snapcdc, backfill):
    snapcdc("capture", "-", "--key", "id", "--state", "state", input="id,v\n1,today\n")
    result = backfill(["2025-01-01.csv"])
    assert (result.stdout, "warning: passing over 1" in result.stderr) == ("", True)


def test_a_bad_file_stops_it_and_no_event_is_lost(backfill, tmp_path):
    names = ["2025-01-01.csv", "2025-01-02.csv", "2025-01-03.csv"]
    (tmp_path / names[1]).write_text("id,v\n1,a\n1,b\n")
    assert f"stops at {names[1]}" in backfill(names, "--output", "out", expect=3).stderr
    (tmp_path / names[1]).unlink()
    backfill(names, "--output", "out")
    assert [e["snapshot"] for e in json_lines((tmp_path / "out").read_text())] == names


@pytest.mark.parametrize("point", ["apply-before-commit", "capture-store", "capture-report"])
def test_a_kill_doubles_no_file(backfill, lite, point):
    names, options = ["2025-01-01.csv", "2025-01-02.csv", "2025-01-03.csv"], ["--history", "--table", "t"]
    backfill(names, "--output-to", lite.url, *options, env={"FAULT_POINT": f"{point}:2"}, expect=-9)
    backfill(names, "--output-to", lite.url, *options)
    assert lite.tuples("SELECT v, date(valid_from) FROM t ORDER BY 2") == [(name, name[:10]) for name in names]
    assert lite.tuples("SELECT max(seq) FROM snapcdc_passages") == [(3,)]


@pytest.mark.parametrize("option", [["--as-of", "2025-01-01"], ["--id", "a"], ["--every", "1h"], ["--exec", "true"]])
def test_options_that_date_or_repeat_a_snapshot_are_refused(backfill, option):
    assert f"{option[0]} cannot go with --backfill" in backfill(["2025-01-01.csv"], *option, expect=2).stderr
