"""Every built-in column type of each engine, at its extremes, against what the database says it holds."""

import base64
import io
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import fastavro

from support import parse_json
from support.column_types import (
    MYSQL,
    POSTGRES_AS_JSON,
    POSTGRES_AS_TEXT,
    POSTGRES_RESPELLED,
    POSTGRES_TYPES,
    TEXT,
    fill,
    quoted,
)
from support.sources import on

ODD_POSTGRES = (
    "timezone = 'Asia/Kolkata'",
    "datestyle = 'SQL, DMY'",
    "intervalstyle = sql_standard",
    "bytea_output = escape",
    "extra_float_digits = -5",
    "client_encoding = latin1",
    "standard_conforming_strings = off",
    "array_nulls = off",
    "quote_all_identifiers = on",
    "default_transaction_isolation = serializable",
)


def read(snapcdc, source, *options, state="s", **settings):
    return snapcdc("capture", "--source", source.url, "--source-table", "t", "--state", state, *options, **settings)


def cells(snapcdc, source, names):
    """The one value of each row that fill() made."""
    rows = sorted((event["after"] for event in read(snapcdc, source).events), key=lambda row: row["id"])
    for row, name in zip(rows, names, strict=True):
        assert [column for column, value in row.items() if value is not None and column not in ("id", name)] == []
    return [row[name] for row, name in zip(rows, names, strict=True)]


def assert_alike(got, wanted):
    """Python has True equal to 1."""
    assert [(value, isinstance(value, bool)) for value in got] == [(value, isinstance(value, bool)) for value in wanted]


@on("postgres", "odbc-postgres")
def test_postgres(snapcdc, source):
    types = POSTGRES_AS_JSON | POSTGRES_AS_TEXT | POSTGRES_RESPELLED
    source.run(POSTGRES_TYPES)
    names = fill(source, types)
    lacking = source.tuples(
        "SELECT typname FROM pg_type t WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')"
        " AND typarray <> 0 AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 't'::regclass AND atttypid = t.oid)"
    )
    assert lacking == [("gtsvector",)]  # which takes no input

    as_json, as_text = (sum(map(len, group.values())) for group in (POSTGRES_AS_JSON, POSTGRES_AS_TEXT))
    said = [f"to_json({name})::text" if n < as_json else f"concat({name})" for n, name in enumerate(names)]
    whens = " ".join(f"WHEN {n} THEN {expression}" for n, expression in enumerate(said[: as_json + as_text]))
    texts = source.tuples(
        f"SELECT CASE id {whens} END FROM t, set_config('intervalstyle', 'iso_8601', false) ORDER BY id"
    )
    wanted = [parse_json(text) for (text,) in texts[:as_json]] + [text for (text,) in texts[as_json:][:as_text]]
    wanted += [value for values in POSTGRES_RESPELLED.values() for value in values.values()]
    assert_alike(cells(snapcdc, source, names), wanted)

    database = source.own_url.rpartition("/")[2]
    source.run("".join(f"ALTER DATABASE {database} SET {setting};" for setting in ODD_POSTGRES))
    assert read(snapcdc, source, env={"PGTZ": "America/Lima", "PGDATESTYLE": "German", "LC_ALL": "C"}).events == []


@on("mysql", "odbc-mysql")
def test_mysql(snapcdc, source):
    names = fill(source, {kind: values for kind, (_, values) in MYSQL.items()}, literal=str)
    ways = [way for way, values in MYSQL.values() for _ in values]
    asked = "".join(f"SELECT {ways[n][0].format(name)} FROM t WHERE id = {n};" for n, name in enumerate(names))
    texts = source.tuples("SET time_zone = '+00:00';" + asked)
    spellings = [str if source.by_odbc and spell is parse_json else spell for _, spell in ways]  # ODBC has no JSON
    assert_alike(cells(snapcdc, source, names), [spell(text) for spell, (text,) in zip(spellings, texts, strict=True)])


@on("mysql", "odbc-mysql")
def test_a_value_that_outgrows_its_buffer_leaves_the_rest_of_its_row_whole(snapcdc, source):
    rows = [{"id": n, "a": "a" * 5**n, "b": "short", "c": "c" * 7**n} for n in range(6)]
    values = ", ".join("({id}, '{a}', '{b}', '{c}')".format(**row) for row in rows)
    source.run(f"CREATE TABLE t (id int PRIMARY KEY, a text, b text, c text); INSERT INTO t VALUES {values};")
    assert sorted((event["after"] for event in read(snapcdc, source).events), key=lambda row: row["id"]) == rows


SQLITE = {
    "integer": ["-9223372036854775808", "9223372036854775807", "'not a number'", "1.5"],
    "real": ["1.7976931348623157e308", "5e-324", "0.30000000000000004", "2", "9e999", "-9e999"],
    "numeric": ["1", "0.1"],
    "decimal(9,2)": ["19.99"],
    "text": [quoted(TEXT), "''", "'a' || char(0) || 'b'", "x'00'"],
    "blob": ["x'00ff'", "x''", "'text'"],
    "date": ["'2024-02-29'", "2460369.5"],
    "datetime": ["'2024-02-29 12:00:00'", "1709208000"],
    "": ["1", "1.5", "'1'", "x'31'"],
}


