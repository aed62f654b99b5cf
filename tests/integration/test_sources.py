"""Databases as sources: what is read, under which name and key, and what the state remembers of it."""

import json

import pytest

from support import unique
from support.binary import PRINT_PEAK_KIB
from support.capture import brief
from support.sources import ENGINES, NATIVE, on, slow

STAFF = """CREATE TABLE staff (site varchar(9), id int, name varchar(20), PRIMARY KEY (id, site));
INSERT INTO staff VALUES ('a', 1, 'Ann'), ('a', 2, NULL), ('b', 1, '');"""


@pytest.fixture
def capture(snapcdc, source):
    return lambda *options, **settings: snapcdc("capture", "--source", source.url, "--state", "s", *options, **settings)


def make_tables(source, *names):
    source.run("".join(f"CREATE TABLE {n} (id int PRIMARY KEY, v int); INSERT INTO {n} VALUES (1, 1);" for n in names))


def streams(result):
    return sorted({event["stream"] for event in result.events})


def test_a_table_gives_its_name_and_key_and_then_its_changes(source, capture):
    source.run(STAFF)
    first = capture("--source-table", "staff").events
    assert {event["stream"] for event in first} == {"staff"}
    assert [list(event["key"]) for event in first] == [["id", "site"]] * 3
    assert {tuple(event["after"].values()) for event in first} == {("a", 1, "Ann"), ("a", 2, None), ("b", 1, "")}
    source.run(
        "DELETE FROM staff WHERE site = 'b'; UPDATE staff SET name = '' WHERE id = 2;"
        "INSERT INTO staff VALUES ('c', 3, 'Cy');"
    )
    assert brief(capture("--source-table", "STAFF").events) == ["changed 2|a", "deleted 1|b", "new 3|c"]


def test_views_and_queries_need_a_key(source, capture):
    source.run(STAFF + "CREATE VIEW named AS SELECT id, name FROM staff WHERE site = 'a';")
    assert "named has no primary key" in capture("--source-table", "named", expect=2).stderr
    assert brief(capture("--source-table", "named", "--key", "id").events) == ["new 1", "new 2"]
    query = "SELECT site, count(*) AS n FROM staff GROUP BY site -- by site"
    assert "--key" in capture("--query", query, expect=2).stderr
    assert {tuple(e["after"].values()) for e in capture("--query", query, "-k", "site").events} == {("a", 2), ("b", 1)}
    assert capture("--query", "\nSELECT site, count(*) AS n FROM staff GROUP BY site ;\n", "-k", "site").events == []


def test_names_stay_names(source, capture):
    table, key, other = "o'dd\"; `t` -- é\\", "k,e=y.1", 'v"; select `?` {fn x} %s'
    t, k, v = ('"' + name.replace('"', '""') + '"' for name in (table, key, other))
    source.run(f"CREATE TABLE {t} ({k} int PRIMARY KEY, {v} int); INSERT INTO {t} VALUES (1, 2);")
    (event,) = capture("--source-table", table).events
    assert (event["key"], event["after"], event["stream"]) == ({key: 1}, {key: 1, other: 2}, "o_dd____t__--___")
    assert capture("--tables", "*").events == []


@pytest.mark.parametrize(
    "query", ["DELETE FROM staff", "DELETE FROM staff RETURNING id", "SELECT id FROM staff; DELETE FROM staff"]
)
def test_a_source_is_never_written_to(source, capture, query):
    source.run(STAFF)
    assert capture("--query", query, "-k", "id", expect=None).returncode in (2, 6)
    assert len(source.tuples("SELECT * FROM staff")) == 3


@on("sqlite")
@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ((), 2, "nothing says what to read"),
        (("--source-table", "staf"), 6, "the nearest is main.staff"),
        (("--source-table", "staff", "--query", "SELECT 1"), 2, "not both"),
        (("--source-table", "staff", "file.csv"), 2, "only one of files, --exec and --source"),
        (("--tables", "x*"), 2, "matches no table"),
        (("--query", "SELECT id, name AS id FROM staff", "-k", "id"), 2, "two columns are named id"),
        (("--query", "SELECT * FROM staff", "-k", "id"), 3, "duplicate"),
        (("--source-table", "staff", "--delimiter", ";"), 0, "--delimiter has no effect"),
        (("--source-table", "staff", "--row-security", "on"), 0, "--row-security has no effect"),
    ],
)
def test_a_mistake_is_named(source, capture, options, status, words):
    source.run(STAFF)
    assert words in capture(*options, expect=status).stderr


