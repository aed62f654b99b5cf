"""The ways to install, each on a Debian system that has nothing. They need root, and build the last commit."""

import re
import shutil
import subprocess
import zipfile

import pyarrow.parquet
import pytest

from support import ROOT, json_lines
from support.root import Root, follow_dockerfile

pytestmark = [pytest.mark.slow, pytest.mark.timeout(7200)]


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    shutil.rmtree(tmp_path)


@pytest.fixture
def servers(broker, pg, maria):
    return broker, pg, maria


def cloned_in(folder):
    root = Root("bookworm", folder / "checkout")
    subprocess.run(["git", "clone", "--quiet", f"file://{ROOT}", root / "/snapcdc"], check=True)
    root.directory = "/snapcdc"
    return root


def assert_it_reads_files(root):
    """These formats need libraries that are loaded on demand, so the linker does not check for them."""
    pyarrow.parquet.write_table(pyarrow.table({"id": [7]}), root / "rows.parquet")
    with zipfile.ZipFile(root / "rows.zip", "w") as archive:
        archive.writestr("rows.jsonl", '{"id":7}\n')
    for file in ("rows.parquet", "rows.zip"):
        events = json_lines(root.run(f"snapcdc diff /dev/null {file} -k id", capture=True))
        assert [event["after"] for event in events] == [{"id": 7}]
    modules = root.run('ldd "$(dirname "$(command -v snapcdc)")"/../lib/snapcdc/snapcdc-*.so', capture=True)
    assert "libprotobuf" in modules and "not found" not in modules


def assert_it_copies_a_table(root, source, target, name):
    source.run(f"CREATE TABLE {name} (id int PRIMARY KEY, pay int); INSERT INTO {name} VALUES (1, 10), (2, 20)")
    copy = f"snapcdc capture --source {source.url} --source-table {name} --state {name} --output-to {target.url}"
    root.run(f"{copy} --table {name}_copy")
    source.run(f"UPDATE {name} SET pay = 11 WHERE id = 1")
    root.run(f"{copy} --table {name}_copy")
    assert target.tuples(f"SELECT id, pay FROM {name}_copy ORDER BY id") == [(1, 11), (2, 20)]


def assert_it_works(root, servers, name):
    broker, pg, maria = servers
    assert "held" in root.run("snapcdc demo 2>&1", capture=True)
    assert_it_reads_files(root)
    assert_it_copies_a_table(root, pg, maria, f"{name}_pg")
    assert_it_copies_a_table(root, maria, pg, f"{name}_maria")
    stream = f"-b {broker} --topic {name} --key id"
    job = f"""
        mkdir {name} && cd {name}
        printf 'id,pay\\n1,10\\n2,20\\n' | snapcdc send - {stream}
        printf 'id,pay\\n1,11\\n3,30\\n' | snapcdc send - {stream}
        snapcdc run --once {stream} --app {name} --state state
        snapcdc tail --once -b {broker} --topic {name}.changes
    """
    events = json_lines(root.run(job, capture=True))
    assert sorted((event["seq"], event["op"], event["key"]["id"]) for event in events) == [
        (1, "new", "1"),
        (1, "new", "2"),
        (2, "changed", "1"),
        (2, "deleted", "2"),
        (2, "new", "3"),
    ]


def test_quickstart_and_the_packages(folder, servers, name):
    builder = cloned_in(folder)
    assert "deleted" in builder.run("deploy/quickstart", capture=True)
    builder.run("cpack --config build/CPackConfig.cmake -B /packages")
    builder.run("cmake --install build; rm -r /snapcdc")
    builder.directory, builder.user = "/tmp", "65534:65534"
    assert_it_works(builder, servers, f"{name}_installed")
    unpacked = builder.run("tar -xf /packages/*.tar.gz; snapcdc-*/bin/snapcdc --version", capture=True)

    root = Root("bookworm", folder / "package")
    root.copy_in(next((builder / "/packages").glob("*.deb")), "/snapcdc.deb")
    root.run("apt-get -qq update; apt-get -qq install --no-install-recommends /snapcdc.deb >/dev/null")
    assert (root / "/usr/share/man/man1/snapcdc.1").is_file()
    root.directory, root.user = "/tmp", "65534:65534"
    assert root.run("snapcdc --version", capture=True) == unpacked
    assert_it_works(root, servers, name)


def test_the_steps_of_the_dockerfile(folder, servers, name):
    subprocess.run(["git", "clone", "--quiet", f"file://{ROOT}", folder / "context"], check=True)
    image, entry_point = follow_dockerfile(ROOT / "deploy/Dockerfile", folder / "context", folder)
    assert entry_point == ["snapcdc"] and image.run("id -u", capture=True) == "10001\n"
    assert "Read-only" in image.run("! touch /tmp/file 2>&1", capture=True)
    version = re.search(r"librdkafka (\d+)\.(\d+)\.(\d+)", image.run("snapcdc --version", capture=True))
    assert tuple(map(int, version.groups())) >= (2, 6, 1)
    image.user = "54321:54321"
    assert_it_works(image, servers, name)


def test_the_test_command(folder):
    cloned_in(folder).run("tests/run")
