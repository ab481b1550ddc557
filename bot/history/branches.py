"""The results of some jobs on a tracked branch, run by run, in the order of their commits."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise

from sqlalchemy import ColumnElement, Executable, bindparam, select, tuple_
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import job_attempts
from bot.history.tables import JobRow
from bot.history.tables.base import Moment
from bot.models.facts import LOST_LOG, BranchResult, JobAttempt, LogState, Position, Sighting
from bot.models.findings import Finding
from bot.models.runs import PASSED_OR_FAILED, Outcome
from bot.models.verdict_facts import BaseMatch
from bot.triage.branches import result_of
from bot.triage.families import family
from bot.triage.issues.results import LastFailure, result_in_job

# The bounds keep a verdict's cost the same however long the history grows.
MAX_NAMES = 6
RUNS = 8  # This leaves room for runs that say nothing among the few that count.
ATTEMPTS = 2
FAMILY_SIZE = 12
MAX_RUNS_COMPARED = 6
STALE_AFTER = timedelta(days=30)
END_OF_TIME = datetime.max.replace(tzinfo=UTC)

_POSITION = tuple_(JobRow.landed_at, JobRow.run_at)
_GIVEN = tuple_(bindparam("landed_at", type_=Moment), bindparam("run_at", type_=Moment))
# A job whose log was read may show the finding, in whichever family it is.
_JOBS_OF_RUNS = job_attempts.JOBS.where(
    JobRow.run_id.in_(bindparam("runs")),
    JobRow.family.in_(bindparam("families")) | (JobRow.log != LogState.NOT_NEEDED),
)


class _Span:
    """The queries for the runs on one side of a position, built once as a verdict runs dozens."""

    def __init__(self, within: ColumnElement[bool], *, backwards: bool) -> None:
        self.backwards = backwards
        columns = (JobRow.landed_at, JobRow.run_at)
        runs = (
            select(*columns, JobRow.run_id)
            .where(JobRow.repo_id == bindparam("repo"), JobRow.branch == bindparam("branch"))
            .where(within, JobRow.outcome.in_(PASSED_OR_FAILED))
            .order_by(*(column.desc() if backwards else column for column in columns))
            .limit(bindparam("limit"))
        )
        ours = runs.where(bindparam("workflow") == job_attempts.WORKFLOW)
        self.by_name = ours.where(JobRow.name == bindparam("name"))
        self.by_family = ours.where(JobRow.family == bindparam("name"))
        self.in_any_workflow = runs.where(JobRow.family == bindparam("name"))


_UNTIL = _Span(_POSITION <= _GIVEN, backwards=True)
_AFTER = _Span(_POSITION > _GIVEN, backwards=False)


class BranchJobs:
    """Loads the jobs of tracked branches, with which of some findings each showed.

    It remembers its answers, since the causes of one commit mostly ask about the same jobs.
    """

    def __init__(
        self,
        session: AsyncSession,
        repo_id: int,
        *findings: Finding,
        aliases: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        """A job that shows one of a fingerprint's `aliases` counts as showing that fingerprint."""
        self._session, self.repo_id = session, repo_id
        self._findings: dict[str, list[Finding]] = defaultdict(list)
        for finding in findings:
            for name in (finding.fingerprint, *(aliases or {}).get(finding.fingerprint, ())):
                self._findings[name].append(finding)
        self._runs: dict[Hashable, list[tuple[Position, int]]] = {}
        self._jobs: dict[tuple[int, frozenset[str]], list[JobAttempt]] = {}

    async def runs(self, query: Executable, **values: Hashable) -> list[tuple[Position, int]]:
        key = (query, *values.items())
        if key not in self._runs:
            rows = await self._session.execute(query, {"repo": self.repo_id, **values})
            self._runs[key] = [(Position(row.landed_at, row.run_at), row.run_id) for row in rows]
        return self._runs[key]

    async def jobs(self, runs: Sequence[int], families: frozenset[str]) -> list[list[JobAttempt]]:
        if missing := [run for run in runs if (run, families) not in self._jobs]:
            values = {"runs": missing, "families": list(families)}
            rows = (await self._session.execute(_JOBS_OF_RUNS, values)).all()
            by_run = defaultdict(list)
            for job in await job_attempts.complete(
                self._session, rows, with_tests=True, only=self._findings
            ):
                by_run[job.run].append(job)
            self._jobs |= {(run, families): by_run[run] for run in missing}
        return [self._jobs[run, families] for run in runs]


