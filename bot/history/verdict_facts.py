"""Gathers the facts that a verdict rests on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import branches, reruns, sightings
from bot.history.machines import ran_on_sick_machines
from bot.history.tables import FingerprintRow
from bot.models.facts import JobAttempt, Sighting, VerdictFacts
from bot.models.findings import Finding, Kind
from bot.models.repos import Pull, Repo
from bot.models.runs import Outcome
from bot.triage.flips import can_flip, find_other_order, recovered_hits
from bot.triage.verdicts import WIDESPREAD_WINDOW, failed_again, repeats_on_machines

MAX_MACHINES = 8


async def gather_verdict_facts(
    session: AsyncSession,
    repo: Repo,
    bug: FingerprintRow,
    commit: Sequence[JobAttempt],
    *,
    pull: Pull | None,
    own_flips: Sequence[Sighting] = (),
) -> VerdictFacts:
    """Gather a bug's facts from a commit's job attempts, oldest first. One must show the bug."""
    hits = [job for job in commit if bug.fingerprint in job.causes]
    finding = _clearest(bug.fingerprint, hits)
    recovered = recovered_hits(finding, hits, commit)
    failed = (job for job in commit if job.outcome is Outcome.FAILED and job.id not in recovered)
    failures = Counter(name for name, _ in {(job.name, job.order) for job in failed})
    facts = VerdictFacts(
        finding=finding,
        now=max(hit.at for hit in hits),
        hits=tuple(hits),
        recovered=recovered,
        tries=max(failures[hit.name] for hit in hits),
        pull=pull,
        marked=bug.marked,
        muted=bug.muted,
    )
    if finding.kind is Kind.UNKNOWN:
        return facts
    if finding.kind.is_machine and bug.marked is None:
        sick = repeats_on_machines(facts) and await _all_sick(session, repo, facts.streak)
        return replace(facts, on_sick_machines=sick)
    key = (session, repo.id, bug.fingerprint)
    tracked = await sightings.on_tracked_branches(*key)
    if can_flip(finding.kind):
        facts = await _with_flips(session, repo, facts, tracked, own_flips, bug.ever_flipped)
        orders = (find_other_order(finding, hit, commit) for hit in hits)
        facts = replace(facts, other_order=next(filter(None, orders), None))
    if pull is None:
        return facts
    until = facts.now + WIDESPREAD_WINDOW
    others = await sightings.on_pulls(*key, besides=pull.number, until=until)
    base = await branches.base_history(session, repo.id, pull.base, finding, hits, tracked)
    return replace(facts, elsewhere=(*others, *tracked[:1]), base=base)


async def _with_flips(
    session: AsyncSession,
    repo: Repo,
    facts: VerdictFacts,
    tracked: Sequence[Sighting],
    own_flips: Sequence[Sighting],
    ever_flipped: bool,
) -> VerdictFacts:
    flips = set(own_flips)
    if ever_flipped:
        flips.update(await sightings.flips(session, repo.id, facts.finding.fingerprint))
    adjacent = await branches.adjacent_runs(session, repo.id, facts.finding, tracked)
    latest = tuple(sorted(flips, key=sightings.latest_first))
    runs, key = {hit.run for hit in facts.streak}, facts.finding.fingerprint
    probed = failed_again(facts) and await reruns.was_probed(session, runs, key)
    return replace(facts, flips=latest, isolated_failures=adjacent.isolated, failed_a_probe=probed)


async def _all_sick(session: AsyncSession, repo: Repo, hits: Sequence[JobAttempt]) -> bool:
    for hit in hits[-MAX_MACHINES:]:
        if not await ran_on_sick_machines(session, repo.installation, hit):
            return False
    return True


def _clearest(fingerprint: str, hits: Sequence[JobAttempt]) -> Finding:
    """Return the finding from the latest attempt, preferring one that has a line number."""
    latest = [hit.causes[fingerprint] for hit in hits if hit.order == hits[-1].order]
    return min(latest, key=lambda finding: finding.line is None)
