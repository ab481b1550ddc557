"""Finds and kills what a command left behind, even in a session of its own. This needs Linux."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

KILL_SECONDS = 10
"""A process that is stuck in the GPU's driver cannot be killed, so we wait only this long."""
POLL_SECONDS = 0.005

_PR_SET_CHILD_SUBREAPER = 36


@contextmanager
def killed_afterwards() -> Iterator[None]:
    """Adopt every orphan of the processes that start within, and kill them all at the end."""
    if sys.platform != "linux":
        yield
        return
    prctl = ctypes.CDLL(None).prctl
    others = _children()
    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        _kill_children(others)
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)


def _kill_children(spared: set[int]) -> None:
    """Kill one generation at a time, since the children of each become ours."""
    deadline = time.monotonic() + KILL_SECONDS
    while (children := _children() - spared) and time.monotonic() < deadline:
        for pid in children:
            try:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, os.WNOHANG)
            except OSError:  # It has gone, or it runs as another user.
                spared.add(pid)
        time.sleep(POLL_SECONDS)


def _children() -> set[int]:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # There are none, as is usual, so the search is spared.
        return set()
    return {pid for pid, parent in _parents().items() if parent == os.getpid()}


def family_of(pid: int) -> list[int]:
    """List a process and then its descendants. Without `/proc`, none of those are found."""
    family, parents = [pid], _parents()
    for member in family:
        family += [child for child, parent in parents.items() if parent == member]
    return family


def _parents() -> dict[int, int]:
    parents = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            # The parent is the second field after the name, which can hold any character.
            fields = (path / "stat").read_bytes().rpartition(b")")[2].split()
            parents[int(path.name)] = int(fields[1])
    return parents
