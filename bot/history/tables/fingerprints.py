"""The tables of what the logs have shown, and of the verdicts on it."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, TextKey
from bot.models.facts import Sighting
from bot.models.findings import Finding, Kind, TestOutcome
from bot.models.issues import Rate
from bot.models.verdicts import Assessment, Awaits, Judgement, Marked, Muted, Override, Verdict

RECIPE = 2
"""Raise this when a release changes fingerprints, so that new ones inherit from stored ones."""


class FingerprintRow(Base):
    """A fingerprint. Its evidence and first sighting are never pruned."""

    __tablename__ = "fingerprints"
    __table_args__ = (
        Index("fingerprints_to_review", "repo_id", "pending_changes"),
        Index("fingerprints_by_issue", "issue_id"),
        Index("fingerprints_by_symptom", "repo_id", "symptom"),
        Index("fingerprints_by_bug", "repo_id", "bug_key", "last_at"),
    )

    repo_id: Mapped[Key]
    fingerprint: Mapped[TextKey]
    """The fingerprint begins with its recipe's version, and is made from `finding.parts`."""
    kind: Mapped[Kind]
    finding: Mapped[Finding] = mapped_column(Json(Finding))
    example: Mapped[Sighting] = mapped_column(Json(Sighting))
    first: Mapped[Sighting] = mapped_column(Json(Sighting))
    last_at: Mapped[datetime]
    ever_flipped: Mapped[bool] = mapped_column(default=False)
    probed: Mapped[bool] = mapped_column(default=False)
    marked: Mapped[Marked | None] = mapped_column(Json(Marked))
    muted: Mapped[Muted | None] = mapped_column(Json(Muted))
    issue_id: Mapped[int | None]
    linked: Mapped[Override | None] = mapped_column(Json(Override))
    """Who linked the fingerprint to its issue, if a person did."""
    rate: Mapped[Rate | None] = mapped_column(Json(Rate))
    """The rate as of the last sighting. It is stored because the runs behind it get pruned."""
    pending_changes: Mapped[int] = mapped_column(default=0)
    """The number of changes that the issue sync has not yet seen."""
    vague: Mapped[bool] = mapped_column(default=False)
    """Whether the fingerprint was `Finding.vague` when it was last seen."""
    symptom: Mapped[str | None]
    """A hash of the fingerprint without its test, if it has one."""
    bug_key: Mapped[str]
    """The fingerprints with one key are one bug, and share an issue."""
    recipe: Mapped[int] = mapped_column(default=RECIPE)
    """The value of `RECIPE` when the fingerprint was first stored."""
    predecessors: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    """The fingerprints of an earlier recipe that this one has inherited from."""
    successors: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    """The fingerprints that have inherited from this one."""


class SightingRow(Base):
    __tablename__ = "sightings"
    __table_args__ = (
        Index("sightings_by_place", "repo_id", "fingerprint", "tracked", "at"),
        Index("sightings_by_flip", "repo_id", "fingerprint", "flipped", "at"),
        Index("sightings_by_run", "run_id"),
    )

    job_id: Mapped[Key]
    fingerprint: Mapped[TextKey]
    repo_id: Mapped[int]
    run_id: Mapped[int]
    at: Mapped[datetime]
    tracked: Mapped[bool]
    rank: Mapped[int]
    """The position of this cause among the causes in its log."""
    finding: Mapped[Finding] = mapped_column(Json(Finding))
    flipped: Mapped[bool] = mapped_column(default=False)
    flip_url: Mapped[str | None]
    recipe: Mapped[int] = mapped_column(default=RECIPE)
    """The value of `RECIPE` when the log was read."""
    original: Mapped[Finding | None] = mapped_column(Json(Finding))
    """The finding as it was first stored, if a later fingerprint has inherited this sighting."""


class AssessmentRow(Base):
    """The current verdict on one cause, on one commit of a pull request or a tracked branch."""

    __tablename__ = "assessments"
    __table_args__ = (Index("assessments_by_fingerprint", "repo_id", "fingerprint", "at"),)

    repo_id: Mapped[Key]
    sha: Mapped[TextKey]
    pull: Mapped[Key]
    """The pull request's number, or 0 on a tracked branch."""
    branch: Mapped[TextKey]
    """The tracked branch, or empty on a pull request."""
    fingerprint: Mapped[TextKey]
    at: Mapped[datetime]
    assessment: Mapped[Assessment] = mapped_column(Json(Assessment))
    verdict: Mapped[Verdict | None]
    """This and `awaits` repeat the assessment's, so that a query can skip what is settled."""
    awaits: Mapped[Awaits | None]
    settled: Mapped[Judgement | None] = mapped_column(Json(Judgement))
    """Our last blame or excuse from when the runs had ended, which a reversal is measured from."""


class FailedTestRow(Base):
    __tablename__ = "failed_tests"
    __table_args__ = (Index("failed_tests_by_name", "repo_id", "name", "at"),)

    job_id: Mapped[Key]
    name: Mapped[TextKey]
    repo_id: Mapped[int]
    at: Mapped[datetime]
    outcome: Mapped[TestOutcome]
    victim: Mapped[bool]
    private_to: Mapped[str | None]
    bare_name: Mapped[str | None]
    """For a private log, the name that the public is given."""
