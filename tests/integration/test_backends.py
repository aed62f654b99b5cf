"""A local stream and one in Kafka follow the same rules, and `status` shows the same of each."""

import json

import pytest

from support.capture import Capture, numbered
from support.stream import Stream


class Local(Capture):
    def load(self, snapshot, rows, expect=0):
        self(rows, "--id", snapshot, expect=expect)

    def order(self, *command, expect=0):
        return self.control(*command, expect=expect)

    def shown(self):
        return self.status()


class OnKafka(Stream):
    def load(self, snapshot, rows, expect=0):
        self.send(snapshot, rows)
        self.run(expect=expect)

    def order(self, *command, expect=0):
        result = self.control(*command, "--wait", "0s", expect=expect)
        if not expect:
            self.run()
        return result

    def shown(self):
        return self.status()[0]


@pytest.fixture
def both(snapcdc, kafka, name):
    streams = Local(snapcdc), OnKafka(snapcdc, kafka, name)
    for stream in streams:
        stream.load("full", numbered(3))
        stream.load("mon", [], expect=4)
    return streams


def test_status_has_the_same_members(both):
    for stream in both:
        stream.load("tue", [], expect=4)
    local, on_kafka = (stream.shown() for stream in both)
    assert list(local) == list(on_kafka)
    assert list(local["held"]) == list(on_kafka["held"])
    assert [list(report) for report in local["reports"]] == [list(report) for report in on_kafka["reports"]]
    for member in ("phase", "seq", "keys", "replaced", "commands", "pending_reset", "later_reset", "lost_output"):
        assert local[member] == on_kafka[member], member
    assert [earlier["id"] for earlier in local["replaced"]] == ["mon"]
    assert (local["reset"], on_kafka["reset"]) == ("none", None), "each as in the first release"
    for stream in both:
        assert json.loads(stream.control("held", "--json").stdout) == [stream.shown()["held"]]


def test_an_approval_by_id_needs_no_terminal_and_does_not_outlive_a_reset(both):
    for stream in both:
        stream.order("reset", "--refill", "--yes")
        assert stream.shown()["pending_reset"] == "refill"
        stream.load("tue", [], expect=4)
        stream.load("wed", [], expect=4)
        assert "snapshot mon is not held; the one now held is wed" in stream.order("approve", "mon", expect=3).stderr
        stream.order("approve", "tue")
        last = stream.shown()["reports"][-1]
        assert (last["snapshot"], last["status"], last["deleted"]) == ("wed", "applied", 3)
