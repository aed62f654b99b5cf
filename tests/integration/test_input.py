"""Files, pipes and commands as input, through `capture` and `diff`. The unit tests have the dialects."""

import gzip
import json
import os
import resource
import subprocess
import threading

import pytest
import zstandard

MIB = 1024 * 1024
ROWS = [{"id": "1", "name": "Zoë", "note": 'a, "b"\nc'}, {"id": "2", "name": "Ada", "note": "x"}]
CSV = 'id,name,note\n1,Zoë,"a, ""b""\nc"\n2,Ada,x\n'.encode()
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
ARRAY = json.dumps(ROWS, indent=2).encode()


def zstd(data):
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


def rows_of(result):
    return sorted((event["after"] for event in result.events), key=lambda row: int(row["id"]))


@pytest.mark.parametrize(
    ("data", "options"),
    [
        pytest.param(CSV, [], id="csv"),
        pytest.param(JSONL, [], id="lines"),
        pytest.param(ARRAY, [], id="array"),
        pytest.param(b"".join(json.dumps(row, indent=1).encode() for row in ROWS), [], id="pretty objects"),
        pytest.param(
            b"".join(json.dumps({"data": {"items": [row]}, "more": True}).encode() for row in ROWS),
            ["--rows-at", "data.items"],
            id="pages",
        ),
        pytest.param(CSV.split(b"\n", 1)[1], ["--columns", "id,name,note"], id="no header"),
        pytest.param(gzip.compress(CSV[:20]) + gzip.compress(CSV[20:]) + bytes(9), [], id="gzip members"),
        pytest.param(zstd(ARRAY[:20]) + zstd(ARRAY[20:]), [], id="zstd frames"),
        pytest.param(gzip.compress(CSV.decode().encode("utf-16")), ["--encoding", "utf-16"], id="gzip of UTF-16"),
    ],
)
def test_content_decides_the_format(load, save, data, options):
    assert rows_of(load(save(data), *options)) == ROWS
    assert rows_of(load("-", *options, input=data)) == ROWS


def test_parts_have_their_own_headers_and_formats(snapcdc, load, save):
    parts = [
        save(b"Export\r\nNAME;ID\r\nAda;2\r\n", "b.csv"),
        save(b"", "empty.csv"),
        save(gzip.compress(b"id,name\n1,Zo\n"), "a.csv.gz"),
    ]
    snapcdc("capture", save(b"id,name\n1,Zo\n2,Ada\n"), "--key", "id", "--state", "state")
    assert snapcdc("capture", *parts, "--key", "id", "--state", "state").events == []
    assert rows_of(load(save(b"id\n1\n"), save(b'[{"id":"2"}]', "c.json"))) == [{"id": "1"}, {"id": "2"}]


def test_more_parts_than_may_be_open_at_once(binary, save, tmp_path):
    parts = [save(f"id,v\n{number},a\n".encode(), f"part{number}") for number in range(300)]
    done = subprocess.run(
        [binary, "capture", *parts, "--key", "id", "--state", "state"],
        cwd=tmp_path,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
        capture_output=True,
        check=True,
    )
    assert sorted(int(json.loads(line)["after"]["id"]) for line in done.stdout.splitlines()) == list(range(300))


def test_a_named_pipe(load, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(CSV,), daemon=True).start()
    assert rows_of(load("pipe")) == ROWS


def test_a_command_must_succeed(load, save):
    assert rows_of(load("--exec", f"cat {save(CSV)}")) == ROWS
    failed = load("--exec", "cat input; exit 7 # password=swordfish", expect=3)
    assert failed.events == []
    assert "status 7" in failed.stderr
    assert "swordfish" not in failed.stderr


@pytest.mark.parametrize(
    ("args", "says"),
    [
        (["input", "missing.csv"], "cannot open missing.csv"),
        (["."], "directory"),
        (["-", "-"], "only once"),
        (["input", "--encoding", "klingon"], "--encoding"),
        (["input", "--columns", "id,ID"], "repeated"),
    ],
)
def test_mistakes_in_the_command_are_usage_errors(load, save, args, says):
    save(CSV)
    assert says in load(*args, expect=2).stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstd])
