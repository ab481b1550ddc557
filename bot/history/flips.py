"""Records which of a commit's failures have flipped."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import select, update
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import commits, issues, job_attempts, pulls, sightings
from bot.history.health.counting import recount, runs_repeated_by
from bot.history.runs import runs_of_commit
from bot.history.tables import PullRow, RunRow, SightingRow
from bot.models.facts import JobAttempt
from bot.models.findings import Finding
from bot.models.runs import Outcome
from bot.triage.flips import find_flip
from bot.triage.issues.opening import MAX_FILED_CAUSES
from bot.triage.passes import needs_reading


class Flips(NamedTuple):
    causes: list[Finding]
    """The causes in the run, and in its workflow's other runs on the same commit."""
    flipped: list[Finding]
    """Those of them that flipped in this run, or by a pass in it."""
    unread_passes: set[int]
    """The passing jobs whose logs must be read before they can count as flips."""


async def save_flips(session: AsyncSession, run: RunRow, own: Sequence[JobAttempt]) -> Flips:
    """Work out again which causes on the run's commit flipped.

    This is the last step in recording a run, so it also updates the daily counts.
    """
    jobs, flipped, unread = list(own), [], set()
    # Most events are about a green job of an unfinished run, which can be counted later.
    waiting = run.outcome is Outcome.PENDING and not any(job.causes for job in own)
    changed = set() if waiting else {run.id}
    if run.pull and not waiting:
        changed |= await runs_repeated_by(session, run.id)
    if run.branch:  # Only branch runs are compared: each pull request run tests its own merge.
        other_runs = [
            other.id
            for other in await runs_of_commit(session, run.repo_id, run.sha)
            if other.id != run.id and (other.branch, other.workflow) == (run.branch, run.workflow)
        ]
        jobs += await job_attempts.of_runs(session, other_runs, with_tests=True)
    for job in filter(lambda job: job.causes, jobs):
        same_commit = [e for e in jobs if e.run == job.run or (job.sha and e.sha == job.sha)]
        later = [each for each in same_commit if each.order > job.order]
        urls = {}
        for fingerprint, finding in job.causes.items():
            flip = find_flip(finding, job, later)
            if flip and await _base_may_have_mended_it(session, run, finding, job, flip):
                flip = None
            if flip and needs_reading(finding, flip):
                unread.add(flip.id)
                continue
            if flip and run.id in (job.run, flip.run):
                flipped.append(finding)
            if (flip is not None) != (fingerprint in job.flipped):
                urls[fingerprint] = flip.url if flip else None
        if urls:
            await _save_flips(session, run, job.id, urls)
            changed.add(job.run)
    if changed:
        await recount(session, changed)
    return Flips([finding for job in jobs for finding in job.causes.values()], flipped, unread)


async def _base_may_have_mended_it(
    session: AsyncSession, run: RunRow, finding: Finding, failed: JobAttempt, passed: JobAttempt
) -> bool:
    """Say whether a pass was on a newer base than the failure, and the base has had the cause."""
    if not (run.run.merges_again and run.pull) or passed.attempt == failed.attempt:
        return False
    base = (await session.get_one(PullRow, (run.repo_id, run.pull))).base
    tips = {
        await commits.tip_at(session, run.repo_id, base, j.started_at) for j in (failed, passed)
    }
    shown = await sightings.on_tracked_branches(session, run.repo_id, finding.fingerprint)
    return len(tips) > 1 and any(each.branch == base and not each.flip_url for each in shown)


async def _save_flips(
    session: AsyncSession, run: RunRow, job_id: int, urls: Mapping[str, str | None]
) -> None:
    """Store, for each fingerprint, the job in which it flipped, or None if it no longer has."""
    rows = [
        {"job_id": job_id, "fingerprint": key, "flipped": url is not None, "flip_url": url}
        for key, url in urls.items()
    ]
    await session.execute(update(SightingRow), rows)
    if await pulls.is_a_strangers(session, run):
        return
    ranks = select(SightingRow.fingerprint).where(
        SightingRow.job_id == job_id, SightingRow.rank < MAX_FILED_CAUSES
    )
    leading = set(await session.scalars(ranks))
    for bug in await issues.bugs(session, run.repo_id, urls):
        bug.ever_flipped |= urls[bug.fingerprint] is not None
        bug.pending_changes += bug.fingerprint in leading or bug.issue_id is not None
