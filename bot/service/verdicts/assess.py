"""The assessor: the one place that gives the causes on a commit their verdicts, and stores them.

Whatever is about to act on a verdict calls it first, so that nothing acts on a stale one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues, job_attempts, pulls, reversals, runs, sightings, verdicts
from bot.history.maintenance import recovery
from bot.history.tables import FingerprintRow, IssueRow, RunRow
from bot.history.verdict_bases import Base
from bot.history.verdict_facts import gather_verdict_facts
from bot.history.verdicts import CommitKey, CommitVerdicts
from bot.models.facts import JobAttempt
from bot.models.findings import Kind
from bot.models.repos import Pull
from bot.models.verdict_facts import VerdictFacts
from bot.models.verdicts import Assessment, Judgement
from bot.service.context import Project
from bot.service.ingest.logs import record_passing_jobs
from bot.service.pulls import changed_files
from bot.service.verdicts.base_commits import base_of_branch, base_of_pull, is_independent
from bot.service.verdicts.edited_files import edited_among
from bot.triage.job_status import has_ended
from bot.triage.reversals import settled_verdicts
from bot.triage.verdicts import (
    assess,
    depends_on_the_change,
    logs_to_read,
    unchecked_commits,
    unchecked_files,
)

# A rule that lacks a fact asks for it, and the answer may raise another question.
MAX_ROUNDS = 4
MAX_COMPARED = 8  # This many commits are compared in a round.


@dataclass(frozen=True, kw_only=True)
class AssessedCommit:
    """A commit's stored assessments, and the rows that they were made from."""

    pull: Pull | None
    runs: list[RunRow]
    jobs: list[JobAttempt]
    assessments: dict[str, Assessment]
    bugs: dict[str, FingerprintRow]
    issues: dict[str, IssueRow]
    facts: Sequence[VerdictFacts] = ()
    """What each verdict rests on."""

    def jobs_of(self, run: RunRow) -> list[JobAttempt]:
        return [job for job in self.jobs if job.run == run.id]


async def assess_pull(project: Project, pull: Pull) -> AssessedCommit:
    return await _assess(project, CommitKey(project.repo.id, pull.head_sha, pull=pull.number))


async def assess_run(project: Project, run: RunRow) -> AssessedCommit:
    """Assess a run together with the other runs of its commit on its branch or pull request."""
    return await _assess(project, verdicts.commit_of(run), run)


async def as_stored(session: AsyncSession, key: CommitKey) -> AssessedCommit:
    """Load a commit's verdicts as they stand, for a reader that will not act on them."""
    commit, stored = await _load_commit(session, key, None), await verdicts.of_commit(session, key)
    bugs = {bug.fingerprint: bug for bug in await issues.bugs(session, key.repo_id, stored)}
    trackers = await _trackers(session, bugs, stored)
    return replace(commit, assessments=stored, bugs=bugs, issues=trackers)


def lacked_evidence(project: Project) -> bool:
    """Say whether GitHub has failed a call that this work's verdicts may turn on."""
    return not project.missed.isdisjoint(("comparison", "diff"))


async def _assess(project: Project, key: CommitKey, run: RunRow | None = None) -> AssessedCommit:
    async with project.db.read() as session:
        stored = await verdicts.load(session, key)
        commit = await _load_commit(session, key, run)
    if commit.pull:
        base = await base_of_pull(project, commit.pull, commit.runs, commit.jobs)
    else:
        base = base_of_branch(key.branch, commit.jobs)
    commit, all_facts = await _gather(project, key, commit, base)
    for _ in range(MAX_ROUNDS):
        unread = {job for facts in all_facts for job in logs_to_read(facts)}
        if not await record_passing_jobs(project, unread):
            break
        commit, all_facts = await _gather(project, key, commit, base)
    if commit.pull:
        all_facts = await _with_the_change(project, commit.pull, base, all_facts)
    assessments = {facts.finding.fingerprint: assess(facts) for facts in all_facts}
    going = {row.id for row in commit.runs if not has_ended(row.outcome, commit.jobs_of(row))}
    before = _with_inherited(stored.settled, commit.bugs)
    new = CommitVerdicts(assessments, settled_verdicts(all_facts, assessments, before, going=going))
    # Another worker may have stored verdicts from newer facts, and then we assess afresh.
    if new != stored and not await _store(project, key, new, all_facts, before, instead_of=stored):
        return await _assess(project, key, run)
    if commit.pull and lacked_evidence(project):
        await _ask_later(project, commit)
    async with project.db.read() as session:
        trackers = await _trackers(session, commit.bugs, assessments)
    return replace(commit, assessments=assessments, issues=trackers, facts=all_facts)


