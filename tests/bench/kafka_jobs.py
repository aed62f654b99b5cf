"""The jobs on a broker, which shares the cores with every contestant alike."""

import json
from urllib.request import Request, urlopen

from support import unique

from .data import digest_of_events
from .measure import Run, contest, expect, timed, warm
from .rig import check_report, counts_of

PARTITIONS = 4
AVRO_TYPES = {"BIGINT": "long", "DOUBLE": "double", "VARCHAR": "string"}


def delete(rig, *topics):
    for deletion in rig.kafka.admin.delete_topics(list(topics)).values():
        deletion.result()


def send(rig, source, topic, *options):
    warm(source)
    return timed(rig.binary, "send", source, "-b", rig.kafka.address, "--topic", topic, "--key", "id", *options)


def consume(rig, topic, starts, *dump):
    """Reads from these offsets to the end."""
    ends = rig.kafka.end_offsets(topic)
    spans = ",".join(f"{starts.get(partition, 0)}-{ends[partition]}" for partition in sorted(ends))
    return timed(rig.tool("consume"), rig.kafka.address, topic, spans, *dump)


class Stream:
    """A worker's topics and state, on an input topic that holds day 0."""

    def __init__(self, rig, table, topic):
        self.rig, self.table, self.topic, self.app = rig, table, topic, unique("bench")
        self.output, self.state_topic = f"{self.app}.changes", f"{self.app}.{topic}.state"
        self.state = rig.work / self.app
        self.day, self.encoding = None, "JSON"

    def work(self, *options):
        rig = self.rig
        return timed(
            *(rig.binary, "run", "--once", "-b", rig.kafka.address, "--topic", self.topic, "--key", "id"),
            *("--app", self.app, "--state", self.state, "--output-topic", self.output),
            *("--partitions", PARTITIONS, "--registry", rig.registry, *options),
        )

    def advance(self, day):
        """Times the snapshot that is waiting. A first load is checked by its counts, later ones event by event."""
        starts, report = self.rig.kafka.end_offsets(self.output), self.rig.scratch("report")
        run = self.work("--report", report)
        wanted = self.table.changes(self.day, day)
        check_report(report, wanted)
        if self.day is None:
            published = sum(self.rig.kafka.end_offsets(self.output).values())
            expect("the output topic's having every event", published >= counts_of(wanted)["new"], True)
        else:
            events = self.rig.scratch("out.jsonl")
            consume(self.rig, self.output, starts, "lines", events)
            expect("run", digest_of_events(events), wanted)
        self.day = day
        return run

    def remove(self):
        delete(self.rig, self.output, self.state_topic, f"{self.app}.reports", f"{self.app}.commands")
        self.rig.scratch(self.app)


def start_stream(rig):
    """Replaces the shared stream with one that has had its first load, and gives that load's Run."""
    if rig.stream:
        topic = rig.stream.topic
        rig.stream.remove()
    else:
        topic = rig.kafka.create_topic(unique("bench"), PARTITIONS)
        send(rig, rig.table.file(0, "jsonl"), topic)
    rig.stream = Stream(rig, rig.table, topic)
    return rig.stream.advance(0)


def end_stream(rig):
    if rig.stream:
        rig.stream.remove()
        delete(rig, rig.stream.topic)
        rig.stream = None


def first_load(rig):
    end_stream(rig)
    dumps = [rig.scratch("events.dump"), rig.scratch("state.dump")]

    def bare():
        if not dumps[0].exists():
            for topic, dump in zip([rig.stream.output, rig.stream.state_topic], dumps, strict=True):
                consume(rig, topic, {}, "records", dump)
        topics = [rig.kafka.create_topic(unique("bench"), partitions) for partitions in (PARTITIONS, 1)]
        run = timed(rig.tool("produce"), rig.kafka.address, topics[0], dumps[0], topics[1], dumps[1])
        expect("the bare producer", run.printed["events"], rig.table.rows)
        delete(rig, *topics)
        return run

    results = contest(rig.runs, {"snapcdc": lambda: start_stream(rig), "a bare transactional producer": bare})
    rig.report.slower("`run`, first load", *results, at_most=1.5)
    for dump in dumps:
        dump.unlink()


def send_avro(rig, day, topic):
    fields = [{"name": name, "type": ["null", AVRO_TYPES[kind]]} for name, kind in rig.table.types.items()]
    body = json.dumps({"schema": json.dumps({"type": "record", "name": "Row", "fields": fields})}).encode()
    request = Request(f"{rig.registry}/subjects/{topic}-value/versions", body, {"Content-Type": "application/json"})
    with urlopen(request) as answer:
        schema_id = json.load(answer)["id"]
    letters = "".join(AVRO_TYPES[kind][0] for kind in rig.table.types.values())
    timed(rig.tool("send_avro"), rig.kafka.address, topic, rig.table.file(day), letters, schema_id, unique())


