"""The local state: damage, backups, and the formats that earlier releases stored."""

import random
import shutil
import sqlite3
import tarfile

import pytest

from support import ROOT, json_lines
from support.capture import Capture, brief, numbered


@pytest.fixture
def capture(snapcdc):
    """Two commits, so that LMDB has an older one to fall back on."""
    capture = Capture(snapcdc)
    capture(numbered(2000))
    capture(numbered(2001, start=1))
    return capture


@pytest.mark.parametrize("size", [0, 100, 4096, 8192, 40000, -4096])
def test_a_cut_state_is_refused(capture, size):
    data = capture.folder / "data.mdb"
    data.write_bytes(data.read_bytes()[:size])
    result = capture(numbered(2001, start=1), expect=5)
    assert "damaged" in result.stderr
    assert result.events == []


def test_a_missing_state_file_is_refused(capture):
    (capture.folder / "data.mdb").unlink()
    assert "gone" in capture(numbered(2001), expect=5).stderr


@pytest.mark.unsanitized(reason="LMDB overruns its copy of a page whose header is damaged; see docs/state.md")
@pytest.mark.slow
def test_a_flipped_bit_is_refused_or_harmless(capture, tmp_path):
    rng = random.Random(7)
    whole = (capture.folder / "data.mdb").read_bytes()
    shutil.copytree(capture.folder, tmp_path / "saved")
    heads = [
        page + offset for page in range(0, len(whole), 4096) for offset in range(160) if page < 8192 or offset < 24
    ]
    refused = 0
    for position in rng.sample(heads, 120) + rng.sample(range(len(whole)), 30):
        shutil.rmtree(capture.folder)
        shutil.copytree(tmp_path / "saved", capture.folder)
        flipped = bytearray(whole)
        flipped[position] ^= 1 << rng.randrange(8)
        (capture.folder / "data.mdb").write_bytes(flipped)
        result = capture(numbered(2001), expect=None)
        assert result.returncode in (0, 5), (position, result.stderr)
        assert brief(result.events) in ([["new 0"], []] if result.returncode else [["new 0"]]), position
        refused += result.returncode == 5
    assert refused > 30


def test_verify_finds_a_changed_byte(capture):
    assert "2000 keys" in capture.control("state", "verify").stderr
    data = capture.folder / "data.mdb"
    data.write_bytes(data.read_bytes().replace(b'{"id":1234}', b'{"id":1235}'))
    assert "damaged" in capture.control("state", "verify", expect=1).stderr
    capture.control("state", "backup", "--output", "backup", expect=5)


def test_a_damaged_leftover_plan_delivers_nothing(capture):
    capture(numbered(2001, "b"), "--output-exec", "false", expect=6)
    plan = capture.folder / "plan"
    plan.write_bytes(plan.read_bytes().replace(b'"id":1234', b'"id":1235'))
    assert capture(numbered(2001, "b"), expect=5).events == []


