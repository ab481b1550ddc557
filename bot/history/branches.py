"""The results of a job on a tracked branch, run by run."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Executable, bindparam
from sqlalchemy.ext.asyncio import AsyncSession

from bot.history import job_attempts
from bot.history.tables import JobRow
from bot.models.facts import BaseHistory, BaseMatch, BranchResult, JobAttempt, Sighting
from bot.models.findings import Finding
from bot.triage.families import family
from bot.triage.flips import results

# The bounds keep a verdict's cost the same however long the history grows.
MAX_NAMES = 6
RUNS_BEFORE = 8  # This leaves room for cancelled runs and reruns among the few that count.
RUNS_AFTER = 60  # This covers a few days of a busy branch.
FAMILY_SIZE = 12
MAX_RUNS_COMPARED = 6
STALE_AFTER = timedelta(days=30)


class _Span:
    """The queries for jobs before or after a moment, built once as a verdict runs dozens."""

    def __init__(self, within: ColumnElement[bool], order: ColumnElement[datetime]) -> None:
        ours = (JobRow.repo_id == bindparam("repo"), JobRow.branch == bindparam("branch"))
        jobs = job_attempts.JOBS.where(*ours, within).order_by(order).limit(bindparam("limit"))
        self.by_name = jobs.where(JobRow.name == bindparam("name"))
        self.by_family = jobs.where(JobRow.family == bindparam("name"))


_UNTIL = _Span(JobRow.run_at.between(bindparam("since"), bindparam("moment")), JobRow.run_at.desc())
_AFTER = _Span(JobRow.run_at > bindparam("moment"), JobRow.run_at.asc())


class BranchJobs:
    """Loads the jobs of tracked branches, with which of some findings each showed.

    It remembers its answers, since the causes of one commit mostly ask about the same jobs.
    """

    def __init__(self, session: AsyncSession, repo_id: int, *findings: Finding) -> None:
        self._session, self._repo_id = session, repo_id
        self._findings = {finding.fingerprint: finding for finding in findings}
        self._answers: dict[Hashable, list[JobAttempt]] = {}

    async def load(
        self, query: Executable, names: Sequence[str], **values: Hashable
    ) -> list[JobAttempt]:
        key = (query, *names, *values.items())
        if key not in self._answers:
            rows: list[Any] = []
            for name in names:
                named = {"repo": self._repo_id, "name": name, **values}
                rows += await self._session.execute(query, named)
            self._answers[key] = await job_attempts.complete(
                self._session, rows, with_tests=True, only=self._findings
            )
        return self._answers[key]


@dataclass(frozen=True)
class BranchHistory:
    """Looks up whether some jobs of one tracked branch showed one finding."""

    source: BranchJobs
    branch: str
    finding: Finding
    jobs: Collection[str]
    match: BaseMatch = BaseMatch.JOB

    async def until(self, moment: datetime, *, runs: int = RUNS_BEFORE) -> list[BranchResult]:
        return await self._results(_UNTIL, runs, since=moment - STALE_AFTER, moment=moment)

    async def after(self, moment: datetime, *, runs: int = RUNS_AFTER) -> list[BranchResult]:
        return await self._results(_AFTER, runs, moment=moment)

    async def _results(self, span: _Span, runs: int, **moments: datetime) -> list[BranchResult]:
        by_family = self.match is BaseMatch.FAMILY
        names = {family(job) for job in self.jobs} if by_family else set(self.jobs)
        limit = runs * (FAMILY_SIZE if by_family else 1)
        query = span.by_family if by_family else span.by_name
        found = await self.source.load(
            query, sorted(names)[:MAX_NAMES], branch=self.branch, limit=limit, **moments
        )
        return results(self.finding, found, same_job=not by_family)


async def base_history(
    source: BranchJobs,
    branch: str,
    finding: Finding,
    hits: Sequence[JobAttempt],
    tracked: Sequence[Sighting],
) -> BaseHistory:
    """Return the base's results: of the same jobs, else their family, else any that showed it."""
    started = max(hit.run_at for hit in hits)
    jobs = {hit.name for hit in hits}
    showing = {each.job for each in tracked if each.branch == branch}
    histories = [
        BranchHistory(source, branch, finding, _showing_first(jobs, showing)),
        BranchHistory(source, branch, finding, jobs, BaseMatch.FAMILY),
        BranchHistory(source, branch, finding, showing, BaseMatch.FINGERPRINT),
    ]
    for history in histories:
        before = await history.until(started)
        # If the branch never showed the finding, the later runs are all clean, so a few suffice.
        after = await history.after(started, runs=RUNS_AFTER if showing else RUNS_BEFORE)
        if before or after:
            return BaseHistory(
                branch=branch, match=history.match, before=tuple(before), after=tuple(after)
            )
    return BaseHistory(branch=branch)


@dataclass(frozen=True)
class AdjacentRuns:
    """What ran just before and after a finding's latest sightings on tracked branches."""

    isolated: tuple[Sighting, ...] = ()
    """The sightings that lie between two clean runs."""
    in_a_row: bool = False
    came_back_at: datetime | None = None
    """When the finding last returned to a job that had shown it and then run clean."""


async def adjacent_runs(
    source: BranchJobs, finding: Finding, tracked: Sequence[Sighting]
) -> AdjacentRuns:
    one_a_run = list({each.run: each for each in reversed(tracked)}.values())[::-1]
    if len(one_a_run) < 2 or tracked[0].flip_url:  # A flip already proves it flaky.
        return AdjacentRuns()
    isolated, returns, in_a_row = [], [], False
    for sighting in one_a_run[:MAX_RUNS_COMPARED]:
        jobs = {each.job for each in tracked if each.run == sighting.run}
        history = BranchHistory(source, sighting.branch or "", finding, jobs)
        before = await history.until(sighting.run_at - timedelta(microseconds=1), runs=4)
        after = await history.after(sighting.run_at, runs=4)
        beside = [result.present for result in (*before[-1:], *after[:1])]
        in_a_row |= any(beside)
        if beside == [False, False]:
            isolated.append(sighting)
        same = [each for each in tracked if each.branch == sighting.branch and each.job in jobs]
        if before and not before[-1].present and same[-1].run_at < before[-1].run_at:
            returns.append(sighting.run_at)
    return AdjacentRuns(tuple(isolated), in_a_row, max(returns, default=None))


def _showing_first(jobs: set[str], showing: set[str]) -> list[str]:
    """Choose at most `MAX_NAMES` jobs, preferring those that showed the finding on the branch."""
    return sorted(jobs, key=lambda job: (job not in showing, job))[:MAX_NAMES]
