"""The tables of what we have missed, and of our tries to recover it."""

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
    """Events in the gap were accepted and forgotten, or GitHub could not rule that out."""
