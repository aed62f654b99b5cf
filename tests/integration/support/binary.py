"""Runs snapcdc, to its end or in the background."""

import os
import signal
import subprocess
import sys
from dataclasses import dataclass

from . import json_lines, wait_until

# A sanitizer's own status is 1, which snapcdc also uses.
SANITIZERS = {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1:exitcode=99"}

# A prefix for a command that prints nothing itself.
PRINT_PEAK_KIB = (
    sys.executable,
    "-c",
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)",
)


@dataclass
class Result:
    returncode: int
    output: bytes
    stderr: str

    @property
    def stdout(self):
        return self.output.decode()

    @property
    def events(self):
        return json_lines(self.stdout)


class Worker:
    """A background process, with both of its outputs in one file."""

    def __init__(self, command, log_file, **options):
        self.log_file = log_file
        with log_file.open("wb") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options)

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    @property
    def running(self):
        return self.process.poll() is None

    def wait_until(self, condition, what="the condition", timeout=120):
        """Like support.wait_until, but fails at once if this process ends first."""

        def met():
            was_running = self.running
            value = condition()
            assert value or was_running, f"exit {self.process.returncode} before {what}:\n{self.log[-4000:]}"
            return value

        return wait_until(met, what, timeout)

    def wait_for_log(self, text):
        self.wait_until(lambda: text in self.log, f"the log to say {text!r}")

    def wait(self, timeout=120):
        return self.process.wait(timeout)

    def signal(self, number):
        self.process.send_signal(number)

    def stop(self):
        """SIGTERM, which must end it with status 0."""
        self.signal(signal.SIGTERM)
        assert self.wait() == 0, self.log[-4000:]

    def kill(self):
        self.process.kill()
        self.process.wait()


class Snapcdc:
    """Runs in `directory`, with no SNAPCDC_ variable but those in `env`. `prefix` is a wrapper command."""

    def __init__(self, binary, directory):
        self.binary = binary
        self.directory = directory
        self.workers = []

    def __call__(self, *arguments, expect=0, input="", env=None, prefix=(), timeout=180):
        """Fails unless the exit status is `expect`. None accepts any."""
        done = subprocess.run(
            self._command(prefix, arguments),
            input=input.encode() if isinstance(input, str) else input,
            capture_output=True,
            timeout=timeout,
            check=False,
            **self._options(env),
        )
        result = Result(done.returncode, done.stdout, done.stderr.decode(errors="replace"))
        assert expect in (None, result.returncode), (
            f"exit {result.returncode}, not {expect}: {' '.join(done.args)}\n{result.stderr[-4000:]}"
        )
        return result

    def start(self, *arguments, env=None, prefix=()):
        log_file = self.directory / f"worker{len(self.workers)}.log"
        self.workers.append(Worker(self._command(prefix, arguments), log_file, **self._options(env)))
        return self.workers[-1]

    def close(self):
        """Kills the workers. pytest shows what this prints only for a test that failed."""
        for worker in self.workers:
            worker.kill()
        for worker in self.workers[-6:]:
            print(f"--- {worker.log_file}\n{worker.log[-3000:]}")

    def _command(self, prefix, arguments):
        return [str(word) for word in (*prefix, self.binary, *arguments)]

    def _options(self, env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("SNAPCDC_")}
        added = {name: str(value) for name, value in (env or {}).items()}
        if "TEST_LIBRARY_PATH" in inherited:  # for snapcdc alone, not for Python or Java
            inherited["LD_LIBRARY_PATH"] = inherited["TEST_LIBRARY_PATH"]
        return {"cwd": self.directory, "env": SANITIZERS | inherited | added}