def test_rows_across_many_batches_agree_in_every_layout(snapcdc, load, save, pack):
    rows = [
        {"id": str(n), "v": f'é"{n}\r\n,' * (n % 7 + 1), "w": "w" * (700_000 if n == 5000 else 9)} for n in range(9000)
    ]
    table = "id,v,w\r\n" + "".join('{id},"{}",{w}\r\n'.format(row["v"].replace('"', '""'), **row) for row in rows)
    assert rows_of(load(save(pack(table.encode()), "old"))) == rows
    rows[8000]["v"] = "changed"
    for text in json.dumps(rows), "\n".join(map(json.dumps, rows)):
        changes = snapcdc("diff", "old", save(pack(text.encode())), "--key", "id").events
        assert [(event["op"], event["after"]) for event in changes] == [("changed", rows[8000])]


@pytest.mark.parametrize(
    ("head", "row", "bad", "place"),
    [
        ("Title\nid,v\n", '{},"a\nb"\n', "x,y,z\n", "input line 80003"),
        ("", '{{"id":{}}}\n\n', "{]\n", "input line 80001"),
    ],
)
def test_a_bad_row_is_placed_by_its_line(load, save, head, row, bad, place):
    text = head + "".join(map(row.format, range(40_000))) + bad
    assert place in load(save(text.encode()), expect=3).stderr


SMALL = b'[{"id":1,"v":"]"},{"id":2}]'


@pytest.mark.parametrize(
    ("data", "shortest"),
    [
        pytest.param(SMALL, 1, id="array"),
        pytest.param(gzip.compress(SMALL), 2, id="gzip"),
        pytest.param(zstd(SMALL), 4, id="zstd"),
    ],
)
def test_a_cut_at_any_byte_is_rejected(load, save, data, shortest):
    for size in range(shortest, len(data)):
        result = load(save(data[:size]), "--bad-rows", "skip", expect=3)
        assert "cut short" in result.stderr
        assert result.events == []


@pytest.mark.parametrize("lines", [["id,v,w", '1,"a\n,b","é"', '2,é,"y"'], ['{"id":"0"}', '{"id":"1","v":["é}"]}']])
def test_a_cut_inside_a_line_is_rejected(load, save, lines):
    whole, last = "\n".join(lines[:-1]).encode() + b"\n", lines[-1].encode()
    for size in range(1, len(last)):
        # Just after the last separator, a cut row looks like one whose last cell is empty.
        invisible = last[:size] == "2,é,".encode()
        load(save(whole + last[:size]), "--bad-rows", "skip", expect=0 if invisible else 3)


@pytest.mark.parametrize("pack", [gzip.compress, zstd])
def test_damaged_compressed_data_is_rejected(load, save, pack):
    data = pack(CSV)
    assert "damaged" in load(save(data[:-1] + bytes([data[-1] ^ 1])), expect=3).stderr
    assert "damaged" in load(save(data + b"more bytes"), expect=3).stderr


