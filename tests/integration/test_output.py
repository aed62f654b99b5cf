"""The output formats, read by other libraries, and `tail`."""

import csv
import hashlib
import io
import json
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import avro.compatibility
import avro.schema
import fastavro
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support import parse_json

MONDAY = [
    {"id": 1, "name": "Ann", "pay": 10},
    {"id": 2, "name": "Bob", "pay": 20},
    {"id": 3, "name": "Cy, Jr", "pay": 30},
]
TUESDAY = [
    {"id": 1, "name": "Ann", "pay": 12},
    {"id": 2, "name": "Bob", "pay": 20},
    {"id": 4, "name": 'D"ee', "pay": None},
]


@pytest.fixture
def capture(snapcdc):
    """Captures rows, or the text of a file, as the next snapshot of the stream `staff`."""

    def run(rows, *options, expect=0):
        extract = "".join(json.dumps(row) + "\n" for row in rows) if isinstance(rows, list) else rows
        words = ["capture", "-", "--stream", "staff", "--key", "id", "--state", "state", *options]
        return snapcdc(*words, input=extract, expect=expect)

    return run


def read_container(result):
    """The events by id, and the fields of their Row by name."""
    reader = fastavro.reader(io.BytesIO(result.output))
    before = next(field for field in json.loads(reader.metadata["avro.schema"])["fields"] if field["name"] == "before")
    return {event["key"]["id"]: event for event in reader}, {
        field["name"]: field for field in before["type"][1]["fields"]
    }


def write_schema(path, **types):
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    path.write_text(json.dumps({"type": "record", "name": "R", "fields": fields}))
    return path


def logical(kind, name, **more):
    return {"type": kind, "logicalType": name, **more}


def test_avro_keeps_the_inputs_types(capture, tmp_path):
    place = {"type": "record", "name": "Place", "fields": [{"name": "since", "type": logical("int", "date")}]}
    columns = {
        "id": ("int", 1),
        "price": (logical("bytes", "decimal", precision=10, scale=2), Decimal("-19.90")),
        "day": (logical("int", "date"), date(1969, 12, 31)),
        "at": (logical("long", "timestamp-micros"), datetime(2026, 3, 1, 12, 0, 0, 1, UTC)),
        "local": (logical("long", "local-timestamp-millis"), datetime.fromisoformat("2026-03-01T12:00:00")),
        "clock": (logical("int", "time-millis"), time(23, 59, 59, 999000)),
        "token": (logical("string", "uuid"), uuid.UUID(int=7)),
        "blob": ("bytes", b"\x00\xff"),
        "ratio": ("double", float("inf")),
        "home": (place, {"since": date(2020, 2, 29)}),
        "past": ({"type": "array", "items": "Place"}, [{"since": date(2000, 1, 1)}]),
        "counts": ({"type": "map", "values": ["null", "long"]}, {"a": 1, "b": None}),
        "either": (["null", "long", "string"], "7"),
    }
    schema = json.loads(
        write_schema(tmp_path / "in.avsc", **{name: kind for name, (kind, _) in columns.items()}).read_text()
    )
    row = {name: value for name, (_, value) in columns.items()}
    extract = io.BytesIO()
    fastavro.writer(extract, schema, [row])

    events, fields = read_container(capture(extract.getvalue(), "-f", "avro"))
    assert events[1]["after"] == row
    for name in ("id", "price", "day", "at", "local", "clock", "token", "blob", "ratio"):
        assert fields[name] == {"name": name, "type": ["null", columns[name][0]], "default": None}


def test_avro_makes_names_legal_and_keeps_the_real_ones(capture):
    row = {"id": 1, "unit price": "a", "unit_price": "b", "2nd": "c", "名前": "d", "住所": "e"}
    events, fields = read_container(capture([row], "-f", "avro"))
    assert {field.get("snapcdc.name", name): events[1]["after"][name] for name, field in fields.items()} == row
    assert fields["_2nd"]["snapcdc.name"] == "2nd"
    assert events[1]["after"]["unit_price"] == "b"


