"""Usage: scd2.py URL TABLE WORK_FOLDER OPEN_END FILE...      See dlt_scd2() in __init__.py."""

import csv
import json
import sys
from pathlib import Path

import dlt

url, table, work, open_end, *files = sys.argv[1:]

# dlt insists on a password, which a server that trusts its clients never asks for.
user, _, rest = url.partition("@")
destination = dlt.destinations.postgres(url if user.count(":") > 1 else f"{user}:unused@{rest}")
pipeline = dlt.pipeline(table, pipelines_dir=work, destination=destination, dataset_name="dlt")
for path in map(Path, files):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
    merge = {"disposition": "merge", "strategy": "scd2", "boundary_timestamp": path.stem}
    merge |= {"active_record_timestamp": open_end} if open_end else {}
    pipeline.run(dlt.resource([rows], name=table, write_disposition=merge), loader_file_format="csv")
