"""Corrects what was recorded before the earlier runs were known, as a backfill goes newest first.

Hold the repository's lock for each function that changes anything.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from sqlalchemy import and_, func, select, update
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import aliased

from bot.config import Config
from bot.history import flips, job_attempts, pulls
from bot.history.tables import (
    CommitRow,
    FingerprintRow,
    JobRow,
    Placement,
    PullRow,
    RunRow,
    SightingRow,
    ToleratedJobRow,
)
from bot.history.tolerated import mark_tolerated
from bot.models.facts import Sighting
from bot.models.repos import PullState, Repo
from bot.models.runs import Outcome

_MOMENT = timedelta(milliseconds=1)


async def backdate_commits(session: AsyncSession, repo_id: int) -> None:
    """Date each commit by its first run, where a later one, such as a nightly, was read first."""
    first_runs = (
        select(RunRow.branch, RunRow.sha, func.min(RunRow.created_at))
        .where(RunRow.repo_id == repo_id, RunRow.backfilled, RunRow.branch.is_not(None))
        .group_by(RunRow.branch, RunRow.sha)
    )
    first = {(branch, sha): at for branch, sha, at in await session.execute(first_runs)}
    in_order = select(CommitRow).filter_by(repo_id=repo_id).order_by(CommitRow.landed_at)
    previous: dict[str, datetime] = {}
    for commit in list(await session.scalars(in_order)):
        is_in_line = commit.placement is not Placement.DROPPED
        at = first.get((commit.branch, commit.sha), commit.landed_at)
        if is_in_line and commit.branch in previous:
            at = max(at, previous[commit.branch] + _MOMENT)
        if at < commit.landed_at:
            await _move(session, commit, at)
        if is_in_line:
            previous[commit.branch] = commit.landed_at


async def relink_stacked_pulls(session: AsyncSession, repo: Repo, config: Config) -> None:
    """Look again at each pull request whose base is another's branch."""
    lower = aliased(PullRow)
    pairs = (
        select(PullRow, lower)
        .join(lower, and_(lower.repo_id == PullRow.repo_id, lower.branch == PullRow.base))
        .where(PullRow.repo_id == repo.id, PullRow.reached.is_(None))
        .where(PullRow.base != repo.default_branch)
    )
    for upper, below in (await session.execute(pairs)).all():
        if config.tracks(upper.base):  # It may be a release branch that is merged forward.
            continue
        # A branch's name can be used again, after its pull request has been merged.
        merged_first = (
            upper.updated_at and below.updated_at and upper.updated_at <= below.updated_at
        )
        if upper.state is PullState.MERGED and below.reached and merged_first:
            await pulls.save_merge(
                session, repo.id, replace(pulls.as_pull(below), base=below.reached)
            )
        elif below.state is PullState.OPEN:
            await pulls.save_stacking(session, repo.id, pulls.as_pull(upper), tracked=False)


async def runs_to_review(session: AsyncSession, repo_id: int, since: datetime) -> list[int]:
    """Return the runs whose results turn on earlier runs of a tracked branch.

    Those show which jobs are tolerated, and whether a rerun passed only on a mended base.
    """
    ours = RunRow.repo_id == repo_id, RunRow.backfilled, RunRow.created_at >= since
    tolerant = select(ToleratedJobRow.workflow).filter_by(repo_id=repo_id, tolerated=True)
    red = select(RunRow.id).where(
        *ours, RunRow.outcome == Outcome.FAILED, RunRow.workflow.in_(tolerant)
    )
    rerun = select(RunRow.id, RunRow.run).where(*ours, RunRow.attempt > 1, RunRow.pull.is_not(None))
    merged_again = [row.id for row in await session.execute(rerun) if row.run.merges_again]
    return sorted({*await session.scalars(red), *merged_again})


async def review_run(session: AsyncSession, run_id: int, config: Config) -> None:
    if (run := await session.get(RunRow, run_id)) is None:
        return
    jobs = await job_attempts.of_runs(session, [run.id], with_tests=True)
    await flips.save_flips(session, run, await mark_tolerated(session, run, jobs, config))


async def _move(session: AsyncSession, commit: CommitRow, at: datetime) -> None:
    """Move a commit, with every copy of its time."""
    repo, old = commit.repo_id, commit.landed_at
    on_it = and_(JobRow.repo_id == repo, JobRow.branch == commit.branch, JobRow.landed_at == old)
    on_it &= JobRow.sha.is_(None) | (JobRow.sha == commit.sha)
    jobs = dict((await session.execute(select(JobRow.id, JobRow.run_id).where(on_it))).all())
    for run in await session.scalars(select(RunRow).where(RunRow.id.in_({*jobs.values()}))):
        if run.tested and run.tested.landed_at == old:
            run.tested = replace(run.tested, landed_at=at)

    def moved(seen: Sighting) -> Sighting:
        return replace(seen, landed_at=at) if seen.execution in jobs else seen

    shown = select(SightingRow.fingerprint).where(
        SightingRow.job_id.in_(select(JobRow.id).where(on_it))
    )
    bugs = select(FingerprintRow).filter_by(repo_id=repo)
    for bug in await session.scalars(bugs.where(FingerprintRow.fingerprint.in_(shown))):
        bug.first, bug.example = moved(bug.first), moved(bug.example)
    await session.execute(update(JobRow).where(on_it).values(landed_at=at))
    commit.landed_at = at
