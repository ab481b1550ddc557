"""Finds the stored verdicts that new evidence may change."""

from collections.abc import Collection
from datetime import timedelta

from bot.history import sightings, verdicts
from bot.history.health import broken
from bot.history.health.scope import scope_of
from bot.history.tables import RunRow
from bot.models.verdicts import Verdict
from bot.service.comment.sync import SyncComment
from bot.service.context import Context, Project
from bot.service.reruns.decide import RERUN_WITHIN, DecideRerun
from bot.service.verdicts.assess import assess_run
from bot.service.work import Work, declare

# An older run of a branch is reassessed only if it is still its workflow's latest.
BRANCH_RUNS_WITHIN = timedelta(days=14)


@declare("assess-branch", key="assess:{run}", debounce=0.4)
class AssessBranch(Work):
    """Bring the stored verdicts of a run on a tracked branch up to date."""

    repo: int
    run: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            run = await session.get(RunRow, self.run)
        if run is not None:
            await assess_run(project, run)
        return []


@declare("assess-broken", key="assess-broken:{repo}", debounce=0.4)
class AssessBroken(Work):
    """Bring the verdicts of the runs that the dashboard lists as "Broken now" up to date."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            scope = await scope_of(session, project.repo, days=1)
            health = await broken.branch_health(scope, project.config)
        red = dict.fromkeys(each.run.id for each in health.failing)
        return [AssessBranch(repo=self.repo, run=run) for run in red]


async def reassess_showing(
    project: Project, fingerprints: Collection[str], *, settled: Collection[Verdict] = ()
) -> list[Work]:
    """Return the work that reassesses whatever shows these fingerprints.

    A pull request is left alone if its verdict is in `settled`, which the news cannot change.
    """
    if not fingerprints:
        return []
    async with project.db.read() as session:
        pulls = await verdicts.open_pulls_showing(
            session, project.repo.id, fingerprints, settled=settled
        )
    return await _reassess(project, pulls, fingerprints)


async def reassess_after_flips(project: Project, fingerprints: Collection[str]) -> list[Work]:
    """Reassess what may now be a known flake, and decide again on the reruns that it held back."""
    if not fingerprints:
        return []
    repo, since = project.repo.id, await project.now() - RERUN_WITHIN
    async with project.db.read() as session:
        flaky = [Verdict.FLAKY]
        pulls = await verdicts.open_pulls_showing(session, repo, fingerprints, settled=flaky)
        runs = await verdicts.lately_failed_runs(session, repo, pulls, since=since)
    return [
        *(DecideRerun(repo=repo, run=run, again=True) for run in runs),
        *await _reassess(project, pulls, fingerprints),
    ]


async def reassess_after_branch_run(
    project: Project, run: RunRow, failing: Collection[str], *, ended: bool
) -> list[Work]:
    """Reassess what a tracked branch's run may change, by the causes that it has or lacks."""
    async with project.db.read() as session:
        pulls = await verdicts.open_pulls_awaiting(session, run, failing, ended=ended)
    return await _reassess(project, pulls, failing)


async def _reassess(
    project: Project, pulls: Collection[int], fingerprints: Collection[str]
) -> list[Work]:
    repo, since = project.repo.id, await project.now() - BRANCH_RUNS_WITHIN
    async with project.db.read() as session:
        runs = await sightings.latest_branch_runs(
            session, repo, since=since, fingerprints=fingerprints
        )
    return [
        *(SyncComment(repo=repo, pull=number) for number in sorted(pulls)),
        *(AssessBranch(repo=repo, run=run) for run in runs),
        AssessBroken(repo=repo),
    ]
