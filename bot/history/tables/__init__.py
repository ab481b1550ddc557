"""The tables. Each change to one needs a migration, and a test checks that it has one."""

from bot.history.tables import backfills, commands, daily_counts, maintenance, workers
from bot.history.tables.actions import DecisionRow, GitHubWriteRow, IssueRow, OutageRow, RerunRow
from bot.history.tables.base import Base
from bot.history.tables.fingerprints import (
    AssessmentRow,
    FailedTestRow,
    FingerprintRow,
    SightingRow,
)
from bot.history.tables.runs import (
    CommitRow,
    Placement,
    ToleratedJobRow,
    EnvironmentRow,
    JobRow,
    PullRow,
    RepoRow,
    RunRow,
    StatusRow,
    TestSetRow,
)

__all__ = [
    "CommitRow",
    "Placement",
    "ToleratedJobRow",
    "AssessmentRow",
    "Base",
    "DecisionRow",
    "EnvironmentRow",
    "FailedTestRow",
    "FingerprintRow",
    "GitHubWriteRow",
    "IssueRow",
    "JobRow",
    "OutageRow",
    "PullRow",
    "RepoRow",
    "RerunRow",
    "RunRow",
    "SightingRow",
    "StatusRow",
    "TestSetRow",
    "backfills",
    "commands",
    "daily_counts",
    "maintenance",
    "workers",
]
