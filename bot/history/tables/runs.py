"""The tables of what GitHub and the CI systems have told us."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.base import Base, Json, Key, Serial, TextKey
from bot.models.comment import EarlyEdits
from bot.models.facts import LogState, LogSummary
from bot.models.repos import PullState
from bot.models.runs import Outcome, Run, Status, Steps, TestedCommit


def _tracked(name: str, *columns: str) -> Index:
    """Make an index of only the rows on tracked branches, which are few."""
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
    config_breakage: Mapped[str | None]
    config_inherited: Mapped[bool] = mapped_column(default=False)
    config_private: Mapped[bool] = mapped_column(default=False)
    observing: Mapped[bool] = mapped_column(default=False)
    """Whether the server last found itself in observe mode here, for whatever reason."""
    activated_at: Mapped[datetime | None]
    """When the server last found that it had left observe mode here, on our clock."""
    observed_until: Mapped[datetime | None]
    """The time that GitHub gave the latest event which is known to be from observe mode."""
    removed_at: Mapped[datetime | None]
    """When the App was uninstalled from the repository."""
    closings: Mapped[int] = mapped_column(default=0)
    """How often we have learned that it is private or removed, which outdates earlier answers."""
    quoted: Mapped[frozenset[str] | None] = mapped_column(Json(frozenset[str]))
    """The CI systems whose private logs our posts and stored decisions may quote."""


class RepoNameRow(Base):
    """The last repository to have had a name, since our old posts link to its pages under it."""

    __tablename__ = "repo_names"

    name: Mapped[TextKey]
    """The full name, in lower case."""
    repo_id: Mapped[int]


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
    closed_at: Mapped[datetime | None]
    merge_sha: Mapped[str | None]
    base_sha: Mapped[str | None]
    branch: Mapped[str | None]
    fork: Mapped[bool] = mapped_column(default=False)
    draft: Mapped[bool] = mapped_column(default=False)
    labels: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    fixes: Mapped[tuple[int, ...]] = mapped_column(Json(tuple[int, ...]), default=())
    stranger: Mapped[bool | None]
    """Whether a fork's author has no write access and nothing merged, or null until we ask."""
    stacked: Mapped[bool] = mapped_column(default=False)
    """The base is another open pull request's branch, and is not tracked."""
    reached: Mapped[str | None]
    """The tracked branch that the code has reached, by its own merge or by its base's."""
    changed_files: Mapped[frozenset[str] | None] = mapped_column(Json(frozenset[str]))
    changed_files_of: Mapped[str | None]
    """The head and the base for which `changed_files` was listed."""
    comment_id: Mapped[int | None]
    comment_digest: Mapped[str | None]
    """The digest of what the comment last said, or empty while a write is unconfirmed."""
    early_edits: Mapped[EarlyEdits | None] = mapped_column(Json(EarlyEdits))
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
    """The workflow's file if it has one, since workflow names are not unique."""
    sha: Mapped[str]
    branch: Mapped[str | None]
    """The branch, if it is a tracked one."""
    pull: Mapped[int | None]
    pull_head: Mapped[str | None]
    """The pull request head that the run tests. In a merge queue, this differs from `sha`."""
    attempt: Mapped[int]
    outcome: Mapped[Outcome]
    """The outcome, which stays pending until we have listed the jobs of the ended attempt."""
    created_at: Mapped[datetime]
    at: Mapped[datetime]
    """The time of the run's latest activity."""
    backfilled: Mapped[bool]
    run: Mapped[Run] = mapped_column(Json(Run))
    """The run with only its failed and cancelled jobs, which are all that a rerun needs."""
    tested: Mapped[TestedCommit | None] = mapped_column(Json(TestedCommit))
    """For a run that a tracked branch started, the commit of each job that shows no other."""
    base_sha: Mapped[str | None]
    """For a pull request's run, its base commit, once that is known for certain."""
    observed_attempt: Mapped[int | None]
    """The attempt that had ended when the repository last went from `observe` to `active`."""

    @property
    def observed(self) -> bool:
        return self.observed_attempt == self.attempt


class Placement(StrEnum):
    """How we know where a commit stands on its branch."""

    COMPARED = "compared"
    BY_CLOCK = "by-clock"
    """GitHub could not compare the commit, so it stands where its first run's time puts it."""
    DROPPED = "dropped"
    """A force-push has taken the commit off the branch."""


class CommitRow(Base):
    """A commit of a tracked branch that has had a run, or is the base commit of one."""

    __tablename__ = "branch_commits"
    __table_args__ = (Index("branch_commits_in_order", "repo_id", "branch", "landed_at"),)

    repo_id: Mapped[Key]
    branch: Mapped[TextKey]
    sha: Mapped[TextKey]
    landed_at: Mapped[datetime]
    """When its first run began, moved if need be so that these times are in the commits' order."""
    placement: Mapped[Placement]


class ToleratedJobRow(Base):
    """What the latest run of a tracked branch to prove it says: may this job fail?"""

    __tablename__ = "tolerated_jobs"

    repo_id: Mapped[Key]
    workflow: Mapped[TextKey]
    name: Mapped[TextKey]
    tolerated: Mapped[bool]
    at: Mapped[datetime]


class JobRow(Base):
    """One job attempt. It repeats some of its run's columns, so that a query needs one index."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("jobs_by_key", "run_id", "key", unique=True),
        _tracked("jobs_by_name", "name", "landed_at", "run_at"),
        _tracked("jobs_by_family", "family", "landed_at", "run_at"),
        # This index has every column that a count of runs needs, so the count reads no rows.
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
    landed_at: Mapped[datetime | None]
    """On a tracked branch, the `CommitRow.landed_at` of the job's commit."""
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
    tolerated: Mapped[bool] = mapped_column(default=False)
    steps: Mapped[Steps | None] = mapped_column(Json(Steps))
    machine_fault: Mapped[bool | None]
    """Whether the machine failed, or null if the job says nothing about its machine."""
    clean: Mapped[bool]
    """The job passed, and if we wanted its log, we read all of it."""
    log: Mapped[LogState]
    claim: Mapped[str | None]
    """Which piece of work has queued the reading of the log, so that no other need do so."""
    summary: Mapped[LogSummary | None] = mapped_column(Json(LogSummary))
    passed_tests: Mapped[str | None]
    """The digest of the job's row in `test_sets`."""
    environment: Mapped[str | None]
    """The digest of the job's row in `environments`."""
    private_to: Mapped[str | None]
    """The CI system, until the job's log is known to be as public as its repository."""


class EnvironmentRow(Base):
    """Where jobs ran. Those that ran in the same environment share a row."""

    __tablename__ = "environments"

    repo_id: Mapped[Key]
    digest: Mapped[TextKey]
    used_at: Mapped[datetime]
    packed: Mapped[bytes]
    """An `Environment` as compressed JSON. Rows outlive releases, so give a new field a default."""


class TestSetRow(Base):
    """A set of passed tests. Jobs that passed the same tests share a row."""

    __tablename__ = "test_sets"
    __test__ = False  # Otherwise pytest would collect this class because of its name.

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
    """The run's locator, or null if no configured CI system has claimed the status."""
    problem: Mapped[str | None]
    """Why that CI system could not tell us about the run."""
