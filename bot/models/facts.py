"""The facts that history hands to the rules."""

import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property

from bot.models.findings import Finding
from bot.models.repos import Pull
from bot.models.runs import Outcome
from bot.models.verdicts import Marked, Muted


class LogState(StrEnum):
    NOT_NEEDED = "not-needed"
    WANTED = "wanted"
    READ = "read"
    SKIPPED = "skipped"
    """The job turned out to have been cancelled."""
    MISSING = "missing"
    UNAVAILABLE = "unavailable"
    """The log's server failed or refused us. The run's next event tries again."""
    UNREADABLE = "unreadable"
    """Our reader failed on the log."""


@dataclass(frozen=True, kw_only=True)
class LogSummary:
    """What is kept of a reading beside its causes. The fields are those of `Reading`."""

    seed: int | None = None
    failed_step: str | None = None
    tools: tuple[str, ...] = ()
    did_work: bool = False
    ends_early: bool = False
    partial: bool = False
    read_in_part: bool = False
    notes: tuple[str, ...] = ()
    noise: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class PassedTests:
    """A job's passed tests as one compressed set, since there can be 100,000."""

    packed: bytes = zlib.compress(b"")

    @classmethod
    def of(cls, names: Iterable[str]) -> "PassedTests":
        return cls(zlib.compress("\0".join(["", *sorted(names), ""]).encode()))

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def among(self, names: Set[str]) -> "PassedTests":
        """Keep only some of the tests, so that asking about them takes little memory."""
        return PassedTests.of(name for name in self._unpacked() if name in names)

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self._unpacked())

    def _unpacked(self) -> list[str]:
        return zlib.decompress(self.packed).decode().split("\0")[1:-1]


@dataclass(frozen=True, kw_only=True)
class JobAttempt:
    """One attempt of a job, with what its log showed."""

    id: int
    run: int
    run_at: datetime
    name: str
    attempt: int = 1
    outcome: Outcome
    url: str
    sha: str | None
    """The commit that the job tested, or None for a dispatched run that does not say."""
    at: datetime
    runner: str | None = None
    pool: str | None = None
    soft_failed: bool = False
    log: LogState = LogState.NOT_NEEDED
    summary: LogSummary = LogSummary()
    causes: Mapping[str, Finding] = field(default_factory=dict)
    """The causes by fingerprint, the most important first."""
    flipped: frozenset[str] = frozenset()
    passed: PassedTests = PassedTests()

    @property
    def order(self) -> tuple[datetime, int, int]:
        return self.run_at, self.run, self.attempt

    @property
    def in_progress(self) -> bool:
        return self.outcome is Outcome.PENDING or self.log is LogState.WANTED


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One appearance of a fingerprint in a job attempt."""

    execution: int
    run: int
    run_at: datetime
    at: datetime
    job: str
    workflow: str
    url: str
    sha: str | None
    branch: str | None = None
    """The branch, if it is a tracked one."""
    pull: int | None = None
    author: str | None = None
    merged_into: str | None = None
    job_passed: bool = False
    flip_url: str | None = None
    """The job on the same commit in which the fingerprint was then absent."""
    backfilled: bool = False


@dataclass(frozen=True, kw_only=True)
class BranchResult:
    """Whether one run of a tracked branch had a fingerprint."""

    run_at: datetime
    sha: str | None
    url: str
    job: str
    present: bool
    flipped: bool = False
    clean_jobs: frozenset[str] = frozenset()
    """The jobs that ran without the fingerprint in this run, even if another job showed it."""


class BaseMatch(StrEnum):
    """Which of the base's jobs stand in for the job that failed."""

    JOB = "job"
    FAMILY = "family"
    FINGERPRINT = "fingerprint"


@dataclass(frozen=True, kw_only=True)
class BaseHistory:
    branch: str
    match: BaseMatch = BaseMatch.JOB
    before: tuple[BranchResult, ...] = ()
    """The earlier results, oldest first. The last is the base's result at this run's start."""
    after: tuple[BranchResult, ...] = ()


@dataclass(frozen=True, kw_only=True)
class VerdictFacts:
    """Everything that the verdict on one cause on one commit depends on."""

    finding: Finding
    now: datetime
    """When the cause last failed on this commit, by the CI's clock."""
    hits: tuple[JobAttempt, ...]
    """Every job attempt on this commit that showed the cause."""
    recovered: frozenset[int] = frozenset()
    """The ids of the hits that are over: they are in other runs, and their job has since passed."""
    tries: int = 1
    """The most times that one of those jobs has failed on this commit, by any cause."""
    failed_a_probe: bool = False
    """A probe, which is a rerun to learn whether the cause is flaky, has shown it again."""
    pull: Pull | None = None
    marked: Marked | None = None
    muted: Muted | None = None
    flips: tuple[Sighting, ...] = ()
    """The cause's recent flips anywhere, and all its flips on this pull request, latest first."""
    isolated_failures: tuple[Sighting, ...] = ()
    """Recent sightings on a tracked branch, each between two runs without it."""
    elsewhere: tuple[Sighting, ...] = ()
    """The cause's latest sightings on other pull requests and on tracked branches."""
    base: BaseHistory | None = None
    on_sick_machines: bool = False
    """Every hit was on a runner or pool that was failing other changes too."""
    other_order: JobAttempt | None = None
    """A later job attempt that passed under another shuffle seed."""
    changed_files: frozenset[str] | None = None
    """The files that the pull request changes, or None if they are not known."""

    @property
    def jobs(self) -> frozenset[str]:
        return frozenset(hit.name for hit in self.hits)

    @property
    def streak(self) -> list[JobAttempt]:
        """The hits that count as the cause repeating. A pass in another run ends a streak."""
        return [hit for hit in self.hits if hit.id not in self.recovered]
