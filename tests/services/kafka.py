"""Apache Kafka in KRaft mode. Every node is both broker and controller."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import java, tls
from .process import HOST, Daemon, free_port

CLUSTER_ID = "AAAAAAAAQACAAAAAAAAAAQ"

# Accounts on the secure listener, for PLAIN and SCRAM. Only `admin` may do anything without an ACL.
PASSWORDS = {user: f"{user}-Qx7-password" for user in ("admin", "worker", "sender", "reader", "stranger")}

SETTINGS = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,SECURE:SASL_SSL",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 2000,
    # Tests write records with old timestamps, which must not expire unless the topic says so.
    "log.retention.ms": -1,
    "log.retention.check.interval.ms": 5000,
    "log.cleaner.backoff.ms": 3000,
    "log.cleaner.dedupe.buffer.size": 32 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "num.network.threads": 2,
    "num.io.threads": 4,
    # A busy machine must not look like a dead node.
    "broker.session.timeout.ms": 30000,
}

# For clusters whose nodes get killed: a dead one is replaced, and let back in, within seconds.
QUICK_FAILOVER = {
    "broker.heartbeat.interval.ms": 1000,
    "broker.session.timeout.ms": 5000,
    "replica.lag.time.max.ms": 8000,
}


class Cluster:
    """All that it knows is in its directory, so another process can pick it up."""

    def __init__(self, directory):
        self.directory = Path(directory).resolve()
        self.ca_file = self.directory / "tls" / "ca.pem"
        self._layout_file = self.directory / "cluster.json"

    @property
    def ports(self):
        """For each node, the port of each listener."""
        return json.loads(self._layout_file.read_text())["ports"]

    def address(self, listener="PLAINTEXT"):
        return ",".join(f"{HOST}:{ports[listener]}" for ports in self.ports)

    def node(self, number):
        return Daemon(self.directory / f"node{number}")

    def start(self, nodes=1, secure=False, proxied=False, optimised=False, settings=None):
        """`secure` adds the listener SECURE and the ACL authorizer. `proxied` adds the listener PROXIED, which
        advertises the port PROXY: the caller forwards one to the other. `optimised` is for benchmarks."""
        names = ["CONTROLLER", "PLAINTEXT"] + ["SECURE"] * secure + ["PROXIED", "PROXY"] * proxied
        ports = [{name: free_port() for name in names} for _ in range(nodes)]
        self.directory.mkdir(parents=True, exist_ok=True)
        self._layout_file.write_text(json.dumps({"ports": ports, "optimised": optimised}))
        common = SETTINGS | _replication(nodes) | (self._security() if secure else {}) | (settings or {})
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda number: self._format(number, common, secure), range(nodes)))
            for number in range(nodes):
                self.launch(number)
            for number in range(nodes):
                self.wait_ready(number)
        except BaseException:
            for number in range(nodes):
                self.node(number).kill()
            raise
        return self

    def launch(self, number):
        """Starts a node that is not running, without waiting for it."""
        node = self.node(number)
        optimised = json.loads(self._layout_file.read_text())["optimised"]
        tuning = {"flags": [], "heap": "2g"} if optimised else {}
        node.start(_java("kafka.Kafka", node.directory / "server.properties", **tuning))

    def is_ready(self, number):
        return b"Kafka Server started" in self.node(number).log.read_bytes()

    def wait_ready(self, number):
        self.node(number).wait_ready(lambda: self.is_ready(number))

    def stop(self):
        """Kills the nodes and removes their data."""
        if self._layout_file.exists():
            for number in range(len(self.ports)):
                self.node(number).kill()
            shutil.rmtree(self.directory)

    def _format(self, number, common, secure):
        directory, cluster = self.node(number).directory, self.ports
        ports = cluster[number]
        listeners = [name for name in ports if name != "PROXY"]
        advertised = {name: ports["PROXY" if name == "PROXIED" else name] for name in listeners}
        own = {
            "node.id": number,
            "log.dirs": directory / "data",
            "controller.quorum.voters": ",".join(f"{n}@{HOST}:{p['CONTROLLER']}" for n, p in enumerate(cluster)),
            "listeners": ",".join(f"{name}://{HOST}:{ports[name]}" for name in listeners),
            "advertised.listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in advertised.items()),
        }
        file = java.write_properties(directory / "server.properties", common | own)
        scram = [
            f"--add-scram=SCRAM-SHA-{bits}=[name={user},password={password}]"
            for user, password in PASSWORDS.items()
            for bits in (256, 512)
            if secure
        ]
        java.run(_java("kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", file, *scram))

    def _security(self):
        _, server = tls.make_certificate(self.ca_file.parent)
        module = "org.apache.kafka.common.security"
        users = " ".join(f'user_{user}="{password}"' for user, password in PASSWORDS.items())
        scram = f"{module}.scram.ScramLoginModule required;"
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": server,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            # The plain listener has no accounts, and is how tests set things up.
            "super.users": "User:ANONYMOUS;User:admin",
            "listener.name.secure.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
            "listener.name.secure.plain.sasl.jaas.config": f"{module}.plain.PlainLoginModule required {users};",
            "listener.name.secure.scram-sha-256.sasl.jaas.config": scram,
            "listener.name.secure.scram-sha-512.sasl.jaas.config": scram,
            # Takes unsigned JSON Web Tokens, and closes a connection whose token has expired.
            "listener.name.secure.oauthbearer.sasl.jaas.config": (
                f'{module}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="admin";'
            ),
            "listener.name.secure.oauthbearer.connections.max.reauth.ms": 3600000,
        }


def _java(*words, **tuning):
    return java.command(f"{java.jars('kafka')}/*", *words, **tuning)


def _replication(nodes):
    copies = min(nodes, 3)
    in_sync = min(nodes, 2)
    return (QUICK_FAILOVER if nodes > 1 else {}) | {
        "default.replication.factor": copies,
        "min.insync.replicas": in_sync,
        "offsets.topic.replication.factor": copies,
        "transaction.state.log.replication.factor": copies,
        "transaction.state.log.min.isr": in_sync,
    }
