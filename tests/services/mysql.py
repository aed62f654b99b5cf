"""Debian's MariaDB, with a data folder of its own and a root user who needs no password."""

import os
import shutil
import subprocess
from pathlib import Path

from .process import HOST, Daemon, free_port, listens

# Debian keeps the server off an ordinary user's path, and it runs as root only when told to.
SERVER = shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")
OPTIONS = ["--innodb-log-file-size=16M", "--skip-name-resolve", *(["--user=root"] if os.geteuid() == 0 else [])]


class Mysql:
    def __init__(self, directory):
        self._home = Path(directory).resolve()
        # The server works in its data folder, which is how a Daemon knows it.
        self._daemon = Daemon(self._home / "data")

    @property
    def url(self):
        return f"mysql://root@{HOST}:{self._port}/mysql"

    @property
    def _port(self):
        return int((self._home / "port").read_text())

    def start(self, *options):
        self._home.mkdir(parents=True)
        (self._home / "port").write_text(str(free_port()))
        install = ["mariadb-install-db", "--no-defaults", f"--datadir={self._daemon.directory}", "--skip-test-db"]
        subprocess.run(
            [*install, "--auth-root-authentication-method=normal", *OPTIONS],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
        self.resume(*options)
        return self

    def crash(self):
        self._daemon.kill()

    def resume(self, *options):
        place = [f"--datadir={self._daemon.directory}", "--socket=socket", f"--bind-address={HOST}"]
        settings = ["--character-set-server=utf8mb4", "--innodb-flush-log-at-trx-commit=0", "--max-allowed-packet=64M"]
        self._daemon.start([SERVER, "--no-defaults", *place, f"--port={self._port}", *settings, *OPTIONS, *options])
        self._daemon.wait_ready(
            lambda: b"ready for connections" in self._daemon.log.read_bytes() and listens(self._port)
        )

    def stop(self):
        """Ends the server and removes its data."""
        self._daemon.kill()
        shutil.rmtree(self._home, ignore_errors=True)
