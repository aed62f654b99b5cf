"""Skipping rows whose bytes are known must never change a result. The plain path is the reference."""

import csv
import gzip
import io
import json
import random
import re
import shutil

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import json_lines, write_jsonl
from support.capture import Capture, brief, numbered
from support.stream import Stream

TIMES = ("started_ms", "finished_ms", "duration_ms")
TEXTS = ["a", "b", "x, y", 'say "hi"', "two\nlines", "é", "\r\n", "7", None]
ODD_VALUES = [True, 1.5, 10**20, "text", [1], {"deep": 1}, None, 3]
OPTIONS = [
    ["--keep", "rows"],
    ["--hash", "xxh128"],
    ["--delete-after", 2],
    ["--duplicates", "first"],
    ["--duplicates", "max:n"],
    ["--bad-rows", "skip", "--dead-letter", "dead"],
    ["--ignore", "text"],
    ["--type", "n=number"],
    ["--normalize", "text=lower"],
    ["--where", "n < 90"],
    ["--drop", "odd"],
    ["--max-changes", "50%"],
]


def skipped(result):
    return sum(map(int, re.findall(r"(\d+) unchanged rows were not decoded", result.stderr)))


class Table:
    """Rows that change a little from day to day. A row's `spelling` changes its bytes and not its values."""

    def __init__(self, rng):
        self.rng = rng
        self.padding = "p" * rng.choice([0, 0, 1500])  # enough for several batches
        self.next_id = 0
        self.rows = [self.new_row() for _ in range(400)]
        self.gone = []
        self.columns = ["id", "n", "text", "pad", "odd"]

    def new_row(self):
        self.next_id += 1
        values = {"id": self.next_id, "n": self.rng.randrange(100), "text": self.rng.choice(TEXTS), "pad": self.padding}
        return values | {"spelling": 0, "odd": 1}

    def advance(self):
        rng, rows = self.rng, self.rows
        rows[:] = [row for row in rows if not row.get("fleeting")]
        for _ in range(rng.randrange(12)):
            row = rng.choice(rows)
            match rng.randrange(7):
                case 0:
                    rows.insert(rng.randrange(len(rows)), self.new_row())
                case 1:
                    self.gone.append(rows.pop(rows.index(row)))
                case 2 if self.gone:
                    rows.append(self.gone.pop())
                case 3:
                    row["spelling"] ^= 1
                case _:
                    row["n"] = rng.randrange(100)
        row = rng.choice(rows)
        match rng.randrange(12):
            case 0:
                rows.insert(rng.randrange(len(rows)), row | {"fleeting": True})
            case 1:
                rows.insert(rng.randrange(len(rows)), row | {"n": 101, "fleeting": rng.random() < 0.7})
            case 2:
                rows.insert(rng.randrange(len(rows)), row | {"fault": rng.randrange(1, 4), "fleeting": True})
            case 3 | 4:
                row[rng.choice(["odd", "rare"])] = rng.choice(ODD_VALUES)
            case 5:
                self.gone += [row for row in rows if row["odd"] != 1 or "rare" in row]
                rows[:] = [row for row in rows if row["odd"] == 1 and "rare" not in row]
            case 6:
                rng.shuffle(rows)
            case 7:  # the same bytes under other names
                self.columns[2], self.columns[3] = self.columns[3], self.columns[2]

    def values(self):
        names = ["id", "n", "text", "pad", "odd"]
        return [[row["id"], row["n"], *(row[name] and str(row[name]) for name in names[2:])] for row in self.rows]

    def as_csv(self, ending="\n", **dialect):
        out = io.StringIO()
        csv.writer(out, lineterminator=ending, **dialect).writerow(self.columns)
        for row, cells in zip(self.rows, self.values(), strict=True):
            quoting = csv.QUOTE_ALL if row["spelling"] else csv.QUOTE_MINIMAL
            faulty = [cells, [*cells, "extra"], cells[:-1], ["", *cells[1:]]][row.get("fault", 0)]
            csv.writer(out, lineterminator=ending, quoting=quoting, **dialect).writerow(faulty)
            out.write(ending * (row["id"] % 50 == 0))
        return out.getvalue().encode()

    def objects(self):
        for row in self.rows:
            members = {name: row[name] for name in [*self.columns, "rare"] if name in row}
            text = json.dumps(members, separators=(", ", ": ") if row["spelling"] else (",", ":"))
            faults = ['"twice":1,"twice":2}', '"id":null}', '"n":]}']
            yield f"{text[:-1]},{faults[row['fault'] - 1]}" if row.get("fault") else text

    def as_avro(self):
        types = ["long", "long", *[["null", "string"]] * 3]
        fields = [{"name": name, "type": kind} for name, kind in zip(self.columns, types, strict=True)]
        out = io.BytesIO()
        records = [dict(zip(self.columns, cells, strict=True)) for cells in self.values()]
        fastavro.writer(out, {"type": "record", "name": "row", "fields": fields}, records)
        return out.getvalue()

    def as_parquet(self):
        out = io.BytesIO()
        columns = [[cell or None for cell in cells] for cells in zip(*self.values(), strict=True)]
        types = [pa.int64(), pa.int64(), *[pa.string()] * 3]
        arrays = [pa.array(column, kind) for column, kind in zip(columns, types, strict=True)]
        pq.write_table(pa.table(arrays, names=self.columns), out)
        return out.getvalue()


