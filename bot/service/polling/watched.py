"""Says which looks the stored runs, statuses and pull requests call for, and makes each."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from bot.ci.actions.listings import jobs_of_attempt, newest_runs_with
from bot.ci.actions.payloads import SYSTEM
from bot.config import CONFIG_PATH
from bot.history import checks, commit_statuses, polling
from bot.history.polling import WatchedRun
from bot.history.tables import PullRow, RunRow, StatusRow
from bot.models.errors import RefusedError
from bot.models.polling import SeenKind, Urgency
from bot.models.runs import LONGEST_RUN, Outcome
from bot.service.context import Project
from bot.service.digests import digest
from bot.service.ingest.events import JobEnded
from bot.service.maintenance.config import CheckConfig
from bot.service.polling.news import News

WATCHED_FOR = timedelta(days=31)  # GitHub reruns no run that is older.
MAX_NEW_COMMITS = 20  # Of more commits on a branch between two passes, the oldest are passed over.


@dataclass(frozen=True)
class Look:
    """One request to GitHub about something that no list shows."""

    key: str
    subject: str
    make: Callable[[News], Awaitable[None]]
    urgency: Urgency = Urgency.IDLE
    is_paged: bool = False
    """It may take several calls even when it has no news."""


@dataclass(frozen=True)
class Watched:
    project: Project
    first_hour: datetime
    unlisted_until: datetime | None
    commits_with_news: Collection[str]

    async def looks(self) -> tuple[list[Look], int]:
        """Return all the looks, and how many open pull requests are red or still running."""
        repo, now = self.project.repo.id, await self.project.now()
        async with self.project.db.read() as session:
            pulls = await polling.open_pulls(session, repo)
            latest = await polling.latest_runs(session, repo, since=now - WATCHED_FOR)
            stored = await commit_statuses.changed_since(session, repo, now - WATCHED_FOR)
            waiting = await checks.pending_heads(session, repo)
        runs: dict[int | None, list[WatchedRun]] = defaultdict(list)
        for run in latest:
            runs[run.pull].append(run)
        statuses: dict[str, list[StatusRow]] = defaultdict(list)
        for status in stored:
            statuses[status.sha].append(status)
        heads = [
            _Head(pull, runs[pull.number], statuses[pull.head_sha], now, pull.head_sha in waiting)
            for pull in pulls
        ]
        builds_pulls = self._has_other_ci and any(head.is_built for head in heads)
        busy = [head for head in heads if head.is_busy or (builds_pulls and head.may_get_a_build)]
        numbers = {head.pull.number for head in busy}
        looks = [
            *self._of_branches(runs[None], pulls),
            *(look for head in heads for look in self._of_pull(head, head.pull.number in numbers)),
            *self._of_the_rest(stored, now),
        ]
        chosen: dict[str, Look] = {}
        for look in sorted(looks, key=lambda look: look.urgency):
            chosen.setdefault(look.key, look)
        return list(chosen.values()), len(busy)

    @property
    def _has_other_ci(self) -> bool:
        return self.project.ctx.systems.keys() != {SYSTEM}

    def _is_unlisted(self, run: WatchedRun) -> bool:
        until = self.unlisted_until
        return run.system == SYSTEM and until is not None and run.created_at <= until

    def _of_pull(self, head: "_Head", is_busy: bool) -> Iterator[Look]:
        """Yield a pull request's looks. Green ones take turns as one, so they crowd nothing out."""
        pull, sha = head.pull, head.pull.head_sha
        subject = f"#{pull.number}" if is_busy else "green"
        for run in head.runs:
            yield from self._of_run(run, subject, Urgency.BUSY_PULL)
        may_matter = is_busy or pull.comment_digest is not None or self._has_other_ci
        if head.has_unpassed_build or (self._has_other_ci and head.may_get_a_build):
            yield self._of_statuses(sha, subject, Urgency.BUSY_PULL if is_busy else Urgency.URGENT)
        elif may_matter and head.age <= WATCHED_FOR:
            has_news = sha in self.commits_with_news
            yield self._of_statuses(sha, subject, Urgency.URGENT if has_news else Urgency.IDLE)

    def _of_run(self, run: WatchedRun, subject: str, urgency: Urgency) -> Iterator[Look]:
        if self._is_unlisted(run) and (run.pull or run.outcome is not Outcome.PASSED):
            make = partial(_look_at_runs, head_sha=run.sha)
            is_idle = run.outcome is Outcome.PASSED
            yield Look(f"runs {run.sha}", subject, make, Urgency.IDLE if is_idle else urgency)
        if run.outcome is Outcome.PENDING and run.system == SYSTEM:
            # The end of a run that no list shows matters more than its early jobs.
            urgency = Urgency.URGENT if self._is_unlisted(run) else urgency
            make_jobs = partial(_look_at_jobs, run.id)
            yield Look(f"jobs {run.id}", subject, make_jobs, urgency, is_paged=True)

    def _of_branches(self, runs: Sequence[WatchedRun], pulls: Sequence[PullRow]) -> Iterator[Look]:
        for run in runs:
            yield from self._of_run(run, run.branch or "", Urgency.URGENT)
        if not self._has_other_ci:
            return
        default = self.project.repo.default_branch
        built = (run.branch for run in runs if run.branch and run.system != SYSTEM)
        bases = (pull.base for pull in pulls if self.project.config.tracks(pull.base))
        for branch in dict.fromkeys([default, *built, *bases]):
            make = partial(self._look_at_branch, branch)
            urgency = Urgency.URGENT if branch == default else Urgency.IDLE
            yield Look(f"branch {branch}", branch, make, urgency)
            yield Look(f"commits {branch}", branch, partial(self._look_at_new_commits, branch))

    def _of_the_rest(self, statuses: Sequence[StatusRow], now: datetime) -> Iterator[Look]:
        for status in statuses:
            is_going = status.outcome is Outcome.PENDING and status.at >= now - LONGEST_RUN
            if is_going and status.locator:
                yield self._of_statuses(status.sha, status.sha, Urgency.URGENT)
        yield Look("config", "config", _look_at_config)
        if self.unlisted_until:
            yield Look("failed", "failed", partial(_look_at_runs, status="failure"), Urgency.USEFUL)

    def _of_statuses(self, sha: str, subject: str, urgency: Urgency) -> Look:
        key = f"statuses {sha}"

        async def make(news: News) -> None:
            is_watched = sha in self.commits_with_news or await news.earlier(SeenKind.LOOK, [key])
            await self._look_at_statuses(sha, news, is_first=not is_watched)

        return Look(key, subject, make, urgency, is_paged=True)

    async def _look_at_statuses(self, sha: str, news: News, *, is_first: bool) -> None:
        """Add a commit's new statuses.

        The first pass cannot make every look, so a status that it would not have acted on is no
        news to a later one either.
        """
        since = max(news.since, self.first_hour) if is_first else news.since
        await news.add_statuses(await self.project.github.pulls.statuses(sha), since=since)

    async def _look_at_branch(self, branch: str, news: News) -> None:
        """See in one call whether the tip's statuses have changed, and only then list commits."""
        state = digest(await self.project.github.pulls.statuses(branch))
        earlier = (await news.earlier(SeenKind.BRANCH, [branch])).get(branch)
        if earlier is None or earlier.state != state:
            await self._look_at_new_commits(branch, news, with_the_old_tip=True)
            news.note(SeenKind.BRANCH, branch, state)

    async def _look_at_new_commits(
        self, branch: str, news: News, *, with_the_old_tip: bool = False
    ) -> None:
        """Get the statuses of a branch's new commits. The tip has none after a `[skip ci]`."""
        old_tip = (await news.earlier(SeenKind.TIP, [branch])).get(branch)
        commits = await self.project.github.branches.latest_commits(branch, count=MAX_NEW_COMMITS)
        if old_tip and old_tip.state in commits:
            position = commits.index(old_tip.state)
            commits = commits[: position + 1] if position or with_the_old_tip else []
        for sha in reversed(commits):
            with suppress(RefusedError):
                await self._look_at_statuses(sha, news, is_first=old_tip is None)
            news.note(SeenKind.TIP, branch, sha)


