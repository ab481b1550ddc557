"""The tables of what we have done, intend to do, or chose not to do."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial, TextKey
from bot.models.decisions import Choice, IntentState, Subject
from bot.models.issues import Relations, Story, Told
from bot.models.machines import Machines, RunnerJob
from bot.models.quarantine import Quarantine
from bot.models.repos import IssueState
from bot.models.runs import Job, Outcome, Run
from bot.models.text import Link, Text


class DecisionRow(Base):
    """The latest decision on one comment, one bug's issue, or one attempt's rerun."""

    __tablename__ = "decisions"
    __table_args__ = (
        Index("decisions_by_time", "repo_id", "at"),
        Index("decisions_by_choice", "choice", "subject", "repo_id"),
    )

    repo_id: Mapped[Key]
    subject: Mapped[Subject] = mapped_column(primary_key=True)
    key: Mapped[TextKey]
    """The pull request's number, the fingerprint, or the run's row and attempt."""
    at: Mapped[datetime]
    choice: Mapped[Choice]
    reason: Mapped[Text] = mapped_column(Json(Text))
    about: Mapped[Link] = mapped_column(Json(Link))
    body: Mapped[str | None]
    """The Markdown that was posted, or would have been."""


class RerunRow(Base):
    """The intent to rerun an attempt. An attempt has only one, however many people ask."""

    __tablename__ = "reruns"
    __table_args__ = (Index("reruns_by_time", "repo_id", "at"),)

    run_id: Mapped[Key]
    attempt: Mapped[Key]
    repo_id: Mapped[int]
    at: Mapped[datetime]
    state: Mapped[IntentState]
    asked_by: Mapped[str | None]
    """Who asked, or null for an automatic rerun. Only automatic reruns count against budgets."""
    run: Mapped[Run] = mapped_column(Json(Run))
    jobs: Mapped[tuple[Job, ...] | None] = mapped_column(Json(tuple[Job, ...]))
    """The jobs to rerun, or null for the whole run."""
    helped: Mapped[bool | None]
    """Whether the rerun turned the run green, or null until that is known."""
    probes: Mapped[tuple[str, ...] | None] = mapped_column(Json(tuple[str, ...]))
    """The fingerprints that the rerun probes, if any."""


class IssueRow(Base):
    """A tracking issue, or until it has a number the intent to open one."""

    __tablename__ = "issues"
    __table_args__ = (
        Index("issues_by_number", "repo_id", "number", unique=True),
        Index("issues_by_state", "repo_id", "state"),
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    primary_fingerprint: Mapped[str]
    """The fingerprint that the issue is named after."""
    number: Mapped[int | None]
    state: Mapped[IssueState]
    digest: Mapped[str | None]
    """The digest of our block of the body, as last written."""
    opened_at: Mapped[datetime | None]
    """When we opened it. It is null if a maintainer linked the issue, which costs no budget."""
    source_run: Mapped[int | None]
    closed_at: Mapped[datetime | None]
    closed_by_us: Mapped[bool] = mapped_column(default=False)
    closed_by_override: Mapped[bool] = mapped_column(default=False)
    """We closed the issue because of a mute or a mark, so undoing that reopens it."""
    reopened_at: Mapped[datetime | None]
    """When a person last reopened it. Only later runs can close it again."""
    due_at: Mapped[datetime | None]
    """When to look at it again. If it is null, that is at the next run of a tracked branch."""
    is_theirs: Mapped[bool] = mapped_column(default=False)
    """A person filed it and nobody has linked it, so we comment once and change nothing."""
    story: Mapped[Story | None] = mapped_column(Json(Story))
    told: Mapped[Told | None] = mapped_column(Json(Told))
    relations: Mapped[Relations | None] = mapped_column(Json(Relations))
    quarantine: Mapped[Quarantine | None] = mapped_column(Json(Quarantine))
    quarantined_until: Mapped[datetime | None]
    """This repeats the quarantine's `until` while it has not ended, so that a query can find it."""


class CheckRow(Base):
    """Our check on a pull request's head, or on a merge queue's trial of that pull request."""

    __tablename__ = "checks"
    __table_args__ = (Index("checks_by_pull", "repo_id", "pull"),)

    repo_id: Mapped[Key]
    sha: Mapped[TextKey]
    pull: Mapped[int]
    at: Mapped[datetime]
    in_queue: Mapped[bool] = mapped_column(default=False)
    dequeued: Mapped[bool] = mapped_column(default=False)
    """The merge queue has no more use for the commit."""
    outcome: Mapped[Outcome | None]
    digest: Mapped[str | None]
    """The digest of what the check last said, or null while that is in doubt."""


class OutageRow(Base):
    """A runner or pool that is sick, or that has recovered but still has an alert to withdraw."""

    __tablename__ = "runner_outages"

    installation: Mapped[Key]
    key: Mapped[TextKey]
    machines: Mapped[Machines] = mapped_column(Json(Machines))
    faults: Mapped[tuple[RunnerJob, ...]] = mapped_column(Json(tuple[RunnerJob, ...]))
    """The faults that made it sick, latest first. The latest one's repository gets the alert."""
    alerted: Mapped[bool] = mapped_column(default=False)
    issue: Mapped[int | None]


class PastOutageRow(Base):
    """The issue about an outage that is over."""

    __tablename__ = "past_outages"

    repo_id: Mapped[Key]
    key: Mapped[TextKey]
    issue: Mapped[Key]
    at: Mapped[datetime]
    """When the runner or pool fell sick."""


class GitHubWriteRow(Base):
    """A write to GitHub in the last hour, recorded so that writes can be paced."""

    __tablename__ = "github_write_log"
    __table_args__ = (Index("github_write_log_by_time", "installation", "at"),)

    id: Mapped[Serial]
    installation: Mapped[int]
    at: Mapped[datetime]
