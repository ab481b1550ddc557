"""The work that only a pass has, before its writes and after them."""

from datetime import UTC, datetime

from bot.history import gaps
from bot.history.tables import RunRow
from bot.service.context import Context
from bot.service.maintenance.retention import Expire
from bot.service.maintenance.runs import RecoverRuns
from bot.service.polling.recall import put_back, take_over_comments
from bot.service.reruns.decide import RERUN_WITHIN
from bot.service.work import QueueName, Work, declare


@declare("prepare-writes", key="poll:{repo}")
class PrepareWrites(Work):
    """Make up for what the history may have lost, once new runs have been learned."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        since = await project.now() - RERUN_WITHIN
        async with ctx.db.write(lock=project.lock) as session:
            await gaps.charge_reruns(session, self.repo, RunRow.at >= since, ~RunRow.backfilled)
        await put_back(project)
        return await take_over_comments(project)


@declare("maintain-repo", key="poll:{repo}", queue=QueueName.PERIODIC)
class MaintainRepo(Work):
    """Queue the maintenance tasks that need no App."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        now = datetime.now(UTC)
        return [RecoverRuns(repo=self.repo, at=now), Expire(at=now)]
