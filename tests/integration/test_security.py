"""The Kafka commands on a listener with TLS, SASL and ACLs."""

import base64
import json
import os
import random
import re
import time
from dataclasses import dataclass

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from services import tls
from services.kafka import PASSWORDS, Cluster
from support import model, parse_json, wait_until, write_jsonl
from support.topics import Kafka

LOUD = ["--log-level", "debug"]
ROWS = model.random_table(40, random.Random(1))


@dataclass
class SecureCluster:
    address: str
    ca_file: str
    kafka: Kafka  # on the plain listener, with every right

    def options(self, mechanism, ca_file=None):
        properties = ["security.protocol=SASL_SSL", f"ssl.ca.location={ca_file or self.ca_file}"]
        return ["-b", self.address, *as_flags([*properties, f"sasl.mechanism={mechanism}"])]

    def login(self, user, mechanism="PLAIN", password=None, ca_file=None):
        account = [f"sasl.username={user}", f"sasl.password={password or PASSWORDS[user]}"]
        return self.options(mechanism, ca_file) + as_flags(account)

    def grant(self, user, acls):
        bindings = [
            AclBinding(
                ResourceType[constant(acl["resource"])],
                acl["name"],
                ResourcePatternType[constant(acl["pattern"])],
                f"User:{user}",
                "*",
                AclOperation[constant(operation)],
                AclPermissionType.ALLOW,
            )
            for acl in acls
            for operation in acl["operations"]
        ]
        for future in self.kafka.admin.create_acls(bindings).values():
            future.result()
        # The broker applies its metadata log in order, so once it has a later topic it has these too.
        self.kafka.create_topic()


def as_flags(properties):
    return [word for setting in properties for word in ("-X", setting)]


