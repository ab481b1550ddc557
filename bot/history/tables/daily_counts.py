"""Daily counts and indexes, which keep the dashboard fast however large the history grows."""

from datetime import date
from enum import StrEnum
from typing import Any

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from bot.history.tables.actions import DecisionRow
from bot.history.tables.base import Base, Json, Key, TextKey
from bot.history.tables.runs import JobRow
from bot.models.record import Advice, RerunResult


class Measure(StrEnum):
    """What is counted. The comment above each group says what its counts are named after."""

    # The name is a tracked branch, or empty for pull requests.
    GREEN_RUNS = "green-runs"
    RESCUED_RUNS = "rescued-runs"
    RED_RUNS = "red-runs"
    # The name is a tracked branch, a space and a workflow.
    WORKFLOW_RUNS = "workflow-runs"
    # The name is `AUTOMATIC`, or empty for reruns that a person requested.
    RERUNS = "reruns"
    HELPFUL_RERUNS = "helpful-reruns"
    # The name is one of those two, or `OBSERVED` for the reruns that observe mode kept back.
    RERUN_SECONDS = "rerun-seconds"
    # The name is `OBSERVED` for advice that was given in observe mode, or else empty.
    SAVED_SECONDS = "saved-seconds"
    # The name is from `advice_name`.
    FAILED_ATTEMPTS = "failed-attempts"
    # The name is a pool, or empty if the CI system names none.
    JOBS = "jobs"
    FAILED_SECONDS = "failed-seconds"
    FAULTS = "faults"
    CURED_FAULTS = "cured-faults"
    FAULT_SECONDS = "fault-seconds"
    # The name is a runner.
    RUNNER_FAULTS = "runner-faults"
    # The name is a fingerprint.
    BRANCH_SIGHTINGS = "branch-sightings"
    PULL_SIGHTINGS = "pull-sightings"
    GREEN_SIGHTINGS = "green-sightings"
    FLIPS = "flips"
    CURES = "cures"
    """A machine fault never flips, so this counts those whose job passed on a rerun."""
    COST_SECONDS = "cost-seconds"
    # The name is a test. Victims of an earlier test's error are left out.
    TEST_FAILURES = "test-failures"


AUTOMATIC = "automatic"
OBSERVED = "observed"

Count = tuple[Measure, date, str, int]


def advice_name(advice: Advice, result: RerunResult) -> str:
    return f"{advice} {result}"


class DailyCountRow(Base):
    """One measure of one thing on one day, in UTC."""

    __tablename__ = "daily_counts"
    # If this index began with `repo_id`, SQLite might read all of it just to avoid a sort.
    __table_args__ = (Index("daily_counts_by_name", "name", "repo_id", "measure", "day", "value"),)

    repo_id: Mapped[Key]
    measure: Mapped[Measure] = mapped_column(primary_key=True)
    day: Mapped[date] = mapped_column(primary_key=True)
    name: Mapped[TextKey]
    value: Mapped[int]


class CountedRow(Base):
    """What a run has added to the daily counts, so that a recount adds only the difference."""

    __tablename__ = "counted_runs"

    run_id: Mapped[Key]
    repo_id: Mapped[int]
    counts: Mapped[tuple[Count, ...]] = mapped_column(Json(tuple[Count, ...]))


# A query uses a partial index only if it repeats the index's condition to the letter.
IS_FAULT = text("machine_fault")
_FAULTS: dict[str, Any] = {"sqlite_where": IS_FAULT, "postgresql_where": IS_FAULT}
FAILS_A_BRANCH = text(
    "branch IS NOT NULL AND outcome = 'failed' AND NOT (tolerated OR soft_failed)"
)

Index("jobs_by_fault", JobRow.repo_id, JobRow.at, **_FAULTS)
Index("faults_by_pool", JobRow.repo_id, JobRow.pool, JobRow.at, **_FAULTS)
Index("faults_by_runner", JobRow.repo_id, JobRow.runner, JobRow.at, **_FAULTS)
Index(
    "jobs_failing_a_branch",
    JobRow.repo_id,
    JobRow.at,
    sqlite_where=FAILS_A_BRANCH,
    postgresql_where=FAILS_A_BRANCH,
)
Index("decisions_of_subject", DecisionRow.repo_id, DecisionRow.subject, DecisionRow.at)
Index("decisions_of_choice", DecisionRow.repo_id, DecisionRow.choice, DecisionRow.at)
Index(
    "decisions_of_both",
    DecisionRow.repo_id,
    DecisionRow.subject,
    DecisionRow.choice,
    DecisionRow.at,
)
