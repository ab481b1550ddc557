"""Experiments that run on a repository's own runners, and their results."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.bisection import Bisected, Verified
from bot.models.findings import Finding
from bot.models.lab import Reproducibility


class ExperimentKind(StrEnum):
    SANITIZE = "sanitize"
    REPRODUCE = "reproduce"
    BISECT = "bisect"
    VERIFY = "verify"


@dataclass(frozen=True, kw_only=True)
class Tally:
    runs: int = 0
    failures: int = 0


@dataclass(frozen=True, kw_only=True)
class ExperimentResult:
    """What a run reported. Its text is redacted, but the tested code may have written any of it."""

    findings: tuple[Finding, ...] = ()
    """The worst few causes that the sanitizers found."""
    problem: str | None = None
    """A sentence on why there is no answer. Without it or findings, `sanitize` found nothing."""
    detail: str | None = None
    """The command's own words for the problem."""
    outcome: Reproducibility | Bisected | Verified | None = None
    """The command's `outcome`. `sanitize` has none."""
    tally: Tally = Tally()
    """For `verify`, this counts the runs with the fix."""
    tally_before: Tally = Tally()
    command: str | None = None
    earlier_tests: tuple[str, ...] = ()
    culprit: str | None = None
    candidates: tuple[str, ...] = ()
    may_be_older: bool = False
    builds: int = 0
    stopped: bool = False
    """It ran out of time or was cancelled, and gave what it knew."""
    notes: tuple[str, ...] = ()
    """The command's own words on what is in doubt."""


@dataclass(frozen=True, kw_only=True)
class Experiment:
    kind: ExperimentKind
    test: str
    """The test's name, which is empty if the failure has none that may be shown."""
    fingerprint: str | None = None
    sha: str
    before: str | None = None
    """The good commit of `bisect`, or the commit without the fix for `verify`."""
    pull: int | None = None
    fork: bool = False
    url: str
    """The run's page, or the workflow's until the run is known."""
    repo_url: str
    result: ExperimentResult | None = None
    """The result, or None until the run has ended."""
