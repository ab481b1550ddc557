"""What the queue keeps beside DBOS's own tables."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, TextKey


class WorkerRow(Base):
    """A process that takes work from the queue."""

    __tablename__ = "workers"

    id: Mapped[TextKey]
    beats: Mapped[int]
    """The number of heartbeats. Only its growth matters, so machines' clocks need not agree."""
    stopped: Mapped[bool]


class DeliveryRow(Base):
    """A webhook delivery that we stored. It outlives its work, so we can spot a redelivery."""

    __tablename__ = "deliveries"

    id: Mapped[TextKey]
    at: Mapped[datetime] = mapped_column(index=True)


class DeadLetterRow(Base):
    """Work that has failed for good. It is kept here for `warpwatch retry`."""

    __tablename__ = "dead_letters"

    id: Mapped[TextKey]
    """A digest of the work, so that the same piece failing again is still one row."""
    kind: Mapped[str]
    envelope: Mapped[str]
    reason: Mapped[str]
    at: Mapped[datetime]


class HealthCheckRow(Base):
    """The one row that heartbeats and `/readyz` write. A full disk still answers reads."""

    __tablename__ = "health_checks"

    id: Mapped[TextKey]
    at: Mapped[datetime]
