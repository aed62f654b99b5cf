"""What the commands really write is what schemas/ says, with no member that a schema leaves out."""

import io
import json

import fastavro
import jsonschema

from support import ROOT, write_jsonl
from support.stream import Stream


def load(name):
    return json.loads((ROOT / "schemas" / name).read_text())


def check(documents, name):
    schema = load(f"{name}.schema.json")
    jsonschema.Draft202012Validator.check_schema(schema)
    assert documents
    for document in documents:
        jsonschema.validate(document, schema | {"additionalProperties": False})


def check_avro(documents, name):
    schema = load(f"{name}.avsc")
    for document in documents:
        assert fastavro.validate(document, schema)
        assert document.keys() <= {field["name"] for field in schema["fields"]}


def test_what_run_publishes(snapcdc, kafka, name, tmp_path):
    kafka.create_topic(name)
    kafka.produce_snapshot(name, "first", [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}, {"id": 3, "v": "c"}])
    kafka.produce_snapshot(name, "second", [{"id": 1, "v": "z", "w": 1.5}, {"id": 2, "v": "b"}])
    kafka.produce_snapshot(name, "third", [{"id": 1, "v": "z", "w": 1.5}, {"id": 2, "v": "b"}])
    kafka.produce_snapshot(name, "twice", [{"id": 1}, {"id": 1}])
    kafka.produce_snapshot(name, "short", [{"id": 1}], declared=2)
    kafka.produce_snapshot(name, "empty", [])
    rules = ["--key", "id", "--keep", "rows", "--delete-after", "2", "--hop-hash", "md5", "--hop-fields", "v"]
    output = ["--emit", "new,changed,deleted,identical", "--report", "reports"]
    snapcdc(
        "run", "--once", "-b", kafka.address, "-t", name, "--app", name, "--state", "state", *rules, *output, expect=4
    )

    events = kafka.events(f"{name}.changes")
    assert {event["op"] for event in events} == {"new", "changed", "deleted", "identical"}
    check(events, "event")

    reports = kafka.reports(name)
    assert {report["status"] for report in reports} == {"applied", "rejected", "incomplete", "held"}
    reports += [json.loads(line) for line in (tmp_path / "reports").read_text().splitlines()]
    check(reports, "report")
    check_avro(reports, "report")

    state = [record for record in kafka.read(f"{name}.{name}.state") if record.value()]
    check([json.loads(record.value()) for record in state if record.key() == b"checkpoint"], "state-checkpoint")
    keys = [json.loads(record.value()) for record in state if record.key() != b"checkpoint"]
    assert any("absent_run" in key for key in keys)
    check(keys, "state-key")
    check_avro([key | {"row": json.dumps(key["row"])} for key in keys], "state-key")


def test_what_a_stream_with_scopes_and_a_window_publishes(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "s,id", "--scope", "s", "--window", "id")
    stream.send("one", [{"id": 1}], "--covers", "s=1", "--since", "0", "--as-of", "2026-01-01", key=())
    stream.send("none", [], "--covers", "s=1", "--since", "0", key=())
    stream.run(expect=4)
    check(stream.reports(), "report")
    check_avro(stream.reports(), "report")
    state = [(record.key(), json.loads(record.value())) for record in kafka.read(stream.state_topic)]
    check([value for key, value in state if key == b"checkpoint"], "state-checkpoint")
    check([value for key, value in state if key != b"checkpoint"], "state-key")


def test_what_capture_writes_with_no_key(snapcdc, tmp_path):
    result = snapcdc("capture", "-", "--no-key", "--state", "state", "--report", "report", input="v\na\n")
    check(result.events, "event")
    check([json.loads((tmp_path / "report").read_text())], "report")


def test_an_avro_event_is_the_shared_schema_with_columns(snapcdc, tmp_path):
    old = write_jsonl(tmp_path / "old.jsonl", [{"id": 1, "v": "a"}])
    new = write_jsonl(tmp_path / "new.jsonl", [{"id": 1, "v": "b"}])
    container = snapcdc("diff", old, new, "--key", "id", "--stream", "STREAM", "-f", "avro").output
    shared = load("event.avsc")
    (event,) = fastavro.reader(io.BytesIO(container), reader_schema=shared)
    assert (event["op"], event["diff"]) == ("changed", {"v": {"from": '"a"', "to": '"b"'}})

    written = json.loads(fastavro.reader(io.BytesIO(container)).metadata["avro.schema"])
    for field in written["fields"]:
        if field["name"] in ("key", "before"):
            field["type"][1]["fields"] = []
    for part in (shared, *shared["fields"]):
        del part["doc"]
    assert written == shared
