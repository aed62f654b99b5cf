"""--where, --flatten, paths into arrays, --normalize sort, --duplicates max and min, and --new-columns."""

import json

import pytest

from support import write_jsonl
from support.capture import Capture, brief
from support.stream import Stream

TABLE = """id,qty,price,code,day,end,on sale
1,10,19.99,007,2026-01-05,a,true
2,8,8.50,7,2025-12-31,b,false
3,100,0.1,1e3,2026-02-01,,TRUE
4,,,x,,d,
"""


def read(snapcdc, snapshot, *options, **settings):
    return Capture(snapcdc)(snapshot, "--dry-run", *options, **settings)


def ids(result):
    return sorted(int(event["key"]["id"]) for event in result.events)


def rows(result):
    return sorted((event["after"] for event in result.events), key=lambda row: row["id"])


def differs(snapcdc, old, new, *options):
    files = [write_jsonl(snapcdc.directory / name, [{"id": 1} | row]) for name, row in [("old", old), ("new", new)]]
    return bool(snapcdc("diff", *files, "--key", "id", *options).events)


@pytest.mark.parametrize(
    ("expression", "kept"),
    [
        ("qty > 9", [1, 3]),
        ("9 < QTY -- in any case", [1, 3]),
        ("qty in (8, 100)", [2, 3]),
        ("qty between -1 and 3 * 3", [2]),
        ("qty > price", [3]),
        ("price = 19.99 or price = 8.5", [1, 2]),
        ("coalesce(price, 0) < 9", [2, 3, 4]),
        ("case when qty > 9 then qty else 0 end > 50", [3]),
        ("qty is null", [4]),
        ("not qty > 9", [2]),
        ("code = 7", [1, 2]),
        ("code = '007'", [1]),
        ("'7' = (code)", [2]),
        ("code = trim(' 007')", [1]),
        ("substr('x007', 2) = code", [1]),
        ("price in (19.99, 0.1) or price = -0.0", [1, 3]),
        ("code not in ('7', '1000')", [1, 3, 4]),
        ("'007' in (day, code)", [1]),
        ("code in ('007', 7)", [1, 2]),
        ("coalesce(code, '') = '007'", [1]),
        ("case code when '007' then 1 end", [1]),
        ("code like '0%' or length(price) = 4", [1, 2]),
        ("code || '' = '1e3'", [3]),
        ("day >= '2026'", [1, 3]),
        ("date(day, '+1 day') = '2026-01-01'", [2]),
        ("case when \"end\" = 'a' then 1 else 0 end", [1]),
        ('"on sale"', [1, 3]),
        ("[on sale] = 'false'", [2]),
        ("code <> 'now'", [1, 2, 3, 4]),
    ],
)
def test_a_filter_keeps_the_rows_for_which_it_is_true(snapcdc, expression, kept):
    result = read(snapcdc, TABLE, "--where", expression)
    assert ids(result) == kept
    assert all("qty" in row for row in rows(result))


def test_a_filter_reads_nested_values(snapcdc):
    table = [{"id": 1, "p": {"n": 5}, "tags": ["a"], "lines": [{"n": 2}]}, {"id": 2, "p": {"n": 1}, "tags": []}]
    for expression in [
        "p.n > 2",
        "p ->> 'n' = 5",
        "exists (select 1 from json_each(tags) where value = 'a')",
        '2 in (select value from json_each("lines[].n"))',
    ]:
        assert ids(read(snapcdc, table, "--where", expression)) == [1], expression


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("qyt > 1", "--where names qyt"),
        ('"qyt" = 1', "--where names qyt"),
        ("random() > 0", "chance"),
        ("day < current_date", "clock"),
        ("day < date('NOW', '-1 day')", "clock"),
        ("day < date()", "clock"),
        ("day < strftime('%Y')", "clock"),
        ("day < date('n' || 'ow')", "clock"),
        ("datetime(day, 'localtime') > ''", "machine"),
        ("(with recursive n (i) as (select 1 union all select i + 1 from n) select count(*) from n)", "too long"),
        ("(select count(*) from json_each('[' || printf('%.*c', 999, '0') || ']'))", "malformed JSON"),
        ("(select count(*) from sqlite_master)", "only the row"),
        ("(select 1 from pragma_database_list)", "only the row"),
        ("1); select (1", "cannot stand"),
        ("qty = ?", "cannot stand"),
        ("qty >", "syntax error"),
        ("code = 'x", "not closed"),
        ("count(*) > 1", "aggregate"),
    ],
)
def test_a_wrong_filter_is_refused(snapcdc, expression, words):
    result = read(snapcdc, TABLE, "--where", expression, expect=2)
    assert words in result.stderr
    assert not result.output


