"""`diff` with databases on either side, and with options for one side."""

import pytest

from support import write_csv, write_jsonl
from support.capture import brief
from support.sources import Source, on

TABLE = """CREATE TABLE t (id int PRIMARY KEY, pay decimal(9,2), born date, name varchar(9));
INSERT INTO t VALUES (1, 1.50, '2001-02-03', 'Ann'), (2, NULL, NULL, 'Bo'), (3, 3, NULL, NULL);"""
DAMAGE = "DELETE FROM t WHERE id = 1; UPDATE t SET pay = 9 WHERE id = 2; INSERT INTO t (id) VALUES (4);"


def test_diff_and_apply_repair_a_copy_in_another_engine(snapcdc, source, tmp_path):
    copy = Source("sqlite", f"sqlite:{tmp_path}/copy.db")
    source.run(TABLE)
    copy.run(TABLE + DAMAGE)
    command = ("diff", copy.url, source.url, "--source-table", "t", "--exit-code")
    for _ in range(2):  # a second repair is not taken for a repeat of the first
        found = snapcdc(*command, expect=1)
        assert brief(found.events) == ["changed 2", "deleted 4", "new 1"]
        snapcdc("apply", "-", "--to", copy.url, "--table", "t", input=found.output)
        assert snapcdc(*command).events == []
        copy.run(DAMAGE)


@on("postgres")
def test_each_side_can_have_its_own_table_query_and_names(snapcdc, source):
    source.run(TABLE + "CREATE TABLE u AS SELECT id AS code, pay, born, name AS called FROM t WHERE id < 3")
    both = ("diff", source.url, source.url)
    renames = ("--new", "rename=code=id", "--new", "--rename=called=name")
    assert brief(snapcdc(*both, "--source-table", "t", "--new", "source-table=u", *renames).events) == ["deleted 3"]
    query = "query=SELECT * FROM t WHERE id <> 1 AND name = name"
    assert brief(snapcdc(*both, "--source-table", "t", "--old", query).events) == ["new 1", "new 3"]


@on("postgres", "sqlite")
def test_a_csv_file_is_read_with_the_tables_types(snapcdc, source, tmp_path):
    source.run(TABLE)
    (tmp_path / "t.csv").write_text("ID,Pay,born,name\n1,1.500,2001-02-03,Ann\n2,,,Bob\n3,3.00,,\n")
    assert brief(snapcdc("diff", source.url, "t.csv", "--source-table", "t").events) == ["changed 2"]
    assert brief(snapcdc("diff", "t.csv", source.url, "--source-table", "t").events) == ["changed 2"]


def test_each_file_can_have_its_own_input_options(snapcdc, tmp_path):
    (tmp_path / "old").write_bytes("title\nid;pay;name\n1;1,5;é\n2;-;b\n".encode("latin-1"))
    write_jsonl(tmp_path / "new", [{"id": 1, "pay": 1.5, "who": "é"}, {"id": 2, "pay": 2, "who": "b"}])
    old = ("skip-lines=1", "delimiter=;", "encoding=latin1", "null=-", "type=id=number,pay=number", "decimal-mark=,")
    options = [word for pair in old for word in ("--old", pair)]
    (event,) = snapcdc("diff", "old", "new", "--key", "id", *options, "--new", "rename=who=name").events
    assert event["diff"] == {"pay": {"from": None, "to": 2}}


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("key=id", "cannot differ"),
        ("delimiter", "write delimiter="),
        ("delimitr=;", "delimiter"),
        ("skip-lines=x", "x"),
    ],
)
def test_a_wrong_option_for_a_side_is_named(snapcdc, tmp_path, pair, words):
    file = write_csv(tmp_path / "f", [{"id": 1}])
    message = snapcdc("diff", file, file, "--key", "id", "--old", pair, expect=2).stderr
    assert "--old" in message and words in message


@on("sqlite")
def test_a_side_that_fails_prints_nothing(snapcdc, source):
    source.run(TABLE)
    result = snapcdc("diff", source.url, source.url, "--source-table", "t", "--new", "source-table=u", expect=6)
    assert result.events == [] and "the new side" in result.stderr
