"""Finds each run's base commit: the newest commit of the base that the tested code contains."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from bot.history import commits
from bot.history.tables import RunRow
from bot.history.verdict_bases import Base
from bot.models.facts import JobAttempt
from bot.models.repos import Pull, PullState
from bot.models.runs import Trigger
from bot.models.verdict_facts import NOT_COMPARED, BaseCommit
from bot.service.commits import NotComparedError, compare, contains, landed_at, place_of, record_tip
from bot.service.context import Project
from bot.service.tracked_branches import is_tracked

_NOT_ON_THE_BRANCH = (
    "this run is based on a commit that the branch lacks, as after a force-push or a change of base"
)


async def base_of_pull(
    project: Project, pull: Pull, runs: Sequence[RunRow], jobs: Sequence[JobAttempt]
) -> Base:
    found = {}
    tracked = bool(runs) and await is_tracked(project, pull.base, is_a_base=True)
    for run in runs if tracked else ():
        own = [job for job in jobs if job.run == run.id]
        if any(cause.kind.is_about_the_code for job in own for cause in job.causes.values()):
            found[run.id] = await _base_commit(project, pull, run, own)
    merged_at = await _merged_at(project, pull, runs) if runs else None
    return Base(branch=pull.base, commits=found, head=pull.head_sha, merged_at=merged_at)


def base_of_branch(branch: str, jobs: Sequence[JobAttempt]) -> Base:
    """Take what came before a tracked branch's commit as its base."""
    moment = timedelta(microseconds=1)
    earlier = {job.run: BaseCommit(landed_at=job.position.landed_at - moment) for job in jobs}
    return Base(branch=branch, commits=earlier)


async def is_independent(project: Project, pull: Pull, base: Base, sha: str) -> bool:
    """Say whether all the commits that another one shares with a pull request are the base's."""
    with suppress(NotComparedError):
        if (shared := (await compare(project, sha, pull.head_sha)).merge_base) is None:
            return False
        async with project.db.read() as session:
            known = await commits.find(session, project.repo.id, pull.base, shared)
        if known and shared != pull.head_sha:
            return True
        ours = (each.sha for each in base.commits.values() if each.sha)
        ref = next(ours, pull.base_sha or pull.base)
        return (await compare(project, shared, ref)).merge_base == shared
    return False


async def base_sha_of(
    project: Project, pull: Pull, run: RunRow, jobs: Sequence[JobAttempt]
) -> str | None:
    """Return the id of a run's base commit, if the run shows it. May raise `NotComparedError`."""
    if run.base_sha is None and (sha := await _shown_base(project, pull, run, jobs)):
        async with project.db.write() as session:
            await commits.save_base_sha(session, run.id, sha)
        return sha
    return run.base_sha


async def _base_commit(
    project: Project, pull: Pull, run: RunRow, jobs: Sequence[JobAttempt]
) -> BaseCommit:
    try:
        if (sha := await base_sha_of(project, pull, run, jobs)) is None:
            return await _tip_at_the_start(project, pull, run)
        if at := await landed_at(project, pull.base, sha, near=run.created_at):
            return BaseCommit(sha=sha, landed_at=at)
        place = await place_of(project, pull.base, sha, near=run.created_at)
        if place.diverged and not place.is_known and await contains(project, pull.base, sha):
            if await contains(project, pull.base, place.later[0].sha):
                # It came to the branch by a merge, and stands after the last one that it contains.
                return BaseCommit(sha=sha, landed_at=place.at)
            # This is the first that we hear of a force-push.
            at = await record_tip(project, pull.base, sha, at=run.created_at)
            return BaseCommit(sha=sha, landed_at=at)
    except NotComparedError:
        return BaseCommit(problem=NOT_COMPARED)
    return BaseCommit(sha=sha, problem=_NOT_ON_THE_BRANCH)


async def _shown_base(
    project: Project, pull: Pull, run: RunRow, jobs: Sequence[JobAttempt]
) -> str | None:
    """Return the base commit, or None if the run tested a merge that its logs do not show."""
    summaries = [job.summary for job in jobs]
    if merges := [s.merge.base for s in summaries if s.merge and s.merge.head == run.sha]:
        return merges[0]
    # Once a pull request is merged, its base has all of it.
    base = pull.base_sha if pull.state is PullState.MERGED and pull.base_sha else pull.base
    checkout = next((each.commit for each in summaries if each.commit), None)
    if run.run.builds_head or run.run.trigger is not Trigger.PULL or checkout == run.sha:
        if shared := (await compare(project, base, run.sha)).merge_base:
            return shared
        raise NotComparedError
    if checkout:
        with suppress(NotComparedError):  # The first checkout may be of another repository.
            return (await compare(project, base, checkout)).merge_base
    return None


async def _tip_at_the_start(project: Project, pull: Pull, run: RunRow) -> BaseCommit:
    """Give the base's tip when the run began, as that is what a trial merge is made with."""
    async with project.db.read() as session:
        tip = await commits.tip_at(session, project.repo.id, pull.base, run.created_at)
    if pull.base_sha and (tip is None or pull.base_sha != tip.sha):  # Its run may come later.
        at = await landed_at(project, pull.base, pull.base_sha, near=run.created_at)
        if at and (tip is None or at > tip.at):
            return BaseCommit(sha=pull.base_sha, landed_at=at)
    if tip is None:
        return BaseCommit(landed_at=run.created_at)
    return BaseCommit(sha=tip.sha, landed_at=tip.at)


async def _merged_at(project: Project, pull: Pull, runs: Sequence[RunRow]) -> datetime | None:
    """Return when a merged pull request landed. In doubt, that was when its first run began."""
    if pull.state is not PullState.MERGED:
        return None
    began = runs[0].created_at
    if pull.merge_sha and await is_tracked(project, pull.base, is_a_base=True):
        with suppress(NotComparedError):
            near = pull.updated_at or began
            return (await place_of(project, pull.base, pull.merge_sha, near=near)).at
    return began
