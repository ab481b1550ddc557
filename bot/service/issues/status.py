"""Works out whether a bug is fixed, and reads the passing logs that this turns on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issue_facts, issue_rates
from bot.history.affected_jobs import affected_jobs
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.issues import AffectedTest, IssueFacts, Rate, Story
from bot.models.repos import IssueState
from bot.service.context import Project
from bot.service.ingest.logs import record_passing_jobs
from bot.triage.issues import affected_tests
from bot.triage.issues import closing as rules
from bot.triage.passes import needs_reading

LATEST_SIGHTINGS = 10  # An issue's story has the tests of the earlier ones already.
MAX_ROUNDS = 50  # This is enough to read one run of every affected job.


@dataclass(frozen=True)
class BugStatus:
    bugs: Sequence[FingerprintRow]
    """The bug's fingerprints. The first one leads."""
    facts: IssueFacts
    tests: Sequence[AffectedTest]
    rate: Rate | None
    """The rate that decides its closing. A steady bug needs none."""
    close_decision: rules.CloseDecision


async def status_of_bug(
    project: Project,
    bugs: Sequence[FingerprintRow],
    *,
    now: datetime,
    row: IssueRow | None = None,
    story: Story | None = None,
) -> BugStatus:
    status = await _status(project, bugs, now, row, story)
    for _ in range(MAX_ROUNDS):
        if not await record_passing_jobs(project, _passes_taken_on_trust(status)):
            break
        status = await _status(project, bugs, now, row, story)
    return status


def _passes_taken_on_trust(status: BugStatus) -> set[int]:
    """Return the green jobs that count as clean, though their tests may have been skipped."""
    if rules.is_steady(status.facts):
        wanted = rules.STEADY_CLEAN_RUNS
    else:
        wanted = int(status.close_decision.fixed)
    return {
        result.job.id
        for job in status.facts.affected_jobs
        for result in job.results[::-1][: min(wanted, job.clean_runs)]
        if needs_reading(job.finding, result.job)
    }


async def _status(
    project: Project,
    bugs: Sequence[FingerprintRow],
    now: datetime,
    row: IssueRow | None,
    story: Story | None,
) -> BugStatus:
    """Work out a bug's status from what is stored.

    A person who reopened the issue saw the earlier clean runs, so only later ones count.
    """
    repo, last_at = project.repo.id, max(bug.last_at for bug in bugs)
    reopened_at = row.reopened_at if row else None
    quiet_since = max(last_at, reopened_at or last_at)
    async with project.db.read() as session:
        facts = await issue_facts.gather_issue_facts(
            session, *bugs, story=story, fixed_at=_fixed_at(row)
        )
        tests = await _tests(session, facts, bugs, story)
        facts = replace(facts, keeps_returning=rules.keeps_returning(facts, tests))
        if rules.is_steady(facts) and await issue_rates.came_and_went(session, repo, facts):
            facts = replace(facts, came_and_went=True)
        if rules.may_be_intermittent(facts):
            passed = await issue_rates.passed_meanwhile(session, repo, facts)
            is_busy = (
                await issue_rates.runs_a_day(session, repo, facts) >= rules.DOUBTFUL_CLEAN_RUNS
            )
            facts = replace(facts, passed_meanwhile=passed, is_busy=is_busy)
        steady = rules.is_steady(facts)
        has_been_quiet = now - quiet_since >= rules.QUIET_PERIOD
        rate, clean_runs = bugs[0].rate or Rate(hits=1, runs=1), 0
        if not steady and (bugs[0].rate is None or not has_been_quiet):
            rate = await issue_rates.rate_for_closing(session, repo, facts)
        if rules.is_doubtful(facts) or (has_been_quiet and not steady):
            enough = rules.clean_runs_wanted(facts, rate, quiet=now - quiet_since)
            clean_runs = await issue_rates.clean_runs(
                session, repo, facts, quiet_since, enough=enough
            )
        if steady or has_been_quiet:
            unmended = [test for test in tests if steady and not test.mended]
            jobs = await affected_jobs(session, repo, facts, unmended, now=now)
            if reopened_at:
                jobs = tuple(
                    replace(job, results=tuple(r for r in job.results if r.run_at > reopened_at))
                    for job in jobs
                )
            facts = replace(facts, affected_jobs=jobs)
    decision = rules.close_decision(
        facts, rate=rate, clean_runs=clean_runs, quiet_since=quiet_since, now=now
    )
    return BugStatus(bugs, facts, tests, None if steady else rate, decision)


def _fixed_at(row: IssueRow | None) -> datetime | None:
    """Return when we closed an issue that is still closed, if that was because of clean runs."""
    if (
        row
        and row.state is IssueState.COMPLETED
        and row.closed_by_us
        and not row.closed_by_override
    ):
        return row.closed_at
    return None


async def _tests(
    session: AsyncSession, facts: IssueFacts, bugs: Sequence[FingerprintRow], story: Story | None
) -> list[AffectedTest]:
    """Add to the tests that the story knows of those that have shown the bug since."""
    seen = facts.telling[:LATEST_SIGHTINGS] if story else facts.telling
    shown = await issue_facts.shown_in(session, facts, list({*seen, *facts.last_in_each_job}))
    pairs = [(each, finding) for each, findings in shown.items() for finding in findings]
    pairs += [(bug.example, bug.finding) for bug in bugs]
    known = (
        [test for test in story.tests if test.fingerprint in facts.fingerprints] if story else []
    )
    return affected_tests.with_sightings(known, pairs)
