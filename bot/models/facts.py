"""The facts that history hands to the rules."""

import zlib
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from bot.models.findings import Finding, Reading, TrialMerge
from bot.models.repos import Pull
from bot.models.runs import Outcome
from bot.models.verdicts import Marked, Muted

NOT_COMPARED = "GitHub could not compare their commits"

_FAILED = "\x01"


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
    listed_by: tuple[str, ...] = ()
    commit: str | None = None
    merge: TrialMerge | None = None


@dataclass(frozen=True)
class PassedTests:
    """A job's passed tests as one compressed set, since there can be 100,000.

    A file stands for all its tests, except the failed ones, which are listed after `_FAILED`.
    """

    packed: bytes = zlib.compress(b"")

    @classmethod
    def of(cls, names: Iterable[str]) -> "PassedTests":
        return cls(zlib.compress("\0".join(["", *sorted(names), ""]).encode()))

    @classmethod
    def in_reading(cls, reading: Reading) -> "PassedTests":
        failed = [_FAILED + test.name for test in reading.tests if test.name not in reading.passed]
        return cls.of({*reading.passed, *reading.finished_files, *failed})

    def __contains__(self, test: str) -> bool:
        return test in self._names or (file_of(test) in self._names and not self.failed(test))

    def failed(self, test: str) -> bool:
        """Say whether the test failed, which a green job can ignore."""
        return _FAILED + test in self._names

    def among(self, tests: Set[str]) -> "PassedTests":
        """Keep only some of the tests, so that asking about them takes little memory."""
        whole = PassedTests(self.packed)  # This copy takes its unpacked names away with it.
        failed = (_FAILED + test for test in tests if whole.failed(test))
        return PassedTests.of([*(test for test in tests if test in whole), *failed])

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(zlib.decompress(self.packed).decode().split("\0")[1:-1])


def file_of(test: str) -> str:
    return test.partition("::")[0]


class JobKey(NamedTuple):
    """What makes two jobs the same job. Many workflows have one named `test`."""

    workflow: str
    name: str


class Position(NamedTuple):
    """Where a run stands on a tracked branch: by its commit first, and then by when it began."""

    landed_at: datetime
    run_at: datetime


@dataclass(frozen=True, kw_only=True)
class JobAttempt:
    """One attempt of a job, with what its log showed."""

    id: int
    run: int
    run_at: datetime
    workflow: str = ""
    name: str
    attempt: int = 1
    outcome: Outcome
    url: str
    sha: str | None
    """The commit that the job tested, or None for a dispatched run that does not say."""
    landed_at: datetime | None = None
    """When that commit reached the tracked branch. Such times are always in the commits' order."""
    at: datetime
    took: timedelta = timedelta()
    runner: str | None = None
    pool: str | None = None
    soft_failed: bool = False
    tolerated: bool = False
    """The job failed, but its run does not need it to pass."""
    log: LogState = LogState.NOT_NEEDED
    summary: LogSummary = LogSummary()
    causes: Mapping[str, Finding] = field(default_factory=dict)
    """The causes by fingerprint, the most important first."""
    flipped: frozenset[str] = frozenset()
    passed: PassedTests = PassedTests()

    @property
    def key(self) -> JobKey:
        return JobKey(self.workflow, self.name)

    @property
    def started_at(self) -> datetime:
        return self.at - self.took

    @property
    def position(self) -> Position:
        return Position(self.landed_at or self.run_at, self.run_at)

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
    base: str | None = None
    """The branch that the pull request targets."""
    merged_into: str | None = None
    """The tracked branch that the pull request's code has reached, if any."""
    stranger: bool = False
    """A stranger's unmerged pull request showed it, so it is evidence about nothing else."""
    stacked: bool = False
    """The pull request is stacked on another, whose fault this may be."""
    landed_at: datetime | None = None
    base_landed_at: datetime | None = None
    """When a pull request's base commit landed, if that is known."""
    job_passed: bool = False
    flip_url: str | None = None
    """The job on the same commit in which the fingerprint was then absent."""
    backfilled: bool = False

    @property
    def position(self) -> Position:
        return Position(self.landed_at or self.run_at, self.run_at)

    @property
    def change(self) -> int | str:
        return self.pull or self.sha or self.url


