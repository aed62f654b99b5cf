"""The command line of tests/broker."""

import argparse
import contextlib
import shlex
import sys
from pathlib import Path

from . import java
from .apicurio import ARCHIVE, Apicurio
from .kafka import PASSWORDS, Cluster
from .mysql import Mysql
from .postgres import Postgres
from .process import CACHE


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="tests/broker",
        description="Runs Apache Kafka on 127.0.0.1. `start` prints the brokers' address last, and writes every"
        " address to DIR/env for a shell to source. `stop` also removes the data. `kill` and `restart` act on"
        " one node. `download` only fetches the jars.",
    )
    add = parser.add_argument
    add("action", choices=["start", "stop", "kill", "restart", "download"])
    add("--dir", type=Path, default=CACHE / "broker", help="this instance's folder (%(default)s)")
    add("--nodes", type=int, default=1, metavar="N", help="how many brokers to start (1)")
    add("--node", type=int, default=0, metavar="N", help="which broker to kill or restart, from 0")
    add("--secure", action="store_true", help="add a TLS listener with SASL, and the ACL authorizer")
    add("--registry", action="store_true", help="add Apicurio Registry")
    add("--postgres", action="store_true", help="add a PostgreSQL server")
    add("--mysql", action="store_true", help="add a MariaDB server")
    add("--optimised", action="store_true", help="use the JVM's optimising compiler, for benchmarks")
    return parser.parse_args()


def start(options, cluster):
    registry = Apicurio(options.dir / "registry")
    if options.registry:
        registry.launch()
    cluster.start(options.nodes, secure=options.secure, optimised=options.optimised)
    found = {}
    if options.secure:
        found["TEST_SECURE_BROKERS"] = cluster.address("SECURE")
        found["TEST_CA_FILE"] = str(cluster.ca_file)
        found["TEST_ADMIN_PASSWORD"] = PASSWORDS["admin"]
    if options.registry:
        found["TEST_REGISTRY"] = registry.wait().url
    if options.postgres:
        found["TEST_POSTGRES"] = Postgres(options.dir / "postgres").start().url
    if options.mysql:
        found["TEST_MYSQL"] = Mysql(options.dir / "mysql").start().url
    found["TEST_BROKERS"] = cluster.address()
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in found.items())
    (options.dir / "env").write_text(exports)
    print(exports, end="", file=sys.stderr)
    print(cluster.address())


def stop(directory, cluster):
    cluster.stop()
    Apicurio(directory / "registry").stop()
    Postgres(directory / "postgres").stop()
    Mysql(directory / "mysql").stop()
    (directory / "env").unlink(missing_ok=True)
    with contextlib.suppress(OSError):
        directory.rmdir()


def main():
    options = parse_arguments()
    cluster = Cluster(options.dir / "kafka")
    node = cluster.node(options.node)
    if options.action == "download":
        java.jars("kafka")
        java.jars("connect")
        java.unpacked(ARCHIVE)
    elif options.action == "stop":
        stop(options.dir, cluster)
    elif options.action == "start":
        if node.pid():
            sys.exit(f"error: a broker already runs in {options.dir}; stop it, or pass another --dir")
        stop(options.dir, cluster)
        try:
            start(options, cluster)
        except BaseException:
            stop(options.dir, cluster)
            raise
    elif not node.directory.exists():
        sys.exit(f"error: {options.dir} has no node {options.node}")
    else:
        node.kill()
        if options.action == "restart":
            cluster.launch(options.node)
            cluster.wait_ready(options.node)


main()
