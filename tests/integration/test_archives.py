"""zip, tar, bzip2 and xz, and the formats that are named as not supported."""

import bz2
import gzip
import io
import lzma
import random
import sqlite3
import tarfile
import zipfile

import pytest

from support.files import MIB, stating_size, zipped

FIRST = b'id,v\n1,"a, b"\n2,c\n'
SECOND = b'{"id":"3","v":"d"}\n'
ROWS = [{"id": "1", "v": "a, b"}, {"id": "2", "v": "c"}, {"id": "3", "v": "d"}]
PARTS = {"out/": b"", "out/größe.csv": FIRST, "out/more.jsonl.gz": gzip.compress(SECOND)}
LITTER = {"__MACOSX/out/x": b"\0\5", "out/._a.csv": b"\0\5\26\7", "out/.DS_Store": b"\0\0\0\1", "README.txt": b"Hello"}


def tarred(members, form=tarfile.PAX_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w", format=form) as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.type = len(data), tarfile.DIRTYPE if name.endswith("/") else tarfile.REGTYPE
            archive.addfile(info, io.BytesIO(data))
    return out.getvalue()


PACKERS = {
    "zip": zipped,
    "stored zip": lambda members: zipped(members, zipfile.ZIP_STORED),
    "zip of bzip2": lambda members: zipped(members, zipfile.ZIP_BZIP2),
    "tar": tarred,
    "GNU tar": lambda members: tarred(members, tarfile.GNU_FORMAT),
    "tar.gz": lambda members: gzip.compress(tarred(members)),
    "tar.bz2": lambda members: bz2.compress(tarred(members)),
    "tar.xz": lambda members: lzma.compress(tarred(members)),
    "zip in a tar": lambda members: tarred({"inner.zip": zipped(members)}),
}


@pytest.mark.parametrize("kind", PACKERS)
def test_each_data_file_is_a_part(read, kind):
    assert read(PACKERS[kind](PARTS | LITTER)) == ROWS


@pytest.mark.parametrize("command", ["cat input", "tar --format=v7 -cf - a.csv b.json"])
def test_an_archive_from_a_command(load, save, command):
    save(zipped(PARTS)), save(FIRST, "a.csv"), save(SECOND, "b.json")
    assert len(load("--exec", command).events) == 3
    assert "status 7" in load("--exec", f"{command}; exit 7", expect=3).stderr


def test_zip64_and_a_comment(read, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)
    assert read(zipped(PARTS)[:-2] + b"\5\0notes") == ROWS


def test_diff_and_send_read_archives(snapcdc, save, kafka, name):
    old, new = save(zipped(PARTS), "old"), save(lzma.compress(FIRST), "new")
    assert [event["op"] for event in snapcdc("diff", old, new, "-k", "id").events] == ["deleted"]
    snapcdc("send", old, "-b", kafka.address, "-t", name)
    done = snapcdc("run", "--once", "--dry-run", "-b", kafka.address, "-t", name, "-k", "id", "--state", "state")
    assert sorted((event["after"] for event in done.events), key=lambda row: row["id"]) == ROWS


def test_members_chooses_among_tables(read, refusal):
    data = zipped(PARTS | {"out/notes.pdf": b"%PDF-1.4"})
    assert "input:out/notes.pdf is a PDF" in refusal(data)
    assert read(data, "--members", "*.CSV,out/more.*") == ROWS
    assert "no data file that matches --members" in refusal(data, "--members", "*.tsv")


def test_a_bad_row_is_placed_in_its_member(refusal):
    assert "input:b.csv line 3: 3 cells" in refusal(zipped({"a.csv": FIRST, "b.csv": b"id,v\n3,a\n4,b,c\n"}))


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_joined_streams_are_one(read, pack):
    assert read(pack(FIRST[:9]) + pack(b"") + pack(FIRST[9:]) + bytes(8)) == ROWS[:2]


def test_a_header_may_start_as_bzip2_does(read):
    assert read("BZh9,id\nx,1\n") == [{"BZh9": "x", "id": "1"}]


@pytest.mark.parametrize("kind", ["stored zip", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_a_cut_is_rejected(refusal, kind):
    inner = zipped({"b.json": SECOND}, zipfile.ZIP_STORED)
    data = PACKERS[kind]({"a.csv": FIRST, "inner.zip": inner, "c.csv": b"id,v\n4,e\n"})
    cuts = [len(data) - 1, len(data) - 30, *random.Random(1).sample(range(20, min(len(data), 6000)), 6)]
    if kind == "tar":
        cuts = [*range(512, 4096, 512), 700, len(data) - 30]
    if kind == "stored zip":
        cuts.append(data.index(inner) + len(inner))
    for size in cuts:
        assert "cut short" in refusal(data[:size], "--bad-rows", "skip"), size


def zeroed_second_header():
    data = tarred({"a.csv": FIRST, "b.json": SECOND})
    return data[:1024] + bytes(512) + data[1536:]


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def with_link():
    info, out = tarfile.TarInfo("b.csv"), io.BytesIO()
    info.type, info.linkname = tarfile.SYMTYPE, "elsewhere.csv"
    with tarfile.open(fileobj=out, mode="w") as archive:
        archive.addfile(info)
    return out.getvalue()


def flagged_as_encrypted():
    data = zipped({"a.csv": FIRST})
    return flipped(flipped(data, 6), data.index(b"PK\1\2") + 8)


def nested(depth):
    return zipped({"inner": nested(depth - 1)}) if depth else FIRST


@pytest.mark.parametrize(
    ("data", "says"),
    [
        pytest.param(zipped({"a.csv": FIRST}, zipfile.ZIP_STORED).replace(b"2,c", b"2,x"), "CRC", id="zip checksum"),
        pytest.param(zipped({"a.csv": FIRST}) + zipped({"b.json": SECOND}), "joined", id="two zips"),
        pytest.param(tarred({"a.csv": FIRST}) + tarred({"b.json": SECOND}), "data follows", id="two tars"),
        pytest.param(zeroed_second_header(), "data follows", id="zeroed tar header"),
        pytest.param(flipped(tarred({"a.csv": FIRST, "b.json": SECOND}), 1024), "damaged", id="tar header"),
        pytest.param(flipped(lzma.compress(FIRST), 30), "xz data is damaged", id="xz"),
        pytest.param(flipped(bz2.compress(FIRST), 11), "bzip2 data is damaged", id="bzip2"),
        pytest.param(with_link(), "is a link", id="link"),
        pytest.param(flagged_as_encrypted(), "encrypted", id="password"),
        pytest.param(zipped({}), "empty zip", id="no member"),
        pytest.param(zipped(LITTER), "no data file", id="only metadata"),
        pytest.param(nested(5), "limit of 4 archives", id="nested"),
    ],
)
def test_an_unsound_archive_is_rejected(refusal, data, says):
    assert says in refusal(data, "--bad-rows", "skip")


@pytest.mark.parametrize("name", ["a.zip", "a.xlsx", "a.csv.xz", "a.xml"])
def test_an_empty_file_of_a_kind_that_is_never_empty(refusal, name):
    assert "it has no bytes" in refusal(b"", name=name)


def endless_tar(pack):
    """Its one member is 5 GiB of zeros, which are skipped as metadata and still count."""
    info = tarfile.TarInfo(".DS_Store")
    info.size = 5000 * MIB
    return pack(info.tobuf()) + pack(bytes(MIB)) * 5000


@pytest.mark.parametrize(
    ("make", "says"),
    [
        pytest.param(lambda: stating_size(zipped({"a.csv": FIRST}), 4 * 10**9), "200 times", id="zip"),
        pytest.param(lambda: stating_size(zipped({"a.csv": FIRST * 9}), 20), "damaged", id="zip that lies"),
        pytest.param(lambda: endless_tar(lzma.compress), "200 times", id="xz"),
        pytest.param(
            lambda: zipped({"a.gz": endless_tar(gzip.compress)}),
            "200 times",
            id="gzip in zip",
        ),
    ],
)
@pytest.mark.unsanitized(reason="ASan cannot start under a memory limit")
def test_a_bomb_is_refused_with_little_memory(capped, save, make, says):
    done = capped(f"cat {save(make())}")
    assert (done.returncode, done.stdout) == (3, ""), done.stderr
    assert says in done.stderr


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(40), "an xls workbook"),
        (zipped({"mimetype": b"application/vnd.oasis.opendocument.spreadsheet", "content.xml": b"<a/>"}), "ods"),
        (zipped({"[Content_Types].xml": b"<a/>", "xl/workbook.bin": b"\1"}), "xlsb"),
        (zipped({"[Content_Types].xml": b"<a/>", "word/document.xml": b"<a/>"}), "Word"),
        (b"7z\xbc\xaf\x27\x1c\0\4", "a 7z archive"),
        (gzip.compress(b"%PDF-1.7\n%\xe2\xe3"), "a PDF document"),
        (b"\n<!DOCTYPE html>\n<html><body>Sign in<br>", "an HTML page"),
        (b"<table><tr><td>id</td></tr></table>", "an HTML table"),
        (b'<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet">', "Excel 2003"),
        (random.Random(2).randbytes(500), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unsupported_format_is_named(refusal, data, says):
    message = refusal(data)
    assert says in message and "not supported" in message and "--encoding" not in message


def test_a_database_file_gets_its_option(load, tmp_path):
    sqlite3.connect(tmp_path / "db").execute("create table t (id)").connection.close()
    assert "--source" in load("db", expect=3).stderr
