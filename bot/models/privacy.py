"""Whose logs may be hidden from a visitor to a public repository.

A value's `private_to` is the CI system whose private log it came from, or None if that log is as
public as its repository. A `withheld` set names the systems whose private logs may not be quoted.
"""

from collections.abc import Iterable

from bot.models.facts import JobAttempt
from bot.models.runs import Run

SYSTEMS_WITH_PRIVATE_LOGS = frozenset({"jenkins", "buildkite"})
"""GitHub Actions is not among them, since its logs are as public as their repository."""


def private_to(run: Run) -> str | None:
    """Return the run's CI system, unless the run itself shows that its logs are public."""
    system = run.ref.system
    return system if system in SYSTEMS_WITH_PRIVATE_LOGS and not run.has_public_logs else None


def any_private_to(jobs: Iterable[JobAttempt]) -> str | None:
    return next((job.private_to for job in jobs if job.private_to), None)
