"""What an experiment on the hardware found."""

from dataclasses import dataclass
from enum import StrEnum

from bot.models.findings import Finding


class Stop(StrEnum):
    """Why an experiment ended before it had finished."""

    TIME = "time"
    SIGNAL = "signal"


@dataclass(frozen=True, kw_only=True)
class LabResult:
    """What every experiment reports. Each has a subclass, with its own outcomes."""

    outcome: StrEnum
    fingerprint: str | None = None
    test: str | None = None
    finding: Finding | None = None
    """The failure as it was first seen."""
    runs: int = 0
    failures: int = 0
    stopped: Stop | None = None
    notes: tuple[str, ...] = ()
    """Sentences that tell people what is in doubt, or was not tried."""


class Reproducibility(StrEnum):
    STEADY = "steady"
    FLAKY = "flaky"
    ORDER_DEPENDENT = "order-dependent"
    NOT_REPRODUCED = "not-reproduced"


@dataclass(frozen=True, kw_only=True)
class ReproduceResult(LabResult):
    """`runs` and `failures` count the runs of `command`, but for those that failed another way."""

    outcome: Reproducibility
    command: str | None = None
    """The shortest shell line that was seen to fail."""
    after: tuple[str, ...] = ()
    """The tests that must run first, in their order."""
    seed: int | None = None
    findings: tuple[Finding, ...] = ()
    """What the sanitizers add."""
    sanitizers: tuple[str, ...] = ()
    """The tools that ran and checked something."""
