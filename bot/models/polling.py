"""What `sync` remembers between passes. These values are stored, so a new field needs a default."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum, StrEnum

from bot.models.commands import OverrideCommand
from bot.models.repos import Issue


@dataclass(frozen=True, kw_only=True)
class Cursors:
    """Where each list is next read from. The times come from its entries, not from our clock."""

    first_hour: datetime
    """The start of the hour that the first pass acted on."""
    news_since: datetime
    """What last changed before this is the past, which is learned but not acted on."""
    runs: datetime
    pulls: datetime
    comments: datetime
    issues: datetime


@dataclass(frozen=True, kw_only=True)
class ListedTimes:
    """The times of the entries that one poll has listed."""

    runs_created: Sequence[datetime]
    runs_changed: Sequence[datetime]
    pulls: Sequence[datetime]
    comments: Sequence[datetime]


class SeenKind(StrEnum):
    RUN = "run"
    JOBS = "jobs"
    PULL = "pull"
    COMMENT = "comment"
    STATUS = "status"
    LABEL = "label"
    BRANCH = "branch"
    TIP = "tip"
    CONFIG = "config"
    LOOK = "look"
    LEARNED = "learned"


@dataclass(frozen=True, kw_only=True)
class Seen:
    """The state in which a pass last found something."""

    kind: SeenKind
    key: str
    state: str
    at: datetime
    """When the thing last changed, or for a look, when it was made."""


@dataclass(frozen=True, kw_only=True)
class PastOverride:
    command: OverrideCommand
    comment: int
    number: int
    by: str
    at: datetime
    needs_our_reaction: bool = False
    """The comment is edited or recent, so only our reaction shows that it was obeyed."""


@dataclass(frozen=True, kw_only=True)
class PastIssue:
    issue: Issue
    """The tracking issue, without its text."""
    fingerprints: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Recalled:
    """What GitHub showed of a lost history. Each entry waits until a run shows its fingerprint."""

    overrides: tuple[PastOverride, ...] = ()
    issues: tuple[PastIssue, ...] = ()
    outages: tuple[Issue, ...] = ()
    """The open issues about sick runners and pools. These wait for the jobs that showed them."""
    commented: tuple[int, ...] = ()
    """The pull requests that have our comment. These wait for their next run."""


class Urgency(IntEnum):
    BUSY_PULL = 0
    """The look is about a red or running pull request, which a pass has one call for."""
    URGENT = 1
    USEFUL = 2
    IDLE = 3


@dataclass(frozen=True, kw_only=True)
class LookRank:
    """What decides the turn of one look, which asks for something that no list shows."""

    subject: str
    """The pull request or the branch that the look is about."""
    urgency: Urgency
    last_made: datetime | None
