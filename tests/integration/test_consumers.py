"""Other projects' code reads the events: Debezium's JDBC sink in a Kafka Connect worker, and Flink's format."""

import subprocess
import tarfile
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

from services import java
from services.connect import connect_worker
from support import wait_until

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent / "consumers"
TYPES = "id=number,pay=number,born=date,seen=timestamp,active=boolean,tags=json"
MONDAY = """id,full name,pay,born,seen,active,tags
1,Ann,10.50,1990-01-31,2026-03-01T12:00:00.25Z,true,[1]
2,Bob,20,1969-12-31,,false,
3,Cy,30,,,,
"""
TUESDAY = """id,full name,pay,born,seen,active,tags,team
1,,12345678901234567890.125,1990-01-31,2026-03-01T12:00:00.25Z,true,[1],red
2,Bob,20,1969-12-31,,false,,
4,Zoë,-0.01,,,,,blue
"""


def capture(snapcdc, extract, *options):
    return snapcdc("capture", "-", "--key", "id", "--state", "state", "--type", TYPES, *options, input=extract)


def sink_settings(topic, postgres):
    database = psycopg.conninfo.conninfo_to_dict(postgres)
    return {
        "name": topic,
        "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
        "topics": topic,
        "connection.url": "jdbc:postgresql://{host}:{port}/{dbname}".format(**database),
        "connection.username": database["user"],
        "connection.password": "unused",
        "collection.name.format": "staff",
        "insert.mode": "upsert",
        "primary.key.mode": "record_key",
        "delete.enabled": "true",
        "schema.evolution": "basic",
        "quote.identifiers": "true",
    }


@pytest.mark.parametrize("options", [[], ["--keep", "rows", "--tombstones"]], ids=["hashes", "rows-and-tombstones"])
def test_debeziums_jdbc_sink_keeps_a_table_in_step(snapcdc, broker, postgres, name, tmp_path, options):
    with tarfile.open(next(java.jars("debezium", HERE / "pom.xml").glob("*.tar.gz"))) as archive:
        archive.extractall(tmp_path / "plugins")

    def table():
        with psycopg.connect(postgres) as database:
            try:
                return database.execute("SELECT * FROM staff ORDER BY id").fetchall()
            except psycopg.errors.UndefinedTable:
                return []

    options = [*options, "-b", broker, "--output-topic", name, "--output-format", "debezium-connect"]
    ann = (date(1990, 1, 31), datetime(2026, 3, 1, 12, 0, 0, 250000, UTC), True, [1])
    bob = (2, "Bob", 20, date(1969, 12, 31), None, False, None)
    capture(snapcdc, MONDAY, *options)
    with connect_worker(tmp_path / "worker", broker, [sink_settings(name, postgres)], tmp_path / "plugins"):
        wait_until(lambda: len(table()) == 3, "Monday's rows", timeout=300)
        assert table() == [(1, "Ann", Decimal("10.5"), *ann), bob, (3, "Cy", 30, None, None, None, None)]

        capture(snapcdc, TUESDAY, *options)
        tuesday = [
            (1, None, Decimal("12345678901234567890.125"), *ann, "red"),
            (*bob, None),
            (4, "Zoë", Decimal("-0.01"), None, None, None, None, "blue"),
        ]
        wait_until(lambda: table() == tuesday, "Tuesday's rows")


def test_flinks_debezium_json_format_makes_the_changelog(snapcdc):
    options = ["--keep", "rows", "--output-format", "debezium"]
    events = capture(snapcdc, MONDAY, *options).output + capture(snapcdc, TUESDAY, *options).output
    row = "ROW<id BIGINT, `full name` STRING, pay DECIMAL(38,3), born DATE, seen TIMESTAMP_LTZ(3), active BOOLEAN>"
    command = java.command(f"{java.jars('flink', HERE / 'pom.xml')}/*", HERE / "FlinkReader.java", row)
    command.insert(1, "-Dfile.encoding=UTF-8")
    flink = subprocess.run(command, input=events, capture_output=True, check=False)
    assert flink.returncode == 0, flink.stderr.decode()

    changelog = flink.stdout.decode().splitlines()
    ann = "7335,2026-03-01T12:00:00.250,true)"  # Flink holds a date as days since 1970
    assert sorted(changelog[:3]) == [
        f"+I(1,Ann,10.500,{ann}",
        "+I(2,Bob,20.000,-1,null,false)",
        "+I(3,Cy,30.000,null,null,null)",
    ]
    assert sorted(changelog[3:]) == [
        "+I(4,Zoë,-0.010,null,null,null)",
        f"+U(1,null,12345678901234567890.125,{ann}",
        "-D(3,Cy,30.000,null,null,null)",
        f"-U(1,Ann,10.500,{ann}",
    ]
