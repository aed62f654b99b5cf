"""One Kafka stream with an app of its own, and the commands that work on it."""

import json

from . import model, write_jsonl

# A dead worker is noticed within seconds.
QUICK_GROUP = ["-X", "session.timeout.ms=4000", "-X", "heartbeat.interval.ms=300"]
# A worker on a busy machine is not taken for dead.
PATIENT_GROUP = ["-X", "session.timeout.ms=60000", "-X", "heartbeat.interval.ms=300"]


class Stream:
    """`settings` go on every command but `send`. Its topic and app are both `name`."""

    def __init__(self, snapcdc, kafka, name, *settings):
        self.snapcdc, self.kafka, self.name = snapcdc, kafka, name
        self.settings = list(settings or ["--key", "id"])
        self.where = ["-b", kafka.address, "--topic", name]
        self.output = f"{name}.changes"
        self.state_topic = f"{name}.{name}.state"

    def send(self, snapshot, rows, *more, key=("--key", "id"), **options):
        file = write_jsonl(self.snapcdc.directory / f"{self.name}.jsonl", rows)
        return self.snapcdc("send", file, "--id", snapshot, *key, *self.where, *more, **options)

    def run(self, *more, state="state", **options):
        return self.control("run", "--once", "--state", state, *self.settings, *more, **options)

    def serve(self, *more, state="state", **options):
        arguments = [*self.where, "--app", self.name, "--state", state, *PATIENT_GROUP, *self.settings, *more]
        return self.snapcdc.start("run", *arguments, **options)

    def control(self, command, *more, **options):
        return self.snapcdc(command, *self.where, "--app", self.name, *more, **options)

    def status(self):
        """One for each shard."""
        return json.loads(self.control("status", "--json").stdout)

    def events(self, **options):
        return self.kafka.events(self.output, **options)

    def reports(self, **members):
        return self.kafka.reports(self.name, **members)

    def await_report(self, worker, snapshot, status="applied"):
        found = worker.wait_until(lambda: self.reports(snapshot=snapshot, status=status), f"{snapshot} {status}")
        return found[-1]

    def assert_history(self, snapshots):
        model.assert_history(self.events(), snapshots, "id")
