"""The tables of what we have missed, and of our tries to recover it."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, TextKey


@dataclass(frozen=True, kw_only=True)
class UnreadDeliveries:
    """A stretch of GitHub's list of deliveries, which runs from the newest to the oldest."""

    link: str | None = None
    """The page that the stretch begins with, or None for the top of the list."""
    last_id: int | None = None
    last_at: datetime | None = None
    """The delivery that the stretch ends with, or None if it runs to the end of the list."""


class RecoveryAttemptRow(Base):
    """Something missing, such as a run's end, and how often we have asked for it."""

    __tablename__ = "recovery_attempts"

    repo_id: Mapped[Key]
    """The repository, or 0 for something that belongs to none."""
    kind: Mapped[TextKey]
    key: Mapped[TextKey]
    tries: Mapped[int]
    asked_at: Mapped[datetime]


class FailedDeliveryRow(Base):
    """A failed attempt to deliver a webhook that has not got through since."""

    __tablename__ = "failed_deliveries"

    id: Mapped[Key]
    guid: Mapped[str] = mapped_column(index=True)
    at: Mapped[datetime]
    status: Mapped[int]
    """The status that we answered with, or 0 if we did not."""
    redelivery: Mapped[bool]


class DeliveryScanRow(Base):
    """The one row that says which parts of GitHub's list of deliveries are still to be read."""

    __tablename__ = "delivery_scans"

    id: Mapped[TextKey]
    unread: Mapped[tuple[UnreadDeliveries, ...]] = mapped_column(Json(tuple[UnreadDeliveries, ...]))


class GapRow(Base):
    """The time before the latest start, in which a restored database misses what was done."""

    __tablename__ = "gaps"

    repo_id: Mapped[Key]
    """The repository that has to catch up, or 0 for the whole App."""
    since: Mapped[datetime]
    until: Mapped[datetime]
    is_open: Mapped[bool]
    """The gap has not been looked into yet, or the repository has not caught up."""
    lost: Mapped[bool]
    """Events in the gap were accepted and forgotten. For the App, also if that is in doubt."""
