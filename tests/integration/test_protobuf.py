"""Protobuf and JSON Schema records, from confluent-kafka's serializers through a real registry."""

import json
import re
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import json_format

from support.protobuf import message_classes
from support.serialized import IN_HEADER, SerializedStream

STANDARD = ["protobuf/" + name for name in ("timestamp", "duration", "wrappers", "struct", "field_mask")]
STANDARD += ["type/" + name for name in ("date", "timeofday", "decimal", "money")]
IMPORTS = "".join(f'import "google/{name}.proto";' for name in STANDARD) + 'import "confluent/type/decimal.proto";'
SAME = object()

# By column: its type, its value in Protobuf's JSON, what that must give, and what a record without it gives.
COLUMNS = {
    "small": ("int32", -(2**31), SAME, 0),
    "zigzag": ("sint64", -(2**63), SAME, 0),
    "huge": ("uint64", 2**64 - 1, SAME, 0),
    "fixed": ("fixed32", 2**32 - 1, SAME, 0),
    "signed": ("sfixed64", -2, SAME, 0),
    "ratio": ("float", 0.1, Decimal("0.1"), 0),
    "endless": ("double", "-Infinity", SAME, 0),
    "flag": ("bool", True, SAME, False),
    "text": ("string", "Zoë", SAME, ""),
    "blob": ("bytes", "AP8=", SAME, ""),
    "grade": ("Grade", "HIGH", SAME, "LOW"),
    "newer": ("Grade", 7, "7", "LOW"),
    "maybe": ("optional int32", 0, SAME, None),
    "counts": ("repeated sint32", [-1, 300], SAME, []),
    "places": ("repeated geo.Place", [{"at": {"x": 1}}, {}], [{"at": {"x": 1}}, {"at": None}], []),
    "by_name": ("map<string, int32>", {"a": 0, "": 2}, SAME, {}),
    "by_number": (
        "map<int32, bool>",
        {"10": True, "9": False},
        [{"key": 9, "value": False}, {"key": 10, "value": True}],
        [],
    ),
    "at": ("google.protobuf.Timestamp", "1969-12-31T23:59:59.025Z", SAME, None),
    "far": ("google.protobuf.Timestamp", "9999-12-31T23:59:59.999999Z", SAME, None),
    "took": ("google.protobuf.Duration", "-1.5s", "P0M0DT-1.5S", None),
    "wrapped": ("google.protobuf.Int64Value", 0, SAME, None),
    "document": ("google.protobuf.Struct", {"a": [1, None, "", False, {}]}, SAME, None),
    "mask": ("google.protobuf.FieldMask", "a.b,c", SAME, None),
    "day": ("google.type.Date", {"year": 2026, "month": 3, "day": 1}, "2026-03-01", None),
    "noon": ("google.type.TimeOfDay", {"hours": 12, "nanos": 250000000}, "12:00:00.25", None),
    "rate": ("google.type.Decimal", {"value": "+.50"}, Decimal("0.5"), None),
    "price": ("google.type.Money", {"units": 3}, {"currency_code": "", "units": 3, "nanos": 0}, None),
    "pay": ("confluent.type.Decimal", {"value": "/2o=", "scale": 2}, Decimal("-1.5"), None),
}
FIELDS = "".join(f"{kind} {name} = {number};" for number, (name, (kind, *_)) in enumerate(COLUMNS.items(), 10))
FILES = {
    "point": 'syntax = "proto3"; package geo; message Point { int32 x = 1; }',
    "place": 'syntax = "proto3"; package geo; import "point.proto"; message Place { Point at = 1; }',
    "row": f"""syntax = "proto3"; import "place.proto"; {IMPORTS}
        enum Grade {{ LOW = 0; HIGH = 1; }}
        message Key {{ int64 id = 1; }}
        message Outer {{
            message Unused {{}}
            message Row {{ int64 id = 1; oneof contact {{ string phone = 2; int32 desk = 3; }} {FIELDS} }}
        }}""",
    "staff": """syntax = "proto3";
        message Staff { int64 id = 1; string name = 2; }
        message Table { repeated Staff rows = 1; }""",
}
GIVEN = {"id": 1, "desk": 0} | {name: column[1] for name, column in COLUMNS.items()}
FILLED = {"id": 1, "phone": None, "desk": 0}
FILLED |= {name: given if wanted is SAME else wanted for name, (_, given, wanted, _) in COLUMNS.items()}
EMPTY = {"id": 0, "phone": None, "desk": None} | {name: column[3] for name, column in COLUMNS.items()}
STAFF = [{"id": 0, "name": ""}, {"id": 1, "name": "Ann"}]


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    return message_classes(tmp_path_factory.mktemp("proto"), **FILES)


