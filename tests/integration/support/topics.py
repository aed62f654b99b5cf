"""Topics as another program sees them, through confluent-kafka."""

import json
import time

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic, OffsetSpec

from . import parse_json, unique, wait_until

TIMEOUT = 120


class Kafka:
    def __init__(self, address):
        self.address = address
        self.settings = {"bootstrap.servers": address, "log_level": 2, "socket.nagle.disable": True}
        self.admin = AdminClient(self.settings)

    def create_topic(self, name=None, partitions=1, config=None):
        """Returns the name, once every partition can be written."""
        name = name or unique()
        topic = NewTopic(name, partitions, config=config or {})
        self.admin.create_topics([topic], request_timeout=TIMEOUT)[name].result()
        wait_until(lambda: len(self.end_offsets(name)) == partitions, f"topic {name}")
        return name

    def delete_topic(self, name):
        self.admin.delete_topics([name], request_timeout=TIMEOUT)[name].result()
        wait_until(lambda: name not in self.admin.list_topics(timeout=TIMEOUT).topics, f"topic {name} to go")

    def remake_topic(self, name, partitions=1, config=None):
        """A running worker may make one of its own topics again first."""
        self.admin.delete_topics([name], request_timeout=TIMEOUT)[name].result()
        try:
            self.create_topic(name, partitions, config)
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise

    def delete_records(self, name):
        """As retention would, all of them."""
        ends = [TopicPartition(name, partition, end) for partition, end in self.end_offsets(name).items()]
        for done in self.admin.delete_records(ends, request_timeout=TIMEOUT).values():
            done.result()

    def add_partitions(self, name, total):
        self.admin.create_partitions([NewPartitions(name, total)], request_timeout=TIMEOUT)[name].result()
        wait_until(lambda: len(self.end_offsets(name)) == total, f"{total} partitions in {name}")

    def partitions(self, topic):
        """Empty if there is no such topic."""
        return sorted(self.admin.list_topics(topic, timeout=TIMEOUT).topics[topic].partitions)

    def end_offsets(self, topic):
        """Each partition's high watermark."""

        def query():
            wanted = {TopicPartition(topic, partition): OffsetSpec.latest() for partition in self.partitions(topic)}
            if not wanted:
                return [{}]
            futures = self.admin.list_offsets(wanted, isolation_level=IsolationLevel.READ_UNCOMMITTED)
            try:
                return [{place.partition: future.result().offset for place, future in futures.items()}]
            except KafkaException:  # a new or moving partition has no leader yet
                return None

        return wait_until(query, f"the end of {topic}")[0]

    def producer(self, settings=None):
        return Producer(self.settings | {"enable.idempotence": True} | (settings or {}))

    def produce(self, topic, records):
        """Each record is a dict of Producer.produce's arguments. A dict or list as key or value becomes JSON."""
        producer, errors = self.producer(), []
        for record in records:
            encoded = {
                name: json.dumps(record[name]) for name in ("key", "value") if isinstance(record.get(name), dict | list)
            }
            if len(producer) > 50000:
                producer.flush(TIMEOUT)
            producer.produce(topic, **record | encoded, on_delivery=lambda error, _: error and errors.append(error))
        assert producer.flush(TIMEOUT) == 0
        assert not errors

    def produce_snapshot(self, topic, snapshot, rows, declared=None):
        """Rows and then a marker, as a user's own producer would send them. `declared` overrides the count."""
        headers = {"snapcdc.snapshot": snapshot}
        self.produce(topic, [{"value": row, "headers": headers} for row in rows])
        count = str(len(rows) if declared is None else declared)
        self.produce(topic, [{"headers": headers | {"snapcdc.rows": count}}])

    def read(self, topic, isolation="read_committed", settle=5):
        """Every record so far, by partition and offset; none if there is no such topic.

        A commit's markers reach the partitions just after the producer hears of it, so where a transaction
        still looks open this waits up to `settle` seconds for its end.
        """
        ends = {partition: end for partition, end in self.end_offsets(topic).items() if end > 0}
        if not ends:
            return []
        consumer = Consumer(
            self.settings
            | {"group.id": "tests", "enable.auto.commit": False, "isolation.level": isolation}
            | {"enable.partition.eof": True, "fetch.wait.max.ms": 20, "fetch.queue.backoff.ms": 10}
        )
        try:
            consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in ends])
            return sorted(_drain(consumer, ends, settle), key=lambda record: (record.partition(), record.offset()))
        finally:
            consumer.close()

    def events(self, topic, **options):
        """The JSON values of a topic, less its tombstones."""
        return [parse_json(record.value()) for record in self.read(topic, **options) if record.value()]

    def reports(self, app, **members):
        """The reports whose members are as given, such as status="applied"."""
        return [report for report in self.events(f"{app}.reports") if members.items() <= report.items()]


def _drain(consumer, ends, settle):
    reached, heard = {}, time.monotonic()
    while any(reached.get(partition, 0) < end for partition, end in ends.items()):
        record = consumer.poll(0.1)
        if record is None:
            quiet = time.monotonic() - heard
            if reached.keys() == ends.keys() and quiet > settle:
                return
            assert quiet < TIMEOUT, f"read to {reached}, but the ends are {ends}"
            continue
        heard = time.monotonic()
        if not record.error():
            yield record
        elif record.error().code() == KafkaError._PARTITION_EOF:
            reached[record.partition()] = record.offset()
        else:
            raise KafkaException(record.error())