@dataclass(frozen=True, kw_only=True)
class BranchResult:
    """Whether one run of a tracked branch had a fingerprint."""

    job: JobAttempt
    """A job that showed the fingerprint, or else one in which it was absent."""
    hits: tuple[JobAttempt, ...] = ()
    """The run's jobs that showed the fingerprint, whether or not they were asked about."""
    flipped: bool = False
    jobs: tuple[JobAttempt, ...] = ()
    """The latest attempts of the jobs that were asked about, and of their fellow shards."""

    @property
    def present(self) -> bool:
        return bool(self.hits)

    @property
    def run_at(self) -> datetime:
        return self.job.run_at

    @property
    def sha(self) -> str | None:
        return self.job.sha

    @property
    def url(self) -> str:
        return self.job.url


class BaseMatch(StrEnum):
    """Which of the base's jobs stand in for the job that failed."""

    JOB = "job"
    FAMILY = "family"
    FINGERPRINT = "fingerprint"


@dataclass(frozen=True, kw_only=True)
class BaseCommit:
    """The newest commit of the base that a pull request's run contains."""

    sha: str | None = None
    landed_at: datetime | None = None
    """Where the commit stands among the base's others, or None if that could not be found."""
    problem: str | None = None
    """A clause that says why it could not be found."""


@dataclass(frozen=True, kw_only=True)
class BaseHistory:
    """The base's results around the base commit, for the failed jobs of one job family."""

    branch: str
    commit: BaseCommit = BaseCommit()
    hits: tuple[JobAttempt, ...] = ()
    """The failed jobs that these results are for."""
    match: BaseMatch = BaseMatch.JOB
    before: tuple[BranchResult, ...] = ()
    """The results up to the base commit and at it, oldest first."""
    after: tuple[BranchResult, ...] = ()
    first_failure: datetime | None = None
    """When the earliest commit landed on which the base has lately shown the cause, in any job."""
    still_fails: bool = False
    """The base has shown the cause in this workflow, and these jobs have not passed since."""
    next_pass: BranchResult | None = None
    """The first pass after the base's last failure, even one that left the test out."""

    @property
    def has_shown_it(self) -> bool:
        return self.first_failure is not None

    @property
    def mended(self) -> BranchResult | None:
        """That pass, if it is after the base commit, so that an update would bring it."""
        passed, landed_at = self.next_pass, self.commit.landed_at
        return (
            passed if passed and landed_at and passed.job.position.landed_at > landed_at else None
        )

    @property
    def at_commit(self) -> BranchResult | None:
        nearest = self.before[-1] if self.before else None
        return nearest if nearest and nearest.sha == self.commit.sha else None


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
    merged_at: datetime | None = None
    """When the pull request landed on its base. All later code contains it."""
    marked: Marked | None = None
    muted: Muted | None = None
    example: Sighting | None = None
    """The cause's first sighting on a tracked branch, or else its first."""
    flips: tuple[Sighting, ...] = ()
    """The cause's recent flips anywhere, and all its flips on this pull request, latest first."""
    isolated_failures: tuple[Sighting, ...] = ()
    """Recent sightings on a tracked branch, each between two runs without it."""
    unread_passes: tuple[int, ...] = ()
    """The jobs of those runs whose logs could yet show that the test never ran."""
    twice_in_a_row: bool = False
    """Two runs in a row of a tracked branch have shown the cause."""
    elsewhere: tuple[Sighting, ...] = ()
    """The cause's latest sightings on other pull requests and on tracked branches."""
    same_symptom: Mapping[str, Sequence[Sighting]] = field(default_factory=dict)
    """If the cause can wander, its recent sightings under any test, by fingerprint."""
    bases: tuple[BaseHistory, ...] = ()
    """The base's results for each job family that failed."""
    findings_elsewhere: Mapping[int, Finding] = field(default_factory=dict)
    """What other jobs showed under this fingerprint, by job, if it can be wider or narrower."""
    on_sick_machines: bool = False
    """Every hit was on a runner or pool that was failing other changes too."""
    other_order: JobAttempt | None = None
    """A later job attempt that passed under another shuffle seed."""
    changed_files: frozenset[str] | None = None
    """The files that the pull request changes, or None if they are not known."""
    independent: Mapping[str, bool] = field(default_factory=dict)
    """Whether each other commit that was compared has none of the pull request's own commits."""

    @property
    def jobs(self) -> frozenset[JobKey]:
        return frozenset(hit.key for hit in self.hits)

    @property
    def streak(self) -> list[JobAttempt]:
        """The hits that count as the cause repeating. A pass in another run ends a streak."""
        return [hit for hit in self.hits if hit.id not in self.recovered]

    def finding_in(self, hit: JobAttempt) -> Finding:
        return hit.causes[self.finding.fingerprint]
