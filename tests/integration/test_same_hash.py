"""A source can change its format without changing a row."""

import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from google.protobuf import json_format

from support import write_jsonl
from support.protobuf import message_classes
from support.serialized import SerializedStream

AT, AT_TEXT = datetime(1969, 12, 31, 23, 59, 59, 250000, UTC), "1969-12-31T23:59:59.25Z"
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
PLACE = {"type": "record", "name": "Place", "fields": [{"name": "x", "type": "int"}]}

# By column: its types in Avro, Protobuf and PostgreSQL, and its value.
COLUMNS = {
    "id": ("long", "int64", "bigint", 2**62),
    "name": ("string", "optional string", "text", "Zoë"),
    "active": ("boolean", "optional bool", "boolean", True),
    "ratio": ("double", "optional double", "float8", 0.1),
    "photo": ("bytes", "optional bytes", "bytea", b"\0\xff"),
    "pay": (DECIMAL, "google.type.Decimal", "numeric(9, 2)", Decimal("-10.50")),
    "day": ({"type": "int", "logicalType": "date"}, "google.type.Date", "date", date(2026, 3, 1)),
    "at": ({"type": "long", "logicalType": "timestamp-micros"}, "google.protobuf.Timestamp", "timestamptz", AT),
    "tags": ({"type": "array", "items": "string"}, "repeated string", "text[]", ["a", "b"]),
    "place": (PLACE, "Place", "jsonb", {"x": 1}),
}
ROWS = [{name: column[3] for name, column in COLUMNS.items()}, dict.fromkeys(COLUMNS) | {"id": 2, "tags": []}]
AS_JSON = ROWS[0] | {"photo": "AP8=", "pay": -10.5, "day": "2026-03-01", "at": AT_TEXT}
AS_PROTOBUF = AS_JSON | {"pay": {"value": "-10.50"}, "day": {"year": 2026, "month": 3, "day": 1}}


def hashes(events):
    return {event["key"]["id"]: event["hash"] for event in events}


def from_protobuf(stream, registry, folder):
    imports = [f'import "google/{name}.proto";' for name in ("type/decimal", "type/date", "protobuf/timestamp")]
    fields = [f"{column[1]} {name} = {number};" for number, (name, column) in enumerate(COLUMNS.items(), 1)]
    text = f'syntax = "proto3"; {"".join(imports)} message Row {{ {"".join(fields)} }} message Place {{ int32 x = 1; }}'
    row = message_classes(folder, row=text)("Row")
    serialize = ProtobufSerializer(row, SchemaRegistryClient({"url": registry}))
    stream.produce(stream.serialized(serialize, [json_format.ParseDict(AS_PROTOBUF, row()), row(id=2)]))
    stream.run("-r", registry)
    return stream.events()


def test_parquet_avro_protobuf_json_and_a_database(snapcdc, tmp_path, kafka, name, registry, pg):
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "t.parquet")
    write_jsonl(tmp_path / "t.jsonl", [AS_JSON, ROWS[1]])
    fields = [{"name": name, "type": ["null", column[0]]} for name, column in COLUMNS.items()]
    with (tmp_path / "t.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "Row", "fields": fields}, ROWS)
    pg.run(f"CREATE TABLE t ({', '.join(f'{name} {column[2]}' for name, column in COLUMNS.items())})")
    with pg.connect() as connection:
        for row in ROWS:
            values = row | {"place": row["place"] and json.dumps(row["place"])}
            connection.execute(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(row))})", list(values.values()))

    sources = {kind: [f"t.{kind}"] for kind in ("jsonl", "parquet", "avro")}
    sources["database"] = ["--source", pg.url, "--source-table", "t"]
    found = {
        kind: hashes(snapcdc("capture", *source, "--key", "id", "--state", kind).events)
        for kind, source in sources.items()
    }
    stream = SerializedStream(snapcdc, kafka, kafka.create_topic(name))
    found["protobuf"] = hashes(from_protobuf(stream, registry, tmp_path))
    assert len(set(found["jsonl"].values())) == 2
    assert found == dict.fromkeys(found, found["jsonl"])
