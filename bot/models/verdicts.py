"""Verdicts on whose fault a failure is, and maintainers' overrides of them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.models.findings import Finding, Site
from bot.models.text import Text


class Verdict(StrEnum):
    """The verdicts in the order that a comment shows them, those that blame the change first."""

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
    rule: str
    """The name of the rule that gave the verdict. Search `bot/triage/verdicts.py` for it."""
    evidence: Text
    confirmed: bool = False
    """A rerun or a maintainer has confirmed the verdict. An unconfirmed excuse says "probably"."""
    base_fixed: bool = False


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The stored verdict on one cause on one commit, and what its readers need beside it."""

    finding: Finding
    judgement: Judgement
    at: datetime
    """When the cause last failed a job on this commit."""
    failures: int
    """How many job attempts on this commit showed the cause."""
    seen_elsewhere: bool
    """Another pull request or a tracked branch has shown the cause too."""
    passed_in_other_order: bool
    """A later attempt passed under another shuffle seed."""


class MarkedAs(StrEnum):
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
    mark: MarkedAs


@dataclass(frozen=True, kw_only=True)
class Muted(Override):
    sites: tuple[Site, ...] = ()
