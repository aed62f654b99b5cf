"""Fixtures for the tests of file formats."""

import io
import json
import resource
import struct
import subprocess
import uuid
import zipfile

import pytest

MIB = 2**20


@pytest.fixture
def save(tmp_path):
    def write(data, name="input"):
        (tmp_path / name).write_bytes(data)
        return name

    return write


@pytest.fixture
def load(snapcdc):
    """A first `capture`, in which every row is new."""

    def run(*args, **more):
        return snapcdc("capture", *args, "--key", "id", "--state", uuid.uuid4().hex, **more)

    return run


@pytest.fixture
def capped(binary, tmp_path):
    """Runs `capture` on a shell command's output, with little memory and processor time."""

    def run(command, *args):
        def limit():
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
            resource.setrlimit(resource.RLIMIT_DATA, (400 * MIB, 400 * MIB))

        line = [
            binary,
            "capture",
            "--exec",
            command,
            "--key",
            "id",
            "--state",
            "state",
            "--memory",
            "64MiB",
            "--threads",
            "2",
            *args,
        ]
        return subprocess.run(line, cwd=tmp_path, preexec_fn=limit, capture_output=True, text=True, check=False)

    return run


@pytest.fixture
def read(load, save):
    """The rows of a file with these bytes, in the order of their ids. It must cause no warning."""

    def run(data, *options, name="input"):
        done = load(save(data.encode() if isinstance(data, str) else data, name), *options)
        assert "warning" not in done.stderr, done.stderr
        return sorted(
            (event["after"] for event in map(json.loads, done.stdout.splitlines())), key=lambda row: int(row["id"])
        )

    return run


@pytest.fixture
def refusal(load, save):
    """The message with which a file is rejected, having published nothing."""

    def run(data, *options, name="input", expect=3):
        done = load(save(data.encode() if isinstance(data, str) else data, name), *options, expect=expect)
        assert done.stdout == ""
        return done.stderr

    return run


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return out.getvalue()


def stating_size(data, size):
    """A zip whose first member has another uncompressed size in both of its headers."""
    out = bytearray(data)
    for at in (22, data.index(b"PK\1\2") + 24):
        struct.pack_into("<I", out, at, size)
    return bytes(out)
