"""The stored assessments: one for each pull request or tracked branch, commit and cause."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import delete, insert, select
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history.tables import AssessmentRow, RunRow
from bot.models.verdicts import Assessment


class CommitKey(NamedTuple):
    """A commit of a pull request or of a tracked branch, as `AssessmentRow` names it."""

    repo_id: int
    sha: str
    pull: int = 0
    branch: str = ""


def commit_of(run: RunRow) -> CommitKey:
    return CommitKey(run.repo_id, run.pull_head or run.sha, run.pull or 0, run.branch or "")


async def of_commit(session: AsyncSession, commit: CommitKey) -> dict[str, Assessment]:
    rows = await session.scalars(select(AssessmentRow).filter_by(**commit._asdict()))
    return {row.fingerprint: row.assessment for row in rows}


async def replace_all(
    session: AsyncSession, commit: CommitKey, assessments: Mapping[str, Assessment]
) -> None:
    await session.execute(delete(AssessmentRow).filter_by(**commit._asdict()))
    rows = [
        {**commit._asdict(), "fingerprint": fingerprint, "at": each.at, "assessment": each}
        for fingerprint, each in assessments.items()
    ]
    if rows:
        await session.execute(insert(AssessmentRow), rows)
