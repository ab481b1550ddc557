"""The work that only a pass of `sync` has, before its writes and after them."""

from contextlib import suppress
from datetime import UTC, datetime

from bot.ci.actions.listings import newest_runs_with
from bot.github.budget import counting_calls
from bot.history import experiments, polling, sightings
from bot.history.restore.reruns import charge_reruns
from bot.history.tables import PullRow, RunRow
from bot.history.tables.backfills import BackfillRow
from bot.history.tables.polling import PollRow
from bot.models.errors import RefusedError, UnavailableError
from bot.models.polling import Seen, SeenKind
from bot.service.context import Context, Project
from bot.service.digests import digest
from bot.service.explain.learn import learn_pull
from bot.service.maintenance.retention import Expire
from bot.service.maintenance.runs import RecoverRuns
from bot.service.polling.news import News, Polled
from bot.service.polling.recall import (
    put_back_overrides,
    take_over_comments,
    take_over_issues,
    take_over_outages,
)
from bot.service.reruns.decide import RERUN_WITHIN
from bot.service.work import QueueName, Work, declare


@declare("prepare-writes", key="poll:{repo}")
class PrepareWrites(Work):
    """Make up for what the history may have lost, once new runs have been learned."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        await _learn_busy_pulls(project)
        since = await project.now() - RERUN_WITHIN
        async with ctx.db.write(lock=project.lock) as session:
            await charge_reruns(session, self.repo, RunRow.at >= since, ~RunRow.backfilled)
            await polling.note_forgotten_probes(session, self.repo)
        labelled = await take_over_issues(project)
        await put_back_overrides(project)
        return [*labelled, *await take_over_comments(project), *await take_over_outages(project)]


@declare("see-own-runs", key="poll:{repo}", queue=QueueName.PERIODIC)
class SeeOwnRuns(Work):
    """Find the reruns and experiments that this pass has started, so that none is left as news."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.read() as session:
            since = (await session.get_one(PollRow, self.repo)).cursors.news_since
            has_reruns = await polling.has_unseen_reruns(session, self.repo, since=since)
            if not (has_reruns or await experiments.unfinished(session, self.repo)):
                return []
        news = News(project, since=since)
        try:
            await news.add_runs(await newest_runs_with(project.github))
        except (RefusedError, UnavailableError):  # The next pass finds them too.
            return []
        return [Polled(repo=self.repo, seen=tuple(news.seen.values())), *news.events]


@declare("maintain-repo", key="poll:{repo}", queue=QueueName.PERIODIC)
class MaintainRepo(Work):
    """Queue the maintenance tasks that need no App."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        now = datetime.now(UTC)
        return [RecoverRuns(repo=self.repo, at=now), Expire(at=now)]


async def _learn_busy_pulls(project: Project) -> None:
    """Until the backfill ends, learn what each pull request with news needs for its verdicts."""
    repo = project.repo.id
    async with project.db.read() as session:
        row = await session.get(BackfillRow, repo)
        if row is None or row.finished:
            return
        numbers = await polling.pulls_with_live_runs(session, repo)
        learned = await polling.seen(session, repo, SeenKind.LEARNED, list(map(str, numbers)))
    for number in sorted(numbers):
        key, state = str(number), await _what_may_be_reported(project, number)
        if state is None or (key in learned and learned[key].state == state):
            continue
        with suppress(RefusedError), counting_calls(afresh=True):
            await learn_pull(project, number)
        state = await _what_may_be_reported(project, number) or state
        done = Seen(kind=SeenKind.LEARNED, key=key, state=state, at=datetime.now(UTC))
        async with project.db.write() as session:
            await polling.save_seen(session, repo, [done])


async def _what_may_be_reported(project: Project, number: int) -> str | None:
    """Return a digest of a pull request's head and failures, or None if it needs no comment."""
    repo = project.repo.id
    async with project.db.read() as session:
        pull = await session.get_one(PullRow, (repo, number))
        failures = await sightings.of_pull_runs(session, repo, number)
        forgotten = (await session.get_one(PollRow, repo)).recalled.commented
    return digest(pull.head_sha, sorted(failures)) if failures or number in forgotten else None
