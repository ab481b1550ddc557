"""The retry policy: how often failed work is tried again, and after how long."""

from bot.models.errors import RefusedError, UnavailableError

BACKOFF = (1, 2, 3, 5, 8, 15, 30, 60, 120, 300, 600, 900)  # Seconds before each retry.
RETRIES_AFTER_A_REFUSAL = 1
RETRIES_AFTER_A_BUG = 2  # An error of ours may have been a race, but hardly three times.
SHORT_RETRIES = 5  # These take 19 s, so that a verdict does not wait long for a server.
LATE_LOG_RETRIES = 4  # A log can be missing for a moment after its job ends.
LATE_JOB_LIST_RETRIES = 2  # Just after a run ends, its jobs can still be listed as running.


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
