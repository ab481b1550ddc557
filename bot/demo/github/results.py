"""The ways in which a job can end."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, Unpack

Log = str | bytes | Path | Callable[[], Iterable[bytes]]
"""What a job printed. A function is called for each download, so its log can be of any size."""

_EXIT = "Process completed with exit code 1."
_CANCELLED = "The operation was canceled."
_NOT_ACQUIRED = (
    "The job was not acquired by Runner of type self-hosted even after multiple attempts"
)


class Options(TypedDict, total=False):
    runner: str
    labels: Sequence[str]
    minutes: float
    artifacts: Mapping[str, Mapping[str, str | bytes]]
    needs: Sequence[str]
    continue_on_error: bool
    checkout: str
    hide_checkout: bool
    raw: bool
    log_delay: int
    log_trickles: int
    later_steps: Mapping[str, str]


@dataclass(frozen=True)
class Result:
    conclusion: str
    log: Log | None = field(repr=False)
    """The job's output, or None if storage has no log for it."""
    error: str | None = None
    """The error that the runner adds at the end of the log, and as an annotation."""
    annotations: tuple[str, ...] = ()
    steps_finished: bool = True
    acquired: bool = True
    """A runner took the job. If none did, the job has no runner and no steps."""
    runner: str | None = None
    """The runner's name. By default, each job gets a new runner."""
    labels: Sequence[str] = ("self-hosted", "gpu")
    minutes: float = 0
    """The job's minimum duration. The clock moves forward to the job's end."""
    artifacts: Mapping[str, Mapping[str, str | bytes]] = field(default_factory=dict, repr=False)
    """Each artifact's name, and the files in it."""
    needs: Sequence[str] = ()
    """The jobs that must end before this one starts. It is rerun whenever one of them is."""
    continue_on_error: bool = False
    """The job's failure does not fail its run."""
    checkout: str | None = None
    """A commit for the log's checkout step to show, in place of the one that the run tests."""
    hide_checkout: bool = False
    """Leave the checkout step out of the log."""
    raw: bool = False
    """Serve the log as it is, without the runner's timestamps and steps."""
    log_delay: int = 0
    """The number of requests for the log that get a 404 before it is served."""
    log_trickles: int = 0
    """The number of downloads of the log that trickle, at `Storage.trickle_rate`."""
    later_steps: Mapping[str, str] = field(default_factory=dict)
    """The steps after the job's main one, each with its conclusion."""


def passed(log: Log | None = "", **options: Unpack[Options]) -> Result:
    return Result("success", log, **options)


def failed(log: Log | None = "", **options: Unpack[Options]) -> Result:
    return Result("failure", log, _EXIT, **options)


def lost(log: Log | None = None, **options: Unpack[Options]) -> Result:
    """Return the result of a job whose runner was lost, by default along with its log."""
    note = (
        "The self-hosted runner lost communication with the server. Verify the machine is running"
        " and has a healthy network connection."
    )
    return Result("failure", log, None, (note,), False, **options)


def not_acquired(
    note: str = _NOT_ACQUIRED, *, conclusion: str = "cancelled", **options: Unpack[Options]
) -> Result:
    """Return the result of a job that no runner took, which only its annotation explains."""
    return Result(conclusion, None, None, (note,), acquired=False, **options)


def timed_out(log: Log | None = "", **options: Unpack[Options]) -> Result:
    """Return the result of a job that ran past `timeout-minutes`. GitHub calls it cancelled."""
    note = "The job has exceeded the maximum execution time of 1h0m0s"
    return Result("cancelled", log, _CANCELLED, (note,), **options)


def cancelled(log: Log | None = "", *, by: str | None = None, **options: Unpack[Options]) -> Result:
    """Return the result of a job cancelled by the matrix's fail-fast rule, or `by` a person."""
    fail_fast = 'The strategy configuration was canceled because "test._1" failed'
    note = f"The run was canceled by @{by}." if by else fail_fast
    return Result("cancelled", log, _CANCELLED, (note,), **options)


def skipped() -> Result:
    return Result("skipped", None)