def test_avro_never_rounds_a_json_number(capture):
    extract = '{"id":1,"a":0.1,"b":12345678901234567890123,"c":0.1234567890123456789012,"d":1e-90,"e":{"x":[1.10]}}\n'
    after = read_container(capture(extract, "-f", "avro"))[0][1]["after"]
    assert [after[name] for name in "abc"] == [
        Decimal("0.1"),
        12345678901234567890123,
        Decimal("0.1234567890123456789012"),
    ]
    assert [parse_json(after[name]) for name in "de"] == [Decimal("1e-90"), {"x": [Decimal("1.1")]}]


def test_avro_has_before_and_diff_and_may_be_empty(capture):
    capture(MONDAY, "--keep", "rows")
    events, _ = read_container(capture(TUESDAY, "--keep", "rows", "-f", "avro"))
    assert {key: event["op"] for key, event in events.items()} == {1: "changed", 3: "deleted", 4: "new"}
    assert (events[1]["before"], events[1]["diff"]) == (MONDAY[0], {"pay": {"from": "10", "to": "12"}})
    assert read_container(capture(TUESDAY, "--keep", "rows", "-f", "avro"))[0] == {}


def test_an_output_schema_types_csv_and_refuses_what_it_would_round(capture, tmp_path):
    schema = write_schema(
        tmp_path / "out.avsc",
        id="int",
        pay=logical("bytes", "decimal", precision=5, scale=2),
        day=logical("int", "date"),
    )
    options = ["-f", "avro", "--output-schema", schema]
    refused = capture("id,pay,day,note\n1,10.505,2026-03-01,x\n", *options, expect=3)
    assert "column 'pay'" in refused.stderr
    assert refused.output == b""
    events, _ = read_container(capture("id,pay,day,note\n1,10.5,2026-03-01,x\n", *options))
    assert events[1]["after"] == {"id": 1, "pay": Decimal("10.50"), "day": date(2026, 3, 1), "note": "x"}


def test_an_output_schema_never_makes_two_keys_one(capture, broker, name, tmp_path):
    options = ["-f", "debezium-connect", "--output-schema", write_schema(tmp_path / "out.avsc", id="int")]
    assert (
        "column 'id'" in capture("id,v\n1,a\n1.0,b\n", *options, "-b", broker, "--output-topic", name, expect=3).stderr
    )


@pytest.mark.filterwarnings("ignore:Unknown json")
def test_avro_schemas_stay_compatible_as_the_values_wander(capture, kafka, registry, name):
    days = [
        {"id": 1, "pay": 10, "note": None},
        {"id": 1, "pay": 10.5, "note": 5},
        {"id": 1, "pay": 11, "note": None, "team": "red"},
        {"team": None, "id": 1, "pay": 12, "note": None},
        {"id": 1, "pay": 0.125, "note": None, "team": None},
    ]
    for row in days:
        capture(
            [row], "-b", kafka.address, "-r", registry, "--output-topic", name, "-f", "avro", "--key-format", "avro"
        )

    client = SchemaRegistryClient({"url": registry})
    records = kafka.read(name)
    values = [
        AvroDeserializer(client)(record.value(), SerializationContext(name, MessageField.VALUE)) for record in records
    ]
    assert [value["after"]["pay"] for value in values] == [10, Decimal("10.5"), 11, 12, Decimal("0.125")]
    assert len({record.key() for record in records}) == 1
    assert AvroDeserializer(client)(records[0].key(), SerializationContext(name, MessageField.KEY)) == {"id": 1}

    schemas = [
        avro.schema.parse(client.get_schema(int.from_bytes(record.value()[1:5])).schema_str) for record in records
    ]
    assert schemas[0].fullname == "snapcdc.staff.Event"
    for earlier in schemas:
        verdict = avro.compatibility.ReaderWriterCompatibilityChecker().get_compatibility(schemas[-1], earlier)
        assert verdict.compatibility is avro.compatibility.SchemaCompatibilityType.compatible, verdict.messages


