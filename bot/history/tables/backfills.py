"""How far each repository's backfill has got."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial


class BackfillRow(Base):
    """A repository's latest backfill."""

    __tablename__ = "backfills"

    repo_id: Mapped[Key]
    since: Mapped[datetime]
    until: Mapped[datetime]
    listed_until: Mapped[datetime]
    """The runs up to this time have been listed in `backfill_runs`."""
    listed: Mapped[int] = mapped_column(default=0)
    done: Mapped[int] = mapped_column(default=0)
    unread: Mapped[int] = mapped_column(default=0)
    """How many of the done runs could not be fetched from their CI system."""
    problems: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    """Why a system's runs could not be listed."""
    finished: Mapped[bool] = mapped_column(default=False)
    comments_stale: Mapped[bool] = mapped_column(default=False)
    """The backfill has finished, and no server has yet judged the open pull requests again."""


class BackfillRunRow(Base):
    """A past run, kept until its backfill ends. Runs are read in the order of their ids."""

    __tablename__ = "backfill_runs"
    __table_args__ = (
        Index("backfill_runs_by_key", "repo_id", "system", "locator", unique=True),
        Index("backfill_runs_to_do", "repo_id", "done", "id"),
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    system: Mapped[str]
    locator: Mapped[str]
    done: Mapped[bool]