def test_export_lists_each_key(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--keep", "rows", "--delete-after", 3)
    hashes = {event["key"]["id"]: event["hash"] for event in capture(numbered(2)).events}
    capture(numbered(1))
    assert sorted(capture.control("state", "export").events, key=lambda entry: entry["absences"]) == [
        {"key": {"id": n}, "hash": hashes[n], "row": {"id": n, "v": "a"}, "absences": n} for n in (0, 1)
    ]


def test_a_restore_resyncs_unless_told_not_to(snapcdc, capture):
    backup = capture.control("state", "backup").output
    assert "--yes" in capture.control("state", "restore", input=backup, expect=2).stderr
    for state, options, count in [("a", (), 2000), ("b", ("--no-resync",), 0)]:
        restored = Capture(snapcdc, state=state)
        restored.control("state", "restore", *options, input=backup)
        assert len(restored(numbered(2001, start=1)).events) == count


def test_an_encrypted_backup_needs_its_key(snapcdc, capture, tmp_path):
    (tmp_path / "key").write_text("right\n")
    (tmp_path / "other").write_text("wrong\n")
    backup = capture.control("state", "backup", "--encryption-key-file", "key").output
    assert b'"id"' not in backup
    target = Capture(snapcdc, state="target")
    restore = ("state", "restore", "--no-resync", "--encryption-key-file")
    assert "--encryption-key-file" in target.control("state", "restore", input=backup, expect=2).stderr
    assert "another key" in target.control(*restore, "other", input=backup, expect=5).stderr
    target.control(*restore, "key", input=backup[:5000] + bytes([backup[5000] ^ 1]) + backup[5001:], expect=5)
    target.control(*restore, "key", input=capture.control("state", "backup").output, expect=2)
    target.control(*restore, "key", input=backup)
    assert target(numbered(2001, start=1)).events == []


def test_a_bad_backup_leaves_the_state_as_it_was(capture):
    backup = capture.control("state", "backup").output
    for bad in (b"", backup[:40], backup[:-24], backup[:-1], backup.replace(b'"id":1234', b'"id":1235')):
        capture.control("state", "restore", "--yes", input=bad, expect=5)
    assert "too new" in capture.control("state", "restore", input=backup[:15] + b"\x09" + backup[16:], expect=5).stderr
    assert capture(numbered(2001, start=1)).events == []


class TestStoredFormats:
    """Made from the snapshots below. A later release must open these files as they are."""

    OPTIONS = ("--key", "id", "--keep", "rows", "--delete-after", 2)
    FIRST, SECOND = "id,v\n1,a\n2,b\n3,c\n", "id,v\n1,z\n2,b\n"

    @pytest.fixture(autouse=True, params=[1, 2])
    def unpack(self, tmp_path, request):
        with tarfile.open(ROOT / f"tests/fixtures/capture-{request.param}.tar.gz") as archive:
            archive.extractall(tmp_path)

    def assert_second_was_applied(self, capture):
        [event] = capture(self.SECOND).events
        assert (event["op"], event["before"], event["seq"]) == ("deleted", {"id": "3", "v": "c"}, 3)

    def test_a_state(self, snapcdc):
        self.assert_second_was_applied(Capture(snapcdc, *self.OPTIONS, state="applied"))

    def test_a_state_that_takes_new_runs_and_is_compacted(self, snapcdc):
        capture = Capture(snapcdc, *self.OPTIONS, state="applied")
        for count in range(1, 7):
            events = capture(self.SECOND + "".join(f"n{number},x\n" for number in range(count))).events
            assert brief(events) == ["deleted 3"] * (count == 1) + [f"new n{count - 1}"]
            capture.control("state", "verify")

    def test_a_leftover_plan(self, snapcdc):
        events = Capture(snapcdc, *self.OPTIONS, state="unfinished")(self.SECOND).events
        assert [(event["op"], event["seq"]) for event in events] == [("changed", 2), ("deleted", 3)]

    def test_a_held_plan(self, snapcdc):
        events = Capture(snapcdc, state="held").control("approve", "empty").events
        assert brief(events) == ["deleted 1", "deleted 2", "deleted 3"]

    @pytest.mark.parametrize("backup", ["plain.backup", "encrypted.backup --encryption-key-file key"])
    def test_a_backup(self, snapcdc, backup):
        capture = Capture(snapcdc, *self.OPTIONS)
        capture.control("state", "restore", *backup.split(), "--no-resync")
        self.assert_second_was_applied(capture)

    @pytest.mark.parametrize("unpack", [1], indirect=True)
    def test_a_change_log(self, snapcdc, tmp_path):
        Capture(snapcdc, *self.OPTIONS, state="applied")(self.SECOND, "--log-dir", "log")
        files = sorted((tmp_path / "log").glob("*.jsonl"))
        assert [json_lines(file.read_text())[0]["seq"] for file in files] == [1, 2, 3]
        snapcdc("apply", *sorted((tmp_path / "log").iterdir()), "--to", "sqlite:copy.db", "--table", "copy")
        with sqlite3.connect(tmp_path / "copy.db") as database:
            assert sorted(database.execute("SELECT id, v FROM copy")) == [("1", "z"), ("2", "b")]
