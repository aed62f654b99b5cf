"""MariaDB as a target."""

from services.mysql import Mysql as Server
from support import unique
from support.sources import Mysql

from .data import Table
from .measure import contest, expect, timed
from .rig import install

# The test server's settings are for small tables, and it does not sync.
SETTINGS = ["--innodb-buffer-pool-size=1G", "--innodb-log-file-size=512M", "--innodb-flush-log-at-trx-commit=1"]


def first_load(rig):
    table, name, events = Table(rig.table.rows // 2), unique("bench"), rig.scratch("events.jsonl")
    timed(rig.binary, "capture", table.file(0), "--key", "id", "--state", rig.scratch("state"), "--output", events)
    install("mariadb-server-core", "mariadb-client-core")
    server = Server(rig.scratch("mysql-target"))
    rig.cleanup.callback(server.stop)
    database = Mysql(server.start(*SETTINGS).url)
    columns = ", ".join(f"`{column}` {'varchar(760)' if column == 'id' else 'longtext'}" for column in table.types)

    def load(definition, *command):
        database.run(f"CREATE DATABASE {name} COLLATE utf8mb4_nopad_bin")
        try:
            if definition:
                database.run(f"CREATE TABLE {name}.t ({definition})")
            run = timed(*command)
            loaded = database.tuples(f"SELECT count(*), sum(CAST(id AS SIGNED)) FROM {name}.t")[0]
            expect(command[0], tuple(map(int, loaded)), table.changes(None, 0)["new"])
        finally:
            database.run(f"DROP DATABASE {name}")
        return run

    statement = f"""LOAD DATA LOCAL INFILE '{table.file(0)}' INTO TABLE {name}.t
        FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' ESCAPED BY '' IGNORE 1 LINES"""
    load_data = [*database.client, "--local-infile", "--execute", statement]
    ours, bare, keyed = contest(
        rig.runs,
        {
            "snapcdc": lambda: load("", rig.binary, "apply", events, "--to", database.url, "--table", f"{name}.t"),
            "`LOAD DATA` with no index": lambda: load(columns, *load_data),
            "with the same primary key": lambda: load(f"{columns}, PRIMARY KEY (id)", *load_data),
        },
    )
    rig.report.slower(f"`apply`, first load of {table.rows:,} rows into MariaDB", ours, bare, keyed, at_most=3)
