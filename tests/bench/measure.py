"""Timing processes in turn, and the table of results."""

import os
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

MIB = 1 << 20
SAMPLE_SECONDS = 0.01

# A peer this much slower than the best one cannot decide a ratio, and so sits out the later rounds.
HOPELESS = 1.5


def note(text):
    print(text, file=sys.stderr, flush=True)


def expect(what, got, wanted):
    if got != wanted:
        raise RuntimeError(f"{what} gave {got}, and the right answer is {wanted}")


@dataclass
class Run:
    seconds: float
    anonymous_bytes: int
    busy_seconds: float
    printed: dict = field(default_factory=dict)
    cpu_seconds: float = 0  # of the process alone


def anonymous_bytes(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) * 1024 for line in lines if line.startswith("RssAnon:"))


def machine_busy_seconds():
    """The processor time of everything on the machine, which includes a broker's."""
    user, nice, system, _idle, _waiting, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(*command):
    """Runs a command, and samples its memory. It may print "NAME NUMBER" lines; `seconds` is then its time."""
    words = [str(word) for word in command]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SNAPCDC_")}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        busy, started, peak = machine_busy_seconds(), time.perf_counter(), 0
        cpu = children_cpu_seconds()
        with subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, env=environment
        ) as process:
            ending = os.pidfd_open(process.pid)
            while not select.select([ending], [], [], SAMPLE_SECONDS)[0]:
                peak = max(peak, anonymous_bytes(process.pid))
            seconds, busy = time.perf_counter() - started, machine_busy_seconds() - busy
            os.close(ending)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"exit {process.returncode}: {' '.join(words)}\n{errors.read()[-2000:]}")
        printed = {name: float(value) for name, value in map(str.split, output)}
    return Run(printed.get("seconds", seconds), peak, busy, printed, children_cpu_seconds() - cpu)


def warm(*paths):
    """Brings files into the page cache, so that no contestant pays for the disk."""
    subprocess.run(["cat", *paths], stdout=subprocess.DEVNULL, check=True)


@dataclass
class Result:
    name: str
    runs: list

    @property
    def seconds(self):
        return statistics.median(run.seconds for run in self.runs)

    @property
    def mib(self):
        return max(run.anonymous_bytes for run in self.runs) / MIB

    def describe(self, rounds, with_cpu=False):
        cpu = f", CPU {statistics.median(run.busy_seconds for run in self.runs):.1f} s" if with_cpu else ""
        memory = f", {self.mib:,.0f} MiB" if self.mib >= 1 else ""
        count = f" ({len(self.runs)} of {rounds} runs)" if len(self.runs) < rounds else ""
        return f"{duration(self.seconds)}{cpu}{memory}{count}"


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def contest(rounds, contestants, peers=()):
    """Each contestant is a name and a function that makes one checked Run. They take turns."""
    results = {name: Result(name, []) for name in contestants}
    for number in range(rounds):
        for name, run in contestants.items():
            if number >= 2 and name in peers:
                fastest = min(run.seconds for run in results[name].runs)
                if fastest > HOPELESS * min(results[peer].seconds for peer in peers):
                    continue
            results[name].runs.append(run())
    return list(results.values())


class Report:
    """Each row goes to standard error when it is known, and the whole table to standard output at the end."""

    def __init__(self):
        self.rows = []

    def add(self, job, ours, beside="", figure="", target="", met=None):
        verdict = {None: "", True: ": met", False: ": **missed**"}[met]
        self.rows.append(f"| {job} | {ours} | {beside} | {figure} | {target}{verdict} |")
        note(self.rows[-1])

    def _compare(self, job, ours, others, figure, target, met, with_cpu=False):
        rounds = len(ours.runs)
        beside = "; ".join(f"{other.name} {other.describe(rounds, with_cpu)}" for other in others)
        self.add(job, ours.describe(rounds, with_cpu), beside, figure, target, met)

    def faster(self, job, ours, *peers, at_least=None):
        ratio = min(peer.seconds for peer in peers) / ours.seconds
        goal = (f"at least {at_least}", ratio >= at_least) if at_least else ("", None)
        self._compare(job, ours, peers, f"{ratio:.2f} times as fast", *goal)

    def slower(self, job, ours, *bases, at_most=None):
        ratio = ours.seconds / min(base.seconds for base in bases)
        goal = (f"at most {at_most}", ratio <= at_most) if at_most else ("", None)
        self._compare(job, ours, bases, f"{ratio:.2f} times its time", *goal, with_cpu=True)

    def memory(self, job, run):
        mib = run.anonymous_bytes / MIB
        self.add(job, duration(run.seconds), "", f"{mib:.0f} MiB", "at most 256", mib <= 256)

    def text(self):
        return "\n".join(["| Job | snapcdc | Beside | Result | Target |", "|---|---|---|---|---|", *self.rows])
