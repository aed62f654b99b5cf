"""Plants a marked value in the masked column of good and bad rows, and searches everything that comes out."""

import gzip
import io
import json
import zipfile

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

from support.protobuf import message_classes
from support.secrets import MARK, assert_no_secret, find_secret
from support.serialized import SerializedStream
from support.sources import on

MASK = ["--key", "id", "--mask", "email=hash", "--mask-key-file", "key"]
SKIP = ["--type", "n=number", "--keep", "rows", "--bad-rows", "skip"]

# One good row, one whose number is not one, and one with no key.
ROWS = [
    {"id": "1", "n": "1", "email": f"a@{MARK}"},
    {"id": "2", "n": "oops", "email": f"b@{MARK}"},
    {"id": None, "n": "3", "email": f"c@{MARK}"},
]
CSV = "id,n,email\n" + "".join(f"{row['id'] or ''},{row['n']},{row['email']}\n" for row in ROWS)
BROKEN_CSV = f'4,1,x,{MARK}\n5,{MARK}\n6,1,"{MARK}"x\n'.encode() + b"7,1,\xff" + MARK.encode() + b"\n"
JSON_LINES = [json.dumps(row) for row in ROWS]
BROKEN_JSON = [
    f'{{"id":"4","email":"{MARK}"',
    f'{{"id":"5","email":{MARK}}}',
    f'{{"id":"6","email":"{MARK}","email":"{MARK}"}}',
    f'{{"id":"7","email":{{"{MARK}":1,"{MARK}":2}}}}',
    f'"{MARK}"',
]
AVRO_SCHEMA = {"type": "record", "name": "Row", "fields": [{"name": n, "type": ["null", "string"]} for n in ROWS[0]]}


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def connect(row):
    fields = [{"field": name, "type": "string", "optional": True} for name in ROWS[0]]
    return json.dumps({"schema": {"type": "struct", "fields": fields}, "payload": row})


def workbook(file):
    book = openpyxl.Workbook()
    for cells in [list(ROWS[0]), *(list(row.values()) for row in ROWS), ["4", "#DIV/0!", MARK], ["5", "1", "x", MARK]]:
        book.active.append(cells)
    book.save(file)


def archive(file):
    with zipfile.ZipFile(file, "w") as parts:
        parts.writestr("staff.csv", CSV.encode() + BROKEN_CSV)


XML = "".join(f"<r id='{row['id'] or ''}'><n>{row['n']}</n><email>{row['email']}</email></r>" for row in ROWS)
FIXED = "".join(f"{row['id'] or '':2}{row['n']:5}{row['email']:20}\n" for row in ROWS)

# By format: the file, and its options.
FILES = {
    "csv": (CSV.encode() + BROKEN_CSV, []),
    "tsv-gzip": (gzip.compress((CSV.encode() + BROKEN_CSV).replace(b",", b"\t")), []),
    "jsonl": ("\n".join([*JSON_LINES, *BROKEN_JSON, ""]).encode(), []),
    "json": (json.dumps([*ROWS, MARK]).encode(), []),
    "connect": ("\n".join([*map(connect, [*ROWS, {"id": "4", "email": [MARK]}]), ""]).encode(), []),
    "xlsx": (written(workbook), []),
    "xml": (f"<t>{XML}<r><email>{MARK}</email><email>{MARK}</email></r></t>".encode(), ["--rows-at", "t.r"]),
    "fixed-width": (f"{FIXED}4 1    {MARK * 3}\n".encode(), ["--widths", "id:2,n:5,email:20"]),
    "zip": (written(archive), []),
    "avro": (written(lambda file: fastavro.writer(file, AVRO_SCHEMA, ROWS)), []),
    "parquet": (written(lambda file: pq.write_table(pa.Table.from_pylist(ROWS), file)), []),
}


