"""What the queue keeps beside DBOS's own tables."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, TextKey


class WorkerRow(Base):
    """A process that takes work."""

    __tablename__ = "workers"

    id: Mapped[TextKey]
    beats: Mapped[int]
    """Only whether it grows matters, so the machines' clocks need not agree."""
    stopped: Mapped[bool]


class DeliveryRow(Base):
    """An event that was stored. It outlives the work, to tell a redelivery from news."""

    __tablename__ = "deliveries"

    id: Mapped[TextKey]
    at: Mapped[datetime] = mapped_column(index=True)


class DeadLetterRow(Base):
    """Work that has failed for good, until `warpwatch retry`."""

    __tablename__ = "dead_letters"

    id: Mapped[TextKey]
    """A digest of the work, so that the same piece failing again is still one row."""
    kind: Mapped[str]
    envelope: Mapped[str]
    reason: Mapped[str]
    at: Mapped[datetime]


class HealthCheckRow(Base):
    """The one row that `/readyz` writes, since a full disk still answers reads."""

    __tablename__ = "health_checks"

    id: Mapped[TextKey]
    at: Mapped[datetime]