def settle(stream, encoding, next_day):
    """After a change of encoding every row is respelt, and it takes two snapshots for the state to follow."""
    if stream.encoding != encoding:
        next_day()
        next_day()
    stream.encoding = encoding


def waiting(rig, encoding):
    """Days 1 and 0 take turns, so that one first load serves every run."""
    if not rig.stream:
        start_stream(rig)
    stream, starts = rig.stream, {}

    def ours():
        day = 1 - stream.day
        starts.update(rig.kafka.end_offsets(stream.topic))
        if encoding == "Avro":
            send_avro(rig, day, stream.topic)
        else:
            send(rig, rig.table.file(day, "jsonl"), stream.topic)
        return stream.advance(day)

    def bare():
        run = consume(rig, stream.topic, starts)
        expect("the bare consumer", run.printed["values"], rig.table.count(stream.day))
        return run

    settle(stream, encoding, ours)
    results = contest(rig.runs, {"snapcdc": ours, "a bare consumer": bare})
    rig.report.slower(f"`run` on a waiting snapshot, {encoding}", *results, at_most=1.3)


def kcat(rig, day, topic, *extra):
    source, tuning = rig.table.file(day, "jsonl"), ["-X", "enable.idempotence=true", "-X", "socket.nagle.disable=true"]
    warm(source)
    return timed("kcat", "-P", "-b", rig.kafka.address, "-t", topic, *tuning, *extra, "-l", source)


def in_turn(first, second):
    return Run(
        first.seconds + second.seconds,
        max(first.anonymous_bytes, second.anonymous_bytes),
        first.busy_seconds + second.busy_seconds,
        cpu_seconds=first.cpu_seconds + second.cpu_seconds,
    )


def packed(rig):
    """The whole way from a file of JSON Lines to events. The peers only move the same lines in and out."""
    if not rig.stream:
        start_stream(rig)
    stream = rig.stream

    def ours():
        day = 1 - stream.day
        return in_turn(send(rig, rig.table.file(day, "jsonl"), stream.topic, "--pack"), stream.advance(day))

    def bare():
        topic = rig.kafka.create_topic(unique("bench"), PARTITIONS)
        written, read = kcat(rig, stream.day, topic), consume(rig, topic, {})
        expect("the bare consumer", read.printed["values"], rig.table.count(stream.day))
        delete(rig, topic)
        return in_turn(written, read)

    settle(stream, "JSON", ours)
    results = contest(rig.runs, {"snapcdc": ours, "`kcat -P`, then a bare consumer": bare})
    rig.report.slower("`send --pack`, then `run`", *results, at_most=0.7)


def sending(rig):
    def into_new_topic(produce, markers):
        topic = rig.kafka.create_topic(unique("bench"), PARTITIONS)
        run = produce(topic)
        expect("the topic", sum(rig.kafka.end_offsets(topic).values()), rig.table.count(1) + markers)
        delete(rig, topic)
        return run

    def ours(kind):
        return lambda: into_new_topic(lambda topic: send(rig, rig.table.file(1, kind), topic), PARTITIONS)

    contestants = {"csv": ours("csv"), "jsonl": ours("jsonl")}
    # What a snapshot's records must carry: here a key that ends at the first comma, and the two headers.
    marked = ["-K", ",", "-H", f"snapcdc.snapshot={'x' * 27}", "-H", f"snapcdc.attempt={'x' * 8}"]
    contestants["`kcat -P` with keys and headers"] = lambda: into_new_topic(lambda to: kcat(rig, 1, to, *marked), 0)
    from_csv, from_jsonl, *peers = contest(rig.runs, contestants)
    rig.report.slower("`send`, CSV", from_csv, *peers, at_most=1.3)
    rig.report.slower("`send`, JSON Lines", from_jsonl, *peers, at_most=1.3)


def memory(rig):
    end_stream(rig)
    table, topic = rig.big_table, rig.kafka.create_topic(unique("bench"), PARTITIONS)
    stream = Stream(rig, table, topic)
    rig.report.memory(f"`send`, {table.rows:,} rows", send(rig, table.file(0), topic))
    rig.report.memory(f"`run`, first load of {table.rows:,} rows", stream.advance(0))
    send(rig, table.file(1), topic)
    rig.report.memory(f"`run`, {table.rows:,} rows", stream.advance(1))
    published = rig.kafka.end_offsets(stream.output)
    rig.scratch(stream.app)
    rig.report.memory(f"`run`, rebuilding {table.rows:,} keys", stream.work())
    expect("the output topic after a rebuild", rig.kafka.end_offsets(stream.output), published)
    stream.remove()
    delete(rig, topic)
