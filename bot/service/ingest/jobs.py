"""Reading one job's log into history."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus

from bot.ci.protocol import CISystem
from bot.history import readings
from bot.history.tables import JobRow
from bot.logs.reader import read_log
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.facts import LogState, PassedTests
from bot.models.findings import Kind, Reading
from bot.models.runs import JobNotes, Outcome
from bot.reading.child import no_log
from bot.reading.errors import ReadError
from bot.service.context import Context, Project
from bot.service.work import SHORT_RETRIES, ProcessResults, ReadJob, Work

# A log can be missing for a moment after its job ends. If the job's notes already explain the
# failure, as they do for a lost runner, it will probably never come.
_TRIES_FOR_A_MISSING_LOG = 4


async def read_job(ctx: Context, work: ReadJob) -> list[Work]:
    project = await ctx.project(work.repo)
    async with ctx.db.read() as session:
        row = await session.get(JobRow, work.row)
    system = ctx.systems.get(work.ref.system)
    if row is None or system is None:
        return []
    if row.log is LogState.WANTED:
        await _read(project, system, work)
    return [ProcessResults(repo=work.repo, run=work.run)]


def unexplained(*notes: str, failed: bool = True) -> Reading:
    """What can be said of a job when there is nothing to read."""
    return replace(read_log((), failed=failed), notes=notes, ends_early=False)


async def _read(project: Project, system: CISystem, work: ReadJob) -> None:
    job = work.job
    failed = job.outcome is Outcome.FAILED
    try:
        notes = JobNotes()
        if job.outcome is not Outcome.PASSED:
            notes = await system.notes(project.repo, work.ref, job)
        failed |= notes.failed
        if job.outcome is Outcome.CANCELLED and not failed:
            state, reading = LogState.SKIPPED, Reading()
        else:
            state, reading = await _read_log(project, system, work, replace(notes, failed=failed))
    except (RefusedError, UnavailableError) as error:
        if isinstance(error, UnavailableError) and work.tries < SHORT_RETRIES:
            raise
        state, reading = LogState.UNAVAILABLE, unexplained(str(error), failed=failed)
    except ReadError as error:
        state, reading = LogState.UNREADABLE, unexplained(str(error), failed=failed)
    passed = await asyncio.to_thread(PassedTests.of, reading.passed)
    async with project.db.write(lock=project.lock) as session:
        await readings.save_reading(
            session, work.row, reading, log=state, failed=failed, passed=passed
        )


async def _read_log(
    project: Project, system: CISystem, work: ReadJob, notes: JobNotes
) -> tuple[LogState, Reading]:
    chunks = system.log(project.repo, work.ref, work.job)
    try:
        reading = await project.ctx.readers.read(
            chunks, signatures=project.config.signatures, failed=notes.failed, trailer=notes.lines
        )
        state = LogState.READ
    except NotFoundError as error:
        reading = await project.ctx.readers.read(no_log(), failed=notes.failed, trailer=notes.lines)
        state = LogState.MISSING
        may_come = error.status != HTTPStatus.GONE and not _is_explained(reading)
        if may_come and work.tries < _TRIES_FOR_A_MISSING_LOG:
            raise UnavailableError("The job's log is not there yet") from None
    if notes.failed and not _is_explained(reading):
        reading = await _with_reports(project, system, work, reading)
    return state, replace(reading, ends_early=reading.ends_early or notes.cut_short)


async def _with_reports(
    project: Project, system: CISystem, work: ReadJob, reading: Reading
) -> Reading:
    """The first of the job's test or sanitizer reports that names a cause replaces `unknown`."""
    async for chunks in system.reports(project.repo, work.ref, work.job):
        with suppress(ReadError, RefusedError):
            report = await project.ctx.readers.read_report(
                chunks, signatures=project.config.signatures
            )
            if _is_explained(report):
                return replace(
                    reading,
                    findings=report.findings,
                    tests=report.tests or reading.tests,
                    passed=reading.passed | report.passed,
                    did_work=True,
                )
    return reading


def _is_explained(reading: Reading) -> bool:
    return any(cause.kind is not Kind.UNKNOWN for cause in reading.causes)
