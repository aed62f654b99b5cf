"""Fixed-width text."""

import pytest

WIDTHS = ("--widths", "id:3,name:5,city:4")
ROWS = [{"id": "1", "name": "Zoë", "city": "Oslo"}, {"id": "22", "name": 'a,"b', "city": None}]
PADDED = '1  Zoë  Oslo\n 22a,"b     \n'


@pytest.mark.parametrize(
    ("data", "options"),
    [
        pytest.param(PADDED, [], id="padded"),
        pytest.param(PADDED[:-1], [], id="no last line end"),
        pytest.param(PADDED.rstrip() + "\n\n", [], id="trimmed"),
        pytest.param("\ufeff" + PADDED.replace("\n", "\r\n") + "\x1a", [], id="Windows"),
        pytest.param(PADDED.replace("\n", "\r"), [], id="carriage returns"),
        pytest.param("ID NAME CITY\n-- ---- ----\n" + PADDED, [], id="heading"),
        pytest.param(PADDED.encode("cp037"), ["--encoding", "ibm037"], id="EBCDIC"),
        pytest.param(
            "Staff\n" + PADDED + "TRL000002",
            ["--skip-lines", "1", "--skip-footer", "1", "--footer-count"],
            id="counted",
        ),
        pytest.param(
            "* note\n" + PADDED.replace("     \n", " n/a\n"), ["--comment", "*", "--null", "n/a"], id="options"
        ),
    ],
)
def test_a_spelling_changes_no_row(read, data, options):
    assert read(data, *WIDTHS, *options) == ROWS


def test_a_width_with_no_name_is_skipped(read):
    assert read(PADDED, "--widths", "id:3,:5,city:2,:9") == [{"id": "1", "city": "Os"}, {"id": "22", "city": None}]


def test_many_rows_and_a_change(snapcdc, save):
    lines = [f"{n:<7}é{n:>8}\n" for n in range(40_000)]
    old = save("".join(lines).encode(), "old")
    lines[30_000] = "30000  new\n"
    events = snapcdc("diff", old, save("".join(lines).encode(), "new"), "-k", "id", "--widths", "id:7,v:9").events
    assert [(event["before"]["v"], event["after"]["v"]) for event in events] == [("é   30000", "new")]


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (PADDED + "3  Ann  Bergen\n", "line 3: 14 characters, but --widths adds up to 12"),
        (PADDED + "3  Ann  Ro", "cut short"),
        ("1  Ann  Os\n2  Bo", "cut short"),
        (PADDED.encode("cp1252"), "--encoding"),
    ],
)
def test_a_doubtful_file_gets_its_cause(refusal, data, says):
    assert says in refusal(data, *WIDTHS)


def test_a_trailer_gets_a_warning(load, save):
    assert "--skip-footer" in load(save((PADDED + "TRL000002\n").encode()), *WIDTHS).stderr


@pytest.mark.parametrize("options", [["id"], ["id:0"], ["id:x"], [":3"], ["id:1,ID:2"], ["id:3", "--columns", "a"]])
def test_wrong_widths_are_a_usage_error(refusal, options):
    assert "--widths" in refusal(PADDED, "--widths", *options, expect=2)