FORMATS = {
    "csv": Table.as_csv,
    "crlf.csv": lambda table: table.as_csv("\r\n", delimiter=";"),
    "csv.gz": lambda table: gzip.compress(table.as_csv(), 1),
    "jsonl": lambda table: "".join(f"{text}\n" for text in table.objects()).encode(),
    "json": lambda table: f"[{','.join(table.objects())}]".encode(),
    "avro": Table.as_avro,
    "parquet": Table.as_parquet,
}


def observe(snapcdc, *arguments):
    """Returns all that a user can see of a run, and how many rows it skipped."""
    files = [snapcdc.directory / name for name in ("report", "dead")]
    result = snapcdc(*arguments, "--report", "report", "--log-level", "debug", expect=None)
    reports, letters = (json_lines(file.read_text()) if file.exists() else [] for file in files)
    for file in files:
        file.unlink(missing_ok=True)
    reports = [{name: value for name, value in report.items() if name not in TIMES} for report in reports]
    said = [re.sub(r" in [\d.]+ m?s", "", line) for line in result.stderr.splitlines() if "debug" not in line]
    assert result.returncode in (0, 2, 3, 4), result.stderr
    return (result.returncode, said, reports, result.stdout, letters), skipped(result)


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_a_rejected_snapshot_counts_its_rows_up_to_the_bad_one(snapcdc, threads):
    rows = [f"{n},{'v' * 50}\n" for n in range(60_000)]
    (snapcdc.directory / "good.csv").write_text("".join(["id,v\n", *rows]))
    snapcdc("capture", "good.csv", "--key", "id", "--state", "s", "--output", "/dev/null")
    rows[18_999] = "one,cell,too many\n"
    (snapcdc.directory / "bad.csv").write_text("".join(["id,v\n", *rows]))
    for skip in ([], ["--skip-unchanged", "off"]):
        seen, _ = observe(snapcdc, "capture", "bad.csv", "--key", "id", "--state", "s", "--threads", threads, *skip)
        assert [(report["status"], report["rows"]) for report in seen[2]] == [("rejected", 19_000)]


