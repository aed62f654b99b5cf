"""What a good engineer would write without snapcdc. Each run is a process of its own, and times itself, so
that starting Python and importing are not counted.

The peers are given every column's type and read CSV cells as text, which is their fastest way. They write the
changed rows out, and do not update their stored hashes.
"""

import json
import os
import sys
import time
from importlib import import_module

THREADS = len(os.sched_getaffinity(0))


def duckdb_hashed(path, types, method):
    if path.endswith(".csv"):
        columns = dict.fromkeys(types, "VARCHAR") | {"id": "BIGINT"}
        rows = f"read_csv('{path}', columns = {columns}, header = true, auto_detect = false)"
    elif path.endswith(".parquet"):
        rows = f"read_parquet('{path}')"
    else:
        rows = f"read_ndjson('{path}', columns = {types})"
    compared = ", ".join(name for name in types if name != "id")
    value = f"hash({compared})" if method == "hash" else f"sha256(concat_ws(chr(31), {compared}))"
    return f"(SELECT *, {value} AS h FROM {rows})"


def run_duckdb(duckdb, types, method, old, new, out):
    connection = duckdb.connect(config={"threads": THREADS, "preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    if not old:
        connection.execute(f"ATTACH '{out}' AS stored")
        connection.execute(f"CREATE TABLE stored.hashes AS SELECT id, h FROM {duckdb_hashed(new, types, method)}")
        connection.close()
        return
    if old.endswith(".duckdb"):
        connection.execute(f"ATTACH '{old}' AS stored (READ_ONLY)")
        hashes = "stored.hashes"
    else:
        hashes = f"(SELECT id, h FROM {duckdb_hashed(old, types, method)})"
    # The hash table must be built from the hashes. Left to guess, the planner may build it from whole rows.
    connection.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
    connection.execute(
        f"""COPY (SELECT CASE WHEN o.h IS NULL THEN 'new' WHEN n.h IS NULL THEN 'deleted' ELSE 'changed' END AS op,
                         coalesce(n.id, o.id) AS id, n.* EXCLUDE (id, h)
                  FROM {duckdb_hashed(new, types, method)} AS n FULL JOIN {hashes} AS o ON n.id = o.id
                  WHERE n.h IS DISTINCT FROM o.h) TO '{out}' (FORMAT json)"""
    )


def run_polars(pl, types, method, old, new, out):
    assert method == "hash"
    if new.endswith(".csv"):
        rows = pl.scan_csv(new, schema=dict.fromkeys(types, pl.String) | {"id": pl.Int64})
    else:
        kinds = {"BIGINT": pl.Int64, "DOUBLE": pl.Float64, "VARCHAR": pl.String}
        rows = pl.scan_ndjson(new, schema={name: kinds[kind] for name, kind in types.items()})
    rows = rows.with_columns(h=pl.struct(pl.exclude("id")).hash())
    if not old:
        rows.select("id", stored="h").sink_ipc(out, compression="uncompressed")
        return
    now, stored = pl.col("h"), pl.col("stored")
    op = pl.when(stored.is_null()).then(pl.lit("new")).when(now.is_null()).then(pl.lit("deleted"))
    joined = rows.join(pl.scan_ipc(old), on="id", how="full", coalesce=True).filter(now.ne_missing(stored))
    joined.with_columns(op=op.otherwise(pl.lit("changed"))).drop("h", "stored").sink_ndjson(out, maintain_order=False)


def main(peer, types, method, old, new, out):
    """With an empty `old`, stores the hashes of `new`."""
    library = import_module(peer)
    started = time.perf_counter()
    {"duckdb": run_duckdb, "polars": run_polars}[peer](library, json.loads(types), method, old, new, out)
    print(f"seconds {time.perf_counter() - started}")


if __name__ == "__main__":
    main(*sys.argv[1:])
