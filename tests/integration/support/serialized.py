"""A stream whose records come from confluent-kafka's serializers."""

from confluent_kafka.schema_registry import header_schema_id_serializer
from confluent_kafka.serialization import MessageField, SerializationContext

from .stream import Stream

IN_HEADER = {"schema.id.serializer": header_schema_id_serializer}


class SerializedStream(Stream):
    snapshots = 0

    def serialized(self, serialize, rows, field=MessageField.VALUE):
        contexts = [SerializationContext(self.name, field, []) for _ in rows]
        return [
            {field.value: serialize(row, context), "headers": context.headers}
            for row, context in zip(rows, contexts, strict=True)
        ]

    def produce(self, records):
        """As one snapshot, with its marker."""
        self.snapshots += 1
        header = [("snapcdc.snapshot", str(self.snapshots))]
        rows = [each | {"headers": each.get("headers", []) + header} for each in records]
        self.kafka.produce(self.name, [*rows, {"headers": [*header, ("snapcdc.rows", str(len(rows)))]}])
