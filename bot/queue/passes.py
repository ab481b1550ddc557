"""One pass of `sync`: poll, do all that follows, and keep what has to wait."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from bot.history.polling.pass_lock import one_pass_at_a_time
from bot.history.tables import RepoRow
from bot.history.tables.polling import PollRow
from bot.models.errors import TokenRefusedError
from bot.models.repos import NO_INSTALLATION, Repo
from bot.models.text import Code, Text
from bot.queue.stored import StoredRunner
from bot.service.backfill import BackfillSlice, RefreshComments, pending_refreshes
from bot.service.config.files import ConfigFiles
from bot.service.context import Context, Project
from bot.service.dispatch import Done, Failed, Later, plain_reason
from bot.service.polling.around_writes import MaintainRepo, PrepareWrites, SeeOwnRuns
from bot.service.polling.lists import Poll
from bot.service.polling.looks import MakeLooks
from bot.service.polling.news import Polled
from bot.service.polling.stages import LEARNING, Stage, stage_of
from bot.service.privacy.rewrite import rewrite_work
from bot.service.reminders import Reminder
from bot.service.retries import PATIENCE_SECONDS, SHORT_RETRIES
from bot.service.work import Event, Work

MAX_WAITS = 10  # A limit that holds one piece of work back more often is left to the next pass.

_ESSENTIAL = (Poll, Polled, PrepareWrites)


@dataclass(kw_only=True)
class PassResult:
    events: int = 0
    """How many events were handled."""
    left: int = 0
    """How many pieces of work wait for the next pass, because of a rate limit or an outage."""
    is_learning: bool = False
    """Past runs are still to be read."""
    observing: Text = ()
    """Why nothing may be written, if that is so."""
    problem: str | None = None
    """Why the pass could not do its job."""
    failures: list[str] = field(default_factory=list)
    """Why some work was given up."""


async def run_pass(
    ctx: Context,
    repo: Repo,
    *,
    show: Callable[[Stage | None], None] = lambda stage: None,
    wait: Callable[[Work, float], Awaitable[None]] = lambda work, seconds: asyncio.sleep(seconds),
) -> PassResult:
    """Run a pass, inside a `counting_calls` block that began before `repo` was looked up.

    `show` is given each stage, or None while another pass is being waited for.
    """
    ctx = replace(ctx, config_files=ConfigFiles.for_a_pass())
    async with one_pass_at_a_time(ctx.db, repo.id, on_wait=partial(show, None)):
        async with ctx.db.read() as session:
            is_first = await session.get(PollRow, repo.id) is None
            rewrites = rewrite_work(ctx, await session.get_one(RepoRow, repo.id))
        runner = StoredRunner(
            ctx,
            wait=wait,
            repo=repo.id,
            stage_of=partial(stage_of, is_first_pass=is_first),
            is_kept=lambda work: not isinstance(work, Poll | MakeLooks | SeeOwnRuns),
            is_waited_for=_is_waited_for,
        )
        await runner.load()
        for work in [Poll(repo=repo.id), *rewrites, *await _refresh_after_a_scan(ctx, repo)]:
            runner.put(work)
        result = await _work_through(runner, show)
        if result.problem is None:
            result.observing = _why_observing(await ctx.project(repo.id))
        return result


def _why_observing(project: Project) -> Text:
    state = project.config_state
    if state.error and state.last_good is None:
        return ("the config file cannot be used: ", Code(state.error))
    return project.observing


async def _refresh_after_a_scan(ctx: Context, repo: Repo) -> list[Work]:
    return [work for work in await pending_refreshes(ctx) if work == RefreshComments(repo=repo.id)]


async def _work_through(runner: StoredRunner, show: Callable[[Stage], None]) -> PassResult:
    """Do the pending work stage by stage, and store what is left after each piece."""
    result = PassResult()
    while not _is_held_up(runner) and (work := await runner.next_work()):
        stage = Stage(runner.stage_of(work))
        show(stage)
        outcome = await runner.step(work)
        if isinstance(outcome, Done):
            result.events += isinstance(work, Event)
            for each in _pass_work_after(work, stage, repo=runner.repo):
                runner.put(each)
        elif isinstance(outcome, Failed) and isinstance(outcome.error, TokenRefusedError):
            result.problem = f"GitHub refused the token in GITHUB_TOKEN. {plain_reason(outcome)}"
            runner.park(work.with_fresh_tries())
        elif isinstance(outcome, Failed) and not isinstance(work, _ESSENTIAL):
            result.failures.append(plain_reason(outcome))
        await runner.save()
        if reason := _why_stop(work, outcome):
            result.problem = result.problem or reason
            break
    left = [work for _, work in runner.pending_work() if not isinstance(work, Reminder)]
    result.is_learning = any(isinstance(work, BackfillSlice) for work in left)
    result.left = sum(not isinstance(work, BackfillSlice) for work in left)
    return result


def _why_stop(work: Work, outcome: Done | Later | Failed) -> str | None:
    """Return the reason if work that the whole pass depends on could not be done."""
    if isinstance(outcome, Done):
        return None
    is_given_up = isinstance(outcome, Failed)
    is_retried = isinstance(outcome, Later) and _is_waited_for(outcome.work, outcome.seconds)
    if isinstance(work, Poll) and not is_retried:
        return f"GitHub could not be polled: {plain_reason(outcome)}"
    return plain_reason(outcome) if is_given_up and isinstance(work, _ESSENTIAL) else None


def _pass_work_after(work: Work, stage: Stage, *, repo: int) -> list[Work]:
    """Return the work that a server does by its timer, or has no need of."""
    following: list[Work] = [PrepareWrites(repo=repo)] if stage in LEARNING else []
    if isinstance(work, Event):  # A pass with nothing new has no calls to spare for maintenance.
        following += [SeeOwnRuns(repo=repo), MaintainRepo(repo=repo)]
    return following


def _is_waited_for(work: Work, seconds: float) -> bool:
    """Say whether delayed work is worth waiting for, or is better left to the next pass."""
    if isinstance(work, Reminder):
        return False
    return seconds <= PATIENCE_SECONDS and work.tries <= SHORT_RETRIES and work.waits <= MAX_WAITS


def _is_held_up(runner: StoredRunner) -> bool:
    """Say whether the rest of the pass would act on only a part of what has happened."""
    quota = runner.ctx.github.quota(NO_INSTALLATION)
    is_spent = quota is not None and quota.remaining <= 0
    return any(
        is_spent or isinstance(work, Polled | PrepareWrites)
        for seconds, work in runner.delayed
        if not (_is_waited_for(work, seconds) or isinstance(work, Reminder))
    )