@dataclass(frozen=True)
class BranchHistory:
    """Looks up whether some jobs of one tracked branch showed one finding."""

    source: BranchJobs
    branch: str
    finding: Finding
    workflow: str | None
    """The jobs' workflow, or None to take their families in any workflow."""
    jobs: Collection[str]
    match: BaseMatch = BaseMatch.JOB
    trusts_passes: bool = False
    """A green job whose log is lost counts as one whose log was not read."""
    for_an_issue: LastFailure | None = None
    """With this, a result is about the named jobs alone, and a red one can be clean."""

    async def until(self, position: Position, *, runs: int = RUNS) -> list[BranchResult]:
        """Return the results up to a position and at it, oldest first, but for stale ones."""
        return await self._results(_UNTIL, position, runs, position.landed_at - STALE_AFTER)

    async def latest(self, now: datetime, *, runs: int = RUNS) -> list[BranchResult]:
        tip = Position(END_OF_TIME, END_OF_TIME)
        return await self._results(_UNTIL, tip, runs, now - STALE_AFTER)

    async def after(self, position: Position, *, runs: int = RUNS) -> list[BranchResult]:
        return await self._results(_AFTER, position, runs, position.landed_at - STALE_AFTER)

    async def _results(
        self, span: _Span, position: Position, count: int, since: datetime
    ) -> list[BranchResult]:
        by_family = self.match is BaseMatch.FAMILY
        families = frozenset(family(job) for job in self.jobs)
        names = families if by_family else self.jobs
        query = span.by_family if by_family else span.by_name
        values = {"branch": self.branch, **position._asdict(), "workflow": self.workflow}
        limit = count * (FAMILY_SIZE if by_family else ATTEMPTS)
        found: set[tuple[Position, int]] = set()
        for name in sorted(names)[:MAX_NAMES]:
            chosen = query if self.workflow else span.in_any_workflow
            found.update(await self.source.runs(chosen, name=name, limit=limit, **values))
        nearest = sorted(found, reverse=span.backwards)[:count]
        runs = sorted(each for each in nearest if each[0].run_at >= since)
        jobs = await self.source.jobs([run for _, run in runs], families)
        result = partial(result_of, self.finding)
        if self.for_an_issue:
            result = partial(result_in_job, self.finding, self.for_an_issue)
        # The jobs of one run can check out different commits, and some are not the branch's.
        results = (
            result(
                [self._as_counted(job) for job in run if job.landed_at == place.landed_at],
                self.jobs,
                same_job=not by_family,
            )
            for (place, _), run in zip(runs, jobs, strict=True)
        )
        return list(filter(None, results))

    def _as_counted(self, job: JobAttempt) -> JobAttempt:
        is_lost = job.outcome is Outcome.PASSED and job.log in LOST_LOG
        return replace(job, log=LogState.NOT_NEEDED) if self.trusts_passes and is_lost else job


def just_before(position: Position) -> Position:
    return position._replace(run_at=position.run_at - timedelta(microseconds=1))


@dataclass(frozen=True)
class AdjacentRuns:
    """What ran just before and after a finding's latest sightings on tracked branches."""

    isolated: tuple[Sighting, ...] = ()
    """The sightings that lie between two clean runs."""
    clean_runs: tuple[BranchResult, ...] = ()
    """Those clean runs."""
    in_a_row: bool = False
    returns: tuple[datetime, ...] = ()
    """When the finding returned to a job that had shown it and then run clean."""


async def adjacent_runs(
    source: BranchJobs, finding: Finding, tracked: Sequence[Sighting]
) -> AdjacentRuns:
    one_a_run = list({each.run: each for each in reversed(tracked)}.values())[::-1]
    if len(one_a_run) < 2 or tracked[0].flip_url:  # A flip already proves it flaky.
        return AdjacentRuns()
    isolated, clean, returns, in_a_row = [], [], [], False
    repeats: set[int] = set()  # These runs are known to follow another failure.
    for sighting in (each for each in one_a_run[:MAX_RUNS_COMPARED] if each.run not in repeats):
        jobs = {each.job for each in tracked if each.run == sighting.run}
        history = BranchHistory(source, sighting.branch or "", finding, sighting.workflow, jobs)
        before = await history.until(just_before(sighting.position), runs=3)
        if before and before[-1].present:
            in_a_row = True
            repeats.update(later.job.run for earlier, later in pairwise(before) if earlier.present)
            continue
        beside = [*before[-1:], *(await history.after(sighting.position, runs=3))[:1]]
        in_a_row |= any(result.present for result in beside)
        if [result.present for result in beside] == [False, False]:
            isolated.append(sighting)
            clean += beside
        place = (sighting.branch, sighting.workflow)
        same = [each for each in tracked if (each.branch, each.workflow) == place]
        first = min(each.position for each in same if each.job in jobs)
        if before and first < before[-1].job.position:
            returns.append(sighting.run_at)
    return AdjacentRuns(tuple(isolated), tuple(clean), in_a_row, tuple(returns))
