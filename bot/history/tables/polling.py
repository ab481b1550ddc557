"""The tables of `sync`, which polls GitHub and keeps its own pending work."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial, TextKey
from bot.models.polling import Cursors, Recalled


class PollRow(Base):
    __tablename__ = "polls"

    repo_id: Mapped[Key]
    cursors: Mapped[Cursors] = mapped_column(Json(Cursors))
    recalled: Mapped[Recalled] = mapped_column(Json(Recalled))
    at: Mapped[datetime]
    """When the lists were last read, on our clock."""


class SeenRow(Base):
    __tablename__ = "polled_states"

    repo_id: Mapped[Key]
    kind: Mapped[TextKey]
    key: Mapped[TextKey]
    state: Mapped[str]
    at: Mapped[datetime]


class PassWorkRow(Base):
    """Work that a pass has not done yet. What is left at its end waits for the next pass."""

    __tablename__ = "pass_work"

    id: Mapped[Serial]
    repo_id: Mapped[int] = mapped_column(index=True)
    kind: Mapped[str]
    work: Mapped[str]
    due_at: Mapped[datetime]
