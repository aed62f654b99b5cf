"""`diff` only skims the old side of two CSV files with one header. It must miss nothing that the plain path finds."""

import pytest

HEADER = "note,id,pay\n"
MANY = 6000


def lines(count, pay=1, end="\n"):
    return "".join(f"n{number},{number},{pay}{end}" for number in range(count))


@pytest.fixture
def diff(snapcdc, tmp_path):
    """Compares two texts with skipping on and off, and gives the result once the two agree."""

    def run(old, new, *options, expect=0):
        for name, text in (("old.csv", old), ("new.csv", new)):
            (tmp_path / name).write_bytes((HEADER + text).encode(errors="surrogateescape"))
        command = ["diff", "old.csv", "new.csv", "--key", "id", "--id", "a", "--as-of", "2026-01-01", *options]
        plain, quick = (snapcdc(*command, "--skip-unchanged", mode, expect=expect) for mode in ("off", "on"))
        assert (quick.stdout, quick.stderr) == (plain.stdout, plain.stderr)
        return quick

    return run


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("n7,7,1\n", "duplicate key"),
        ('other,"7",2\n', "duplicate key"),
        ('"say ""hi""",7,2\n', "duplicate key"),
        ("a,9999,1,extra\n", "4 cells"),
        ("a,,1\n", "no key"),
        ("a,9999,\udcff\n", "UTF-8"),
        (HEADER, "header is repeated"),
        ('a,9999,"open,\nand "shut\n', "quote"),
    ],
)
@pytest.mark.parametrize("is_shared", [True, False])
def test_a_fault_of_the_old_side_is_found(diff, row, cause, is_shared):
    old = lines(500) + row + "z,z,1\n"
    errors = diff(old, old if is_shared else lines(500), expect=3).stderr
    assert cause in errors
    assert (".csv line 502" if is_shared else "old.csv line 502") in errors


@pytest.mark.parametrize(("policy", "before"), [("first", "1"), ("last", "2")])
def test_the_winner_of_a_repeated_old_key_is_compared(diff, policy, before):
    old = lines(500) + "n7,7,2\n"
    for pay in "123":
        events = diff(old, lines(500).replace("n7,7,1", f"n7,7,{pay}"), "--duplicates", policy).events
        assert [event["before"]["pay"] for event in events] == [before] * (pay != before)


@pytest.mark.parametrize("emit", ["new,changed", "deleted"])
def test_skimmed_rows_that_are_gone_are_counted_and_shown(diff, emit):
    result = diff(lines(500), lines(490), "--emit", emit)
    assert "10 deleted" in result.stderr
    assert [event["before"]["pay"] for event in result.events] == ["1"] * 10 * (emit == "deleted")


def test_a_skipped_bad_row_keeps_its_key_from_being_deleted(diff):
    new = lines(500).replace("n7,7,1", "n7,7,\udcff")
    assert diff(lines(500), new, "--bad-rows", "skip").events == []


@pytest.mark.parametrize("count", [500, MANY], ids=["by address", "in order"])
def test_rows_that_are_only_spelt_differently_are_equal(diff, count):
    new = lines(count - 1, pay='"1"', end="\r\n").replace('n7,7,"1"', "n7,7,2") + "short,new\r\n"
    events = diff(lines(count), new).events
    assert sorted((event["op"], event["key"]["id"]) for event in events) == [
        ("changed", "7"),
        ("deleted", str(count - 1)),
        ("new", "new"),
    ]
