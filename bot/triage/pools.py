"""When a runner or a pool of runners is sick."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile

SICK_AFTER = 3  # machine faults in a row; at a 1% fault rate, chance gives this once in a million


@dataclass(frozen=True, kw_only=True)
class Shift:
    """One job that a machine ran."""

    at: datetime
    change: str
    """The pull request or, off one, the commit."""
    fault: bool
    repo: int
    url: str


def streak(shifts: Iterable[Shift]) -> list[Shift]:
    """The machine faults that `shifts` begins with."""
    return list(takewhile(lambda shift: shift.fault, shifts))


def is_sick(faults: Sequence[Shift]) -> bool:
    """Pushes to one pull request count as one change: it may be what kills the machines."""
    return len(faults) >= SICK_AFTER and len({fault.change for fault in faults}) >= 2
