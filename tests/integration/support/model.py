"""What snapcdc should publish, worked out with dictionaries and none of its code.

A snapshot is a list of rows, each a dict. `key` is a column name or a list of them.
"""

from collections import Counter
from decimal import Decimal


def freeze(value):
    """Hashable, and equal exactly when snapcdc should find two values the same."""
    if isinstance(value, dict):
        return frozenset((name, freeze(member)) for name, member in value.items() if member is not None)
    if isinstance(value, list):
        return ("array", *map(freeze, value))
    if isinstance(value, bool):
        return ("boolean", value)
    return Decimal(repr(value)) if isinstance(value, float) else value


def table_of(rows, key):
    names = [key] if isinstance(key, str) else key
    table = {freeze({name: row.get(name) for name in names}): freeze(row) for row in rows}
    assert len(table) == len(rows), "the snapshot repeats a key"
    return table


def changes(old, new):
    """The (op, key, row) that lead from one table to another."""
    deleted = [("deleted", key, None) for key in old if key not in new]
    return deleted + [("changed" if key in old else "new", key, row) for key, row in new.items() if old.get(key) != row]


def change_of(event):
    return event["op"], freeze(event["key"]), freeze(event["after"])


def replay(events, table=None):
    """The table that a consumer ends with. Fails on an event that is doubled or follows a lost one."""
    table = dict(table or {})
    for event in events:
        op, key, row = change_of(event)
        assert (key in table) == (op != "new"), f"the key is {'' if key in table else 'not '}there: {event}"
        assert (table.get(key) == row) == (op == "identical"), f"wrong op for the stored row: {event}"
        if op == "deleted":
            del table[key]
        else:
            table[key] = row
    return table


def assert_table(events, rows, key):
    """Replaying the events gives exactly this snapshot."""
    _assert_same(Counter(replay(events).items()), Counter(table_of(rows, key).items()), "rows")


def assert_history(events, snapshots, key):
    """The events are each change between the snapshots, once and in order.

    `snapshots` maps the id of each snapshot that was applied to its rows, oldest first.
    """
    wanted, table = Counter(), {}
    for snapshot, rows in snapshots.items():
        previous, table = table, table_of(rows, key)
        wanted.update((snapshot, *change) for change in changes(previous, table))
    got = Counter((event["snapshot"], *change_of(event)) for event in events)
    _assert_same(got, wanted, "events")
    assert replay(events) == table, "the events are right, but out of order"


def evolve(rows, rng, changed=0.1, added=0.03, deleted=0.03):
    """The next snapshot of a table keyed by `id`, shuffled. Values revert and deleted keys return."""
    ids = {row["id"] for row in rows}
    unused = [number for number in range(2 * len(rows) + 10) if number not in ids]
    kept = rng.sample(rows, len(rows) - int(len(rows) * deleted))
    following = [random_row(row["id"], rng) if rng.random() < changed else row for row in kept]
    following += [random_row(number, rng) for number in rng.sample(unused, round(len(rows) * added))]
    rng.shuffle(following)
    return following


def random_row(number, rng):
    return {"id": number, "name": f"item {number}", "stock": rng.randrange(3), "shelf": rng.choice(["a", "é", None])}


def random_table(size, rng):
    return [random_row(number, rng) for number in range(size)]


def _assert_same(got, wanted, what):
    lost, extra = wanted - got, got - wanted
    assert not lost and not extra, (
        f"{lost.total()} {what} lost, such as {list(lost)[:3]}; "
        f"{extra.total()} doubled or invented, such as {list(extra)[:3]}"
    )
