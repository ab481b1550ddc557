"""A place for the database that can be made full."""

import resource
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

MEGABYTES = 768


@dataclass(frozen=True)
class Disk:
    folder: Path
    mounted: bool
    """Whether it is a tmpfs of its own. If not, a limit on the servers' files stands in."""

    @contextmanager
    def full(self, pids):
        with self._filled() if self.mounted else _limited(pids):
            yield

    @contextmanager
    def _filled(self):
        ballast = self.folder / "ballast"
        with suppress(OSError), ballast.open("wb", buffering=0) as file:
            for _ in range(MEGABYTES + 1):
                file.write(bytes(1 << 20))
        try:
            yield
        finally:
            ballast.unlink()


@contextmanager
def _limited(pids):
    limits = {pid: resource.prlimit(pid, resource.RLIMIT_FSIZE) for pid in pids}
    for pid, (_, hard) in limits.items():
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, hard))
    try:
        yield
    finally:
        for pid, limit in limits.items():
            resource.prlimit(pid, resource.RLIMIT_FSIZE, limit)


@contextmanager
def scratch_disk(*, mount):
    with tempfile.TemporaryDirectory(prefix="warpwatch-disk-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        command = ["mount", "-t", "tmpfs", "-o", f"size={MEGABYTES}m", "tmpfs", name]
        mounted = mount and subprocess.run(command, capture_output=True).returncode == 0
        try:
            yield Disk(folder, mounted)
        finally:
            if mounted:
                subprocess.run(["umount", "--lazy", name], check=True)
