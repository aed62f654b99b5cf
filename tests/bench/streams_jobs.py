"""`run` beside a plain Kafka Streams app, which reads the same records."""

from pathlib import Path

from services import java
from support import unique

from .data import digest_of_events
from .kafka_jobs import PARTITIONS, Stream, consume, delete, end_stream, send
from .measure import contest, expect, timed

HERE = Path(__file__).parent


class StreamsApp:
    def __init__(self, rig, topic):
        self.rig, self.topic, self.app, self.day = rig, topic, unique("bench"), None
        self.output = rig.kafka.create_topic(f"{self.app}.changes", PARTITIONS)
        classes = rig.scratch("classes")
        self.class_path = f"{java.jars('streams', HERE / 'pom.xml')}/*:{classes}"
        java.run(["javac", "-proc:none", "-cp", self.class_path, "-d", classes, HERE / "StreamsPeer.java"])

    def advance(self, day):
        """Times the snapshot that is waiting, and checks its events."""
        rig = self.rig
        starts, events = rig.kafka.end_offsets(self.output), rig.scratch("out.jsonl")
        arguments = [rig.kafka.address, self.app, self.topic, PARTITIONS, self.output, rig.work / self.app]
        run = timed(*java.command(self.class_path, "StreamsPeer", *arguments, flags=["-XX:+UseParallelGC"], heap="1g"))
        consume(rig, self.output, starts, "lines", events)
        expect("Kafka Streams", digest_of_events(events), rig.table.changes(self.day, day))
        self.day = day
        return run

    def remove(self):
        delete(self.rig, self.output, f"{self.app}-hashes-changelog")
        self.rig.scratch(self.app)


def ordinary_day(rig):
    end_stream(rig)
    topic = rig.kafka.create_topic(unique("bench"), PARTITIONS)
    stream, peer = Stream(rig, rig.table, topic), StreamsApp(rig, topic)

    def ours():
        day = int(stream.day == 0)
        send(rig, rig.table.file(day, "jsonl"), topic)
        return stream.advance(day)

    ours()
    peer.advance(0)
    results = contest(rig.runs, {"snapcdc": ours, "Kafka Streams": lambda: peer.advance(stream.day)})
    rig.report.faster("`run`, an ordinary day", *results, at_least=10)
    stream.remove()
    peer.remove()
    delete(rig, topic)
