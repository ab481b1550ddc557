"""Play a project's CI under Warpwatch, beside "never rerun" and "always rerun once".

    python -m benchmarks.simulation [--scenario NAME] [--seeds N ...] [--days N]

world.py and faults.py hold what is assumed, and scoring.py defines each figure. Tune on seeds
not in HELD_BACK. Exits 1 if the standard scenario, over all the seeds together, misses a goal.
"""

import argparse
import asyncio
import gc
import sys

from benchmarks.simulation.results import WARPWATCH, compare, goals, pooled, table
from benchmarks.simulation.world import DAYS, SCENARIOS, World

HELD_BACK = [111, 113, 114, 115, 116]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scenario", choices=SCENARIOS, default="standard")
    parser.add_argument("--seeds", type=int, nargs="+", default=HELD_BACK, metavar="N")
    parser.add_argument("--days", type=int, choices=range(1, DAYS + 1), default=DAYS, metavar="N")
    args = parser.parse_args()
    played = []
    gc.set_threshold(100_000)  # or the collector walks the whole season's record again and again
    for seed in args.seeds:
        played.append(asyncio.run(compare(World(seed, SCENARIOS[args.scenario], days=args.days))))
        print(f"seed {seed}: {played[-1][WARPWATCH]}", file=sys.stderr, flush=True)
    scores = pooled(played)
    print(table(scores))
    if args.scenario != "standard":
        return 0
    results = goals(scores)
    print("", *(f"{'met' if met else 'MISSED'}: {goal}" for goal, met in results.items()), sep="\n")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
