"""`table` output shows the members of a nested column that changed."""

import json

import pytest

LONG = "x" * 60
OLD = {"at": "monday", "bio": LONG, "home": {"city": "Oslo", "zip": 1}, "tags": [{"a": 1, "b": 2}]}
NEW = {"tags": [{"b": 2, "a": 1}], "at": "tuesday", "bio": LONG, "home": {"city": "Rome", "zip": 1}}


@pytest.mark.parametrize(
    "old, new, options, shown",
    [
        (OLD, NEW, ["--ignore", "meta.at"], "home.city: Oslo -> Rome"),
        (OLD, NEW, ["--compare", "meta.home.city"], "home.city: Oslo -> Rome"),
        (OLD, NEW, ["--compare", "meta,meta.home", "--ignore", "meta.home"], "at: monday -> tuesday"),
        (OLD, NEW, [], "at: monday -> tuesday; home.city: Oslo -> Rome"),
        ({"a": 1, "b": None}, {"c": [2]}, [], "a: 1 -> null; c: null -> [2]"),
        ({"a": 1}, 7, [], '{"a":1} -> 7'),
        ({"\x1b": 1}, {"\x1b": 2}, [], "1b: 1 -> 2"),
        (dict.fromkeys("abcdefghij", 1), dict.fromkeys("abcdefghij", 2), [], "h: 1 -> 2; 2 more"),
    ],
)
def test_it_shows_the_compared_members_that_differ(snapcdc, tmp_path, old, new, options, shown):
    for name, meta in (("old", old), ("new", new)):
        (tmp_path / name).write_text(json.dumps({"id": 1, "meta": meta}) + "\n")
    table = snapcdc("diff", "old", "new", "-k", "id", "-f", "table", *options).stdout
    assert table.rstrip().endswith(shown)
    assert ("monday" in table) == ("monday" in shown)
    assert "\x1b" not in table
