"""PostgreSQL, polled in bulk mode by a connector in a real Kafka Connect worker, followed by `run`."""

from collections import Counter

import psycopg
import pytest
from psycopg.rows import dict_row

from services.connect import build_bulk_source, connect_worker
from support import model

CREATE = """
    CREATE TABLE staff (id int PRIMARY KEY, name text, pay numeric(8, 2), hired date, active boolean);
    INSERT INTO staff SELECT n, 'née ' || n, n * 10.25 - 100, date '1969-12-01' + n, n % 2 = 0
    FROM generate_series(1, 300) n"""

EDITS = [
    """INSERT INTO staff (id, name) VALUES (301, ''), (302, NULL);
       UPDATE staff SET pay = pay + 0.01 WHERE id <= 20;
       UPDATE staff SET hired = NULL WHERE id = 21;
       DELETE FROM staff WHERE id BETWEEN 100 AND 104""",
    """UPDATE staff SET pay = pay - 0.01 WHERE id <= 10;
       INSERT INTO staff (id, active) VALUES (100, false);
       DELETE FROM staff WHERE id = 301""",
]

# For each stream: the connector's query, and how `run` finds the end of a scan.
WAYS = {
    "gap": ("SELECT * FROM staff", "boundary = gap\ngap = 1500ms"),
    "counted": (
        "SELECT *, now() AS scan, count(*) OVER () AS total FROM staff",
        "snapshot-id = field:scan\nsnapshot-rows = field:total",
    ),
}


@pytest.fixture
def connector_class(tmp_path):
    return build_bulk_source(tmp_path / "plugins")


def connector(connector_class, postgres, topic, query):
    return {
        "name": topic,
        "connector.class": connector_class,
        "connection.url": f"jdbc:postgresql://{postgres.partition('@')[2]}?user=postgres",
        "mode": "bulk",
        "query": query,
        "topic.prefix": topic,
        "poll.interval.ms": 3500,
    }


def table_now(database):
    return database.execute("SELECT id, name, pay, hired::text, active FROM staff").fetchall()


@pytest.mark.slow
def test_run_follows_a_bulk_source(snapcdc, kafka, postgres, name, tmp_path, connector_class):
    topics = {way: kafka.create_topic(f"{name}_{way}", partitions=3) for way in WAYS}
    connectors = [connector(connector_class, postgres, topics[way], query) for way, (query, _) in WAYS.items()]
    config = tmp_path / "streams.ini"
    config.write_text("".join(f"[stream {topics[way]}]\n{lines}\n" for way, (_, lines) in WAYS.items()))
    worker = snapcdc.start("run", "-b", kafka.address, "--config", config, "--app", name, "--key=id", "--state=state")
    wanted, table = Counter(), {}

    def follow(rows):
        """Both streams publish exactly the changes that lead to these rows."""
        nonlocal table
        previous, table = table, model.table_of(rows, "id")
        wanted.update(model.changes(previous, table))
        for topic in topics.values():

            def published(topic=topic):
                assert connect.pid() and "ERROR" not in connect.log.read_text(), connect.log.read_text()[-4000:]
                events = kafka.events(f"{topic}.changes")
                return len(events) >= wanted.total() and events

            events = worker.wait_until(published, f"the changes of {topic}", timeout=240)
            assert Counter(map(model.change_of, events)) == wanted
            model.assert_table(events, rows, "id")

    with psycopg.connect(postgres, autocommit=True, row_factory=dict_row) as database:
        database.execute(CREATE)
        with connect_worker(tmp_path / "connect", kafka.address, connectors, tmp_path / "plugins") as connect:
            follow(table_now(database))
            for edit in EDITS:
                database.execute(edit)
                follow(table_now(database))
    worker.stop()

    # A count is exact: every scan was seen whole, and a delete did not wait for a second one.
    counted = kafka.reports(name, stream=topics["counted"])
    assert {report["status"] for report in counted} == {"applied"}
    assert [(r["rows"], r["new"], r["changed"], r["deleted"]) for r in counted if r["identical"] != r["rows"]] == [
        (300, 300, 0, 0),
        (297, 2, 21, 5),
        (297, 1, 10, 1),
    ]
