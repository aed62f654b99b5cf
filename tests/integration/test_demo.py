"""`demo` is the first thing that a newcomer runs."""

import re


def test_it_shows_each_kind_of_change_and_a_hold_and_leaves_nothing(snapcdc, tmp_path):
    elsewhere = {"SNAPCDC_KAFKA_PROPERTY": "security.protocol=ssl", "SNAPCDC_EMIT": "new", "SNAPCDC_APP": "real"}
    result = snapcdc("demo", env={"TMPDIR": tmp_path} | elsewhere)
    days = result.stdout.split("\n\n")[1:-1]
    assert [sorted(re.findall(r"^\W*(new|changed|deleted) +(\w\d) ", day, re.M)) for day in days] == [
        [("new", sku) for sku in ("A1", "B2", "C3", "D4", "E5")],
        [("changed", "B2"), ("deleted", "D4"), ("new", "F6")],
        [],
        [("changed", "A1")],
    ]
    assert "wednesday held" in days[2]
    assert result.stderr == "" and "\033" not in result.stdout
    assert list(tmp_path.iterdir()) == []


def test_colour_is_on_request(snapcdc):
    assert re.search(r"\033\[\d+m[^\n]*deleted", snapcdc("demo", "--color", "always").stdout)


def test_a_missing_scratch_folder_is_named(snapcdc, tmp_path):
    assert f"{tmp_path}/gone" in snapcdc("demo", env={"TMPDIR": tmp_path / "gone"}, expect=6).stderr
