"""Gives a fingerprint another bug key when its history shows which bug it is part of."""

from collections.abc import Sequence

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issue_groups, issues, job_attempts, sightings, symptoms
from bot.history.issue_facts import gather_issue_facts
from bot.history.tables import FingerprintRow, IssueRow
from bot.models.facts import Sighting
from bot.models.findings import Kind
from bot.models.repos import IssueState
from bot.service.context import Project
from bot.triage.flakes import FLAKY_WINDOW
from bot.triage.issues.grouping import GroupedBy, grouped_by, job_key, wandering_key
from bot.triage.issues.opening import UNKNOWN_RUNS, why_open
from bot.triage.job_status import job_statuses
from bot.triage.passes import count_of_tests
from bot.triage.symptoms import can_wander, is_mismatch


async def regroup(project: Project, bugs: Sequence[FingerprintRow]) -> None:
    """Change the key of each fingerprint that is part of a bug which its own log cannot show."""
    for bug in bugs:
        if bug.kind is not Kind.UNKNOWN and grouped_by(bug.bug_key) is not GroupedBy.TEST_FILE:
            continue
        async with project.db.read() as session:
            if bug.kind is Kind.UNKNOWN:
                key, alike = await _of_one_job(session, bug)
            else:
                key = await _as_wandering(session, bug) or await _of_its_tests(session, bug)
                alike = []
        if key != bug.bug_key:
            names = {bug.fingerprint, *alike}
            for each in (each for each in bugs if each.fingerprint in names):
                each.bug_key = key
            async with project.db.write() as session:
                await issues.update_bugs(session, bug.repo_id, names, bug_key=key)


async def has_another_reason(session: AsyncSession, project: Project, seen: Sighting) -> bool:
    """Say whether a job with an unknown cause is a gate, need not pass, or has a known one too."""
    current = job_statuses(await job_attempts.of_runs(session, [seen.run]), project.config)
    return any(
        each.is_gate
        or each.bystander
        or any(cause.kind is not Kind.UNKNOWN for cause in each.job.causes.values())
        for each in current
        if each.job.name == seen.job
    )


async def _as_wandering(session: AsyncSession, bug: FingerprintRow) -> str | None:
    """Return the key of a fault that moves between tests, or None if this one is its test's.

    A fault that can wander, and has passed on a rerun, is not about its test. Nor is out-of-memory,
    which an earlier test's leak can cause in any test after it.
    """
    if not can_wander(bug.finding):
        return None
    if bug.issue_id:
        issue = await session.get_one(IssueRow, bug.issue_id)
        if await issues.count_members(session, issue) > 1:
            return None
    is_memory = bug.kind is Kind.GPU_OOM
    if is_memory or bug.ever_flipped or (await gather_issue_facts(session, bug)).wanders:
        return wandering_key(bug.finding, bug.example.job)
    return None


async def _of_its_tests(session: AsyncSession, bug: FingerprintRow) -> str:
    """Return one key for an error that fails many tests, whichever of them it is named after."""
    if bug.issue_id or is_mismatch(bug.finding) or count_of_tests(bug.finding) < 2:
        return bug.bug_key
    names = (await symptoms.aliases(session, bug.repo_id, [bug.finding])).get(bug.fingerprint, ())
    alike = [bug, *await issues.bugs(session, bug.repo_id, names)]
    return min(alike, key=lambda e: (e.issue_id is None, e.first.at, e.fingerprint)).bug_key


async def _of_one_job(session: AsyncSession, bug: FingerprintRow) -> tuple[str, list[str]]:
    """Return one key for a job's unknown causes, and the other fingerprints that take it too.

    A job that fails with a different message each time then has one issue for them all.
    """
    tracked = await sightings.on_tracked_branches(session, bug.repo_id, bug.fingerprint)
    if bug.issue_id or not tracked:
        return bug.bug_key, []
    since = tracked[0].at - FLAKY_WINDOW
    by_run = await issue_groups.unknown_in_job(session, bug.repo_id, tracked[0], since=since)
    for each in {each.issue_id: each for found in by_run.values() for each in found}.values():
        issue = await session.get(IssueRow, each.issue_id) if each.issue_id else None
        if issue and issue.state is not IssueState.COMPLETED:
            return each.bug_key, []
    unfiled = [found[0] for found in by_run.values() if found[0].issue_id is None]
    if len(unfiled) < UNKNOWN_RUNS or why_open(await gather_issue_facts(session, bug), None):
        return bug.bug_key, []
    return job_key(tracked[0]), [each.fingerprint for each in unfiled]
