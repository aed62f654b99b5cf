"""What skipped rows and missing JSON members hide is counted or held, and never called the same."""

import pytest

from support.capture import Capture
from support.stream import Stream


@pytest.mark.parametrize(
    ("options", "withheld"), [([], 2), (["--delete-after", "2"], 0), (["--delete-after", "never"], 0)]
)
def test_a_report_counts_the_deletes_that_a_bad_row_withheld(snapcdc, options, withheld):
    capture = Capture(snapcdc, "--key", "id", "--bad-rows", "skip", *options)
    capture("id,v\n1,a\n2,b\n3,c\n")
    result = capture("id,v\n1,a\n,b\n")
    assert result.events == []
    assert ("2 not deleted" in result.stderr) == bool(withheld)
    assert [report["deletes_withheld"] for report in capture.status()["reports"]] == [0, withheld]


def test_so_does_a_report_of_run(snapcdc, kafka, name):
    kafka.create_topic(name)
    kafka.produce_snapshot(name, "whole", [{"id": 1}, {"id": 2}])
    kafka.produce_snapshot(name, "flawed", [{"id": 1}, {"id": None}])
    stream = Stream(snapcdc, kafka, name)
    stream.run("--bad-rows", "skip")
    assert [report["deletes_withheld"] for report in stream.reports()] == [0, 1]


@pytest.mark.parametrize(
    ("old", "new", "options", "status"),
    [
        pytest.param("1,1\n2,2\n,3", "1,1\n,3", "", 3, id="a delete is withheld"),
        pytest.param("1,1\n2,2", "1,1\n2,x", "", 3, id="a row went bad"),
        pytest.param("1,1\n2,x", "1,1", "", 3, id="a bad row went"),
        pytest.param("1,1", "1,1\n2,x", "", 3, id="a bad row came"),
        pytest.param("1,1\n2,x", "1,1\n2,y", "", 3, id="a bad row changed"),
        pytest.param("1,1\n2,x\n,3", ",3\n2,x\n1,1", "", 0, id="the same bad rows"),
        pytest.param("1,1\n2,x", "1,2\n2,y", "", 1, id="a good row changed too"),
        pytest.param("1,1\n2,2", "1,1", "--delete-after 2", 1, id="a delete is put off"),
        pytest.param("1,1\n2,2", "1,1", "--delete-after never", 0, id="a partial extract"),
    ],
)
def test_diff_calls_files_the_same_only_if_it_knows(snapcdc, tmp_path, old, new, options, status):
    (tmp_path / "old.csv").write_text(f"id,n\n{old}\n")
    (tmp_path / "new.csv").write_text(f"id,n\n{new}\n")
    rules = ["--key", "id", "--type", "n=number", "--bad-rows", "skip", *options.split()]
    said = snapcdc("diff", "old.csv", "new.csv", *rules, "--exit-code", expect=status).stderr
    assert ("cannot be called the same" in said) == (status == 3)


WHOLE = [{"id": 1, "email": "x", "n": 1}, {"id": 2, "email": "y", "n": 1}]
WITHOUT = [{"id": 1, "n": 1}, {"id": 2, "n": 1}]


@pytest.mark.parametrize(
    ("rows", "options", "status"),
    [
        (WITHOUT, "", 0),
        (WITHOUT, "--lost-columns hold", 4),
        (WITHOUT, "--lost-columns hold --ignore email", 0),
        ([WITHOUT[0], {"id": 2, "n": 1, "email": None}], "--lost-columns hold", 0),
    ],
)
def test_json_that_lost_a_column_is_held_when_asked(snapcdc, rows, options, status):
    capture = Capture(snapcdc, "--key", "id", *options.split())
    capture(WHOLE)
    assert ("column email is missing" in capture(rows, expect=status).stderr) == bool(status)


def test_json_that_lost_a_column_is_held_on_kafka_and_can_be_approved(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--lost-columns", "hold")
    stream.send("whole", WHOLE)
    stream.send("without", WITHOUT)
    assert "column email is missing" in stream.run(expect=4).stderr
    stream.control("approve", "--yes", "--wait", "0s")
    stream.run()
    stream.assert_history({"whole": WHOLE, "without": WITHOUT})
