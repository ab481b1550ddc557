"""The ways in which a job can end."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict, Unpack

Log = str | bytes | Path | Callable[[], Iterable[bytes]]
"""What a job printed. A function makes it anew for each download, so it can be of any size."""

_EXIT = "Process completed with exit code 1."
_CANCELLED = "The operation was canceled."


class Options(TypedDict, total=False):
    runner: str
    labels: Sequence[str]
    minutes: float
    artifacts: Mapping[str, Mapping[str, str | bytes]]
    checkout: str
    raw: bool
    log_delay: int


@dataclass(frozen=True)
class Result:
    conclusion: str
    log: Log | None = field(repr=False)
    """None if storage has none."""
    error: str | None = None
    """The runner's last word in the log, and an annotation."""
    annotations: tuple[str, ...] = ()
    steps_finished: bool = True
    runner: str | None = None
    """By default a new one for each job."""
    labels: Sequence[str] = ("self-hosted", "gpu")
    minutes: float = 0
    """The least time that it takes; the clock moves on to its end."""
    artifacts: Mapping[str, Mapping[str, str | bytes]] = field(default_factory=dict, repr=False)
    """Each artifact's name, and the files in it."""
    checkout: str | None = None
    """A commit for the log to show in a checkout step."""
    raw: bool = False
    """Serve the log as it is, without the runner's time stamps and steps."""
    log_delay: int = 0
    """So many requests for the log get a 404 first."""


def passed(log: Log | None = "", **options: Unpack[Options]) -> Result:
    return Result("success", log, **options)


def failed(log: Log | None = "", **options: Unpack[Options]) -> Result:
    return Result("failure", log, _EXIT, **options)


def lost(log: Log | None = None, **options: Unpack[Options]) -> Result:
    """The runner went away, and usually its log with it."""
    note = (
        "The self-hosted runner lost communication with the server. Verify the machine is running"
        " and has a healthy network connection."
    )
    return Result("failure", log, None, (note,), False, **options)


def timed_out(log: Log | None = "", **options: Unpack[Options]) -> Result:
    """GitHub lists a job that ran past `timeout-minutes` as cancelled."""
    note = "The job has exceeded the maximum execution time of 1h0m0s"
    return Result("cancelled", log, _CANCELLED, (note,), **options)


def cancelled(log: Log | None = "", *, by: str | None = None, **options: Unpack[Options]) -> Result:
    """By the matrix's fail-fast rule, or `by` a person."""
    fail_fast = 'The strategy configuration was canceled because "test._1" failed'
    note = f"The run was canceled by @{by}." if by else fail_fast
    return Result("cancelled", log, _CANCELLED, (note,), **options)


def skipped() -> Result:
    return Result("skipped", None)
