"""CSV and JSON as systems write them, through the commands. test_csv.c has the rules of each dialect."""

import csv
import gzip
import io
import random

import pytest

CLEAN = 'id,v\n1,"a, b"\n2,c\n'
NAMED = ["--columns", "id,v"]
COUNTED = ["--skip-footer", "1", "--footer-count"]


@pytest.fixture
def capture(snapcdc, tmp_path):
    def run(data, *options, **more):
        (tmp_path / "in").write_bytes(data.encode() if isinstance(data, str) else data)
        return snapcdc("capture", "in", "--key", "id", "--state", "state", *options, **more)

    return run


def rows_of(result):
    return sorted((event["after"] for event in result.events), key=lambda row: int(row["id"]))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,v\n1,'a, b'\n2,'c'\n", ["--quote", "'"]),
        ("id,v\n1,a\\, b\n2,c\n", ["--escape", "\\"]),
        (CLEAN, ["--escape", '"']),
        ("id||v\n1||a, b\n2||c\n", ["--delimiter", "||"]),
        ("# made at 02:00, by night\n" + CLEAN, ["--comment", "#"]),
        ("id|v\n1|a, b\n2|c\nTRL|000002", COUNTED),
        (CLEAN + "Total,3\n", ["--skip-footer", "1"]),
        ('["1","a, b"]\n["2","c"]\n', NAMED),
        ('[\n ["id", "v"],\n ["1", "a, b"],\n ["2", "c"]\n]', NAMED),
        ('{"data": [["1", "a, b"], ["2", "c"]]}', [*NAMED, "--rows-at", "data"]),
        ('# top\n{"id":"1","v":"a, b"}\n#\n{"id":"2","v":"c"}\n{"rows":2}\n', ["--comment", "#", *COUNTED]),
    ],
)
def test_a_dialect_changes_no_row(capture, text, options):
    capture(CLEAN)
    done = capture(text, *options)
    assert done.events == []
    assert "warning" not in done.stderr


@pytest.mark.parametrize(
    ("text", "status", "remedy"),
    [
        ("id,n\n1,10\n2,20\nTotal:,30\n\n", 0, "--skip-footer"),
        ("id|a|b\n1|2|3\nFile Creation Time: 0314202418:01||\n", 0, "--skip-footer"),
        ("id|v\n1|a\n(1 row)", 3, "--skip-footer"),
        ("id,v\n1,a\n\ufeffid,v\n2,b\n", 3, "header is repeated"),
        ('id,v\n1,"a \\"big\\" box"\n', 3, "--escape"),
        ("id,v\n1,a\\, b\n", 3, "--escape"),
        ("id\tv\n1\t\\N\n", 0, "--escape"),
        ('id\tv\n1\t"open\n2\tplain\n', 3, "--quote none"),
        ('[1,"a"]\n', 3, "--columns"),
        ('{"id":1}\n// two\n', 3, "--comment"),
        ("id,v\n1,a\n-----\n", 0, "--skip-footer"),
    ],
)
def test_a_doubtful_file_gets_its_remedy(capture, text, status, remedy):
    options = ["--input-format", "jsonl"] if text.startswith("[") else []
    assert remedy in capture(text, *options, expect=status).stderr


@pytest.mark.parametrize("text", ["id,v\n1,a\nTotally,b\n", 'id,v\n1,"a\nTotal: 5"\n', "id,v\n1,a\n2,\n"])
def test_a_last_row_of_data_gets_no_warning(capture, text):
    assert "warning" not in capture(text).stderr


def test_skipping_bad_rows_does_not_let_stray_quotes_delete_rows(capture):
    text = 'id\tv\n1\t"open\n2\tplain\n3\tpipe 5"\n'
    assert len(capture(text, "--quote", "none").events) == 3
    assert capture(text, "--bad-rows", "skip", expect=3).events == []


def test_send_and_diff_take_a_dialect(snapcdc, kafka, name, tmp_path):
    (tmp_path / "a").write_text("id;;v\n1;;'x;;'\nT;;1\n")
    (tmp_path / "b").write_text("id;;v\n1;;'y'\nT;;1\n")
    options = ["--key", "id", "--delimiter", ";;", "--quote", "'", *COUNTED]
    assert [event["diff"] for event in snapcdc("diff", "a", "b", *options).events] == [
        {"v": {"from": "x;;", "to": "y"}}
    ]
    snapcdc("send", "a", "-b", kafka.address, "-t", name, *options)
    snapcdc("run", "--once", "-b", kafka.address, "-t", name, "--app", name, "--state", "state", "--key", "id")
    assert [event["after"] for event in kafka.events(f"{name}.changes")] == [{"id": "1", "v": "x;;"}]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_escapes_and_a_count_hold_across_many_batches(capture, pack):
    chance = random.Random(3)
    rows = [{"id": str(n), "v": "x" + "".join(chance.choices("ab,'\\\né", k=30))} for n in range(20_000)]
    text = io.StringIO()
    writer = csv.DictWriter(text, ["id", "v"], quotechar="'", escapechar="\\", doublequote=False)
    writer.writeheader()
    writer.writerows(rows)
    options = ["--quote", "'", "--escape", "\\", *COUNTED]
    assert "footer says" in capture(pack(f"{text.getvalue()}21,000 rows".encode()), *options, expect=3).stderr
    assert rows_of(capture(pack(f"{text.getvalue()}20,000 rows".encode()), *options)) == rows


def test_an_escaped_backslash_is_text_even_if_it_then_spells_null(capture):
    result = capture("id\tv\n1\t\\N\n2\t\\\\N\n", "--escape", "\\", "--null", "\\N")
    assert [row["v"] for row in rows_of(result)] == [None, "\\N"]


def test_json_may_have_numbers_that_are_not_finite(capture):
    done = capture(
        '{"id":1,"a":NaN,"b":[-Infinity, Infinity],"c":"\\" NaN "}\n[2,NaN]\n', *NAMED, "--input-format", "jsonl"
    )
    assert rows_of(done) == [
        {"id": 1, "a": "NaN", "b": ["-Infinity", "Infinity"], "c": '" NaN '},
        {"id": 2, "v": "NaN"},
    ]


def test_an_array_of_another_length_is_a_bad_row(capture):
    assert "line 2: 1 value, but --columns has 2" in capture('[1,"a"]\n[2]\n', *NAMED, expect=3).stderr


@pytest.mark.parametrize(
    "options",
    [["--quote", "ab"], ["--escape", "n"], ["--delimiter", "comma"], ["--delimiter", '"'], ["--footer-count"]],
)
def test_a_wrong_option_is_named(capture, options):
    assert options[0] in capture(CLEAN, *options, expect=2).stderr


def test_an_option_for_csv_is_not_ignored_in_silence(capture):
    assert "--quote has no effect" in capture('{"id":1}\n', "--quote", "none").stderr
