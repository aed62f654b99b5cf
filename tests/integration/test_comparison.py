"""When two rows are the same, and what a key is."""

import hashlib
import json
import re

import pytest
import xxhash

from support import ROOT, parse_json
from support.capture import Capture, brief

SAME, DIFFERENT = [], ["changed 1"]

PAIRS = {
    "member order": ("", '{"a":1,"b":2}', '{"b":2,"a":1}', SAME),
    "null is absent at any depth": ("", '{"a":{"b":null},"c":null}', '{"a":{}}', SAME),
    "null in an array counts": ("", '{"a":[null]}', '{"a":[]}', DIFFERENT),
    "number spelling": ("", '{"a":[1,0.5,-0]}', '{"a":[1.0,5e-1,0]}', SAME),
    "the 30th digit": ("", '{"a":0.100000000000000000000000000001}', '{"a":0.1}', DIFFERENT),
    "a number is not its text": ("", '{"a":1}', '{"a":"1"}', DIFFERENT),
    "a value moves to another column": ("", '{"a":"x"}', '{"b":"x"}', DIFFERENT),
    "letter case of a JSON name": ("", '{"a":"x"}', '{"A":"x"}', DIFFERENT),
    "nesting": ("", '{"a":[[1],2]}', '{"a":[[1,2]]}', DIFFERENT),
    "ignore": ("--ignore b", '{"a":1,"b":1}', '{"a":1,"b":2}', SAME),
    "ignore a path": ("--ignore a.t", '{"a":{"t":1,"u":1}}', '{"a":{"t":2,"u":1}}', SAME),
    "ignore leaves the sibling": ("--ignore a.t", '{"a":{"t":1,"u":1}}', '{"a":{"t":1,"u":2}}', DIFFERENT),
    "an escaped dot": (r"--ignore a\.t", '{"a.t":1,"a":{"t":1}}', '{"a":{"t":2}}', DIFFERENT),
    "an escaped comma": (r"--ignore a\,b", '{"a,b":1}', '{"a,b":2}', SAME),
    "compare": ("--compare a", '{"a":1,"b":1}', '{"a":1,"b":2}', SAME),
    "compare less ignore": ("--compare a,b --ignore b", '{"a":1,"b":1}', '{"a":1,"b":2}', SAME),
    "compare a path": ("--compare a.t", '{"a":{"t":1,"u":1},"b":1}', '{"a":{"t":1,"u":2},"b":2}', SAME),
    "compare sees its path": ("--compare a.t", '{"a":{"t":1}}', '{"a":{"t":2}}', DIFFERENT),
    "compare a column and a path in it": ("--compare a,a.t", '{"a":{"t":1,"u":1}}', '{"a":{"t":1,"u":2}}', DIFFERENT),
    "drop": ("--drop b", '{"a":1,"b":1}', '{"a":1,"b":2}', SAME),
    "select": ("--select a", '{"a":1,"b":1}', '{"a":1,"b":2}', SAME),
    "a source's renamed column": ("--rename old=new", '{"old":1}', '{"new":1}', SAME),
    "options use the new name": ("--rename b=c --ignore c", '{"b":1}', '{"b":2}', SAME),
    "trim then lower": ("--normalize a=trim --normalize a=lower", '{"a":" ÉA "}', '{"a":"éa"}', SAME),
    "nfc": ("--normalize a=nfc", '{"a":"e\\u0301"}', '{"a":"é"}', SAME),
    "no nfc by default": ("", '{"a":"e\\u0301"}', '{"a":"é"}', DIFFERENT),
    "halves round away from zero": ("--normalize a=round:1", '{"a":[0.25,-0.25]}', '{"a":[0.3,-0.3]}', SAME),
    "round a CSV number": ("--normalize a=round:2", '{"a":"1.001"}', '{"a":"1.00"}', SAME),
    "normalize a path": ("--normalize a.t=lower", '{"a":{"t":"X","u":"X"}}', '{"a":{"t":"x","u":"X"}}', SAME),
    "type a path": ("--type a.t=number", '{"a":{"t":"1.50"}}', '{"a":{"t":1.5}}', SAME),
}


