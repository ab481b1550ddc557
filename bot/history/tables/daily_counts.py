"""Daily counts and indexes that keep the dashboard's cost apart from the history's size."""

from datetime import date
from enum import StrEnum

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.actions import DecisionRow
from bot.history.tables.base import Base, Json, Key, TextKey
from bot.history.tables.runs import JobRow


class Measure(StrEnum):
    """What is counted. Each comment says what a count's `name` is."""

    # A tracked branch, or empty for pull requests.
    GREEN_RUNS = "green-runs"
    RESCUED_RUNS = "rescued-runs"
    RED_RUNS = "red-runs"
    # A tracked branch, a space, and a workflow.
    WORKFLOW_RUNS = "workflow-runs"
    # `AUTOMATIC`, or empty for those that a person asked for.
    RERUNS = "reruns"
    HELPFUL_RERUNS = "helpful-reruns"
    # A pool, or empty where the CI names none.
    JOBS = "jobs"
    FAILED_SECONDS = "failed-seconds"
    FAULTS = "faults"
    FAULT_SECONDS = "fault-seconds"
    # A runner.
    RUNNER_FAULTS = "runner-faults"
    # A fingerprint.
    BRANCH_SIGHTINGS = "branch-sightings"
    PULL_SIGHTINGS = "pull-sightings"
    GREEN_SIGHTINGS = "green-sightings"
    FLIPS = "flips"
    COST_SECONDS = "cost-seconds"
    # A test. Victims of an earlier test's error are left out.
    TEST_FAILURES = "test-failures"


AUTOMATIC = "automatic"

Count = tuple[Measure, date, str, int]


class DailyCountRow(Base):
    """One measure of one thing on one day, in UTC."""

    __tablename__ = "daily_counts"
    # Led by `repo_id`, this index would tempt SQLite to read all of it just to save a sort.
    __table_args__ = (Index("daily_counts_by_name", "name", "repo_id", "measure", "day", "value"),)

    repo_id: Mapped[Key]
    measure: Mapped[Measure] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    name: Mapped[TextKey]
    value: Mapped[int]


class CountedRow(Base):
    """What a run has added to the tallies, so that counting it again adds only the difference."""

    __tablename__ = "counted_runs"

    run_id: Mapped[Key]
    repo_id: Mapped[int]
    counts: Mapped[tuple[Count, ...]] = mapped_column(Json(tuple[Count, ...]))


# A query uses a partial index only if it repeats the index's condition to the letter.
IS_FAULT = text("machine_fault")

Index("jobs_by_fault", JobRow.repo_id, JobRow.at, sqlite_where=IS_FAULT, postgresql_where=IS_FAULT)
Index("decisions_of_subject", DecisionRow.repo_id, DecisionRow.subject, DecisionRow.at)
Index("decisions_of_choice", DecisionRow.repo_id, DecisionRow.choice, DecisionRow.at)
Index(
    "decisions_of_both",
    DecisionRow.repo_id,
    DecisionRow.subject,
    DecisionRow.choice,
    DecisionRow.at,
)
