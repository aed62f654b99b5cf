"""`check` finds what would stop `run`, says what it needs, and changes nothing."""

import json

import pytest

from services.registry import Registry
from support import free_port

CONFIG = """\
app = shop
max-deletes = 5%

[stream staff]
key = id
output-topic = people.{op}
emit = new,deleted
bad-rows = skip
dead-letter = {stream}.bad

[stream prices]
topic = erp.prices
no-key = true

[kafka]
sasl.password = hunter2
"""


def check(snapcdc, *arguments, expect=0):
    return json.loads(snapcdc("check", "--json", *arguments, expect=expect).stdout)


def test_without_brokers_it_lists_what_the_app_needs(snapcdc, tmp_path):
    (tmp_path / "app.ini").write_text(CONFIG)
    result = check(snapcdc, "--config", "app.ini")
    assert (result["ok"], result["brokers"]) == (True, None)
    assert {
        topic["name"]: (topic["use"], "cleanup.policy=compact" in topic["configs"]) for topic in result["topics"]
    } == {
        "shop.reports": ("reports", False),
        "shop.commands": ("commands", False),
        "staff": ("input", False),
        "shop.staff.state": ("state", True),
        "people.new": ("output", True),
        "people.deleted": ("output", True),
        "staff.bad": ("dead letters", False),
        "erp.prices": ("input", False),
        "shop.prices.state": ("state", True),
        "prices.changes": ("output", False),
    }
    acls = {(acl["resource"], acl["pattern"], acl["name"]): acl["operations"] for acl in result["acls"]}
    assert acls["topic", "literal", "erp.prices"] == ["Read"]
    assert {"Write", "Create"} <= set(acls["topic", "literal", "staff.bad"])
    assert {resource for resource, pattern, name in acls if (pattern, name) == ("prefixed", "shop.")} == {
        "topic",
        "group",
        "transactional-id",
    }

    text = snapcdc("check", "--config", "app.ini", "--no-create-topics", env={"SNAPCDC_MAX_DELETES": "7"})
    assert "max-deletes = 7\n" in text.stdout and "shop.staff.state" in text.stdout
    assert "Create" not in text.stdout
    assert "hunter2" not in text.stdout + text.stderr + json.dumps(result)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--key id", "--topic"),
        ("-t staff", "--key"),
        ("-t staff --key id --app a.b", "a.b"),
        ("-t staff --key id --boundary gap", "--gap"),
        ("-t staff --key id --hash crc32", "crc32"),
        ("-t staff --key id --output-format debezium", "--keep"),
    ],
)
def test_wrong_settings_are_named(snapcdc, arguments, words):
    assert words in snapcdc("check", *arguments.split(), expect=2).stderr


def test_it_creates_nothing(snapcdc, broker, kafka, name):
    kafka.create_topic(name, partitions=3)
    stream = ["-b", broker, "--app", name, "-t", name, "--key", "id", "--shards", "partition"]
    topics = {topic["use"]: topic for topic in check(snapcdc, *stream)["topics"]}
    assert [use for use, topic in topics.items() if topic["exists"]] == ["input"]
    assert topics["state"]["partitions"] == 3

    result = check(snapcdc, *stream, "--no-create-topics", expect=2)
    assert len(result["problems"]) == 4 and not result["ok"]
    assert [topic for topic in kafka.admin.list_topics(timeout=120).topics if name in topic] == [name]


@pytest.mark.parametrize(("partitions", "words"), [(1, "cleanup.policy"), (2, "--shards")])
def test_an_unfit_state_topic_is_found(snapcdc, broker, kafka, name, partitions, words):
    kafka.create_topic(f"{name}.{name}.state", partitions)
    assert words in snapcdc("check", "-b", broker, "--app", name, "-t", name, "--key", "id", expect=2).stderr


def test_settings_that_differ_from_the_state_are_found(snapcdc, broker, name):
    stream = ["-b", broker, "-t", name, "--key", "id"]
    snapcdc("send", "-", *stream, input="id,pay\n1,10\n")
    snapcdc("run", "--once", *stream, "--app", name)
    assert check(snapcdc, *stream, "--app", name)["ok"]
    (problem,) = check(snapcdc, *stream, "--app", name, "--hash", "md5", expect=2)["problems"]
    assert "--hash" in problem["message"] and "reset" in problem["hint"]


def test_every_fault_is_shown_in_one_run(snapcdc):
    stream = ["-t", "staff", "--key", "id"]
    with Registry(auth="user:right") as registry:
        assert check(snapcdc, *stream, "-r", registry.url, "--registry-auth", "user:right")["ok"]
        down = ["-b", f"127.0.0.1:{free_port()}", "--broker-timeout", "300ms"]
        result = check(snapcdc, *stream, *down, "-r", registry.url, "--registry-auth", "user:hunter2", expect=6)
    brokers, refusal = (problem["message"] for problem in result["problems"])
    assert "Kafka did not answer" in brokers and "registry" in refusal
    assert result["acls"] and "hunter2" not in json.dumps(result)
