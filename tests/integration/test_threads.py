"""Work that threads share. `tests/run tsan` runs these under ThreadSanitizer."""

import gzip
import io
from urllib.request import urlopen

import fastavro
import psycopg
import pytest

from support import free_port, model, write_csv, write_jsonl
from support.stream import Stream

pytestmark = pytest.mark.threads

THREADS = ("--key", "id", "--threads", 4)


def table(count, changed_every=0, pad=40):
    return [
        {"id": str(n), "v": "new" if changed_every and n % changed_every == 0 else "old", "pad": "x" * (n % pad + 1)}
        for n in range(count)
    ]


@pytest.mark.parametrize("write", [write_csv, write_jsonl])
def test_a_copy_of_the_input_and_the_plan_move_to_disk_while_threads_fill_them(snapcdc, tmp_path, write):
    old, new = table(20000), table(21000, changed_every=2)
    for file, rows in (("old", old), ("new", new)):
        (tmp_path / f"{file}.gz").write_bytes(gzip.compress(write(tmp_path / file, rows).read_bytes(), 1))
    events = snapcdc("diff", "old.gz", "new.gz", *THREADS).events
    assert model.replay(events, model.table_of(old, "id")) == model.table_of(new, "id")


def test_items_spill_and_large_rows_take_turns(snapcdc, tmp_path):
    options = (*THREADS, "--state", "state", "--memory", "128MiB", "--keep", "rows")
    large = {1000: 200_000, 3000: 200_000, 5000: 600_000, 7000: 1_500_000}
    old, new = (
        [row | {"pad": "x" * large.get(number, 1)} for number, row in enumerate(table(9000, changed_every))]
        for changed_every in (0, 10)
    )
    assert model.replay(snapcdc("capture", write_csv(tmp_path / "1", old), *options).events) == model.table_of(
        old, "id"
    )
    events = snapcdc("capture", write_csv(tmp_path / "2", new), *options).events
    assert model.replay(events, model.table_of(old, "id")) == model.table_of(new, "id")


def test_threads_try_avro_events_side_by_side(snapcdc, tmp_path):
    files = write_jsonl(tmp_path / "old", table(9000)), write_jsonl(tmp_path / "new", table(9000, 3, pad=400))
    events = list(fastavro.reader(io.BytesIO(snapcdc("diff", *files, *THREADS, "-f", "avro").output)))
    expected = {new["id"]: new for old, new in zip(table(9000), table(9000, 3, pad=400), strict=True) if old != new}
    assert {event["after"]["id"]: event["after"] for event in events} == expected


def test_a_worker_publishes_several_streams_as_avro(snapcdc, kafka, registry, name, tmp_path):
    streams = [Stream(snapcdc, kafka, f"{name}{number}") for number in range(3)]
    for stream in streams:
        stream.send("s1", table(5000), "--threads", 4)
    (tmp_path / "conf").write_text("".join(f"[stream {stream.name}]\ntopic = {stream.name}\n" for stream in streams))
    options = ("-b", kafka.address, "--app", name, "--state", "state", "--registry", registry, "-f", "avro")
    snapcdc("run", "--once", "--config", "conf", *THREADS, *options)
    assert [report["new"] for report in kafka.reports(name, status="applied")] == [5000] * 3


def test_a_service_answers_probes_while_it_publishes_and_apply_reads_ahead(snapcdc, kafka, postgres, name):
    stream, address = Stream(snapcdc, kafka, name), f"127.0.0.1:{free_port()}"
    stream.send("s1", table(9000))
    worker = stream.serve("--threads", 4, "--http", address)
    stream.await_report(worker, "s1")
    stream.send("s2", table(9000, changed_every=3))

    def metrics_and_report():
        with urlopen(f"http://{address}/metrics") as answer:
            return answer.read() and stream.reports(snapshot="s2", status="applied")

    worker.wait_until(metrics_and_report)
    worker.stop()
    source = ("-b", kafka.address, "--topic", stream.output, "--once", "--memory", "64MiB")
    snapcdc("apply", *source, "--to", postgres, "--table", "t")
    with psycopg.connect(postgres) as database:
        assert dict(database.execute("SELECT v, count(*) FROM t GROUP BY v").fetchall()) == {"old": 6000, "new": 3000}
