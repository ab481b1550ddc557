"""What `bisect` and `verify` found, by trying commits."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.lab import LabResult


class Bisected(StrEnum):
    FOUND = "found"
    RANGE = "range"
    OLDER = "older"
    NOT_REPRODUCED = "not-reproduced"


class Verified(StrEnum):
    FIXED = "fixed"
    NOT_FIXED = "not-fixed"
    INCONCLUSIVE = "inconclusive"


@dataclass(frozen=True, kw_only=True)
class TriedCommit:
    commit: str
    subject: str
    runs: int = 0
    """The runs that showed the failure, or passed the test."""
    failures: int = 0
    problem: str | None = None
    """Why it gave no evidence, or no more, as a clause: `the build failed`."""


@dataclass(frozen=True)
class Conclusion:
    outcome: Bisected
    candidates: tuple[str, ...] = ()
    """The commits that may be the culprit, oldest first."""
    first_failing: str | None = None
    """The earliest commit that was seen to fail."""
    confidence: float | None = None
    """The probability that the culprit is among the candidates or, with `may_be_older`, older."""
    may_be_older: bool = False


@dataclass(frozen=True, kw_only=True)
class BisectResult(LabResult):
    """`runs` and `failures` count the runs at every commit."""

    outcome: Bisected
    good: str
    bad: str
    conclusion: Conclusion
    builds: int
    tried: tuple[TriedCommit, ...]
    """These are oldest first."""

    @property
    def culprit(self) -> str | None:
        return self.conclusion.first_failing if self.outcome is Bisected.FOUND else None


@dataclass(frozen=True, kw_only=True)
class VerifyResult(LabResult):
    """`runs` and `failures` count the runs at both commits."""

    outcome: Verified
    before: TriedCommit
    after: TriedCommit
    passes_needed: int | None
    """This is unknown until the failure has been seen."""