@on("sqlite", "odbc-sqlite")
def test_a_missing_file_is_not_made(capture, tmp_path):
    capture("--query", "SELECT 1 AS id", "-k", "id", expect=6)
    assert not (tmp_path / "source.db").exists()


@on("postgres")
def test_another_table_needs_a_reset(source, capture, snapcdc):
    source.run("CREATE SCHEMA other")
    make_tables(source, "t", "other.t")
    capture("--source-table", "t")
    refusal = capture("--source-table", "other.t", expect=2).stderr
    assert "public.t" in refusal and "other.t" in refusal and "reset" in refusal
    snapcdc("reset", "--state", "s", "--stream", "t", "--resync", "--yes")
    assert brief(capture("--source-table", "other.t").events) == ["new 1"]
    assert "would both be the stream t" in capture("--tables", "*.t", expect=2).stderr


def test_patterns_choose_tables(source, capture):
    make_tables(source, "a", "ab", "b", "b_tmp")
    source.run("CREATE VIEW av AS SELECT * FROM a;")
    assert streams(capture("--tables", "A*", "--dry-run")) == ["a", "ab"]
    assert streams(capture("--tables", "*,!*_tmp,!a", "--dry-run")) == ["ab", "b"]
    assert streams(capture("--tables", "av,b", "--key", "id")) == ["av", "b"]


@on(*NATIVE)
def test_a_table_that_is_unusable_or_gone_fails_alone(source, capture):
    make_tables(source, "a", "b", "c")
    source.run("CREATE TABLE bare (v int);")
    first = capture("--tables", "*", expect=2)
    assert streams(first) == ["a", "b", "c"] and "bare has no primary key" in first.stderr
    source.run("DROP TABLE bare; DROP TABLE b; UPDATE c SET v = 2;")
    second = capture("--tables", "*", expect=6)
    assert [(event["stream"], event["op"]) for event in second.events] == [("c", "changed")]
    assert "there is no table or view" in second.stderr
    capture("--tables", "*,!b")


@on("sqlite")
def test_a_table_whose_key_cannot_be_read_fails_alone(source, capture):
    make_tables(source, "a")
    source.run(
        "PRAGMA writable_schema = on;"
        "INSERT INTO sqlite_master VALUES ('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING absent')"
    )
    result = capture("--tables", "*", expect=6)
    assert streams(result) == ["a"] and "no such module: absent" in result.stderr


@on("sqlite")
def test_a_dead_letter_shows_the_row_up_to_the_bad_cell(source, capture, tmp_path):
    source.run("CREATE TABLE t (id int PRIMARY KEY, a, b); INSERT INTO t VALUES (1, 'é', CAST(x'ff' AS text))")
    capture("--source-table", "t", "--bad-rows", "skip", "--dead-letter", "dead")
    assert json.loads(json.loads((tmp_path / "dead").read_text())["row"]) == {"id": 1, "a": "é"}


@on("sqlite")
def test_a_section_adds_settings_for_one_table(source, snapcdc, tmp_path):
    make_tables(source, "a", "b")
    (tmp_path / "c.conf").write_text(
        f"source = {source.url}\ntables = *\nstate = s\noutput = {{stream}}.jsonl\n"
        "[stream b]\ndrop = v\n[stream sums]\nquery = SELECT 7 AS id\nkey = id\n"
    )
    snapcdc("capture", "--config", "c.conf")
    rows = {name: json.loads((tmp_path / f"{name}.jsonl").read_text())["after"] for name in ("a", "b", "sums")}
    assert rows == {"a": {"id": 1, "v": 1}, "b": {"id": 1}, "sums": {"id": 7}}
    assert "{stream}" in snapcdc("capture", "--config", "c.conf", "--output", "all.jsonl", expect=2).stderr
    for near_miss in ("A", "public.a", "aa"):
        (tmp_path / "d.conf").write_text(f"source = {source.url}\ntables = *\n[stream {near_miss}]\nmask = v=null\n")
        refused = snapcdc("capture", "--config", "d.conf", "--state", "other", expect=2)
        assert (refused.stdout, "write [stream a]" in refused.stderr) == ("", True)


