"""The other tests trust the model, the topic reader and the stand-in registry, so these are checked first."""

import json
import random

import psycopg
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.serialization import MessageField, SerializationContext

from support import model

HISTORY = {"a": [{"id": 1, "v": 0}, {"id": 2, "v": 0}], "b": [{"id": 1, "v": False}], "c": [{"id": 1, "v": 0}]}


def event(snapshot, op, number, value=None):
    after = None if op == "deleted" else {"id": number, "v": value}
    return {"snapshot": snapshot, "op": op, "key": {"id": number}, "after": after}


RIGHT = [
    event("a", "new", 1, 0),
    event("a", "new", 2, 0),
    event("b", "deleted", 2),
    event("b", "changed", 1, False),
    event("c", "changed", 1, 0),
]


@pytest.mark.parametrize(
    "wrong",
    [
        pytest.param(RIGHT[:3], id="a change and its reversal lost"),
        pytest.param([*RIGHT, RIGHT[-1]], id="doubled"),
        pytest.param([*RIGHT, event("c", "new", 3, 0), event("c", "deleted", 3)], id="invented"),
        pytest.param([*RIGHT[:3], RIGHT[4], RIGHT[3]], id="out of order"),
    ],
)
def test_the_model_catches_wrong_events(wrong):
    model.assert_history(RIGHT, HISTORY, "id")
    with pytest.raises(AssertionError):
        model.assert_history(wrong, HISTORY, "id")


def test_random_histories_have_every_op():
    rng = random.Random(1)
    rows = model.random_table(100, rng)
    changes = model.changes(model.table_of(rows, "id"), model.table_of(model.evolve(rows, rng), "id"))
    assert {op for op, _, _ in changes} == {"new", "changed", "deleted"}


def test_the_reader_sees_only_committed_records(kafka):
    topic = kafka.create_topic(partitions=2)
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions()
    for value, end in (("1", producer.abort_transaction), ("2", producer.commit_transaction)):
        producer.begin_transaction()
        producer.produce(topic, value)
        producer.flush()
        end()
    assert kafka.events(topic) == [2]
    assert sorted(kafka.events(topic, isolation="read_uncommitted")) == [1, 2]
    assert kafka.events(f"{topic}.absent") == []


def record(name, *fields):
    return json.dumps({"type": "record", "name": name, "fields": fields})


@pytest.mark.parametrize("settings", [{}, {"schema.id.serializer": header_schema_id_serializer}], ids=["id", "guid"])
def test_confluents_client_round_trips_through_the_stand_in(stand_in, name, settings):
    writer, reader = SchemaRegistryClient({"url": stand_in}), SchemaRegistryClient({"url": stand_in})
    writer.register_schema(name, Schema(record("Place", {"name": "city", "type": "string"})))
    schema = Schema(record("Row", {"name": "at", "type": "Place"}), references=[SchemaReference("Place", name, 1)])
    context, row = SerializationContext(name, MessageField.VALUE, []), {"at": {"city": "Bergen"}}
    data = AvroSerializer(writer, schema, conf=settings)(row, context)
    assert AvroDeserializer(reader)(data, context) == row


def test_the_registry_refuses_an_incompatible_schema(registry, name):
    client, first = SchemaRegistryClient({"url": registry}), {"name": "a", "type": "long"}
    client.register_schema(name, Schema(record("Row", first)))
    client.register_schema(name, Schema(record("Row", first, {"name": "b", "type": "long", "default": 0})))
    with pytest.raises(SchemaRegistryError, match="ncompatible"):
        client.register_schema(name, Schema(record("Row", {"name": "a", "type": "string"})))
    assert client.get_versions(name) == [1, 2]


def test_each_test_gets_an_empty_database(postgres):
    with psycopg.connect(postgres) as database:
        assert database.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'").fetchone() == (0,)
