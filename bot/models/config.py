"""Whether we may write, and what is known of the file that configures a repository."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.repos import Repo

SHARED_REPO = ".github"
"""The name of the repository whose config file serves its owner's other repositories."""


class Mode(StrEnum):
    ACTIVE = "active"
    OBSERVE = "observe"
    """Record and show on the dashboard, but write nothing."""


@dataclass(frozen=True, kw_only=True)
class ConfigState:
    """What the latest look at a repository's config file found."""

    last_good: bytes | None = None
    """The last good file; empty where there is no file, and None before any is known."""
    private: bool = False
    """`last_good` is from a private `.github` repository, and has words that posts would quote."""
    inherited: bool = False
    """The repository has no file, so its owner's was looked for."""
    error: str | None = None
    """Why that file is not used, in words that this repository's readers may see."""
    breakage: str | None = None
    """A digest of what is wrong in that file. One that could not be read has none."""

    @property
    def is_unread(self) -> bool:
        return self.last_good is None and self.error is None

    @property
    def uses_shared_file(self) -> bool:
        return self.inherited and bool(self.last_good or self.error)


@dataclass(frozen=True, kw_only=True)
class Change:
    """The commit that last changed a file, as far as GitHub says."""

    sha: str | None = None
    author: str | None = None
    pull: int | None = None
    """The pull request whose merge brought the commit."""


def shared_repo_name(repo: Repo) -> str:
    return f"{repo.name.partition('/')[0]}/{SHARED_REPO}"


def is_shared_repo(repo: Repo) -> bool:
    return repo.name.lower() == shared_repo_name(repo).lower()
