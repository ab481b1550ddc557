"""Begins a pass: reads GitHub's lists of runs, pull requests, comments and issues."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from bot.ci.actions.listings import newest_runs
from bot.ci.actions.payloads import RunShape
from bot.github.comments import ListedComment
from bot.history import polling, quarantine
from bot.history.restore import gaps
from bot.history.tables.polling import PollRow
from bot.models.polling import Cursors, ListedTimes, SeenKind
from bot.models.quarantine import LABEL
from bot.models.repos import Pull
from bot.models.runs import LONGEST_RUN
from bot.service.backfill import BeginBackfill
from bot.service.config.notices import notice_work
from bot.service.context import Context, Project
from bot.service.experiments.overdue import overdue_experiments
from bot.service.issues.sync import IssueChanged
from bot.service.polling.looks import MakeLooks
from bot.service.polling.news import News, Polled
from bot.service.polling.recall import recall
from bot.service.work import Work, declare
from bot.triage import cursors

MAX_RUN_PAGES = 10  # A workflow's token could not act on more than these in an hour.


@dataclass(frozen=True)
class _Lists:
    runs: list[RunShape]
    has_older_runs: bool
    pulls: list[Pull]
    comments: list[ListedComment]

    @property
    def times(self) -> ListedTimes:
        return ListedTimes(
            runs_created=[run.created_at for run in self.runs],
            runs_changed=[run.changed_at for run in self.runs],
            pulls=[pull.updated_at for pull in self.pulls if pull.updated_at],
            comments=[comment.updated_at for comment in self.comments],
        )


@declare("poll", key="poll:{repo}")
class Poll(Work):
    """Return the events that the lists show, and then the looks at what they do not."""

    repo: int

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        async with ctx.db.write() as session:
            row = await session.get(PollRow, self.repo)
            last_pass = row.at if row else datetime.now(UTC)
            await gaps.note_pass(session, since=last_pass - cursors.FIRST_PASS_ACTS_ON)
            # A run that never starts is in no list, and a quiet pass has no upkeep.
            overdue = await overdue_experiments(session, self.repo, datetime.now(UTC))
        found = await (_later_poll(project, row.cursors) if row else _first_poll(project))
        return [*found, *overdue]


async def _first_poll(project: Project) -> list[Work]:
    repo, now = project.repo.id, project.ctx.github.clock.now()
    start = cursors.first(now, longest_run=LONGEST_RUN)
    comments, recalled = await recall(project, recent=start.news_since)
    lists = await _read_lists(project, start, comments)
    past = cursors.after_the_past(start, lists.times)
    recent = [comment for comment in comments if comment.updated_at >= past.comments]
    news = await _news_in(project, replace(lists, comments=recent), start)
    end = cursors.advanced(past, lists.times, (), now=now)
    return [
        Polled(repo=repo, seen=tuple(news.seen.values()), cursors=end, recalled=recalled),
        *news.events,
        BeginBackfill(repo=repo),
        *await notice_work(project),
        _looks(news, lists, start, has_news=True),
    ]


async def _later_poll(project: Project, start: Cursors) -> list[Work]:
    repo, now = project.repo.id, project.ctx.github.clock.now()
    comments = await project.github.comments.updated_since(start.comments)
    lists = await _read_lists(project, start, comments)
    start = cursors.without_old_news(start, lists.times, now=now)
    news = await _news_in(project, lists, start)
    end = cursors.advanced(start, lists.times, await _add_issues(news, start.issues), now=now)
    days = max(1, math.ceil((now - start.runs) / timedelta(days=1)))
    return [
        Polled(repo=repo, seen=tuple(news.seen.values()), cursors=end),
        *news.events,
        *([BeginBackfill(repo=repo, days=days)] if _has_passed_runs_over(lists, start) else []),
        _looks(news, lists, start, has_news=bool(news.events)),
    ]


async def _read_lists(project: Project, start: Cursors, comments: list[ListedComment]) -> _Lists:
    """List the runs and pull requests. This follows the comments, so no command misses its run."""
    runs, has_older = await newest_runs(project.github, since=start.runs, max_pages=MAX_RUN_PAGES)
    pulls = await project.github.pulls.last_updated(since=start.pulls)
    return _Lists(runs, has_older, pulls, comments)


async def _news_in(project: Project, lists: _Lists, start: Cursors) -> News:
    news = News(project, since=start.news_since)
    await news.add_pulls(lists.pulls, since=start.pulls)
    await news.add_runs(lists.runs)
    await news.add_comments(lists.comments)
    return news


async def _add_issues(news: News, since: datetime) -> list[datetime]:
    """Find the tracking issues that people have closed, reopened or labelled.

    Return when each listed issue was updated, for the cursor.
    """
    project = news.project
    async with project.db.read() as session:
        states = await polling.issue_states(session, project.repo.id)
        held = {row.number for row in await quarantine.in_force(session, project.repo.id)}
    listed = await project.github.issues.updated_since(since) if states else []
    for issue in listed:
        is_ours, key = issue.number in states, str(issue.number)
        # The label may have been taken off and put on again, so any change to its issue is news.
        is_labelled = is_ours and (issue.has_label(LABEL) or issue.number in held)
        state = {key: (str(issue.updated_at), issue.updated_at)}
        if (is_labelled and await news.changed(SeenKind.LABEL, state)) or (
            is_ours and states[issue.number] is not issue.state
        ):
            news.add(IssueChanged(repo=project.repo, number=issue.number))
    return [issue.updated_at for issue in listed if issue.updated_at]


def _has_passed_runs_over(lists: _Lists, start: Cursors) -> bool:
    """Say whether there were too many runs since the last pass, or some are too old to be news."""
    unseen = [run for run in lists.runs if run.created_at >= start.runs]
    if lists.has_older_runs and len(unseen) == len(lists.runs):
        return True
    return any(run.changed_at < start.news_since for run in unseen)


def _looks(news: News, lists: _Lists, start: Cursors, *, has_news: bool) -> MakeLooks:
    return MakeLooks(
        repo=news.project.repo.id,
        since=start.news_since,
        first_hour=start.first_hour,
        unlisted_until=lists.runs[-1].created_at if lists.has_older_runs else None,
        commits=tuple(news.commits),
        has_news=has_news,
    )