@dataclass(frozen=True)
class _Head:
    """What is stored about the head of an open pull request."""

    pull: PullRow
    runs: Sequence[WatchedRun]
    statuses: Sequence[StatusRow]
    now: datetime
    check_is_pending: bool

    @property
    def age(self) -> timedelta:
        return self.now - (self.pull.updated_at or self.now)

    @property
    def builds(self) -> list[WatchedRun]:
        return [run for run in self.runs if run.system != SYSTEM]

    @property
    def is_built(self) -> bool:
        return bool(self.builds) or any(status.locator for status in self.statuses)

    @property
    def may_get_a_build(self) -> bool:
        return not self.is_built and self.age <= LONGEST_RUN

    @property
    def has_unpassed_build(self) -> bool:
        return any(each.outcome is not Outcome.PASSED for each in self.statuses or self.builds)

    @property
    def is_busy(self) -> bool:
        """Say whether it is red or still running."""
        unpassed = (run.outcome is not Outcome.PASSED for run in self.runs)
        return self.has_unpassed_build or self.check_is_pending or any(unpassed)


async def _look_at_runs(news: News, **filters: str) -> None:
    await news.add_runs(await newest_runs_with(news.project.github, **filters))


async def _look_at_jobs(run_id: int, news: News) -> None:
    """Find the jobs that have ended in a run that is still going."""
    project = news.project
    async with project.db.read() as session:
        run = (await session.get_one(RunRow, run_id)).run
        recorded = await polling.ended_jobs(session, run_id)
    ended = [job for job in await jobs_of_attempt(project.github, run, run.attempt) if job.ended_at]
    state = digest(sorted(job.id for job in ended))
    if await news.changed(SeenKind.JOBS, {run.id: (state, None)}):
        for job in (job for job in ended if job.id not in recorded):
            news.add(JobEnded(repo=project.repo, ref=run.ref, job=job, workflow=run.workflow))


async def _look_at_config(news: News) -> None:
    """Find a change to the config file, which a push can make without starting a run."""
    project = news.project
    source, state = await project.github.code.file(CONFIG_PATH), project.config_state
    is_in_force = (
        state.inherited if source is None else source == state.last_good and not state.error
    )
    if await news.changed(SeenKind.CONFIG, {"": (digest(source), None)}) and not is_in_force:
        news.events.append(CheckConfig(repo=project.repo.id))
