"""Reads one job: its log, what its CI system notes beside the log, and its test reports."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus

from bot.ci.protocol import CISystem, CutShortError
from bot.logs.reader import read_log
from bot.models.errors import NotFoundError, RefusedError, UnavailableError
from bot.models.facts import LogState
from bot.models.findings import Kind, Reading
from bot.models.repos import Repo
from bot.models.runs import Job, JobNotes, Outcome, RunRef
from bot.models.signatures import CustomSignature
from bot.reading.child import Readers, no_log
from bot.reading.errors import ReadError
from bot.reading.readings import joined, with_unread

Chunks = AsyncIterator[bytes]

CHECKOUT_WITHIN = 2**20  # This many bytes leave room for pulling an image and fetching every tag.


@dataclass(frozen=True)
class JobReading:
    log: LogState
    reading: Reading
    failed: bool
    """True also for a job that is listed as cancelled because it timed out or lost its runner."""
    error: Exception | None = None
    """Why the log is unavailable or unreadable, or its reports are not there yet."""


@dataclass(frozen=True)
class JobReader:
    system: CISystem
    readers: Readers
    repo: Repo
    ref: RunRef
    signatures: Sequence[CustomSignature]

    async def read(
        self,
        job: Job,
        *,
        skip_cancelled: bool = False,
        wait_for_log: bool = False,
        watch: Callable[[Chunks], Chunks] = lambda chunks: chunks,
    ) -> JobReading:
        """Read a job that has ended, passing its log through `watch`. Only a rate limit raises.

        With `wait_for_log`, a log that is missing but may still come counts as unavailable.
        """
        notes = JobNotes(failed=job.outcome is Outcome.FAILED)
        try:
            if job.outcome is not Outcome.PASSED:
                noted = await self.system.notes(self.repo, self.ref, job)
                notes = replace(noted, failed=notes.failed or noted.failed)
            if skip_cancelled and job.outcome is Outcome.CANCELLED and not notes.failed:
                return JobReading(LogState.SKIPPED, Reading(), failed=False)
            chunks = watch(self.system.log(self.repo, self.ref, job))
            return await self._read(job, notes, chunks, wait_for_log)
        except (RefusedError, UnavailableError, ReadError) as error:
            log = LogState.UNREADABLE if isinstance(error, ReadError) else LogState.UNAVAILABLE
            reading = without_log(str(error), failed=notes.failed)
            return JobReading(log, reading, notes.failed, error)

    async def checkout(self, job: Job) -> str | None:
        """Return the commit that a job checked out, reading only the start of its log."""
        head = _first_bytes(self.system.log(self.repo, self.ref, job), CHECKOUT_WITHIN)
        return (await self.readers.read(head, failed=False)).commit

    async def _read(self, job: Job, notes: JobNotes, chunks: Chunks, wait: bool) -> JobReading:
        # A job that was only cancelled may have failed by then or not, so its log decides.
        failed = notes.failed or (None if job.outcome is Outcome.CANCELLED else False)
        read = partial(self.readers.read, failed=failed, trailer=notes.lines)
        unread: list[str] = []
        chunks = _until_cut(chunks, unread)
        try:
            log, reading = LogState.READ, await read(chunks, signatures=self.signatures)
        except NotFoundError as error:
            log, reading = LogState.MISSING, await read(no_log())
            # If the notes explain the failure, as they do for a lost runner, no log will come.
            if wait and error.status != HTTPStatus.GONE and not is_explained(reading):
                raise UnavailableError("The job's log is not there yet") from None
        late = None
        if notes.failed and not is_explained(reading):
            reading, late = await self._with_reports(job, reading)
        reading = replace(reading, ends_early=reading.ends_early or notes.cut_short)
        reading = with_unread(reading, *unread) if unread else reading
        return JobReading(log, reading, notes.failed, late)

    async def _with_reports(self, job: Job, reading: Reading) -> tuple[Reading, Exception | None]:
        """Replace `unknown` with the causes that the job's test reports name.

        Also return why some reports could not be had, if they may be later.
        """
        unread: list[str] = []
        reports: list[Reading] = []
        late = None
        try:
            async for chunks in self.system.reports(self.repo, self.ref, job):
                try:
                    report = await self.readers.read_report(chunks, signatures=self.signatures)
                except (ReadError, RefusedError):
                    unread = ["One of the job's test reports could not be read."]
                    continue
                if is_explained(report):
                    reports.append(report)
        except (RefusedError, UnavailableError) as error:
            unread, late = [str(error)], error if isinstance(error, UnavailableError) else None
        if not reports:
            return reading, late
        report = joined(reports) if reports[1:] else reports[0]
        reading = replace(
            reading,
            findings=report.findings,
            tests=report.tests or reading.tests,
            passed=reading.passed | report.passed,
            did_work=True,
        )
        unread += report.notes if report.read_in_part else ()
        return with_unread(reading, *unread) if unread else reading, late


async def _until_cut(chunks: Chunks, unread: list[str]) -> Chunks:
    """Pass on a log. If the CI system shows only a part, add its reason to `unread`."""
    try:
        async for chunk in chunks:
            yield chunk
    except CutShortError as error:
        unread.append(str(error))
    finally:
        if isinstance(chunks, AsyncGenerator):
            await chunks.aclose()


async def _first_bytes(chunks: Chunks, size: int) -> Chunks:
    async for chunk in chunks:
        yield chunk
        if (size := size - len(chunk)) <= 0:
            break
    if isinstance(chunks, AsyncGenerator):
        await chunks.aclose()


def without_log(*notes: str, failed: bool = True) -> Reading:
    """Give what can be said of a job when there is nothing to read."""
    return replace(read_log((), failed=failed), notes=notes, ends_early=False)


def is_explained(reading: Reading) -> bool:
    return any(cause.kind is not Kind.UNKNOWN for cause in reading.causes)
