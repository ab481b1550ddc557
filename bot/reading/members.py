"""The files in a folder or an archive, and the limits on them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from bot.reading.errors import ArchiveError

MAX_ENTRIES = 20_000
"""This fits a run of 256 jobs, GitHub's largest matrix, with a file for each of 70 steps."""
MAX_UNPACKED_BYTES = 8 << 30
"""Only the entries that are read count. The logs of a large run come to a tenth of this."""


@dataclass(frozen=True)
class Member:
    name: str
    """The path within the folder or archive, with forward slashes."""
    size: int
    read: Callable[[], Iterator[bytes]]
    """Streams the file. Only the stream raises, and only `ReadError`."""
    path: str | None = None
    """Where the file is on disk, if it is in a folder."""
    label: str = ""
    """The name of the job whose log this is, in a run's zip."""


def unreadable(name: str, why: str) -> Member:
    return Member(name, 0, partial(_refuse, why))


def _refuse(why: str) -> Iterator[bytes]:
    yield from ()
    raise ArchiveError(why)


def too_many_entries() -> ArchiveError:
    return ArchiveError(f"it has more than {MAX_ENTRIES:,} entries")


class UnpackBudget:
    """What one archive may unpack to, with all the archives inside it."""

    def __init__(self, max_bytes: int | None = None) -> None:
        self._max_bytes = self._bytes = max_bytes or MAX_UNPACKED_BYTES
        self._entries = MAX_ENTRIES

    def spend(self, *, size: int = 0, entries: int = 0) -> None:
        self._bytes -= size
        self._entries -= entries
        if self._entries < 0:
            raise too_many_entries()
        if self._bytes < 0:
            raise ArchiveError(f"it unpacks to more than {self._max_bytes >> 20:,} MiB")

    def charged(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self.spend(size=len(chunk))
            yield chunk
