"""Avro and Connect JSON, with other people's code on the far end: fastavro and confluent-kafka."""

import base64
import gzip
import io
import json
import socket
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from services import tls
from services.registry import Registry
from support import write_jsonl
from support.serialized import IN_HEADER, SerializedStream

SYNC = b"0123456789abcdef"
CONNECT = "org.apache.kafka.connect.data."
UUID = "12345678-9abc-def0-1234-56789abcdef0"


def record(name="Row", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def logical(kind, name, /, **more):
    return {"type": kind, "logicalType": name, **more}


def container(schema, rows, **options):
    file = io.BytesIO()
    fastavro.writer(file, schema, rows, sync_marker=SYNC, **options)
    return file.getvalue()


def bare(schema, row):
    file = io.BytesIO()
    fastavro.schemaless_writer(file, schema, row)
    return file.getvalue()


STAFF = record(id="long", name=["null", "string"])


def staff(count):
    return [{"id": number, "name": f"name {number}" if number % 5 else None} for number in range(count)]


def rows_of(events):
    return sorted((event["after"] for event in events), key=lambda row: row["id"])


@pytest.fixture
def capture(snapcdc):
    return lambda data, *more, **options: snapcdc(
        "capture", "-", "--key", "id", "--state", "state", *more, input=data, **options
    )


# By column: the Avro type, what fastavro is given, Connect's type and payload, and the value that all must give.
COLUMNS = {
    "id": ("long", 2**53 + 1, {"type": "int64"}, 2**53 + 1, 2**53 + 1),
    "ratio": ("float", 0.1, {"type": "float"}, 0.10000000149011612, 0.1),
    "endless": ("double", float("-inf"), {"type": "double"}, "-Infinity", "-Infinity"),
    "blob": ("bytes", b"\0\xff", {"type": "bytes"}, "AP8=", "AP8="),
    "grade": ({"type": "enum", "name": "Grade", "symbols": ["a", "b"]}, "b", {"type": "string"}, "b", "b"),
    "absent": (["null", "int"], None, {"type": "int32", "optional": True, "default": 5}, None, None),
    "pay": (
        logical("bytes", "decimal", precision=9, scale=2),
        Decimal("-1.50"),
        {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": "3"}},
        base64.b64encode((-1500).to_bytes(2, signed=True)).decode(),
        -1.5,
    ),
    "wide": (
        logical("fixed", "decimal", name="Wide", size=16, precision=38, scale=0),
        Decimal(10**37 + 1),
        {"type": "bytes", "name": CONNECT + "Decimal", "parameters": {"scale": "0"}},
        10**37 + 1,
        10**37 + 1,
    ),
    "day": (logical("int", "date"), date(1969, 12, 31), {"type": "int32", "name": CONNECT + "Date"}, -1, "1969-12-31"),
    "noon": (
        logical("int", "time-millis"),
        time(12, 0, 0, 250000),
        {"type": "int32", "name": CONNECT + "Time"},
        43200250,
        "12:00:00.25",
    ),
    "tick": (
        logical("long", "time-micros"),
        time(0, 0, 0, 1),
        {"type": "int64", "name": "io.debezium.time.NanoTime"},
        1000,
        "00:00:00.000001",
    ),
    "at": (
        logical("long", "timestamp-millis"),
        datetime(1969, 12, 31, 23, 59, 59, 250000, UTC),
        {"type": "int64", "name": CONNECT + "Timestamp"},
        -750,
        "1969-12-31T23:59:59.25Z",
    ),
    "zoned": (
        logical("long", "timestamp-micros"),
        datetime(9999, 12, 31, 21, 0, 0, 1, UTC),
        {"type": "string", "name": "io.debezium.time.ZonedTimestamp"},
        "9999-12-31T23:00:00.000001+02:00",
        "9999-12-31T21:00:00.000001Z",
    ),
    "local": (
        logical("long", "local-timestamp-millis"),
        datetime(1970, 1, 2),
        {"type": "int64", "name": "io.debezium.time.MicroTimestamp"},
        86400 * 10**6,
        "1970-01-02T00:00:00",
    ),
    "uuid": (
        logical("string", "uuid"),
        uuid.UUID(UUID),
        {"type": "string", "name": "io.debezium.data.Uuid"},
        UUID,
        UUID,
    ),
    "days": (
        {"type": "map", "values": {"type": "array", "items": logical("int", "date")}},
        {"é": [date(1970, 1, 2)]},
        {
            "type": "map",
            "keys": {"type": "string"},
            "values": {"type": "array", "items": {"type": "int32", "name": "io.debezium.time.Date"}},
        },
        {"é": [1]},
        {"é": ["1970-01-02"]},
    ),
    "home": (
        record("Home", city="string", open="boolean"),
        {"city": "Oslo", "open": True},
        {"type": "struct", "fields": [{"field": "open", "type": "boolean"}, {"field": "city", "type": "string"}]},
        {"open": True, "city": "Oslo"},
        {"city": "Oslo", "open": True},
    ),
}
AVRO_TYPES, AVRO_ROW, CONNECT_TYPES, PAYLOAD, PLAIN_ROW = (
    dict(zip(COLUMNS, part, strict=True)) for part in zip(*COLUMNS.values(), strict=True)
)
ENVELOPE = {
    "schema": {"type": "struct", "fields": [{"field": name} | kind for name, kind in CONNECT_TYPES.items()]},
    "payload": PAYLOAD,
}


def test_every_type_has_one_value_and_hash_in_all_formats(snapcdc):
    hashes = set()
    inputs = [container(record(**AVRO_TYPES), [AVRO_ROW]), json.dumps(ENVELOPE), json.dumps(PLAIN_ROW)]
    for number, data in enumerate(inputs):
        event = json.loads(snapcdc("capture", "-", "--key", "id", "--state", f"state{number}", input=data).stdout)
        assert event["after"] == PLAIN_ROW
        hashes.add(event["hash"])
    assert len(hashes) == 1


@pytest.mark.parametrize("source", ["avro", "connect"])
def test_types_survive_to_avro_output(capture, source):
    data = container(record(**AVRO_TYPES), [AVRO_ROW]) if source == "avro" else json.dumps(ENVELOPE)
    [event] = fastavro.reader(io.BytesIO(capture(data, "--output-format", "avro").output))
    for column in ("id", "blob", "pay", "wide", "day", "noon", "at", "zoned", "local", "uuid", "days", "home"):
        assert event["after"][column] == AVRO_ROW[column]


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
@pytest.mark.slow
def test_codecs_over_many_blocks_and_batches(capture, codec):
    rows = staff(24000)
    assert rows_of(capture(container(STAFF, rows, codec=codec, sync_interval=100000)).events) == rows
    rows[20001]["name"] = "changed"
    assert rows_of(capture(container(STAFF, rows, codec=codec)).events) == [rows[20001]]


# test_avro_files.c also tries every byte, with each codec, and needs no process for each.
@pytest.mark.parametrize("step", [17, pytest.param(1, marks=pytest.mark.slow)])
def test_a_cut_at_any_byte_is_rejected_and_changes_nothing(capture, step):
    whole = container(STAFF, staff(4), codec="deflate", sync_interval=8)
    capture(whole)
    for size in range(len(whole) - 1, 3, -step):
        if not whole[:size].endswith(SYNC):
            done = capture(whole[:size], "--bad-rows", "skip", "--max-deletes", "100%", expect=3)
            assert (done.output, "cut short" in done.stderr) == (b"", True)
    assert capture(whole).events == []


@pytest.mark.parametrize("codec", ["deflate", "zstandard", "bzip2"])
def test_a_block_that_swells_past_the_limit_is_refused(capture, codec):
    rows = [{"id": number, "name": "x" * 2**20} for number in range(65)]
    assert "64 MiB" in capture(container(STAFF, rows, codec=codec, sync_interval=2**30), expect=3).stderr


def test_an_unknown_codec_is_named(capture):
    unknown = container(STAFF, staff(1), codec="bzip2").replace(b"bzip2", b"lzip2")
    assert '"lzip2" is not supported' in capture(unknown, expect=3).stderr


def test_a_bad_row_is_placed_and_can_be_skipped(capture):
    data = container(STAFF, staff(4)).replace(b"name 2", b"name \xff")
    assert "row 3: column name: an Avro string is not valid UTF-8" in capture(data, expect=3).stderr
    assert [row["id"] for row in rows_of(capture(data, "--bad-rows", "skip").events)] == [0, 1, 3]


def test_parts_may_differ_in_schema_and_compression(snapcdc, tmp_path):
    (tmp_path / "a.avro.gz").write_bytes(gzip.compress(container(STAFF, staff(1))))
    (tmp_path / "b.avro").write_bytes(container(STAFF, []))
    (tmp_path / "c.avro").write_bytes(container(record(pay="int", id="int"), [{"id": 1, "pay": 5}]))
    done = snapcdc("capture", "a.avro.gz", "b.avro", "c.avro", "--key", "id", "--state", "state")
    assert rows_of(done.events) == [{"id": 0, "name": None}, {"id": 1, "pay": 5}]


def test_a_schema_that_loses_a_column_is_held(capture):
    capture(container(STAFF, staff(3)))
    assert "name" in capture(container(record(id="long"), staff(3)), expect=4).stderr


def test_bare_files(capture, tmp_path):
    schema = write_jsonl(tmp_path / "staff.avsc", [STAFF])
    data = b"".join(bare(STAFF, row) for row in staff(3))
    assert "row 3: the file is cut short" in capture(data[:-1], "--input-schema", schema, expect=3).stderr
    assert rows_of(capture(data, "--input-schema", schema).events) == staff(3)
    write_jsonl(schema, [record(id="bigint")])
    assert '"bigint" is not defined' in capture(data, "--input-schema", schema, expect=2).stderr


class AvroStream(SerializedStream):
    def records(self, client, schema, rows, field=MessageField.VALUE, **settings):
        serialize = AvroSerializer(client, schema if isinstance(schema, Schema) else json.dumps(schema), conf=settings)
        return self.serialized(serialize, rows, field)


@pytest.fixture
def stream(snapcdc, kafka, name):
    return AvroStream(snapcdc, kafka, kafka.create_topic(name))


@pytest.fixture
def client(registry):
    return SchemaRegistryClient({"url": registry})


def test_formats_and_schemas_change_between_and_inside_snapshots(stream, stand_in):
    client = SchemaRegistryClient({"url": stand_in})
    rows = staff(4)
    stream.produce(stream.records(client, STAFF, rows))
    wider = record(id="long", name=["null", "string"], pay=["null", "int"])
    wider["fields"][2]["default"] = None
    fields = [{"field": "id", "type": "int32"}, {"field": "name", "type": "string"}]
    stream.produce(
        stream.records(client, STAFF, rows[:1], **IN_HEADER)
        + stream.records(client, wider, [rows[1] | {"pay": 5}], **IN_HEADER)
        + [{"value": rows[2]}, {"value": {"schema": {"type": "struct", "fields": fields}, "payload": rows[3]}}]
    )
    stream.run("-r", stand_in)
    events = stream.events()
    assert rows_of(events[:4]) == rows
    assert [(event["op"], event["after"]) for event in events[4:]] == [("changed", rows[1] | {"pay": 5})]


def test_references_in_and_avro_events_out(stream, stand_in, name):
    client = SchemaRegistryClient({"url": stand_in})

    def register(subject, schema, *uses):
        made = Schema(json.dumps(schema), "AVRO", [SchemaReference(use, f"{name}/{use}", 1) for use in uses])
        client.register_schema(f"{name}/{subject}", made)
        return made

    register("geo.Point", record("geo.Point", x="int"))
    register("geo.Place", record("geo.Place", at="geo.Point"), "geo.Point")
    schema = register("Row", record(**AVRO_TYPES, place="geo.Place"), "geo.Place")
    row = AVRO_ROW | {"place": {"at": {"x": 1}}, "ratio": 0.5}
    stream.produce(stream.records(client, schema, [row]))
    stream.run("-r", stand_in, "--output-format", "avro", "--key-format", "avro")

    [event] = stream.kafka.read(f"{name}.changes")
    deserialize = AvroDeserializer(client)
    assert deserialize(event.key(), SerializationContext(event.topic(), MessageField.KEY)) == {"id": row["id"]}
    value = deserialize(event.value(), SerializationContext(event.topic(), MessageField.VALUE))
    assert (value["op"], value["after"]) == ("new", row)


def test_keys_from_the_record(stream, stand_in):
    client = SchemaRegistryClient({"url": stand_in})
    keys = stream.records(client, record("Key", id="long"), [{"id": 1}], MessageField.KEY)
    keys += stream.records(client, record("Key", id="long"), [{"id": 2}], MessageField.KEY, **IN_HEADER)
    lone = {"subject.name.strategy": lambda context, _: f"{context.topic}-lone"}
    keys += stream.records(client, {"type": "long"}, [3], MessageField.KEY, **lone)
    keys += [{"key": "4"}, {"key": {"id": 5}}]
    [value] = stream.records(client, record(name="string"), [{"name": "Ann"}])
    stream.produce([value | key for key in keys])
    stream.run("-r", stand_in, "--key-from", "record")
    assert rows_of(stream.events()) == [{"id": number, "name": "Ann"} for number in range(1, 6)]


def test_bare_records(stream, tmp_path):
    stream.produce([{"value": bare(STAFF, row)} for row in staff(3)])
    stream.run("--input-schema", write_jsonl(tmp_path / "staff.avsc", [STAFF]))
    assert rows_of(stream.events()) == staff(3)


def test_a_record_that_holds_a_whole_table(stream, client, registry):
    stream.kafka.produce(stream.name, [{"value": container(STAFF, staff(2), codec="snappy")}])
    stream.kafka.produce(stream.name, stream.records(client, {"type": "array", "items": STAFF}, [staff(3)]))
    stream.run("-r", registry, "--boundary", "message")
    assert rows_of(stream.events()) == staff(3)


def test_a_missing_registry_loses_nothing_and_a_missing_schema_is_a_bad_row(stream):
    with Registry() as server:
        unknown = {"value": b"\0\0\0\0\x63" + bare(STAFF, staff(1)[0])}
        stream.produce(stream.records(SchemaRegistryClient({"url": server.url}), STAFF, staff(2)) + [unknown] * 100)
        assert "--registry" in stream.run(expect=2).stderr
        assert "does not answer as a schema registry" in stream.run("-r", server.url + "/wrong", expect=6).stderr
        stream.run("-r", server.url, "--bad-rows", "skip")
        assert server.requests.count("GET /schemas/ids/99") < 20
    assert rows_of(stream.events()) == staff(2)
    assert [(report["status"], report["bad_rows"]) for report in stream.reports()] == [("applied", 100)]


def test_run_waits_for_a_registry_that_is_down(stream):
    with Registry() as server:
        stream.produce(stream.records(SchemaRegistryClient({"url": server.url}), STAFF, staff(3)))
        server.stop()
        worker = stream.serve("-r", server.url, "--bad-rows", "skip")
        worker.wait_for_log("cannot reach the registry")
        server.failing, server.requests = True, []
        server.start()
        worker.wait_until(lambda: server.requests)
        assert stream.reports() == []
        server.failing = False
        [report] = worker.wait_until(lambda: stream.reports())
        worker.stop()
    assert (report["status"], report["new"], report["bad_rows"]) == ("applied", 3, 0)


def test_a_stop_ends_a_call_that_gets_no_answer(stream):
    stream.produce([{"value": b"\0\0\0\0\1\0"}])
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        worker = stream.serve("-r", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with silent.accept()[0]:
            worker.stop()
    assert "cannot reach" not in worker.log


@pytest.fixture
def register(snapcdc, kafka, name):
    """Publishes one Avro event, whose schema must be registered first."""

    def write(*options):
        output = ["--output-topic", name, "--output-format", "avro", "-b", kafka.address, *options]
        return snapcdc("capture", "-", "--key", "id", "--state", "state", *output, input="id\n1\n", expect=None)

    return write


def assert_refused(done, words):
    assert (done.returncode, words in done.stderr, "s3cr" in done.stderr) == (6, True, False), done.stderr


@pytest.mark.parametrize("where", ["option", "url"])
def test_basic_auth(register, where):
    with Registry(auth="me:s3cr/t@") as server:
        assert_refused(register("-r", server.url.replace("//", "//me:s3crwrong@")), "--registry-auth")
        given = {
            "option": ["-r", server.url + "/", "--registry-auth", "me:s3cr/t@"],
            "url": ["-r", server.url.replace("//", "//me:s3cr%2Ft%40@")],
        }
        assert register(*given[where]).returncode == 0


def test_a_token_over_tls(register, tmp_path):
    authority, certificate = tls.make_certificate(tmp_path / "tls")
    with Registry(token="s3cret", certificate=certificate) as server:
        assert_refused(register("-r", server.url, "--registry-token", "s3cret"), "--registry-ca")
        assert server.requests == []
        trusting = ["-r", server.url, "--registry-ca", authority]
        assert_refused(register(*trusting, "--registry-token", "s3crwrong"), "--registry-token")
        assert register(*trusting, "--registry-token", "s3cret").returncode == 0
