"""What we have done, mean to do, or chose not to."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial, TextKey
from bot.models.decisions import Choice, IntentState, Subject
from bot.models.machines import Machines, RunnerJob
from bot.models.repos import IssueState
from bot.models.runs import Job, Run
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
    """The intent to rerun an attempt. There is one, whoever asks and however often."""

    __tablename__ = "reruns"
    __table_args__ = (Index("reruns_by_time", "repo_id", "at"),)

    run_id: Mapped[Key]
    attempt: Mapped[Key]
    repo_id: Mapped[int]
    at: Mapped[datetime]
    state: Mapped[IntentState]
    asked_by: Mapped[str | None]
    """Null for an automatic rerun, which alone is charged to the budgets."""
    run: Mapped[Run] = mapped_column(Json(Run))
    jobs: Mapped[tuple[Job, ...] | None] = mapped_column(Json(tuple[Job, ...]))
    """Null for the whole run."""
    helped: Mapped[bool | None]
    """Whether it turned the run green, once that is known."""
    probes: Mapped[tuple[str, ...] | None] = mapped_column(Json(tuple[str, ...]))
    """The fingerprints that it is to test, if any."""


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
    """The fingerprint that it is named after."""
    number: Mapped[int | None]
    state: Mapped[IssueState]
    digest: Mapped[str | None]
    """Of our block, as last written."""
    opened_at: Mapped[datetime | None]
    """Null for an issue that a maintainer linked, which is not charged to the budget."""
    source_run: Mapped[int | None]
    closed_at: Mapped[datetime | None]
    closed_by_us: Mapped[bool] = mapped_column(default=False)
    closed_by_override: Mapped[bool] = mapped_column(default=False)
    """We closed it because of a mute or a mark, so taking that back reopens it."""
    reopened_at: Mapped[datetime | None]
    """When a person last reopened it. Only later runs can close it again."""
    due_at: Mapped[datetime | None]
    """No clean run can close it before this."""


class OutageRow(Base):
    """A runner or pool that is sick, or has recovered and whose alert is not yet withdrawn."""

    __tablename__ = "runner_outages"

    installation: Mapped[Key]
    key: Mapped[TextKey]
    machines: Mapped[Machines] = mapped_column(Json(Machines))
    faults: Mapped[tuple[RunnerJob, ...]] = mapped_column(Json(tuple[RunnerJob, ...]))
    """Those that made it sick, latest first. The alert goes to the first one's repository."""
    alerted: Mapped[bool] = mapped_column(default=False)
    issue: Mapped[int | None]


class GitHubWriteRow(Base):
    """A turn to write to GitHub, taken in the last hour."""

    __tablename__ = "github_write_log"
    __table_args__ = (Index("github_write_log_by_time", "installation", "at"),)

    id: Mapped[Serial]
    installation: Mapped[int]
    at: Mapped[datetime]
