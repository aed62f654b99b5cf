"""Rows of many megabytes, on many threads."""

import io

import fastavro
import pytest

from support import json_lines, model, write_csv, write_jsonl
from support.binary import PRINT_PEAK_KIB


@pytest.mark.unsanitized(reason="ASan keeps freed memory")
@pytest.mark.slow
def test_threads_do_not_each_keep_a_large_row(snapcdc, tmp_path):
    """There are enough keys for the merge to use threads too."""
    old, new = (
        [{"id": str(n), "v": "x" if n % 500 else letter * 3_000_000} for n in range(6000)] for letter in ("a", "b")
    )
    files = write_csv(tmp_path / "old", old), write_csv(tmp_path / "new", new)
    options = ("--key", "id", "--threads", 16, "--output", "events")
    assert int(snapcdc("diff", *files, *options, prefix=PRINT_PEAK_KIB).stdout) < 100 * 1024
    events = json_lines((tmp_path / "events").read_text())
    assert model.replay(events, model.table_of(old, "id")) == model.table_of(new, "id")


def test_a_long_array_keeps_its_order_and_large_duplicates_are_settled(snapcdc, tmp_path):
    first, last = ({"id": 1, "v": [[start, *range(140_000)], *range(70_000)]} for start in (-1, -2))
    files = write_jsonl(tmp_path / "old", [first]), write_jsonl(tmp_path / "new", [first, last])
    [event] = snapcdc("diff", *files, "--key", "id", "--duplicates", "last", "--threads", 16).events
    assert (event["before"], event["after"]) == (first, last)
    assert "line 2: duplicate key" in snapcdc("diff", *files, "--key", "id", expect=3).stderr


def test_large_avro_events_keep_their_place_among_small_ones(snapcdc, tmp_path):
    rows = [{"id": n, "v": "x" * (1 if n % 7 else 1_100_000)} for n in range(20)]
    command = ("diff", write_jsonl(tmp_path / "old", rows[:1]), write_jsonl(tmp_path / "new", rows), "--key", "id")
    events = fastavro.reader(io.BytesIO(snapcdc(*command, "-f", "avro").output))
    assert [event["after"] for event in events] == [event["after"] for event in snapcdc(*command).events]
