"""Drive pull requests through real `serve` processes while everything around them breaks.

    python -m benchmarks.faults sqlite|postgresql [--pulls N] [--seed N] [--logs FOLDER]

SQLite has one server; PostgreSQL has three, and one is killed for good. Everything runs on
loopback, behind a proxy and with a clock that is two minutes fast. As root, the database lies on a
small tmpfs that the run fills; else a limit on the size of SQLite's files stands in. Exits 1 if
anything was lost or done twice.
"""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.faults.run import Plan, fault_run

SHOWN = 20


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("database", choices=["sqlite", "postgresql"])
    parser.add_argument("--pulls", type=int, default=Plan.pulls)
    parser.add_argument("--kills", type=int, default=Plan.kills)
    parser.add_argument("--seed", type=int, default=Plan.seed)
    parser.add_argument("--logs", type=Path, help="keep the servers' logs in this folder")
    options = parser.parse_args()
    plan = Plan(
        database=options.database, pulls=options.pulls, kills=options.kills, seed=options.seed
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.logs or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        report = asyncio.run(fault_run(plan, folder))
    for name, figure in report.figures.items():
        print(f"{name:<38}{figure:>8,}")
    findings = {"lost": report.lost, "done twice": report.doubled, "problems": report.problems}
    for name, found in findings.items():
        print(f"{name:<38}{len(found):>8,}", *found[:SHOWN], sep="\n  ")
    return int(any(findings.values()))


if __name__ == "__main__":
    sys.exit(main())
