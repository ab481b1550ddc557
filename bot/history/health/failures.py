"""Fingerprints, ranked by the job-hours that they cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import ColumnElement, and_, case, exists, func, select, true

from bot.history import sightings
from bot.history.branches import adjacent_runs
from bot.history.health.scope import Page, Paging, Scope, hours
from bot.history.tables import FingerprintRow, IssueRow
from bot.history.tables.daily_counts import IS_MARKED, DailyCountRow, Measure
from bot.models.findings import Finding, Kind
from bot.models.repos import IssueState
from bot.models.verdicts import Mark, Marked, Muted
from bot.triage.flips import can_flip
from bot.triage.verdicts import FLAKY_WINDOW, mute_has_lapsed, why_flaky

# Telling that a failure comes and goes, where nobody reran it, takes a dozen queries or more.
MAX_SUSPECTS = 5
SUSPECT_SIGHTINGS = 12

_SEEN = (Measure.BRANCH_SIGHTINGS, Measure.PULL_SIGHTINGS)
_MEASURES = (*_SEEN, Measure.GREEN_SIGHTINGS, Measure.FLIPS, Measure.COST_SECONDS)
_IS_DEFECT = exists().where(
    FingerprintRow.repo_id == DailyCountRow.repo_id,
    FingerprintRow.fingerprint == DailyCountRow.name,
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
    """The whole length of each job that failed with it."""
    sightings: int
    in_green_jobs: int
    flips: int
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


async def ranking(scope: Scope, show: Show, paging: Paging) -> Ranking:
    """Costliest first; defects in green jobs, which cost no time, by how often they were seen."""
    if show is Show.GREEN:
        weight = Measure.GREEN_SIGHTINGS
        counted = and_(scope.counted(weight), _IS_DEFECT)
    else:
        weight, counted = Measure.COST_SECONDS, scope.counted(Measure.COST_SECONDS, *_SEEN)
    total = func.sum(case((DailyCountRow.measure == weight, DailyCountRow.value), else_=0))
    names = await scope.session.scalars(
        select(DailyCountRow.name)
        .where(counted, await _is_flaky(scope) if show is Show.FLAKY else true())
        .group_by(DailyCountRow.name)
        .order_by(total.desc(), func.max(DailyCountRow.day).desc(), DailyCountRow.name)
        .offset(paging.offset)
        .limit(paging.limit)
    )
    return Ranking(show, paging.of(await describe(scope, list(names))))


async def describe(scope: Scope, fingerprints: Sequence[str]) -> list[Failure]:
    """In the order given, less any that the repository has never shown."""
    if not fingerprints:
        return []
    totals = await scope.totals(*_MEASURES, names=fingerprints)
    rows = await scope.session.execute(
        select(FingerprintRow, IssueRow.number, IssueRow.state)
        .outerjoin(IssueRow, IssueRow.id == FingerprintRow.issue_id)
        .where(
            FingerprintRow.repo_id == scope.repo.id, FingerprintRow.fingerprint.in_(fingerprints)
        )
    )
    found = {}
    for bug, number, state in rows:
        counts = totals[bug.fingerprint]
        found[bug.fingerprint] = Failure(
            fingerprint=bug.fingerprint,
            finding=bug.finding,
            job_hours=hours(counts[Measure.COST_SECONDS]),
            sightings=sum(counts[measure] for measure in _SEEN),
            in_green_jobs=counts[Measure.GREEN_SIGHTINGS],
            flips=counts[Measure.FLIPS],
            first_seen=bug.first.at,
            last_seen=bug.last_at,
            issue=Tracker(number, state, f"{scope.repo.url}/issues/{number}") if number else None,
            marked=bug.marked,
            muted=bug.muted,
            mute_lapsed=bool(bug.muted and mute_has_lapsed(bug.muted, now=scope.now)),
        )
    return [found[fingerprint] for fingerprint in fingerprints if fingerprint in found]


async def _is_flaky(scope: Scope) -> ColumnElement[bool]:
    """It flipped, or came and went on a tracked branch, unless a maintainer has ruled on it."""
    lately = replace(scope, days=max(scope.days, FLAKY_WINDOW.days))
    flaky = set(await lately.totals(Measure.FLIPS))
    flaky.update(await _coming_and_going(lately))
    marks = select(FingerprintRow.fingerprint, FingerprintRow.marked).where(
        FingerprintRow.repo_id == scope.repo.id
    )
    for fingerprint, marked in await scope.session.execute(marks.where(IS_MARKED)):
        flaky.discard(fingerprint)
        if marked and marked.mark is Mark.FLAKY:
            flaky.add(fingerprint)
    return DailyCountRow.name.in_(flaky)


async def _coming_and_going(scope: Scope) -> list[str]:
    """Looked for among those that never flipped and that tracked branches showed on most days."""
    session, repo_id = scope.session, scope.repo.id
    seen = (
        select(DailyCountRow.name, func.count().label("days"))
        .where(scope.counted(Measure.BRANCH_SIGHTINGS))
        .group_by(DailyCountRow.name)
        .having(func.sum(DailyCountRow.value) > 1)
        .subquery()
    )
    suspects = await session.scalars(
        select(FingerprintRow.finding)
        .join_from(seen, FingerprintRow, FingerprintRow.fingerprint == seen.c.name)
        .where(FingerprintRow.repo_id == repo_id, ~FingerprintRow.ever_flipped)
        .where(
            FingerprintRow.kind.in_([kind for kind in Kind if can_flip(kind) and not kind.is_build])
        )
        .order_by(seen.c.days.desc(), seen.c.name)
        .limit(MAX_SUSPECTS)
    )
    found = []
    for finding in list(suspects):
        key = (session, repo_id, finding.fingerprint)
        tracked = await sightings.on_tracked_branches(*key, most=SUSPECT_SIGHTINGS)
        isolated = (await adjacent_runs(session, repo_id, finding, tracked)).isolated
        if why_flaky((), isolated, now=scope.now, pull=None):
            found.append(finding.fingerprint)
    return found