@on("sqlite", "odbc-sqlite")
def test_sqlite(snapcdc, source):
    names = fill(source, SQLITE | {"boolean": ["0", "1", "2"], "json": ["""'{"a": [1]}'""", "'{'"]}, literal=str)
    held = [source.tuples(f"SELECT {name} FROM t WHERE id = {n}")[0][0] for n, name in enumerate(names[:-5])]
    spell = {
        bytes: lambda value: base64.b64encode(value).decode(),
        float: lambda value: {"inf": "Infinity", "-inf": "-Infinity"}.get(repr(value), Decimal(repr(value))),
    }
    wanted = [spell.get(type(value), lambda same: same)(value) for value in held]
    assert_alike(cells(snapcdc, source, names), [*wanted, False, True, 2, {"a": [1]}, "{"])


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


# The type in PostgreSQL and in MySQL, a value in SQL, and the same in Avro.
TYPED = {
    "n": ("bigint", "bigint", "-9007199254740993", "long", -9007199254740993),
    "f": ("real", "float", "0.5", "float", 0.5),
    "d": ("float8", "double", "0.1", "double", 0.1),
    "pay": (
        "numeric(20,4)",
        "decimal(20,4)",
        "1.5",
        logical("bytes", "decimal", precision=20, scale=4),
        Decimal("1.5"),
    ),
    "day": ("date", "date", "'1969-12-31'", logical("int", "date"), date(1969, 12, 31)),
    "at": ("time", "time(6)", "'12:00:00.25'", logical("long", "time-micros"), time(12, 0, 0, 250000)),
    "wall": (
        *("timestamp", "datetime(6)", "'2024-03-31 02:30:00'"),
        *(logical("long", "local-timestamp-micros"), datetime(2024, 3, 31, 2, 30)),
    ),
    "seen": (
        *("timestamptz", "timestamp(6) null", "'2024-03-31 02:30:00.1'"),
        *(logical("long", "timestamp-micros"), datetime(2024, 3, 31, 2, 30, 0, 100000, UTC)),
    ),
    "tag": ("uuid", "uuid", f"'{uuid.UUID(int=10)}'", logical("string", "uuid"), uuid.UUID(int=10)),
    "raw": ("bytea", "blob", "'ab'", "bytes", b"ab"),
}


@on("postgres", "mysql")
def test_types_go_on_to_avro_and_a_row_hashes_as_it_does_from_avro(snapcdc, source, tmp_path):
    columns = ", ".join(f"{name} {spec[source.engine == 'mysql']}" for name, spec in TYPED.items())
    source.run(
        ("SET time_zone = '+00:00';" if source.engine == "mysql" else "")
        + f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t VALUES (1, {', '.join(s[2] for s in TYPED.values())});"
    )
    row = {"id": 1} | {name: spec[4] for name, spec in TYPED.items()}
    fields = [{"name": "id", "type": "int"}] + [{"name": name, "type": spec[3]} for name, spec in TYPED.items()]
    with (tmp_path / "t.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "t", "fields": fields}, [row])
    (from_avro,) = snapcdc("capture", "t.avro", "--key", "id", "--state", "file").events
    (from_table,) = read(snapcdc, source, env={"TZ": "Asia/Kolkata"}).events
    assert (from_table["after"], from_table["hash"]) == (from_avro["after"], from_avro["hash"])
    (event,) = fastavro.reader(io.BytesIO(read(snapcdc, source, "-f", "avro", state="avro").output))
    assert event["after"] == row


@on("postgres", "mysql")
def test_a_value_that_avro_has_no_place_for_is_a_bad_row(snapcdc, source):
    if source.engine == "postgres":
        source.run(POSTGRES_TYPES)
        types = POSTGRES_AS_JSON | POSTGRES_AS_TEXT | POSTGRES_RESPELLED
        unfit = {"infinity", "-infinity", "{{1,2},{3,4}}", "{1.50,NaN}", "294276-12-31 23:59:59.999999+00"}
    else:
        types = {kind: values for kind, (_, values) in MYSQL.items()}
        unfit = {"'0000-00-00'", "'2024-00-00'"}
    fill(source, types, quoted if source.engine == "postgres" else str)
    read(snapcdc, source, "-f", "avro", "--bad-rows", "skip")
    values = [value for group in types.values() for value in group]
    dead = read(snapcdc, source).events  # the state lacks just the rows that were skipped
    assert {values[event["key"]["id"]] for event in dead} == unfit


@on("postgres")
def test_a_number_of_any_scale_is_no_integer_even_while_all_are_whole(snapcdc, source):
    source.run("CREATE TABLE t (id int PRIMARY KEY, n numeric); INSERT INTO t VALUES (1, 7)")
    (event,) = fastavro.reader(io.BytesIO(read(snapcdc, source, "-f", "avro").output))
    assert isinstance(event["after"]["n"], Decimal)
    source.run("UPDATE t SET n = 1 / 3.0")
    (event,) = fastavro.reader(io.BytesIO(read(snapcdc, source, "-f", "avro").output))
    assert [(event["after"]["n"],)] == source.tuples("SELECT n FROM t")
