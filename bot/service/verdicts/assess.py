"""The assessor: the one place that gives the causes on a commit their verdicts, and stores them.

Whatever is about to act on a verdict calls it first, so that nothing acts on a stale one.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import issues, job_attempts, repos, runs, sightings, verdicts
from bot.history.tables import FingerprintRow, IssueRow, RunRow
from bot.history.verdict_facts import gather_verdict_facts
from bot.history.verdicts import CommitKey
from bot.models.errors import RefusedError
from bot.models.facts import JobAttempt, VerdictFacts
from bot.models.repos import Pull
from bot.models.verdicts import Assessment
from bot.service.context import Project
from bot.triage.verdicts import assess, needs_changed_files


@dataclass(frozen=True, kw_only=True)
class AssessedCommit:
    """A commit's stored assessments, and the rows that they were made from."""

    pull: Pull | None
    runs: list[RunRow]
    jobs: list[JobAttempt]
    assessments: dict[str, Assessment]
    bugs: dict[str, FingerprintRow]
    issues: dict[str, IssueRow]

    def jobs_of(self, run: RunRow) -> list[JobAttempt]:
        return [job for job in self.jobs if job.run == run.id]


async def assess_pull(project: Project, pull: Pull) -> AssessedCommit:
    return await _assess(project, CommitKey(project.repo.id, pull.head_sha, pull=pull.number))


async def assess_run(project: Project, run: RunRow) -> AssessedCommit:
    """Assess a run together with the other runs of its commit on its branch or pull request."""
    return await _assess(project, verdicts.commit_of(run), run)


async def _assess(project: Project, key: CommitKey, run: RunRow | None = None) -> AssessedCommit:
    async with project.db.read() as session:
        stored = await verdicts.of_commit(session, key)
        commit, all_facts = await _gather(session, project, key, run)
    if commit.pull and any(map(needs_changed_files, all_facts)):
        with suppress(RefusedError):
            files = await project.github.pulls.files(commit.pull.number)
            all_facts = [replace(facts, changed_files=files) for facts in all_facts]
    assessments = {facts.finding.fingerprint: assess(facts) for facts in all_facts}
    # Another worker may have stored verdicts from newer facts, and then we assess afresh.
    if assessments != stored and not await _store(project, key, assessments, instead_of=stored):
        return await _assess(project, key, run)
    return replace(commit, assessments=assessments)


async def _gather(
    session: AsyncSession, project: Project, key: CommitKey, run: RunRow | None
) -> tuple[AssessedCommit, Sequence[VerdictFacts]]:
    pull = await repos.get_pull(session, key.repo_id, key.pull) if key.pull else None
    if pull:
        rows = await runs.runs_of_pull(session, key.repo_id, replace(pull, head_sha=key.sha))
    else:
        latest = await runs.runs_of_commit(session, key.repo_id, key.sha)
        rows = [row for row in (*latest, run) if row and row.branch == key.branch]
    jobs = await job_attempts.of_runs(session, {row.id for row in rows}, with_tests=True)
    flips = await sightings.flips_on_pull(session, key.repo_id, key.pull) if pull else {}
    shown = dict.fromkeys(fingerprint for job in jobs for fingerprint in job.causes)
    # A cause that flipped on an earlier push is still assessed, by the job in which it flipped.
    earlier = {each: flips[each][0].execution for each in flips if each not in shown}
    earlier_jobs = {job.id: job for job in await job_attempts.by_id(session, {*earlier.values()})}
    bugs = {b.fingerprint: b for b in await issues.bugs(session, key.repo_id, {*flips, *shown})}
    causes = [
        (bugs[each], jobs if each in shown else [earlier_jobs[earlier[each]]])
        for each in dict.fromkeys([*flips, *shown])
    ]
    all_facts = await gather_verdict_facts(
        session, project.repo, causes, pull=pull, own_flips=flips
    )
    trackers = await issues.trackers(session, bugs.values())
    commit = AssessedCommit(
        pull=pull, runs=rows, jobs=jobs, assessments={}, bugs=bugs, issues=trackers
    )
    return commit, all_facts


async def _store(
    project: Project,
    key: CommitKey,
    assessments: dict[str, Assessment],
    *,
    instead_of: dict[str, Assessment],
) -> bool:
    """Store the assessments, or return False if another worker has stored others meanwhile."""
    async with project.db.write(lock=project.lock) as session:
        if await verdicts.of_commit(session, key) != instead_of:
            return False
        await verdicts.replace_all(session, key, assessments)
    return True
