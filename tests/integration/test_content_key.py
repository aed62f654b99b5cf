"""--key-from content: rows with no key are told apart by their hash, and equal ones are counted."""

import csv
import io
import random
from collections import Counter

import fastavro
import pytest

from support import write_jsonl
from support.capture import Capture

CONTENT = ("--key-from", "content")


def rows(letters):
    return [{"v": letter} for letter in letters]


def brief(events):
    return sorted(
        f"{event['op']} {(event['after'] or event['before'])['v']}{event['key']['_copy']}" for event in events
    )


def test_equal_rows_are_counted_and_an_edit_is_a_delete_and_a_new_row(snapcdc):
    capture = Capture(snapcdc, *CONTENT, "--keep", "rows", "--max-deletes", "100%")
    first = capture(rows("aaab"))
    assert brief(first.events) == ["new a1", "new a2", "new a3", "new b1"]
    assert all(event["key"]["_hash"] == event["hash"] and list(event["after"]) == ["v"] for event in first.events)
    assert capture(rows("abaa")).events == []
    assert brief(capture(rows("caa")).events) == ["deleted a3", "deleted b1", "new c1"]


def test_a_consumer_holds_every_copy_when_they_spill_to_disk(snapcdc):
    capture, held, chance = (
        Capture(snapcdc, *CONTENT, "--memory", "64MiB", "--max-deletes", "100%"),
        {},
        random.Random(1),
    )
    for _ in range(2):
        values = [chance.choice((0, 0, chance.randrange(9), chance.randrange(9999))) for _ in range(45000)]
        for event in capture("v\n" + "".join(f"{value}\n" for value in values)).events:
            key = tuple(event["key"].values())
            assert (key in held) == (event["op"] == "deleted")
            held[key] = event["after"]
        held = {key: row for key, row in held.items() if row}
        assert Counter(int(row["v"]) for row in held.values()) == Counter(values)


def test_diff(snapcdc, tmp_path):
    files = write_jsonl(tmp_path / "old", rows("aaab")), write_jsonl(tmp_path / "new", rows("abb"))
    assert brief(snapcdc("diff", *files, *CONTENT).events) == ["deleted a2", "deleted a3", "new b2"]
    flat = snapcdc("diff", *files, *CONTENT, "-f", "flat").events
    assert sorted((row["v"], row["_copy"]) for row in flat) == [("a", 2), ("a", 3), ("b", 2)]


def test_each_format_has_the_key(snapcdc, tmp_path):
    def output(name):
        return Capture(snapcdc, *CONTENT, "--keep", "rows", state=name)(rows("aa"), "-f", name)

    assert sorted(event["key"]["_copy"] for event in fastavro.reader(io.BytesIO(output("avro").output))) == [1, 2]
    assert sorted(row["_copy"] for row in csv.DictReader(io.StringIO(output("csv").stdout))) == ["1", "2"]
    assert sorted(event["payload"]["after"]["_copy"] for event in output("debezium-connect").events) == [1, 2]


def test_apply_mirrors_it(snapcdc, db):
    capture = Capture(snapcdc, *CONTENT, "--max-deletes", "100%")
    for letters in ("aaab", "aac"):
        snapcdc("apply", "-", "--to", db.url, "--table", "t", input=capture(rows(letters)).output)
        assert db.tuples("SELECT v FROM t ORDER BY v") == [(letter,) for letter in letters]


def test_on_kafka(snapcdc, kafka, broker, name, tmp_path):
    snapcdc("send", write_jsonl(tmp_path / "rows", rows("aba")), "-b", broker, "-t", name, *CONTENT)
    snapcdc("run", "--once", "-b", broker, "-t", name, "--app", name, "--state", "s", *CONTENT)
    assert brief(kafka.events(f"{name}.changes")) == ["new a1", "new a2", "new b1"]


def test_a_bad_row_has_no_key_and_so_withholds_deletes(snapcdc):
    capture = Capture(snapcdc, *CONTENT, "--bad-rows", "skip", "--max-deletes", "100%")
    capture("v,w\na,1\nb,1\n")
    assert capture("v,w\na,1\nb,1,1\n").events == []


@pytest.mark.parametrize(
    ("snapshot", "options", "words"),
    [
        ("v\na\n", ("--key", "v"), "cannot go with --key"),
        ("_hash\na\n", (), "--rename _hash="),
    ],
)
def test_a_mistake_is_named(snapcdc, snapshot, options, words):
    assert words in Capture(snapcdc, *CONTENT, *options)(snapshot, expect=2).stderr


def test_a_setting_that_changes_hashes_changes_the_key(snapcdc):
    capture = Capture(snapcdc, *CONTENT)
    capture("v,w\na,b\n")
    assert "--refill" in capture("v,w\na,b\n", "--ignore", "w", expect=2).stderr
