"""Parquet as pyarrow, DuckDB and Polars write it."""

import gzip
import io
import shutil
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import parse_json, write_jsonl
from support.stream import Stream

UUID = "12345678-9abc-def0-1234-56789abcdef0"
AT = datetime(1969, 12, 31, 23, 59, 59, 250000, UTC)
PAIR = pa.struct({"x": pa.float32(), "day": pa.date32()})

# By column: the Arrow type, what pyarrow is given, and the value as JSON.
COLUMNS = {
    "tiny": (pa.int8(), -128, "-128"),
    "unsigned": (pa.uint32(), 2**32 - 1, "4294967295"),
    "huge": (pa.uint64(), 2**64 - 1, "18446744073709551615"),
    "half": (pa.float16(), 1.5, "1.5"),
    "ratio": (pa.float32(), 0.1, "0.1"),
    "endless": (pa.float64(), float("-inf"), '"-Infinity"'),
    "flag": (pa.bool_(), True, "true"),
    "text": (pa.large_string(), "Zoë", '"Zoë"'),
    "view": (pa.string_view(), "more than twelve bytes", '"more than twelve bytes"'),
    "grade": (pa.dictionary(pa.int8(), pa.string()), "b", '"b"'),
    "blob": (pa.binary(), b"\0\xff", '"AP8="'),
    "fixed": (pa.binary(2), b"\0\xff", '"AP8="'),
    "pay": (pa.decimal128(9, 2), Decimal("-1.50"), "-1.5"),
    "wide": (pa.decimal256(60, 1), Decimal(10**50), str(10**50)),
    "day": (pa.date32(), AT.date(), '"1969-12-31"'),
    "noon": (pa.time32("ms"), time(12, 0, 0, 250000), '"12:00:00.25"'),
    "tick": (pa.time64("ns"), 1, '"00:00:00.000000001"'),
    "at": (pa.timestamp("ms", "Asia/Tokyo"), AT, '"1969-12-31T23:59:59.25Z"'),
    "seconds": (pa.timestamp("s", "UTC"), 1, '"1970-01-01T00:00:01Z"'),
    "local": (pa.timestamp("ns"), 1, '"1970-01-01T00:00:00.000000001"'),
    "took": (pa.duration("ms"), timedelta(seconds=1.5), '"P0M0DT1.5S"'),
    "uuid": (pa.uuid(), uuid.UUID(UUID).bytes, f'"{UUID}"'),
    "document": (pa.json_(), '{"a": [1.0]}', '{"a":[1]}'),
    "nothing": (pa.null(), None, "null"),
    "tags": (pa.list_(pa.string()), ["a", None], '["a",null]'),
    "corners": (pa.list_(pa.int32(), 2), [1, 2], "[1,2]"),
    "pairs": (pa.list_(PAIR), [{"x": 1.1, "day": AT.date()}], '[{"x":1.1,"day":"1969-12-31"}]'),
    "by_name": (pa.map_(pa.string(), pa.int64()), {"a": 1}, '{"a":1}'),
    "by_number": (pa.map_(pa.int32(), pa.string()), {1: "a"}, '[{"key":1,"value":"a"}]'),
}


def parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def staff(count):
    return [{"id": number, "name": f"name {number}" if number % 5 else None} for number in range(count)]


STAFF = parquet(pa.Table.from_pylist(staff(50)), row_group_size=20)


def rows_of(events):
    return sorted((event["after"] for event in events), key=lambda row: row["id"])


@pytest.fixture
def read(snapcdc):
    def run(data, *more, name="extract", **options):
        (snapcdc.directory / name).write_bytes(data)
        return snapcdc("capture", name, "--key", "id", "--state", "state", "--dry-run", *more, **options)

    return run


def test_types_keep_their_meaning(read):
    columns = {name: pa.array([given, None], kind) for name, (kind, given, _) in COLUMNS.items()}
    filled, empty = rows_of(read(parquet(pa.table({"id": [1, 2]} | columns))).events)
    assert filled == {"id": 1} | {name: parse_json(text) for name, (_, _, text) in COLUMNS.items()}
    assert empty == {"id": 2} | dict.fromkeys(COLUMNS)


def test_three_writers_give_the_same_rows(snapcdc, tmp_path):
    row = {"id": 1, "pay": Decimal("10.50"), "at": AT, "day": date(2026, 3, 1), "tags": ["a", None], "p": {"x": 1.1}}
    table = pa.Table.from_pylist([row])
    pq.write_table(table, tmp_path / "pyarrow.parquet")
    duckdb.from_arrow(table).write_parquet(str(tmp_path / "duckdb.parquet"))
    polars.DataFrame(table).write_parquet(tmp_path / "polars.parquet")
    write_jsonl(tmp_path / "same.jsonl", [row | {"pay": 10.5, "at": "1969-12-31T23:59:59.25Z", "day": "2026-03-01"}])
    for writer in ("pyarrow", "duckdb", "polars"):
        snapcdc("diff", f"{writer}.parquet", "same.jsonl", "--key", "id", "--exit-code")


