"""A quarantine lets merges through while a known failure waits for its fix."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

LABEL = "warpwatch-quarantine"


@dataclass(frozen=True, kw_only=True)
class Quarantined:
    """One failure that a quarantine covers."""

    fingerprint: str
    steady: bool = False
    """It failed every run of its tracked branch, so no retry is expected to pass."""
    until: datetime | None = None
    """When the quarantine lapses. One that is listed in a file never does."""

    def holds_at(self, moment: datetime) -> bool:
        return self.until is None or moment < self.until


class Ending(StrEnum):
    """Why a quarantine is not in force."""

    LAPSED = "lapsed"
    LIFTED = "lifted"
    CLOSED = "closed"
    """Its issue was closed."""
    REFUSED = "refused"
    """Someone who may not quarantine put the label on."""
    UNSAFE_ISSUE = "unsafe-issue"
    """The issue's author lacks write access, and could edit the list in our block."""


@dataclass(frozen=True, kw_only=True)
class Quarantine:
    """A tracking issue's latest quarantine."""

    by: str
    reason: str = ""
    """It is empty if the label was put on by hand."""
    at: datetime
    until: datetime
    failures: tuple[Quarantined, ...] = ()
    """The failures that the issue had then. Those that join it later are not covered."""
    ended: Ending | None = None
    ended_at: datetime | None = None
    has_label: bool = False
    """The issue had the label when we last looked."""
    labelling: int | None = None
    """The id of the event that put the label on, once we have seen it."""


@dataclass(frozen=True, kw_only=True)
class Covered:
    """The quarantine that covers one failure."""

    by: str
    reason: str
    at: datetime
    until: datetime
    steady: bool


@dataclass(frozen=True, kw_only=True)
class Labelling:
    """The event that last put a label on an issue."""

    id: int
    by: str
    at: datetime
    closed_since: bool = False
    """The issue has been closed since, even if it is open again."""


@dataclass(frozen=True, kw_only=True)
class FlakeCost:
    """What a flake has lately cost."""

    days: int
    jobs: int
    pulls: int
    seconds: int


@dataclass(frozen=True, kw_only=True)
class Forgiving:
    """Where a green job may hide a quarantined failure."""

    families: frozenset[str]
    """The job families that have shown one."""
    any_steady: bool
    """One is tolerated with no pass, so a change could spread it to any job unseen."""
