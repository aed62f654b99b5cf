"""dbt and dlt each keep a table for some days. A copy is then taken over, and both go on with the same days."""

import json
import random
import subprocess
from urllib.parse import urlsplit

import pytest

from history_tools import dlt_scd2, program
from support import write_jsonl

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

DAYS_BEFORE, DAYS = 2, 5
DBT_SNAPSHOTS = {
    "ended": ({"hard_deletes": "invalidate"}, []),
    "marked": (
        {"hard_deletes": "new_record", "dbt_valid_to_current": "'9999-12-31'::timestamp"},
        ["--deleted-column", "dbt_is_deleted", "--open-end", "9999-12-31"],
    ),
}


@pytest.fixture
def days(tmp_path):
    """Rows change, leave and return."""
    rng, rows, files = random.Random(3), {}, []
    for day in range(1, DAYS + 1):
        for key in range(60):
            if key not in rows or rng.random() < 0.25:
                rows[key] = {"id": key, "name": rng.choice(["Zoë", "zoë", None]), "pay": rng.choice([1.5, 2.25])}
        present = [row for row in rows.values() if rng.random() < 0.85]
        files.append(write_jsonl(tmp_path / f"2026-01-0{day}.jsonl", present))
    return files


def copy_table(pg, table, copy):
    pg.run(f"CREATE TABLE {copy} (LIKE {table} INCLUDING ALL); INSERT INTO {copy} SELECT * FROM {table}")


def take_over(snapcdc, pg, days, table, prefix, *options):
    """As docs/coming-from.md says: it starts with the last extract that the tool had."""
    command = ["capture", "--backfill", "--key", "id", "--state", table, "--max-deletes", "100%", *options]
    command += ["--output-to", pg.url, "--table", table, "--history"]
    command += ["--valid-from-column", f"{prefix}_valid_from", "--valid-to-column", f"{prefix}_valid_to"]
    everything = f"SELECT t::text FROM {table} AS t ORDER BY 1"
    before = pg.tuples(everything)
    assert "warning" not in snapcdc(*command, days[DAYS_BEFORE - 1]).stderr
    assert pg.tuples(everything) == before
    assert "refuses" not in snapcdc(*command, *days[DAYS_BEFORE:]).stderr


def assert_same_versions(pg, ours, theirs, prefix, *more):
    columns = ", ".join(["id", f"{prefix}_valid_from", f"{prefix}_valid_to", "name", "pay", *more])
    found, wanted = (pg.tuples(f"SELECT {columns} FROM {table} ORDER BY 1, 2, 3") for table in (ours, theirs))
    assert len(wanted) > 100
    assert found == wanted


def write_dbt_project(folder, url):
    parts = urlsplit(url)
    output = {"type": "postgres", "host": parts.hostname, "port": parts.port, "user": parts.username}
    output |= {"password": parts.password or "", "dbname": parts.path[1:], "schema": "public"}
    files = {
        "dbt_project.yml": json.dumps({"name": "staff", "profile": "staff"}),
        "profiles.yml": json.dumps({"staff": {"target": "test", "outputs": {"test": output}}}),
        "macros/time.sql": "{% macro snapshot_get_time() %}'{{ var('day') }}'::timestamp{% endmacro %}",
    }
    for name, (settings, _) in DBT_SNAPSHOTS.items():
        config = {"unique_key": "id", "strategy": "check", "check_cols": ["name", "pay"]} | settings
        arguments = ", ".join(f"{setting}={json.dumps(value)}" for setting, value in config.items())
        files[f"snapshots/{name}.sql"] = (
            f"{{% snapshot {name} %}} {{{{ config({arguments}) }}}} select * from public.staff {{% endsnapshot %}}"
        )
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_dbt_snapshots(snapcdc, pg, days, tmp_path):
    write_dbt_project(tmp_path / "dbt", pg.url)
    pg.run("CREATE TABLE staff (id integer, name text, pay numeric(9,2))")
    for number, day in enumerate(days, 1):
        rows = ",".join(day.read_text().splitlines())
        pg.run(f"TRUNCATE staff; INSERT INTO staff SELECT * FROM json_populate_recordset(NULL::staff, '[{rows}]')")
        command = [*program("dbt"), "snapshot", "--profiles-dir", ".", "--vars", json.dumps({"day": day.stem})]
        subprocess.run(command, cwd=tmp_path / "dbt", check=True)
        for name in DBT_SNAPSHOTS if number == DAYS_BEFORE else []:
            copy_table(pg, name, f"{name}_copy")
    for name, (_, options) in DBT_SNAPSHOTS.items():
        take_over(snapcdc, pg, days, f"{name}_copy", "dbt", *options)
        assert_same_versions(pg, f"{name}_copy", name, "dbt", "dbt_updated_at", *options[1:2])
        assert pg.tuples(f"SELECT count(*) FROM {name}_copy WHERE dbt_scd_id IS NULL") == [(0,)]


@pytest.mark.parametrize("open_end", ["", "9999-12-31"])
def test_dlt_scd2(snapcdc, pg, days, tmp_path, open_end):
    subprocess.run(dlt_scd2(pg.url, "staff", tmp_path / "dlt", days[:DAYS_BEFORE], open_end), check=True)
    copy_table(pg, "dlt.staff", "copy")
    subprocess.run(dlt_scd2(pg.url, "staff", tmp_path / "dlt", days[DAYS_BEFORE:], open_end), check=True)
    take_over(snapcdc, pg, days, "copy", "_dlt", *(["--open-end", open_end] if open_end else []))
    assert_same_versions(pg, "copy", "dlt.staff", "_dlt")
