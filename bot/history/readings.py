"""Records what a job's log showed."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import delete, insert
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commits, environments, issues, pulls, sightings
from bot.history.database import upsert
from bot.history.lineage.inheritance import inherit
from bot.history.tables import (
    FailedTestRow,
    FingerprintRow,
    JobRow,
    RunRow,
    SightingRow,
    TestSetRow,
)
from bot.models.facts import LogState, LogSummary, PassedTests, Sighting
from bot.models.findings import FailedTest, Finding, Kind, Reading, Role, TestOutcome
from bot.models.runs import Outcome, TestedCommit
from bot.triage.flips import can_flip
from bot.triage.issues.grouping import bug_key
from bot.triage.issues.opening import MAX_FILED_CAUSES
from bot.triage.passes import failed_tests
from bot.triage.privacy.names import bare_test
from bot.triage.symptoms import symptom

MAX_FAILED_TESTS = 1000  # A job that fails more has one common cause, so the rest add nothing.
MAX_NOISE = 3
MAX_TEST_NAME_LENGTH = 600  # PostgreSQL limits an index entry to 2,700 bytes.


async def save_reading(
    session: AsyncSession,
    job_id: int,
    reading: Reading,
    *,
    log: LogState,
    failed: bool,
    passed: PassedTests | None,
    tested: TestedCommit | None = None,
) -> bool:
    """Store a log's reading in place of any earlier failed one. Hold the repository's lock.

    `passed` is None if the log says nothing of passes.
    `tested` is what a tracked branch's job checked out, if that is not simply its run's commit.
    Return whether one of its causes inherited from a fingerprint of an earlier release.
    """
    job = await session.get_one(JobRow, job_id)
    run = await session.get_one(RunRow, job.run_id)
    if job.private_to:
        marked = (replace(each, private_to=job.private_to) for each in reading.findings)
        reading = replace(reading, findings=tuple(marked))
    causes = reading.causes
    stranger = bool(causes) and await pulls.is_a_strangers(session, run)
    if tested:
        await commits.save_checkout(session, run, tested, job_id=job.id)
        await session.refresh(job)
    if failed:
        job.outcome = Outcome.FAILED
        ignored = stranger and await pulls.is_known_stranger(session, run)
        job.machine_fault = None if ignored else _is_machine_fault(causes)
    elif log is LogState.SKIPPED:  # It may have counted as failed until its annotations came.
        job.outcome, job.machine_fault = Outcome.CANCELLED, None
    job.log, job.summary = log, _summary(reading)
    job.clean = job.outcome is Outcome.PASSED and log is LogState.READ and not reading.partial
    if passed:
        job.passed_tests = hashlib.sha256(passed.packed).hexdigest()[:32]
        key = {"repo_id": job.repo_id, "digest": job.passed_tests}
        later = TestSetRow.used_at < job.at
        await upsert(
            session, TestSetRow, only_if=later, packed=passed.packed, used_at=job.at, **key
        )
    if reading.environment:
        await environments.save(session, job, reading.environment)
    await _save_failed_tests(session, job, reading)
    await session.execute(delete(SightingRow).where(SightingRow.job_id == job.id))
    if not causes:
        return False
    seen = replace(_sighting(run, job), stranger=stranger)
    await _save_sightings(session, job, seen, causes)
    return await inherit(session, job, seen, reading)


async def _save_sightings(
    session: AsyncSession, job: JobRow, seen: Sighting, causes: Sequence[Finding]
) -> None:
    place = {"repo_id": job.repo_id, "job_id": job.id, "run_id": job.run_id, "at": job.at}
    rows = [
        {"fingerprint": each.fingerprint, "finding": each, "rank": rank, **place}
        for rank, each in enumerate(causes)
    ]
    await session.execute(insert(SightingRow).values(tracked=job.branch is not None), rows)
    stored = await issues.bugs(session, job.repo_id, [each.fingerprint for each in causes])
    bugs = {bug.fingerprint: bug for bug in stored}
    for rank, finding in enumerate(causes):
        bug = bugs.get(finding.fingerprint)
        if bug is None:
            bug = FingerprintRow(repo_id=job.repo_id, fingerprint=finding.fingerprint)
            bug.kind, bug.example, bug.first = finding.kind, seen, seen
            bug.last_at, bug.pending_changes, bug.bug_key = seen.at, 0, bug_key(finding)
            session.add(bug)
        bug.first = min(bug.first, seen, key=sightings.first_seen)
        if seen is min(bug.example, seen, key=sightings.best_example):
            is_on_a_branch = bug.example is not seen and bug.example.branch
            keeps_title = is_on_a_branch and _adds_a_message(bug.finding, finding)
            title = bug.finding.title if keeps_title else finding.title
            if bug.example.stranger and not seen.stranger and finding.kind.is_about_the_code:
                bug.last_at = seen.at  # Only strangers had shown it, perhaps later than this.
            bug.finding, bug.example = replace(finding, title=title), seen
        elif seen.branch and _adds_a_message(finding, bug.finding):
            bug.finding = replace(bug.finding, title=finding.title)
        bug.vague, bug.symptom = finding.vague, symptom(finding)
        if seen.stranger and finding.kind.is_about_the_code:
            continue
        bug.last_at = max(bug.last_at, seen.at)
        is_unexplained = finding.kind is Kind.UNKNOWN and seen.branch is not None
        may_be_filed = (can_flip(finding.kind) or is_unexplained) and rank < MAX_FILED_CAUSES
        bug.pending_changes += may_be_filed or bug.issue_id is not None


def _adds_a_message(new: Finding, stored: Finding) -> bool:
    is_as_public = new.private_to in (None, stored.private_to)
    return is_as_public and ": " in new.title and ": " not in stored.title


def _sighting(run: RunRow, job: JobRow) -> Sighting:
    return Sighting(
        execution=job.id,
        run=run.id,
        run_at=job.run_at,
        at=job.at,
        job=job.name,
        workflow=run.workflow,
        url=job.url,
        sha=job.sha,
        branch=job.branch,
        pull=job.pull,
        landed_at=job.landed_at,
        job_passed=job.outcome is Outcome.PASSED,
        backfilled=run.backfilled,
    )


async def _save_failed_tests(session: AsyncSession, job: JobRow, reading: Reading) -> None:
    await session.execute(delete(FailedTestRow).where(FailedTestRow.job_id == job.id))
    listed = {test.name for test in reading.tests}
    reported = [
        FailedTest(name, TestOutcome.REPORTED)
        for cause in reading.causes
        for name in failed_tests(cause)
        if name not in listed and not cause.test_is_incidental
    ]
    failed = [*reading.tests, *reported][:MAX_FAILED_TESTS]
    tests = {test.name[:MAX_TEST_NAME_LENGTH]: test for test in failed}
    place = {"job_id": job.id, "repo_id": job.repo_id, "at": job.at}
    if tests:
        await session.execute(
            insert(FailedTestRow),
            [
                {"name": name, "outcome": test.outcome, "victim": test.victim, **place}
                | {"private_to": job.private_to, "bare_name": job.private_to and bare_test(name)}
                for name, test in tests.items()
            ],
        )


def _is_machine_fault(causes: Sequence[Finding]) -> bool | None:
    known = [cause for cause in causes if cause.kind is not Kind.UNKNOWN]
    return any(cause.kind.is_machine for cause in known) if known else None


def _summary(reading: Reading) -> LogSummary:
    noise = [finding for finding in reading.findings if finding.role is Role.NOISE]
    return LogSummary(
        seed=reading.seed,
        failed_step=reading.failed_step,
        tools=reading.tools,
        possible_tools=reading.possible_tools,
        did_work=reading.did_work,
        ends_early=reading.ends_early,
        tests_left_unrun=reading.tests_left_unrun,
        partial=reading.partial,
        read_in_part=reading.read_in_part,
        notes=reading.notes,
        listed_by=reading.listed_by,
        programs=reading.programs,
        test_commands=reading.test_commands,
        commit=reading.commit,
        merge=reading.merge,
        noise=tuple(sorted(noise, key=lambda finding: -finding.count)[:MAX_NOISE]),
    )
