"""Debian's PostgreSQL, with a data folder of its own and no password."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from .process import HOST, free_port

# The server refuses to run as root.
OWNER = "postgres" if os.geteuid() == 0 else None


class Postgres:
    """`link` becomes a symbolic link to the data, which is in the temporary folder, where OWNER can reach it."""

    def __init__(self, link):
        self._link = Path(link)

    @property
    def url(self):
        return f"postgresql://postgres@{HOST}:{(self._link / 'port').read_text()}/postgres"

    def start(self):
        home, port = Path(tempfile.mkdtemp(prefix="snapcdc-postgres-")), free_port()
        self._link.parent.mkdir(parents=True, exist_ok=True)
        self._link.symlink_to(home)
        (home / "port").write_text(str(port))
        if OWNER:
            shutil.chown(home, OWNER)
        self._run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        with (home / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses='{HOST}'\nport={port}\nunix_socket_directories=''\n")
            settings.write("fsync=off\ntimezone='UTC'\n")
        self.resume()
        return self

    def crash(self):
        self._run("pg_ctl", "stop", "--mode=immediate")

    def resume(self):
        self._run("pg_ctl", "start", "--wait", "--timeout=300", "--log=log")

    def stop(self):
        """Ends the server and removes its data."""
        if (self._link / "data" / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--mode=immediate", check=False)
        if self._link.is_symlink():
            shutil.rmtree(self._link.resolve(), ignore_errors=True)
            self._link.unlink()

    def _run(self, program, *arguments, check=True):
        # Debian keeps the server's programs off the path.
        found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        subprocess.run(
            [found[-1] if found else program, "--pgdata=data", *arguments],
            cwd=self._link.resolve(),
            user=OWNER,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            check=check,
        )
