"""Records a batch of past runs. Their calls overlap, but they are stored newest first.

Their logs are read here, so that they are not queued ahead of live work.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Hashable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, suppress

import structlog

from bot.ci.actions import Actions
from bot.history import backfill, commits, runs
from bot.history.runs import RunTarget
from bot.history.tables import RunRow
from bot.history.tables.backfills import BackfillRunRow, PastRunState
from bot.logs.secrets import redact
from bot.models.errors import RefusedError, ServiceError, ThrottledError, UnavailableError
from bot.models.runs import Job, Outcome, Run, RunRef
from bot.service.backfill.turns import Turns
from bot.service.commits import NotComparedError, compare
from bot.service.context import Project
from bot.service.ingest.logs import record_job
from bot.service.ingest.results import save_results
from bot.service.ingest.runs import save_run
from bot.service.ingest.strangers import check_author
from bot.service.ingest.targets import find_target, is_on_a_tracked_branch
from bot.service.retries import SHORT_RETRIES

log = structlog.get_logger()


class _LeftAloneError(Exception):
    """Live work covers the run, or its CI system has been turned off."""


class Batch:
    def __init__(self, project: Project, listed: Sequence[BackfillRunRow], *, tries: int) -> None:
        self._project, self._listed, self._tries = project, listed, tries
        self._turns = Turns(project)
        self._stored = [asyncio.Event() for _ in listed]
        self._targets: dict[Hashable, RunTarget] = {}
        self._one_at_a_time: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def record(self) -> None:
        await _all_of(map(self._record_and_mark, range(len(self._listed))))

    async def _record_and_mark(self, index: int) -> None:
        """Record a run and what came of it. Raise an error that is worth another try."""
        past, state, is_whole = self._listed[index], PastRunState.READ, False
        try:
            is_whole = await self._record(index)
        except _LeftAloneError:
            pass
        except (RefusedError, UnavailableError) as error:
            if isinstance(error, UnavailableError) and self._tries < SHORT_RETRIES:
                await self._mark(past, PastRunState.RETRYING, for_good=False)
                raise
            log.warning("past run not read", run=past.locator, reason=redact(str(error)))
            state = PastRunState.UNREAD
        await self._mark(past, state, for_good=is_whole)

    async def _record(self, index: int) -> bool:
        """Record a run, and say whether nothing is left to ask for."""
        try:
            run, target = await self._fetch(index)
            if run is None:
                return True
            # A commit is placed among the stored ones, so no two may be placed at once.
            for newer in self._stored[:index]:
                await newer.wait()
            # Several builds of Jenkins or Buildkite can be attempts of one run, and share its logs.
            async with self._one_at_a_time[run.ref.system, run.id]:
                row, unread = await save_run(self._project, run, backfilled=True, target=target)
                self._stored[index].set()
                return row is None or await self._read_run(row, run, unread)
        finally:
            self._stored[index].set()

    async def _read_run(self, row: RunRow, run: Run, unread: Mapping[int, Job]) -> bool:
        if row.pull and any(job.outcome is Outcome.FAILED for job in unread.values()):
            await self._check_author(run, row.pull)
        await _all_of(self._read(run, job_row, job) for job_row, job in unread.items())
        async with self._one_at_a_time[run.sha]:  # Runs of one commit may want the same log.
            await save_results(self._project, row.id)
        async with self._project.db.read() as session:
            return not unread or await backfill.has_whole(session, row, run)

    async def _fetch(self, index: int) -> tuple[Run | None, RunTarget | None]:
        """Return a run with its jobs, or None if it has no target. A branch's is found later."""
        project, past = self._project, self._listed[index]
        if (system := project.ctx.systems.get(past.system)) is None:
            raise _LeftAloneError
        async with self._turns.take(system):
            ref = RunRef(system=past.system, locator=past.locator)
            run = past.run or await system.fetch(project.repo, ref)
            if run is None or await self._is_live(run):
                raise _LeftAloneError
            if not project.watches(run):
                return None, None
            target = None
            if await is_on_a_tracked_branch(project, run):
                await self._compare_ahead(run, self._listed[:index])
            elif (target := await self._target(run)).pull is None:
                return None, None
            if past.run and isinstance(system, Actions):
                run = await system.with_jobs(project.repo, run)
        return run, target

    async def _is_live(self, run: Run) -> bool:
        """Say whether webhooks already cover this run, so that the backfill must leave it alone."""
        if run.outcome is Outcome.PENDING:
            return True
        project = self._project
        async with project.db.read() as session:
            row = await runs.find_run(session, project.repo.id, run.ref.system, run.id)
            if row is None or row.backfilled:
                return False
            updates = project.ctx.backfill_pace.updates_live_runs
            return not updates or await backfill.has_whole(session, row, run)

    async def _target(self, run: Run) -> RunTarget:
        """Find the pull request once for all the workflows that one push started."""
        push = (run.trigger, run.fork, run.branch, run.sha, run.pull)
        async with self._one_at_a_time[push]:
            if push not in self._targets:
                self._targets[push] = await find_target(self._project, run)
        return self._targets[push]

    async def _compare_ahead(self, run: Run, newer: Sequence[BackfillRunRow]) -> None:
        """Fetch the comparison that will place a run's commit. The client remembers it."""
        project, listed = self._project, (past.run for past in newer if past.run)
        shas = [each.sha for each in listed if (each.branch, each.fork) == (run.branch, None)]
        async with project.db.read() as session:
            is_placed = await commits.find(session, project.repo.id, run.branch, run.sha)
        if shas and run.sha not in shas and not is_placed:
            with suppress(NotComparedError):
                await compare(project, list(dict.fromkeys(shas))[-1], run.sha)

    async def _check_author(self, run: Run, pull: int) -> None:
        """Ask about the author before the logs are read, or each failed job would ask."""
        async with self._one_at_a_time[run.fork, "author"], self._turn_for(run):
            await check_author(self._project, pull)

    async def _read(self, run: Run, row: int, job: Job) -> None:
        async with self._turn_for(run):
            await record_job(self._project, run, row, job, tries=self._tries)

    def _turn_for(self, run: Run) -> AbstractAsyncContextManager[None]:
        return self._turns.take(self._project.ctx.systems[run.ref.system])

    async def _mark(self, past: BackfillRunRow, state: PastRunState, *, for_good: bool) -> None:
        async with self._project.db.write(lock=self._project.lock) as session:
            await backfill.mark(session, past, state, for_good=for_good)


async def _all_of(steps: Iterable[Awaitable[None]]) -> None:
    """Let every step end, so that no download is wasted. Then raise the gravest error."""
    results = await asyncio.gather(*steps, return_exceptions=True)
    if errors := [result for result in results if result is not None]:
        raise min(errors, key=_severity_order)


def _severity_order(error: BaseException) -> tuple[bool, bool]:
    """Sort a bug of ours first, then a rate limit, then any other error of a service."""
    return isinstance(error, ServiceError), not isinstance(error, ThrottledError)
