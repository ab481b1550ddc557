"""The statistics of a failure's rate."""

import math

WILSON_Z = 1.96  # This gives 95% confidence.


def interval(failures: int, runs: int) -> tuple[float, float]:
    """Give the lowest and highest rate that these counts allow, by Wilson's score interval."""
    if not runs:
        return 0.0, 1.0
    share, z2 = failures / runs, WILSON_Z**2
    middle = share + z2 / (2 * runs)
    spread = WILSON_Z * math.sqrt(share * (1 - share) / runs + z2 / (4 * runs**2))
    low, high = (middle - spread) / (1 + z2 / runs), (middle + spread) / (1 + z2 / runs)
    return low if failures else 0.0, high if failures < runs else 1.0


def runs_to_see(rate: float, *, miss: float) -> int:
    """Count the runs that all pass with a chance below `miss`, if each fails at this rate."""
    return 1 if rate >= 1 else math.floor(math.log(miss) / math.log1p(-rate)) + 1


def rarest_seen(runs: int, *, miss: float) -> float:
    """Give the lowest rate at which so many runs all pass with a chance of at most `miss`."""
    return 1 - math.pow(miss, 1 / runs)
