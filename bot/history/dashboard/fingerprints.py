"""The dashboard's page about one fingerprint."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import exists, false, select, true, union_all

from bot.history.dashboard.bugs import SIGHTINGS, BugFacts, bug_facts
from bot.history.dashboard.decisions import DecisionLine, issue_decision
from bot.history.dashboard.grid import Grid, grid
from bot.history.dashboard.jobs import JobLine, job_lines
from bot.history.health.failures import Failure, describe
from bot.history.health.scope import Day, Page, Paging, Scope
from bot.history.issue_facts import gather_issue_facts
from bot.history.lineage.inheritance import known_as
from bot.history.tables import AssessmentRow, FingerprintRow, RunRow, SightingRow
from bot.history.tables.daily_counts import DailyCountRow
from bot.models.facts import Sighting
from bot.models.text import Text
from bot.models.verdicts import Override, Verdict
from bot.triage.issues.opening import is_flaky

MAX_VERDICTS = 10


@dataclass(frozen=True, kw_only=True)
class VerdictLine:
    at: datetime
    branch: str | None
    pull: int | None
    sha: str
    verdict: Verdict
    rule: str
    evidence: Text


@dataclass(frozen=True, kw_only=True)
class FingerprintPage:
    failure: Failure
    flaky: bool
    ever_flipped: bool
    exhibit: Sighting
    """The sighting that the evidence is quoted from."""
    first: Sighting
    linked: Override | None
    issue_decision: DecisionLine | None
    bug: BugFacts
    verdicts: list[VerdictLine]
    trend: list[Day]
    grid: Grid
    sightings: Page[JobLine]


async def fingerprint(scope: Scope, name: str, paging: Paging) -> FingerprintPage | None:
    bug = await scope.session.get(FingerprintRow, (scope.repo.id, name))
    if bug is None:
        return None
    bug, *_ = await known_as(scope.session, bug)  # A link from before an upgrade shows the heir.
    name = bug.fingerprint
    facts = await gather_issue_facts(scope.session, bug)
    (failure,) = await describe(scope, [name])
    decision = await issue_decision(scope, name)
    return FingerprintPage(
        failure=failure,
        flaky=is_flaky(facts, bug.marked),
        ever_flipped=bug.ever_flipped,
        exhibit=bug.example,
        first=bug.first,
        linked=bug.linked,
        issue_decision=decision,
        bug=await bug_facts(scope, bug, facts, decision),
        verdicts=await _verdicts(scope, name),
        trend=await trend(scope, name),
        grid=await grid(scope, bug.finding, facts.sightings),
        sightings=await _sightings(scope, name, paging),
    )


async def trend(scope: Scope, name: str) -> list[Day]:
    return await scope.daily(SIGHTINGS, DailyCountRow.name == name)


async def _verdicts(scope: Scope, name: str) -> list[VerdictLine]:
    # A flip is assessed again on each later push, but those commits did not show the failure.
    showed_it = exists().where(
        RunRow.repo_id == scope.repo.id,
        RunRow.pull == AssessmentRow.pull,
        RunRow.pull_head == AssessmentRow.sha,
        SightingRow.run_id == RunRow.id,
        SightingRow.fingerprint == name,
    )
    query = select(AssessmentRow).filter_by(repo_id=scope.repo.id, fingerprint=name)
    query = query.where((AssessmentRow.pull == 0) | showed_it)
    rows = await scope.session.scalars(query.order_by(AssessmentRow.at.desc()).limit(MAX_VERDICTS))
    return [
        VerdictLine(
            at=row.at,
            branch=row.branch or None,
            pull=row.pull or None,
            sha=row.sha,
            verdict=row.assessment.judgement.verdict,
            rule=row.assessment.judgement.rule,
            evidence=row.assessment.judgement.evidence,
        )
        for row in rows
    ]


async def _sightings(scope: Scope, name: str, paging: Paging) -> Page[JobLine]:
    """Return a page of sightings, merging the index's ranges for branches and pull requests."""
    halves = [
        select(SightingRow.job_id, SightingRow.at)
        .where(SightingRow.repo_id == scope.repo.id, SightingRow.fingerprint == name)
        .where(SightingRow.tracked == tracked)
        .order_by(SightingRow.at.desc(), SightingRow.job_id.desc())
        .limit(paging.offset + paging.limit)
        .subquery()
        for tracked in (true(), false())
    ]
    both = union_all(*map(select, halves)).subquery()
    latest = select(both.c.job_id).order_by(both.c.at.desc(), both.c.job_id.desc())
    ids = await scope.session.scalars(latest.offset(paging.offset).limit(paging.limit))
    lines = await job_lines(scope, list(ids), including=name)
    return paging.of(list(lines.values()))
