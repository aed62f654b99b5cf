"""Exit 0 means that the work was finished: signals, and outputs that fail."""

import os
import signal
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import wait_until

STOPS = [signal.SIGTERM, signal.SIGINT, signal.SIGHUP]


@pytest.fixture
def silent_broker():
    """A listener that never answers. A connection to it shows that the command has begun its work."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        yield server


def stop_once_connected(snapcdc, server, command, number=signal.SIGTERM):
    address = f"127.0.0.1:{server.getsockname()[1]}"
    worker = snapcdc.start(*command.split(), "-b", address, "--topic", "t", "--broker-timeout", "10m")
    with server.accept()[0]:
        worker.signal(number)
        return worker.wait()


@pytest.mark.parametrize(
    "command",
    [
        "send a.csv",
        "run --once -k id",
        "apply --once --to sqlite:d.db --table t",
        "tail --once",
        "status",
        "held",
        "approve --yes",
        "reset --resync --yes",
        "check -k id",
    ],
)
def test_a_command_that_ends_by_itself_ends_by_sigterm(snapcdc, tmp_path, silent_broker, command):
    (tmp_path / "a.csv").write_text("id\n1\n")
    assert stop_once_connected(snapcdc, silent_broker, command) == -signal.SIGTERM


@pytest.mark.parametrize("command", ["run -k id", "apply --to sqlite:d.db --table t", "tail"])
@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGINT, -signal.SIGINT)])
def test_a_service_exits_0_on_sigterm_alone(snapcdc, silent_broker, command, number, status):
    assert stop_once_connected(snapcdc, silent_broker, command, number) == status


@pytest.mark.parametrize("number", STOPS)
@pytest.mark.parametrize(
    "command",
    [
        "diff a.csv slow -k id --exit-code",
        "capture slow -k id --state s",
        "apply slow --to sqlite:d.db --table t",
        "state restore slow --state s",
        "diff a.csv a.csv --config slow",
    ],
)
def test_a_command_that_waits_for_a_file_ends_by_the_signal(snapcdc, tmp_path, command, number):
    (tmp_path / "a.csv").write_text("id\n1\n")
    os.mkfifo(tmp_path / "slow")
    worker = snapcdc.start(*command.split(), prefix=["env", "--default-signal=HUP"])
    with (tmp_path / "slow").open("w"):
        worker.signal(number)
        assert worker.wait() == -number


def test_sighup_stays_ignored_under_nohup(snapcdc, tmp_path):
    os.mkfifo(tmp_path / "slow")
    worker = snapcdc.start("capture", "slow", "-k", "id", "--state", "s", prefix=["nohup"])
    with (tmp_path / "slow").open("w") as pipe:
        worker.signal(signal.SIGHUP)
        pipe.write("id\n1\n")
    assert worker.wait() == 0


def test_a_stopped_demo_leaves_no_folder(snapcdc, tmp_path):
    worker = snapcdc.start("demo", env={"TMPDIR": tmp_path})
    worker.wait_for_log("Monday")
    worker.signal(signal.SIGTERM)
    assert worker.wait() == -signal.SIGTERM
    assert not list(tmp_path.glob("snapcdc-demo-*"))


def test_a_stopped_apply_is_not_a_delivery(snapcdc, binary, tmp_path):
    def capture(start, value):
        (tmp_path / "a.csv").write_text(f"id,v\n1,{value}\n")
        load = f"echo $$ >pid; exec {binary} apply --to sqlite:d.db --table t"
        return start("capture", "a.csv", "-k", "id", "--state", "s", "--output-exec", load)

    def has_the_database_open():
        pid = (tmp_path / "pid").read_text().strip()
        return pid and any(link.resolve().name == "d.db" for link in Path("/proc", pid, "fd").iterdir())

    capture(snapcdc, "old")
    (tmp_path / "pid").write_text("")
    with closing(sqlite3.connect(tmp_path / "d.db", isolation_level=None)) as database:
        database.execute("begin exclusive")
        worker = capture(snapcdc.start, "new")
        wait_until(has_the_database_open, "apply to start")
        os.kill(int((tmp_path / "pid").read_text()), signal.SIGTERM)
        assert worker.wait() == 6
        database.execute("rollback")
        capture(snapcdc, "new")
        assert database.execute("select v from t").fetchall() == [("new",)]


@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize(
    "command",
    [
        "capture b.csv -k id --state s",
        "capture b.csv -k id --state s --dry-run",
        "diff a.csv b.csv -k id",
        "state export --state s",
        "state backup --state s",
        "status --state s",
        "held --state s --json",
        "check -t t -k id",
        "--help",
    ],
)
def test_a_standard_output_that_cannot_be_written_is_a_failure(snapcdc, tmp_path, command, redirection):
    (tmp_path / "a.csv").write_text("id,v\n1,a\n")
    (tmp_path / "b.csv").write_text("id,v\n1,b\n")
    snapcdc("capture", "a.csv", "-k", "id", "--state", "s")
    done = snapcdc(*command.split(), prefix=["sh", "-c", f'exec "$@" {redirection}', "sh"], expect=6)
    assert "cannot write" in done.stderr
