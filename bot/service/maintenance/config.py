"""Looks at config files between runs, since the App gets no event for a push."""

import math
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from bot.history.repos import as_repo
from bot.history.tables import RepoRow
from bot.models.config import is_shared_repo
from bot.service.config.notices import notice_work
from bot.service.context import Context
from bot.service.maintenance.task import MAINTENANCE_SECONDS, skip_on_outage
from bot.service.work import QueueName, Work, declare

# A missing file costs a call, so these take at most 300 of an installation's 5,000 an hour.
REPOS_PER_TURN = 25


@declare("check-config", key="check-config:{repo}", queue=QueueName.PERIODIC)
class CheckConfig(Work):
    """Read a repository's config file again, in case a push that started no run has changed it."""

    repo: int

    @skip_on_outage
    async def handle(self, ctx: Context) -> list[Work]:
        return await notice_work(await ctx.project(self.repo, refresh=True, urgent=False))


def config_checks(rows: Iterable[RepoRow], now: datetime) -> list[Work]:
    """Choose whose turn it is in each installation. A `.github` repository never waits."""
    installations: dict[int, list[RepoRow]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.id):
        if row.removed_at is None:
            installations[row.installation].append(row)
    turn = int(now.timestamp() // MAINTENANCE_SECONDS)
    work: list[Work] = []
    for members in installations.values():
        turns = math.ceil(len(members) / REPOS_PER_TURN)
        work += (
            CheckConfig(repo=row.id)
            for place, row in enumerate(members)
            if place % turns == turn % turns or is_shared_repo(as_repo(row))
        )
    return work
