"""Runs a command as the job would, passes on its output and our signals, and keeps a copy.

This is all that a green run needs, so it imports nothing of the reader.
"""

import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import IO

from bot.lab.descendants import family_of
from bot.lab.launching import (
    CHUNK_BYTES,
    DRAIN_SECONDS,
    MAX_DRAINED,
    POLL_SECONDS,
    handling_signals,
    start,
)
from bot.models.exit_statuses import shell_status

STDIN, STDOUT, STDERR = 0, 1, 2
MAX_COPY = 8 * 1024**3
"""The reader reads no more of a log than this."""

_CANCEL = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PASS_ON = (signal.SIGUSR1, signal.SIGUSR2)
"""A scheduler such as Slurm sends these to a job that is to go on."""


class CancelledError(Exception):
    """A signal came, so nothing more is run or forgiven."""


class OutputCopy:
    """A command's output, in a temporary file that has no name."""

    def __init__(self) -> None:
        self.lost: str | None = None
        """Why some of the output is missing."""
        self.ends_in_a_newline = True
        self._size = 0
        self._file: IO[bytes] | None = None

    def add(self, data: bytes) -> None:
        self._size += len(data)
        self.ends_in_a_newline = data.endswith(b"\n")
        if self._size > MAX_COPY:
            self.lost = f"it is longer than {MAX_COPY:,} bytes"
        if self.lost:
            return
        try:
            self._file = self._file or tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            _write(self._file.fileno(), data)
        except OSError as error:
            self.lost = f"no copy of it could be kept ({error.strerror})"

    def chunks(self) -> Iterator[bytes]:
        offset = 0
        while self._file and (chunk := os.pread(self._file.fileno(), 4 * CHUNK_BYTES, offset)):
            offset += len(chunk)
            yield chunk

    def close(self) -> None:
        if self._file:
            self._file.close()


class Ended:
    """A command that has run: how it ended, and the copy of its output."""

    def __init__(self, child: subprocess.Popen[bytes], copy: OutputCopy) -> None:
        self.status = shell_status(child.returncode)
        self.signal = -child.returncode if child.returncode < 0 else None
        self.pid = child.pid
        self.copy = copy


class Relay:
    def __init__(self) -> None:
        self.cancelled_by: int | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._unended: set[int] = set()
        """The streams whose last line lacks its newline."""
        self._input_from: int | None = None
        with suppress(OSError):
            self._input_from = os.lseek(STDIN, 0, os.SEEK_CUR)

    def passing_signals(self) -> AbstractContextManager[None]:
        """Pass our signals on to the command. One that we ignore, as under `nohup`, stays so."""
        heeded = [n for n in (*_CANCEL, *_PASS_ON) if signal.getsignal(n) is not signal.SIG_IGN]
        return handling_signals(heeded, self._on_signal)

    def check(self) -> None:
        if self.cancelled_by:
            raise CancelledError

    def run(
        self,
        words: Sequence[str],
        variables: Mapping[str, str],
        *,
        directory: Path | None = None,
        to: Sequence[int] = (STDOUT, STDERR),
    ) -> Ended:
        """Run a command to its end.

        `to` is where its standard output and error go: each to one of our streams, both to the
        same one, or nowhere if it is empty.
        """
        self.check()
        if self._input_from is not None:  # A retry reads a file from its start again.
            os.lseek(STDIN, self._input_from, os.SEEK_SET)
        # Where both streams lead to one place, a single pipe keeps the order of their lines.
        apart = bool(to[1:]) and not _is_one_file(*to)
        child = self._child = start(
            words,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if apart else subprocess.STDOUT,
            cwd=directory,
            env=variables,
            close_fds=False,  # The job may have opened more for it, as make does for its jobserver.
        )
        if self.cancelled_by:  # The signal came while the command was starting.
            child.send_signal(self.cancelled_by)
        pipes = [pipe for pipe in (child.stdout, child.stderr) if pipe]
        copy = OutputCopy()
        streams: list[int | None] = [*to, None]
        with child:
            self._pump(child, dict(zip(pipes, streams, strict=False)), copy)
        self._child = None
        return Ended(child, copy)

    def say(self, line: str) -> None:
        """Print a line of our own, on standard error."""
        opening = "\n" if self._unended else ""
        self._unended.clear()
        with suppress(OSError):
            _write(STDERR, f"{opening}{line}\n".encode(errors="replace"))

    def end_output(self) -> None:
        """End the command's last line, which a CI system would else log below the retries."""
        if STDOUT in self._unended:
            self._unended.remove(STDOUT)
            with suppress(OSError):
                _write(STDOUT, b"\n")

    def _pump(
        self, child: subprocess.Popen[bytes], routes: dict[IO[bytes], int | None], copy: OutputCopy
    ) -> None:
        """Pass on the output. A daemon may hold a pipe open, so its end may never come."""
        seconds, size = DRAIN_SECONDS, MAX_DRAINED
        while routes and seconds > 0 and size > 0:
            has_exited, began = child.poll() is not None, time.monotonic()
            ready, _, _ = select.select(list(routes), [], [], POLL_SECONDS)
            # Only the wait counts, so that a slow reader of ours costs no output.
            seconds -= has_exited * (time.monotonic() - began)
            for pipe in ready:
                chunk = os.read(pipe.fileno(), CHUNK_BYTES)
                size -= has_exited * len(chunk)
                if not chunk or not self._pass_on(chunk, routes[pipe], copy):
                    del routes[pipe]
                    pipe.close()
        if size <= 0:
            copy.lost = "a process that outlived the command was still printing"

    def _pass_on(self, chunk: bytes, stream: int | None, copy: OutputCopy) -> bool:
        """Return False if nobody reads the stream, so that the command finds that out too."""
        copy.add(chunk)
        if stream is None:
            return True
        (self._unended.discard if chunk.endswith(b"\n") else self._unended.add)(stream)
        try:
            _write(stream, chunk)
        except OSError as error:
            copy.lost = f"it could not be passed on ({error.strerror})"
            return False
        return True

    def _on_signal(self, number: int) -> None:
        if number in _CANCEL:
            self.cancelled_by = number
        child = self._child
        if child is None or child.returncode is not None or _came_from_the_keyboard(number):
            return
        # A shell passes no signal on to the tests that it has started.
        for pid in family_of(child.pid) if number in _CANCEL else [child.pid]:
            with suppress(OSError):
                os.kill(pid, number)


def _came_from_the_keyboard(number: int) -> bool:
    """A terminal signals the command too, and a second Ctrl-C would cut its summary short."""
    with suppress(OSError):
        return number in (signal.SIGINT, signal.SIGQUIT) and os.tcgetpgrp(STDIN) == os.getpgrp()
    return False


def _is_one_file(*streams: int) -> bool:
    with suppress(OSError):
        return os.path.sameopenfile(*streams)
    return False


def _write(stream: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(stream, view) :]
        except BlockingIOError:  # Another process has made the stream non-blocking.
            select.select([], [stream], [])
