"""Verdicts on whose fault a failure is, and maintainers' overrides of them."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from bot.models.findings import Finding, Site
from bot.models.text import Text

UNREADABLE_BUILD = "unreadable-build"
NEVER_STARTED = "never-started"
"""The rule for a run that failed before any job began."""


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


class NextStep(StrEnum):
    """What the author should do about a cause."""

    FIX = "fix"
    LOOK = "look"
    """Nothing excuses the cause, but too little ties it to the change to ask for a fix."""
    UPDATE_BRANCH = "update-branch"
    WAIT_FOR_BASE = "wait-for-base"
    RERUN = "rerun"
    NOTHING = "nothing"


class Awaits(StrEnum):
    """Which further result of the base could change a verdict or its next step."""

    ANY_RESULT = "any-result"
    """The results nearest to the base commit may not all be in."""
    A_PASS = "a-pass"
    A_FAILURE = "a-failure"


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    rule: str
    """The name of the rule or veto that gave the verdict, as `docs/verdicts.md` lists it."""
    evidence: Text
    next_step: NextStep = NextStep.LOOK
    confirmed: bool = False
    """The base, a rerun or a maintainer has proved the excuse. Any other says "probably"."""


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
    """Another pull request or a tracked branch has shown the cause too, as a flake would."""
    passed_in_other_order: bool
    """A later attempt passed under another shuffle seed."""
    steady: bool = False
    """The evidence shows that a rerun would fail again."""
    only_documentation: bool = False
    """The change edits only documentation, and the cause is not about documentation."""
    quarantined: bool = False
    base_has_run: bool = False
    """The base has a result at the base commit, or on both sides of it, in each failed job."""
    awaits: Awaits = Awaits.ANY_RESULT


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
    tests: int | None = None
    """The most tests that the cause had failed in one job by then, if that was stored."""


@dataclass(frozen=True, kw_only=True)
class Muted(Override):
    sites: tuple[Site, ...] = ()
    tests: int | None = None