def test_the_types_that_only_duckdb_writes(read, tmp_path):
    columns = f"1 AS id, INTERVAL '1 month 2 days 1.5 seconds' AS took, '{UUID}'::UUID AS uuid, '[1]'::JSON AS j"
    duckdb.sql(f"SELECT {columns}, 'b'::ENUM('a', 'b') AS grade").write_parquet(str(tmp_path / "d"))
    assert rows_of(read((tmp_path / "d").read_bytes()).events) == [
        {"id": 1, "took": "P1M2DT1.5S", "uuid": UUID, "j": [1], "grade": "b"}
    ]


@pytest.mark.parametrize(
    ("unit", "count", "text"),
    [("ns", 1, "1970-01-01T00:00:00.000000001"), ("ms", 253402214400000, "9999-12-31T00:00:00")],
)
def test_int96_keeps_nanoseconds_or_far_years(read, unit, count, text):
    table = pa.table({"id": [1], "at": pa.array([count], pa.timestamp(unit))})
    data = parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)
    assert rows_of(read(data).events) == [{"id": 1, "at": text}]


@pytest.mark.parametrize(
    "compression", ["none", pytest.param("snappy", marks=pytest.mark.threads), "gzip", "brotli", "lz4", "zstd"]
)
def test_many_pages_and_row_groups(snapcdc, tmp_path, compression):
    rows = staff(30000)
    options = {
        "row_group_size": 7001,
        "data_page_size": 4096,
        "data_page_version": "2.0" if "z" in compression else "1.0",
    }
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "new", compression=compression, **options)
    write_jsonl(tmp_path / "old", [*rows[:-1], {"id": 29999, "name": "other"}])
    assert [event["after"] for event in snapcdc("diff", "old", "new", "--key", "id").events] == [rows[-1]]


@pytest.mark.parametrize("source", ["-", "--exec=cat plain", "packed.gz", "packed.zip", "packed.tar.xz"])
def test_every_way_in(snapcdc, tmp_path, source):
    (tmp_path / "plain").write_bytes(STAFF)
    (tmp_path / "packed.gz").write_bytes(gzip.compress(STAFF))
    for kind in ("zip", "xztar"):
        shutil.make_archive(tmp_path / "packed", kind, tmp_path, "plain")
    assert rows_of(snapcdc("capture", source, "--key", "id", "--state", "s", input=STAFF).events) == staff(50)


def test_send_turns_it_into_records(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name)
    snapcdc("send", "-", "--input-format", "parquet", "--key", "id", *stream.where, input=STAFF)
    stream.run()
    assert rows_of(stream.events()) == staff(50)


def test_a_file_with_no_rows_is_an_empty_table(snapcdc, tmp_path):
    (tmp_path / "old").write_bytes(STAFF)
    pq.write_table(pq.read_table(tmp_path / "old").slice(0, 0), tmp_path / "new")
    assert [event["op"] for event in snapcdc("diff", "old", "new", "--key", "id").events] == ["deleted"] * 50


@pytest.mark.parametrize("size", [0, 3, 4, 5, 100, -9, -4, -1])
def test_a_cut_is_rejected(read, size):
    result = read(STAFF[:size], "--bad-rows", "skip", name="staff.parquet", expect=3)
    assert "staff.parquet is cut short" in result.stderr and not result.events


def test_a_bad_checksum_is_rejected(read):
    table = pa.table({"id": [1, 2], "v": ["aaaa", "bbbb"]})
    data = parquet(table, compression="none", write_page_checksum=True, write_statistics=False)
    assert "column v" in read(data.replace(b"bbbb", b"bbcb"), "--bad-rows", "skip", expect=3).stderr


@pytest.mark.parametrize(
    ("data", "more", "cause"),
    [
        (STAFF + STAFF, [], "joined end to end"),
        (b"PARE" + STAFF[4:-4] + b"PARE", [], "encrypted"),
        (STAFF[:-200] + bytes(192) + STAFF[-8:], [], "footer"),
        (b"id\n1\n", ["--input-format", "parquet"], "does not start as a Parquet file"),
        (parquet(pa.table([[1], [2]], ["id", "id"])), [], "'id' is repeated"),
    ],
    ids=["joined", "encrypted", "footer", "csv", "names"],
)
def test_a_refusal_names_its_cause(read, data, more, cause):
    assert cause in read(data, *more, expect=3).stderr


def test_a_bad_value_spoils_only_its_row(read):
    names = pa.array([b"Ann", b"\xff"]).view(pa.string())
    result = read(parquet(pa.table({"id": [1, 2], "name": names})), "--bad-rows", "skip")
    assert rows_of(result.events) == [{"id": 1, "name": "Ann"}]
    assert "extract row 2: column name: the text is not valid UTF-8" in result.stderr


def test_without_the_module_the_error_says_what_to_install(snapcdc, binary, tmp_path):
    snapcdc.binary = shutil.copy(binary, tmp_path)
    (tmp_path / "in.parquet").write_bytes(STAFF)
    write_jsonl(tmp_path / "in.jsonl", staff(1))
    snapcdc("diff", "in.jsonl", "in.jsonl", "--key", "id")
    for more in (["in.parquet"], ["in.jsonl", "--output-format", "parquet"]):
        assert "deploy/install-arrow" in snapcdc("diff", "in.jsonl", *more, "--key", "id", expect=6).stderr
