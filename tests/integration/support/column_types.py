"""Every built-in column type of PostgreSQL and MariaDB, with its extreme values."""

import base64
import struct
from decimal import Decimal

from . import parse_json

TEXT = "tab\t \"quote\" 'it' \\ \\N é 😀\r\n"
# As the server takes them. Each type has a null too.
POSTGRES_AS_JSON = {
    "bool": ["true", "false"],
    "int2": ["-32768", "32767"],
    "int4": ["-2147483648", "2147483647"],
    "int8": ["-9223372036854775808", "9223372036854775807"],
    "float4": ["3.4028235e38", "1e-45", "0.1", "16777216", "NaN", "-Infinity"],
    "float8": ["1.7976931348623157e308", "5e-324", "0.30000000000000004", "NaN", "Infinity"],
    "numeric": ["9" * 200 + "." + "1" * 200, "-0.000001", "0", "NaN", "-Infinity"],
    "numeric(20,4)": ["-9999999999999999.9999", "1.5"],
    "numeric(3,-2)": ["99900"],
    "text": [TEXT, "", "NULL"],
    "varchar(3)": ["a "],
    "bpchar(3)": ["a"],
    "uuid": ["FFFFFFFF-FFFF-FFFF-FFFF-FFFFFFFFFFFF"],
    "json": ['{"b": 1e400, "a": ["\\u00e9", null]}', '"123"', "null"],
    "jsonb": ['{"n": 12345678901234567890.123456789}', "[]", "true"],
    "date": ["0001-01-01", "9999-12-31", "infinity", "-infinity"],
    "time": ["00:00:00", "23:59:59.999999", "24:00:00"],
    "timestamp": ["0001-01-01 00:00:00", "2024-03-31 02:30:00.25", "infinity"],
    "int4[]": ["{}", "{1,NULL,-3}", "{{1,2},{3,4}}", "[0:1]={7,8}"],
    "text[]": ['{"a,b","NULL",NULL,"","\\"{}\\\\"}'],
    "numeric[]": ["{1.50,NaN}"],
    "jsonb[]": ['{"{\\"a\\": [1]}"}'],
    "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"],
    "mood": ["sad"],
    "mood[]": ["{ok,sad}"],
    "positive": ["7"],
    "positive[]": ["{7}"],
}
POSTGRES_AS_TEXT = {
    '"char"': ["a"],
    "name": ["n" * 63],
    "interval": ["-178000000 years", "1 mon 2 days 00:00:01.5", "0"],
    "timetz": ["23:59:59.999999-15:59"],
    "bit(3)": ["101"],
    "varbit": ["", "1" * 70],
    "inet": ["::1", "10.0.0.1/8"],
    "cidr": ["10.0.0.0/8"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "point": ["(0.1,1e300)"],
    "line": ["{1,2,3}"],
    "lseg": ["[(0,0),(1,1)]"],
    "box": ["(1,1),(0,0)"],
    "path": ["[(0,0),(1,1)]"],
    "polygon": ["((0,0),(1,1),(1,0))"],
    "circle": ["<(0,0),1>"],
    "xml": ["<a>\n&lt;</a>"],
    "jsonpath": ["$.a[*]"],
    "tsvector": ["a:1 b"],
    "tsquery": ["a & !b"],
    "int4range": ["empty", "[1,)"],
    "int8range": ["[1,9223372036854775807)"],
    "numrange": ["(0.5,1]"],
    "daterange": ["[2024-01-02,infinity]"],
    "tsrange": ["[2024-01-02 03:04,)"],
    "tstzrange": ["[2024-01-02 03:04+05,)"],
    **{f"{kind}multirange": ["{}", "{(,)}"] for kind in ("int4", "int8", "num", "date", "ts", "tstz")},
    "pg_lsn": ["FFFFFFFF/FFFFFFFF"],
    "pg_snapshot": ["1:2:"],
    "txid_snapshot": ["1:2:"],
    "tid": ["(4294967295,65535)"],
    "xid": ["4294967295"],
    "xid8": ["18446744073709551615"],
    "cid": ["7"],
    "refcursor": ["c"],
    "int2vector": ["1 2"],
    "oidvector": ["1 2"],
    "aclitem": ["postgres=r/postgres"],
    "regclass": ["pg_class"],
    "regcollation": ['"C"'],
    "regconfig": ["simple"],
    "regdictionary": ["simple"],
    "regnamespace": ["public"],
    "regoper": ["0"],
    "regoperator": ["+(int4,int4)"],
    "regproc": ["now"],
    "regprocedure": ["now()"],
    "regrole": ["postgres"],
    "regtype": ["int4"],
    "pair": ['(1,"a b")', "(,)"],
}
# Where Avro's spelling is not the server's.
POSTGRES_RESPELLED = {
    "bytea": {"\\x00ff": "AP8=", "": ""},
    "bytea[]": {'{"\\\\x00ff"}': ["AP8="]},
    "oid": {"4294967295": 4294967295},
    "money": {"-92233720368547758.08": Decimal("-92233720368547758.08")},
    "float8 ": {"1e23": Decimal("1e23")},
    "date ": {"4713-01-01 BC": "-4712-01-01", "0001-01-01 BC": "0000-01-01", "5874897-12-31": "+5874897-12-31"},
    "timestamptz": {
        "2024-03-14 13:05:09.25+01": "2024-03-14T12:05:09.25Z",
        "4713-01-01 00:00+00 BC": "-4712-01-01T00:00:00Z",
        "294276-12-31 23:59:59.999999+00": "+294276-12-31T23:59:59.999999Z",
        "-infinity": "-infinity",
    },
    "timestamptz[]": {'{"2024-03-14 13:05:09+01"}': ["2024-03-14T12:05:09Z"]},
}
POSTGRES_TYPES = (
    "CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN positive AS int; CREATE TYPE pair AS (a int, b text);"
)


def single(text):
    """The FLOAT that the server shows, in full, as a DOUBLE."""
    return next(
        Decimal(short)
        for short in (f"{float(text):.{digits}g}" for digits in range(1, 10))
        if abs(float(short)) < 3.4028236e38 and struct.pack("f", float(short)) == struct.pack("f", float(text))
    )


def from_hex(text):
    return base64.b64encode(bytes.fromhex(text)).decode()


def moment(text):
    return (text.rstrip("0").rstrip(".") if "." in text else text).replace(" ", "T")


# How to ask the server for a value, and how its answer is spelled in an event.
NUMBER, BYTES, MOMENT = ("{} + 0", Decimal), ("hex({})", from_hex), ("{}", moment)
STRING = ("hex(convert({} USING utf8mb4))", lambda text: bytes.fromhex(text).decode())
MYSQL = {
    **{
        f"{kind}{sign}": (NUMBER, [0, 2**bits - 1] if sign else [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1])
        for kind, bits in {"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}.items()
        for sign in ("", " unsigned")
    },
    "boolean": (NUMBER, [1, 7]),
    "int(5) zerofill": (NUMBER, [7]),
    "decimal(65,30)": (NUMBER, ["-" + "9" * 35 + "." + "9" * 30, "0.5"]),
    "decimal(6,2) zerofill": (NUMBER, ["7.5", 0]),
    "float": (("CAST({} AS DOUBLE)", single), ["3.402823466e38", "1.17549435e-38", "1.2345678", 16777215]),
    "double": (NUMBER, ["1.7976931348623157e308", "5e-324", "0.30000000000000004"]),
    "bit(1)": (("{} + 0", lambda text: text == "1"), [0, 1]),
    "bit(9)": (NUMBER, [511]),
    "bit(64)": (NUMBER, [2**64 - 1]),
    "year": (NUMBER, [1901, 2155]),
    "date": (MOMENT, ["'0001-01-01'", "'9999-12-31'", "'0000-00-00'", "'2024-00-00'"]),
    "time(6)": (MOMENT, ["'-838:59:59'", "'838:59:59.999999'", "'00:00:00'", "'12:00:00.25'"]),
    "datetime(6)": (MOMENT, ["'1000-01-01'", "'9999-12-31 23:59:59.999999'", "'0000-00-00'"]),
    "timestamp(3) null": (
        ("from_unixtime(unix_timestamp({}))", lambda text: moment(text) + "Z"),
        ["from_unixtime(1)", "from_unixtime(2147483647.25)"],
    ),
    **{kind: (STRING, [f"x'{TEXT.encode().hex()}'", "''"]) for kind in ("char(40)", "varchar(40)", "tinytext", "text")},
    "mediumtext": (STRING, ["repeat('é', 70000)"]),
    "longtext character set latin1": (STRING, ["'é€'"]),
    "enum('a', 'b c')": (STRING, ["'b c'"]),
    "set('a', 'b')": (STRING, ["'b,a'", "''"]),
    **{kind: (BYTES, ["x'00ff'", "''"]) for kind in ("binary(3)", "varbinary(3)", "tinyblob", "blob", "longblob")},
    "mediumblob": (BYTES, ["repeat(x'00ff', 40000)"]),
    "json": (("{}", parse_json), ["""'{"a": [1.50, null]}'"""]),
    "uuid": (STRING, ["'FFFFFFFF-FFFF-4FFF-BFFF-FFFFFFFFFFFF'"]),
    "inet4": (STRING, ["'255.255.255.255'"]),
    "inet6": (STRING, ["'::1'"]),
    **{
        text.partition("(")[0]: (BYTES, [f"ST_GeomFromText('{text}')"])
        for text in (
            "point(1 2)",
            "linestring(0 0,1 1)",
            "polygon((0 0,1 1,1 0,0 0))",
            "multipoint(0 0)",
            "multilinestring((0 0,1 1))",
            "multipolygon(((0 0,1 1,1 0,0 0)))",
            "geometrycollection(point(1 2))",
        )
    },
    "geometry": (BYTES, ["point(1, 2)"]),
}


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def fill(source, types, literal=quoted):
    """Table t has a column for each type, named by its place, and a row for each of its values."""
    rows = [(f"c{column}", value) for column, values in enumerate(types.values()) for value in values]
    source.run(
        f"CREATE TABLE t (id int PRIMARY KEY, {', '.join(f'c{n} {kind}' for n, kind in enumerate(types))});"
        + "".join(f"INSERT INTO t (id, {name}) VALUES ({n}, {literal(value)});" for n, (name, value) in enumerate(rows))
    )
    return [name for name, _ in rows]
