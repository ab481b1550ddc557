"""Looks for what no list shows: reruns of old runs, jobs that failed early, and statuses.

Each look costs a call, so a pass makes as many as it can afford, and the others wait their turn.
"""

from datetime import UTC, datetime

from bot.github.budget import calls_made
from bot.models.errors import RefusedError, UnavailableError
from bot.models.polling import LookRank, SeenKind, Urgency
from bot.service.context import Context, Project
from bot.service.polling.news import News, Polled
from bot.service.polling.watched import Look, Watched
from bot.service.retries import retry_briefly
from bot.service.work import Work, declare
from bot.triage.polling import QUIET_PASS_CALLS, SPARE_LOOKS, in_turn

RESERVED_SHARE = 0.25  # Looks leave this much of the rate limit for acting on what is known.


@declare("make-looks", key="poll:{repo}")
class MakeLooks(Work):
    """Make as many looks as this pass can afford, and return the events that they find."""

    repo: int
    since: datetime
    first_hour: datetime
    unlisted_until: datetime | None
    """The list of runs may have left out those that were created by then."""
    commits: tuple[str, ...]
    """The commits that the lists had news of."""
    has_news: bool

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        news = News(project, since=self.since)
        watched = Watched(project, self.first_hour, self.unlisted_until, self.commits)
        looks, busy_pulls = await watched.looks()
        spare = SPARE_LOOKS
        for look, cost in await _in_turn(looks, news):
            if _is_short_of_calls(project):
                break
            if not (self.has_news or news.events):
                if calls_made() + cost > QUIET_PASS_CALLS + busy_pulls:
                    continue
            elif look.urgency > Urgency.URGENT and (spare := spare - 1) < 0:
                break
            await self._make(look, news)
        return [Polled(repo=self.repo, seen=tuple(news.seen.values())), *news.events]

    async def _make(self, look: Look, news: News) -> None:
        before, seen = calls_made(), dict(news.seen)
        try:
            await look.make(news)
        except (RefusedError, UnavailableError) as error:  # Its next turn is another try.
            retry_briefly(error, self.tries)
            news.seen = seen  # It may have noted things that it has given no event for.
        cost = max(1, calls_made() - before) if look.is_paged else 1
        news.note(SeenKind.LOOK, look.key, str(cost), datetime.now(UTC))


async def _in_turn(looks: list[Look], news: News) -> list[tuple[Look, int]]:
    """Return the looks in the order of their turns, each with the calls that it last took."""
    last = await news.earlier(SeenKind.LOOK, [look.key for look in looks])
    ranks = [
        LookRank(
            subject=look.subject,
            urgency=look.urgency,
            last_made=last[look.key].at if look.key in last else None,
        )
        for look in looks
    ]
    ordered = (looks[index] for index in in_turn(ranks))
    return [(look, int(last[look.key].state) if look.key in last else 1) for look in ordered]


def _is_short_of_calls(project: Project) -> bool:
    quota = project.ctx.github.quota(project.repo.installation)
    return quota is not None and quota.remaining <= quota.limit * RESERVED_SHARE
