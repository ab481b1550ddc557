"""When a runner or a pool of runners is sick."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from bot.models.machines import RunnerJob

SICK_AFTER = 3  # At a 1% fault rate, chance gives this many faults in a row once in a million.


def streak(jobs: Iterable[RunnerJob]) -> list[RunnerJob]:
    """Return the unbroken series of machine faults that `jobs` begins with."""
    return list(takewhile(lambda job: job.fault, jobs))


def is_sick(faults: Sequence[RunnerJob]) -> bool:
    """Say whether a streak of faults shows the machines to be sick.

    It must span two changes, since a single pull request may itself be killing the machines.
    """
    return len(faults) >= SICK_AFTER and len({fault.change for fault in faults}) >= 2


def onset(faults: Sequence[RunnerJob]) -> Sequence[RunnerJob]:
    """Return the faults that first showed a streak to be sick, however late it is looked at."""
    beginnings = (faults[start:] for start in reversed(range(len(faults))))
    return next(filter(is_sick, beginnings), ())
