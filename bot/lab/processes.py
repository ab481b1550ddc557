"""Runs one command in a session of its own, streams its output, and leaves no process behind."""

import math
import os
import select
import signal
import subprocess
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto
from pathlib import Path

from bot.lab.budget import Budget
from bot.lab.descendants import KILL_SECONDS, killed_afterwards
from bot.lab.launching import CHUNK_BYTES, DRAIN_SECONDS, MAX_DRAINED, POLL_SECONDS, start
from bot.models.exit_statuses import NOT_EXECUTABLE, NOT_FOUND, shell_status

GRACE_SECONDS = 1.0
"""After SIGTERM a runner has this long to say which test it was in."""


class Ending(Enum):
    EXITED = auto()
    HUNG = auto()
    """It was killed for its silence, or for passing its own limit."""
    STOPPED = auto()
    """It was killed because the budget ended."""
    NOT_STARTED = auto()


class Execution:
    """One run of a command. It starts when `output` is first read, and is over when that ends."""

    def __init__(
        self,
        words: Sequence[str],
        budget: Budget,
        *,
        variables: Mapping[str, str] | None = None,
        directory: Path | None = None,
        silence: float = math.inf,
        limit: float = math.inf,
    ) -> None:
        """`silence` is how many seconds it may print nothing, and `limit` how many it may take."""
        self._words, self._budget, self._directory = words, budget, directory
        self._variables = {**os.environ, **(variables or {})}
        self._silence, self._limit = silence, limit
        self.ending = Ending.STOPPED
        self.status = 0
        """The status as a shell would give it."""
        self.error: str | None = None
        """Why it did not start."""
        self.seconds = 0.0
        self.busy_seconds = 0.0
        """How long it had run when it last printed."""

    def output(self) -> Generator[bytes, None, None]:
        """Yield standard output and error together. Closing this early kills the command too."""
        began = time.monotonic()
        with killed_afterwards():
            child = self._start()
            if child is None or child.stdout is None:
                return
            pipe = child.stdout.fileno()
            try:
                yield from self._watch(child, pipe, began)
                self.seconds = time.monotonic() - began
                if self.ending is not Ending.EXITED:
                    _signal_group(child, signal.SIGTERM)
                grace = DRAIN_SECONDS if self.ending is Ending.EXITED else GRACE_SECONDS
                yield from _drain(pipe, grace)
            finally:
                _signal_group(child, signal.SIGKILL)
                child.stdout.close()
                with suppress(subprocess.TimeoutExpired):
                    self.status = shell_status(child.wait(KILL_SECONDS))

    def _start(self) -> subprocess.Popen[bytes] | None:
        try:
            return start(
                self._words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=self._directory,
                env=self._variables,
                start_new_session=True,
            )
        except OSError as error:
            self.ending = Ending.NOT_STARTED
            self.status = NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE
            self.error = f"cannot run {self._words[0]}: {error.strerror}"
            return None

    def _watch(self, child: subprocess.Popen[bytes], pipe: int, began: float) -> Iterator[bytes]:
        heard, is_open = began, True
        while child.poll() is None:
            now = time.monotonic()
            if self._budget.stop:
                return
            if now - heard > self._silence or now - began > self._limit:
                self.ending = Ending.HUNG
                return
            if not is_open:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(POLL_SECONDS)
            elif chunk := _read(pipe, POLL_SECONDS):
                yield chunk
                heard = time.monotonic()
                self.busy_seconds = heard - began
            else:
                is_open = chunk is None
        self.ending = Ending.EXITED


def _read(pipe: int, seconds: float) -> bytes | None:
    """Give what comes within this time: None if nothing does, and no bytes at the end."""
    ready, _, _ = select.select([pipe], [], [], seconds)
    return os.read(pipe, CHUNK_BYTES) if ready else None


def _drain(pipe: int, seconds: float) -> Iterator[bytes]:
    """Read what is left. A daemon may hold the pipe open, so its end may never come."""
    size = 0
    while seconds > 0 and size < MAX_DRAINED:
        began = time.monotonic()
        if not (chunk := _read(pipe, seconds)):
            return
        seconds -= time.monotonic() - began  # The reader's own time must cost no output.
        size += len(chunk)
        yield chunk


def _signal_group(child: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(child.pid, number)
