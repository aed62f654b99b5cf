"""A standalone Kafka Connect worker."""

import contextlib

from . import java
from .process import HOST, Daemon, free_port

JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"


def class_path():
    """Connect, and PostgreSQL's JDBC driver."""
    return f"{java.jars('connect')}/*"


@contextlib.contextmanager
def connect_worker(directory, brokers, connectors, plugin_path=None, settings=None):
    """Runs the connectors, each a dict of its settings, and yields the Daemon without waiting for them."""
    worker = Daemon(directory)
    common = {
        "bootstrap.servers": brokers,
        "listeners": f"http://{HOST}:{free_port()}",
        "key.converter": JSON_CONVERTER,
        "value.converter": JSON_CONVERTER,
        "offset.storage.file.filename": worker.directory / "offsets",
        # The default scans every class of every jar, which takes longer than the tests.
        "plugin.discovery": "service_load",
    }
    if plugin_path:
        common["plugin.path"] = plugin_path
    files = [
        java.write_properties(worker.directory / f"{number}.properties", properties)
        for number, properties in enumerate([common | (settings or {}), *connectors])
    ]
    worker.start(java.command(class_path(), "org.apache.kafka.connect.cli.ConnectStandalone", *files))
    try:
        yield worker
    finally:
        worker.kill()


def build_bulk_source(plugin_path):
    """Compiles BulkSource.java into a plugin, and returns its `connector.class`."""
    plugin = plugin_path / "bulk-source"
    manifest = plugin / "META-INF" / "services" / "org.apache.kafka.connect.source.SourceConnector"
    manifest.parent.mkdir(parents=True)
    manifest.write_text("BulkSource\n")
    quick = [f"-J{flag}" for flag in java.QUICK_START]
    java.run(["javac", *quick, "-proc:none", "-cp", class_path(), "-d", plugin, java.HERE / "BulkSource.java"])
    return "BulkSource"
