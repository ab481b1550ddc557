"""How far each repository's backfill has got."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial
from bot.models.runs import Run


class BackfillRow(Base):
    """A repository's latest backfill."""

    __tablename__ = "backfills"

    repo_id: Mapped[Key]
    since: Mapped[datetime]
    until: Mapped[datetime]
    listed_from: Mapped[datetime]
    """The listing has gone back from `until` to this time."""
    listed_until: Mapped[datetime]
    """When the listing began, if that is before `until`. No later run is sure to be in it."""
    listed: Mapped[int] = mapped_column(default=0)
    done: Mapped[int] = mapped_column(default=0)
    unread: Mapped[int] = mapped_column(default=0)
    """These three count the runs of the last backfill to finish, as its `Coverage` did.

    No query reads them. They stay because an upgrade keeps every column that a release has stored.
    """
    problems: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    """Why a system's runs could not be listed."""
    finished: Mapped[bool] = mapped_column(default=False)
    comments_stale: Mapped[bool] = mapped_column(default=False)
    """The backfill has finished, and no server has yet judged the open pull requests again."""


class PastRunState(StrEnum):
    WAITING = "waiting"
    RETRYING = "retrying"
    """A server failed to answer about the run."""
    READ = "read"
    UNREAD = "unread"
    """The run could not be fetched from its CI system."""


class BackfillRunRow(Base):
    """A past run. It is kept after its backfill, so that the next one need not fetch it again."""

    __tablename__ = "backfill_runs"
    __table_args__ = (
        Index("backfill_runs_by_key", "repo_id", "system", "locator", unique=True),
        Index("backfill_runs_to_do", "repo_id", "state", "created_at"),
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    system: Mapped[str]
    locator: Mapped[str]
    created_at: Mapped[datetime]
    state: Mapped[PastRunState]
    version: Mapped[str]
    """A digest of the listed run and the config, or empty if the next backfill must look again."""
    run: Mapped[Run | None] = mapped_column(Json(Run))
    """The run as its listing gave it, until it has been read."""
