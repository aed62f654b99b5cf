"""A small file system that can really be filled, without being root."""

import errno
import shutil
import subprocess
from pathlib import Path


class SmallDisk:
    """A tmpfs at `mount_point`, in a mount namespace of its own. Run a command after `prefix` to put it there."""

    def __init__(self, mount_point, size="64m"):
        mount_point.mkdir(parents=True)
        self.mount_point = mount_point
        # The namespace lasts as long as this shell, which ends when its input does.
        script = 'mount -t tmpfs -o "size=$1" tmpfs "$2" && echo mounted && read -r _'
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", size, mount_point],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"mounted\n", "this test needs user namespaces"
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--user", "--mount", "--preserve-credentials"]
        self._inside = Path(f"/proc/{self._holder.pid}/root{mount_point}")

    def fill(self):
        with (self._inside / "ballast").open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                assert error.errno == errno.ENOSPC

    def make_room(self):
        (self._inside / "ballast").unlink()

    def wipe(self):
        for entry in self._inside.iterdir():
            shutil.rmtree(entry)

    def close(self):
        self._holder.communicate()
