"""What deploy/ holds, checked with the tools that will read it, and run where that needs no engine."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
import urllib.request
from pathlib import Path

import psycopg
import pytest
import yaml

from services.process import CACHE
from support import ROOT, write_jsonl
from support.monitor import get, metric

DEPLOY = ROOT / "deploy"


def tool(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="session")
def promtool():
    """Unpacked from Debian's package, since installing that would start a server."""
    path = Path(shutil.which("promtool") or CACHE / "promtool")
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            tool("apt-get", "-o", "Acquire::Retries=3", "download", "prometheus", cwd=folder)
            tool("dpkg", "--extract", *Path(folder).glob("*.deb"), folder)
            Path(folder, "usr/bin/promtool").replace(path)
    return path


def panels():
    return json.loads((DEPLOY / "monitoring/dashboard.json").read_text())["panels"]


def test_alerts_fire_when_they_should(promtool):
    tool(promtool, "check", "rules", "--lint-fatal", DEPLOY / "monitoring/alerts.yaml")
    tool(promtool, "test", "rules", ROOT / "tests/integration/alerts_test.yaml")


def test_the_dashboard_has_valid_queries(promtool, tmp_path):
    queries = [target["expr"].replace("$__rate_interval", "5m") for panel in panels() for target in panel["targets"]]
    rules = [{"record": f"panel{i}", "expr": query} for i, query in enumerate(queries)]
    (tmp_path / "rules.yaml").write_text(yaml.dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    assert f"{len(panels())} rules found" in tool(promtool, "check", "rules", tmp_path / "rules.yaml")


def test_a_live_worker_has_every_metric_that_is_watched(promtool, snapcdc, broker, name, tmp_path):
    stream = ["-b", broker, "--topic", name, "--key", "id"]
    for size in (30, 2):
        snapcdc("send", write_jsonl(tmp_path / "rows.jsonl", [{"id": i} for i in range(size)]), *stream)
    worker = snapcdc.start("run", *stream, "--app", name, "--state", "state", "--http", "127.0.0.1:0")
    url = worker.wait_until(lambda: re.search(r"http://127\S+(?=\n)", worker.log))[0]
    labels = f'{{stream="{name}",shard="0"'
    wanted = [f"snapcdc_held{labels}}} 1", f"snapcdc_state_keys{labels}}} 30", f"snapcdc_input_lag_records{labels}}} 0"]

    def settled():
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{url}/metrics") as reply:
            page = reply.read().decode()
        return all(f"\n{line}\n" in page for line in wanted) and page

    page = worker.wait_until(settled, "the hold to show")
    tool(promtool, "check", "metrics", input=page)
    assert f'snapcdc_events_total{labels},op="new"}} 30\n' in page
    target = ["--topic", f"{name}.changes", "--to", "sqlite:copy.db", "--table", "t"]
    applier = snapcdc.start("apply", "-b", broker, *target, "--http", "127.0.0.1:0")
    applier.wait_until(lambda: list(metric(applier, "apply_lag_records").values()) == [0], "apply to catch up")
    tool(promtool, "check", "metrics", input=get(applier, "/metrics")[1])
    page += get(applier, "/metrics")[1]
    watched = (DEPLOY / "monitoring/alerts.yaml").read_text() + json.dumps(panels())
    assert set(re.findall(r"snapcdc_\w+", watched)) == set(re.findall(r"^snapcdc_\w+", page, re.M))


def test_the_compose_services_copy_a_table(snapcdc, broker, postgres, name, tmp_path):
    """Their commands run here as processes, against the tests' servers, with a topic of this test's own."""
    config = tool("docker-compose", "--file", DEPLOY / "compose/compose.yaml", "config")
    services = yaml.safe_load(config.replace("stock", name).replace(":9464", "127.0.0.1:0"))["services"]
    database = psycopg.conninfo.conninfo_to_dict(postgres)
    env = {f"PG{key.upper()}": database[key] for key in ("host", "port", "user")} | {"PGDATABASE": database["dbname"]}
    env |= {"SNAPCDC_BROKERS": broker, "SNAPCDC_APP": name}
    source = (DEPLOY / "compose/source.sh").read_text().replace("stock", name)
    tool("bash", "-c", source.replace("while true", "for _ in 1 2").replace("sleep 5", ":"), env=os.environ | env)
    snapcdc(*services["snapcdc"]["command"], "--once", env=env)
    snapcdc(*services["apply"]["command"], "--once", env=env)
    with psycopg.connect(postgres) as connection:
        query = "SELECT sku, item, units FROM {} ORDER BY sku"
        table, copy = (connection.execute(query.format(table)).fetchall() for table in (name, f"{name}_copy"))
    assert len(table) == 50 and copy == table


def test_systemd_accepts_the_installed_units(binary, tmp_path):
    tool("cmake", "--install", binary.parent, "--prefix", tmp_path)
    folder = tmp_path / "lib/systemd/system"
    services = [folder / f"snapcdc{kind}.service" for kind in ("", "-apply", "-poll", "-capture@")]
    for unit in services:
        unit.write_text(unit.read_text().replace("ExecStart=", f"ExecStart={tmp_path}/bin/"))
    complaints = tool("systemd-analyze", "verify", *services, folder / "snapcdc-capture@.timer")
    assert "snapcdc" not in complaints and "sandbox.conf" not in complaints
    tool("systemd-analyze", "security", "--offline=true", "--threshold=20", *services)


def test_the_example_configs_work(snapcdc, tmp_path):
    for example in ("snapcdc.ini", "capture.ini", "poll.ini"):
        text = (DEPLOY / "systemd" / example).read_text()
        (tmp_path / example).write_text(re.sub(r"(?m)/var/lib/snapcdc/|/srv/exports/|^brokers.*", "", text))
    snapcdc("check", "--config", "snapcdc.ini")
    (tmp_path / "staff.csv").write_text("id,pay\n1,10\n")
    snapcdc("capture", "--config", "capture.ini", "--stream", "staff")
    assert any('"op":"new"' in file.read_text() for file in (tmp_path / "changes/staff").iterdir())
    assert "no Kafka brokers" in snapcdc("apply", "-c", "snapcdc.ini", "--http", "127.0.0.1:0", expect=2).stderr
    with sqlite3.connect(tmp_path / "shop.db") as shop:
        shop.executescript("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
    snapcdc("capture", "--config", "poll.ini", "--once", env={"SHOP_URL": "sqlite:shop.db"})
    assert any('"op":"new"' in file.read_text() for file in (tmp_path / "changes").rglob("*orders*.jsonl"))


@pytest.mark.slow
def test_the_helm_chart(snapcdc, tmp_path):
    """Debian has no helm: conda-forge calls it kubernetes-helm."""
    assert shutil.which("helm"), "this test needs helm on the PATH"
    tool("helm", "lint", "--strict", DEPLOY / "helm")

    def render(*settings):
        text = tool("helm", "template", "shop", DEPLOY / "helm", *(f"--set={setting}" for setting in settings))
        return {document["kind"]: document for document in yaml.safe_load_all(text)}

    assert set(render()) == {"ConfigMap", "Service", "StatefulSet"}
    made = render("secret.KAFKA_PASSWORD=hunter2", "serviceMonitor.enabled=true", "nodeSelector.disk=ssd")
    pod = made["StatefulSet"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    assert pod["spec"]["nodeSelector"] == {"disk": "ssd"}
    assert container["envFrom"] == [{"secretRef": {"name": made["Secret"]["metadata"]["name"]}}]
    assert made["Service"]["spec"]["selector"] == pod["metadata"]["labels"]
    assert made["ServiceMonitor"]["spec"]["selector"]["matchLabels"] == made["Service"]["metadata"]["labels"]
    assert container["image"].split(":")[1] == snapcdc("--version").stdout.split()[1]

    both = render("apply.enabled=true", "secret.COPY_URL=x", "serviceMonitor.enabled=true")
    applier = both["Deployment"]["spec"]["template"]
    assert applier["spec"]["containers"][0]["envFrom"] == container["envFrom"]
    assert both["Service"]["spec"]["selector"] == applier["metadata"]["labels"] != pod["metadata"]["labels"]
    assert both["ServiceMonitor"]["spec"]["selector"]["matchLabels"]["app.kubernetes.io/name"] == "snapcdc-apply"

    (tmp_path / "snapcdc.ini").write_text(re.sub("brokers.*", "", made["ConfigMap"]["data"]["snapcdc.ini"]))
    env = {variable["name"]: variable["value"] for variable in container["env"]} | {"SNAPCDC_CONFIG": "snapcdc.ini"}
    assert "stream staff" in snapcdc("check", env=env).stdout
    # With no brokers, a run gets as far as asking for them.
    arguments = [word.replace(":9464", "127.0.0.1:0") for word in container["args"]]
    assert "no Kafka brokers" in snapcdc(*arguments, env=env | {"SNAPCDC_STATE": "state"}, expect=2).stderr
