"""Brings a restored database's open pull requests level with GitHub, before any is written to."""

from contextlib import suppress

from sqlalchemy import select

from bot.ci.actions.listings import runs_of_commit
from bot.history import runs
from bot.history.maintenance.recovery import NO_REPO
from bot.history.restore import gaps
from bot.history.restore.reruns import charge_forgotten_reruns
from bot.history.tables import PullRow
from bot.history.tables.maintenance import GapRow
from bot.models.errors import RefusedError, ServiceError, ThrottledError
from bot.models.repos import Pull, PullState
from bot.models.runs import RED, RunRef
from bot.render.markers import REPORT
from bot.service.backfill import RefreshComments
from bot.service.comment.sync import IN_DOUBT
from bot.service.context import Context, Project
from bot.service.ingest.inline import record_and_read, record_statuses
from bot.service.ingest.runs import SyncRun
from bot.service.maintenance.deliveries import REDELIVERY_WINDOW
from bot.service.pulls import fresh_pull
from bot.service.reruns.decide import DecideRerun
from bot.service.restore.hold import is_remembered
from bot.service.restore.overrides import restore_overrides
from bot.service.retries import retry_briefly
from bot.service.work import Work, declare

PULLS_AT_ONCE = 20  # Each piece queues behind the work that is waiting for the last of them.


@declare("recheck-pulls", key="recheck:{repo}")
class RecheckPulls(Work):
    """Recheck the next few pull requests. After the last, let the repository's writes go ahead."""

    repo: int
    numbers: tuple[int, ...] | None = None
    """The pull requests that are left, or None before they have been listed."""

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo, refresh=self.numbers is None)
        if self.numbers is None:
            return [RecheckPulls(repo=self.repo, numbers=await _open_then_or_now(project))]
        if self.numbers:
            return await self._recheck_some(project, self.numbers)
        async with ctx.db.write(lock=project.lock) as session:
            await charge_forgotten_reruns(session, self.repo)
            await gaps.close(session, self.repo, lost=True)
        return [RefreshComments(repo=self.repo), *await _unheard_failures(project)]

    async def _recheck_some(self, project: Project, numbers: tuple[int, ...]) -> list[Work]:
        work: list[Work] = []
        done = 0
        for number in numbers[:PULLS_AT_ONCE]:
            try:
                work += await _recheck(project, number, tries=0 if done else self.tries)
            except ServiceError as error:
                if done:  # The next piece begins with this one, and with a fresh count of tries.
                    break
                if isinstance(error, ThrottledError):
                    raise
                retry_briefly(error, self.tries)
            done += 1
        return [*work, RecheckPulls(repo=self.repo, numbers=numbers[done:])]


async def _unheard_failures(project: Project) -> list[Work]:
    """Act on the gap's failed runs as their webhooks would have, had GitHub sent them again."""
    clock = project.ctx.github.clock
    async with project.db.read() as session:
        began = (await session.get_one(GapRow, NO_REPO)).since
        since = max(clock.theirs(began).replace(microsecond=0), clock.now() - REDELIVERY_WINDOW)
        refs = await gaps.unheard_failures(session, project.repo.id, since)
    return [SyncRun(repo=project.repo.id, ref=ref) for ref in refs]


async def _open_then_or_now(project: Project) -> tuple[int, ...]:
    were_open = select(PullRow.number).filter_by(repo_id=project.repo.id, state=PullState.OPEN)
    async with project.db.read() as session:
        numbers = set(await session.scalars(were_open.where(PullRow.comment_digest.is_not(None))))
    with suppress(RefusedError):
        numbers.update(pull.number for pull in await project.github.pulls.all_open())
    return tuple(sorted(numbers, reverse=True))


async def _recheck(project: Project, number: int, *, tries: int) -> list[Work]:
    """Learn all that a pull request's comment may tell of, and then take the comment over."""
    comments = await project.github.comments.marked(number, REPORT)
    if not comments:
        return []
    pull = await fresh_pull(project, number)
    for ref in await _runs_of_head(project, pull) if pull.state is PullState.OPEN else ():
        with suppress(RefusedError):  # The run has been deleted.
            # The logs are read here, so that no comment is built from a part of them.
            if run := await project.ctx.systems[ref.system].fetch(project.repo, ref):
                await record_and_read(project, run, tries=tries)
    work = await restore_overrides(project, number)
    remembered = await is_remembered(project, number, comments)
    async with project.db.write(lock=project.lock) as session:
        await charge_forgotten_reruns(session, project.repo.id, pull=number)
        rows = await runs.runs_of_pull(session, project.repo.id, pull)
        row = await session.get_one(PullRow, (project.repo.id, number))
        is_held = not (remembered and await gaps.is_a_precaution(session, project.repo.id))
        if not remembered:
            # Without its id, the comment is compared before it is edited.
            row.comment_id, row.comment_digest, row.early_edits = None, IN_DOUBT, None
    # The comment also says why a run was not rerun, so that must be decided before it is built.
    for each in rows:
        if each.outcome in RED:
            decision = DecideRerun(repo=each.repo_id, run=each.id)
            work += await decision.decide(project) if is_held else [decision]
    return work


async def _runs_of_head(project: Project, pull: Pull) -> set[RunRef]:
    repo, systems = project.repo, project.ctx.systems
    async with project.db.read() as session:
        refs = {row.run.ref for row in await runs.runs_of_pull(session, repo.id, pull)}
    with suppress(RefusedError):
        refs.update(run.ref for run in await runs_of_commit(project.github, pull.head_sha))
    with suppress(RefusedError):
        refs.update(await record_statuses(project, pull.head_sha))
    return {ref for ref in refs if ref.system in systems}
