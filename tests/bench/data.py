"""Seeded snapshots, made by DuckDB and cached, and the changes that lie between them.

Each day 1% of the rows change, 0.25% are new and 0.25% are deleted, and the order is shuffled afresh.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import duckdb

from services.process import CACHE

from .measure import note

HOME = CACHE / "bench"


def number(seed, limit):
    return f"(hash(id * 1009 + {seed}) % {limit})::BIGINT"


def word(seed, *words):
    return f"{list(words)}[1 + {number(seed, len(words))}]"


def letters(seed, size):
    return f"substr(lower(hex(hash(id * 1009 + {seed}) | (1::UBIGINT << 63))), 2, {size})"


def date(seed):
    return f"(DATE '1990-01-01' + {number(seed, 13000)}::INTEGER)::VARCHAR"


# Name, type and expression. `changed` is 0 or 1.
USUAL = [
    ("id", "BIGINT", "id"),
    ("first_name", "VARCHAR", word(1, "Amelia", "Bartholomew", "Chen", "Dolores", "Emeka", "Farid", "Zoë")),
    ("last_name", "VARCHAR", f"'N' || {letters(2, 12)}"),
    ("email", "VARCHAR", f"{letters(3, 15)} || '@example.com'"),
    ("phone", "VARCHAR", f"'+44' || (7000000000 + {number(4, 999999999)})"),
    ("street", "VARCHAR", f"{number(5, 400)} || ' ' || {word(6, 'Harbour Road', 'Mill Lane', 'Station Street')}"),
    ("city", "VARCHAR", word(7, "Aberdeen", "Birmingham", "Cardiff", "Manchester", "Newcastle", "York")),
    ("postcode", "VARCHAR", letters(8, 7)),
    ("country", "VARCHAR", word(9, "GB", "IE", "FR", "DE")),
    ("team", "VARCHAR", word(10, "Engineering", "Finance", "Operations", "Research", "Sales")),
    ("grade", "BIGINT", number(11, 12)),
    ("pay", "BIGINT", f"20000 + {number(12, 70000)} + changed"),
    ("rate", "DOUBLE", f"{number(13, 99999)} / 100"),
    ("hours", "BIGINT", f"10 + {number(14, 30)}"),
    ("manager", "BIGINT", number(15, 1000000)),
    ("born", "VARCHAR", date(16)),
    ("hired", "VARCHAR", date(17)),
    ("status", "VARCHAR", word(18, "active", "on leave", "notice")),
    ("badge", "VARCHAR", letters(19, 15)),
    ("score", "BIGINT", number(20, 1000)),
]

SHAPES = {
    "usual": USUAL,
    "all-changed": USUAL,
    "respelt": USUAL,  # never changes, but after day 0 its CSV lines end with CR LF
    "wide": USUAL + [(f"c{n}", "VARCHAR", letters(n, 8)) for n in range(21, 201)],
    "long": [*USUAL[:-1], ("notes", "VARCHAR", f"repeat({letters(20, 12)} || ' ', 300)")],
}


@dataclass(frozen=True)
class Table:
    rows: int
    shape: str = "usual"

    @property
    def types(self):
        return {name: kind for name, kind, _ in SHAPES[self.shape]}

    @property
    def folder(self):
        recipe = hashlib.sha256(f"{self._select(1)} {duckdb.__version__}".encode()).hexdigest()[:8]
        return HOME / "data" / f"{self.shape}-{self.rows}-{recipe}"

    def _ids(self, day):
        day = 0 if self.shape == "respelt" else day
        changed = day if self.shape == "all-changed" else f"({number(0, 100)} < {day})::INTEGER"
        return f"""SELECT id, {changed} AS changed FROM range({self.rows + day * (self.rows // 400)}) AS ids(id)
                   WHERE id >= {self.rows} OR {number(-1, 400)} >= {day}"""

    def _select(self, day):
        columns = ", ".join(f"{expression} AS {name}" for name, _, expression in SHAPES[self.shape])
        return f"SELECT {columns} FROM ({self._ids(day)} ORDER BY hash(id * 1009 + {500 + day}))"

    def file(self, day, kind="csv"):
        """`kind` is csv, jsonl or parquet."""
        options = {"csv": "FORMAT csv, HEADER", "jsonl": "FORMAT json", "parquet": "FORMAT parquet"}[kind]
        if self.shape == "respelt" and day:
            options += r", NEW_LINE '\r\n'"
        return cached(
            self.folder / f"day{day}.{kind}", lambda path: query(f"COPY ({self._select(day)}) TO '{path}' ({options})")
        )

    def count(self, day):
        return query(f"SELECT count(*) FROM ({self._ids(day)})")[0][0]

    def changes(self, old, new):
        """The right answer, as digest() gives it. It comes from the rule, not from the files."""
        if old is None:
            return digest(f"SELECT 'new' AS op, id FROM ({self._ids(new)})")
        return digest(
            f"""SELECT CASE WHEN o.id IS NULL THEN 'new' WHEN n.id IS NULL THEN 'deleted' ELSE 'changed' END AS op,
                       coalesce(o.id, n.id) AS id
                FROM ({self._ids(old)}) AS o FULL JOIN ({self._ids(new)}) AS n ON o.id = n.id
                WHERE o.changed IS DISTINCT FROM n.changed"""
        )


def query(sql):
    with duckdb.connect(config={"temp_directory": str(HOME / "duckdb")}) as connection:
        connection.execute("SET enable_progress_bar = false")
        return connection.execute(sql).fetchall()


def digest(changes):
    """For each op of a query's rows of op and id: how many, and the sum of their ids."""
    return {
        op: (count, total) for op, count, total in query(f"SELECT op, count(*), sum(id) FROM ({changes}) GROUP BY op")
    }


def digest_of_events(path):
    columns = {"op": "VARCHAR", "key": "STRUCT(id BIGINT)"}
    return digest(f"SELECT op, key.id FROM read_ndjson('{path}', columns = {columns})")


def digest_of_rows(path):
    return digest(f"FROM read_ndjson('{path}', columns = {{op: 'VARCHAR', id: 'BIGINT'}})")


def digest_of_qsv(path):
    return digest(
        f"""SELECT id::BIGINT AS id, CASE WHEN count(*) = 2 THEN 'changed' WHEN min(diffresult) = '+' THEN 'new'
                   ELSE 'deleted' END AS op
            FROM read_csv('{path}', all_varchar = true, header = true) GROUP BY ALL"""
    )


def cached(path: Path, make):
    """Calls make(path) for a file that is missing, so that an interrupted run leaves no half of one."""
    if not path.exists():
        note(f"making {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f"partial-{path.name}")
        partial.unlink(missing_ok=True)
        make(partial)
        partial.rename(path)
    return path
