"""Fixtures. Each server is the one that its TEST_ variable names, or else one started for the session."""

import os
from pathlib import Path

import psycopg
import pytest

from services.apicurio import Apicurio
from services.kafka import Cluster
from services.mysql import Mysql as MysqlServer
from services.postgres import Postgres
from services.registry import Registry
from support import ROOT, unique
from support.binary import Snapcdc
from support.databases import Database
from support.files import capped, load, read, refusal, save  # noqa: F401
from support.sources import ENGINES, Mysql, Source
from support.topics import Kafka


@pytest.fixture(scope="session")
def binary():
    path = Path(os.environ.get("TEST_BINARY") or ROOT / "build" / "snapcdc").resolve()
    assert path.is_file(), f"{path} is missing: build it, or set TEST_BINARY"
    return path


@pytest.fixture
def snapcdc(binary, tmp_path):
    """Call it to run a command in tmp_path, or use its start() for a worker that ends with the test."""
    runner = Snapcdc(binary, tmp_path)
    yield runner
    runner.close()


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The bootstrap address."""
    cluster = Cluster(tmp_path_factory.mktemp("kafka"))
    yield os.environ.get("TEST_BROKERS") or cluster.start().address()
    cluster.stop()


@pytest.fixture(scope="session")
def kafka(broker):
    return Kafka(broker)


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    """The URL of a real schema registry."""
    server = Apicurio(tmp_path_factory.mktemp("registry"))
    yield os.environ.get("TEST_REGISTRY") or server.launch().wait().url
    server.stop()


@pytest.fixture
def stand_in():
    """The URL of a registry that has GUIDs and Avro references, which Apicurio lacks."""
    with Registry() as server:
        yield server.url


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    server = Postgres(tmp_path_factory.mktemp("postgres") / "home")
    yield os.environ.get("TEST_POSTGRES") or server.start().url
    server.stop()


@pytest.fixture
def postgres(postgres_server):
    """The URL of a new, empty database."""
    database = unique("db")
    with psycopg.connect(postgres_server, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {database}")
        yield f"{postgres_server.rpartition('/')[0]}/{database}"
        server.execute(f"DROP DATABASE {database} WITH (FORCE)")


@pytest.fixture(scope="session")
def mysql_server(tmp_path_factory):
    server = MysqlServer(tmp_path_factory.mktemp("mysql") / "home")
    yield os.environ.get("TEST_MYSQL") or server.start().url
    server.stop()


@pytest.fixture
def mysql(mysql_server):
    """The URL of a new, empty database."""
    database = unique("db")
    Mysql(mysql_server).run(f"CREATE DATABASE {database}")
    yield f"{mysql_server.rpartition('/')[0]}/{database}"
    Mysql(mysql_server).run(f"DROP DATABASE {database}")


@pytest.fixture(params=ENGINES)
def source(request, tmp_path):
    """An empty database to read from, of each engine in turn. `support.sources.on` narrows them."""
    engine = request.param.removeprefix("odbc-")
    url = f"sqlite:{tmp_path}/source.db" if engine == "sqlite" else request.getfixturevalue(engine)
    return Source(engine, url, by_odbc=engine != request.param)


@pytest.fixture
def name():
    """A name of this test's own, for its topic, stream or app."""
    return unique()


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def db(request, tmp_path):
    """An empty database of each kind in turn."""
    return Database(f"sqlite:{tmp_path}/t.db" if request.param == "sqlite" else request.getfixturevalue(request.param))


@pytest.fixture
def maria(mysql):
    return Database(mysql)


@pytest.fixture
def pg(postgres):
    return Database(postgres)


@pytest.fixture
def lite(tmp_path):
    return Database(f"sqlite:{tmp_path}/t.db")
