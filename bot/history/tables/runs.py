"""What GitHub and the CI systems have told us."""

from datetime import datetime

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial, TextKey
from bot.models.facts import LogState, LogSummary
from bot.models.repos import PullState
from bot.models.runs import Outcome, Run, Status


def _tracked(name: str, *columns: str) -> Index:
    """An index of the rows on tracked branches alone, which are few."""
    where = text("branch IS NOT NULL")
    return Index(name, "repo_id", "branch", *columns, sqlite_where=where, postgresql_where=where)


class RepoRow(Base):
    __tablename__ = "repos"

    id: Mapped[Key]
    installation: Mapped[int]
    name: Mapped[str] = mapped_column(index=True)
    default_branch: Mapped[str]
    private: Mapped[bool]
    url: Mapped[str]
    config: Mapped[bytes | None]
    """The last good config file; empty where there is no file, and null before any is known."""
    config_error: Mapped[str | None]
    removed_at: Mapped[datetime | None]
    """When the App was uninstalled from it."""


class PullRow(Base):
    __tablename__ = "pulls"
    __table_args__ = (
        Index("pulls_by_head", "repo_id", "head_sha"),
        Index("pulls_by_base", "repo_id", "state", "base"),
    )

    repo_id: Mapped[Key]
    number: Mapped[Key]
    author: Mapped[str]
    head_sha: Mapped[str]
    base: Mapped[str]
    state: Mapped[PullState]
    updated_at: Mapped[datetime | None]
    merge_sha: Mapped[str | None]
    comment_id: Mapped[int | None]
    comment_digest: Mapped[str | None]
    """Of the body last written; empty from the intent to write until it is known to be done."""
    explain_sha: Mapped[str | None]
    """The head for which someone asked to see all the evidence."""


class RunRow(Base):
    __tablename__ = "runs"
    __table_args__ = (
        Index("runs_by_key", "repo_id", "system", "key", unique=True),
        Index("runs_by_pull", "repo_id", "pull", "pull_head"),
        Index("runs_by_commit", "repo_id", "sha"),
        _tracked("runs_by_branch", "workflow", "created_at"),
        Index("runs_by_time", "repo_id", "at"),
    )

    id: Mapped[Serial]
    repo_id: Mapped[int]
    system: Mapped[str]
    key: Mapped[str]
    workflow: Mapped[str]
    """Its file, where it has one: names are not unique."""
    sha: Mapped[str]
    branch: Mapped[str | None]
    """Set for a tracked branch only."""
    pull: Mapped[int | None]
    pull_head: Mapped[str | None]
    """The head that it speaks for, which in a merge queue is not `sha`."""
    attempt: Mapped[int]
    outcome: Mapped[Outcome]
    """Pending until we have listed the jobs of its ended attempt."""
    created_at: Mapped[datetime]
    at: Mapped[datetime]
    """Its latest activity."""
    backfilled: Mapped[bool]
    run: Mapped[Run] = mapped_column(Json(Run))
    """With only its failed and cancelled jobs, which are all that a rerun needs."""


class JobRow(Base):
    """One execution. It repeats its run's place so that each look-up is one index's range."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("jobs_by_key", "run_id", "key", unique=True),
        _tracked("jobs_by_name", "name", "run_at"),
        _tracked("jobs_by_family", "family", "run_at"),
        # With all that a count of runs asks about, so that it never reads the rows.
        Index("jobs_by_time", "repo_id", "family", "at", "run_id", "outcome", "clean", "pull"),
        Index("jobs_by_pool", "installation", "pool", "at"),
        Index("jobs_by_runner", "installation", "runner", "at"),
    )

    id: Mapped[Serial]
    run_id: Mapped[int]
    key: Mapped[str]
    repo_id: Mapped[int]
    installation: Mapped[int]
    run_at: Mapped[datetime]
    branch: Mapped[str | None]
    pull: Mapped[int | None]
    sha: Mapped[str | None]
    name: Mapped[str]
    family: Mapped[str]
    attempt: Mapped[int]
    outcome: Mapped[Outcome]
    url: Mapped[str]
    at: Mapped[datetime]
    seconds: Mapped[int]
    runner: Mapped[str | None]
    pool: Mapped[str | None]
    soft_failed: Mapped[bool]
    machine_fault: Mapped[bool | None]
    """Null where it says nothing about its machine."""
    clean: Mapped[bool]
    """It passed, and nothing in its log went unread that we wanted."""
    log: Mapped[LogState]
    summary: Mapped[LogSummary | None] = mapped_column(Json(LogSummary))
    passed_tests: Mapped[str | None]
    """The digest of its row in `test_sets`."""


class TestSetRow(Base):
    """Jobs that passed the same tests share a row."""

    __tablename__ = "test_sets"
    __test__ = False  # pytest would collect it by its name

    repo_id: Mapped[Key]
    digest: Mapped[TextKey]
    packed: Mapped[bytes]
    used_at: Mapped[datetime]


class StatusRow(Base):
    """The latest commit status in each context."""

    __tablename__ = "statuses"

    repo_id: Mapped[Key]
    sha: Mapped[TextKey]
    context: Mapped[TextKey]
    at: Mapped[datetime]
    outcome: Mapped[Outcome]
    status: Mapped[Status] = mapped_column(Json(Status))
    locator: Mapped[str | None]
    """Null unless a configured system has claimed it."""
    problem: Mapped[str | None]
    """Why that system could not tell us about it."""
