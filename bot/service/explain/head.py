"""Records a pull request's own runs: those of its head, and those of its earlier pushes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bot.ci.actions.listings import LISTED_PAGES
from bot.ci.actions.search import Filter
from bot.history import commit_statuses
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.repos import Pull, PullState
from bot.models.runs import Run, RunRef, Trigger
from bot.service.commits import NotComparedError, contains
from bot.service.explain.inquiry import Inquiry
from bot.service.ingest.inline import record_statuses
from bot.service.retries import twice


async def record_head(inquiry: Inquiry) -> list[Run]:
    """Record every run of the head on GitHub Actions, and return them as they were listed."""
    pull, found = inquiry.pull, []
    for number in range(1, LISTED_PAGES + 1):
        listed = await inquiry.page(Filter(head_sha=pull.head_sha), number)
        found += listed.runs
        if listed.is_whole:
            break
    own = [
        _as_its_own(run, pull)
        for run in reversed(found)
        if run.trigger in (Trigger.PULL, Trigger.BRANCH) and inquiry.project.watches(run)
    ]
    for run in (*own, *await _queued(inquiry, own)):
        await inquiry.recorder.visit(run)
    return own


async def record_builds(inquiry: Inquiry) -> bool:
    """Record the head's statuses and their builds. Return False if GitHub refuses to list them."""
    try:
        refs = await twice(partial(record_statuses, inquiry.project, inquiry.pull.head_sha))
    except NotFoundError:
        return True
    except RefusedError:
        return False
    for ref in refs:
        await _record_build(inquiry, ref)
    return True


async def earlier_runs(inquiry: Inquiry, head: Sequence[Run]) -> list[Run]:
    """Return the runs of the pull request's earlier pushes, newest first."""
    pull = inquiry.pull
    sources = {(run.branch, run.fork) for run in head if run.pull == pull.number and run.branch}
    found = []
    for branch, fork in sources or {(each, None) for each in (pull.branch,) if each}:
        found += [
            run
            for run in (await inquiry.page(Filter(branch=branch))).runs
            if (run.branch, run.fork) == (branch, fork) and run.pull in (None, pull.number)
            if run.trigger in (Trigger.PULL, Trigger.BRANCH) and run.sha != pull.head_sha
            if inquiry.may_count(run)
        ]
    return sorted(found, key=lambda run: run.created_at, reverse=True)


def _as_its_own(run: Run, pull: Pull) -> Run:
    """Name the pull request, which GitHub does not do once it is closed, or for a fork."""
    same_source = run.fork is not None if pull.fork else run.branch == pull.branch
    was_open = pull.state is PullState.OPEN or run.created_at <= (pull.updated_at or run.created_at)
    return replace(run, pull=pull.number) if run.pull is None and same_source and was_open else run


async def _queued(inquiry: Inquiry, head: Sequence[Run]) -> list[Run]:
    """Return the head's runs in a merge queue. They name a pull request, but not which push."""
    pull, project = inquiry.pull, inquiry.project
    if pull.draft:
        return []
    wanted = Filter(event="merge_group")
    if head:
        pushed_at = min(run.created_at for run in head)
        listed = await inquiry.around(wanted, pushed_at)
        return [r for r in reversed(listed) if r.pull == pull.number and r.created_at >= pushed_at]
    found = []
    for run in reversed((await inquiry.page(wanted)).runs):
        with suppress(NotComparedError):
            if run.pull == pull.number and await contains(project, run.sha, pull.head_sha):
                found.append(run)
    return found


async def _record_build(inquiry: Inquiry, ref: RunRef) -> None:
    """Record a build, or else store with its statuses why it cannot be read."""
    project, run, problem = inquiry.project, None, None
    try:
        run = await inquiry.recorder.build(ref)
    except (RefusedError, UnavailableError) as error:
        problem = str(error)
    async with project.db.write() as session:
        sha = inquiry.pull.head_sha
        await commit_statuses.set_status_problem(
            session, project.repo.id, sha, ref.locator, problem
        )
    if run is not None:
        await inquiry.recorder.visit(_as_its_own(run, inquiry.pull))
