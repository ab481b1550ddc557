"""What `warpwatch run` makes of one job's failures."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from benchmarks.simulation.faults import Fault
from benchmarks.simulation.world import Strike
from bot.lab.quarantine.ledger import MAX_RETRIES
from bot.models.findings import Finding, Kind
from bot.models.quarantine import Quarantined

RETRY_MINUTES = 1  # A fresh process loads its libraries, takes the GPU and runs one test.
UNRUN_SHARE = 0.5  # A process dies halfway on average, so this share of the job is left to run.
END_THEIR_PROCESS = (Kind.CRASH, Kind.TIMEOUT)

Draw = Callable[[Fault, str, int], float]
"""Gives a random number for a fault, a test and the number of a retry."""


@dataclass(frozen=True)
class Retried:
    """A job in which a quarantined failure showed."""

    strike: Strike
    """Its causes say which of them were forgiven."""
    hours: float
    all_ran: bool

    @property
    def passes(self) -> bool:
        return all(cause.forgiven for cause in self.strike.causes)


def retry(
    strike: Strike, listed: Iterable[Quarantined], draw: Draw, *, job_hours: float
) -> Retried | None:
    """Return None if nothing that the job shows is quarantined, so that its result stands."""
    is_steady = {each.fingerprint: each.steady for each in listed}
    if not any(cause.fingerprint in is_steady for cause in strike.causes):
        return None
    causes, retries = [], 0
    for cause in strike.causes:
        if cause.fingerprint not in is_steady:
            causes.append(cause)
        elif is_steady[cause.fingerprint]:
            causes.append(replace(cause, forgiven=True))
        else:
            passed, tries = _retry_each_test(cause, strike.faults, draw)
            causes.append(replace(cause, forgiven=passed, passed_on_retry=passed))
            retries += tries
    stops = [each.fingerprint in is_steady for each in causes if each.kind in END_THEIR_PROCESS]
    hours = retries * RETRY_MINUTES / 60 + any(stops) * UNRUN_SHARE * job_hours
    return Retried(replace(strike, causes=tuple(causes)), hours, all_ran=all(stops))


def _retry_each_test(cause: Finding, faults: Iterable[Fault], draw: Draw) -> tuple[bool, int]:
    """Say whether every test passed, and count the retries. The first that never does ends them."""
    sharing = [fault for fault in faults if cause.fingerprint in fault.fingerprints]
    retries = 0
    for test in cause.failed_tests:
        its_own = [f for f in sharing if any(test in each.failed_tests for each in f.findings)]
        for number in range(1, MAX_RETRIES + 1):
            retries += 1
            if all(draw(fault, test, number) >= fault.rate for fault in its_own):
                break
        else:
            return False, retries
    return True, retries
