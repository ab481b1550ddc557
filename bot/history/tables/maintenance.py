"""The table in which maintenance counts its tries to recover what we missed."""

from datetime import datetime

from sqlalchemy.orm import Mapped

from bot.history.tables.base import Base, Key, TextKey


class RecoveryAttemptRow(Base):
    """Something missing, such as a run's end, and how often we have asked for it."""

    __tablename__ = "recovery_attempts"

    repo_id: Mapped[Key]
    """The repository, or 0 for something that belongs to none."""
    kind: Mapped[TextKey]
    key: Mapped[TextKey]
    tries: Mapped[int]
    asked_at: Mapped[datetime]