def test_a_schema_that_the_registry_refuses_publishes_nothing(capture, kafka, registry, name, tmp_path):
    options = ["-b", kafka.address, "-r", registry, "--output-topic", name, "-f", "avro"]
    capture(MONDAY, *options)
    refused = capture(TUESDAY, *options, "--output-schema", write_schema(tmp_path / "out.avsc", pay="string"), expect=3)
    assert f"{name}-value" in refused.stderr
    assert len(kafka.read(name)) == 3
    capture(TUESDAY, *options)
    assert len(kafka.read(name)) == 6


def test_debezium_has_whole_rows_on_both_sides(capture):
    assert "--keep rows" in capture(MONDAY, "-f", "debezium", expect=2).stderr
    capture(MONDAY, "--keep", "rows")
    events = capture(TUESDAY, "--keep", "rows", "-f", "debezium", "--emit", "new,changed,deleted,identical").events
    assert {event["op"]: (event["before"], event["after"]) for event in events} == {
        "d": (MONDAY[2], None),
        "u": (MONDAY[0], TUESDAY[0]),
        "r": (None, TUESDAY[1]),
        "c": (None, TUESDAY[2]),
    }


def test_a_connect_key_is_deleted_as_it_was_written_after_the_key_changes(snapcdc, capture, kafka, name):
    options = ["-b", kafka.address, "--output-topic", name, "-f", "debezium-connect"]
    capture(MONDAY[:1], *options)
    snapcdc("reset", "--refill", "--yes", "--stream", "staff", "--state", "state")
    snapcdc(
        "capture", "-", "--stream", "staff", "--key", "name", "--state", "state", *options, input=json.dumps(MONDAY[0])
    )
    first, delete, again = kafka.read(name)
    assert delete.key() == first.key()
    assert parse_json(again.key())["payload"] == {"name": "Ann"}
    value = parse_json(delete.value())
    assert value["schema"]["name"] == "snapcdc.staff.Envelope"
    assert (value["payload"]["op"], value["payload"]["before"]["id"]) == ("d", 1)


def test_flat_and_csv_add_their_columns(capture):
    options = [
        "--keep",
        "rows",
        "--op-field",
        "what",
        "--diff-field",
        "how",
        "--hop-hash",
        "md5",
        "--hop-fields",
        "name",
    ]
    assert "--op-field" in capture(MONDAY, "-f", "flat", "--op-field", "name", expect=2).stderr
    flat = {event["id"]: event for event in capture(MONDAY, *options, "-f", "flat").events}
    ann = hashlib.md5(b"Ann").hexdigest()
    assert flat[1] == MONDAY[0] | {"what": "new", "how": None, "hop_hash": ann}

    lines = {line["id"]: line for line in csv.DictReader(io.StringIO(capture(TUESDAY, *options, "-f", "csv").stdout))}
    assert lines["1"] == {
        "id": "1",
        "name": "Ann",
        "pay": "12",
        "what": "changed",
        "how": '{"pay":{"from":10,"to":12}}',
        "hop_hash": ann,
    }
    assert [(lines[key]["name"], lines[key]["what"]) for key in "34"] == [("Cy, Jr", "deleted"), ('D"ee', "new")]


def test_events_are_routed_by_op_with_headers_and_tombstones(capture, kafka, name):
    options = [
        "-b",
        kafka.address,
        "--output-topic",
        name + ".{stream}.{op}",
        "--tombstones",
        "--op-names",
        "new=put,changed=put",
    ]
    capture(MONDAY, *options, "--id", "mon")
    capture(TUESDAY, *options, "--id", "tue")
    assert [event["op"] for event in kafka.events(f"{name}.staff.put")] == ["put"] * 5
    delete, tombstone = kafka.read(f"{name}.staff.deleted")
    assert (delete.key(), tombstone.key(), tombstone.value()) == (b'{"id":3}', b'{"id":3}', None)
    assert delete.headers() == [("snapcdc.op", b"deleted"), ("snapcdc.snapshot", b"tue")]
    assert tombstone.headers() == [
        *delete.headers(),
        ("snapcdc.seq", b"2"),
        ("snapcdc.ts-ms", str(json.loads(delete.value())["ts_ms"]).encode()),
        ("snapcdc.stream", b"staff"),
    ]


