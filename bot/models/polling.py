"""What `sync` remembers between passes. These values are stored, so a new field needs a default."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.models.commands import LinkIssue, Mark, Mute, Unmute
from bot.models.repos import Issue

OverrideCommand = Mute | Unmute | Mark | LinkIssue


@dataclass(frozen=True, kw_only=True)
class Cursors:
    """How far each list has been read. The times are taken from its entries, not from our clock."""

    news_since: datetime
    """What last changed before this is the past, which is learned but not acted on."""
    runs: datetime
    pulls: datetime
    comments: datetime
    issues: datetime


class SeenKind(StrEnum):
    RUN = "run"
    JOBS = "jobs"
    PULL = "pull"
    COMMENT = "comment"
    STATUS = "status"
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
    needs_our_reaction: bool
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
    commented: tuple[int, ...] = ()
    """The pull requests that have our comment. These wait for their next run."""


@dataclass(frozen=True, kw_only=True)
class LookRank:
    """What decides the turn of one look, which asks for something that no list shows."""

    subject: str
    """The pull request or the branch that the look is about."""
    is_urgent: bool
    last_made: datetime | None
