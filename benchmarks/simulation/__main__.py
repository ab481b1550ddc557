"""Play a project's CI under Warpwatch, beside "never rerun" and "always rerun once".

    python -m benchmarks.simulation [--scenario NAME] [--seeds N ...] [--days N] [--jobs N]

The constants of project.py, changes.py, faults.py and world.py are what is assumed, and scoring.py
defines each figure. Tune on seeds not in HELD_BACK. Exits 1 if the standard scenario, over all the
seeds together, misses a goal.
"""

import argparse
import asyncio
import gc
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from benchmarks.simulation.changes import DAYS
from benchmarks.simulation.results import WARPWATCH, Scores, compare, goals, pooled, table
from benchmarks.simulation.world import SCENARIOS, World

HELD_BACK = [501, 502, 503, 504, 505]


def play(seed: int, *, scenario: str, days: int) -> Scores:
    gc.set_threshold(100_000)  # or the collector walks the whole season's record again and again
    scores = asyncio.run(compare(World(seed, SCENARIOS[scenario], days=days)))
    print(f"seed {seed}: {scores[WARPWATCH]}", file=sys.stderr, flush=True)
    return scores


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--scenario", choices=SCENARIOS, default="standard")
    parser.add_argument("--seeds", type=int, nargs="+", default=HELD_BACK, metavar="N")
    parser.add_argument("--days", type=int, choices=range(1, DAYS + 1), default=25, metavar="N")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="seeds to play at once")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    play_seed = partial(play, scenario=args.scenario, days=args.days)
    if args.jobs == 1:  # A profiler sees only this process.
        scores = pooled(list(map(play_seed, args.seeds)))
    else:
        with ProcessPoolExecutor(args.jobs) as pool:
            scores = pooled(list(pool.map(play_seed, args.seeds)))
    print(table(scores))
    if args.scenario != "standard":
        return 0
    results = goals(scores)
    print("", *(f"{'met' if met else 'MISSED'}: {goal}" for goal, met in results.items()), sep="\n")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
