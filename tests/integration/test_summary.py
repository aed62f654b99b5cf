"""diff --summary and --tolerance, and the counts by column in reports."""

import pytest

from support import json_lines, parse_json, write_jsonl


@pytest.fixture
def diff(snapcdc, tmp_path):
    def run(old, new, *options, **how):
        files = [write_jsonl(tmp_path / f"{name}.jsonl", rows) for name, rows in (("old", old), ("new", new))]
        return snapcdc("diff", *files, "--key", "id", *options, **how)

    return run


OLD = [{"id": n, "a": n, "b": "x", "gone": None if n else 1} for n in range(10000)]
NEW = [{"id": n, "a": n + (n % 10 == 1), "b": "xy"[n % 2], "c\x1b": None if n > 1 else 1} for n in range(1, 10002)]
COLUMNS = {"b": 5000, "a": 1000, "c\x1b": 1}


@pytest.mark.parametrize("threads", ["1", "4"])
def test_a_summary_counts_the_changed_rows_of_each_column(diff, threads):
    summary = parse_json(diff(OLD, NEW, "--summary", "--json", "--threads", threads).stdout)
    assert list(summary.pop("columns").items()) == list(COLUMNS.items())
    rows = {"new": 2, "changed": 5000, "deleted": 1, "identical": 4999, "bad_rows": 0}
    assert summary == rows | {"columns_added": ["c\x1b"], "columns_removed": ["gone"]}


def test_a_summary_for_people_is_safe_in_a_terminal_and_keeps_the_exit_code(diff):
    text = diff(OLD, NEW, "--summary", "--exit-code", expect=1).stdout
    assert "Changed rows by column\n  5000  b\n  1000  a\n     1  c" in text
    assert text.endswith("Columns removed\n  gone\n") and "\x1b" not in text


@pytest.mark.parametrize(("keep", "columns"), [("rows", COLUMNS), ("hash", None)])
def test_reports_count_by_column_when_rows_are_kept(snapcdc, tmp_path, keep, columns):
    for rows in OLD, NEW:
        file = write_jsonl(tmp_path / "in.jsonl", rows)
        snapcdc("capture", file, "-k", "id", "--state", "s", "--keep", keep, "--emit", "new", "--report", "reports")
    assert json_lines((tmp_path / "reports").read_text())[-1].get("columns_changed") == columns


@pytest.mark.parametrize(
    ("tolerance", "old", "new", "is_near"),
    [
        ("0.01", "1.00", "1.01", True),  # in doubles the gap is a little more
        ("0.01", "1.00", "1.0100000000000000000001", False),
        ("0.01", "-0.005", "0.005", True),
        ("1", "9007199254740992", "9007199254740994", False),
        ("1e-3", '" 2.50"', "2.5004", True),
        ("2%", "-200", "-204", True),
        ("2%", "200", "195.9", False),
        ("100%", "0", "0.1", False),
        ("1", "null", "0", False),
        ("1", '"a"', '"b"', False),
        ("1", "1e999999", "2e999999", False),
        ("1", '{"x":[1,"t"],"y":2}', '{"y":3,"x":[2,"t"]}', True),
        ("1", '{"x":[1,"t"]}', '{"x":[1,"u"]}', False),
    ],
)
def test_near_numbers_are_equal(snapcdc, tmp_path, tolerance, old, new, is_near):
    for name, value in ("old", old), ("new", new):
        (tmp_path / name).write_text(f'{{"id":1,"v":{value}}}\n')
    done = snapcdc("diff", "old", "new", "-k", "id", "--tolerance", f"v={tolerance}", "--exit-code", expect=None)
    assert (done.returncode, done.stdout.count('"op":"changed"')) == ((0, 0) if is_near else (1, 1))


def test_a_near_column_is_left_out_of_a_changed_rows_diff(diff):
    old, new = [{"id": 1, "v": 1, "w": 1}, {"id": 2, "v": 1}], [{"id": 1, "v": 2, "w": 2}, {"id": 2, "v": 2}]
    events = diff(old, new, "--tolerance", "v=1", "--emit", "changed,identical").events
    assert {event["op"]: event["diff"] for event in events} == {
        "changed": {"w": {"from": 1, "to": 2}},
        "identical": None,
    }


@pytest.mark.parametrize(
    ("tolerance", "cause"), [("v", "COL=N"), ("v=-1", "no sign"), ("v=%", "COL=N"), ("vv=1", "'vv'"), ("id=1", "key")]
)
def test_a_wrong_tolerance_is_refused(diff, tolerance, cause):
    rows = [{"id": 1, "v": 1}]
    assert cause in diff(rows, rows, "--tolerance", tolerance, expect=2).stderr
