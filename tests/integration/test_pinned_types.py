"""A topic or log keeps its decimals' scales and its times' units, and only a snapshot's own fault rejects it."""

import datetime
import io
import json
import shutil
import struct
import urllib.request
from decimal import Decimal

import fastavro
import pytest

from services.registry import Refusal, Registry
from support import write_jsonl

FINE = 0.1234567890123
NOON = datetime.datetime(2026, 3, 1, 12, tzinfo=datetime.UTC)


def decimal(scale):
    return {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": scale}


def record(name="Row", **fields):
    return {"type": "record", "name": name, "fields": [{"name": name, "type": kind} for name, kind in fields.items()]}


def fetch_schema(registry, path):
    with urllib.request.urlopen(f"{registry}/{path}") as reply:
        return json.loads(json.load(reply)["schema"])


@pytest.fixture
def publish(snapcdc, kafka, registry, name, tmp_path):
    """Captures rows to a topic: as JSON, or as Avro if they have a schema."""

    def run(rows, *options, schema=None, topic=name, **more):
        if schema:
            with (tmp_path / "in").open("wb") as file:
                fastavro.writer(file, schema, rows)
        else:
            write_jsonl(tmp_path / "in", rows)
        output = ["-b", kafka.address, "-r", registry, "--output-topic", topic, "--partitions", "1"]
        return snapcdc("capture", "in", "-k", "id", "--state", "state", *output, *options, **more)

    return run


@pytest.fixture
def with_first_schema(kafka, registry, name):
    """Every record of the topic, as a consumer that knows only the subject's first schema reads its bytes."""

    def read(part="value"):
        first = fetch_schema(registry, f"subjects/{name}-{part}/versions/1")
        return [fastavro.schemaless_reader(io.BytesIO(getattr(found, part)()[5:]), first) for found in kafka.read(name)]

    return read


@pytest.mark.parametrize("output", ["avro", "debezium-connect"])
def test_a_scale_outlasts_a_reset_and_an_absence(snapcdc, publish, output):
    publish([{"id": 1, "price": 1.5}], "-f", output)
    for value in "ab":
        publish([{"id": 1, "other": value}], "-f", output)
    snapcdc("reset", "--resync", "--state", "state", "--yes")
    refused = publish([{"id": 1, "price": FINE}], "-f", output, expect=3)
    assert "decimal(38,9)" in refused.stderr
    assert "--output-schema" in refused.stderr


def test_the_registry_keeps_a_scale_when_the_state_is_lost(publish, with_first_schema, tmp_path):
    publish([{"id": 1, "price": FINE}], "-f", "avro")
    for price in (1.5, 2):
        shutil.rmtree(tmp_path / "state")
        publish([{"id": 1, "price": price}], "-f", "avro")
    assert [event["after"]["price"] for event in with_first_schema()] == [Decimal(str(FINE)), Decimal("1.5"), 2]


def test_a_scale_outlasts_a_lost_disk_and_is_one_for_all_shards(snapcdc, kafka, name, tmp_path):
    kafka.create_topic(name)
    run = ["run", "--once", "-b", kafka.address, "-t", name, "-k", "id", "-f", "debezium-connect"]
    snapcdc("send", "-", "-b", kafka.address, "-t", name, "-k", "id", input=json.dumps({"id": 1, "price": FINE}))
    sharded = ["--app", f"{name}s", "--state", "sharded", "--shards", "partition"]
    assert "decimal(38,9)" in snapcdc(*run, *sharded, expect=3).stderr
    snapcdc(*run, "--app", name, "--state", "lost")
    shutil.rmtree(tmp_path / "lost")
    kafka.produce_snapshot(name, "second", [{"id": 1, "price": 1e-20}])
    assert "decimal(38,18)" in snapcdc(*run, "--app", name, "--state", "lost", expect=3).stderr


def test_declared_scales_and_units_stay_in_columns_keys_and_nested_fields(publish, with_first_schema):
    def schema(scale, unit):
        at = {"type": "long", "logicalType": f"timestamp-{unit}"}
        lines = {"type": "array", "items": record("Line", cost=["null", decimal(scale)], at=at)}
        return record(id=decimal(scale), at=at, lines=lines)

    rows = [
        {"id": Decimal("1.25"), "at": NOON, "lines": [{"cost": Decimal(cost), "at": NOON}]} for cost in ("2.5", "3.5")
    ]
    options = ["-f", "avro", "--key-format", "avro"]
    publish(rows[:1], *options, schema=schema(2, "millis"))
    publish(rows[1:], *options, schema=schema(4, "micros"))
    assert [event["after"] for event in with_first_schema()] == rows
    assert with_first_schema("key") == [{"id": Decimal("1.25")}] * 2
    rows[0]["lines"][0]["cost"] = Decimal("0.0001")
    assert "column 'lines'" in publish(rows[:1], *options, schema=schema(4, "micros"), expect=3).stderr


def test_a_date_is_not_published_as_the_int_before_it(publish):
    publish([{"id": 1, "day": 20260301}], "-f", "avro", schema=record(id="int", day="int"))
    dated = record(id="int", day={"type": "int", "logicalType": "date"})
    assert "int32" in publish([{"id": 1, "day": NOON.date()}], "-f", "avro", schema=dated, expect=3).stderr


def test_a_new_scale_takes_a_new_topic(snapcdc, publish, name, tmp_path):
    publish([{"id": 1, "price": 1.5}], "-f", "avro")
    (tmp_path / "wide.avsc").write_text(json.dumps(record(price=decimal(13))))
    wide = [[{"id": 1, "price": FINE}], "-f", "avro", "--output-schema", "wide.avsc"]
    assert "--output-topic" in publish(*wide, expect=2).stderr
    snapcdc("reset", "--resync", "--state", "state", "--yes")
    publish(*wide, topic=f"{name}.v2")


def test_a_log_keeps_its_scale_and_a_lone_file_need_not(snapcdc):
    def capture(price, *output, **more):
        row = json.dumps({"id": 1, "price": price})
        return snapcdc("capture", "-", "-k", "id", "--state", "state", "-f", "avro", *output, input=row, **more)

    capture(1.5, "--log-dir", "log")
    capture(FINE, "--log-dir", "log", expect=3)
    (event,) = fastavro.reader(io.BytesIO(capture(FINE).output))
    assert event["after"]["price"] == Decimal(str(FINE))


def test_a_zoned_timestamp_may_have_seven_digits(snapcdc):
    at = {"field": "at", "type": "string", "name": "io.debezium.time.ZonedTimestamp"}
    schema = {"type": "struct", "fields": [{"field": "id", "type": "int32"}, at]}
    row = json.dumps({"schema": schema, "payload": {"id": 1, "at": "1970-01-01T01:00:01.1234567+01:00"}})
    done = snapcdc("capture", "-", "-k", "id", "--state", "state", "-f", "avro", input=row)
    assert b"timestamp-nanos" in done.output
    assert [event["after"]["at"] for event in fastavro.reader(io.BytesIO(done.output))] == [1123456700]


def test_a_schema_may_hold_a_nul(snapcdc, tmp_path):
    schema = record(id="string")
    schema["fields"][0] |= {"default": "\0", "doc": "\\u0000"}
    (tmp_path / "row.avsc").write_text(json.dumps(schema))
    schemas = ["--input-schema", "row.avsc", "--output-schema", "row.avsc", "-f", "avro"]
    bare = snapcdc("capture", "-", "-k", "id", "--state", "bare", *schemas, input=b"\x02a")
    named = snapcdc("capture", "-", "-k", "id", "--state", "named", "-f", "avro", input='{"id":1,"a\\u0000":2}')
    assert [event["after"] for event in fastavro.reader(io.BytesIO(bare.output))] == [{"id": "a"}]
    again = snapcdc("capture", "-", "--no-key", "--state", "again", input=named.output)
    assert again.events[0]["after"]["after"] == {"id": 1, "a\0": 2}


class Refusing(Registry):
    code = None

    def answer(self, *call):
        if self.code:
            raise Refusal(self.code, "refused")
        return super().answer(*call)


def test_only_a_schemas_own_fault_rejects_a_snapshot(snapcdc, kafka, name):
    kafka.create_topic(name)
    kafka.produce_snapshot(name, "first", [{"id": 1}])
    with Refusing() as registry:
        run = ["run", "--once", "-b", kafka.address, "-t", name, "--app", name, "--state", "state", "-k", "id"]
        run += ["-f", "avro", "-r", registry.url, "--broker-timeout", "2s"]
        for registry.code in (42205, 42208, 40401, 413):
            snapcdc(*run, expect=6)
        registry.code = None
        snapcdc(*run)
        assert [struct.unpack(">bi", found.value()[:5]) for found in kafka.read(f"{name}.changes")] == [(0, 1)]
        kafka.produce_snapshot(name, "second", [{"id": 2}, {"id": 1}])
        registry.code = 40901
        snapcdc(*run, expect=3)
