"""Which configurations showed a fingerprint and which did not, run by run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import select

from bot.history import job_attempts
from bot.history.health.scope import Scope
from bot.history.tables import JobRow, RunRow
from bot.models.facts import JobAttempt, Sighting
from bot.models.findings import Finding
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.triage.families import family
from bot.triage.passes import is_absent

RUNS_THAT_SHOWED_IT = 10
LATEST_BRANCH_RUNS = 4  # This is enough to see the three clean runs that close an issue.
MAX_ROWS = 60


class Showing(StrEnum):
    SEEN = "seen"
    FLIPPED = "flipped"
    ABSENT = "absent"
    UNTESTED = "untested"
    """The job ran, but ended in a way that says nothing about this fingerprint."""


@dataclass(frozen=True)
class Cell:
    showing: Showing
    url: str


@dataclass(frozen=True)
class GridRun:
    at: datetime
    branch: str | None
    pull: int | None


@dataclass(frozen=True)
class GridRow:
    job: str
    cells: list[Cell | None]
    """One cell for each run, or None where the run did not have the job."""


@dataclass(frozen=True)
class Grid:
    runs: list[GridRun]
    """The grid's columns, latest first."""
    rows: list[GridRow]


async def grid(scope: Scope, finding: Finding, sightings: Sequence[Sighting]) -> Grid:
    """Tabulate the finding's job families over its latest runs and its branch's latest runs."""
    ids = list(dict.fromkeys(each.run for each in sightings))[:RUNS_THAT_SHOWED_IT]
    families = {family(each.job) for each in sightings if each.run in ids}
    ids += await _latest_on_branch(scope, sightings)
    alike = select(JobRow).where(JobRow.run_id.in_(ids), JobRow.family.in_(families))
    only = {finding.fingerprint: [finding]}
    jobs: defaultdict[str, defaultdict[int, list[JobAttempt]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for attempt in await job_attempts.load(scope.session, alike, with_tests=True, only=only):
        jobs[attempt.name][attempt.run].append(attempt)
    found = await scope.session.execute(
        select(RunRow.id, RunRow.created_at, RunRow.branch, RunRow.pull)
        .where(RunRow.id.in_({run for by_run in jobs.values() for run in by_run}))
        .order_by(RunRow.created_at.desc(), RunRow.id.desc())
    )
    runs = {run_id: GridRun(at, branch, pull) for run_id, at, branch, pull in found}
    rows = [
        GridRow(name, [_cell(finding, by_run[run]) for run in runs])
        for name, by_run in jobs.items()
    ]
    rows.sort(key=lambda row: (-_times_seen(row), row.job))
    return Grid(list(runs.values()), rows[:MAX_ROWS])


async def _latest_on_branch(scope: Scope, sightings: Sequence[Sighting]) -> list[int]:
    last = next((each for each in sightings if each.branch), None)
    if last is None:
        return []
    found = await scope.session.scalars(
        select(RunRow.id)
        .where(RunRow.repo_id == scope.repo.id, RunRow.branch == last.branch)
        .where(RunRow.workflow == last.workflow, RunRow.outcome.in_(PASSED_OR_FAILED))
        .order_by(RunRow.created_at.desc())
        .limit(LATEST_BRANCH_RUNS)
    )
    return list(found)


def _cell(finding: Finding, attempts: Sequence[JobAttempt]) -> Cell | None:
    if hits := [each for each in attempts if finding.fingerprint in each.causes]:
        # A machine fault never flips, as no pass says anything of the code, but a rerun cures it.
        cured = finding.kind.is_machine and attempts[-1].outcome is Outcome.PASSED
        flipped = cured or finding.fingerprint in hits[-1].flipped
        return Cell(Showing.FLIPPED if flipped else Showing.SEEN, hits[-1].url)
    if clean := [each for each in attempts if is_absent(finding, each)]:
        return Cell(Showing.ABSENT, clean[-1].url)
    return Cell(Showing.UNTESTED, attempts[-1].url) if attempts else None


def _times_seen(row: GridRow) -> int:
    return sum(cell.showing in (Showing.SEEN, Showing.FLIPPED) for cell in row.cells if cell)
