"""When a runner or a pool of runners is sick."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from bot.models.machines import RunnerJob

SICK_AFTER = 3  # machine faults in a row; at a 1% fault rate, chance gives this once in a million


def streak(shifts: Iterable[RunnerJob]) -> list[RunnerJob]:
    """The machine faults that `shifts` begins with."""
    return list(takewhile(lambda shift: shift.fault, shifts))


def is_sick(faults: Sequence[RunnerJob]) -> bool:
    """Pushes to one pull request count as one change: it may be what kills the machines."""
    return len(faults) >= SICK_AFTER and len({fault.change for fault in faults}) >= 2
