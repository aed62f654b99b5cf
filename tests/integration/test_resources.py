"""A lack of memory, files or rights is exit 6, and is never blamed on the state or the input."""

import os

import pytest

CAPTURE = ["capture", "b.csv", "-k", "id", "--state", "s", "--memory", "64MiB", "--threads", 1]
# Root may read anything, but not from a user namespace that does not map the file's owner.
WITHOUT_RIGHTS = ["unshare", "--user"]


@pytest.fixture(autouse=True)
def _state(snapcdc, tmp_path):
    (tmp_path / "a.csv").write_text("id,v\n1,a\n")
    (tmp_path / "b.csv").write_text("id,v\n1,b\n")
    snapcdc("capture", "a.csv", "-k", "id", "--state", "s")


def errors_until_success(snapcdc, command, limit, values):
    """Raises a limit until the command succeeds. Below that it must exit 6, if the program can start at all."""
    errors = ""
    for value in values:
        prefix = ["prlimit", f"--{limit}={value}"]
        if snapcdc("--help", prefix=prefix, expect=None).returncode:
            continue
        done = snapcdc(*command, prefix=prefix, expect=None)
        if done.returncode == 0:
            return errors
        assert done.returncode == 6, done.stderr
        assert "damaged" not in done.stderr
        errors += done.stderr
    pytest.fail(f"no limit was enough: {errors[-500:]}")


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [CAPTURE, ["state", "verify", "--state", "s"], ["status", "--state", "s"]])
def test_a_lack_of_address_space_is_not_damage(snapcdc, command):
    errors = errors_until_success(snapcdc, command, "as", range(16 << 20, 1 << 30, 8 << 20))
    assert "cannot use the state" in errors
    assert "ulimit -v" in errors


@pytest.mark.unsanitized
def test_a_lack_of_memory_is_not_a_damaged_zstd_file(snapcdc, tmp_path):
    # A frame with a window of 128 MiB, and one block that is stored as it is.
    rows = b"id,v\n1,b\n"
    (tmp_path / "b.zst").write_bytes(b"\x28\xb5\x2f\xfd\x00\x88" + (len(rows) << 3 | 1).to_bytes(3, "little") + rows)
    command = ["diff", "a.csv", "b.zst", "-k", "id", "--memory", "64MiB", "--threads", 1]
    assert "out of memory" in errors_until_success(snapcdc, command, "as", range(16 << 20, 1 << 30, 32 << 20))


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", [CAPTURE, ["diff", "a.csv", "b.csv", "-k", "id"]])
def test_a_lack_of_file_descriptors_is_not_a_wrong_path(snapcdc, command):
    assert "ulimit -n" in errors_until_success(snapcdc, command, "nofile", range(4, 64))


@pytest.mark.parametrize("path", ["s", "s/default", "s/default/data.mdb"])
@pytest.mark.parametrize(
    "command", [CAPTURE, ["status", "--state", "s"], ["state", "restore", "backup", "--state", "s"]]
)
def test_a_state_that_may_not_be_read_is_neither_damaged_nor_missing(snapcdc, tmp_path, command, path):
    snapcdc("state", "backup", "--state", "s", "--output", "backup")
    (tmp_path / path).chmod(0)
    try:
        assert "Permission denied" in snapcdc(*command, prefix=WITHOUT_RIGHTS, expect=6).stderr
    finally:
        (tmp_path / path).chmod(0o700)


def test_a_state_that_claims_a_vast_size_is_still_damaged(snapcdc, tmp_path):
    with (tmp_path / "s/default/data.mdb").open("r+b") as file:
        for meta_page in (0, os.sysconf("SC_PAGE_SIZE")):
            file.seek(meta_page + 136)
            file.write((1 << 48).to_bytes(8, "little"))
    assert "damaged" in snapcdc(*CAPTURE, expect=5).stderr
