"""Gathers the facts that a verdict rests on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import branches, decisions, sightings
from bot.history.machines import ran_on_sick_machines
from bot.history.tables import FingerprintRow
from bot.models.facts import JobAttempt, Sighting, VerdictFacts
from bot.models.findings import Finding, Kind
from bot.models.repos import Pull, Repo
from bot.models.runs import Outcome
from bot.triage.flips import can_flip, find_other_order
from bot.triage.verdicts import WIDESPREAD_WINDOW, failed_again, repeats_on_machines

MAX_FLIPS = 50
MAX_SIGHTINGS = 100
MAX_MACHINES = 8


async def gather_verdict_facts(
    session: AsyncSession,
    repo: Repo,
    bug: FingerprintRow,
    hits: Sequence[JobAttempt],
    *,
    commit: Sequence[JobAttempt],
    pull: Pull | None,
    own_flips: Sequence[Sighting] = (),
) -> VerdictFacts:
    """`hits` are those of the `commit`'s executions that showed the bug, oldest first."""
    finding = _clearest(bug.fingerprint, hits)
    failed = {(job.name, job.order) for job in commit if job.outcome is Outcome.FAILED}
    failures = Counter(name for name, _ in failed)
    facts = VerdictFacts(
        finding=finding,
        now=max(hit.at for hit in hits),
        hits=tuple(hits),
        tries=max(failures[hit.name] for hit in hits),
        pull=pull,
        marked=bug.marked,
        muted=bug.muted,
    )
    if finding.kind is Kind.UNKNOWN:
        return facts
    if finding.kind.is_machine and bug.marked is None:
        sick = repeats_on_machines(facts) and await _all_sick(session, repo, hits)
        return replace(facts, on_sick_machines=sick)
    key = (session, repo.id, bug.fingerprint)
    tracked = await sightings.on_tracked_branches(*key, most=MAX_SIGHTINGS)
    if can_flip(finding.kind):
        facts = await _with_flips(session, repo, facts, tracked, own_flips, bug.ever_flipped)
        orders = (find_other_order(finding, hit, commit) for hit in hits)
        facts = replace(facts, other_order=next(filter(None, orders), None))
    if pull is None:
        return facts
    until = facts.now + WIDESPREAD_WINDOW
    others = await sightings.on_pulls(*key, most=MAX_SIGHTINGS, besides=pull.number, until=until)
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
        flips.update(
            await sightings.flips(session, repo.id, facts.finding.fingerprint, most=MAX_FLIPS)
        )
    isolated: tuple[Sighting, ...] = ()
    if not (tracked and tracked[0].flip_url):  # that flip says all that these could
        isolated = (await branches.adjacent_runs(session, repo.id, facts.finding, tracked)).isolated
    latest = tuple(sorted(flips, key=sightings.latest_first))
    runs, key = {hit.run for hit in facts.hits}, facts.finding.fingerprint
    probed = failed_again(facts) and await decisions.was_probed(session, runs, key)
    return replace(facts, flips=latest, isolated_failures=isolated, failed_a_probe=probed)


async def _all_sick(session: AsyncSession, repo: Repo, hits: Sequence[JobAttempt]) -> bool:
    for hit in hits[-MAX_MACHINES:]:
        if not await ran_on_sick_machines(session, repo.installation, hit):
            return False
    return True


def _clearest(fingerprint: str, hits: Sequence[JobAttempt]) -> Finding:
    """Of the latest attempt's reports, one with a line number if any has."""
    latest = [hit.causes[fingerprint] for hit in hits if hit.order == hits[-1].order]
    return min(latest, key=lambda finding: finding.line is None)
