"""Jars from Maven Central, and the command line that runs them."""

import fcntl
import hashlib
import shutil
import subprocess
from pathlib import Path

from .process import CACHE

HERE = Path(__file__).parent

# Tests are short and share few cores, so start-up time matters more than the speed of hot code.
QUICK_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]


def jars(profile, pom=HERE / "pom.xml"):
    """The folder that holds the runtime jars of one profile of a POM, downloaded on first use."""
    goal = ["--activate-profiles", profile, "dependency:copy-dependencies", "-DincludeScope=runtime"]
    return _download(f"{profile}-{hashlib.sha256(pom.read_bytes()).hexdigest()[:12]}", pom, goal)


def unpacked(artifact):
    """The folder that holds the content of an archive, named by Maven's coordinates."""
    goal = ["dependency:unpack", f"-Dartifact={artifact}"]
    return _download(artifact.replace(":", "-"), HERE / "pom.xml", goal)


def _download(name, pom, goal):
    folder = CACHE / "jars" / name
    if folder.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            places = [f"-DoutputDirectory={partial}", f"-DmarkersDirectory={partial}"]
            run(["mvn", "--batch-mode", "--quiet", "--file", pom, *goal, *places])
            partial.rename(folder)
    return folder


def command(class_path, main, *arguments, flags=QUICK_START, heap="768m"):
    logging = f"-Dlog4j2.configurationFile={HERE / 'log4j2.properties'}"
    ipv4 = "-Djava.net.preferIPv4Stack=true"
    # With performance data on, the JVM briefly changes its working directory, by which Daemon knows it.
    return ["java", f"-Xmx{heap}", "-XX:-UsePerfData", *flags, logging, ipv4, "-cp", class_path, main, *arguments]


def run(words):
    """Runs a tool, and shows its output only if it fails."""
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{words[0]} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")


def write_properties(path, properties):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path
