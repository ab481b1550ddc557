"""Gathers the facts that a verdict rests on."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import branches, quarantine, reruns, sightings, symptoms
from bot.history.machines import ran_on_sick_machines
from bot.history.sightings import ByFingerprint
from bot.history.tables import FingerprintRow
from bot.history.verdict_bases import Base, base_histories
from bot.models.facts import JobAttempt, Sighting
from bot.models.findings import Finding, Kind
from bot.models.quarantine import Covered
from bot.models.repos import Pull, Repo
from bot.models.runs import Outcome
from bot.models.verdict_facts import VerdictFacts
from bot.triage.excuses import WIDESPREAD_WINDOW, failed_again
from bot.triage.extent import can_be_wider
from bot.triage.flips import can_flip, find_other_order, recovered_hits
from bot.triage.passes import failed_tests, needs_reading
from bot.triage.symptoms import wandering_symptom
from bot.triage.vetoes import repeats_on_machines

MAX_COMPARED_SIGHTINGS = 30  # This many flips, and as many other sightings, show a bug's extent.
MAX_MACHINES = 8


@dataclass(frozen=True, kw_only=True)
class _Past:
    """What is known of a commit's bugs from elsewhere. It is loaded for all of them at once."""

    tracked: ByFingerprint
    flips: ByFingerprint
    on_other_pulls: ByFingerprint
    branch_jobs: branches.BranchJobs
    probes: Mapping[str, set[int]]
    by_symptom: Mapping[str | None, ByFingerprint]
    aliases: Mapping[str, set[str]]

    def names_of(self, fingerprint: str) -> list[str]:
        return [fingerprint, *sorted(self.aliases.get(fingerprint, ()))]


async def gather_verdict_facts(
    session: AsyncSession,
    repo: Repo,
    bugs: Sequence[tuple[FingerprintRow, Sequence[JobAttempt]]],
    *,
    pull: Pull | None,
    base: Base,
    own_flips: Mapping[str, Sequence[Sighting]],
) -> list[VerdictFacts]:
    """Gather each bug's facts from a commit's job attempts, oldest first, of which one shows it."""
    if not bugs:
        return []
    on_commit = [_on_the_commit(bug, commit, pull, base) for bug, commit in bugs]
    covered = await quarantine.covering(session, repo.id, [bug for bug, _ in bugs])
    on_commit = [_with_quarantine(facts, covered) for facts in on_commit]
    past = await _past(session, repo, bugs, on_commit, pull)
    gathered = []
    for facts, (bug, commit) in zip(on_commit, bugs, strict=True):
        whole = facts
        if bug.kind.is_machine and bug.marked is None:
            sick = repeats_on_machines(facts) and await _all_sick(session, repo, facts)
            whole = replace(facts, on_sick_machines=sick)
        elif bug.kind is not Kind.UNKNOWN:
            whole = await _with_past(facts, bug, commit, past, own_flips.get(bug.fingerprint, ()))
            if pull or whole.same_symptom:
                shown = (
                    each for key in past.names_of(bug.fingerprint) for each in past.tracked[key]
                )
                tracked = sorted(shown, key=sightings.latest_first)
                histories = await base_histories(
                    session, past.branch_jobs, base, facts.finding, facts.streak, tracked
                )
                whole = replace(whole, bases=histories)
        gathered.append(whole)
        await asyncio.sleep(0)  # Thousands of causes must not keep webhooks from being answered.
    return await _with_findings_elsewhere(session, gathered, past)


async def _with_findings_elsewhere(
    session: AsyncSession, gathered: Sequence[VerdictFacts], past: _Past
) -> list[VerdictFacts]:
    """Add what other jobs showed of each cause that could be wider here than it is there."""
    compared = {
        key: facts
        for facts in gathered
        if (key := facts.finding.fingerprint) in past.aliases or can_be_wider(facts)
    }
    wanted: dict[str, set[int]] = defaultdict(set)
    for key, facts in compared.items():
        for name in past.names_of(key):
            wanted[name] |= _jobs_to_compare(facts)
    found = await sightings.findings_in(session, wanted)
    for key, facts in compared.items():
        by_job = found[key]
        for alias in past.names_of(key)[1:]:
            for job, finding in found[alias].items():
                tests = {*failed_tests(finding), *failed_tests(by_job.get(job, finding))}
                by_job = by_job | {job: replace(finding, failed_tests=tuple(sorted(tests)))}
        compared[key] = replace(facts, findings_elsewhere=by_job)
    return [compared.get(facts.finding.fingerprint, facts) for facts in gathered]


