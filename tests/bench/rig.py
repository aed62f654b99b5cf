"""What the jobs share: the binary, the other programs, the servers and first-load states. Each is set up once,
when it is first needed."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from services.apicurio import Apicurio
from services.kafka import Cluster
from services.postgres import Postgres
from support import ROOT
from support.topics import Kafka

from .data import HOME, Table, cached
from .measure import Report, Run, expect, note, timed

HERE = Path(__file__).parent
QSV_VERSION = "14.0.0"
RELEASED_COMMIT = "32db9d4"

# No compaction in the background of a timing, and a deleted topic frees its disk at once.
BROKER_SETTINGS = {
    "log.cleaner.backoff.ms": 86_400_000,
    "log.segment.delete.delay.ms": 0,
    "log.initial.task.delay.ms": 0,
    "log.index.size.max.bytes": 10 << 20,
}


def call(*command):
    subprocess.run([str(word) for word in command], stdout=sys.stderr, check=True)


def install(*packages):
    if shutil.which("apt-get"):
        call(ROOT / "deploy" / "install-packages", *packages)


def counts_of(changes):
    return {op: changes.get(op, (0, 0))[0] for op in ("new", "changed", "deleted")}


def check_report(path, changes):
    """Checks the counts of the last report in a file."""
    report = json.loads(path.read_text().splitlines()[-1])
    wanted = counts_of(changes) | {"status": "applied"}
    expect("snapcdc's report", {name: report[name] for name in wanted}, wanted)


class Rig:
    def __init__(self, options, work, cleanup):
        self.options, self.work, self.cleanup = options, work, cleanup
        self.runs = options.runs
        self.table = Table(options.rows)
        self.big_table = Table(options.rows * 10)
        self.report = Report()
        self.stream = None

    @cached_property
    def binary(self):
        if self.options.binary:
            return self.options.binary.resolve()
        build = ROOT / "build-bench"
        install()
        call("cmake", "-S", ROOT, "-B", build, "-DCMAKE_BUILD_TYPE=Release")
        call("cmake", "--build", build, "--target", "snapcdc", "--parallel", os.cpu_count())
        return build / "snapcdc"

    @cached_property
    def released(self):
        """Release 1.0, built from the project's history."""

        def build(path):
            source = self.scratch("released")
            call("git", "-C", ROOT, "archive", "--prefix=released/", "--output", f"{source}.tar", RELEASED_COMMIT)
            call("tar", "-xf", f"{source}.tar", "-C", self.work)
            call("cmake", "-S", source, "-B", source / "build", "-DCMAKE_BUILD_TYPE=Release")
            call("cmake", "--build", source / "build", "--target", "snapcdc", "--parallel", os.cpu_count())
            shutil.copy(source / "build" / "snapcdc", path)

        return cached(HOME / "tools" / f"snapcdc-{RELEASED_COMMIT}", build)

    def tool(self, name):
        """One of the C programs here."""
        sources = b"".join(path.read_bytes() for path in [HERE / f"{name}.c", *sorted(HERE.glob("*.h"))])
        libraries = ["-lrdkafka", "-lcrypto", "-lxxhash", "-pthread"]
        return cached(
            HOME / "tools" / f"{name}-{hashlib.sha256(sources).hexdigest()[:8]}",
            lambda path: call(
                "cc", "-O3", "-march=native", "-D_GNU_SOURCE", HERE / f"{name}.c", "-o", path, *libraries
            ),
        )

    @cached_property
    def qsv(self):
        prefix = HOME / f"qsv-{QSV_VERSION}"
        if not (prefix / "bin" / "qsv").exists():
            if not shutil.which("micromamba"):
                raise RuntimeError(f"qsv comes from conda-forge: install micromamba, or put qsv in {prefix}/bin")
            call("micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge", f"qsv={QSV_VERSION}")
        return prefix / "bin" / "qsv"

    @cached_property
    def kafka(self):
        install("kcat", "default-jdk-headless", "maven")
        if self.options.brokers:
            return Kafka(self.options.brokers)
        note("starting a broker")
        cluster = Cluster(self.work / "kafka")
        self.cleanup.callback(cluster.stop)
        return Kafka(cluster.start(optimised=True, settings=BROKER_SETTINGS).address())

    @cached_property
    def registry(self):
        server = Apicurio(self.scratch("registry"))
        self.cleanup.callback(server.stop)
        return server.launch().wait().url

    @cached_property
    def postgres(self):
        install("postgresql")
        if self.options.postgres:
            return self.options.postgres
        server = Postgres(self.work / "postgres")
        self.cleanup.callback(server.stop)
        return server.start().url

    def scratch(self, name):
        """A path in the work folder with nothing at it."""
        path = self.work / name
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
        return path

    @cached_property
    def _states(self):
        """States are kept from run to run, for as long as the binary is the same."""
        folder = HOME / "states" / hashlib.sha256(self.binary.read_bytes()).hexdigest()[:16]
        for other in set(folder.parent.glob("*")) - {folder}:
            shutil.rmtree(other)
        return folder

    def first_load(self, table, kind, hash_name):
        """The state after day 0, which is only to be copied, and the Run that made it."""
        folder = self._states / f"{table.folder.name}-{kind}-{hash_name}"

        def load(path):
            shutil.rmtree(folder / "state", ignore_errors=True)
            report = self.scratch("report")
            run = timed(
                *(self.binary, "capture", table.file(0, kind), "--key", "id", "--hash", hash_name),
                *("--state", folder / "state", "--output", "/dev/null", "--report", report),
            )
            check_report(report, table.changes(None, 0))
            path.write_text(json.dumps(asdict(run)))

        return folder / "state", Run(**json.loads(cached(folder / "run.json", load).read_text()))

    def fresh_state(self, table, kind, hash_name):
        """A copy of the first load's state, on disk and in the page cache."""
        state = self.scratch("state")
        call("cp", "-a", "--reflink=never", self.first_load(table, kind, hash_name)[0], state)
        for path in [state, *state.rglob("*")]:
            descriptor = os.open(path, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        return state