@on("postgres", "odbc-postgres")
def test_a_partitioned_table_is_one_stream(source, capture):
    source.run(
        "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (9); CREATE TABLE high PARTITION OF p DEFAULT;"
        "INSERT INTO p VALUES (1), (10)"
    )
    result = capture("--tables", "public.*")
    assert streams(result) == ["p"] and brief(result.events) == ["new 1", "new 10"]


@on("postgres", "odbc-postgres")
def test_hidden_rows_are_an_error_unless_allowed(source, snapcdc):
    source.run(STAFF + "ALTER TABLE staff ENABLE ROW LEVEL SECURITY; CREATE POLICY a ON staff USING (site = 'a')")
    with source.reader("staff") as url:
        command = ("capture", "--source", url, "--source-table", "staff", "--state", "s")
        assert "--row-security on" in snapcdc(*command, expect=6).stderr
        assert brief(snapcdc(*command, "--row-security", "on").events) == ["new 1|a", "new 2|a"]


@on("postgres", "mysql", "odbc-postgres", "odbc-mysql")
def test_select_is_the_only_right_needed(source, snapcdc):
    source.run(STAFF)
    with source.reader("staff") as url:
        assert len(snapcdc("capture", "--source", url, "--tables", "*", "--state", "s").events) == 3


@on("postgres", "mysql", "odbc-postgres", "odbc-mysql")
@pytest.mark.parametrize("password", ["Zq7secret", "Zq7@se/cr?et#%"])
def test_no_password_is_printed(source, snapcdc, tmp_path, password):
    url = source.as_user(unique("nobody"), password)
    for command in (
        ("capture", "--source", url, "--state", "s", "--report", "report"),
        ("capture", url, "--state", "s"),
        ("diff", url, url),
        ("diff", url.replace("://", "x://").replace("odbc:", "odbc://"), url),
    ):
        result = snapcdc(*command, "--source-table", "t", "--log-level", "debug", expect=None)
        assert result.returncode in (2, 6) and "unknown option" not in result.stderr
        assert "Zq7" not in result.stdout + result.stderr and "et#" not in result.stderr
    assert not any(b"Zq7" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@on("postgres")
def test_send_reads_a_table_into_its_topic(source, snapcdc, broker, kafka, name):
    source.run(f"CREATE TABLE {name} (id int PRIMARY KEY, pay numeric(30, 2)); INSERT INTO {name} VALUES (1, 0.10)")
    snapcdc("send", "-b", broker, "--source", source.url, "--source-table", name)
    snapcdc("run", "--once", "-b", broker, "-t", name, "--app", name, "--state", "s", "--key", "id")
    sent = kafka.events(f"{name}.changes")
    (read,) = snapcdc("capture", "--source", source.url, "--source-table", name, "--state", "local").events
    assert [(event["after"], event["hash"]) for event in sent] == [(read["after"], read["hash"])]


@on("odbc-mysql")
def test_pages_of_a_key_of_several_columns_miss_no_row(source, capture):
    source.run(
        "CREATE TABLE t (a varchar(9), b datetime(6), c bigint unsigned, PRIMARY KEY (a, b, c));"
        "INSERT INTO t SELECT elt(n % 3 + 1, 'a', 'B', 'é'), '2026-01-01' + INTERVAL n % 2 MICROSECOND,"
        f" 18446744073709551615 - n FROM {source.numbers(6000)};"
    )
    result = capture("--source-table", "t", "--emit", "deleted")
    assert "6000 rows" in result.stderr and "warning" not in result.stderr


@on("postgres", *map(slow, ENGINES[1:]))
@pytest.mark.unsanitized(reason="ASan keeps freed memory")
def test_a_table_is_streamed_within_memory(source, snapcdc):
    source.run(
        f"CREATE TABLE big (id int PRIMARY KEY, v text); INSERT INTO big SELECT n, {source.repeat('x', 2000)}"
        f" FROM {source.numbers(40000)};"
    )
    command = ("capture", "--source", source.url, "--source-table", "big", "--state", "s", "--memory", "64MiB")
    result = snapcdc(*command, "--emit", "deleted", prefix=PRINT_PEAK_KIB)
    assert "40000 rows" in result.stderr and int(result.stdout) < 64 * 1024
