"""A short, seeded fault run. `benchmarks/faults` has the long one."""

import sys

import pytest

from benchmarks.faults.postgres import programs
from benchmarks.faults.run import Plan, fault_run
from tests.support.databases import KINDS


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
@pytest.mark.parametrize("database", KINDS)
async def test_nothing_is_lost_or_done_twice(database, tmp_path):
    if database == "postgresql" and not programs():
        pytest.skip("it restarts a PostgreSQL of its own, and none is installed")
    plan = Plan(
        database=database,
        pulls=5,
        repos=1,
        kills=int(database == "sqlite"),
        outages=(1,),
        full_seconds=0,
        proxy_down_seconds=0.5,
        backup_age=3,
        chaos=0.02,
        hang=1,
        mount=False,
    )
    report = await fault_run(plan, tmp_path)
    assert (report.lost, report.doubled, report.problems) == ([], [], [])
    assert (report.figures["reruns"], report.figures["issues"]) == (3, 2)
    assert report.figures["comments"] >= 4
    assert report.figures["of them after a write that creates"] >= 3