def test_a_filter_that_runs_too_long_is_refused_even_if_bad_rows_are_skipped(snapcdc):
    where = "(select count(*) from json_each(v), json_each(v), json_each(v), json_each(v)) > 0"
    result = read(snapcdc, [{"id": 1, "v": list(range(999))}], "--where", where, "--bad-rows", "skip", expect=2)
    assert "too long" in result.stderr


def test_a_row_cannot_make_a_filter_read_the_clock(snapcdc):
    assert "clock" in read(snapcdc, "id,day\n1,now\n", "--where", "date(day) > '2000'", expect=3).stderr


def test_rows_enter_and_leave_a_filter_which_the_state_records(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--type", "n=number", "--report", "report")
    where = ("--where", "kind = 'row'", "--expect-rows", "3")
    assert brief(capture("id,kind,n\n1,row,1\n2,draft,1\n,total,n/a\n", *where).events) == ["new 1"]
    assert brief(capture("id,kind,n\n1,draft,1\n2,row,1\n2,draft,1\n", *where).events) == ["deleted 1", "new 2"]
    report = json.loads((tmp_path / "report").read_text().splitlines()[-1])
    assert (report["rows"], report["filtered_out"]) == (3, 2)
    assert "--where kind = 'row'" in capture("id,kind,n\n2,row,1\n", expect=2).stderr
    assert "empty" in capture("id,kind,n\n1,x,1\n2,x,1\n3,x,1\n", *where, expect=4).stderr


def test_a_filter_that_loses_its_column_deletes_nothing(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--where", "kind = 'a' or id = 1", "--drop", "kind")
    capture("id,kind\n1,a\n2,a\n")
    assert "--where names kind" in capture("id,type\n1,a\n2,a\n", expect=3).stderr


def test_send_and_run_shape_rows_alike(snapcdc, kafka, name):
    shaping = ["--flatten", "p", "--where", "p_n > 1", "--duplicates", "max:p_n"]
    stream = Stream(snapcdc, kafka, name, "--key", "id", *shaping)
    table = [{"id": 1, "p": {"n": 1}}, {"id": 2, "p": {"n": 10}}, {"id": 2, "p": {"n": 9}}]
    stream.send("shaped", table, *shaping)
    assert [row["p_n"] for row in kafka.events(name)] == [10, 9]
    stream.send("plain", table, key=())
    stream.run()
    assert [event["after"] for event in stream.events()] == [{"id": 2, "p_n": 10}]
    assert [report["filtered_out"] for report in stream.reports(status="applied")] == [0, 1]


@pytest.mark.parametrize(
    ("values", "highest", "lowest"),
    [
        (["9", "10", "", "-2"], 1, 3),
        (["2026-01-01T00:00:00Z", "2026-01-01T00:00:00.5Z", "2026-01-01T00:30:00+01:00"], 1, 2),
        (["b", "a", "b", "a"], 2, 3),
        (["infinity", "-infinity", "2026-01-01"], 0, 1),
        (["", ""], 1, 1),
    ],
)
def test_the_highest_or_lowest_duplicate_is_kept(snapcdc, values, highest, lowest):
    table = "id,place,at\n" + "".join(f"1,{place},{value}\n" for place, value in enumerate(values))
    for how, place in [("max:at", highest), ("min:at", lowest)]:
        assert rows(read(snapcdc, table, "--duplicates", how, "--drop", "at")) == [{"id": "1", "place": str(place)}]


def test_duplicates_needs_a_column_that_exists(snapcdc):
    assert "--duplicates names ta" in read(snapcdc, "id,at\n1,1\n", "--duplicates", "max:ta", expect=2).stderr
    assert "max:COL" in read(snapcdc, "id,at\n1,1\n", "--duplicates", "max:", expect=2).stderr


def test_a_new_column_is_held_until_it_is_approved(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--new-columns", "hold", "--drop", "junk")
    capture("id,junk\n1,a\n")
    held = capture("id,junk,ssn\n1,a,123\n", "--id", "one", expect=4)
    assert "ssn is new" in held.stderr
    assert not held.output
    capture("id,junk,ssn,pin\n1,a,123,4\n", "--id", "two", expect=4)
    capture.control("approve", "one", expect=3)
    assert brief(capture.control("approve", "two").events) == ["changed 1"]
    assert not capture("id,junk,ssn,pin\n1,a,123,4\n").events


@pytest.mark.parametrize(
    ("row", "options", "flat"),
    [
        ({"p": {"x": 1, "y": {"z": 2}}}, "--flatten p", {"p_x": 1, "p_y": {"z": 2}}),
        ({"p": {"x": 1, "y": {"z": 2}}}, "--flatten p_y,p", {"p_x": 1, "p_y_z": 2}),
        ({"p": {"x": 1, "y": {"z": 2}}}, "--flatten p.y", {"p": {"x": 1}, "p_y_z": 2}),
        ({"p": {"x": "1", "y": 2}}, "--flatten p --type p_x=number --drop p_y", {"p_x": 1}),
        ({"p": {"x": 1}}, "--flatten p --rename p_x=x", {"x": 1}),
        ({"p": {"x": 1}, "p_x": 2}, "--rename p=q --flatten q", {"p_x": 2, "q_x": 1}),
        ({"p": '{"x": 1}'}, "--type p=json --flatten p", {"p_x": 1}),
        ({"p": None}, "--flatten p", {}),
    ],
)
def test_flatten_lifts_members(snapcdc, row, options, flat):
    assert rows(read(snapcdc, [{"id": 1} | row], *options.split())) == [{"id": 1} | flat]


def test_flattened_members_may_differ_from_row_to_row_and_be_the_key(snapcdc):
    capture = Capture(snapcdc, "--key", "p_id", "--type", "p=json", "--flatten", "p", "--keep", "rows")
    first, second = '"{""id"":1,""a"":1}",x\n', '"{""b"":2,""id"":2}",y\n'
    assert len(capture(f"p,v\n{first}{second}").events) == 2
    (event,) = capture(f"p,v\n{second}{first.replace(':1}', ':5}')}").events
    assert event["diff"] == {"p_a": {"from": 1, "to": 5}}


def test_what_cannot_be_flattened_is_a_bad_row(snapcdc):
    assert "already has" in read(snapcdc, [{"id": 1, "p": {"x": 1}, "p_x": 2}], "--flatten", "p", expect=3).stderr
    assert "--type p=json" in read(snapcdc, "id,p\n1,{}\n", "--flatten", "p", expect=3).stderr
    assert "--flatten names q" in read(snapcdc, [{"id": 1, "p": {}}], "--flatten", "q", expect=2).stderr


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ("--drop lines[].ts", [{"n": "1"}, {}, None]),
        ("--select lines[].n", [{"n": "1"}, {}, None]),
        ("--select lines[].n,lines[].ts", [{"n": "1", "ts": 5}, {"ts": 6}, None]),
        ("--type lines[].n=number", [{"n": 1, "ts": 5}, {"ts": 6}, None]),
    ],
)
def test_a_path_reaches_each_item(snapcdc, options, lines):
    table = [{"id": 1, "lines": [{"n": "1", "ts": 5}, {"ts": 6}, None]}]
    assert rows(read(snapcdc, table, *options.split())) == [{"id": 1, "lines": lines}]


@pytest.mark.parametrize(
    ("old", "new", "options", "changed"),
    [
        ([1, "a", {"b": 2}], [{"b": 2}, "a", 1], "--normalize v=sort", False),
        ([1, 1, 2], [1, 2, 2], "--normalize v=sort", True),
        ([[1, 2]], [[2, 1]], "--normalize v=sort", True),
        ([[3, 1], [2]], [[2], [1, 3]], "--normalize v=sort,v[]=sort", False),
        (["B", "a"], ["A", "b"], "--normalize v=sort,v=lower", False),
        ([{"t": [1]}, {"t": [2]}], [{"t": [2]}, {"t": [1]}], "--normalize v[].t=sort", True),
        (
            [{"a": 1, "n": 2}, {"a": 2, "n": 1}],
            [{"a": 1, "n": 1}, {"n": 2}],
            "--ignore v[].a --normalize v=sort",
            False,
        ),
        ([{"a": 1, "n": 1}], [{"a": 2, "n": 1}], "--compare v[].n", False),
        ([{"a": 1, "n": 1}], [{"a": 1, "n": 2}], "--compare v[].n", True),
        ([{"w": [{"a": 1, "n": 1}]}], [{"w": [{"a": 2, "n": 1}]}], "--ignore v[].w[].a", False),
    ],
)
def test_arrays_compare_as_the_options_say(snapcdc, old, new, options, changed):
    assert differs(snapcdc, {"v": old}, {"v": new}, *options.split()) == changed


def test_a_column_with_brackets_in_its_name_is_still_found(snapcdc):
    assert rows(read(snapcdc, "id,a[],b[]c\n1,2,3\n", "--drop", "a[],b[]c")) == [{"id": "1"}]
