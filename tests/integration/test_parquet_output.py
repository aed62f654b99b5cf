"""--output-format parquet, read by pyarrow and DuckDB, and --meta-fields."""

import csv
import io
import json
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.capture import Capture, numbered
from support.stream import Stream

AT = datetime(1969, 12, 31, 23, 59, 59, 250000, UTC)
PARQUET = ["--output-format", "parquet", "--output", "out.parquet"]
ITEM = pa.struct({"pay": pa.decimal128(5, 1), "on": pa.bool_(), "notes": pa.list_(pa.string())})

COLUMNS = {
    "small": (pa.int32(), -(2**31)),
    "ratio": (pa.float32(), 0.5),
    "endless": (pa.float64(), float("inf")),
    "flag": (pa.bool_(), True),
    "na me": (pa.string(), "=Zoë"),
    "blob": (pa.binary(), b"\0\xff"),
    "pay": (pa.decimal128(9, 2), Decimal("-1.50")),
    "wide": (pa.decimal256(60, 1), Decimal(-(10**50))),
    "day": (pa.date32(), date(2026, 3, 1)),
    "noon": (pa.time32("ms"), time(12, 0, 0, 250000)),
    "tick": (pa.time64("us"), time(0, 0, 0, 1)),
    "at": (pa.timestamp("ms", "UTC"), AT),
    "local": (pa.timestamp("us"), AT.replace(tzinfo=None)),
    "uuid": (pa.uuid(), uuid.UUID(int=2**127 + 1).bytes),
    "document": (pa.json_(), '{"a":[1]}'),
    "nothing": (pa.null(), None),
    "items": (pa.list_(ITEM), [{"pay": Decimal("1.5"), "on": False, "notes": ["a", None]}, None, {"notes": []}]),
    "by_name": (pa.map_(pa.string(), pa.int64()), {"a": 1, "b": None}),
}


@pytest.fixture
def written(tmp_path):
    return lambda: pq.read_table(tmp_path / "out.parquet", page_checksum_verification=True).sort_by("id").to_pylist()


def test_every_type_comes_back_as_it_went_in(snapcdc, tmp_path):
    columns = {name: pa.array([None, given] * 9, kind) for name, (kind, given) in COLUMNS.items()}
    table = pa.table({"id": range(18)} | columns)
    pq.write_table(table, tmp_path / "in.parquet")
    snapcdc("capture", "in.parquet", "--key", "id", "--state", "state", *PARQUET)
    out = pq.read_table(tmp_path / "out.parquet")
    assert out.schema.types == [*table.schema.types, pa.string()]
    assert sorted(out.to_pylist(), key=lambda row: row["id"]) == [row | {"_op": "new"} for row in table.to_pylist()]
    query = (
        f"SELECT pay, day, uuid, document.a, items[1].notes, by_name['a'] FROM '{tmp_path}/out.parquet' WHERE id = 1"
    )
    assert duckdb.sql(query).fetchall() == [
        (Decimal("-1.50"), date(2026, 3, 1), uuid.UUID(int=2**127 + 1), "[1]", ["a", None], 1)
    ]


def test_what_parquet_has_no_type_for_is_json(snapcdc, tmp_path, written):
    link = {"type": "record", "name": "Link", "fields": [{"name": "next", "type": ["null", "Link"]}]}
    kinds = {"id": "long", "either": ["long", "string"], "chain": link}
    schema = {"type": "record", "name": "Row", "fields": [{"name": name, "type": kind} for name, kind in kinds.items()]}
    with (tmp_path / "in.avro").open("wb") as file:
        fastavro.writer(file, schema, [{"id": 1, "either": "a", "chain": {"next": {"next": None}}}])
    snapcdc("capture", "in.avro", "--key", "id", "--state", "state", *PARQUET)
    assert written() == [{"id": 1, "either": '"a"', "chain": {"next": '{"next":null}'}, "_op": "new"}]


def test_it_is_shaped_like_flat(snapcdc, written):
    capture = Capture(snapcdc, "--key", "id", "--keep", "rows", "--op-field", "op", "--diff-field", "diff", *PARQUET)
    capture([{"id": 1, "v": 1, "gone": "x"}, {"id": 2, "v": 2}])
    capture([{"id": 2, "v": 2.5}, {"id": 3, "v": None}])
    assert written() == [
        {"id": 1, "v": 1, "gone": "x", "op": "deleted", "diff": None},
        {"id": 2, "v": Decimal("2.5"), "gone": None, "op": "changed", "diff": '{"v":{"from":2,"to":2.5}}'},
        {"id": 3, "v": None, "gone": None, "op": "new", "diff": None},
    ]
    capture([{"id": 2, "v": 2.5}, {"id": 3, "v": None}])
    assert written() == []