def constant(word):
    """DescribeConfigs and transactional-id as confluent-kafka spells them."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", word).upper()


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    cluster, given = Cluster(tmp_path_factory.mktemp("secure")), os.environ
    if "TEST_SECURE_BROKERS" in given:
        yield SecureCluster(given["TEST_SECURE_BROKERS"], given["TEST_CA_FILE"], Kafka(given["TEST_BROKERS"]))
    else:
        cluster.start(secure=True)
        yield SecureCluster(cluster.address("SECURE"), cluster.ca_file, Kafka(cluster.address()))
    cluster.stop()


@pytest.fixture
def send(snapcdc, name, tmp_path):
    def send_rows(snapshot, rows, *options, **how):
        file = write_jsonl(tmp_path / f"{snapshot}.jsonl", rows)
        return snapcdc("send", file, "--id", snapshot, "--topic", name, "--key", "id", *options, **how)

    return send_rows


def stream(name):
    return ["--topic", name, "--app", name, "--key", "id"]


def assert_hidden(secrets, *outputs):
    for output in outputs:
        text = output if isinstance(output, str) else output.stdout + output.stderr
        for secret in secrets:
            assert secret not in text


def librdkafka_version(snapcdc):
    found = re.search(r"librdkafka (\d+)\.(\d+)\.(\d+)", snapcdc("--version").stdout)
    return tuple(map(int, found.groups()))


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_a_password_works_over_tls(snapcdc, secure, send, name, mechanism):
    login = [*secure.login("admin", mechanism), *LOUD]
    if mechanism != "PLAIN" and librdkafka_version(snapcdc) < (2, 6, 1):
        # Kafka 4 refuses the SCRAM of older versions as if the password were wrong.
        refused = send("one", ROWS, *login, "--broker-timeout", "5s", expect=6)
        assert "2.6.1" in refused.stderr
        assert_hidden([PASSWORDS["admin"]], refused)
        return
    outputs = [send("one", ROWS, *login), snapcdc("run", "--once", "--state", "state", *stream(name), *login)]
    model.assert_history(secure.kafka.events(f"{name}.changes"), {"one": ROWS}, "id")
    assert_hidden([PASSWORDS["admin"]], *outputs)


def test_a_wrong_password_is_named_as_the_cause(secure, send):
    login = secure.login("admin", password="not-Qx7-the-password")
    refused = send("one", ROWS, *login, *LOUD, "--broker-timeout", "5s", expect=6)
    assert re.search(r"^error: .*authentication", refused.stderr, re.I | re.M), refused.stderr
    assert_hidden(["not-Qx7-the-password"], refused)


def test_a_broker_with_an_unknown_certificate_gets_nothing(secure, send, name, tmp_path):
    other_ca, _ = tls.make_certificate(tmp_path / "other")
    refused = send("one", ROWS, *secure.login("admin", ca_file=other_ca), "--broker-timeout", "5s", expect=6)
    assert "ssl.ca.location" in refused.stderr
    assert not secure.kafka.partitions(name)


def token(user, lifetime_s):
    """An unsigned JSON Web Token, which the test broker accepts."""
    now = int(time.time())
    parts = [{"alg": "none"}, {"sub": user, "iat": now - 1, "exp": now + lifetime_s}]
    return "".join(base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") + "." for part in parts)


def test_token_exec_outlasts_its_tokens(snapcdc, secure, send, name, tmp_path):
    lifetime_s, issued = 10, []

    def issue():
        issued.append(token("admin", lifetime_s))
        (tmp_path / "next").write_text(issued[-1] + "\n")
        (tmp_path / "next").rename(tmp_path / "token")
        return True

    def applied(count):
        worker.wait_until(lambda: issue() and len(secure.kafka.reports(name)) == count, f"report {count}")

    login = [*secure.options("OAUTHBEARER"), "--token-exec", "cat token | tee -a used", *LOUD]
    history = {"one": ROWS, "two": model.evolve(ROWS, random.Random(2))}
    issue()
    worker = snapcdc.start("run", "--state", "state", *stream(name), *login)
    send("one", history["one"], "-b", secure.kafka.address)
    applied(1)
    expired = time.time() + lifetime_s
    wait_until(lambda: issue() and time.time() > expired, "every token so far to expire")
    sent = send("two", history["two"], *login)
    applied(2)
    worker.stop()

    model.assert_history(secure.kafka.events(f"{name}.changes"), history, "id")
    assert len(set((tmp_path / "used").read_text().split())) > 2
    assert_hidden([text.split(".")[1] for text in issued], sent, worker.log)


def test_a_failing_token_command_is_named_but_not_shown(secure, send):
    login = [*secure.options("OAUTHBEARER"), "--token-exec", "echo half-Qx7-a-token; exit 7 # key-Qx7"]
    refused = send("one", ROWS, *login, *LOUD, "--broker-timeout", "3s", expect=6)
    assert "--token-exec" in refused.stderr
    assert_hidden(["Qx7"], refused)


def test_an_account_without_acls_is_told_so(snapcdc, secure, send, name):
    send("one", ROWS, "-b", secure.kafka.address)
    login = [*secure.login("stranger"), "--broker-timeout", "5s"]
    for command in (["check"], ["run", "--once", "--state", "state"]):
        refused = snapcdc(*command, *stream(name), *login, expect=6)
        assert re.search("authoriz|ACL", refused.stderr), refused.stderr
    assert not secure.kafka.partitions(f"{name}.changes")


def test_the_acls_that_check_prints_are_enough(snapcdc, secure, send, name):
    kafka, options = secure.kafka, [*stream(name), *secure.login("worker")]
    rules = ["--bad-rows", "skip", "--dead-letter", f"dead.{name}", "--output-topic", f"out.{name}"]
    history = {"full": ROWS, "purged": ROWS[:5], "rebuilt": ROWS[:6]}
    send("full", history["full"], "-b", kafka.address)

    acls = parse_json(snapcdc("check", "--json", *options, *rules, expect=None).stdout)["acls"]
    assert all(name in acl["name"] and "ALL" not in map(constant, acl["operations"]) for acl in acls), acls
    secure.grant("worker", acls)
    snapcdc("check", *options, *rules)

    worker = snapcdc.start("run", "--state", "state", *options, *rules)
    send("purged", history["purged"], "-b", kafka.address)
    worker.wait_until(lambda: kafka.reports(name, status="held"), "the purge to be held")
    assert "purged" in snapcdc("status", *options, *rules).stdout
    assert len(snapcdc("held", "--events", *options, *rules).events) == 35
    snapcdc("approve", "--yes", *options, *rules)
    worker.wait_until(lambda: kafka.reports(name, status="applied", snapshot="purged"), "the purge")
    snapcdc("reset", "--resync", *options, *rules)
    worker.stop()
    assert not re.search("authoriz", worker.log, re.I), worker.log

    # A skipped row with no key makes its snapshot delete nothing, and this one has nothing to delete.
    kafka.produce_snapshot(name, "rebuilt", [*history["rebuilt"], {"id": None}])
    snapcdc("run", "--once", "--state", "empty", *options, *rules)
    model.assert_history(kafka.events(f"out.{name}"), history, "id")
    assert len(kafka.read(f"dead.{name}")) == 1


@pytest.mark.parametrize(
    ("option", "text"),
    [
        pytest.param("-F", f"sasl.password={PASSWORDS['admin']}", id="properties file"),
        pytest.param("--config", f"[kafka]\nsasl.password = {PASSWORDS['admin']}", id="config file"),
        pytest.param("--config", "[kafka]\nsasl.password = ${PASSWORD}", id="variable in the config file"),
    ],
)
def test_a_password_from_a_file_is_used_but_not_shown(snapcdc, secure, name, tmp_path, option, text):
    (tmp_path / "settings").write_text(text + "\n")
    login = [*secure.options("PLAIN"), "-X", "sasl.username=admin", option, "settings", *LOUD]
    checked = snapcdc("check", *stream(name), *login, env={"PASSWORD": PASSWORDS["admin"]})
    assert "sasl.password" in checked.stdout
    assert_hidden(["Qx7"], checked)


def test_no_command_prints_or_stores_a_secret(snapcdc, secure, send, name, tmp_path):
    env = {"SNAPCDC_REGISTRY_TOKEN": "token-Qx7"}
    login = [*secure.login("admin"), *LOUD, *as_flags(["ssl.key.password=key-Qx7", "debug=conf,security,broker"])]
    outputs = [send("one", ROWS, *login, env=env)]
    for command in (["run", "--once", "--state=state", "--report=report"], ["check", "--json"], ["status"]):
        outputs.append(snapcdc(*command, *stream(name), *login, env=env))
    outputs.append(snapcdc("tail", "--once", "--topic", f"{name}.changes", *login, env=env))

    assert len(outputs[-1].events) == len(ROWS)
    files = [file for file in (tmp_path / "state").rglob("*") if file.is_file()] + [tmp_path / "report"]
    stored = [file.read_bytes() for file in files]
    stored += [record.value() or b"" for record in secure.kafka.read(f"{name}.{name}.state")]
    assert_hidden(["Qx7"], *outputs, *(data.decode("latin-1") for data in stored))


@pytest.mark.parametrize(
    "mistake",
    [
        pytest.param(["-X", "sasl.pasword=Qx7"], id="misspelt property"),
        pytest.param(["-X", "sasl.password:Qx7"], id="property without an equals sign"),
        pytest.param(["-X", 'sasl.jaas.config=PlainLoginModule required password="Qx7";'], id="Java's property"),
        pytest.param(["--registry-oauth=Qx7"], id="misspelt option"),
    ],
)
def test_a_mistyped_secret_is_not_echoed(snapcdc, broker, name, mistake):
    assert_hidden(["Qx7"], snapcdc("check", "-b", broker, *stream(name), *mistake, expect=2))
