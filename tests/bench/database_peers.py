"""The peers that are Python libraries. Each times itself, so that starting Python and importing are not counted."""

import json
import sys
import time
from importlib import import_module
from urllib.parse import urlsplit


def prepare_dlt(url, schema, folder):
    """Its fastest way: ConnectorX to read, and COPY to load."""
    dlt, sources = import_module("dlt"), import_module("dlt.sources.sql_database")
    url = url if urlsplit(url).password else url.replace("@", ":unused@", 1)  # dlt insists on one

    def run():
        table = sources.sql_table(
            url.replace("://", "+psycopg2://", 1), "t", schema, backend="connectorx", backend_kwargs={"conn": url}
        )
        target = dlt.destinations.postgres(url)
        pipeline = dlt.pipeline("bench", pipelines_dir=folder, destination=target, dataset_name=schema)
        pipeline.run(table, table_name="dlt", write_disposition="replace", loader_file_format="csv")

    return run


def prepare_reladiff(url, old, new, columns):
    """By hashes of ranges, as it must be between two databases."""
    reladiff = import_module("reladiff")

    def run():
        extra = tuple(name for name in json.loads(columns) if name != "id")
        sides = [reladiff.connect_to_table(url, name, "id", thread_count=2, extra_columns=extra) for name in (old, new)]
        differences = reladiff.diff_tables(*sides, algorithm="hashdiff", max_threadpool_size=2)
        print(f"keys {len({row[0] for _, row in differences})}")

    return run


def main(peer, *arguments):
    run = {"dlt": prepare_dlt, "reladiff": prepare_reladiff}[peer](*arguments)
    started = time.perf_counter()
    run()
    print(f"seconds {time.perf_counter() - started}")


if __name__ == "__main__":
    main(*sys.argv[1:])
