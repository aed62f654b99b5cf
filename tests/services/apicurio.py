"""Apicurio Registry, in memory, through its API for Confluent's clients."""

import contextlib
import shutil
from urllib.request import urlopen

from . import java
from .process import HOST, Daemon, free_port

ARCHIVE = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


class Apicurio(Daemon):
    def launch(self):
        """Returns at once, so that other servers can start meanwhile. Call wait() next."""
        port = free_port()
        self.url = f"http://{HOST}:{port}/apis/ccompat/v6"
        settings = {
            "quarkus.http.host": HOST,
            "quarkus.http.port": port,
            "quarkus.oidc.enabled": "false",
            "quarkus.datasource.jdbc.min-size": 1,
            "quarkus.datasource.jdbc.initial-size": 1,
            # Confluent's default.
            "registry.rules.global.compatibility": "BACKWARD",
        }
        flags = [*java.QUICK_START, *(f"-D{name}={value}" for name, value in settings.items())]
        runner = next(java.unpacked(ARCHIVE).glob("*-runner.jar"))
        self.start(java.command(runner, "io.quarkus.runner.GeneratedMain", flags=flags, heap="256m"))
        return self

    def wait(self):
        self.wait_ready(self._answers)
        return self

    def stop(self):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def _answers(self):
        if "Listening on" in self.log.read_text(errors="replace"):
            with contextlib.suppress(OSError), urlopen(f"{self.url}/subjects", timeout=60):
                return True
        return False