def with_id(row):
    return '{"id":1,' + row[1:] + "\n"


@pytest.mark.parametrize("case", PAIRS)
def test_two_rows(snapcdc, tmp_path, case):
    options, old, new, wanted = PAIRS[case]
    (tmp_path / "old").write_text(with_id(old))
    (tmp_path / "new").write_text(with_id(new))
    assert brief(snapcdc("diff", "old", "new", "--key", "id", *options.split()).events) == wanted
    capture = Capture(snapcdc, "--key", "id", *options.split())
    capture(with_id(old))
    assert brief(capture(with_id(new)).events) == wanted


ROW = {"id": 1, "a": {"t": 1, "u": 2}, "b": "X"}


@pytest.mark.parametrize(
    ("options", "key", "after"),
    [
        ("--key id --select b", {"id": 1}, {"id": 1, "b": "X"}),
        ("--key id --select a.u", {"id": 1}, {"id": 1, "a": {"u": 2}}),
        ("--key a.t --select b", {"a.t": 1}, {"a": {"t": 1}, "b": "X"}),
        ("--key id --drop a.t,b", {"id": 1}, {"id": 1, "a": {"u": 2}}),
        ("--key b,id --ignore a", {"b": "X", "id": 1}, ROW),
        ("--key t --rename a.t=t", {"t": 1}, {"id": 1, "a": {"u": 2}, "b": "X", "t": 1}),
        ("--key id --rename a=b,b=a", {"id": 1}, {"id": 1, "b": ROW["a"], "a": "X"}),
        ("--key b --normalize b=lower", {"b": "x"}, ROW),
    ],
)
def test_what_is_published(snapcdc, options, key, after):
    [event] = Capture(snapcdc, *options.split())([ROW]).events
    assert list(event["key"].items()) == list(key.items())
    assert event["after"] == after


def test_an_object_in_a_key_has_one_spelling(snapcdc):
    capture = Capture(snapcdc)
    capture('{"id":{"b":1.0,"a":2,"c":null},"v":1}\n')
    [event] = capture('{"id":{"a":2,"b":1},"v":2}\n').events
    assert (event["op"], event["key"]) == ("changed", {"id": {"a": 2, "b": 1}})


