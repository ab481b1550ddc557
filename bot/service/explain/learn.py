"""Learns what one pull request's verdicts need, in the order of how much each step can change."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from bot.github.budget import counting_calls
from bot.history import job_attempts, runs
from bot.models.errors import RefusedError, UnavailableError
from bot.models.repos import Pull
from bot.models.runs import Run
from bot.models.verdicts import Verdict
from bot.service.context import Project
from bot.service.explain.base import BaseWalk, blames_the_base
from bot.service.explain.elsewhere import search_elsewhere, search_machines
from bot.service.explain.gaps import close_gaps
from bot.service.explain.head import earlier_runs, record_builds, record_head
from bot.service.explain.inquiry import Inquiry
from bot.service.explain.overrides import obey_overrides
from bot.service.explain.timeline import Timelines
from bot.service.ingest.results import save_results
from bot.service.pulls import fresh_pull
from bot.service.retries import twice
from bot.service.tracked_branches import is_tracked

MAX_EARLIER_RERUNS = 3  # Each costs about five calls, and the base's runs need the rest.


@dataclass(frozen=True, kw_only=True)
class Learned:
    pull: Pull
    call_limit: int
    """How many calls the whole task may make."""
    statuses_refused: bool = False
    overrides_left_out: bool = False
    tip_unread: bool = False
    """The base has a cause, and the calls ran out before its latest result was known."""


async def learn_pull(
    project: Project,
    number: int,
    *,
    overrides: bool = False,
    show: Callable[[str], None] = lambda _line: None,
) -> Learned:
    """Record a pull request's runs, and enough others to judge them. Nothing is sent to GitHub.

    New runs are recorded as backfilled, so none causes a write. With `overrides`, the mutes and
    marks written on the pull request are applied. `show` is told what is being read.
    """
    with counting_calls() as budget:
        pull = await twice(partial(fresh_pull, project, number))
        inquiry = Inquiry.begin(project, pull, budget, show)
        head = await record_head(inquiry)
        has_statuses = await record_builds(inquiry)
        inquiry.allow_for_the_head()
        timelines = Timelines(inquiry)
        walks = await _base_walks(timelines)
        obeyed = not overrides or await obey_overrides(inquiry)
        with inquiry.while_calls_last():
            for walk in walks:
                await walk.find_results()
        await _confirm(timelines, walks, head)
        knows_the_tip = False
        with budget.up_to(inquiry.limit):
            for walk in walks:
                await walk.find_the_latest(blames_the_base)
            knows_the_tip = True
        with inquiry.while_calls_last(), suppress(RefusedError, UnavailableError):
            await _search(timelines, walks, head)
        await _confirm(timelines, walks, head)
        for row in (await inquiry.assessed()).runs:  # The base shows which jobs need not pass.
            await save_results(project, row.id)
    return Learned(
        pull=pull,
        call_limit=inquiry.limit,
        statuses_refused=not has_statuses,
        overrides_left_out=not obeyed,
        tip_unread=not knows_the_tip,
    )


async def _base_walks(timelines: Timelines) -> list[BaseWalk]:
    project, pull = timelines.inquiry.project, timelines.inquiry.pull
    async with project.db.read() as session:
        rows = await runs.runs_of_pull(session, project.repo.id, pull)
        jobs = await job_attempts.of_runs(session, [row.id for row in rows])
    walks = []
    for row in rows if await is_tracked(project, pull.base, is_a_base=True) else ():
        if walk := await BaseWalk.begin(timelines, row, [j for j in jobs if j.run == row.id]):
            await walk.place_the_base_commit()
            walks.append(walk)
    return walks


async def _search(timelines: Timelines, walks: list[BaseWalk], head: list[Run]) -> None:
    """Look for the evidence that a verdict can do without."""
    inquiry = timelines.inquiry
    # A failure that a rerun hid on an earlier push is reported even if the head is green.
    rerun = [run for run in await earlier_runs(inquiry, head) if run.attempt > 1]
    for run in rerun[:MAX_EARLIER_RERUNS]:
        await inquiry.recorder.visit(run)
    await search_machines(timelines)
    await search_elsewhere(timelines)
    for walk in walks:  # A base that has since begun to fail changes "Fix" to "Look at".
        await walk.find_the_latest(lambda each: each.verdict is Verdict.NEW)


async def _confirm(timelines: Timelines, walks: list[BaseWalk], head: list[Run]) -> None:
    """Check every excuse, whatever that costs: none may stand on a gap in history."""
    # What the other checks record may put the blame on the base, or the reverse.
    for _ in range(2):
        for walk in walks:
            await walk.confirm()
        await close_gaps(timelines, head)
