"""Reads one job: its log, what its CI system notes beside the log, and its test reports."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus

from bot.ci.held_log import HeldLog
from bot.ci.protocol import CISystem, CutShortError
from bot.http import Pace, paced, within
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

# Other logs and a verdict wait for a hurried read. A healthy link is several times as fast as this.
HURRIED = Pace(bytes_per_second=128 * 1024, lag_seconds=10, total_seconds=40)
# Once this many of a run's logs have stalled, the rest get only this share of that lag. A large
# matrix would otherwise keep its repository's readers for a quarter of an hour.
MAX_STALLS, LAG_AFTER_STALLS = 4, 0.1


@dataclass(frozen=True)
class JobReading:
    log: LogState
    reading: Reading
    failed: bool
    """True also for a job that is listed as cancelled because it timed out or lost its runner."""
    error: Exception | None = None
    """Why the log could not be read, or why the notes or reports that it needs are missing."""
    is_late: bool = False
    """The log is missing, but may yet come."""

    @property
    def may_improve(self) -> bool:
        """Whether asking again may show more."""
        return self.is_late or isinstance(self.error, UnavailableError)


@dataclass(frozen=True)
class JobReader:
    system: CISystem
    readers: Readers
    repo: Repo
    ref: RunRef
    signatures: Sequence[CustomSignature]
    stalls: int = 0
    """How many of the run's jobs have lately been too slow to read in a hurry."""

    async def read(
        self,
        job: Job,
        *,
        skip_cancelled: bool = False,
        hurry: bool = False,
        watch: Callable[[Chunks], Chunks] = lambda chunks: chunks,
    ) -> JobReading:
        """Read a job that has ended, passing its log through `watch`. Only a rate limit raises.

        With `hurry`, a download that is slow or very large counts as unavailable.
        """
        share = LAG_AFTER_STALLS if self.stalls >= MAX_STALLS else 1
        pace = replace(HURRIED, lag_seconds=HURRIED.lag_seconds * share)
        seconds = pace.lag_seconds if hurry else None
        notes = JobNotes(failed=job.outcome is Outcome.FAILED)

        def download() -> Chunks:
            chunks = watch(self.system.log(self.repo, self.ref, job))
            return paced(chunks, pace) if hurry else chunks

        try:
            async with aclosing(HeldLog(download)) as log:
                # The notes cost a call, so they are fetched only if the log alone is not enough.
                if job.step_failed and await log.hold():
                    read = await self._read(job, notes, log.chunks())
                    if is_explained(read.reading) and not read.reading.ends_early:
                        return read
                notes, notes_error = await self._notes(job, seconds)
                is_cancelled = job.outcome is Outcome.CANCELLED and not notes.failed
                if skip_cancelled and is_cancelled and not notes_error:
                    return JobReading(LogState.SKIPPED, Reading(), failed=False)
                read = await self._read(job, notes, log.chunks())
        except (RefusedError, UnavailableError, ReadError) as error:
            state = LogState.UNREADABLE if isinstance(error, ReadError) else LogState.UNAVAILABLE
            reading = without_log(str(error), failed=notes.failed)
            return JobReading(state, reading, notes.failed, error)
        if is_cancelled and notes_error:
            return _without_notes(read, notes_error)
        if notes.failed and not is_explained(read.reading):
            read = await self._with_reports(job, read, seconds)
        if not any(cause.kind.is_about_the_code for cause in read.reading.causes):
            # The cause may be one that only the notes tell, so their absence counts.
            read = replace(read, error=read.error or notes_error)
        return read

    async def _notes(self, job: Job, seconds: float | None) -> tuple[JobNotes, Exception | None]:
        """Return a job's notes, or the reason why it must do without them."""
        if job.outcome is Outcome.PASSED:
            return JobNotes(), None
        failed = job.outcome is Outcome.FAILED
        try:
            async with within(seconds, "the job's annotations"):
                notes = await self.system.notes(self.repo, self.ref, job)
        except UnavailableError as error:
            return JobNotes(failed=failed, cut_short=job.cut_short), error
        return replace(notes, failed=failed or notes.failed), None

    async def _read(self, job: Job, notes: JobNotes, chunks: Chunks) -> JobReading:
        # A job that was only cancelled may have failed by then or not, so its log decides.
        failed = notes.failed or (None if job.outcome is Outcome.CANCELLED else False)
        read = partial(self.readers.read, failed=failed, trailer=notes.lines)
        unread: list[str] = []
        chunks = _until_cut(chunks, unread)
        try:
            reading = await read(chunks, signatures=self.signatures)
            log, is_late = LogState.READ, False
        except NotFoundError as error:
            reading = await read(no_log())
            # No log will come if the notes say that the runner was lost, or that there was none.
            had_no_runner = any(cause.kind.is_machine for cause in reading.causes)
            log, is_late = LogState.MISSING, error.status != HTTPStatus.GONE and not had_no_runner
        reading = replace(reading, ends_early=reading.ends_early or notes.cut_short)
        reading = with_unread(reading, *unread) if unread else reading
        return JobReading(log, reading, notes.failed, is_late=is_late)

    async def _with_reports(self, job: Job, read: JobReading, seconds: float | None) -> JobReading:
        try:
            async with within(seconds, "the job's test reports"):
                reading, late = await self._from_reports(job, read.reading)
        except UnavailableError as error:
            return replace(read, error=error)  # The cause stays unknown, which excuses nothing.
        return replace(read, reading=reading, error=late)

    async def _from_reports(self, job: Job, reading: Reading) -> tuple[Reading, Exception | None]:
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


def _without_notes(read: JobReading, error: Exception) -> JobReading:
    """Judge a cancelled job that may have timed out. It has failed if its log shows a fault."""
    if any(cause.kind.is_about_the_code for cause in read.reading.causes):
        return replace(read, failed=True, error=error)
    return JobReading(LogState.UNAVAILABLE, without_log(str(error), failed=False), False, error)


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


def without_log(*notes: str, failed: bool = True) -> Reading:
    """Give what can be said of a job when there is nothing to read."""
    return replace(read_log((), failed=failed), notes=notes, ends_early=False)


def is_explained(reading: Reading) -> bool:
    return any(cause.kind is not Kind.UNKNOWN for cause in reading.causes)
