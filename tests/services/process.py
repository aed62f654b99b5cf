"""Ports, waiting, and background processes that another program can stop later."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

HOST = "127.0.0.1"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "snapcdc"

_handed_out: set[int] = set()


def free_port():
    """A port below the kernel's ephemeral range, so that no client takes it while its server restarts."""
    while True:
        port = random.SystemRandom().randrange(12000, 32000)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind((HOST, port))
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def wait_until(condition, what="the condition", timeout=120, interval=0.05):
    """Returns the first true value of condition(). The timeout is long: it only has to catch a hang."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
        interval = max(interval, min(interval * 1.3, 0.5))
    return value


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


class Daemon:
    """A server with a directory of its own, which holds its log and its process id."""

    def __init__(self, directory):
        self.directory = Path(directory).resolve()
        self.log = self.directory / "log"
        self._pid_file = self.directory / "pid"

    def start(self, command):
        self.directory.mkdir(parents=True, exist_ok=True)
        with self.log.open("wb") as log:
            self._child = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._pid_file.write_text(str(self._child.pid))

    def pid(self):
        """None unless it runs. Its working directory tells it from a later process with the same id."""
        with contextlib.suppress(OSError):
            pid = int(self._pid_file.read_text())
            if Path(f"/proc/{pid}/cwd").readlink() == self.directory:
                return pid
        return None

    def wait_ready(self, ready):
        def started():
            if not self.pid():
                raise RuntimeError(f"the server in {self.directory} ended:\n{self.log.read_text()[-4000:]}")
            return ready()

        wait_until(started, f"the server in {self.directory} to start", timeout=300)

    def kill(self):
        if pid := self.pid():
            os.kill(pid, signal.SIGKILL)
            wait_until(lambda: not self.pid(), f"process {pid} to end")
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
