"""Running `apply`, and histories to give it."""

import json
import random

from .databases import event


def apply(snapcdc, db, lines, *options, table="t", **keywords):
    return snapcdc("apply", "--to", db.url, "--table", table, *options, input="".join(lines), **keywords)


def failed(snapcdc, db):
    return sorted(apply(snapcdc, db, [], "--failed").events, key=lambda row: json.dumps(row["key"]))


def random_history(seed, snapshots):
    """Yields each table and its events. Keys have null parts, leave and return; a column comes late."""
    print("seed", seed)
    rng, old = random.Random(seed), {}
    keys = [(a, b) for a in [None, *range(8)] for b in [None, "x", "y\t\\"] if (a, b) != (None, None)]
    for seq in range(1, snapshots + 1):
        new = {}
        for key in keys:
            if key in old and rng.random() < 0.6:
                new[key] = old[key]
            elif rng.random() < 0.6:
                new[key] = (rng.choice([None, 1, 2]), rng.choice([None, "", "é\n"]) if seq > 2 else None)
        lines = [event(seq, {"a": a, "b": b}) for a, b in old if (a, b) not in new]
        for (a, b), (pay, note) in new.items():
            if old.get((a, b)) != (pay, note):
                after = {name: value for name, value in [("pay", pay), ("note", note)] if value is not None}
                lines.append(event(seq, {"a": a, "b": b}, after, "changed" if (a, b) in old else "new"))
        yield new, lines
        old = new


def assert_holds(rows, table):
    assert len(rows) == len(table)
    assert {(row["a"], row["b"]): (row.get("pay"), row.get("note")) for row in rows} == table


def types(pg):
    return dict(pg.tuples("SELECT column_name, udt_name FROM information_schema.columns WHERE table_name = 't'"))
