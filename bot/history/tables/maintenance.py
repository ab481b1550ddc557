"""What upkeep is still asking about."""

from datetime import datetime

from sqlalchemy.orm import Mapped

from bot.history.tables.base import Base, Key, TextKey


class RecoveryAttemptRow(Base):
    """Something missing, such as a run's end, and how often we have asked for it."""

    __tablename__ = "recovery_attempts"

    repo_id: Mapped[Key]
    """0 for what belongs to no repository."""
    kind: Mapped[TextKey]
    key: Mapped[TextKey]
    tries: Mapped[int]
    asked_at: Mapped[datetime]
