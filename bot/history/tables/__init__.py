"""The tables. Each change to one needs a migration, and a test checks that it has one."""

from bot.history.tables import backfills, commands, rollups, upkeep, workers
from bot.history.tables.base import Base
from bot.history.tables.bugs import BugRow, FailedTestRow, SightingRow
from bot.history.tables.deeds import DecisionRow, IssueRow, RerunRow, SicknessRow, WriteRow
from bot.history.tables.runs import JobRow, PullRow, RepoRow, RunRow, StatusRow, TestSetRow

__all__ = [
    "Base",
    "BugRow",
    "DecisionRow",
    "FailedTestRow",
    "IssueRow",
    "JobRow",
    "PullRow",
    "RepoRow",
    "RerunRow",
    "RunRow",
    "SicknessRow",
    "SightingRow",
    "StatusRow",
    "TestSetRow",
    "WriteRow",
    "backfills",
    "commands",
    "rollups",
    "upkeep",
    "workers",
]
