"""Whose fault a failure is, and what maintainers have ruled about it."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.models.findings import Site
from bot.models.text import Text


class Verdict(StrEnum):
    """In the order that a report shows them: this change's first."""

    NEW = "new"
    INTERMITTENT = "intermittent"
    UNKNOWN = "unknown"
    BROKEN_BASE = "broken-base"
    WIDESPREAD = "widespread"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"
    MUTED = "muted"

    @property
    def blames(self) -> bool:
        return self in (Verdict.NEW, Verdict.INTERMITTENT)

    @property
    def excuses(self) -> bool:
        return not self.blames and self is not Verdict.UNKNOWN


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    evidence: Text
    confirmed: bool = False
    """A rerun or a maintainer has borne it out. An excuse that is not says "probably"."""
    base_fixed: bool = False


class Mark(StrEnum):
    REAL = "real"
    FLAKY = "flaky"
    INFRASTRUCTURE = "infrastructure"


@dataclass(frozen=True, kw_only=True)
class Override:
    """Who overruled us, when and why."""

    by: str
    reason: str
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Marked(Override):
    mark: Mark


@dataclass(frozen=True, kw_only=True)
class Muted(Override):
    sites: tuple[Site, ...] = ()
