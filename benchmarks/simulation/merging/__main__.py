"""Play a project's CI with the Warpwatch check required, and known flakes quarantined.

    python -m benchmarks.simulation.merging [--seeds N ...] [--days N]

The world is the standard one of benchmarks.simulation. The constants of policy.py and retries.py
are what is assumed besides, and scoring.py defines each figure. Tune on seeds not in HELD_BACK.
Exits 1 if all the seeds together miss a goal.
"""

import argparse
import asyncio
import gc
import sys

from benchmarks.simulation.changes import DAYS
from benchmarks.simulation.merging.results import goals, measure, pooled, table
from benchmarks.simulation.world import SCENARIOS, World

HELD_BACK = [601, 602]


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=HELD_BACK, metavar="N")
    parser.add_argument("--days", type=int, choices=range(1, DAYS + 1), default=15, metavar="N")
    args = parser.parse_args()
    gc.set_threshold(100_000)  # Otherwise the collector walks the whole record again and again.
    scores = []
    for seed in args.seeds:
        scores.append(asyncio.run(measure(World(seed, SCENARIOS["standard"], days=args.days))))
        print(f"seed {seed}:", table(scores[-1]), sep="\n", file=sys.stderr, flush=True)
    total = pooled(scores)
    results = goals(total)
    print(table(total))
    print("", *(f"{'met' if met else 'MISSED'}: {goal}" for goal, met in results.items()), sep="\n")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