@pytest.fixture
def out(tmp_path):
    """The folder for all that snapcdc writes, temporary files too."""
    (tmp_path / "key").write_text("0123456789abcdef")
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def capture_and_search(snapcdc, out, *arguments):
    def run(*words, expect=0):
        return snapcdc(*words, "--log-level", "debug", expect=expect, env={"TMPDIR": out})

    capture = ["capture", *arguments, *MASK, "--state", "out/state", "--report", "out/report"]
    results = [
        run(*capture, "--type", "n=number", expect=3),
        run(*capture, *SKIP, "--dead-letter", "out/bad", "--log-dir", "out/log"),
        run("state", "export", "--state", "out/state"),
        run("state", "backup", "--state", "out/state", "--output", "out/backup"),
        run("status", "--state", "out/state"),
    ]
    assert results[2].events
    assert (out / "bad").read_text().count("\n") >= 2
    assert_no_secret(out, *results)


@pytest.mark.parametrize("kind", FILES)
def test_nothing_leaks_from_a_file(snapcdc, kafka, name, tmp_path, out, kind):
    data, options = FILES[kind]
    (tmp_path / "extract").write_bytes(data)
    capture_and_search(snapcdc, out, "extract", *options)
    diff = ["diff", "extract", "extract", *options, "--type", "n=number", "--bad-rows", "skip", "--emit", "identical"]
    assert find_secret(snapcdc(*diff, "--key", "id"))  # the search can find it
    sent = snapcdc("send", "extract", *options, *MASK[2:], "-b", kafka.address, "--topic", name, expect=None)
    assert sent.returncode in (0, 3)
    assert_no_secret(out, sent, kafka.read(name), snapcdc(*diff, *MASK, "--dead-letter", "out/bad"))


@pytest.mark.parametrize("text", [f"1,{MARK},{MARK}\n2,x,y\n", f"1,a,{MARK}\n2,x,y\n", f'id,email\n1,"{MARK}\n'])
def test_nothing_leaks_from_a_file_with_no_header_or_no_end(snapcdc, out, text):
    result = snapcdc("capture", "-", *MASK, "--state", "out/state", input=text, expect=None)
    assert result.returncode in (2, 3)
    assert_no_secret(out, result)


@on("postgres", "mysql", "sqlite", "odbc-postgres")
def test_nothing_leaks_from_a_database(snapcdc, source, out):
    values = ", ".join(f"({row['id'] or 'NULL'}, '{row['n']}', '{row['email']}')" for row in ROWS)
    source.run(f"CREATE TABLE staff (id integer, n text, email text); INSERT INTO staff VALUES {values};")
    capture_and_search(snapcdc, out, "--source", source.url, "--source-table", "staff")


@on("postgres")
def test_a_database_error_does_not_quote_a_value(snapcdc, source, out):
    source.run(f"CREATE TABLE staff (id integer, email text); INSERT INTO staff VALUES (1, '{MARK}');")
    query = ["--source", source.url, "--query", "SELECT id, email::integer FROM staff"]
    assert_no_secret(out, snapcdc("capture", *query, *MASK, "--state", "out/state", expect=6))


def test_nothing_leaks_from_records(snapcdc, kafka, registry, name, tmp_path, out):
    options = [*MASK, *SKIP, "--dead-letter", f"{name}.bad", "--registry", registry, "--log-level", "debug"]
    stream = SerializedStream(snapcdc, kafka, kafka.create_topic(name), *options)
    client = SchemaRegistryClient({"url": registry})
    proto = 'syntax = "proto3"; message Row { optional string id = 1; string n = 2; string email = 3; }'
    message = message_classes(tmp_path, row=proto)("Row")
    own_subject = {"subject.name.strategy": lambda *_: f"{name}-protobuf"}
    avro = stream.serialized(AvroSerializer(client, json.dumps(AVRO_SCHEMA)), ROWS)
    protobuf = stream.serialized(ProtobufSerializer(message, client, own_subject), [message(**row) for row in ROWS])
    framed = [record["value"] for record in avro + protobuf]
    broken = [value + b"\xff" for value in framed] + [b"\xff" + MARK.encode(), *BROKEN_JSON]
    stream.produce([{"value": value} for value in [*JSON_LINES, *framed, *broken]])
    result = stream.run("--duplicates", "last", state="out/state", env={"TMPDIR": out})
    topics = [kafka.read(topic) for topic in [stream.output, stream.state_topic, f"{name}.bad", f"{name}.reports"]]
    assert [len(topics[0]), len(topics[2])] == [1, 6 + len(broken)]
    assert_no_secret(out, result, stream.control("status"), *topics)