def test_diff_holds_only_compared_columns_that_differ(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--keep", "rows", "--ignore", "seen", "--normalize", "name=lower")
    old = {"id": 1, "pay": 10, "name": "ann", "seen": 1, "gone": True, "same": [1]}
    new = {"id": 1, "pay": 12, "name": "Ann", "seen": 2, "came": "x", "same": [1]}
    capture([old])
    assert capture([old | {"seen": 5}]).events == []
    [event] = capture([new]).events
    assert event["before"] == old, "the row as last sent"
    assert event["diff"] == {
        "pay": {"from": 10, "to": 12},
        "gone": {"from": True, "to": None},
        "came": {"from": None, "to": "x"},
    }
    assert capture([], "--max-deletes", "100%").events[0]["before"] == new


@pytest.mark.parametrize("option", ["--key", "--select", "--drop", "--compare", "--ignore"])
@pytest.mark.parametrize("snapshot", ["id,val\n1,a\n", "id,val\n", '{"id":1,"val":"a"}\n'])
def test_a_misspelt_column_is_a_usage_error_at_first(snapcdc, option, snapshot):
    key = () if option == "--key" else ("--key", "id")
    assert f"{option} names vall" in Capture(snapcdc, *key, option, "vall")(snapshot, expect=2).stderr


def test_a_column_that_goes_missing_later_draws_a_warning(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--ignore", "seen")
    capture("id,v,seen\n1,a,x\n")
    assert "warning" in capture("id,v\n1,a\n").stderr


def test_diff_accepts_a_column_that_only_one_file_has(snapcdc, tmp_path):
    (tmp_path / "old").write_text("id,v,x\n1,a,b\n")
    (tmp_path / "new").write_text("ID,V,y\n1,a,c\n")
    snapcdc("diff", "old", "new", "--key", "id", "--ignore", "x,y", "--exit-code")
    snapcdc("diff", "old", "new", "--key", "id", "--ignore", "x", "--exit-code", expect=1)
    snapcdc("diff", "old", "new", "--key", "id", "--ignore", "z", expect=2)


def test_a_row_without_its_key_is_bad_not_misspelt(snapcdc):
    assert "line 1: the row has no key" in Capture(snapcdc)([{"v": 1}, {"id": 2}], expect=3).stderr


def test_two_columns_under_one_name_make_a_bad_row(snapcdc):
    assert "both named b" in Capture(snapcdc, "--key", "id", "--rename", "a=b")("id,a,b\n1,x,y\n", expect=3).stderr


def test_keys_up_to_the_limit_stay_apart(snapcdc):
    capture = Capture(snapcdc)
    rows = [{"id": "k" * 8000 + end, "v": 1} for end in "ab"]
    assert len(capture(rows).events) == 2
    assert [event["key"] for event in capture(rows[:1]).events] == [{"id": rows[1]["id"]}]
    assert "8 KiB" in capture([{"id": "k" * 8200}], expect=3).stderr


@pytest.mark.parametrize(("table", "words"), [("a,b\n1,x\n1,y\n", "--key b"), ("a,b\n1,x\n1,y\n2,x\n", "--key a,b")])
def test_a_missing_key_suggests_one(snapcdc, table, words):
    assert words in Capture(snapcdc, "--hash", "md5")(table, expect=2).stderr


def test_a_watermark_of_times(snapcdc):
    capture = Capture(snapcdc, "--no-key", "--watermark", "at")
    assert len(capture("at\n2026-03-01T12:00:00Z\n2026-02-01\n").events) == 2
    fresh = capture("at\n2026-03-01T13:00:00+01:00\n2026-03-01T12:00:00.5Z\n").events
    assert [event["after"]["at"] for event in fresh] == ["2026-03-01T12:00:00.5Z"]
    assert "number" in capture("at\n7\n", expect=3).stderr
    assert "null" in capture("at,v\n,1\n", expect=3).stderr


def test_rows_without_keys_keep_their_order(snapcdc):
    rows = [{"n": number % 7, "pad": "x" * 40} for number in range(20000)]
    assert [event["after"] for event in Capture(snapcdc, "--no-key")(rows).events] == rows


def test_the_hop_hash_skips_a_null_and_its_separator(snapcdc):
    options = "--key a --hop-hash sha1 --hop-fields b,a,c,d --hop-prefix < --hop-separator ; --hop-suffix >"
    [event] = Capture(snapcdc, *options.split(), "--type", "d=number")("a,b,c,d\n1,,,2.50\n").events
    assert event["hop_hash"] == hashlib.sha1(b"<1;2.50>").hexdigest()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(value):
    """As docs/comparison.md words it."""
    if value is None or isinstance(value, bool):
        return {None: b"\xc0", False: b"\xc1", True: b"\xc2"}[value]
    if isinstance(value, list):
        return b"\xc5" + varint(len(value)) + b"".join(map(encode, value))
    if isinstance(value, dict):
        members = filled(value)
        return b"\xc6" + varint(len(members)) + b"".join(encode(name) + encode(item) for name, item in members)
    if isinstance(value, str):
        text = value.encode()
        return (bytes([len(text)]) if len(text) < 128 else b"\xc4" + varint(len(text))) + text
    text = (str(value) if isinstance(value, int) else format(value.normalize(), "f")).encode()
    return (bytes([128 + len(text)]) if len(text) < 64 else b"\xc3" + varint(len(text))) + text


def filled(row):
    return sorted(
        ((name, value) for name, value in row.items() if value is not None), key=lambda item: item[0].encode()
    )


def row_hash(row, name):
    def digest(data):
        return xxhash.xxh3_128_digest(data) if name == "xxh128" else hashlib.new(name, data).digest()

    columns = filled({name: value for name, value in row.items() if name != "id"})
    names = digest(b"".join(encode(name) for name, _ in columns))
    return digest(names + b"".join(encode(value) for _, value in columns)).hex()


@pytest.mark.parametrize("name", ["sha256", "sha1", "md5", "xxh128"])
def test_hashes_follow_the_documented_encoding(snapcdc, name):
    rows = [{"id": size, "t": "é" + "x" * size, "n": int("7" * (size + 1))} for size in range(300)]
    rows += [{"id": -1}, {"id": -2, "z": [None, True, False, {"b": 1, "é": [], "B": None, "a": {}}], "a": ""}]
    rows += [{"id": -width} | {f"c{n}": None if n % 7 == 3 else n for n in range(width)} for width in (64, 65, 300)]
    events = Capture(snapcdc, "--key", "id", "--hash", name)(rows).events
    assert {event["key"]["id"]: event["hash"] for event in events} == {row["id"]: row_hash(row, name) for row in rows}


def test_the_documented_vectors(snapcdc):
    vectors = re.findall(r"^\| `(\{.*\})` \| (\w+) \| `(\w+)` \|$", (ROOT / "docs/comparison.md").read_text(), re.M)
    assert {name for _, name, _ in vectors} == {"sha256", "sha1", "md5", "xxh128"}
    for number, (row, name, wanted) in enumerate(vectors):
        [event] = Capture(snapcdc, "--key", "id", "--hash", name, state=str(number))(row + "\n").events
        assert event["hash"] == wanted == row_hash(parse_json(row), name)


def test_columns_added_removed_and_retyped_are_reported(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--report", "reports")
    capture([{"id": 1, "a": 1, "b": 1, "c": 1, "d": 1}])
    capture([{"id": 1, "a": "x", "c": 1.5, "d": None, "e": 1}])
    report = json.loads((tmp_path / "reports").read_text().splitlines()[1])
    assert (report["columns_added"], report["columns_removed"], report["columns_retyped"]) == (["e"], ["b"], ["a"])


def test_the_first_header_spells_the_columns_of_the_other_parts(snapcdc, tmp_path):
    (tmp_path / "part").write_text("ID,name\n2,b\n")
    capture = Capture(snapcdc)
    assert [list(event["after"]) for event in capture("id,Name\n1,a\n", "part").events] == [["id", "Name"]] * 2
    assert capture("id,Name\n1,a\n", "part").events == []


def test_options_may_spell_a_csv_column_in_different_cases(snapcdc):
    capture = Capture(snapcdc, *"--key id --type ID=number --rename NAME=Who --ignore who --select Id,WHO".split())
    assert capture("ID,Name,x\n1,a,b\n").events[0]["after"] == {"id": 1, "Who": "a"}
    assert capture("ID,Name,x\n1,z,b\n").events == []


def test_a_format_with_no_key_has_the_normalized_key_in_the_row(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--normalize", "id=lower", "--output-format", "flat")
    assert capture("id,v\nBob,A\n").events == [{"id": "bob", "v": "A", "_op": "new"}]
    assert capture("id,v\n", "--max-deletes", 1).events == [{"id": "bob", "_op": "deleted"}]


def test_rows_that_each_bring_a_new_name(snapcdc):
    rows = [{"id": n, f"c{n}": 1, "v": n % 2 or None} for n in range(5000)]
    capture = Capture(snapcdc)
    assert {event["key"]["id"]: event["hash"] for event in capture(rows).events} == {
        row["id"]: row_hash(row, "sha256") for row in rows
    }