def run_history(snapcdc, kind, seed):
    rng = random.Random(f"{kind} {seed}")
    table = Table(rng)
    options = ["--key", "id", *(word for option in rng.sample(OPTIONS, rng.randrange(4)) for word in option)]
    skips = 0
    for day in range(8):
        (snapcdc.directory / f"{day}.{kind}").write_bytes(FORMATS[kind](table))
        table.advance()
        common = [*options, "--id", day, "--as-of", f"2026-01-0{day + 1}", *["--null", "b"] * (rng.random() < 0.1)]
        commands = [lambda mode, day=day: ["capture", f"{day}.{kind}", "--state", mode]]
        if day % 3 == 1 and not {"--keep", "--delete-after"} & set(options):
            commands.append(lambda _, day=day: ["diff", f"{day - 1}.{kind}", f"{day}.{kind}"])
        for command in commands:
            plain, none = observe(snapcdc, *command("off"), *common, "--skip-unchanged", "off", "--threads", 1)
            quick, some = observe(snapcdc, *command("on"), *common, "--threads", rng.choice([1, 2, 4]))
            assert (quick, none) == (plain, 0), f"{command('on')} {common}"
            skips += some
        if rng.random() < 0.1:
            reset = rng.choice(["--resync", "--refill", "--baseline"])
            for mode in ("on", "off"):
                snapcdc("reset", reset, "--yes", "--state", mode)
    on, off = (snapcdc("state", "export", "--state", mode).stdout for mode in ("on", "off"))
    assert on == off
    for mode in ("on", "off"):
        shutil.rmtree(snapcdc.directory / mode)
    return skips


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 40), marks=pytest.mark.slow)], ids=["few", "many"])
def test_random_histories_give_the_same_results(snapcdc, kind, seeds):
    assert sum(run_history(snapcdc, kind, seed) for seed in seeds) > 400


@pytest.fixture
def capture(snapcdc):
    return Capture(snapcdc, "--key", "id", "--log-level", "debug")


def test_a_duplicate_of_a_skipped_row_is_named_with_both_places(capture):
    capture(numbered(500))
    for extra in ({"id": 400, "v": "a"}, {"id": 400, "v": "b"}):
        result = capture([*numbered(500), extra], expect=3)
        assert 'extract line 501: duplicate key {"id":400}, also at extract line 401' in result.stderr


def test_a_respelt_row_is_skipped_from_the_next_snapshot_on(capture):
    capture(numbered(500))
    respelt = [*numbered(400), *({"v": "a", "id": number} for number in range(400, 500))]
    first, second = capture(respelt), capture(respelt)
    assert (first.events, second.events, skipped(second) - skipped(first)) == ([], [], 100)


def test_a_row_that_changes_back_is_an_event(snapcdc, capture):
    capture(numbered(500))
    capture([*numbered(499), {"id": 499, "v": "b"}], "--skip-unchanged", "off")
    assert brief(capture(numbered(500)).events) == ["changed 499"]


def test_a_column_that_only_an_unchanged_row_has_is_not_lost(capture):
    rows = [*numbered(500), {"id": 500, "rare": 1}, {"id": 501, "rare": 1}]
    capture(rows)
    capture([*numbered(500), rows[-1]])
    assert capture.status()["reports"][-1]["columns_removed"] == []


def test_rows_respelt_in_every_snapshot_are_refreshed_once_they_settle(capture):
    def rows(stamp):
        return "id,stamp\n" + "".join(f"{number},{stamp}\n" for number in range(20000))

    skips = [skipped(capture(rows(stamp), "--ignore", "stamp")) for stamp in "abccc"]
    assert skips[:3] == [0, 0, 0]
    assert 200 < skips[3] < 400 < 19900 < skips[4]


def test_a_masked_stream_stores_no_fingerprint(snapcdc, tmp_path):
    write_jsonl(tmp_path / "rows", numbered(500))
    for mode in ("on", "off"):
        options = ("--key", "id", "--mask", "v=redact", "--state", mode, "--skip-unchanged", mode, "--id", "a")
        snapcdc("capture", "rows", *options)
    on, off = (snapcdc("state", "backup", "--state", mode).output for mode in ("on", "off"))
    assert len(on) == len(off)


def test_a_worker_skips_rows_and_reads_the_topic_again_for_a_duplicate(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--duplicates", "first", "--log-level", "debug")
    changed = [*numbered(2999), {"id": 2999, "v": "b"}]
    stream.send("first", numbered(3000))
    stream.send("second", changed)
    stream.send("third", [*changed, {"id": 2000, "v": "loses"}], "--duplicates", "first")
    result = stream.run()
    assert skipped(result) > 2500
    assert "reading the snapshot again" in result.stderr
    counts = [(report["new"], report["changed"], report["duplicates"]) for report in stream.reports()]
    assert counts == [(3000, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert len(kafka.read(stream.state_topic)) == 3001 + 3
