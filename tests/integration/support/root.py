"""A bare Debian system in a folder, made with debootstrap. Needs root.

Its mounts and processes exist only inside private namespaces, which end with each command. So from
outside it is always a plain folder, and removing it can touch nothing else.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

from services.process import CACHE

from . import ROOT

BASES = CACHE / "roots"

# Arguments: the folder, its only writable path or nothing, and the command.
ENTER = """
    mount --bind "$1" "$1"
    cd "$1"
    mount -t proc proc proc
    mount --rbind /dev dev
    if [ -n "$2" ]; then
        mount --bind "$1$2" "$1$2"
        mount -o remount,bind,ro "$1"
    fi
    pivot_root . mnt
    umount --lazy /mnt
    shift 2
    exec "$@"
"""


def base(suite):
    if not (BASES / suite).is_dir():
        subprocess.run([ROOT / "deploy/install-packages", "debootstrap"], check=True)
        partial = BASES / f"{suite}.partial"
        BASES.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(partial, ignore_errors=True)
        subprocess.run(["unshare", "--mount", "debootstrap", "--variant=minbase", suite, partial], check=True)
        partial.rename(BASES / suite)
    return BASES / suite


class Root:
    """A fresh copy of a suite's minimal system, which reaches the network as this machine does."""

    def __init__(self, suite, path):
        self.path = path
        self.directory, self.user, self.env, self.writable = "/", "0:0", {"HOME": "/root"}, ""
        subprocess.run(["cp", "--archive", base(suite), path], check=True)
        for name in ["/etc/resolv.conf", "/etc/hosts", "/usr/local/share/ca-certificates"]:
            if Path(name).exists():
                self.copy_in(Path(name), name)
        # As in a container, installing a server must not start it.
        policy = self / "/usr/sbin/policy-rc.d"
        policy.write_text("#!/bin/sh\nexit 101\n")
        policy.chmod(0o755)

    def __truediv__(self, name):
        return self.path / str(Path(self.directory, name).relative_to("/"))

    def copy_in(self, source, name):
        """A name that ends in a slash is the folder for a file."""
        if source.is_dir():
            shutil.copytree(source, self / name, dirs_exist_ok=True)
            return
        target = self / name / source.name if name.endswith("/") else self / name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)

    def run(self, command, capture=False):
        """Runs a shell command that must succeed."""
        env = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"} | self.env
        outside = ["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", ENTER, "sh", self.path, self.writable]
        inside = ["chroot", f"--userspec={self.user}", "/", "env", "--ignore-environment", f"--chdir={self.directory}"]
        inside += [f"{name}={value}" for name, value in env.items()]
        # This shell stays as process 1, to reap the orphans of servers.
        inside += ["bash", "-c", 'sh -ec "$1"; exit $?', "bash", command]
        output = subprocess.PIPE if capture else None
        return subprocess.run(outside + inside, stdin=subprocess.DEVNULL, stdout=output, text=True, check=True).stdout


def follow_dockerfile(dockerfile, context, folder):
    """Takes each instruction's step in bare roots. Returns the last, read-only but for its volume, and the
    entry point. An instruction that is not known here is an error."""
    stages, volume, entry_point = {}, "", None
    lines = re.sub(r"(?m)^#.*\n|\\\n", "", dockerfile.read_text()).splitlines()
    for instruction, _, rest in (line.partition(" ") for line in lines if line):
        match instruction, rest.split():
            case "FROM", [image, *alias]:
                name = alias[-1] if alias else "final"
                root = stages[name] = Root(re.fullmatch(r"debian:(\w+)-slim", image)[1], folder / name)
            case "COPY", [first, *others]:
                stage = stages.get(first.removeprefix("--from="))
                *patterns, target = others if stage else [first, *others]
                for pattern in patterns:
                    sources = list((stage.path if stage else context).glob(pattern.lstrip("/")))
                    assert sources, f"COPY finds no {pattern}"
                    for source in sources:
                        root.copy_in(source, target)
            case "RUN", _:
                root.run(rest)
            case "WORKDIR", [path]:
                root.directory = path
                (root / ".").mkdir(parents=True, exist_ok=True)
            case "ENV" | "ARG", [setting]:
                name, _, value = setting.partition("=")
                root.env[name] = value.strip('"')
            case "USER", [user]:
                root.user = user
            case "VOLUME", [path]:
                volume = path
            case "ENTRYPOINT", _:
                entry_point = json.loads(rest)
            case _:
                assert instruction == "CMD", f"{instruction} {rest}"
    root.writable = volume
    return root, entry_point