def test_a_deleted_key_of_an_earlier_type_is_not_lost(snapcdc, written):
    capture = Capture(snapcdc, "--key", "id", *PARQUET)
    capture([{"id": "a"}])
    capture([{"id": 1}])
    assert written() == [
        {"id": 1, "_op": "new", "_unfit": None},
        {"id": None, "_op": "deleted", "_unfit": '{"id":"a"}'},
    ]


def test_a_value_that_does_not_fit_is_a_bad_row(snapcdc, tmp_path, written):
    pay = {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 1}
    (tmp_path / "s").write_text(json.dumps({"type": "record", "name": "R", "fields": [{"name": "pay", "type": pay}]}))
    capture = Capture(snapcdc, "--key", "id", "--output-schema", "s", *PARQUET)
    assert "column 'pay'" in capture("id,pay\n1,1.5\n2,1.25\n", expect=3).stderr
    assert not (tmp_path / "out.parquet").exists()
    capture("id,pay\n1,1.5\n2,1.25\n", "--bad-rows", "skip")
    assert written() == [{"id": "1", "pay": Decimal("1.5"), "_op": "new"}]


def test_a_log_has_a_file_for_each_snapshot(snapcdc, tmp_path):
    capture = Capture(snapcdc, "--key", "id", "--log-dir", "log", "--output-format", "parquet", "--meta-fields")
    capture(numbered(140000), "--id", "monday")
    capture(numbered(140000, start=1), "--id", "tuesday")
    query = f"SELECT _snapshot, _seq, _op, count(*), sum(id) FROM '{tmp_path}/log/**/*.parquet' GROUP BY ALL ORDER BY 2"
    assert duckdb.sql(query).fetchall() == [
        ("monday", 1, "new", 140000, sum(range(140000))),
        ("tuesday", 2, "deleted", 1, 0),
    ]
    assert pq.read_metadata(min((tmp_path / "log").rglob("*.parquet"))).num_row_groups == 2


def test_recovery_leaves_one_whole_file(snapcdc, written):
    capture = Capture(snapcdc, "--key", "id", *PARQUET)
    assert capture(numbered(2), env={"FAULT_POINT": "deliver:1"}, expect=None).returncode != 0
    capture(numbered(2))
    assert [row["id"] for row in written()] == [0, 1]

    assert capture(numbered(3), env={"FAULT_POINT": "deliver:1"}, expect=None).returncode != 0
    assert "a Parquet file of its own" in capture(numbered(4), expect=6).stderr
    assert [row["id"] for row in written()] == [2]
    (snapcdc.directory / "out.parquet").unlink()
    capture(numbered(4))
    assert [row["id"] for row in written()] == [3]


@pytest.mark.parametrize("command", [["run", "--key", "id", "--state", "state", "--once"], ["tail", "--once"]])
def test_it_is_only_for_files(snapcdc, kafka, command):
    where = ["-b", kafka.address, "--topic", kafka.create_topic()]
    assert "arquet" in snapcdc(*command, *where, "--output-format", "parquet", expect=2).stderr


@pytest.mark.parametrize("form", ["flat", "csv", "parquet"])
def test_meta_fields(snapcdc, form):
    result = Capture(snapcdc)(numbered(1), "--id", "monday", "--output-format", form, "--meta-fields")
    if form == "parquet":
        (row,) = pq.read_table(io.BytesIO(result.output)).to_pylist()
    else:
        (row,) = result.events if form == "flat" else csv.DictReader(io.StringIO(result.stdout))
        row["_ts"] = datetime.fromisoformat(row["_ts"])
    assert list(row) == ["id", "v", "_op", "_snapshot", "_seq", "_ts"]
    assert (row["_snapshot"], row["_seq"]) == ("monday", "1" if form == "csv" else 1)
    assert abs(datetime.now(UTC) - row["_ts"]) < timedelta(hours=1)


def test_meta_fields_never_hide_a_column_or_pass_unnoticed(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--meta-fields")
    assert "'_seq' clashes" in capture("id,_seq\n1,2\n", "--output-format", "flat", expect=2).stderr
    assert "'_ts' clashes" in capture("id\n1\n", "--output-format", "csv", "--op-field", "_ts", expect=2).stderr
    assert "--meta-fields has no effect" in capture("id\n1\n").stderr


@pytest.mark.parametrize("form", ["flat", "csv"])
def test_tail_reads_meta_fields_back(snapcdc, kafka, name, form):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--output-format", form, "--meta-fields")
    stream.send("monday", [{"id": "a"}])
    stream.run()
    (event,) = snapcdc("tail", "-b", kafka.address, "--topic", stream.output, "--once", "--meta-fields").events
    assert (event["after"], event["snapshot"], event["seq"]) == ({"id": "a"}, "monday", 1)
