"""Seeded random histories under random settings, against a model of what a consumer must hold."""

import csv
import io
import os
import random

import pytest

from support.capture import Capture
from support.model import freeze

COLUMNS = ["id", "part", "a", "b", "seen"]
VALUES = [None, "x", "X", " x", "0", 'é,\n"', "x" * 200]
SEEDS = int(os.environ.get("TEST_HISTORY_SEEDS", "16"))


class Settings:
    def __init__(self, rng):
        self.key = rng.choice([["id"], ["id", "part"], ["part", "id"]])
        self.ignored = rng.choice([[], ["seen"]])
        self.dropped = rng.choice([[], ["b"]])
        self.lower = rng.random() < 0.3
        self.keep = rng.choice(["hash", "rows"])
        self.delete_after = rng.choice([1, 1, 2, 3])
        self.duplicates = rng.choice(["reject", "first", "last"])
        self.max_deletes = rng.choice([3, 1000])
        self.options = ["--key", ",".join(self.key), "--keep", self.keep, "--delete-after", self.delete_after]
        self.options += ["--duplicates", self.duplicates, "--max-deletes", self.max_deletes]
        self.options += ["--hash", rng.choice(["sha256", "sha1", "md5", "xxh128"]), "--threads", rng.randint(1, 3)]
        self.options += ["--emit", rng.choice(["new,changed,deleted", "new,changed,deleted,identical"])]
        self.options += ["--ignore", "seen"] * len(self.ignored) + ["--drop", "b"] * len(self.dropped)
        self.options += ["--normalize", "a=lower"] * self.lower

    def key_of(self, row):
        return tuple(row.get(name) for name in self.key)

    def compared(self, row):
        view = {name: value for name, value in row.items() if name not in self.ignored + self.dropped}
        return freeze(view | {"a": view["a"].lower()} if self.lower and view.get("a") else view)


def random_row(number, rng):
    return {"id": str(number % 12), "part": [None, "p"][number // 12]} | {
        name: rng.choice(VALUES) for name in COLUMNS[2:]
    }


def spell(rows, rng):
    """As CSV or JSON, with the columns in any order."""
    columns = rng.sample(COLUMNS, len(COLUMNS))
    if rng.random() < 0.5:
        return [{name: row[name] for name in columns} for row in rows]
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def consume(events, table, settings, reset):
    ops = [event["op"] for event in events]
    assert ops == sorted(ops, key=lambda op: op != "deleted"), "deletes come first"
    for event in events:
        key = settings.key_of(event["key"])
        if event["op"] == "new":
            assert key not in table or reset == "--resync", event
        elif settings.keep == "rows":
            assert event["before"] == table[key], event
        if event["op"] in ("changed", "identical"):
            assert (settings.compared(table[key]) == settings.compared(event["after"])) == (event["op"] == "identical")
        if event["op"] == "deleted":
            del table[key]
        else:
            assert not set(settings.dropped) & set(event["after"])
            table[key] = event["after"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_replaying_the_events_gives_each_applied_snapshot(snapcdc, seed):
    rng = random.Random(seed)
    settings = Settings(rng)
    capture = Capture(snapcdc, *settings.options)
    source = {number: random_row(number, rng) for number in range(12 * len(settings.key))}
    consumer, wanted, absences, reset = {}, {}, {}, None
    for step in range(12):
        source |= {number: random_row(number, rng) for number in rng.sample(list(source), 3)}
        rows = rng.sample(list(source.values()), len(source) - rng.choice([0, 1, 2, 2, 8]))
        if rng.random() < 0.2:
            rows.append(rng.choice(rows) | {"a": "twice"})
        if step and wanted and rng.random() < 0.15:
            reset = rng.choice(["--resync", "--refill"])
            capture.control("reset", reset, "--yes")

        fresh = {settings.key_of(row): row for row in (rows[::-1] if settings.duplicates == "first" else rows)}
        absent = wanted.keys() - fresh.keys()
        rejected = len(fresh) < len(rows) and settings.duplicates == "reject"
        held = not rejected and len(absent) > settings.max_deletes
        result = capture(spell(rows, rng), expect=3 if rejected else 4 if held else 0)
        if rejected or held:
            assert result.events == []
            if rejected or rng.random() < 0.5:
                continue
            result = capture.control("approve", "--yes")

        absences = {key: absences.get(key, 0) + 1 for key in absent}
        spared = {key for key in absent if absences[key] < settings.delete_after and not held and reset != "--refill"}
        wanted = {key: wanted[key] for key in spared} | {key: settings.compared(row) for key, row in fresh.items()}
        consume(result.events, consumer, settings, reset)
        assert {key: settings.compared(row) for key, row in consumer.items()} == wanted, f"step {step}"
        reset = None
    assert not wanted or f"{len(wanted)} key" in capture.control("state", "verify").stderr
