"""The progress display of every command, on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from bot.render.controls import one_line

if TYPE_CHECKING:
    import rich.progress

LINE_SECONDS = 10  # Without a terminal, a long task prints a line at most this often.


class Progress:
    """Shows a line for each running task on a terminal, and leaves nothing behind."""

    def __init__(self) -> None:
        self._display = _display() if sys.stderr.isatty() else None

    def __enter__(self) -> Self:
        if self._display:
            self._display.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._display:
            self._display.stop()

    @contextmanager
    def task(self, name: str) -> Iterator["Task"]:
        task = Task(self._display, name)
        try:
            yield task
        finally:
            task.remove()


class Task:
    def __init__(self, display: "rich.progress.Progress | None", name: str) -> None:
        self._display = display
        self._bytes, self._last_line, self._next_line_at = 0, "", 0.0
        if display:
            self._id = display.add_task(one_line(name), total=None, read="")

    def count(self, chunk: bytes) -> bytes:
        """Add a chunk to the bytes shown as read, and pass it on."""
        self._bytes += len(chunk)
        if self._display:
            self._display.update(self._id, read=f"{self._bytes / 1e6:,.1f} MB")
        return chunk

    def update(self, line: str, *, done: int = 0, total: int | None = None) -> None:
        """Show how far a long task has got. Without a terminal, print a line now and then."""
        if self._display:
            self._display.update(self._id, description=line, completed=done, total=total)
        elif line != self._last_line and time.monotonic() >= self._next_line_at:
            print(line, file=sys.stderr)
            self._last_line, self._next_line_at = line, time.monotonic() + LINE_SECONDS

    def remove(self) -> None:
        if self._display:
            self._display.remove_task(self._id)


def _display() -> "rich.progress.Progress":
    from rich import console, progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[read]}", style="dim"),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
    )
