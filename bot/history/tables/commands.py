"""The tables of people's commands, and of the replies and alerts that we send."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial, TextKey
from bot.models.commands import Command, Rerun
from bot.models.decisions import WriteState
from bot.models.experiments import ExperimentKind, ExperimentResult
from bot.models.messages import Address, Message, Requester


class CommandRequestRow(Base):
    """A comment or Slack request that we answer. Only its commands are kept, not its text."""

    __tablename__ = "command_requests"
    __table_args__ = (
        Index("command_requests_by_repo", "repo_id", "received_at"),
        Index("command_requests_by_person", "person", "received_at"),
    )

    key: Mapped[TextKey]
    repo_id: Mapped[int | None]
    number: Mapped[int | None]
    """The pull request or issue that the comment is on."""
    person: Mapped[str]
    can_write: Mapped[bool]
    received_at: Mapped[datetime]
    commands: Mapped[tuple[Command, ...]] = mapped_column(Json(tuple[Command, ...]))
    reply_digest: Mapped[str | None]
    done: Mapped[bool] = mapped_column(default=False)


class OverrideTimeRow(Base):
    """When a bug's mute, mark or link last changed, so that a late command cannot undo it."""

    __tablename__ = "override_times"

    repo_id: Mapped[Key]
    fingerprint: Mapped[TextKey]
    subject: Mapped[TextKey]
    at: Mapped[datetime]


class OutboxRow(Base):
    """A reply or a Slack message, stored before it is sent so that it is sent once."""

    __tablename__ = "outbox"
    __table_args__ = (Index("outbox_by_topic", "topic", "id"),)

    id: Mapped[Serial]
    key: Mapped[str] = mapped_column(unique=True)
    topic: Mapped[str]
    """Messages with the same topic are sent in order, and form one thread in a Slack channel."""
    repo_id: Mapped[int | None]
    at: Mapped[datetime]
    to: Mapped[Address] = mapped_column("address", Json(Address))
    message: Mapped[Message] = mapped_column(Json(Message))
    progress: Mapped[WriteState]
    ts: Mapped[str | None]
    """Slack's id for the message."""


class RerunRequestRow(Base):
    """A rerun that a person has requested, and whether they have been told how it went."""

    __tablename__ = "rerun_requests"
    __table_args__ = (Index("rerun_requests_by_run", "run_id", "reported"),)

    key: Mapped[TextKey]
    run_id: Mapped[int]
    attempt: Mapped[int]
    """The attempt that was rerun or, until then, the earliest attempt that may be rerun."""
    at: Mapped[datetime]
    command: Mapped[Rerun] = mapped_column(Json(Rerun))
    requester: Mapped[Requester] = mapped_column(Json(Requester))
    accepted: Mapped[bool] = mapped_column(default=False)
    reported: Mapped[bool] = mapped_column(default=False)


class ExperimentRow(Base):
    """An experiment's run, or until it is sent the intent to start one."""

    __tablename__ = "experiments"
    __table_args__ = (
        Index("experiments_by_commit", "repo_id", "sha"),
        Index("experiments_by_time", "repo_id", "at"),
    )

    id: Mapped[TextKey]
    """The workflow's `request` input."""
    repo_id: Mapped[int]
    at: Mapped[datetime]
    asked_at: Mapped[datetime | None]
    """When the command was given, on GitHub's clock. The day's budget goes by this."""
    kind: Mapped[ExperimentKind] = mapped_column(default=ExperimentKind.SANITIZE)
    workflow: Mapped[str | None]
    test: Mapped[str]
    fingerprint: Mapped[str | None]
    tool: Mapped[str | None]
    """The sanitizer without which the failure does not show."""
    sha: Mapped[str]
    before_sha: Mapped[str | None]
    minutes: Mapped[int] = mapped_column(default=0)
    """The minutes reserved or, once the run has ended, taken."""
    pull: Mapped[int | None]
    fork: Mapped[bool] = mapped_column(default=False)
    issue: Mapped[int | None]
    """The issue on which the run was requested."""
    requester: Mapped[Requester] = mapped_column(Json(Requester))
    progress: Mapped[WriteState]
    run: Mapped[str | None]
    url: Mapped[str]
    attempt: Mapped[int] = mapped_column(default=0)
    """The attempt that `result` is from."""
    result: Mapped[ExperimentResult | None] = mapped_column(Json(ExperimentResult))


class AlertRow(Base):
    """A defect or a broken workflow that a repository's Slack channel has been told of."""

    __tablename__ = "alerts"

    repo_id: Mapped[Key]
    subject: Mapped[TextKey]
    """What the alert is about: a fingerprint, or a branch and a workflow."""
    topic: Mapped[str]
    channel: Mapped[str]
    last_state: Mapped[str | None]
    """The state of the defect's issue when the channel was last told about it."""
