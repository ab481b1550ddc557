"""Begins a pass: reads GitHub's lists of runs, pull requests, comments and issues."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.ci.actions.payloads import RunShape
from bot.ci.actions.polling import newest_runs
from bot.github.comments import ListedComment
from bot.github.paging import PAGE_SIZE
from bot.history import gaps, polling
from bot.history.tables.polling import PollRow
from bot.models.polling import Cursors, Recalled
from bot.service.backfill import BeginBackfill
from bot.service.config.notices import notice_work
from bot.service.context import Context, Project
from bot.service.experiments.overdue import overdue_experiments
from bot.service.issues.sync import IssueChanged
from bot.service.polling.looks import MakeLooks
from bot.service.polling.news import News, Polled
from bot.service.polling.recall import recall
from bot.service.restore.catch_up import LONGEST_RUN
from bot.service.work import Work, declare

FIRST_PASS_ACTS_ON = timedelta(hours=1)
MAX_LATE = timedelta(days=7)  # After a longer pause, the older runs are only learned.
OVERLAP = timedelta(minutes=1)  # An entry can join a list a moment after its own time.
MAX_RUN_PAGES = 10  # A workflow's token could not act on more than these in an hour.
LONG_AGO = datetime(2008, 1, 1, tzinfo=UTC)  # Nothing on GitHub is older.


@declare("poll", key="poll:{repo}")
class Poll(Work):
    """Return the events that the lists show, and then the looks at what they do not."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project, now = await ctx.project(self.repo), ctx.github.clock.now()
        async with ctx.db.write() as session:
            row = await session.get(PollRow, self.repo)
            last_pass = row.at if row else datetime.now(UTC)
            await gaps.note_pass(session, since=last_pass - FIRST_PASS_ACTS_ON)
            overdue = await overdue_experiments(session, self.repo, datetime.now(UTC))
        old = row.cursors if row else _first_cursors(now)
        runs, whole = await _list_runs(project, since=old.runs - OVERLAP)
        pulls = await project.github.pulls.updated_since(old.pulls - OVERLAP)
        recalled: Recalled | None = None
        if row is None:
            comments, recalled = await recall(project, recent=old.news_since)
        else:
            comments = await project.github.comments.updated_since(old.comments - OVERLAP)

        newest = max(_times(runs, comments), default=LONG_AGO)
        news = News(project, since=max(old.news_since, min(newest, now) - MAX_LATE))
        await news.add_pulls(pulls)
        await news.add_runs(runs)
        await news.add_comments(comments)
        issue_times = await _add_issues(news, since=old.issues - OVERLAP)

        if row is None:
            # From now on, whatever comes after the entries that we have seen is news.
            since = min(newest, old.news_since)
            old = Cursors(news_since=since, runs=since, pulls=since, comments=since, issues=since)
        cursors = Cursors(
            news_since=max(old.news_since, min(newest, now) - MAX_LATE),
            runs=_advance(old.runs, (run.created_at for run in runs), now),
            pulls=_advance(old.pulls, (pull.updated_at for pull in pulls), now),
            comments=_advance(old.comments, (each.updated_at for each in comments), now),
            issues=_advance(old.issues, issue_times, now),
        )
        work = [
            Polled(
                repo=self.repo, seen=tuple(news.seen.values()), cursors=cursors, recalled=recalled
            ),
            *news.events,
            *overdue,  # A run that never starts is in no list, and a quiet pass has no upkeep.
        ]
        if row is None:
            work += [BeginBackfill(repo=self.repo), *await notice_work(project)]
        elif not whole or any(
            old.runs < run.created_at and run.changed_at < news.since for run in runs
        ):
            work.append(BeginBackfill(repo=self.repo, days=_days_since(old.runs, now)))
        looks = MakeLooks(
            repo=self.repo,
            since=news.since,
            listed_since=runs[-1].created_at if runs else LONG_AGO,
            commits=tuple(news.commits),
        )
        return [*work, replace(looks, has_news=bool(news.events) or row is None)]


def _first_cursors(now: datetime) -> Cursors:
    """A run or a build that ended in the last hour may have begun much earlier."""
    since = now - FIRST_PASS_ACTS_ON
    began = since - LONGEST_RUN
    return Cursors(news_since=since, runs=began, pulls=began, comments=since, issues=since)


async def _list_runs(project: Project, *, since: datetime) -> tuple[list[RunShape], bool]:
    """Return the newest runs, and whether they include all that were created since then."""
    runs: list[RunShape] = []
    async for page in newest_runs(project.github, max_pages=MAX_RUN_PAGES):
        runs += page
        if not page or page[-1].created_at < since:
            return runs, True
    return runs, len(runs) < MAX_RUN_PAGES * PAGE_SIZE


async def _add_issues(news: News, *, since: datetime) -> list[datetime | None]:
    """Find the tracking issues that people have closed or reopened, and return the list's times."""
    project = news.project
    async with project.db.read() as session:
        states = await polling.issue_states(session, project.repo.id)
    if not states:
        return [news.since]
    listed = await project.github.issues.updated_since(since)
    for issue in listed:
        if states.get(issue.number, issue.state) is not issue.state:
            news.add(IssueChanged(repo=project.repo, number=issue.number))
    return [issue.updated_at for issue in listed]


def _times(runs: Sequence[RunShape], comments: Sequence[ListedComment]) -> list[datetime]:
    return [*(run.changed_at for run in runs), *(comment.created_at for comment in comments)]


def _advance(cursor: datetime, times: Iterable[datetime | None], now: datetime) -> datetime:
    return min(max([cursor, *filter(None, times)]), now)


def _days_since(moment: datetime, now: datetime) -> int:
    return max(1, math.ceil((now - moment) / timedelta(days=1)))
