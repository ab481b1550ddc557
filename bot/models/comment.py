"""What a comment says, before it is worded. A tracking issue shares some of these values."""

from dataclasses import dataclass, replace
from enum import StrEnum

from bot.models.decisions import Decision
from bot.models.experiments import Experiment
from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.runs import Outcome, Status
from bot.models.text import Link, Text
from bot.models.verdicts import Judgement


class Basis(StrEnum):
    """What ties a file to a finding."""

    REPORT = "report"
    """The log names the file."""
    DEFINITION = "definition"
    """The log names only a function, which the file defines."""
    TEST = "test"
    """The file has the test that ran the function."""


@dataclass(frozen=True)
class Place:
    path: str
    line: int | None = None
    basis: Basis = Basis.REPORT


@dataclass(frozen=True)
class Source:
    """A link to a finding's file in the repository, and that file's owners."""

    link: Link | None = None
    owners: tuple[str, ...] = ()
    basis: Basis = Basis.REPORT
    place: Place | None = None


@dataclass(frozen=True, kw_only=True)
class Configurations:
    failing: Text
    passing: Text = ()


@dataclass(frozen=True, kw_only=True)
class CommentEntry:
    """One cause, however many jobs it hit."""

    finding: Finding
    judgement: Judgement
    same_error: tuple[Finding, ...] = ()
    """The same error in other tests, which other jobs showed under fingerprints of their own."""
    steady: bool = False
    only_documentation: bool = False
    being_probed: bool = False
    """A rerun is under way to learn whether the cause is flaky."""
    jobs: tuple[JobAttempt, ...]
    """The jobs that show the cause now. It is empty if the failure has since passed."""
    configurations: Configurations | None = None
    bystander: bool = False
    """Only jobs that need not pass show the cause."""
    issue: int | None = None
    source: Source = Source()

    @property
    def fails_jobs(self) -> bool:
        return any(job.outcome is Outcome.FAILED for job in self.jobs)

    @property
    def has_a_history(self) -> bool:
        """A run that failed by itself, or a build that could not be read, has no stored cause."""
        return all(job.id for job in self.jobs)

    def without_evidence(self) -> "CommentEntry":
        return replace(self, judgement=replace(self.judgement, evidence=()))


@dataclass(frozen=True, kw_only=True)
class JobCounts:
    passed: int = 0
    failed: int = 0
    cancelled: int = 0
    running: int = 0

    @property
    def total(self) -> int:
        return self.passed + self.failed + self.cancelled + self.running


@dataclass(frozen=True, kw_only=True)
class CommentView:
    """The one comment on a pull request."""

    pull: int
    sha: str
    base: str
    job_counts: JobCounts
    runs_unfinished: bool = False
    """A run has not ended, though none of its jobs may be listed yet."""
    runs_failed_alone: int = 0
    """How many runs failed though none of their jobs did."""
    awaiting_approval: tuple[str, ...] = ()
    """The workflows that will not run until a maintainer approves them."""
    entries: tuple[CommentEntry, ...] = ()
    """The causes, with those that this change is to blame for first."""
    reruns: tuple[tuple[str, Decision], ...] = ()
    """The latest rerun decision for each workflow."""
    jobs_being_rerun: int = 0
    """How many jobs are in those reruns that have not yet ended."""
    statuses: tuple[Status, ...] = ()
    """Failures on CI systems that we do not read."""
    experiments: tuple[Experiment, ...] = ()
    to_verify: tuple[int, ...] = ()
    """The tracking issues that the pull request says it fixes."""
    can_sanitize: bool = False
    """The repository has named a workflow that runs `sanitize`."""
    can_reproduce: bool = False
    has_a_check: bool = False
    config_error: str | None = None
    worth_a_comment: bool = False
    explain: bool = False
    """Someone asked for the evidence in full."""
    dashboard: str | None = None
    """The address of the repository's pages, if the operator has given one."""


@dataclass(frozen=True, kw_only=True)
class EarlyEdits:
    """The writes of a comment while the jobs of its commit were still going."""

    sha: str
    count: int
    advice: str
    """A digest of what the last of them told the author to do."""
