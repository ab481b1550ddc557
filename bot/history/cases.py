"""Gathers the facts that a verdict rests on."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import decisions, sightings, timelines
from bot.history.machines import ran_on_sick_machines
from bot.history.tables import BugRow
from bot.models.evidence import Case, Execution, Sighting
from bot.models.findings import Finding, Kind
from bot.models.repos import Pull, Repo
from bot.models.runs import Outcome
from bot.triage.flips import can_flip, find_other_order
from bot.triage.verdicts import WIDESPREAD_WINDOW, failed_again, repeats_on_machines

MOST_FLIPS = 50
MOST_SIGHTINGS = 100
MOST_MACHINES = 8


async def build_case(
    session: AsyncSession,
    repo: Repo,
    bug: BugRow,
    hits: Sequence[Execution],
    *,
    commit: Sequence[Execution],
    pull: Pull | None,
    own_flips: Sequence[Sighting] = (),
) -> Case:
    """`hits` are those of the `commit`'s executions that showed the bug, oldest first."""
    finding = _clearest(bug.fingerprint, hits)
    failed = {(job.name, job.order) for job in commit if job.outcome is Outcome.FAILED}
    failures = Counter(name for name, _ in failed)
    case = Case(
        finding=finding,
        now=max(hit.at for hit in hits),
        hits=tuple(hits),
        tries=max(failures[hit.name] for hit in hits),
        pull=pull,
        marked=bug.marked,
        muted=bug.muted,
    )
    if finding.kind is Kind.UNKNOWN:
        return case
    if finding.kind.is_machine and bug.marked is None:
        sick = repeats_on_machines(case) and await _all_sick(session, repo, hits)
        return replace(case, on_sick_machines=sick)
    key = (session, repo.id, bug.fingerprint)
    tracked = await sightings.on_tracked_branches(*key, most=MOST_SIGHTINGS)
    if can_flip(finding.kind):
        case = await _with_flips(session, repo, case, tracked, own_flips, bug.ever_flipped)
        orders = (find_other_order(finding, hit, commit) for hit in hits)
        case = replace(case, other_order=next(filter(None, orders), None))
    if pull is None:
        return case
    until = case.now + WIDESPREAD_WINDOW
    others = await sightings.on_pulls(*key, most=MOST_SIGHTINGS, besides=pull.number, until=until)
    base = await timelines.base_history(session, repo.id, pull.base, finding, hits, tracked)
    return replace(case, elsewhere=(*others, *tracked[:1]), base=base)


async def _with_flips(
    session: AsyncSession,
    repo: Repo,
    case: Case,
    tracked: Sequence[Sighting],
    own_flips: Sequence[Sighting],
    ever_flipped: bool,
) -> Case:
    flips = set(own_flips)
    if ever_flipped:
        flips.update(
            await sightings.flips(session, repo.id, case.finding.fingerprint, most=MOST_FLIPS)
        )
    lone: tuple[Sighting, ...] = ()
    if not (tracked and tracked[0].flip_url):  # that flip says all that these could
        lone = (await timelines.neighbourhoods(session, repo.id, case.finding, tracked)).lone
    latest = tuple(sorted(flips, key=sightings.latest_first))
    runs, key = {hit.run for hit in case.hits}, case.finding.fingerprint
    probed = failed_again(case) and await decisions.was_probed(session, runs, key)
    return replace(case, flips=latest, lone_failures=lone, failed_a_probe=probed)


async def _all_sick(session: AsyncSession, repo: Repo, hits: Sequence[Execution]) -> bool:
    for hit in hits[-MOST_MACHINES:]:
        if not await ran_on_sick_machines(session, repo.installation, hit):
            return False
    return True


def _clearest(fingerprint: str, hits: Sequence[Execution]) -> Finding:
    """Of the latest attempt's reports, one with a line number if any has."""
    latest = [hit.causes[fingerprint] for hit in hits if hit.order == hits[-1].order]
    return min(latest, key=lambda finding: finding.line is None)