async def _past(
    session: AsyncSession,
    repo: Repo,
    bugs: Sequence[tuple[FingerprintRow, Sequence[JobAttempt]]],
    on_commit: Sequence[VerdictFacts],
    pull: Pull | None,
) -> _Past:
    rows = [
        bug
        for bug, _ in bugs
        if bug.kind is not Kind.UNKNOWN and (bug.marked or not bug.kind.is_machine)
    ]
    keys = [bug.fingerprint for bug in rows]
    until = max(facts.now for facts in on_commit) + WIDESPREAD_WINDOW
    flipped = [bug.fingerprint for bug in rows if bug.ever_flipped]
    runs = {hit.run for facts in on_commit for hit in facts.hits}
    findings = [_with_all_tests(facts) for facts in on_commit]
    aliases = await symptoms.aliases(session, repo.id, findings) if pull else {}
    all_names = set(keys).union(*aliases.values())
    return _Past(
        aliases=aliases,
        tracked=await sightings.each_on_tracked_branches(session, repo.id, all_names),
        flips=await sightings.flips_of_each(session, repo.id, flipped),
        on_other_pulls=await sightings.each_on_pulls(
            session, repo.id, keys if pull else (), besides=pull.number if pull else 0, until=until
        ),
        branch_jobs=branches.BranchJobs(session, repo.id, *findings, aliases=aliases),
        probes=await reruns.probed_runs(session, runs),
        by_symptom={
            symptom: await sightings.of_symptom(session, repo.id, symptom)
            for symptom in filter(None, set(map(wandering_symptom, findings)))
        },
    )


def _on_the_commit(
    bug: FingerprintRow, commit: Sequence[JobAttempt], pull: Pull | None, base: Base
) -> VerdictFacts:
    hits = [job for job in commit if bug.fingerprint in job.causes]
    finding = _clearest(bug.fingerprint, hits)
    recovered = recovered_hits(finding, hits, commit)
    names = {hit.name for hit in hits}
    failed = (job for job in commit if job.name in names and job.outcome is Outcome.FAILED)
    tries = {(job.key, job.order) for job in failed if job.id not in recovered}
    failures = Counter(key for key, _ in tries)
    return VerdictFacts(
        finding=finding,
        now=max(hit.at for hit in hits),
        hits=tuple(hits),
        recovered=recovered,
        tries=max(failures[hit.key] for hit in hits),
        pull=pull,
        merged_at=base.merged_at,
        marked=bug.marked,
        muted=bug.muted,
        example=bug.example,
    )


def _with_quarantine(facts: VerdictFacts, covered: Mapping[str, Covered]) -> VerdictFacts:
    found = covered.get(facts.finding.fingerprint)
    return replace(facts, quarantine=found) if found and facts.now < found.until else facts


async def _with_past(
    facts: VerdictFacts,
    bug: FingerprintRow,
    commit: Sequence[JobAttempt],
    past: _Past,
    own_flips: Sequence[Sighting],
) -> VerdictFacts:
    finding, key = facts.finding, bug.fingerprint
    tracked = past.tracked[key]
    others = [
        each
        for each in past.on_other_pulls.get(key, ())
        if each.at <= facts.now + WIDESPREAD_WINDOW
    ]
    facts = replace(facts, elsewhere=(*others, *tracked))
    if not can_flip(finding.kind):
        return facts
    flips = {*own_flips, *past.flips.get(key, ())}
    adjacent = await branches.adjacent_runs(past.branch_jobs, finding, tracked)
    clean = [result.job for result in adjacent.clean_runs if len(adjacent.isolated) > 1]
    orders = (find_other_order(finding, hit, commit) for hit in facts.hits)
    probed = any(hit.run in past.probes.get(key, ()) for hit in facts.streak)
    return replace(
        facts,
        flips=tuple(sorted(flips, key=sightings.latest_first)),
        isolated_failures=adjacent.isolated,
        unread_passes=tuple(job.id for job in clean if needs_reading(finding, job)),
        twice_in_a_row=adjacent.in_a_row,
        failed_a_probe=probed and failed_again(facts),
        other_order=next(filter(None, orders), None),
        same_symptom=past.by_symptom.get(wandering_symptom(finding), {}),
    )


def _with_all_tests(facts: VerdictFacts) -> Finding:
    """Return the finding with the tests that it failed in any job."""
    tests = {test for hit in facts.hits for test in facts.finding_in(hit).failed_tests}
    return replace(facts.finding, failed_tests=tuple(sorted(tests)))


def _jobs_to_compare(facts: VerdictFacts) -> set[int]:
    """Return the jobs elsewhere whose failures an excuse could be measured against."""
    results = (each for base in facts.bases for each in (*base.before[-2:], *base.after[:2]))
    on_pulls = [each for each in facts.elsewhere if each.pull and not each.stranger]
    flips = [each for each in facts.flips if not each.stranger]
    most = MAX_COMPARED_SIGHTINGS
    seen = (*flips[:most], *facts.isolated_failures, *on_pulls[:most])
    if facts.quarantine:
        seen += tuple(each for each in facts.elsewhere if each.branch)[:most]
        results = (each for base in facts.bases for each in (*base.before[-2:], *base.after))
    return {*(hit.id for each in results for hit in each.hits), *(each.execution for each in seen)}


async def _all_sick(session: AsyncSession, repo: Repo, facts: VerdictFacts) -> bool:
    for hit in facts.streak[-MAX_MACHINES:]:
        if not await ran_on_sick_machines(session, repo, hit, facts.finding.fingerprint):
            return False
    return True


def _clearest(fingerprint: str, hits: Sequence[JobAttempt]) -> Finding:
    """Return the finding from the latest attempt, preferring one that has a line number."""
    latest = [hit.causes[fingerprint] for hit in hits if hit.order == hits[-1].order]
    return min(latest, key=lambda finding: finding.line is None)
