"""The retry policy: how often failed work is tried again, and after how long."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from bot.ci.job_reader import JobReading
from bot.models.errors import RefusedError, ThrottledError, TooSlowError, UnavailableError

T = TypeVar("T")

BACKOFF = (1, 2, 3, 5, 8, 15, 30, 60, 120, 300, 600, 900)  # Seconds before each retry.
RETRIES_AFTER_A_REFUSAL = 1
RETRIES_AFTER_A_BUG = 2  # An error of ours may have been a race, but hardly three times.
SHORT_RETRIES = 5  # These take 19 s, so that a verdict does not wait long for a server.
# Seconds before each request for a log whose job was judged without it: 34 minutes in all.
LATE_LOG_WAITS = (15, 30, 45, 60, 120, 240, 600, 900)
LATE_JOB_LIST_RETRIES = 2  # Just after a run ends, its jobs can still be listed as running.
RETRIES_FOR_A_PERSON = 2  # These take three seconds, so that a wrong address is soon reported.
# A command or a pass waits at most this long without progress. It outlasts a secondary rate limit.
PATIENCE_SECONDS = 90


def in_minutes(*waits: int) -> tuple[timedelta, ...]:
    return tuple(timedelta(minutes=wait) for wait in waits)


def retry_delay(error: Exception, tries: int) -> float | None:
    """Give the seconds until work that raised `error` is tried again, or None to give up."""
    if isinstance(error, UnavailableError):
        limit = len(BACKOFF)
    else:
        limit = RETRIES_AFTER_A_REFUSAL if isinstance(error, RefusedError) else RETRIES_AFTER_A_BUG
    return BACKOFF[tries] if tries < limit else None


def retry_briefly(error: Exception | None, tries: int) -> None:
    """Raise a temporary `error` on the first few tries. After that, let the caller carry on."""
    if isinstance(error, UnavailableError) and tries < SHORT_RETRIES:
        raise error


def retry_job_briefly(read: JobReading, tries: int, *, wait_for_log: bool = True) -> None:
    """Raise on the first few tries if a job's log was out of reach, or is not there yet."""
    if isinstance(read.error, TooSlowError):  # The verdict has waited long enough.
        return
    retry_briefly(read.error, tries)
    if wait_for_log and read.is_late:
        retry_briefly(UnavailableError("The job's log is not there yet"), tries)


def late_log_wait(read: JobReading, asks: int) -> float | None:
    """Give the seconds until a job that was judged is read again, or None to leave it so."""
    return LATE_LOG_WAITS[asks] if read.may_improve and asks < len(LATE_LOG_WAITS) else None


async def twice(call: Callable[[], Awaitable[T]]) -> T:
    """Call again at once after a failure that may be chance, where nothing can wait for a retry."""
    try:
        return await call()
    except UnavailableError:
        return await call()


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Outlast a hiccup or a short rate limit, in a command that has no queue to retry for it."""
    for pause in BACKOFF[:RETRIES_FOR_A_PERSON]:
        try:
            return await call()
        except ThrottledError as error:
            if error.seconds > PATIENCE_SECONDS:
                raise
            await asyncio.sleep(error.seconds)
        except UnavailableError:
            await asyncio.sleep(pause)
    return await call()
