"""A stranger's open transaction, which hides all that follows it from a read_committed reader."""

import pytest

from support.stream import Stream

ROWS = [{"id": 1, "v": "a"}]
IMPATIENT = ["--broker-timeout", "3s"]


@pytest.fixture
def stream(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--partitions", 1)
    stream.send("mon", ROWS, "--partitions", 1)
    stream.run()
    return stream


@pytest.fixture
def block(kafka, name):
    """Opens a transaction in a topic, and returns the function that aborts it."""
    stranger = kafka.producer({"transactional.id": name, "transaction.timeout.ms": 300_000})

    def begin(topic):
        stranger.init_transactions()
        stranger.begin_transaction()
        stranger.produce(topic, key="key", value="value", partition=0)
        stranger.flush()
        return stranger.abort_transaction

    return begin


def test_run_once_waits_for_a_snapshot_behind_one(stream, block):
    abort = block(stream.name)
    stream.send("tue", [{"id": 1, "v": "b"}])
    run = stream.serve("--once")
    run.wait_for_log(f"topic {stream.name} partition 0: waiting for an open transaction at offset 2")
    abort()
    assert run.wait() == 0
    assert stream.reports()[-1]["snapshot"] == "tue"


@pytest.mark.parametrize(
    ("topic", "options"),
    [("{0}", []), ("{0}", ["--dry-run"]), ("{0}.{0}.state", []), ("{0}.commands", [])],
    ids=["input", "dry run", "state", "commands"],
)
def test_run_once_gives_up_after_the_broker_timeout(stream, block, topic, options):
    topic = topic.format(stream.name)
    abort = block(topic)
    assert f"topic {topic} partition 0: an open transaction" in stream.run(*IMPATIENT, *options, expect=6).stderr
    abort()


@pytest.mark.parametrize("command", [["tail"], ["apply", "--to", "sqlite:copy.db", "--table", "t"]], ids=lambda c: c[0])
def test_readers_of_changes_give_up_too(stream, block, snapcdc, kafka, command):
    abort = block(stream.output)
    result = snapcdc(*command, "--once", "-b", kafka.address, "-t", stream.output, *IMPATIENT, expect=6)
    assert "an open transaction at offset 2 did not end within 3 s" in result.stderr
    abort()


def test_commands_that_read_the_checkpoint_say_that_it_may_be_old(stream, block):
    abort = block(stream.state_topic)
    for result in (stream.control("status"), stream.control("held"), stream.run("--dry-run")):
        assert f"topic {stream.state_topic} partition 0 has an open transaction" in result.stderr
    abort()
