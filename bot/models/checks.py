"""What the `Warpwatch` check rests on, what it decides, and what it shows."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

from bot.models.comment import CommentEntry
from bot.models.facts import JobAttempt
from bot.models.runs import Outcome, Run, Status
from bot.models.text import Text
from bot.models.verdicts import Assessment

NAME = "Warpwatch"
"""The name of the check run, and the context of the commit status that stands in for it."""


@dataclass(frozen=True, kw_only=True)
class CheckedRun:
    id: int
    run: Run
    outcome: Outcome
    may_be_rerun: bool = False
    """A rerun is planned, or nothing has been decided about one yet."""
    keeps_earlier_jobs: bool = True
    """A rerun can leave jobs as they were, so the run's result covers their earlier attempts."""
    must_be_unblocked: tuple[str, ...] = ()
    """Its blocked jobs, but for those that merged pull requests have gone without."""


@dataclass(frozen=True, kw_only=True)
class CleanRuns:
    """What a workflow's recent clean runs show of how it looks when nothing is cut short."""

    jobs: Set[str] = frozenset()
    """The jobs that all of them ran."""
    skipped_jobs: Set[str] = frozenset()
    """The jobs that all of them skipped."""
    ever_skipped: Set[str] = frozenset()
    """The jobs that any of them skipped."""
    skipped_steps: Mapping[str, Set[str]] = field(default_factory=dict)
    """By job, the steps that all of them skipped."""
    last_pass: Mapping[str, JobAttempt] = field(default_factory=dict)
    """The last pass of each job that has failed here."""
    failed_steps: Mapping[str, Set[str]] = field(default_factory=dict)
    """By job, the steps that failed when it last failed on the base."""
    reports_others: Mapping[str, bool] = field(default_factory=dict)
    """Whether each failed job has always failed too when another of them did, if that is known."""


@dataclass(frozen=True, kw_only=True)
class CheckedWorkflow:
    """The runs that one trigger has started of a workflow on the commit, oldest first."""

    runs: Sequence[CheckedRun]
    jobs: Sequence[JobAttempt]
    clean: CleanRuns | None = None
    """This is loaded only if the check would otherwise pass a run that failed."""


@dataclass(frozen=True, kw_only=True)
class CheckedStatus:
    status: Status
    is_read: bool
    """Its build is among the commit's runs."""


@dataclass(frozen=True, kw_only=True)
class CheckFacts:
    workflows: Sequence[CheckedWorkflow]
    statuses: Sequence[CheckedStatus] = ()
    assessments: Mapping[str, Assessment] = field(default_factory=dict)
    expected: Sequence[str] = ()
    """The workflows to wait for, as globs if the config names them."""
    is_sure_of_them: bool = False
    """The config, or enough pull requests, say that these are what a commit starts."""
    is_draft: bool = False
    base_is_running: bool = False
    """The base has a run of one of these workflows that began earlier, and is still going."""


@dataclass(frozen=True, kw_only=True)
class CheckDecision:
    outcome: Outcome
    """This is pending, passed or failed. GitHub would let any other conclusion merge."""
    reasons: tuple[Text, ...] = ()
    """What the check waits for, or what blocks it."""
    blocking: frozenset[str] = frozenset()
    """The fingerprints of the causes that block it."""
    let_through: Mapping[str, str] = field(default_factory=dict)
    """By fingerprint, why a cause that must not be ignored does not block it."""
    more_may_start: bool = False
    """Nothing shows that all the commit's runs have started."""


@dataclass(frozen=True, kw_only=True)
class CheckView:
    sha: str
    decision: CheckDecision
    entries: tuple[CommentEntry, ...] = ()
    url: str
    """The pull request's address."""


@dataclass(frozen=True, kw_only=True)
class Annotation:
    path: str
    line: int
    level: str
    title: str
    message: str


@dataclass(frozen=True, kw_only=True)
class CheckOutput:
    """One write of the check."""

    sha: str
    outcome: Outcome
    digest: str
    title: str
    summary: str
    url: str
    annotations: tuple[Annotation, ...] = ()
