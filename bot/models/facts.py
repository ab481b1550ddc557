"""What history knows of jobs, and of where each fingerprint was seen."""

import zlib
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from bot.models.digests import MARK, digests_of, file_of
from bot.models.findings import Finding, Reading, TrialMerge
from bot.models.runs import Outcome, Steps
from bot.models.text import Link

_FAILED = "\x01"
_HASHED = "\x02"
"""A set with this entry holds only digests."""


class LogState(StrEnum):
    NOT_NEEDED = "not-needed"
    WANTED = "wanted"
    READ = "read"
    SKIPPED = "skipped"
    """The job turned out to have been cancelled."""
    MISSING = "missing"
    UNAVAILABLE = "unavailable"
    """The log's server failed or refused us. It is asked for again later."""
    UNREADABLE = "unreadable"
    """Our reader failed on the log."""


LOST_LOG = (LogState.MISSING, LogState.UNAVAILABLE, LogState.UNREADABLE)
"""The states of a log that we wanted, and could not read."""


@dataclass(frozen=True, kw_only=True)
class LogSummary:
    """What is kept of a reading beside its causes. The fields are those of `Reading`."""

    seed: int | None = None
    failed_step: str | None = None
    tools: tuple[str, ...] = ()
    possible_tools: tuple[str, ...] = ()
    did_work: bool = False
    ends_early: bool = False
    tests_left_unrun: bool = True
    """This is in doubt for a log that was not read, or was read by an earlier release."""
    partial: bool = False
    read_in_part: bool = False
    notes: tuple[str, ...] = ()
    noise: tuple[Finding, ...] = ()
    listed_by: tuple[str, ...] = ()
    commit: str | None = None
    merge: TrialMerge | None = None
    programs: tuple[str, ...] = ()
    test_commands: int = 0


@dataclass(frozen=True)
class PassedTests:
    """A job's passed tests as one compressed set, since there can be 100,000.

    A file stands for all its tests, except the failed ones, which are listed after `_FAILED`.
    Either the set or a test that is looked up in it may be hashed, as `models.digests` describes.
    """

    packed: bytes = zlib.compress(b"")

    @classmethod
    def of(cls, names: Iterable[str]) -> "PassedTests":
        return cls(zlib.compress("\0".join(["", *sorted(names), ""]).encode()))

    @classmethod
    def in_reading(cls, reading: Reading) -> "PassedTests":
        failed = [_FAILED + test.name for test in reading.tests if test.name not in reading.passed]
        return cls.of({*reading.passed, *reading.finished_files, *failed})

    def hashed(self) -> "PassedTests":
        return PassedTests.of({_HASHED, *self._digests})

    def __contains__(self, test: str) -> bool:
        name, file, names = self._lookup(test)
        return name in names or (file in names and _FAILED + name not in names)

    def failed(self, test: str) -> bool:
        """Say whether the test failed, which a green job can ignore."""
        name, _, names = self._lookup(test)
        return _FAILED + name in names

    def among(self, tests: Set[str]) -> "PassedTests":
        """Keep only some of the tests, so that asking about them takes little memory."""
        whole = PassedTests(self.packed)  # This copy takes its unpacked names away with it.
        failed = (_FAILED + test for test in tests if whole.failed(test))
        return PassedTests.of([*(test for test in tests if test in whole), *failed])

    @property
    def names(self) -> frozenset[str]:
        """Each test that ran, whether it passed or failed, and each file that stands for some."""
        return frozenset(name.removeprefix(_FAILED) for name in self._names) - {_HASHED}

    def _lookup(self, test: str) -> tuple[str, str, frozenset[str]]:
        """Return the test's entry, its file's entry, and the set to find them in."""
        if MARK in test or self._has_digests:
            return *digests_of(test), self._digests
        return test, file_of(test), self._names

    @cached_property
    def _has_digests(self) -> bool:
        return MARK.encode() in zlib.decompress(self.packed)

    @cached_property
    def _digests(self) -> frozenset[str]:
        if _HASHED in self._names:
            return self._names
        return frozenset(
            _FAILED * name.startswith(_FAILED) + digests_of(name.removeprefix(_FAILED))[0]
            for name in self._names
        )

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(zlib.decompress(self.packed).decode().split("\0")[1:-1])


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
    environment: str | None = None
    """A digest of the packages, image and machine that its log shows."""
    soft_failed: bool = False
    tolerated: bool = False
    """The job failed, but its run does not need it to pass."""
    steps: Steps = field(default_factory=Steps)
    log: LogState = LogState.NOT_NEEDED
    summary: LogSummary = LogSummary()
    causes: Mapping[str, Finding] = field(default_factory=dict)
    """The causes by fingerprint, the most important first."""
    flipped: frozenset[str] = frozenset()
    passed: PassedTests = PassedTests()
    ran_tests: bool = False
    """Its log shows a test that passed or a test program that finished."""
    private_to: str | None = None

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
    def link(self) -> Link:
        """Link to the job's page, which is called its log only if there is one."""
        return Link("job" if self.log is LogState.MISSING else "log", self.url)

    @property
    def in_progress(self) -> bool:
        return self.outcome is Outcome.PENDING or self.log is LogState.WANTED


@dataclass(frozen=True, kw_only=True)
class Sighting:
    """One appearance of a fingerprint in a job attempt."""

    execution: int
    """The id of the job attempt."""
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
        """What tells the tested change from others: its pull request, or else its commit."""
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
