"""The tables. Each change to one needs a migration, and a test checks that it has one."""

from bot.history.tables import (
    backfills,
    commands,
    config,
    daily_counts,
    maintenance,
    polling,
    record,
    workers,
)
from bot.history.tables.actions import (
    CheckRow,
    DecisionRow,
    GitHubWriteRow,
    IssueRow,
    OutageRow,
    RerunRow,
)
from bot.history.tables.base import Base
from bot.history.tables.fingerprints import (
    AssessmentRow,
    FailedTestRow,
    FingerprintRow,
    SightingRow,
)
from bot.history.tables.runs import (
    CommitRow,
    EnvironmentRow,
    JobRow,
    Placement,
    PullRow,
    RepoNameRow,
    RepoRow,
    RunRow,
    StatusRow,
    TestSetRow,
    ToleratedJobRow,
)

__all__ = [
    "AssessmentRow",
    "Base",
    "CheckRow",
    "CommitRow",
    "DecisionRow",
    "EnvironmentRow",
    "FailedTestRow",
    "FingerprintRow",
    "GitHubWriteRow",
    "IssueRow",
    "JobRow",
    "OutageRow",
    "Placement",
    "PullRow",
    "RepoNameRow",
    "RepoRow",
    "RerunRow",
    "RunRow",
    "SightingRow",
    "StatusRow",
    "TestSetRow",
    "ToleratedJobRow",
    "backfills",
    "commands",
    "config",
    "daily_counts",
    "maintenance",
    "polling",
    "record",
    "workers",
]
