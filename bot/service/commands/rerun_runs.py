"""Finds the runs, and the attempt, that a `rerun` command is about."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from bot.ci.actions.listings import runs_of_commit
from bot.history import clock, commit_statuses, pulls, runs, sightings
from bot.history.tables import RunRow
from bot.models.commands import Rerun, RerunScope
from bot.models.errors import NotFoundError
from bot.models.repos import Pull, PullState
from bot.models.runs import Outcome, Run, RunRef, Trigger
from bot.models.text import commit
from bot.service.commands.context import CommandContext, DeclinedError
from bot.service.context import Project
from bot.service.ingest.runs import record_run
from bot.service.pulls import store_pull
from bot.service.work import Work


@dataclass(frozen=True)
class FetchedRun:
    row: RunRow
    run: Run
    """The run with all its jobs, freshly fetched from its CI system."""


async def runs_meant(given: CommandContext, command: Rerun) -> tuple[list[FetchedRun], list[Work]]:
    """Fetch and record the runs that a command means. Return them, and the work that follows."""
    return await _fetch(given.project, await _refs(given, command))


async def is_for_another_system(project: Project, number: int) -> bool:
    """Say whether an alias such as "retest this please" is meant only for another CI system."""
    async with project.db.read() as session:
        pull = await pulls.get_pull(session, project.repo.id, number)
        if pull is None:
            return False
        rows = await runs.runs_of_pull(session, project.repo.id, pull)
        unread = await commit_statuses.unread_failures(session, project.repo.id, pull.head_sha)
    theirs = [row for row in rows if _obeys_aliases(project, row.system)]
    ours = [row for row in rows if row not in theirs and row.outcome is not Outcome.PASSED]
    return bool(theirs or unread) and not ours


def attempt_meant(given: CommandContext, run: Run) -> int | None:
    """If we may have obeyed the command and forgotten, return the attempt that it was about."""
    if not (given.in_doubt and run.is_rerun and given.at < run.started_at <= clock.horizon()):
        return None
    earlier = [job for job in run.jobs if job.attempt < run.attempt]
    seen = (job.attempt for job in earlier if job.started_at and job.started_at <= given.at)
    return max(seen, default=min((job.attempt for job in earlier), default=run.attempt - 1))


def _obeys_aliases(project: Project, system: str) -> bool:
    return system in project.ctx.systems and project.ctx.systems[system].obeys_aliases


async def _refs(given: CommandContext, command: Rerun) -> list[RunRef]:
    if given.run:
        return [given.run]
    if given.pull:
        refs = await _refs_of_pull(given, given.pull, command)
        return [r for r in refs if not (command.alias and _obeys_aliases(given.project, r.system))]
    bugs = await given.tracked_bugs()
    async with given.project.db.read() as session:
        for bug in bugs:
            for seen in await sightings.on_tracked_branches(session, bug.repo_id, bug.fingerprint):
                return [(await session.get_one(RunRow, seen.run)).run.ref]
    raise DeclinedError("This issue has no run of a tracked branch. Ask on a pull request instead.")


async def _refs_of_pull(given: CommandContext, pull: Pull, command: Rerun) -> list[RunRef]:
    """Find each workflow's latest run on the head. GitHub is asked too, in case of lost events."""
    if pull.state is not PullState.OPEN:
        raise DeclinedError("Nothing was rerun: the pull request is closed.")
    project = given.project
    await store_pull(project, pull)
    async with project.db.read() as session:
        rows = await runs.runs_of_pull(session, project.repo.id, pull)
    known = {row.run.ref: row.run for row in rows if row.run.trigger is not Trigger.MERGE_QUEUE}
    with suppress(NotFoundError):
        for run in await runs_of_commit(project.github, pull.head_sha):
            is_its_own = run.trigger is Trigger.PULL and run.pull in (None, pull.number)
            if run.ref in known or is_its_own:
                known[run.ref] = run
    latest = {
        (run.ref.system, run.workflow_key, run.trigger): run
        for run in sorted(known.values(), key=lambda run: _created_at(run, rows))
        if run.outcome is not Outcome.SKIPPED and project.watches(run)
    }
    if not latest:
        raise DeclinedError("Nothing was rerun: no run is known for ", commit(pull.head_sha), ".")
    only_failed = command.scope is RerunScope.FAILED
    return [
        run.ref
        for run in latest.values()
        if not (only_failed and run.outcome is Outcome.PASSED) or attempt_meant(given, run)
    ]


def _created_at(run: Run, rows: Sequence[RunRow]) -> datetime:
    stored = next((row.created_at for row in rows if row.run.ref == run.ref), None)
    return clock.trusted(run.created_at, otherwise=stored)


async def _fetch(project: Project, refs: Sequence[RunRef]) -> tuple[list[FetchedRun], list[Work]]:
    found, work = [], []
    for ref in refs:
        system = project.ctx.systems.get(ref.system)
        with suppress(NotFoundError):
            if system and (run := await system.fetch(project.repo, ref)):
                work += await record_run(project, run)
                async with project.db.read() as session:
                    if row := await runs.find_run(session, project.repo.id, ref.system, run.id):
                        found.append(FetchedRun(row, run))
    if refs and not found:
        raise DeclinedError("Nothing was rerun: that run is gone, or is not one that we watch.")
    return found, work