@pytest.mark.parametrize("written", ["json", "avro", "debezium", "debezium-connect", "upsert", "flat", "csv"])
def test_tail_reads_every_format(snapcdc, capture, kafka, registry, name, written):
    options = ["-b", kafka.address, "-r", registry]
    for day, rows in (("mon", MONDAY), ("tue", TUESDAY)):
        capture(rows, *options, "--output-topic", name, "--keep", "rows", "--tombstones", "-f", written, "--id", day)
    events = snapcdc("tail", *options, "-t", name, "--once").events

    def spelled(row):
        return row and {column: str(value) if written == "csv" and value else value for column, value in row.items()}

    assert sorted((event["snapshot"], event["key"]["id"], event["op"], event["after"]) for event in events) == [
        *[("mon", row["id"], "new", spelled(row)) for row in MONDAY],
        ("tue", 1, "changed", spelled(TUESDAY[0])),
        ("tue", 3, "deleted", None),
        ("tue", 4, "new", spelled(TUESDAY[2])),
    ]


def test_tail_prints_partitions_snapshot_by_snapshot_in_any_format(snapcdc, capture, kafka):
    topic = kafka.create_topic(partitions=3)
    for day, rows in (("mon", MONDAY), ("tue", TUESDAY)):
        capture(rows, "-b", kafka.address, "--output-topic", topic, "--keep", "rows", "--id", day)

    def tail(wanted):
        return snapcdc("tail", "-b", kafka.address, "-t", topic, "--once", "-f", wanted)

    assert tail("table").stdout.splitlines() == [
        "staff, snapshot mon (seq 1)",
        "       id  name    pay",
        "+ new   1  Ann      10",
        "+ new   2  Bob      20",
        "+ new   3  Cy, Jr   30",
        "",
        "staff, snapshot tue (seq 2)",
        "           id  name         pay",
        "- deleted   3  Cy, Jr        30",
        "~ changed   1  Ann     10 -> 12",
        '+ new       4  D"ee',
    ]
    assert sorted(tail("json").output.splitlines()) == sorted(record.value() for record in kafka.read(topic))
    assert tail("csv").stdout.count("id,name,pay,_op") == 1
    assert [event["seq"] for event in fastavro.reader(io.BytesIO(tail("avro").output))] == [1, 1, 1, 2, 2, 2]


def test_tail_follows_from_the_end(snapcdc, capture, kafka, name):
    capture(MONDAY, "-b", kafka.address, "--output-topic", name, "--id", "mon")
    tail = snapcdc.start("tail", "-b", kafka.address, "-t", name, "--from", "end")
    tail.wait_for_log("following")
    capture(TUESDAY, "-b", kafka.address, "--output-topic", name, "--id", "tue")
    tail.wait_until(lambda: tail.log.count('"snapshot":"tue"') == 3)
    tail.stop()
    assert '"snapshot":"mon"' not in tail.log


def test_tail_names_a_missing_topic_and_a_record_that_is_no_event(snapcdc, kafka, name):
    assert name in snapcdc("tail", "-b", kafka.address, "-t", name, "--once", expect=2).stderr
    kafka.create_topic(name)
    kafka.produce(name, [{"value": "junk"}, {"value": {"op": "new", "after": {"id": 1}}}])
    result = snapcdc("tail", "-b", kafka.address, "-t", name, "--once", expect=3)
    assert "partition 0 offset 0" in result.stderr
    assert [event["after"] for event in result.events] == [{"id": 1}]
