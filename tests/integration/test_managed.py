"""--topic-config, and the ways in which managed Kafka services and their registries differ."""

import json
import random

import pytest
from confluent_kafka.admin import ConfigResource

from services import tls
from services.registry import Catalogue, Registry
from support import model, parse_json, write_jsonl
from support.managed import ManagedKafka

ROWS = model.random_table(20, random.Random(1))
DAY_MS, WEEK_MS = "86400000", "604800000"


@pytest.fixture
def run(snapcdc, kafka, name):
    def run_once(*options, broker=kafka.address, **how):
        stream = ["--topic", name, "--app", name, "--key", "id", "--state", "state"]
        return snapcdc("run", "--once", "-b", broker, *stream, *options, **how)

    return run_once


@pytest.fixture
def sent(snapcdc, kafka, name, tmp_path):
    file = write_jsonl(tmp_path / "one.jsonl", ROWS)
    snapcdc("send", file, "--id", "one", "-b", kafka.address, "--topic", name, "--key", "id")
    return lambda: model.assert_history(kafka.events(f"{name}.changes"), {"one": ROWS}, "id")


def configs(kafka, topic, *names):
    (future,) = kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return [future.result()[name].value for name in names]


def topic_config(*settings):
    return [word for setting in settings for word in ("--topic-config", setting)]


def test_settings_are_set_and_left_out_but_the_state_stays_compacted(snapcdc, run, sent, kafka, name):
    given = topic_config("segment.ms=1", "segment.ms=7200000", "delete.retention.ms=", "cleanup.policy=compact,delete")
    run(*given)
    sent()
    names = "cleanup.policy", "delete.retention.ms", "min.compaction.lag.ms", "segment.ms"
    assert configs(kafka, f"{name}.changes", *names) == ["compact,delete", DAY_MS, WEEK_MS, "7200000"]
    assert configs(kafka, f"{name}.{name}.state", *names) == ["compact", DAY_MS, "0", "7200000"]
    assert configs(kafka, f"{name}.reports", *names) == ["delete", DAY_MS, "0", "7200000"]

    topics = parse_json(snapcdc("check", "--json", "-t", name, "-k", "id", *given).stdout)["topics"]
    listed = {topic["name"]: topic["configs"] for topic in topics}
    assert listed[f"snapcdc.{name}.state"] == ["cleanup.policy=compact", "segment.ms=7200000"]
    assert "--topic-config delete.retention.ms=" in run(expect=2).stderr


@pytest.mark.parametrize(("setting", "cause"), [("=1", "NAME=VALUE"), ("retension.ms=1", "retension.ms")])
def test_a_wrong_setting_is_named(run, sent, setting, cause):
    assert cause in run(*topic_config(setting), expect=2).stderr


def test_redpanda_keeps_tombstones_for_ever(run, sent, broker):
    with ManagedKafka(broker, tombstones_ms=-1) as redpanda:
        run(broker=redpanda.address)
    sent()


@pytest.mark.parametrize(
    ("refused", "tombstones_ms"),
    [(["delete.retention.ms"], -1), (["delete.retention.ms", "min.compaction.lag.ms"], None)],
    ids=["redpanda-tiered", "msk-serverless"],
)
def test_a_refused_setting_can_be_left_out(run, sent, broker, refused, tombstones_ms):
    with ManagedKafka(broker, refused, tombstones_ms) as service:
        failed = run(broker=service.address, expect=2)
        assert "Unsupported delete.retention.ms" in failed.stderr and "--topic-config" in failed.stderr
        run(*topic_config(*refused), broker=service.address)
    sent()


def test_event_hubs_cannot_describe_configs(run, sent, broker):
    with ManagedKafka(broker, describes_configs=False) as hubs:
        assert run(broker=hubs.address).stderr.count("do not support DescribeConfigs") == 1
    sent()


def test_confluent_cloud_gets_its_sasl_extensions(run, sent, broker):
    extensions = ["logicalCluster=lkc-1", "identityPoolId=pool-2"]
    login = ["-X", "security.protocol=sasl_plaintext", "--token-exec", "echo a.b.c", "--broker-timeout", "10s"]
    given = ["-X", f"sasl.oauthbearer.extensions={', '.join(extensions)}"]
    with ManagedKafka(broker, extensions=extensions) as cloud:
        assert "identityPoolId" in run(*login, broker=cloud.address, expect=6).stderr
        assert "--token-exec" in run(*given, broker=cloud.address, expect=2).stderr
        run(*login, *given, broker=cloud.address)
    sent()


def record_schema(name, **fields):
    fields = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"schema": json.dumps({"type": "record", "name": name, "fields": fields})}


def test_a_schema_and_its_references_are_found_in_another_context(run, kafka, name):
    europe = Catalogue()
    europe.register(record_schema("Size", cm="int"), "size")
    reference = {"references": [{"name": "Size", "subject": "size", "version": 1}]}
    number = europe.register(record_schema("Row", id="int", size="Size") | reference, f"{name}-value")["id"]
    kafka.create_topic(name)
    kafka.produce_snapshot(name, "one", [b"\0" + number.to_bytes(4) + bytes([2, 6])])
    with Registry() as registry:
        registry.contexts[":.eu:"] = europe
        run("--registry", registry.url)
    assert [event["after"] for event in kafka.events(f"{name}.changes")] == [{"id": 1, "size": {"cm": 3}}]


@pytest.fixture
def check(snapcdc):
    return lambda *options, **how: snapcdc("check", "-t", "t", "-k", "id", "--log-level", "debug", *options, **how)


def test_the_registry_gets_its_headers_and_a_token_from_a_command(check):
    with Registry(token="Qx7-token", headers={"target-sr-cluster": "lsrc-Qx7"}) as registry:
        login = ["--registry", registry.url, "--registry-token-exec", "echo Qx7-token"]
        assert "refused access" in check(*login, expect=6).stderr
        assert "NAME=VALUE" in check(*login, "--registry-header", "a=b\r\nc: d", expect=2).stderr
        done = check(*login, "--registry-header", "target-sr-cluster=lsrc-Qx7")
        assert "Qx7" not in done.stdout + done.stderr
        assert "--registry-token-exec" in check(*login[:3], "exit 1", expect=6).stderr


def test_the_next_url_is_tried_when_a_registry_is_not_available(check):
    with Registry(auth="me:a,b") as first, Registry(auth="me:a,b") as second:
        first.failing = True
        check("--registry", f"{first.url.replace('//', '//me:a,b@')}, {second.url}")
        assert first.requests == second.requests == ["GET /subjects"]


def test_the_registry_gets_a_client_certificate(check, tmp_path):
    ca, server = tls.make_certificate(tmp_path / "server")
    client_ca, client = tls.make_certificate(tmp_path / "client")
    with Registry(certificate=server, client_ca=client_ca) as registry:
        trusting = ["--registry", registry.url, "--registry-ca", ca]
        assert "--registry-cert" in check(*trusting, expect=6).stderr
        assert "client certificate" in check(*trusting, "--registry-cert", client_ca, expect=2).stderr
        check(*trusting, "--registry-cert", client)
        check(*trusting, "--registry-cert", client_ca, "--registry-key", client.with_name("key.pem"))
