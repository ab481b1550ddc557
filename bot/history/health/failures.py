"""The health query: a repository's worst failures, flakes and findings in green jobs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Select, and_, case, exists, func, select

from bot.history.database import batches
from bot.history.flakes import is_flaky
from bot.history.health.scope import Page, Paging, Scope, hours
from bot.history.tables import FingerprintRow, IssueRow
from bot.history.tables.daily_counts import DailyCountRow, Measure
from bot.models.findings import Finding, Kind
from bot.models.repos import IssueState
from bot.models.verdicts import Marked, Muted
from bot.triage.flakes import FLAKY_WINDOW
from bot.triage.flips import can_flip
from bot.triage.privacy.names import bare_test
from bot.triage.vetoes import mute_has_lapsed

# Recognising a flake that nobody reran takes a dozen queries or more, so only a few are checked.
MAX_SUSPECTS = 5

_SEEN = (Measure.BRANCH_SIGHTINGS, Measure.PULL_SIGHTINGS)
_MEASURES = (*_SEEN, Measure.GREEN_SIGHTINGS, Measure.FLIPS, Measure.CURES, Measure.COST_SECONDS)
_SAME_FINGERPRINT = and_(
    FingerprintRow.repo_id == DailyCountRow.repo_id,
    FingerprintRow.fingerprint == DailyCountRow.name,
)
_IS_DEFECT = exists().where(
    _SAME_FINGERPRINT,
    FingerprintRow.kind.in_([kind for kind in Kind if kind.is_defect]),
)


class Show(StrEnum):
    ALL = "all"
    FLAKY = "flaky"
    GREEN = "green"


@dataclass(frozen=True)
class Tracker:
    number: int
    state: IssueState
    url: str


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A fingerprint, with its counts over the scope's days."""

    fingerprint: str
    finding: Finding
    job_hours: float
    """The total duration of the jobs that failed with this fingerprint."""
    sightings: int
    in_green_jobs: int
    flips: int
    cured: int
    """The machine faults among its sightings whose job passed on a rerun."""
    first_seen: datetime
    last_seen: datetime
    issue: Tracker | None
    marked: Marked | None
    muted: Muted | None
    mute_lapsed: bool


@dataclass(frozen=True)
class Ranking:
    show: Show
    failures: Page[Failure]
    most_job_hours: float
    """The cost of the failure that leads the first page, so that all pages share one scale."""


async def ranking(scope: Scope, show: Show, paging: Paging) -> Ranking:
    found = await worst(scope, show, offset=paging.offset, limit=paging.limit)
    first = await worst(scope, show, limit=1) if paging.offset else found
    return Ranking(show, paging.of(found), first[0].job_hours if first else 0)


async def worst(
    scope: Scope, show: Show, *, limit: int, offset: int = 0, by: Measure = Measure.COST_SECONDS
) -> list[Failure]:
    """Rank fingerprints `by` a measure. Defects in green jobs are ranked by their sightings."""
    shown = scope.counted(by, *_SEEN)
    if show is Show.GREEN:
        by, shown = Measure.GREEN_SIGHTINGS, scope.counted(Measure.GREEN_SIGHTINGS) & _IS_DEFECT
    total = func.sum(case((DailyCountRow.measure == by, DailyCountRow.value), else_=0))
    query = (
        select(DailyCountRow.name)
        .where(shown)
        .group_by(DailyCountRow.name)
        .order_by(total.desc(), func.max(DailyCountRow.day).desc(), DailyCountRow.name)
    )
    if show is Show.FLAKY:
        names = (await _flaky_among(scope, query, offset + limit))[offset:]
    else:
        names = list(await scope.session.scalars(query.offset(offset).limit(limit)))
    return await describe(scope, names)


async def of_test(scope: Scope, test: str) -> list[Failure]:
    """Return the ways in which a test has failed, those that flipped most often first."""
    stored = select(FingerprintRow.finding).filter_by(repo_id=scope.repo.id)
    fingerprints = [
        each.fingerprint
        for each in await scope.session.scalars(stored)
        if each.test == test or (each.private_to and each.test and bare_test(each.test) == test)
        if each.private_to not in scope.withheld or test == bare_test(test)
    ]
    found = [each for each in await describe(scope, sorted(fingerprints)) if each.sightings]
    return sorted(found, key=lambda each: (-each.flips, -each.sightings))


async def describe(scope: Scope, fingerprints: Sequence[str]) -> list[Failure]:
    """Describe the fingerprints in the order given, skipping any the repository never showed."""
    if not fingerprints:
        return []
    totals = await scope.totals(*_MEASURES, names=fingerprints)
    query = (
        select(FingerprintRow, IssueRow.number, IssueRow.state)
        .outerjoin(IssueRow, IssueRow.id == FingerprintRow.issue_id)
        .where(FingerprintRow.repo_id == scope.repo.id)
    )
    rows = [
        row
        for batch in batches(fingerprints)
        for row in await scope.session.execute(query.where(FingerprintRow.fingerprint.in_(batch)))
    ]
    found = {}
    for bug, number, state in rows:
        counts = totals[bug.fingerprint]
        is_private = scope.withheld or (bug.finding.private_to and not scope.repo.private)
        found[bug.fingerprint] = Failure(
            fingerprint=bug.fingerprint,
            finding=bug.finding,
            job_hours=hours(counts[Measure.COST_SECONDS]),
            sightings=sum(counts[measure] for measure in _SEEN),
            in_green_jobs=counts[Measure.GREEN_SIGHTINGS],
            flips=counts[Measure.FLIPS],
            cured=counts[Measure.CURES],
            first_seen=bug.first.at,
            last_seen=bug.last_at,
            issue=Tracker(number, state, f"{scope.repo.url}/issues/{number}") if number else None,
            marked=bug.marked,
            # A mute has the paths of any log that showed the bug.
            muted=bug.muted and (replace(bug.muted, sites=()) if is_private else bug.muted),
            mute_lapsed=bool(bug.muted and mute_has_lapsed(bug.muted, now=scope.now)),
        )
    return [found[fingerprint] for fingerprint in fingerprints if fingerprint in found]


async def _flaky_among(scope: Scope, ranked: Select[str], limit: int) -> list[str]:
    could_be = select(FingerprintRow.fingerprint).where(
        FingerprintRow.repo_id == scope.repo.id,
        FingerprintRow.ever_flipped | FingerprintRow.marked.is_not(None),
    )
    suspects = DailyCountRow.name.in_(await _suspects(scope))
    flaky: list[str] = []
    for name in await scope.session.scalars(
        ranked.where(DailyCountRow.name.in_(could_be) | suspects)
    ):
        bug = await scope.session.get_one(FingerprintRow, (scope.repo.id, name))
        if await is_flaky(scope.session, bug):
            flaky.append(name)
        if len(flaky) == limit:
            break
    return flaky


async def _suspects(scope: Scope) -> list[str]:
    """Return the fingerprints that never flipped but hit tracked branches on the most days."""
    lately = replace(scope, days=max(scope.days, FLAKY_WINDOW.days))
    names = await scope.session.scalars(
        select(DailyCountRow.name)
        .join(FingerprintRow, _SAME_FINGERPRINT)
        .where(lately.counted(Measure.BRANCH_SIGHTINGS), ~FingerprintRow.ever_flipped)
        .where(FingerprintRow.kind.in_(list(filter(can_flip, Kind))))
        .group_by(DailyCountRow.name)
        .having(func.sum(DailyCountRow.value) > 1)
        .order_by(func.count().desc(), DailyCountRow.name)
        .limit(MAX_SUSPECTS)
    )
    return list(names)