async def _ask_later(project: Project, commit: AssessedCommit) -> None:
    """Have maintenance assess the red runs again, since no event may come to do it."""
    async with project.db.write() as session:
        for run in commit.runs:
            if not run.backfilled and any(job.causes for job in commit.jobs_of(run)):
                await recovery.ask_later(session, run.repo_id, recovery.COMPARISONS, run.id)


async def _load_commit(session: AsyncSession, key: CommitKey, run: RunRow | None) -> AssessedCommit:
    pull = await pulls.get_pull(session, key.repo_id, key.pull) if key.pull else None
    if pull:
        rows = await runs.runs_of_pull(session, key.repo_id, replace(pull, head_sha=key.sha))
    else:
        latest = await runs.runs_of_commit(session, key.repo_id, key.sha)
        rows = [row for row in (*latest, run) if row and row.branch == key.branch]
    jobs = await job_attempts.of_runs(session, {row.id for row in rows}, with_tests=True)
    return AssessedCommit(pull=pull, runs=rows, jobs=jobs, assessments={}, bugs={}, issues={})


async def _gather(
    project: Project, key: CommitKey, commit: AssessedCommit, base: Base
) -> tuple[AssessedCommit, Sequence[VerdictFacts]]:
    repo, pull, jobs = key.repo_id, commit.pull, commit.jobs
    async with project.db.read() as session:
        flips = await sightings.flips_on_pull(session, repo, key.pull) if pull else {}
        shown = dict.fromkeys(fingerprint for job in jobs for fingerprint in job.causes)
        # A cause that flipped on an earlier push is still assessed, by the job in which it flipped.
        earlier = {each: flips[each][0].execution for each in flips if each not in shown}
        by_id = {job.id: job for job in await job_attempts.by_id(session, {*earlier.values()})}
        bugs = {b.fingerprint: b for b in await issues.bugs(session, repo, {*flips, *shown})}
        causes = [
            (bugs[each], jobs if each in shown else [by_id[earlier[each]]])
            for each in dict.fromkeys([*flips, *shown])
        ]
        all_facts = await gather_verdict_facts(
            session, project.repo, causes, pull=pull, base=base, own_flips=flips
        )
    return replace(commit, bugs=bugs), all_facts


async def _with_the_change(
    project: Project, pull: Pull, base: Base, all_facts: Sequence[VerdictFacts]
) -> Sequence[VerdictFacts]:
    """Add which files the pull request changes, and which other commits are without it."""
    if not any(map(depends_on_the_change, all_facts)):
        return all_facts
    files = await changed_files(project, pull)
    independent: dict[str, bool] = {}  # All the facts share this, and so see each new answer.
    all_facts = [replace(each, changed_files=files, independent=independent) for each in all_facts]
    if files is None and (logged := {f for facts in all_facts for f in unchecked_files(facts)}):
        files = await edited_among(project, pull, logged)
        all_facts = [
            replace(each, changed_files=files) if unchecked_files(each) else each
            for each in all_facts
        ]
    for _ in range(MAX_ROUNDS):
        if not (shas := {sha for facts in all_facts for sha in unchecked_commits(facts)}):
            break
        for sha in sorted(shas)[:MAX_COMPARED]:
            independent[sha] = await is_independent(project, pull, base, sha)
    return all_facts


async def _trackers(
    session: AsyncSession, bugs: dict[str, FingerprintRow], assessments: dict[str, Assessment]
) -> dict[str, IssueRow]:
    """Return each cause's issue. A wandering flake has one for all the tests that it strikes."""
    # An issue for a vague unknown cause is about its own job, and may not be about this one.
    sure = [bug for bug in bugs.values() if not (bug.vague and bug.kind is Kind.UNKNOWN)]
    found = await issues.trackers(session, sure)
    for key, assessment in assessments.items():
        if assessment.judgement.rule == "wandering-flake" and key not in found:
            issue = await issues.issue_of_symptom(session, bugs[key])
            found |= {key: issue} if issue and issue.number else {}
    return found


def _with_inherited(
    settled: dict[str, Judgement], bugs: dict[str, FingerprintRow]
) -> dict[str, Judgement]:
    """Give each bug its settled verdict, or else that of a fingerprint that it inherited from."""
    return {
        fingerprint: settled[known_as]
        for fingerprint, bug in bugs.items()
        for known_as in (*bug.predecessors, fingerprint)
        if known_as in settled
    }


async def _store(
    project: Project,
    key: CommitKey,
    new: CommitVerdicts,
    all_facts: Sequence[VerdictFacts],
    before: dict[str, Judgement],
    *,
    instead_of: CommitVerdicts,
) -> bool:
    """Store the verdicts, or return False if another worker has stored others meanwhile."""
    async with project.db.write(lock=project.lock) as session:
        if await verdicts.load(session, key) != instead_of:
            return False
        await verdicts.replace_all(session, key, new)
        await reversals.save_reversals(session, key, all_facts, before, new.settled)
    return True
