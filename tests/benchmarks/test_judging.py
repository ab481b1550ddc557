"""The judging benchmark, on a small history."""

from contextlib import aclosing

import pytest
import sqlalchemy as sa

from benchmarks import judging
from benchmarks.bulk_history import JOBS, load_history
from bot.history.database import Database
from bot.history.schema import migrate
from bot.history.tables import AssessmentRow, DecisionRow, JobRow, SightingRow
from bot.models.decisions import Choice
from tests.support.databases import POSTGRES

SERVERS = {"sqlite": None} | ({"postgresql": POSTGRES} if POSTGRES else {})
on_each_database = pytest.mark.parametrize("server", SERVERS.values(), ids=SERVERS)


@on_each_database
async def test_the_timed_tasks_do_their_work_on_two_sizes_of_history(server, monkeypatch):
    sizes, results = set(), []

    async def look_at_the_results(stage):
        async with stage.project.db.read() as session:
            sizes.add(await session.scalar(sa.select(sa.func.count()).where(JobRow.attempt == 1)))
            of_pull = AssessmentRow.sha == judging.PULL.head_sha
            verdicts = await session.scalars(sa.select(AssessmentRow.verdict).where(of_pull))
            of_run = DecisionRow.key == f"{stage.pull_run}:1"
            choices = await session.scalars(sa.select(DecisionRow.choice).where(of_run))
            results.append((sorted(verdicts), list(choices)))

    monkeypatch.setitem(judging.TASKS, "look at the results", look_at_the_results)
    await judging.measure(server, jobs=1000 * len(JOBS), rounds=1)
    assert sizes == {(runs + 2) * len(JOBS) for runs in (100, 1000)}  # Two runs end each history.
    assert results == [(["broken-base", "flaky", "infrastructure", "new"], [Choice.WITHHELD])] * 4


@on_each_database
async def test_each_loaded_run_has_every_job_and_each_failure_a_sighting(server):
    with judging.empty_database(server) as url:
        async with aclosing(Database(url)) as db:
            await migrate(db)
            await load_history(db, jobs=100 * len(JOBS))
            async with db.read() as session:
                first = await session.scalar(sa.select(sa.func.count()).where(JobRow.attempt == 1))
                failed = set(await session.scalars(sa.select(JobRow.id).where(~JobRow.clean)))
                seen = set(await session.scalars(sa.select(SightingRow.job_id)))
    assert first == 100 * len(JOBS)
    assert failed == seen != set()
