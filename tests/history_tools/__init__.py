"""dbt and dlt, in an environment of their own that is installed on first use. Their telemetry is off."""

import hashlib
import subprocess
import sys
from pathlib import Path

from services.process import CACHE

HERE = Path(__file__).parent
QUIET = ["env", "DO_NOT_TRACK=1", "DBT_SEND_ANONYMOUS_USAGE_STATS=false", "RUNTIME__DLTHUB_TELEMETRY=false"]


def program(name):
    """The start of a command."""
    requirements = HERE / "requirements.txt"
    home = CACHE / f"history-tools-{hashlib.sha256(requirements.read_bytes()).hexdigest()[:8]}"
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", home], check=True)
        pip = [sys.executable, "-m", "pip", "--python", home / "bin" / "python", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, "--requirement", requirements], stdout=sys.stderr, check=True)
        (home / "installed").touch()
    return [*QUIET, home / "bin" / name]


def dlt_scd2(url, table, work, files, open_end=""):
    """The command that loads files named DATE.csv or DATE.jsonl into the schema `dlt`, one after another."""
    return [*program("python"), HERE / "scd2.py", url, table, work, open_end, *files]
