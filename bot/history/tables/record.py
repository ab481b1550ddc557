"""The tables of Warpwatch's own record."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial
from bot.models.record import Advice, RerunResult, Reversal
from bot.models.text import Text
from bot.models.verdicts import Judgement, MarkedAs, Override


class FailedAttemptRow(Base):
    """A failed attempt that we gave advice on or that was rerun, and what came of it."""

    __tablename__ = "failed_attempts"
    __table_args__ = (
        Index("failed_attempts_by_result", "repo_id", "result", "at", "saved_seconds"),
        Index("failed_attempts_by_advice", "repo_id", "advice", "at", "result", "observed"),
    )

    run_id: Mapped[Key]
    attempt: Mapped[Key]
    repo_id: Mapped[int]
    at: Mapped[datetime]
    """When the run was created, which is the day that the daily counts put it on."""
    advice: Mapped[Advice | None]
    """It is null for a backfilled run, and where a person asked for the rerun first."""
    reason: Mapped[Text | None] = mapped_column(Json(Text))
    observed: Mapped[bool] = mapped_column(default=False)
    """The advice was given in observe mode, so nothing was done about it."""
    result: Mapped[RerunResult | None]
    """Counting the run fills in this column and those below. It is null until then."""
    automatic: Mapped[bool] = mapped_column(default=False)
    rerun_by: Mapped[str | None]
    """The person who had it rerun, if we know."""
    failed_seconds: Mapped[int] = mapped_column(default=0)
    saved_seconds: Mapped[int] = mapped_column(default=0)
    rerun_seconds: Mapped[int] = mapped_column(default=0)


class ReversalRow(Base):
    """A verdict on one commit that a person or later evidence overturned."""

    __tablename__ = "reversals"
    __table_args__ = (
        Index("reversals_by_kind", "repo_id", "kind", "at"),
        Index("reversals_by_fingerprint", "repo_id", "fingerprint"),
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    sha: Mapped[str]
    pull: Mapped[int]
    """The pull request's number, or 0 on a tracked branch."""
    branch: Mapped[str]
    """The tracked branch, or empty on a pull request."""
    fingerprint: Mapped[str]
    at: Mapped[datetime]
    kind: Mapped[Reversal]
    before: Mapped[Judgement] = mapped_column(Json(Judgement))
    after: Mapped[Judgement | None] = mapped_column(Json(Judgement))
    """The verdict that replaced it. It is null for a mark or a mute."""
    override: Mapped[Override | None] = mapped_column(Json(Override))
    """Who overruled the verdict and why, if a person did."""
    mark: Mapped[MarkedAs | None]
    """What they marked the cause as, if that is how they did."""
