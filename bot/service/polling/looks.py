"""Looks for what no list shows: reruns of old runs, jobs that failed early, and statuses.

Each look costs a call, so a pass makes as many as it can afford, and the others wait their turn.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial

from bot.ci.actions.payloads import SYSTEM
from bot.ci.actions.polling import current_jobs, newest_runs_with
from bot.config import CONFIG_PATH
from bot.github.budget import calls_made
from bot.history import polling
from bot.history.polling import WatchedRun
from bot.history.tables import PullRow, RunRow, StatusRow
from bot.models.errors import RefusedError, UnavailableError
from bot.models.polling import LookRank, SeenKind
from bot.models.runs import RED, Outcome
from bot.service.context import Context, Project
from bot.service.ingest.events import JobEnded
from bot.service.maintenance.config import CheckConfig
from bot.service.outbox import digest
from bot.service.polling.news import News, Polled
from bot.service.restore.catch_up import LONGEST_RUN
from bot.service.retries import retry_briefly
from bot.service.work import Work, declare
from bot.triage.polling import QUIET_PASS_CALLS, SPARE_LOOKS, in_turn

WATCHED_FOR = timedelta(days=31)  # GitHub reruns no run that is older.
MAX_NEW_COMMITS = 20  # Of more commits on a branch between two passes, the oldest are passed over.
RESERVED_SHARE = 0.25  # Looks leave this much of the rate limit for acting on what is known.


@dataclass(frozen=True)
class _Look:
    key: str
    subject: str
    is_urgent: bool
    make: Callable[[News], Awaitable[None]]


@declare("make-looks", key="poll:{repo}")
class MakeLooks(Work):
    repo: int
    since: datetime
    listed_since: datetime
    """The list of runs has shown the present state of those that were created after this."""
    commits: tuple[str, ...]
    """The commits that the lists had news of."""
    has_news: bool = False

    async def handle(self, ctx: Context) -> list[Work]:
        project = await ctx.project(self.repo)
        news = News(project, since=self.since)
        looks, busy_pulls = await self._wanted(project)
        last = await news.earlier(SeenKind.LOOK, [look.key for look in looks])
        ranks = [
            LookRank(
                subject=look.subject,
                is_urgent=look.is_urgent,
                last_made=last[look.key].at if look.key in last else None,
            )
            for look in looks
        ]
        last_call, spare = QUIET_PASS_CALLS + busy_pulls, SPARE_LOOKS
        for look in (looks[index] for index in in_turn(ranks)):
            cost = int(last[look.key].state) if look.key in last else 1
            if _is_short_of_calls(project):
                break
            if not (self.has_news or news.events):
                if calls_made() + cost > last_call:
                    continue
            elif not look.is_urgent and (spare := spare - 1) < 0:
                break
            await self._make(look, news)
        return [Polled(repo=self.repo, seen=tuple(news.seen.values())), *news.events]

    async def _make(self, look: _Look, news: News) -> None:
        before = calls_made()
        try:
            await look.make(news)
        except (RefusedError, UnavailableError) as error:  # Its next turn is another try.
            retry_briefly(error, self.tries)
        # Only a long list of jobs takes several calls when it has no news.
        cost = max(1, calls_made() - before) if look.key.startswith("jobs") else 1
        news.note(SeenKind.LOOK, look.key, str(cost), datetime.now(UTC))

    async def _wanted(self, project: Project) -> tuple[list[_Look], int]:
        """Return all the looks, and how many open pull requests are red or still running."""
        now = await project.now()
        async with project.db.read() as session:
            pulls = await polling.open_pulls(session, self.repo)
            latest = await polling.latest_runs(session, self.repo, since=now - WATCHED_FOR)
            stored = await polling.statuses(session, self.repo, since=now - WATCHED_FOR)
        runs: dict[int | None, list[WatchedRun]] = defaultdict(list)
        for run in latest:
            runs[run.pull].append(run)
        statuses: dict[str, list[StatusRow]] = defaultdict(list)
        for status in stored:
            statuses[status.sha].append(status)

        looks = self._branch_looks(project, runs[None], pulls)
        busy_pulls = 0
        for pull in pulls:
            own_runs, own_statuses = runs[pull.number], statuses.pop(pull.head_sha, [])
            is_busy = any(each.outcome is not Outcome.PASSED for each in own_runs)
            waits = _waits_for_statuses(project, pull, own_runs, own_statuses, now)
            busy_pulls += is_busy or waits
            looks += (look for run in own_runs for look in self._run_looks(run, f"#{pull.number}"))
            has_comment = pull.comment_digest is not None
            may_matter = is_busy or has_comment or _has_other_ci(project)
            if waits or (may_matter and (pull.updated_at or now) >= now - WATCHED_FOR):
                is_urgent = waits or pull.head_sha in self.commits
                looks.append(_status_look(pull.head_sha, f"#{pull.number}", is_urgent=is_urgent))
        for sha, others in statuses.items():
            going = (each for each in others if each.outcome is Outcome.PENDING and each.locator)
            if any(each.at >= now - LONGEST_RUN for each in going):
                looks.append(_status_look(sha, sha, is_urgent=True))
        looks.append(_Look("config", "config", False, _look_at_config))
        if any(run.system == SYSTEM and run.created_at < self.listed_since for run in latest):
            looks.append(_Look("failed", "failed", False, partial(_look_at_runs, status="failure")))
        urgent = {look.key: look for look in looks if look.is_urgent}
        return list(({look.key: look for look in looks} | urgent).values()), busy_pulls

    def _run_looks(self, run: WatchedRun, subject: str) -> list[_Look]:
        if run.system != SYSTEM:
            return []
        looks, is_going = [], run.outcome is Outcome.PENDING
        if run.created_at < self.listed_since and (run.pull or run.outcome is not Outcome.PASSED):
            is_urgent = is_going or (run.outcome in RED and run.pull is not None)
            make = partial(_look_at_runs, head_sha=run.sha)
            looks.append(_Look(f"runs {run.sha}", subject, is_urgent, make))
        if is_going:
            looks.append(_Look(f"jobs {run.id}", subject, True, partial(_look_at_jobs, run.id)))
        return looks

    def _branch_looks(
        self, project: Project, runs: Sequence[WatchedRun], pulls: Sequence[PullRow]
    ) -> list[_Look]:
        looks = [look for run in runs for look in self._run_looks(run, run.branch or "")]
        if _has_other_ci(project):
            default = project.repo.default_branch
            built = (run.branch for run in runs if run.branch and run.system != SYSTEM)
            bases = (pull.base for pull in pulls if project.config.tracks(pull.base))
            for branch in dict.fromkeys([default, *built, *bases]):
                make = partial(_look_at_branch, branch)
                looks.append(_Look(f"branch {branch}", branch, branch == default, make))
                make = partial(_look_at_new_commits, branch)
                looks.append(_Look(f"commits {branch}", branch, False, make))
        return looks


def _has_other_ci(project: Project) -> bool:
    return project.ctx.systems.keys() != {SYSTEM}


def _is_short_of_calls(project: Project) -> bool:
    quota = project.ctx.github.quota(project.repo.installation)
    return quota is not None and quota.remaining <= quota.limit * RESERVED_SHARE


def _waits_for_statuses(
    project: Project,
    pull: PullRow,
    runs: Sequence[WatchedRun],
    statuses: Sequence[StatusRow],
    now: datetime,
) -> bool:
    """Say whether a pull request is red or running by its statuses, or its build is yet to come."""
    builds = [run for run in runs if run.system != SYSTEM]
    if any(each.outcome is not Outcome.PASSED for each in statuses):
        return True
    if builds or any(status.locator for status in statuses):
        return not statuses and any(run.outcome is not Outcome.PASSED for run in builds)
    return _has_other_ci(project) and (pull.updated_at or now) >= now - LONGEST_RUN


def _status_look(sha: str, subject: str, *, is_urgent: bool) -> _Look:
    return _Look(f"statuses {sha}", subject, is_urgent, partial(_look_at_statuses, sha))


async def _look_at_runs(news: News, **filters: str) -> None:
    await news.add_runs(await newest_runs_with(news.project.github, **filters))


async def _look_at_statuses(sha: str, news: News) -> None:
    await news.add_statuses(await news.project.github.pulls.statuses(sha))


async def _look_at_jobs(run_id: int, news: News) -> None:
    """Find the jobs that have ended in a run that is still going."""
    project = news.project
    async with project.db.read() as session:
        run = (await session.get_one(RunRow, run_id)).run
        recorded = await polling.ended_jobs(session, run_id)
    ended = [job for job in await current_jobs(project.github, run) if job.ended_at]
    state = digest(sorted(job.id for job in ended))
    if await news.changed(SeenKind.JOBS, {run.id: (state, None)}):
        for job in (job for job in ended if job.id not in recorded):
            news.add(JobEnded(repo=project.repo, ref=run.ref, job=job, workflow=run.workflow))


async def _look_at_branch(branch: str, news: News) -> None:
    """One call shows whether the tip's statuses have changed, though not which commit that is."""
    state = digest(await news.project.github.pulls.statuses(branch))
    earlier = (await news.earlier(SeenKind.BRANCH, [branch])).get(branch)
    if earlier is None or earlier.state != state:
        await _look_at_new_commits(branch, news, with_the_old_tip=True)
        news.note(SeenKind.BRANCH, branch, state)


async def _look_at_new_commits(branch: str, news: News, *, with_the_old_tip: bool = False) -> None:
    """Get the statuses of a branch's new commits. The tip may have none, as after `[skip ci]`."""
    old_tip = (await news.earlier(SeenKind.TIP, [branch])).get(branch)
    commits = await news.project.github.branches.latest_commits(branch, count=MAX_NEW_COMMITS)
    if old_tip and old_tip.state in commits:
        position = commits.index(old_tip.state)
        commits = commits[: position + 1] if position or with_the_old_tip else []
    for sha in reversed(commits):
        with suppress(RefusedError):
            await _look_at_statuses(sha, news)
        news.note(SeenKind.TIP, branch, sha)


async def _look_at_config(news: News) -> None:
    """A push can change the repository's config file, and start no run."""
    project = news.project
    source, state = await project.github.code.file(CONFIG_PATH), project.config_state
    is_in_force = (
        state.inherited if source is None else source == state.last_good and not state.error
    )
    if await news.changed(SeenKind.CONFIG, {"": (digest(source), None)}) and not is_in_force:
        news.events.append(CheckConfig(repo=project.repo.id))
