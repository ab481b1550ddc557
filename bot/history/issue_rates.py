"""Counts the runs that showed a bug, and those that could have, in the workflows that showed it."""

from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import job_attempts
from bot.history.tables import JobRow, SightingRow
from bot.models.issues import IssueFacts, Rate
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.triage.families import family
from bot.triage.flakes import FLAKY_WINDOW, one_per_author
from bot.triage.issues.closing import RATE_LEAD, count_failed_runs
from bot.triage.passes import is_absent

MAX_COUNTED = 30_000  # This many job results are thousands of runs, enough to rate a rare flake.
MAX_RED_JOBS = 400  # Each has its tests unpacked, and this many can clear a flake of 2%.
RUN_ENDS_WITHIN = timedelta(days=1)  # Nearly all runs do, and this bounds an index search.


async def rate_for_closing(session: AsyncSession, repo_id: int, facts: IssueFacts) -> Rate:
    """Return the bug's rate from `RATE_LEAD` before its first sighting to its last one."""
    until = facts.sightings[0].at
    since = await countable_since(session, repo_id, facts, facts.first.at - RATE_LEAD, until)
    flips = func.count(SightingRow.flip_url)
    by_run = select(func.max(SightingRow.at), flips).where(*_shows_it(repo_id, facts, since, until))
    rows = await session.execute(by_run.group_by(SightingRow.run_id))
    hits = count_failed_runs([(at, bool(flipped)) for at, flipped in rows])
    runs = await _count_runs(session, repo_id, facts, *_decided_between(since, until))
    return Rate(hits=hits, runs=max(runs, hits))


async def countable_since(
    session: AsyncSession,
    repo_id: int,
    facts: IssueFacts,
    since: datetime,
    until: datetime,
    *,
    most: int | None = None,
) -> datetime:
    """Return `since`, or a later time if the span holds more job results than `most`.

    By default that is `MAX_COUNTED`.
    """
    families = _families(facts)
    for name in families:
        since = (
            await session.scalar(
                select(JobRow.at)
                .where(JobRow.repo_id == repo_id, JobRow.family == name)
                .where(JobRow.at.between(since, until))
                .order_by(JobRow.at.desc())
                .offset((most or MAX_COUNTED) // len(families))
                .limit(1)
            )
            or since
        )
    return since


async def rate_between(
    session: AsyncSession,
    repo_id: int,
    facts: IssueFacts,
    since: datetime,
    until: datetime,
    *,
    tracked_only: bool,
) -> Rate:
    count = select(func.count(SightingRow.run_id.distinct()))
    count = count.where(*_shows_it(repo_id, facts, since, until))
    hits = await session.scalar(count.where(SightingRow.tracked.in_({True, tracked_only}))) or 0
    where = _decided_between(since, until)
    if tracked_only:
        where += [JobRow.pull.is_(None), JobRow.name.in_({each.job for each in facts.tracked})]
    return Rate(hits=hits, runs=max(await _count_runs(session, repo_id, facts, *where), hits))


async def clean_runs(
    session: AsyncSession, repo_id: int, facts: IssueFacts, since: datetime, *, enough: int
) -> int:
    """Count the runs with a green job, and if those are not enough the red ones that it passed."""
    is_green = (JobRow.clean == true(), JobRow.at > since)
    green = await _count_runs(session, repo_id, facts, *is_green)
    if green >= enough or not facts.finding.test or enough - green > MAX_RED_JOBS:
        return green
    red = (
        select(JobRow)
        .where(*_could_show_it(repo_id, facts), JobRow.at > since)
        .where(JobRow.outcome == Outcome.FAILED, JobRow.passed_tests.is_not(None))
        .order_by(JobRow.at.desc())
        .limit(MAX_RED_JOBS)
    )
    only = dict.fromkeys(facts.fingerprints, (facts.finding,))
    jobs = await job_attempts.load(session, red, with_tests=True, only=only)
    passed = {job.run for job in jobs if is_absent(facts.finding, job)}
    counted = await _count_runs(session, repo_id, facts, *is_green, JobRow.run_id.in_(passed))
    return green + len(passed) - counted


async def passed_meanwhile(session: AsyncSession, repo_id: int, facts: IssueFacts) -> bool:
    """Say whether a pull request passed the bug's jobs while a tracked branch failed them."""
    tracked = facts.tracked
    since, until = min(each.run_at for each in tracked), max(each.at for each in tracked)
    return bool(
        await _count_runs(
            session,
            repo_id,
            facts,
            JobRow.at.between(since, until + RUN_ENDS_WITHIN),
            JobRow.clean == true(),
            JobRow.pull.is_not(None),
            JobRow.name.in_({each.job for each in tracked}),
            JobRow.run_at.between(since, until),
        )
    )


async def came_and_went(session: AsyncSession, repo_id: int, facts: IssueFacts) -> bool:
    """Say whether a tracked branch passed after two authors had met the bug, and only then failed.

    A broken dependency also strikes pull requests first, but the branch's next run fails too.
    """
    until = min(each.run_at for each in facts.tracked)
    earlier = [each for each in facts.sightings if until - FLAKY_WINDOW <= each.at < until]
    met_at = sorted(each.at for each in one_per_author(earlier))
    return len(met_at) >= 2 and bool(
        await _count_runs(
            session,
            repo_id,
            facts,
            JobRow.at.between(met_at[1], until + RUN_ENDS_WITHIN),
            JobRow.clean == true(),
            JobRow.branch.in_({each.branch for each in facts.tracked}),
            JobRow.name.in_({each.job for each in facts.tracked}),
            JobRow.run_at.between(met_at[1], until),
        )
    )


async def runs_a_day(session: AsyncSession, repo_id: int, facts: IssueFacts) -> int:
    """Count the green runs of the bug's jobs in the day before it first failed a tracked branch."""
    until = facts.tracked[-1].at
    in_that_day = JobRow.at.between(until - timedelta(days=1), until)
    names = JobRow.name.in_({each.job for each in facts.tracked})
    return await _count_runs(session, repo_id, facts, in_that_day, names, JobRow.clean == true())


def _shows_it(
    repo_id: int, facts: IssueFacts, since: datetime, until: datetime
) -> list[ColumnElement[bool]]:
    return [
        SightingRow.repo_id == repo_id,
        SightingRow.fingerprint.in_(facts.fingerprints),
        SightingRow.at.between(since, until),
    ]


def _decided_between(since: datetime, until: datetime) -> list[ColumnElement[bool]]:
    return [JobRow.outcome.in_(PASSED_OR_FAILED), JobRow.at.between(since, until)]


def _families(facts: IssueFacts) -> list[str]:
    return sorted({family(each.job) for each in facts.sightings})


def _could_show_it(repo_id: int, facts: IssueFacts) -> list[ColumnElement[bool]]:
    return [
        JobRow.repo_id == repo_id,
        JobRow.family.in_(_families(facts)),
        job_attempts.WORKFLOW.in_({each.workflow for each in facts.sightings}),
    ]


async def _count_runs(
    session: AsyncSession, repo_id: int, facts: IssueFacts, *where: ColumnElement[bool]
) -> int:
    runs = select(func.count(JobRow.run_id.distinct()))
    return await session.scalar(runs.where(*_could_show_it(repo_id, facts), *where)) or 0