@pytest.mark.parametrize(
    ("command", "says"),
    [
        pytest.param("echo id,v; tr '\\0' x </dev/zero", "16 MiB", id="endless CSV row"),
        pytest.param("printf 'id,v\\n1,\"'; yes", "16 MiB", id="endless quote"),
        pytest.param("tr '\\0' x </dev/zero", "16 MiB", id="endless header"),
        pytest.param("yes ,", "10,000 lines", id="endless blank lines"),
        pytest.param("(printf '{\"v\":\"'; tr '\\0' x </dev/zero) | gzip -1", "16 MiB", id="gzip bomb"),
        pytest.param("tr '\\0' '[' </dev/zero", "16 MiB", id="endless brackets"),
        pytest.param("printf id,; seq -s, 16384", "16,384", id="wide header"),
        pytest.param(
            "printf '{'; seq -f '\"%g\":1,' 16384 | tr -d '\\n'; echo '\"id\":1}'", "16,384", id="wide object"
        ),
        pytest.param('printf \'{"id":1,"v":%s}\' ' + "[" * 5000 + "]" * 5000, "64", id="deep row"),
        pytest.param(
            "printf '{\"id\":1,\"v\":['; yes 1e400, | head -n 2000000 | tr -d '\\n'; echo '1]}'",
            "16 MiB",
            id="numbers that grow",
        ),
        pytest.param("printf '\\050\\265\\057\\375\\000\\240\\000\\000\\000'", "128 MiB", id="huge zstd window"),
    ],
)
@pytest.mark.unsanitized(reason="ASan cannot start under a memory limit")
def test_input_past_a_limit_is_refused_with_little_memory(capped, command, says):
    done = capped(command)
    assert (done.returncode, done.stdout) == (3, ""), done.stderr
    assert says in done.stderr


def test_input_at_the_limits_is_read(load, save):
    wide = ["id", *(f"c{n}" for n in range(16_383))]
    assert len(load(save(f"{','.join(wide)}\n1{','.join(wide)}\n".encode())).events[0]["after"]) == 16_384
    assert len(load(save(b"id,v\r\n1," + b"x" * (16 * MIB - 2) + b"\r\n")).events[0]["after"]["v"]) == 16 * MIB - 2
    assert "16 MiB" in load(save(b"id,v\n1," + b"x" * (16 * MIB - 1) + b"\n"), expect=3).stderr
    assert len(load(save(b'{"id":1,"v":' + b"[" * 63 + b"]" * 63 + b"}")).events) == 1


@pytest.mark.unsanitized(reason="ASan cannot start under a memory limit")
def test_a_member_beside_the_rows_may_be_larger_than_memory(capped):
    done = capped(
        """printf '{"log":"'; head -c 420M /dev/zero | tr '\\0' x; echo '","rows":[{"id":1}]}'""", "--rows-at", "rows"
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["after"] == {"id": 1}


@pytest.mark.parametrize(
    ("bad", "deleted"),
    [
        pytest.param('{"v":1,"v":2,"id":2}', [3], id="another member repeats"),
        pytest.param('{"id":2,"id":3}', [], id="the key repeats"),
        pytest.param('{"id":2,"v":}', [], id="broken"),
    ],
)
def test_a_skipped_row_is_never_deleted(snapcdc, save, bad, deleted):
    old = save(b'{"id":1}\n{"id":2}\n{"id":3}\n', "old")
    events = snapcdc("diff", old, save(f'{{"id":1}}\n{bad}\n'.encode()), "--key", "id", "--bad-rows", "skip").events
    assert [event["key"]["id"] for event in events] == deleted


def test_typed_columns_read_the_same_from_another_country(snapcdc, load, save):
    types = ["--type", "pay=number,since=date,active=boolean"]
    old = save(b'{"id":"1","pay":1234,"since":"2024-04-03","active":true}\n', "old")
    new = save("id;pay;since;active\n1;1.234 €;03/04/2024;YES\n".encode())
    settled = ["--decimal-mark", ",", "--date-format", "%d/%m/%Y"]
    assert snapcdc("diff", old, new, "--key", "id", *types, *settled).events == []
    assert "--decimal-mark" in load(new, *types, expect=3).stderr
    refused = load(new, *types, "--decimal-mark", ",", expect=3).stderr
    assert all(words in refused for words in ("input line 2", "since", "--date-format"))


def test_a_point_is_ambiguous_beside_decimal_commas(load, save):
    typed = ["--type", "pay=number"]
    assert "--decimal-mark" in load(save(b"id\tpay\n1\t12.000\n2\t17,25\n"), *typed, expect=3).stderr
    rows = rows_of(load(save(b"id\tpay\n1\t12.000\n2\t17.25\n"), *typed))
    assert [row["pay"] for row in rows] == [12, 17.25]
