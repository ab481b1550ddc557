"""Shows what is being read, on a terminal only."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from bot.render.controls import one_line

if TYPE_CHECKING:
    import rich.progress


class Progress:
    """A line for each read in flight, on standard error. Nothing is left behind."""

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
    def task(self, name: str) -> Iterator[Callable[[bytes], bytes]]:
        """Gives a function to pass each chunk through."""
        display = self._display
        if display is None:
            yield lambda chunk: chunk
            return
        task = display.add_task(one_line(name), total=None, read="")
        total = 0

        def count(chunk: bytes) -> bytes:
            nonlocal total
            total += len(chunk)
            display.update(task, read=f"{total / 1e6:,.1f} MB")
            return chunk

        try:
            yield count
        finally:
            display.remove_task(task)


def _display() -> "rich.progress.Progress":
    from rich import console, progress

    return progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.TextColumn("{task.fields[read]}", style="dim"),
        console=console.Console(stderr=True),
        transient=True,
    )