class ProtobufStream(SerializedStream):
    def records(self, url, kind, rows, field=MessageField.VALUE, **settings):
        settings["reference.subject.name.strategy"] = lambda _, file: f"{self.name}-{file.name}"
        serialize = ProtobufSerializer(kind, SchemaRegistryClient({"url": url}), settings)
        return self.serialized(serialize, [json_format.ParseDict(row, kind()) for row in rows], field)

    def rows(self):
        return sorted((event["after"] for event in self.events()), key=lambda row: row["id"])


@pytest.fixture
def stream(snapcdc, kafka, name):
    return ProtobufStream(snapcdc, kafka, kafka.create_topic(name))


@pytest.mark.threads
def test_types_references_and_message_indexes(stream, classes, registry):
    stream.produce(stream.records(registry, classes("Outer.Row"), [GIVEN, {}]))
    stream.run("-r", registry)
    assert stream.rows() == [EMPTY, FILLED]


def test_a_schema_as_text_reads_as_its_descriptor_does(stream, classes, registry, name):
    """confluent-kafka registers descriptors in base64. Java's serializer and Confluent's registry give text."""
    client, uses = SchemaRegistryClient({"url": registry}), []
    for file in ("point", "place", "row"):
        number = client.register_schema(f"{name}-{file}", Schema(FILES[file], "PROTOBUF", uses))
        uses = [SchemaReference(f"{file}.proto", f"{name}-{file}", 1)]
    data = json_format.ParseDict(GIVEN, classes("Outer.Row")()).SerializeToString()
    stream.produce([{"value": b"\0" + number.to_bytes(4) + b"\4\2\2" + data}])
    stream.run("-r", registry)
    assert stream.rows() == [FILLED]


def test_unchanged_records_are_skipped_until_their_schema_changes(stream, stand_in, name):
    client = SchemaRegistryClient({"url": stand_in})
    for day, kind in enumerate(["int32", "int32", "sint32"]):
        schema = Schema(f'syntax = "proto3"; message Row {{ int32 id = 1; {kind} v = 2; }}', "PROTOBUF")
        number = client.register_schema(f"{name}-{day}", schema)
        stream.produce([{"value": b"\0" + number.to_bytes(4) + bytes([0, 8, key, 16, 4])} for key in range(1, 101)])
    told = stream.run("-r", stand_in, "--log-level", "debug").stderr
    skipped = re.findall(r"(\d+) unchanged rows were not decoded", told)
    assert [int(count) > 0 for count in skipped] == [False, True, False]
    assert [event["after"]["v"] for event in stream.events()] == [4] * 100 + [2] * 100


def test_types_reach_avro_output(stream, classes, registry):
    stream.produce(stream.records(registry, classes("Outer.Row"), [GIVEN]))
    stream.run("-r", registry, "--output-format", "avro")
    [event] = stream.kafka.read(stream.output)
    deserialize = AvroDeserializer(SchemaRegistryClient({"url": registry}))
    row = deserialize(event.value(), SerializationContext(stream.output, MessageField.VALUE))["after"]
    assert (row["day"].year, row["far"].year, row["pay"], row["huge"]) == (2026, 9999, Decimal("-1.5"), 2**64 - 1)
    assert (row["places"], row["by_name"]) == (FILLED["places"], FILLED["by_name"])


def test_an_id_in_a_header_may_be_all_of_a_record(stream, classes, stand_in):
    records = stream.records(stand_in, classes("Staff"), STAFF, **IN_HEADER)
    assert records[0]["value"] == b""
    stream.produce(records)
    stream.run("-r", stand_in)
    assert stream.rows() == STAFF


def test_keys_from_the_record(stream, classes, registry):
    keys = stream.records(registry, classes("Key"), [{"id": 0}, {"id": 7}], MessageField.KEY)
    stream.produce([key | {"value": {"name": "Ann"}} for key in keys])
    stream.run("-r", registry, "--key-from", "record")
    assert stream.rows() == [{"id": 0, "name": "Ann"}, {"id": 7, "name": "Ann"}]


def test_a_record_that_holds_a_whole_table(stream, classes, registry):
    stream.kafka.produce(stream.name, stream.records(registry, classes("Table"), [{"rows": STAFF}]))
    stream.run("-r", registry, "--boundary", "message", "--rows-at", "rows")
    assert stream.rows() == STAFF


def test_a_cut_record_deletes_nothing(stream, classes, registry):
    whole = stream.records(registry, classes("Staff"), STAFF)
    stream.produce(whole)
    stream.produce([whole[0], {"value": whole[1]["value"][:-1]}])
    stream.run("-r", registry, "--bad-rows", "skip")
    assert stream.rows() == STAFF
    assert [(report["bad_rows"], report["deletes_withheld"]) for report in stream.reports()] == [(0, 0), (1, 1)]


def test_json_schema_records(stream, registry):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Staff", "type": "object"}
    serialize = JSONSerializer(json.dumps(schema), SchemaRegistryClient({"url": registry}))
    stream.produce(stream.serialized(serialize, STAFF))
    stream.run("-r", registry)
    assert stream.rows() == STAFF
