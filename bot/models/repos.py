"""Repositories, pull requests and issues, as GitHub describes them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.models.errors import RefusedError

NO_INSTALLATION = 0
"""The `Repo.installation` of a repository that was reached with a plain token."""


@dataclass(frozen=True, kw_only=True)
class Repo:
    id: int
    """The id survives a rename or a transfer, so everything is keyed on it."""
    installation: int
    name: str
    """The full name, as `owner/name`."""
    default_branch: str
    private: bool
    url: str


class PullState(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    MERGED = "merged"


@dataclass(frozen=True, kw_only=True)
class Pull:
    number: int
    author: str
    head_sha: str
    base: str
    state: PullState
    updated_at: datetime | None = None
    closed_at: datetime | None = None
    merge_sha: str | None = None
    base_sha: str | None = None
    """The base's tip at the last push. It never has this change."""
    branch: str | None = None
    """The head branch, if it is in this repository."""
    fork: bool = False
    draft: bool = False
    labels: tuple[str, ...] = ()
    fixes: tuple[int, ...] = ()
    """The issues that its title or description says it fixes, while it is open."""


class IssueState(StrEnum):
    OPEN = "open"
    COMPLETED = "completed"
    DISMISSED = "dismissed"
    """The issue was closed as not planned or as a duplicate."""
    GONE = "gone"
    """The issue was deleted, or transferred to another repository."""


@dataclass(frozen=True, kw_only=True)
class Issue:
    number: int
    state: IssueState
    title: str = ""
    body: str = ""
    created_at: datetime | None = None
    updated_at: datetime | None = None
    closed_at: datetime | None = None
    is_pull: bool = False
    is_reopened: bool = False
    author: str = ""
    labels: tuple[str, ...] = ()

    def has_label(self, label: str) -> bool:
        """Say whether the issue has a label, ignoring letter case as GitHub does."""
        return label.lower() in map(str.lower, self.labels)


@dataclass(frozen=True, kw_only=True)
class Comment:
    id: int
    body: str


BeforeWrite = Callable[[Repo], Awaitable[None]]
"""A client awaits this before each write for a repository. It raises to stop the write."""


async def refuse_write(repo: Repo) -> None:
    """Stop every write, for a client that is only meant to read."""
    raise RefusedError(f"This client may only read {repo.name}")
