"""Gathers the facts that a verdict rests on."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import branches, reruns, sightings
from bot.history.machines import ran_on_sick_machines
from bot.history.sightings import ByFingerprint
from bot.history.tables import FingerprintRow
from bot.models.facts import JobAttempt, Sighting, VerdictFacts
from bot.models.findings import Finding, Kind
from bot.models.repos import Pull, Repo
from bot.models.runs import Outcome
from bot.triage.flips import can_flip, find_other_order, recovered_hits
from bot.triage.verdicts import WIDESPREAD_WINDOW, failed_again, repeats_on_machines

MAX_MACHINES = 8


@dataclass(frozen=True, kw_only=True)
class _Past:
    """What is known of a commit's bugs from elsewhere. It is loaded for all of them at once."""

    tracked: ByFingerprint
    flips: ByFingerprint
    on_other_pulls: ByFingerprint
    branch_jobs: branches.BranchJobs
    probes: Mapping[str, set[int]]


async def gather_verdict_facts(
    session: AsyncSession,
    repo: Repo,
    bugs: Sequence[tuple[FingerprintRow, Sequence[JobAttempt]]],
    *,
    pull: Pull | None,
    own_flips: Mapping[str, Sequence[Sighting]],
) -> list[VerdictFacts]:
    """Gather each bug's facts from a commit's job attempts, oldest first, of which one shows it."""
    if not bugs:
        return []
    past = await _past(session, repo, bugs, pull)
    gathered = []
    for bug, commit in bugs:
        facts = _on_the_commit(bug, commit, pull)
        if facts.finding.kind.is_machine and bug.marked is None:
            sick = repeats_on_machines(facts) and await _all_sick(session, repo, facts.streak)
            facts = replace(facts, on_sick_machines=sick)
        elif facts.finding.kind is not Kind.UNKNOWN:
            facts = await _with_past(facts, commit, past, own_flips.get(bug.fingerprint, ()))
        gathered.append(facts)
        await asyncio.sleep(0)  # Thousands of causes must not keep webhooks from being answered.
    return gathered


async def _past(
    session: AsyncSession,
    repo: Repo,
    bugs: Sequence[tuple[FingerprintRow, Sequence[JobAttempt]]],
    pull: Pull | None,
) -> _Past:
    rows = [
        bug
        for bug, _ in bugs
        if bug.kind is not Kind.UNKNOWN and (bug.marked or not bug.kind.is_machine)
    ]
    keys = [bug.fingerprint for bug in rows]
    jobs = {job.id: job for _, commit in bugs for job in commit if job.causes}.values()
    until = max(job.at for job in jobs) + WIDESPREAD_WINDOW
    flipped = [bug.fingerprint for bug in rows if bug.ever_flipped]
    return _Past(
        tracked=await sightings.each_on_tracked_branches(session, repo.id, keys),
        flips=await sightings.flips_of_each(session, repo.id, flipped),
        on_other_pulls=await sightings.each_on_pulls(
            session, repo.id, keys if pull else (), besides=pull.number if pull else 0, until=until
        ),
        branch_jobs=branches.BranchJobs(session, repo.id, *(bug.finding for bug in rows)),
        probes=await reruns.probed_runs(session, {job.run for job in jobs}),
    )


def _on_the_commit(
    bug: FingerprintRow, commit: Sequence[JobAttempt], pull: Pull | None
) -> VerdictFacts:
    hits = [job for job in commit if bug.fingerprint in job.causes]
    finding = _clearest(bug.fingerprint, hits)
    recovered = recovered_hits(finding, hits, commit)
    failed = (job for job in commit if job.outcome is Outcome.FAILED and job.id not in recovered)
    failures = Counter(name for name, _ in {(job.name, job.order) for job in failed})
    return VerdictFacts(
        finding=finding,
        now=max(hit.at for hit in hits),
        hits=tuple(hits),
        recovered=recovered,
        tries=max(failures[hit.name] for hit in hits),
        pull=pull,
        marked=bug.marked,
        muted=bug.muted,
    )


async def _with_past(
    facts: VerdictFacts, commit: Sequence[JobAttempt], past: _Past, own_flips: Sequence[Sighting]
) -> VerdictFacts:
    finding, key = facts.finding, facts.finding.fingerprint
    tracked = past.tracked[key]
    if can_flip(finding.kind):
        flips = {*own_flips, *past.flips.get(key, ())}
        adjacent = await branches.adjacent_runs(past.branch_jobs, finding, tracked)
        orders = (find_other_order(finding, hit, commit) for hit in facts.hits)
        probed = any(hit.run in past.probes.get(key, ()) for hit in facts.streak)
        facts = replace(
            facts,
            flips=tuple(sorted(flips, key=sightings.latest_first)),
            isolated_failures=adjacent.isolated,
            failed_a_probe=probed and failed_again(facts),
            other_order=next(filter(None, orders), None),
        )
    if facts.pull is None:
        return facts
    others = [each for each in past.on_other_pulls[key] if each.at <= facts.now + WIDESPREAD_WINDOW]
    base = await branches.base_history(
        past.branch_jobs, facts.pull.base, finding, facts.hits, tracked
    )
    return replace(facts, elsewhere=(*others, *tracked[:1]), base=base)


async def _all_sick(session: AsyncSession, repo: Repo, hits: Sequence[JobAttempt]) -> bool:
    for hit in hits[-MAX_MACHINES:]:
        if not await ran_on_sick_machines(session, repo.installation, hit):
            return False
    return True


def _clearest(fingerprint: str, hits: Sequence[JobAttempt]) -> Finding:
    """Return the finding from the latest attempt, preferring one that has a line number."""
    latest = [hit.causes[fingerprint] for hit in hits if hit.order == hits[-1].order]
    return min(latest, key=lambda finding: finding.line is None)
