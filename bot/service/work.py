"""Work: one step of the service, which the queue stores, and whose handler returns the next steps.

Each kind of work is declared beside its feature, with `declare`. Pending work is stored as JSON
and outlives releases, so never rename a kind or a field, and give each new field a default.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from typing import ClassVar, Self, TypeVar, dataclass_transform

from pydantic import TypeAdapter

from bot.models.repos import Repo
from bot.service.context import Context

WORKERS_PER_OWNER = 6  # This cap keeps one owner's flood or hung CI server from blocking others.


class QueueName(StrEnum):
    QUICK = "quick"
    READS = "reads"
    PERIODIC = "periodic"
    """Maintenance, which no event is waiting for."""


@dataclass(frozen=True, kw_only=True)
class Work:
    kind: ClassVar[str]
    key_format: ClassVar[str]
    queue: ClassVar[QueueName]
    debounce: ClassVar[float]

    tries: int = 0
    """How often this work has failed."""
    waits: int = 0
    """How often a rate limit has put this work off."""

    async def handle(self, ctx: Context) -> list["Work"]:
        """Do the work, and return the work that follows. It may be called more than once."""
        raise NotImplementedError

    def with_fresh_tries(self) -> Self:
        """Return this work as a new piece, whose earlier failures and waits do not count."""
        return replace(self, tries=0, waits=0)

    @property
    def key(self) -> str:
        """Work that shares a key is done one piece at a time, in no set order."""
        return self.key_format.format_map(vars(self))

    @property
    def delay(self) -> float:
        """How many seconds this work waits in the queue before its first try."""
        return self.debounce

    @property
    def owner(self) -> str:
        """Whose share of the workers this work uses. Work with the same key has the same owner."""
        match getattr(self, "repo", None):
            case Repo(id=repo) | int(repo):
                return f"repo:{repo}"
        return self.key

    @property
    def partition(self) -> str:
        """This work's partition. The queue picks partitions at random, and runs each serially.

        With a partition for each key, the owner with the most keys would get all the workers.
        """
        if self.queue is not QueueName.QUICK:
            return self.key
        return f"{self.owner}:{zlib.crc32(self.key.encode()) % WORKERS_PER_OWNER}"


@dataclass(frozen=True, kw_only=True)
class Event(Work):
    """A webhook. Each one also carries its repository's current name and settings."""

    repo: Repo
    observed: bool = False
    """It came under `WARPWATCH_MODE=observe`, which a restart may since have lifted."""
    guid: str | None = field(default=None, compare=False)
    """The delivery's GUID, which a redelivery keeps."""


KINDS: dict[str, type[Work]] = {}
W = TypeVar("W", bound=Work)


def to_json(work: Work) -> str:
    return _adapter(work.kind).dump_json(work).decode()


def from_json(kind: str, stored: str) -> Work:
    return _adapter(kind).validate_json(stored)


@cache
def _adapter(kind: str) -> TypeAdapter[Work]:
    """Return what turns a kind of work into JSON and back. Building one is slow."""
    return TypeAdapter(KINDS[kind])


@dataclass_transform(frozen_default=True, kw_only_default=True)
def declare(
    kind: str, *, key: str = "", queue: QueueName = QueueName.QUICK, debounce: float = 0
) -> Callable[[type[W]], type[W]]:
    """Make a class a frozen dataclass, and register it as a kind of work.

    `key` is a format string over its fields; without one, all work of this kind shares a key.
    `debounce` is how many seconds to wait for more of this kind and key, to do only the last.
    """

    def register(cls: type[W]) -> type[W]:
        if kind in KINDS:
            raise ValueError(f"the kind of work {kind} is declared twice")
        cls.kind, cls.key_format, cls.queue, cls.debounce = kind, key or kind, queue, debounce
        KINDS[kind] = cls
        return dataclass(frozen=True, kw_only=True)(cls)

    return register
